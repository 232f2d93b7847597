//! What an earlier skillhost stored opens whole. Each folder of tests/formats is a state folder as one
//! format version wrote it, with its databases as SQL. None is ever changed.

use std::process::Command;

use serde_json::json;

use crate::support::world::{World, each, text};

#[test]
fn format_1_opens_whole() {
    let world = World::new();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/.");
    assert!(
        Command::new("cp")
            .args(["-R", stored])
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
