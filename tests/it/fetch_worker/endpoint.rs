//! The worker tied to a model endpoint.

use std::time::Duration;

use skillhost_shared::Result;
use skillhost_sources::net::{Endpoint, HttpAnswer};

use super::{PAGE, read, rules};
use crate::support::net::{Response, Server, TestNet};

const KEY: &str = "sk-hunter2hunter2";

fn post(net: &TestNet, url: &str, time: Duration) -> Result<HttpAnswer<String>> {
    let worker = net.worker();
    let endpoint = Endpoint::bind(
        &worker,
        url.parse().unwrap(),
        Some(format!("{KEY}\r\n").into()),
    )
    .unwrap();
    assert!(!format!("{endpoint:?}").contains(KEY));
    let answer = endpoint.post(&worker, "{\"a\":1}".into(), time);
    assert!(
        read(&worker, PAGE, &rules()).is_err(),
        "a tied worker fetches nothing else"
    );
    answer
}

#[test]
fn json_and_the_key_go_to_plain_loopback_or_https() {
    let net = TestNet::start();
    let local = Server::plain(|_| Response::ok("{}"));
    net.serve(PAGE, Response::ok("{}"));
    for url in [
        &format!("http://{}/v1/chat", local.address()),
        &format!("https://a.example:{}/page", net.address().port()),
        PAGE,
    ] {
        assert_eq!(
            post(&net, url, Duration::from_secs(60))
                .unwrap()
                .body()
                .unwrap(),
            "{}"
        );
    }
    let requests = [local.requests(), net.requests()].concat();
    assert_eq!(requests.len(), 3);
    for request in requests {
        assert_eq!(
            (request.method.as_str(), &request.body[..]),
            ("POST", &b"{\"a\":1}"[..])
        );
        assert_eq!(
            request.header("authorization"),
            Some(&*format!("Bearer {KEY}"))
        );
        assert_eq!(request.header("content-type"), Some("application/json"));
    }
}

#[test]
fn a_failure_never_shows_the_key_or_sends_it_on() {
    let net = TestNet::start();
    net.route("b.example");
    for (response, seconds, code) in [
        (
            Response::status(401, format!("Incorrect API key: {KEY}")),
            60.0,
            "http_status",
        ),
        (
            Response::status(307, "").header("Location", "https://b.example/"),
            60.0,
            "http_status",
        ),
        (
            Response::ok(vec![b' '; (8 << 20) + 1]),
            60.0,
            "download_too_large",
        ),
        (Response::silence(), 0.1, "fetch_timeout"),
    ] {
        net.serve(PAGE, response);
        let error = post(&net, PAGE, Duration::from_secs_f64(seconds))
            .and_then(HttpAnswer::body)
            .unwrap_err();
        assert!(
            error.code() == code && !format!("{error:?}").contains(KEY),
            "{error:?}"
        );
    }
    assert!(net.urls().iter().all(|url| url == PAGE));
}
