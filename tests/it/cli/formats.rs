//! What an earlier skillhost stored opens whole. Each folder of tests/formats is a state folder as one
//! format version wrote it, with its databases as SQL. None is ever changed.

use std::process::Command;

use serde_json::json;

use crate::support::net::Response;
use crate::support::packages::Tree;
use crate::support::world::{World, each, text};

fn stored_in_format(version: u32) -> World {
    let world = World::new();
    let stored = format!("{}/tests/formats/{version}/.", env!("CARGO_MANIFEST_DIR"));
    assert!(
        Command::new("cp")
            .args(["-R", &stored])
            .arg(world.path("state"))
            .status()
            .unwrap()
            .success()
    );
    for name in ["registry", "approvals", "runs"] {
        let database = rusqlite::Connection::open(world.path(format!("state/{name}.db"))).unwrap();
        database
            .execute_batch(&world.read(format!("state/{name}.sql")))
            .unwrap();
    }
    world
}

#[test]
fn format_1_opens_whole() {
    let world = stored_in_format(1);
    world.json(&["verify"]);
    let shown = world.json(&["show", "tides"]);
    assert_eq!(
        (&shown["skill"]["enabled"], text(&shown["skill"]["source"])),
        (&json!(true), "https://files.example/tides.zip")
    );
    assert_eq!(
        (
            each(&shown["findings"], "code"),
            each(&shown["dependencies"]["packages"], "name")
        ),
        (vec![json!("download_and_execute")], vec![json!("moon")])
    );

    let run = world.json(&["runs"])["runs"][0]["run_id"].clone();
    assert_eq!(
        world.json(&["runs", text(&run), "--file", "output/tide.txt"])["text"],
        "high\n"
    );
    assert_eq!(
        world.json(&["run", "tides", "scripts/main.sh"])["stdout"],
        "high\n",
        "it is still always allowed"
    );
    assert!(
        text(&world.json(&["rollback", "tides", "--yes"])["installed"][0]["description"])
            .contains("version one")
    );
    assert_eq!(world.json(&["audit", "--verify"])["intact"], true);

    world.write("project/skillhost.lock", world.read("state/skillhost.lock"));
    assert_eq!(
        world.run(&["sync", "--check", "--json"]).json()["missing"],
        json!(["tides"])
    );
}

#[test]
fn a_lock_file_of_format_1_still_syncs() {
    let world = stored_in_format(1);
    let lock = world.read("state/skillhost.lock");
    world.write("project/skillhost.lock", &lock);
    let stored = |file| world.read(format!("state/store/tides.v_adeeef786afd572a/{file}"));
    let tides = Tree::new()
        .file("SKILL.md", stored("SKILL.md"))
        .file("scripts/main.sh", stored("scripts/main.sh"));
    world
        .net
        .serve("https://files.example/tides.zip", Response::ok(tides.zip()));
    world.json(&["sync", "--yes"]);
    world.json(&["sync", "--check"]);
    assert_eq!(world.read("project/skillhost.lock"), lock);
}

#[test]
fn a_home_of_format_1_is_recovered_once_its_registry_is_lost() {
    for was_opened in [true, false] {
        let world = stored_in_format(1);
        if was_opened {
            world.json(&["list"]);
        }
        world.write("state/registry.db", "");
        // Only a receipt can vouch for a folder of packages.
        world
            .run(&["repair"])
            .expect(if was_opened { 0 } else { 1 });
        let skill = &world.json(&["show", "tides"])["skill"];
        assert!(skill["enabled"] == false && text(&skill["description"]).contains("version two"));
        assert_eq!(skill["source"], "https://files.example/tides.zip");
        world.json(&["verify"]);
    }
}

#[test]
fn format_2_opens_whole() {
    let world = stored_in_format(2);
    // An ended workspace expires, so this one is dated ahead.
    let id = "ws_33f6fd7bd394cced";
    let path = format!("state/workspaces/{id}/record.json");
    world.write(&path, world.read(&path).replace("2027-", "2999-"));

    assert_eq!(world.listed("enabled"), [true]);
    assert_eq!(world.json(&["link"])["links"][0]["entries"], true);
    let allowed = world.json(&["allowed"]);
    assert_eq!(
        allowed["standing"][0]["workspace"]["folder"],
        "/home/you/trip"
    );
    assert_eq!(world.json(&["runs"])["runs"][0]["workspace_id"], id);
    world.json(&[
        "workspace",
        "save",
        id,
        "tide.txt",
        "--to",
        "saved",
        "--yes",
    ]);
    assert_eq!(world.read("project/saved/tide.txt"), "high\n");
    assert_eq!(
        world.json(&["setup", "--undo", "--yes"])["agents"][0]["agent"],
        "codex"
    );
    world.json(&["verify"]);
    assert_eq!(world.json(&["audit", "--verify"])["intact"], true);
}
