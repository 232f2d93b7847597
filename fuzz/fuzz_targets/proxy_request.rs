//! Any bytes as what a script sends to its proxy: the verdict does not depend on how they arrive,
//! and the host is fit to print.
#![no_main]

#[path = "../../crates/fetch-worker/src/proxy/request.rs"]
mod request;

use request::{ConnectTarget, Parsed, parse};

libfuzzer_sys::fuzz_target!(|received: &[u8]| {
    let request = match parse(received) {
        Parsed::Complete(request) => request,
        Parsed::Incomplete => return assert!(received.len() < 8192),
        Parsed::Malformed => {
            return assert_eq!(parse(&[received, b"\r\n\r\n"].concat()), Parsed::Malformed);
        }
    };
    let ConnectTarget {
        host,
        port,
        is_tunnel,
    } = &request.target;
    let length = request.length;
    assert!(length <= 8192 && (1..=254).contains(&host.len()));
    assert!(
        host.bytes()
            .all(|byte| byte.is_ascii_graphic() && !b"/@?#\\".contains(&byte))
    );
    assert_eq!(parse(&received[..length / 2]), Parsed::Incomplete);
    assert_eq!(parse(&received[..length - 1]), Parsed::Incomplete);
    if *is_tunnel {
        // The host name that is checked is the one that a proxy further on would read.
        let passed_on = parse(format!("CONNECT {host}:{port} HTTP/1.1\r\n\r\n").as_bytes());
        assert!(matches!(passed_on, Parsed::Complete(other) if other.target == request.target));
    }
    assert_eq!(parse(&received[..length]), Parsed::Complete(request));
});
