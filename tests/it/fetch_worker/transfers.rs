//! Bodies, limits, statuses and encodings.

use std::io::Read;
use std::sync::Barrier;
use std::time::Duration;

use skillhost_model::settings::FetchLimits;
use skillhost_shared::Digest;
use skillhost_sources::net::{self, FetchRules, Validators};

use super::{PAGE, answer, failure, read, rules};
use crate::support::net::{Response, TestNet};

#[test]
fn a_download_is_counted_hashed_and_left_unlinked() {
    let net = TestNet::start();
    let folder = tempfile::tempdir().unwrap();
    let body: Vec<u8> = (0..3_000_000_u32).map(|at| (at % 251) as u8).collect();
    net.serve(
        PAGE,
        Response::redirect("https://b.example/file?token=hunter2#part").header("Set-Cookie", "a=b"),
    );
    net.serve("https://b.example/file", Response::ok(&body));
    let mut last = (0, None);
    let mut progress = |received, total| last = (received, total);
    let answer = net::download(
        &net.worker(),
        &PAGE.parse().unwrap(),
        &rules(),
        folder.path(),
        &mut progress,
    );
    let mut download = answer.unwrap().body().unwrap();

    assert_eq!(
        (download.size, download.sha256, last),
        (3_000_000, Digest::of(&body), (3_000_000, Some(3_000_000)))
    );
    assert_eq!(download.url.to_string(), "https://b.example/file");
    let mut stored = Vec::new();
    download.file.read_to_end(&mut stored).unwrap();
    assert!(stored == body);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    let second = &net.requests()[1];
    assert_eq!(second.parameter("token"), Some("hunter2"));
    let mut sent: Vec<_> = second
        .headers
        .iter()
        .map(|(name, _)| name.as_str())
        .collect();
    sent.sort_unstable();
    assert_eq!(sent, ["accept", "accept-encoding", "host", "user-agent"]);
}

#[test]
fn the_size_limit_holds_with_or_without_a_length() {
    let net = TestNet::start();
    net.route("a.example");
    let worker = net.worker();
    let rules = FetchRules {
        max_bytes: 100_000,
        ..rules()
    };
    for shape in [std::convert::identity, Response::chunked] {
        net.serve(PAGE, shape(Response::ok([7; 100_000])));
        assert_eq!(read(&worker, PAGE, &rules).unwrap().bytes.len(), 100_000);
        net.serve(PAGE, shape(Response::ok([7; 100_001])));
        assert_eq!(failure(&worker, PAGE, &rules), "download_too_large");
    }
    net.serve(PAGE, Response::ok([7; 100_001]).stall_after(0));
    assert_eq!(failure(&worker, PAGE, &rules), "download_too_large");
    assert!(net::is_reusable(&worker));
}

#[test]
fn a_text_read_is_cut_and_says_so() {
    let net = TestNet::start();
    net.serve(PAGE, Response::ok("0123456789"));
    let worker = net.worker();
    for (text_bytes, text, cut) in [(10, "0123456789", false), (9, "012345678", true)] {
        let page = read(
            &worker,
            PAGE,
            &FetchLimits {
                text_bytes,
                ..FetchLimits::default()
            }
            .text(),
        )
        .unwrap();
        assert_eq!((&page.bytes[..], page.cut), (text.as_bytes(), cut));
    }
}

#[test]
fn a_stalled_slow_or_short_answer_fails_and_the_worker_goes_on() {
    let net = TestNet::start();
    net.serve("https://a.example/good", Response::ok("good"));
    let worker = net.worker();
    let brief = Duration::from_millis(150);
    for (response, rules, code) in [
        (
            Response::silence(),
            FetchRules {
                idle_time: brief,
                ..rules()
            },
            "fetch_timeout",
        ),
        (
            Response::ok("abc").stall_after(1),
            FetchRules {
                idle_time: brief,
                ..rules()
            },
            "fetch_timeout",
        ),
        (
            Response::ok([7; 10_000]).drip(brief / 10),
            FetchRules {
                total_time: brief,
                ..rules()
            },
            "fetch_timeout",
        ),
        (
            Response::ok("abc").claim_length(4),
            rules(),
            "transfer_failed",
        ),
        (Response::status(302, ""), rules(), "transfer_failed"),
        (Response::status(206, "part"), rules(), "http_status"),
    ] {
        net.serve(PAGE, response);
        assert_eq!(failure(&worker, PAGE, &rules), code);
    }
    assert_eq!(
        read(&worker, "https://a.example/good", &rules())
            .unwrap()
            .bytes,
        b"good"
    );
}

#[test]
fn gzip_is_taken_only_when_asked_and_counts_decoded() {
    let net = TestNet::start();
    net.serve(PAGE, Response::gzip([b'x'; 500_000]));
    let worker = net.worker();
    let catalog = |catalog_bytes| {
        FetchLimits {
            catalog_bytes,
            ..FetchLimits::default()
        }
        .catalog(Validators::default())
    };
    assert_eq!(failure(&worker, PAGE, &rules()), "encoding_refused");
    assert!(read(&worker, PAGE, &catalog(500_000)).unwrap().bytes == [b'x'; 500_000]);
    assert_eq!(
        failure(&worker, PAGE, &catalog(499_999)),
        "download_too_large"
    );
    let asked: Vec<_> = net
        .requests()
        .iter()
        .map(|request| request.header("accept-encoding").unwrap().to_owned())
        .collect();
    assert_eq!(asked, ["identity", "gzip", "gzip"]);

    net.serve(PAGE, Response::gzip([b'x'; 500_000]).claim_length(200));
    assert_eq!(failure(&worker, PAGE, &catalog(500_000)), "transfer_failed");
    net.serve(PAGE, Response::ok("x").header("Content-Encoding", "br"));
    assert_eq!(
        failure(&worker, PAGE, &catalog(500_000)),
        "encoding_refused"
    );
}

#[test]
fn a_conditional_request_gets_304_on_the_same_connection() {
    const DATE: &str = "Fri, 01 Jan 2027 00:00:00 GMT";
    let net = TestNet::start();
    let folder = tempfile::tempdir().unwrap();
    net.handle("a.example", |request| {
        match (
            request.header("if-none-match"),
            request.header("if-modified-since"),
        ) {
            (Some("\"v1\""), Some(DATE)) => Response::status(304, ""),
            _ => Response::ok("[]")
                .header("ETag", "\"v1\"")
                .header("Last-Modified", DATE),
        }
    });
    let worker = net.worker();
    let first = net::download(
        &worker,
        &PAGE.parse().unwrap(),
        &rules(),
        folder.path(),
        &mut |_, _| {},
    )
    .unwrap();
    let again = answer(
        &worker,
        PAGE,
        &FetchLimits::default().catalog(first.body().unwrap().validators),
    )
    .unwrap();
    assert_eq!(again.status().unwrap().code, 304);
    assert_eq!(net.server.connections(), 1);
}

#[test]
fn an_error_status_is_visible_with_a_bounded_body() {
    let net = TestNet::start();
    net.serve(
        PAGE,
        Response::status(429, [b'x'; 100_000])
            .header("Retry-After", 7)
            .header("X-RateLimit-Remaining", 0),
    );
    let answer = answer(&net.worker(), &format!("{PAGE}?token=hunter2"), &rules()).unwrap();
    let status = answer.status().unwrap();
    assert_eq!(
        (status.retry_after, status.rate_remaining),
        (Some(Duration::from_secs(7)), Some(0))
    );
    assert_eq!(status.body.len(), 16 << 10);
    let error = answer.body().unwrap_err();
    assert_eq!(error.code(), "rate_limited");
    assert!(
        error.hint().contains("7 s") && !error.message().contains("hunter2"),
        "{error:?}"
    );
}

#[test]
fn many_files_are_fetched_side_by_side_and_arrive_in_order() {
    let net = TestNet::start();
    let folder = tempfile::tempdir().unwrap();
    // The first eight are answered only once all of them have been asked for.
    let together = Barrier::new(8);
    net.handle("a.example", move |request| {
        let number: usize = request.path[1..].parse().unwrap();
        if number < 8 {
            together.wait();
        }
        if number == 99 {
            Response::not_found()
        } else {
            Response::ok(request.path.repeat(number * 100))
        }
    });
    let worker = net.worker();
    let fetch = |numbers: std::ops::Range<usize>, rules: &FetchRules| {
        let urls: Vec<_> = numbers
            .map(|number| format!("https://a.example/{number}").parse().unwrap())
            .collect();
        net::download_all(&worker, &urls, rules, folder.path(), &mut |_, _| {})?.body()
    };
    let (file, pieces) = fetch(0..50, &rules()).unwrap();
    let bodies: Vec<_> = (0..50)
        .map(|number| format!("/{number}").repeat(number * 100))
        .collect();
    assert!(std::io::read_to_string(file).unwrap() == bodies.concat());
    assert!(
        pieces
            .iter()
            .map(|piece| piece.sha256)
            .eq(bodies.iter().map(Digest::of))
    );

    assert_eq!(fetch(90..120, &rules()).unwrap_err().code(), "http_status");
    assert_eq!(
        fetch(
            10..12,
            &FetchRules {
                max_bytes: 6299,
                ..rules()
            }
        )
        .unwrap_err()
        .code(),
        "download_too_large"
    );
    assert_eq!(
        fetch(
            10..12,
            &FetchRules {
                max_bytes: 6300,
                ..rules()
            }
        )
        .unwrap()
        .1
        .len(),
        2
    );
}
