//! A company's network: its proxy, its certificate authority, and other programs' variables for them.

use super::{assert_installed, install, release, tide};
use crate::support::net::{FilteringProxy, GitHub, Http2Front, Response};
use crate::support::world::{World, text};

const URL: &str = "https://skills.example/tide.zip";

#[test]
fn github_is_reached_by_name_with_no_dns_once_the_authority_is_trusted() {
    let world = World::new();
    let ca = world.net.ca_file();
    let world = world.with_variable("NODE_EXTRA_CA_CERTS", ca.to_str().unwrap());
    GitHub::on(&world.net).push("acme/tools", "main", &release("one"));
    let hosts = [
        "api.github.com",
        "raw.githubusercontent.com",
        "codeload.github.com",
        "github.com",
    ];
    hosts.iter().for_each(|host| world.net.unroute(host));
    let Some(proxy) = FilteringProxy::start(
        &[&hosts[..], &["inner.example", "wiki"]].concat(),
        world.net.address(),
    ) else {
        return;
    };

    world.net.configure(&format!("proxy = '{}'\n", proxy.url));
    let error = world.error(&["inspect", "acme/tools@tide"]);
    assert!(
        error["code"] == "tls_failed"
            && text(&error["hint"])
                .contains("NODE_EXTRA_CA_CERTS is set, but skillhost obeys only network.ca"),
        "{error}"
    );
    world
        .net
        .configure(&format!("proxy = '{}'\nca = {ca:?}\n", proxy.url));
    install(&world, &["acme/tools@tide"]);
    assert_installed(&world, &tide("one"));
    assert_eq!(
        world.run(&["doctor", "--json"]).json()["warnings"],
        serde_json::json!([])
    );

    world.net.dns.point_at_loopback("inner.example");
    for url in ["https://inner.example/tide.zip", "https://wiki/tide.zip"] {
        assert_eq!(world.error(&["inspect", url])["code"], "address_refused");
    }
    assert!(
        proxy
            .passed()
            .iter()
            .all(|target| target.contains("github"))
    );
}

#[test]
fn a_proxy_variable_is_not_obeyed_but_the_error_and_doctor_name_the_setting() {
    let world = World::new().with_variable("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:1");
    let error = world.error(&["install", URL, "--yes"]);
    assert_eq!(error["code"], "dns_failed");
    let doctor = world.run(&["doctor"]).stdout;
    for said in [text(&error["hint"]), &doctor] {
        assert!(
            said.contains("HTTPS_PROXY") && said.contains("network.proxy"),
            "{said}"
        );
        assert!(
            !said.contains("hunter2") && !said.contains("No problem found"),
            "{said}"
        );
    }
    world.net.serve(URL, Response::not_found());
    assert!(
        !world
            .error(&["inspect", URL])
            .to_string()
            .contains("HTTPS_PROXY")
    );
}

#[test]
fn a_ca_file_that_cannot_be_used_is_named() {
    let world = World::new();
    world.write("state/empty.pem", "no certificate");
    for file in ["empty.pem", "missing.pem"] {
        world.net.configure(&format!("ca = '{file}'\n"));
        let error = world.error(&["inspect", URL]);
        assert!(
            error["code"] == "network_setting_invalid"
                && text(&error["message"]).contains("network.ca"),
            "{error}"
        );
    }
}

#[test]
fn githubs_files_come_over_http2_through_the_proxy() {
    let world = World::new();
    GitHub::on(&world.net).push("acme/tools", "main", &release("one"));
    let Some(front) = Http2Front::start(&world.net, "") else {
        return;
    };
    let hosts = ["api.github.com", "raw.githubusercontent.com"];
    hosts.iter().for_each(|host| world.net.unroute(host));
    let Some(proxy) = FilteringProxy::start(&hosts, world.net.address()) else {
        return;
    };
    world.net.configure(&format!(
        "proxy = '{}'\nca = {:?}\n",
        proxy.url,
        world.net.ca_file()
    ));
    install(&world, &["acme/tools@tide"]);
    assert_installed(&world, &tide("one"));
    for host in hosts {
        assert_eq!(front.versions(host), ["HTTP/2.0"]);
        assert!(proxy.passed().contains(&format!("{host}:443")));
    }
}

#[test]
fn a_script_passes_the_proxy_and_trusts_the_authority_too() {
    let world = World::new();
    world
        .net
        .serve("https://tides.example/now", Response::ok("high"));
    world.net.unroute("tides.example");
    let proxy = FilteringProxy::start(&["tides.example"], world.net.address());
    let Some(proxy) = proxy.filter(|_| world.has_sandbox()) else {
        return;
    };
    world.net.configure(&format!(
        "proxy = '{}'\nca = {:?}\n",
        proxy.url,
        world.net.ca_file()
    ));
    let script = "from urllib.request import urlopen\nprint(urlopen('https://tides.example/now').read().decode())";
    world.install(&tide("one").script("scripts/now.py", script));
    let ran = world.run(&[
        "run",
        "tide",
        "scripts/now.py",
        "--allow-host",
        "tides.example",
        "--yes",
    ]);
    assert_eq!(ran.expect(0).stdout, "high\n");
    assert_eq!(proxy.passed(), ["tides.example:443"]);
}
