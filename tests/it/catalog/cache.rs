//! Old, missing and damaged caches.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::mcp::Client;

#[test]
fn the_first_search_waits_for_the_catalog_when_live_search_is_off() {
    let world = serving(&[tides()]);
    assert_eq!(ids(&world.json(&["search", "tides"])), ["clawhub/tides"]);
    assert_eq!(downloads(&world), 1);

    let world = serving(&[tides()]);
    assert_eq!(
        ids(&Client::with_forms(&world).call("skill_registry_browse", json!({}))),
        ["clawhub/tides"]
    );
    assert_eq!(downloads(&world), 1);
}

#[test]
fn with_no_catalog_a_search_gives_the_cause_and_does_not_keep_asking() {
    let world = serving(&[]);
    world.net.serve(URL, Response::too_many_requests(600));
    assert_eq!(world.error(&["search", "tides"])["code"], "rate_limited");
    let failed =
        Client::with_forms(&world).call("skill_registry_search", json!({ "query": "tides" }));
    assert_eq!(
        (text(&failed["error"]["code"]), downloads(&world)),
        ("rate_limited", 1)
    );

    world.configure("[catalog]\nurl = false\nopenhuman = false\nlive_search = false");
    assert_eq!(world.error(&["search", "tides"])["code"], "no_catalog");
}

#[test]
fn a_fresh_catalog_needs_no_worker_and_no_request() {
    let world = cached(&[tides()]).with_workers(&[]);
    assert_eq!(ids(&world.json(&["search", "tides"])), ["clawhub/tides"]);
    assert_eq!(downloads(&world), 1);
}

#[test]
fn the_command_answers_from_old_rows_and_leaves_a_refresh_behind() {
    let world = cached(&[tides()]);
    age(&world);
    publish(&world, &[moons()]);
    let ran = world.run(&["search", "tides"]).expect(0);
    assert!(
        ran.stdout.contains("clawhub/tides") && ran.stderr.contains("days old"),
        "{ran:?}"
    );
    let _idle = settle(&world);
    let found = world.json(&["search", "tides"]);
    assert_eq!(
        (ids(&found), text(&found["freshness"])),
        (vec!["clawhub/moons".into()], "fresh")
    );
}

#[test]
fn a_server_answers_from_old_rows_while_a_refresh_takes_long() {
    let world = cached(&[tides()]);
    age(&world);
    let _running = settle(&world);
    let mut client = Client::with_forms(&world);
    for (tool, arguments) in [
        ("skill_registry_browse", json!({})),
        ("skill_registry_search", json!({ "query": "tide" })),
    ] {
        let found = client.call(tool, arguments);
        assert_eq!(
            (ids(&found), text(&found["freshness"])),
            (vec!["clawhub/tides".into()], "stale")
        );
        assert!(
            found["refreshing"] == true && found["age_s"].as_u64() > Some(3600),
            "{found}"
        );
    }
}

#[test]
fn a_server_gets_new_rows_by_itself_by_force_and_from_another_process() {
    let world = cached(&[tides()]);
    let mut client = Client::with_forms(&world);
    let mut search = |force: bool| {
        ids(&client.call(
            "skill_registry_search",
            json!({ "query": "tides", "force_refresh": force }),
        ))
    };
    assert_eq!(search(false), ["clawhub/tides"]);

    publish(&world, &[moons()]);
    world.json(&["refresh"]);
    assert_eq!(search(false), ["clawhub/moons"]);

    publish(&world, &[tides()]);
    assert_eq!(search(true), ["clawhub/tides"]);

    publish(&world, &[moons()]);
    age(&world);
    eventually("the new rows", || {
        (search(false) == ["clawhub/moons"]).then_some(())
    });
    assert_eq!(downloads(&world), 4);
}

#[test]
fn serving_starts_a_refresh_that_holds_up_no_answer() {
    let world = cached(&[tides()]);
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    world
        .net
        .serve(URL, Response::redirect("https://slow.example/skills.json"));
    world.net.handle("slow.example", move |_| {
        let _ = released.lock().unwrap().recv();
        Response::json(&json!([moons()]))
    });
    configure(&world, "refresh_on_boot = true");
    let mut client = Client::with_forms(&world);
    world.net.server.await_requests(3);
    let mut browse = || ids(&client.call("skill_registry_browse", json!({})));
    assert_eq!(browse(), ["clawhub/tides"]);
    drop(release);
    let _idle = settle(&world);
    assert_eq!(browse(), ["clawhub/moons"]);
}

#[test]
fn a_damaged_index_is_built_again_without_the_network() {
    let damages: [fn(Vec<u8>) -> Vec<u8>; 3] = [
        |_| Vec::new(),
        |bytes| bytes[..bytes.len() / 2].to_vec(),
        // The footer stays, so that the file opens.
        |mut bytes| {
            let body = bytes.len().saturating_sub(130);
            bytes[..body].fill(0xff);
            bytes
        },
    ];
    let world = cached(&[tides(), moons()]);
    for (damage, ending) in damages
        .iter()
        .flat_map(|damage| [".term", ".store", ".fast"].map(|end| (damage, end)))
    {
        let index = format!("state/catalog/{}", world.names("state/catalog")[0]);
        let name = world
            .names(&index)
            .into_iter()
            .find(|name| name.ends_with(ending))
            .unwrap();
        let file = world.path(&index).join(name);
        fs::write(&file, damage(fs::read(&file).unwrap())).unwrap();
        let found = match ending {
            ".store" => Client::with_forms(&world)
                .call("skill_registry_search", json!({ "query": "tides" })),
            _ => world.json(&["search", "tides"]),
        };
        assert_eq!(ids(&found), ["clawhub/tides", "clawhub/moons"], "{ending}");
    }
    assert_eq!(downloads(&world), 1);
}

#[test]
fn a_cache_that_is_damaged_throughout_is_downloaded_again() {
    let world = cached(&[tides()]);
    let [index, rows, _] = &world.names("state/catalog")[..] else {
        panic!("three names")
    };
    fs::remove_dir_all(world.path("state/catalog").join(index)).unwrap();
    world.write(&format!("state/catalog/{rows}"), "rubbish");
    assert_eq!(ids(&world.json(&["search", "tides"])), ["clawhub/tides"]);
    world.write(STATE, "{");
    assert_eq!(ids(&world.json(&["search", "tides"])), ["clawhub/tides"]);
    assert_eq!((downloads(&world), kept(&world).len()), (3, 3));
}

#[test]
fn no_zeroed_page_changes_a_result_or_outlasts_a_refresh() {
    let rows: Vec<_> = (0..3000)
        .map(|n| {
            row(
                &format!("clawhub/s{n}"),
                "ClawHub",
                &format!("Tides w{}", n % 97),
            )
        })
        .collect();
    let world = cached(&rows);
    let search = |found: Value| (found["total"].clone(), ids(&found));
    let expected = search(world.json(&["search", "tides"]));
    let index = || {
        world
            .path("state/catalog")
            .join(&world.names("state/catalog")[0])
    };
    let zero_a_page = |ending: &str, place: usize| {
        let name = world
            .names(index())
            .into_iter()
            .find(|name| name.ends_with(ending));
        let path = index().join(name.unwrap());
        let length = path.metadata().unwrap().len() as usize;
        let start = length * place / 4 / 4096 * 4096;
        let file = fs::File::options().write(true).open(path).unwrap();
        std::os::unix::fs::FileExt::write_all_at(
            &file,
            &vec![0; 4096.min(length - start)],
            start as u64,
        )
        .unwrap();
    };
    let mut client = Client::with_forms(&world);
    for ending in [".idx", ".term", ".fast", ".store"] {
        for place in [0, 2] {
            zero_a_page(ending, place);
            assert_eq!(
                search(world.json(&["search", "tides"])),
                expected,
                "{ending}"
            );
        }
        client.call("skill_registry_search", json!({ "query": "tides" }));
        zero_a_page(ending, 1);
        assert_eq!(
            search(client.call("skill_registry_search", json!({ "query": "tides" }))),
            expected,
            "{ending}"
        );
    }
    for remedy in ["refresh", "repair"] {
        zero_a_page(".store", 3);
        assert_eq!(world.error(&["doctor"])["code"], "index_unusable");
        let damaged = index();
        world.json(&[remedy]);
        assert_ne!(index(), damaged);
    }
}
