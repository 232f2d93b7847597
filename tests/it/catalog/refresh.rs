//! `skillhost refresh`.

use std::process::Stdio;

use serde_json::json;

use super::*;
use crate::support::world::Ran;

const OPENHUMAN: &str =
    "https://raw.githubusercontent.com/tinyhumansai/skill-registry/HEAD/index.json";

#[test]
fn malformed_and_repeated_rows_are_counted() {
    let world = serving(&[tides(), json!(7), json!({ "name": null }), tides(), moons()]);
    let refreshed = world.json(&["refresh"]);
    assert_eq!(
        [
            &refreshed["total"],
            &refreshed["skipped"],
            &refreshed["duplicates"]
        ],
        [2, 2, 1]
    );
    let log = world.run(&["audit", "--actor", "catalog"]).expect(0).stdout;
    assert!(log.contains("refresh_done"), "{log}");
}

#[test]
fn an_unchanged_catalog_is_neither_sent_nor_indexed_again() {
    let world = World::new();
    configure(&world, "");
    world.net.handle("catalog.example", |request| {
        match request.header("if-none-match") {
            Some("\"v1\"") => Response::status(304, ""),
            _ => Response::gzip(json!([tides()]).to_string()).header("ETag", "\"v1\""),
        }
    });
    assert_eq!(world.json(&["refresh"])["changed"], true);
    let files = world.names("state/catalog");
    age(&world);
    assert_eq!(world.json(&["refresh"])["changed"], false);
    assert_eq!(
        world.net.requests()[1].header("if-none-match"),
        Some("\"v1\"")
    );
    assert_eq!(world.names("state/catalog"), files);
    assert_eq!(world.json(&["search", "tides"])["freshness"], "fresh");
}

#[test]
fn a_failed_refresh_keeps_the_old_index() {
    let world = cached(&[tides()]);
    let whole = json!([moons()]).to_string();
    for (response, code) in [
        (Response::status(500, "oops"), "http_status"),
        (Response::too_many_requests(60), "rate_limited"),
        (Response::ok(&whole[..whole.len() - 1]), "catalog_truncated"),
        (
            Response::ok(&whole).claim_length(whole.len() + 9),
            "transfer_failed",
        ),
        (Response::ok("<html>Sign in</html>"), "catalog_invalid"),
        (Response::ok("[]"), "catalog_empty"),
    ] {
        world.net.serve(URL, response);
        assert_eq!(world.error(&["refresh"])["code"], code);
        let found = world.json(&["search", "tides"]);
        assert_eq!(
            (ids(&found), text(&found["last_error"]["code"])),
            (vec!["clawhub/tides".into()], code)
        );
        assert_eq!(kept(&world), ["index", "rows", "state"]);
    }
    publish(&world, &[moons()]);
    world.json(&["refresh"]);
    let found = world.json(&["search", "tides"]);
    assert_eq!(
        (ids(&found), found.get("last_error")),
        (vec!["clawhub/moons".into()], None)
    );
}

#[test]
fn a_catalog_over_its_limit_names_the_limit() {
    let world = serving(&[tides()]);
    configure(&world, "[limits]\ncatalog_bytes = 10");
    let error = world.error(&["refresh"]);
    assert!(
        error["code"] == "download_too_large" && text(&error["hint"]).contains("catalog_bytes"),
        "{error}"
    );
}

#[test]
fn a_new_url_that_fails_keeps_the_old_index() {
    let world = cached(&[tides()]);
    world.configure(
        "[catalog]\nurl = 'https://catalog.example/typo.json?token=hunter2'\nopenhuman = false",
    );
    assert_eq!(world.error(&["refresh"])["code"], "http_status");
    let found = world.json(&["search", "tides"]);
    assert_eq!(
        (ids(&found), text(&found["freshness"])),
        (vec!["clawhub/tides".into()], "stale")
    );
    assert!(!world.read(STATE).contains("hunter2"));
}

#[test]
fn a_mirror_alone_makes_a_successful_refresh() {
    let world = serving(&[tides()]);
    world.configure(&format!("[catalog]\nurl = '{URL}'"));
    let refreshed = world.json(&["refresh"]);
    assert_eq!(refreshed["total"], 1);
    assert!(
        text(&refreshed["warnings"][0]).contains(OPENHUMAN),
        "{refreshed}"
    );
    let found = world.json(&["search", "tides"]);
    assert_eq!(
        (text(&found["freshness"]), found.get("last_error")),
        ("fresh", None)
    );
}

#[test]
fn catalogs_are_merged_with_the_owners_first_and_fail_one_by_one() {
    let world = serving(&[tides(), moons()]);
    let own = "https://corp.example/skills.json";
    world.net.serve(
        own,
        Response::json(&json!([row("clawhub/tides", "Corp", "Ours.")])),
    );
    let community =
        json!({ "id": "reef", "name": "reef", "download_url": "https://a.example/SKILL.md" });
    world
        .net
        .serve(OPENHUMAN, Response::json(&json!({ "skills": [community] })));
    configure(
        &world,
        &format!("openhuman = '{OPENHUMAN}'\nextra = ['{own}']"),
    );
    let sources = || each(&world.json(&["sources"])["sources"], "name");
    world.json(&["refresh"]);
    assert_eq!(sources(), ["ClawHub", "Corp", "OpenHuman"]);

    world.net.serve(own, Response::not_found());
    publish(&world, &[row("acme/tools/kelp", "GitHub", "")]);
    assert_eq!(world.error(&["refresh"])["code"], "http_status");
    assert_eq!(sources(), ["Corp", "GitHub", "OpenHuman"]);

    configure(&world, "");
    world.json(&["refresh"]);
    assert_eq!((sources(), kept(&world).len()), (vec!["GitHub".into()], 3));
}

#[test]
fn one_refresh_runs_at_a_time() {
    let world = cached(&[tides()]);
    let running = settle(&world);
    let mut terminal = crate::support::terminal::Terminal::start(world.command(&["refresh"]));
    terminal.see("Waiting for the refresh");
    assert_eq!(downloads(&world), 1);
    running.unlock().unwrap();
    assert_eq!((terminal.status(), downloads(&world)), (Some(0), 2));
}

#[test]
fn a_killed_refresh_leaves_the_old_index_and_no_litter() {
    let world = cached(&[tides()]);
    let own = "https://corp.example/skills.json";
    world.net.serve(own, Response::silence());
    publish(&world, &[moons()]);
    configure(&world, &format!("extra = ['{own}']"));
    let mut refresh = world
        .command(&["refresh"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the new rows", || {
        (kept(&world) == ["index", "rows", "rows", "state", "work"]).then_some(())
    });
    refresh.kill().and_then(|()| refresh.wait()).unwrap();

    configure(&world, "");
    assert_eq!(ids(&world.json(&["browse"])), ["clawhub/tides"]);
    assert_eq!(kept(&world), ["index", "rows", "state"]);
}

#[test]
fn a_background_refresh_needs_the_lock_from_its_parent() {
    let world = serving(&[tides()]);
    let ran: Ran = world
        .run(&["refresh", "--background", "all", "--json"])
        .expect(1);
    assert_eq!(
        (text(&ran.json()["error"]["code"]), downloads(&world)),
        ("invalid_argument", 0)
    );
}
