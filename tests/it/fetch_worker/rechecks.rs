//! The host does not take a worker's word. Here a script stands in for the worker and sends what it is told to.

use std::process::Command;

use skillhost_shared::confine::Confinement;
use skillhost_shared::frame::encode;
use skillhost_shared::protocol::Protocol;
use skillhost_shared::protocol::fetch::{Fetch, FetchReply, Head};
use skillhost_shared::{Result, worker::Worker};
use skillhost_sources::net::{self, FetchRules, Validators};

use super::{PAGE, failure, rules};

fn head(redirected_to: &str, length: Option<u64>) -> Head {
    let redirected_to = redirected_to.parse().ok();
    let validators = Validators::default();
    Head {
        redirected_to,
        status: 200,
        length,
        content_type: None,
        validators,
        retry_after: None,
        rate_remaining: None,
    }
}

#[test]
fn a_reply_that_does_not_bear_checking_ends_the_worker() {
    let folder = tempfile::tempdir().unwrap();
    let frames = folder.path().join("frames");
    let program = folder.path().join(Fetch::BINARY);
    // A shell writes it: a file that this process had open for writing might not start.
    let script = format!(
        "#!/bin/sh\n/bin/cat '{}' >&0\nexec /bin/cat\n",
        frames.display()
    );
    let mut write = Command::new("/bin/sh");
    assert!(
        write
            .args([
                "-c",
                "printf %s \"$1\" >\"$2\" && chmod +x \"$2\"",
                "-",
                &script
            ])
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let version = format!("{} {}", Fetch::BINARY, env!("CARGO_PKG_VERSION"));
    let greeting = [
        encode(&version).unwrap(),
        encode(&Result::<_>::Ok(Confinement::default())).unwrap(),
    ]
    .concat();

    let rules = FetchRules {
        max_bytes: 10,
        hosts: Some(vec!["a.example".parse().unwrap()]),
        ..rules()
    };
    for (replies, code) in [
        (
            vec![FetchReply::Head(head("https://b.example/", None))],
            "worker_protocol",
        ),
        (
            vec![FetchReply::Head(head(PAGE, None)), FetchReply::Part(11)],
            "download_too_large",
        ),
        (
            vec![
                FetchReply::Head(head(PAGE, Some(5))),
                FetchReply::End { cut: false },
            ],
            "worker_protocol",
        ),
        (
            vec![
                FetchReply::Head(head(PAGE, None)),
                FetchReply::End { cut: true },
            ],
            "worker_protocol",
        ),
        (
            vec![FetchReply::Head(Head {
                content_type: Some("x".repeat(513)),
                ..head(PAGE, None)
            })],
            "worker_protocol",
        ),
        (
            vec![FetchReply::Whole(head(PAGE, None), vec![0; (16 << 10) + 1])],
            "worker_protocol",
        ),
        (vec![FetchReply::Part(1)], "worker_protocol"),
    ] {
        let sent = replies.iter().flat_map(|reply| encode(reply).unwrap());
        std::fs::write(
            &frames,
            greeting.iter().copied().chain(sent).collect::<Vec<_>>(),
        )
        .unwrap();
        let worker = Worker::spawn(folder.path()).unwrap();
        assert_eq!(failure(&worker, PAGE, &rules), code);
        assert!(!net::is_reusable(&worker));
    }
}
