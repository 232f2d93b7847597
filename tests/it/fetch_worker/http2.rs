//! Many files over HTTP/2, against a real nginx.

use std::num::NonZeroU8;
use std::time::Duration;

use skillhost_shared::protocol::fetch::HttpVersions;
use skillhost_shared::{Digest, Result};
use skillhost_sources::net::{self, FetchRules};

use super::rules;
use crate::support::net::{Http2Front, Response, TestNet};

const HOST: &str = "a.example";

/// Starts a site that answers `/N` with `answer(N)`, behind nginx with `directives`.
fn site(
    directives: &str,
    answer: impl Fn(usize) -> Response + Send + Sync + 'static,
) -> Option<(TestNet, Http2Front)> {
    let net = TestNet::start();
    net.handle(HOST, move |request| {
        answer(request.path[1..].parse().unwrap())
    });
    let front = Http2Front::start(&net, directives)?;
    Some((net, front))
}

fn http2_rules() -> FetchRules {
    FetchRules {
        http: HttpVersions::Http1Or2,
        at_once: NonZeroU8::new(96).unwrap(),
        ..rules()
    }
}

/// The digests of the first `count` files.
fn download(net: &TestNet, count: usize, rules: &FetchRules) -> Result<Vec<Digest>> {
    let url = |number| format!("https://{HOST}/{number}").parse().unwrap();
    let urls = Vec::from_iter((0..count).map(url));
    let folder = tempfile::tempdir().unwrap();
    let answer = net::download_all(&net.worker(), &urls, rules, folder.path(), &mut |_, _| {})?;
    let (_, pieces) = answer.body()?;
    Ok(pieces.iter().map(|piece| piece.sha256).collect())
}

#[test]
fn every_file_arrives_when_the_server_retires_connections_or_allows_few_streams() {
    let (retires, few_streams) = ("keepalive_requests 150;", "http2_max_concurrent_streams 8;");
    for directives in [retires, few_streams, &format!("{retires} {few_streams}")] {
        let Some((net, front)) = site(directives, |number| Response::ok(number.to_string())) else {
            return;
        };
        let expected = Vec::from_iter((0..400).map(|number| Digest::of(number.to_string())));
        assert!(download(&net, 400, &http2_rules()).unwrap() == expected);
        assert_eq!(front.versions(HOST), ["HTTP/2.0"], "{directives}");
    }
}

#[test]
fn a_wait_for_a_free_stream_is_not_taken_for_the_servers_silence() {
    let body = [7; 10];
    let slow = Response::ok(body).drip(Duration::from_millis(50));
    let Some((net, _front)) = site("http2_max_concurrent_streams 2;", move |_| slow.clone()) else {
        return;
    };
    let rules = FetchRules {
        idle_time: Duration::from_secs(2),
        ..http2_rules()
    };
    assert!(download(&net, 16, &rules).unwrap() == [Digest::of(body); 16]);
}

#[test]
fn large_bodies_that_wait_their_turn_leave_room_for_the_first() {
    let body = |number| vec![number as u8; 2 << 20];
    let Some((net, _front)) = site("", move |number| {
        if number == 0 {
            std::thread::sleep(Duration::from_secs(1));
        }
        Response::ok(body(number))
    }) else {
        return;
    };
    let expected = Vec::from_iter((0..16).map(|number| Digest::of(body(number))));
    assert!(download(&net, 16, &http2_rules()).unwrap() == expected);
}

#[test]
fn a_body_that_is_cut_too_large_or_stalled_fails_as_it_does_over_http1() {
    let rules = FetchRules {
        max_bytes: 10_000,
        idle_time: Duration::from_secs(2),
        ..http2_rules()
    };
    for (response, code) in [
        (Response::ok([0; 50]).claim_length(99), "transfer_failed"),
        (Response::ok([0; 10_001]).chunked(), "download_too_large"),
        (Response::ok([0; 50]).stall_after(9), "fetch_timeout"),
    ] {
        let Some((net, _front)) = site("", move |_| response.clone()) else {
            return;
        };
        assert_eq!(download(&net, 1, &rules).unwrap_err().code(), code);
    }
}

#[test]
fn other_downloads_keep_to_http1() {
    let Some((net, front)) = site("", |_| Response::ok("text")) else {
        return;
    };
    download(&net, 3, &rules()).unwrap();
    assert_eq!(front.versions(HOST), ["HTTP/1.1"]);
}
