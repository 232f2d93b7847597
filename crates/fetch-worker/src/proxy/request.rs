//! What a proxy's client asks for.

use skillhost_shared::protocol::fetch::Server;
use url::{Host, Url};

const MAX_REQUEST_BYTES: usize = 8192;
const MAX_HEADERS: usize = 64;
const MAX_HOST_BYTES: usize = 254;

#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    Incomplete,
    Malformed,
    Complete(ConnectRequest),
}

#[derive(Debug, PartialEq, Eq)]
pub struct ConnectRequest {
    pub target: ConnectTarget,
    /// The base64 text of `Proxy-Authorization: Basic`.
    pub basic_token: Option<String>,
    /// The request's length in bytes. Any bytes after it belong to the tunnel.
    pub length: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ConnectTarget {
    /// A name or address, spelled as a URL would normalise it.
    pub host: String,
    pub port: u16,
    /// False when the client wants the proxy to make a plain request for it.
    pub is_tunnel: bool,
}

impl ConnectTarget {
    pub fn server(&self) -> Server {
        Server {
            host: self.host.clone(),
            port: self.port,
        }
    }
}

/// Parses what has been received so far.
pub fn parse(received: &[u8]) -> Parsed {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let length = match request.parse(&received[..received.len().min(MAX_REQUEST_BYTES)]) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) if received.len() < MAX_REQUEST_BYTES => {
            return Parsed::Incomplete;
        }
        _ => return Parsed::Malformed,
    };
    let Some(target) = request
        .path
        .and_then(|path| target(request.method == Some("CONNECT"), path))
    else {
        return Parsed::Malformed;
    };
    let authorization = request
        .headers
        .iter()
        .find(|header| header.name.eq_ignore_ascii_case("proxy-authorization"));
    let basic_token = authorization.and_then(|header| {
        let (scheme, token) = str::from_utf8(header.value).ok()?.split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("basic")
            .then(|| token.trim().to_owned())
    });
    Parsed::Complete(ConnectRequest {
        target,
        basic_token,
        length,
    })
}

fn target(is_tunnel: bool, path: &str) -> Option<ConnectTarget> {
    let (host, port) = if is_tunnel {
        let (host, port) = path.rsplit_once(':')?;
        (Host::parse(host).ok()?.to_string(), port.parse().ok()?)
    } else {
        let url = Url::parse(path).ok()?;
        (url.host_str()?.to_owned(), url.port_or_known_default()?)
    };
    (host.len() <= MAX_HOST_BYTES).then_some(ConnectTarget {
        host,
        port,
        is_tunnel,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn target_of(line: &str) -> Option<(String, u16, bool)> {
        match parse(format!("{line}\r\n\r\n").as_bytes()) {
            Parsed::Complete(ConnectRequest { target, .. }) => {
                Some((target.host, target.port, target.is_tunnel))
            }
            _ => None,
        }
    }

    #[test]
    fn a_target_is_normalised_or_refused() {
        assert_eq!(
            target_of("CONNECT API.example:443 HTTP/1.0"),
            Some(("api.example".into(), 443, true))
        );
        assert_eq!(
            target_of("CONNECT 0x7f.1:22 HTTP/1.1"),
            Some(("127.0.0.1".into(), 22, true))
        );
        assert_eq!(
            target_of("GET http://a.example/x?y HTTP/1.1"),
            Some(("a.example".into(), 80, false))
        );
        for target in [
            "a.example",
            "a.example:65536",
            "a.example@b.example:443",
            "a.example/b:443",
            ":443",
        ] {
            assert_eq!(
                target_of(&format!("CONNECT {target} HTTP/1.1")),
                None,
                "{target}"
            );
        }
    }

    #[test]
    fn a_request_may_fill_the_limit_but_not_pass_it() {
        let of_length = |length: usize| {
            let start = "CONNECT a.example:443 HTTP/1.1\r\nX: ";
            parse(format!("{start}{}\r\n\r\n", "x".repeat(length - start.len() - 4)).as_bytes())
        };
        assert!(matches!(of_length(MAX_REQUEST_BYTES), Parsed::Complete(_)));
        assert_eq!(of_length(MAX_REQUEST_BYTES + 1), Parsed::Malformed);
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn a_request_is_complete_only_at_its_end(
            host in "[a-z]{1,9}\\.example", port: u16, token in "[A-Za-z0-9]{1,20}", tail: Vec<u8>,
            cut: prop::sample::Index,
        ) {
            let text = format!("CONNECT {host}:{port} HTTP/1.1\r\nproxy-authorization: basic {token}\r\n\r\n");
            prop_assert_eq!(parse(&text.as_bytes()[..cut.index(text.len())]), Parsed::Incomplete);
            let target = ConnectTarget { host, port, is_tunnel: true };
            let request = ConnectRequest { target, basic_token: Some(token), length: text.len() };
            prop_assert_eq!(parse(&[text.as_bytes(), &tail].concat()), Parsed::Complete(request));
        }

        #[test]
        fn a_host_is_always_fit_to_print(method in "CONNECT|GET", target in "(http://)?[a-c%0-9.@/\\[\\]é\\x1b]{0,8}:443") {
            if let Some((host, ..)) = target_of(&format!("{method} {target} HTTP/1.1")) {
                prop_assert!(host.bytes().all(|byte| byte.is_ascii_graphic()));
            }
        }
    }
}
