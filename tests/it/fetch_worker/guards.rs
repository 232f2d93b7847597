//! What is refused on the way to a server. Every name here leads to this test's own loopback, or nowhere.

use skillhost_shared::{protocol::fetch::Fetch, worker::Worker};
use skillhost_sources::net::{self, FetchRules, HttpAnswer};

use super::{PAGE, answer, failure, read, rules};
use crate::support::net::{Authority, Response, Server, TestNet, worker_with};

#[test]
fn loopback_is_refused_by_name_by_literal_and_after_a_redirect() {
    let net = TestNet::start();
    net.dns.point_at_loopback("inner.example");
    net.dns.point_at_mapped_loopback("mapped.example");
    net.route("a.example");
    let worker = net.worker();
    for host in [
        "inner.example",
        "inner.example.",
        "mapped.example",
        "127.0.0.1",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
    ] {
        let url = format!("https://{host}/");
        net.serve(PAGE, Response::redirect(&url));
        assert_eq!(
            failure(&worker, &url, &rules()),
            "address_refused",
            "{host}"
        );
        assert_eq!(
            failure(&worker, PAGE, &rules()),
            "address_refused",
            "{host}"
        );
    }
    assert_eq!(
        net.dns
            .lookups()
            .iter()
            .filter(|name| *name == "inner.example")
            .count(),
        4,
        "no answer is cached"
    );
}

#[test]
fn an_unknown_name_fails_at_the_configured_server() {
    let net = TestNet::start();
    assert_eq!(failure(&net.worker(), PAGE, &rules()), "dns_failed");
    assert_eq!(net.dns.lookups(), ["a.example"]);
}

#[test]
fn four_redirects_pass_and_five_do_not() {
    let net = TestNet::start();
    net.handle("a.example", |request| {
        match request.path[1..].parse::<u8>().unwrap() {
            0 => Response::ok("here"),
            left => Response::redirect(&format!("/{}", left - 1)),
        }
    });
    let worker = net.worker();
    assert_eq!(
        read(&worker, "https://a.example/4", &rules())
            .unwrap()
            .url
            .to_string(),
        "https://a.example/0"
    );
    assert_eq!(
        failure(&worker, "https://a.example/5", &rules()),
        "too_many_redirects"
    );
}

#[test]
fn a_redirect_must_stay_on_plain_https() {
    let net = TestNet::start();
    net.route("a.example");
    let worker = net.worker();
    let port = net.address().port();
    for location in [
        format!("http://a.example:{port}/"),
        format!("https://a.example:{port}/"),
        "https://u:hunter2@a.example/".into(),
    ] {
        net.serve(PAGE, Response::redirect(&location));
        let error = read(&worker, PAGE, &rules()).unwrap_err();
        assert!(
            error.code() == "url_refused" && !error.message().contains("hunter2"),
            "{error:?}"
        );
    }
    assert_eq!(net.urls(), [PAGE; 3]);
}

#[test]
fn a_host_off_the_list_is_neither_looked_up_nor_asked() {
    let net = TestNet::start();
    net.serve(PAGE, Response::redirect("https://b.example/x"));
    let worker = net.worker();
    let rules = FetchRules {
        hosts: Some(vec!["a.example".parse().unwrap()]),
        ..rules()
    };
    assert!(
        matches!(answer(&worker, PAGE, &rules), Ok(HttpAnswer::Detour(url, 1)) if url.to_string() == "https://b.example/x")
    );
    assert_eq!(
        failure(&worker, "https://b.example/x", &rules),
        "host_refused"
    );
    assert_eq!(
        (net.urls(), net.dns.lookups()),
        (vec![PAGE.to_owned()], vec![])
    );
}

#[test]
fn a_certificate_must_have_the_routes_authority_and_the_name() {
    let net = TestNet::start();
    let other = TestNet::start();
    net.serve(PAGE, Response::ok("secret"));
    let mut authority = Authority::generate();
    authority.only_name = Some("b.example".into());
    let pem = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &pem,
        format!("\u{feff}{}", authority.pem().replace('\n', "\r\n")),
    )
    .unwrap();
    let misnamed = Server::tls(authority, |_| Response::ok("secret"));
    for (connect, ca, cause) in [
        (net.address(), None, ""),
        (net.address(), Some(other.ca_file()), "BadSignature"),
        (
            misnamed.address(),
            Some(pem.path().to_owned()),
            "not valid for name",
        ),
    ] {
        let mut settings = net.settings();
        (settings.route[0].connect, settings.route[0].ca) = (connect, ca);
        let error = read(&worker_with(&settings), PAGE, &rules()).unwrap_err();
        assert!(
            error.code() == "tls_failed" && error.message().contains(cause),
            "{error:?}"
        );
    }
    assert!(net.requests().is_empty() && misnamed.requests().is_empty());
}

#[test]
fn a_server_that_hangs_up_is_named() {
    let net = TestNet::start();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    net.route("a.example");
    let mut settings = net.settings();
    settings.route[0].connect = listener.local_addr().unwrap();
    std::thread::spawn(move || drop(listener.accept()));
    let error = read(
        &worker_with(&settings),
        &format!("{PAGE}?token=hunter2"),
        &rules(),
    )
    .unwrap_err();
    assert!(
        error.code() == "connect_failed"
            && error.message().starts_with("cannot connect to a.example"),
        "{error:?}"
    );
    assert!(!error.message().contains("hunter2"));
}

#[test]
fn routes_whose_authorities_are_too_large_together_are_a_bad_setting() {
    let net = TestNet::start();
    let large = tempfile::NamedTempFile::new().unwrap();
    large.as_file().set_len(1 << 20).unwrap();
    (0..16).for_each(|number| net.route(&format!("h{number}.example")));
    let mut settings = net.settings();
    for route in &mut settings.route {
        route.ca = Some(large.path().to_owned());
    }
    let worker = Worker::<Fetch>::spawn(crate::support::programs()).unwrap();
    let error = net::configure(&worker, &settings).unwrap_err();
    assert_eq!(error.code(), "network_setting_invalid");
    assert!(error.message().contains("15 MiB together"), "{error}");
}

#[test]
fn a_route_that_cannot_work_is_refused_at_once() {
    let net = TestNet::start();
    let not_pem = tempfile::NamedTempFile::new().unwrap();
    net.route("a.example");
    let mut faulty = [net.settings(), net.settings(), net.settings()];
    faulty[0].route[0].ca = Some(not_pem.path().to_owned());
    faulty[1].route[0].ca = Some(not_pem.path().with_extension("missing"));
    faulty[2].route.extend(net.settings().route);
    for settings in faulty {
        let worker = Worker::<Fetch>::spawn(crate::support::programs()).unwrap();
        let error = net::configure(&worker, &settings).unwrap_err();
        assert!(
            error.code() == "network_setting_invalid" && error.message().contains("a.example"),
            "{error:?}"
        );
    }
}
