//! Damaged databases, and a command that root runs in another user's home.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::json;

use crate::support::packages::Tree;
use crate::support::world::{World, each, greeter, text};

const REGISTRY: &str = "state/registry.db";

/// A user's skill and a project's, the latter rolled back, both enabled and linked.
fn furnished() -> World {
    let world = World::new();
    world.install(&greeter("greeter"));
    for notes in ["one", "two"] {
        Tree::skill("pdf")
            .file("notes.md", notes)
            .write_to(world.path("project/pdf"));
        super::install_project_pdf(&world);
    }
    world.json(&["rollback", "pdf", "--yes"]);
    world.json(&["link", "claude-code", "--yes"]);
    world.json(&["link", "claude-code", "--project", "--yes"]);
    world
}

#[test]
fn a_lost_registry_is_seen_and_recovered_from_the_store_with_everything_disabled() {
    let damages: [fn(&World); 5] = [
        |world| drop(world.write(REGISTRY, "")),
        |world| drop(world.write(REGISTRY, "rubbish".repeat(1000))),
        |world| fs::remove_file(world.path(REGISTRY)).unwrap(),
        |world| {
            let mut bytes = fs::read(world.path(REGISTRY)).unwrap();
            bytes[8192..12288].fill(0);
            world.write(REGISTRY, bytes);
        },
        |world| {
            world.write(REGISTRY, "");
            fs::remove_file(world.path("state/receipts.jsonl")).unwrap();
        },
    ];
    for damage in damages {
        let world = furnished();
        let facts = || ["name", "id", "scope", "digest", "source"].map(|field| world.listed(field));
        let before = (facts(), world.read("project/skillhost.lock"));
        damage(&world);
        for check in ["verify", "doctor"] {
            let error = world.error(&[check]);
            assert!(
                error["code"] == "database" && text(&error["hint"]).contains("repair"),
                "{error}"
            );
        }
        assert_eq!(each(&world.json(&["repair"])["recovered"], "name").len(), 2);
        assert_eq!((facts(), world.read("project/skillhost.lock")), before);
        assert_eq!(world.listed("enabled"), [false, false]);
        assert!(
            world.names("home/.claude/skills").is_empty()
                && world.names("project/.claude/skills").is_empty()
        );

        world.json(&["verify"]);
        world.json(&["enable", "pdf"]);
        world.json(&["rollback", "pdf", "--yes"]);
        assert_eq!(world.read("project/.claude/skills/pdf/notes.md"), "two");
        assert_eq!(world.json(&["repair"])["recovered"], json!([]));
    }
}

#[test]
fn an_edited_folder_is_set_aside_and_not_passed_off_as_approved() {
    let world = furnished();
    world.write(
        &format!("{}/scripts/greet.py", text(&world.listed("path")[0])),
        "edited",
    );
    world.write(REGISTRY, "");
    assert!(world.run(&["list"]).stderr.contains("skillhost repair"));
    world.install(&Tree::skill("later"));
    let repaired = world.run(&["repair", "--json"]).expect(1).json();
    assert_eq!(
        world.read(format!(
            "{}/scripts/greet.py",
            text(&repaired["not_recovered"][0])
        )),
        "edited"
    );
    assert_eq!(each(&repaired["recovered"], "name"), ["pdf"]);
    assert_eq!(world.json(&["show", "later"])["skill"]["enabled"], true);
}

#[test]
fn a_damaged_history_is_started_afresh() {
    let world = furnished();
    for ending in ["-wal", "-shm"] {
        let _ = fs::remove_file(world.path(format!("state/approvals.db{ending}")));
    }
    world.write("state/approvals.db", "rubbish".repeat(1000));
    assert_eq!(world.error(&["doctor"])["code"], "database");
    assert_eq!(world.json(&["repair"])["rebuilt"], json!(["approvals.db"]));
    world.json(&["uninstall", "pdf", "--yes"]);
}

#[test]
fn root_leaves_nothing_of_its_own_in_another_users_home() {
    const OWNER: u32 = 65534;
    let world = World::new().with_workers(&["skillhost-unpack-worker", "skillhost-exec-broker"]);
    let package = world.zip("greeter", &greeter("greeter"));
    world.json(&["list"]);
    let mut chown = Command::new("chown");
    chown
        .args(["-R", &format!("{OWNER}:{OWNER}")])
        .args(["home", "state", "project"].map(|name| world.path(name)));
    if !nix::unistd::geteuid().is_root() || !chown.status().unwrap().success() {
        return crate::support::skip("root");
    }
    assert!(
        Command::new("chmod")
            .arg("a+rx")
            .arg(world.path(""))
            .status()
            .unwrap()
            .success()
    );
    world.json(&["install", &package, "--project", "--enable", "--yes"]);
    world.json(&["link", "claude-code", "--project", "--yes"]);
    world.run(&["run", "greeter", "scripts/greet.py", "--yes"]);
    let mut folders = ["home", "state", "project"]
        .map(|name| world.path(name))
        .to_vec();
    while let Some(path) = folders.pop() {
        assert_eq!(
            path.symlink_metadata().unwrap().uid(),
            OWNER,
            "{}",
            path.display()
        );
        folders.extend(
            path.read_dir()
                .into_iter()
                .flatten()
                .map(|entry| entry.unwrap().path()),
        );
    }
}
