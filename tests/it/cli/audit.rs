//! The audit logs.

use serde_json::Value;

use crate::support::net::Response;
use crate::support::packages::Tree;
use crate::support::world::{World, each, text};

fn with_history() -> World {
    let world = World::new();
    world.install(&Tree::skill("a"));
    for command in ["disable", "enable", "disable"] {
        world.json(&[command, "a"]);
    }
    world
}

#[test]
fn records_carry_their_ids_and_no_query() {
    let world = World::new();
    world.net.serve(
        "https://files.example/a.zip",
        Response::ok(Tree::skill("a").zip()),
    );
    world.json(&[
        "install",
        "https://files.example/a.zip?token=hunter2",
        "--yes",
    ]);
    let records = world.json(&["audit"])["records"].clone();
    let events = [
        "download",
        "download_done",
        "review",
        "review_done",
        "requested",
        "approved",
        "install",
        "install_done",
    ];
    assert_eq!(each(&records, "event"), events);
    let install = &records[6];
    assert!(
        each(&records, "call")
            .iter()
            .all(|call| *call == install["call"])
            && install["task"].is_string()
    );
    let under_approval = world.json(&[
        "audit",
        "--approval",
        text(&install["approval"]),
        "--actor",
        "approvals",
    ]);
    assert_eq!(
        each(&under_approval["records"], "event"),
        ["requested", "approved"]
    );

    let everything = std::process::Command::new("grep")
        .args(["-rl", "hunter2"])
        .arg(world.path("state"))
        .output()
        .unwrap();
    assert_eq!(
        (everything.status.code(), everything.stdout),
        (Some(1), Vec::new())
    );
}

#[test]
fn verify_finds_any_edited_or_removed_line() {
    let world = with_history();
    let log = world.read("state/audit/registry.jsonl");
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    for index in 0..lines.len() {
        for replacement in [
            String::new(),
            lines[index].replace("\"pid\":", "\"pid\":1"),
            lines[index].repeat(2),
        ] {
            world.write(
                "state/audit/registry.jsonl",
                [&lines[..index], &[&replacement], &lines[index + 1..]]
                    .concat()
                    .concat(),
            );
            assert_eq!(
                world.error(&["audit", "--verify"])["code"],
                "audit_broken",
                "line {index}: {replacement}"
            );
        }
    }
    world.write("state/audit/registry.jsonl", &log);
    assert_eq!(world.json(&["audit", "--verify"])["intact"], true);

    world.write(
        "state/audit/registry.jsonl",
        lines[..lines.len() - 1].concat(),
    );
    world.json(&["enable", "a"]);
    assert_eq!(
        world.error(&["audit", "--verify"])["code"],
        "audit_broken",
        "a later record does not cover the gap"
    );
}

#[test]
fn what_a_killed_writer_leaves_is_not_tampering() {
    let world = with_history();
    let head = world.read("state/audit/registry.head");
    world.json(&["enable", "a"]);
    world.write("state/audit/registry.head", head);
    world.json(&["audit", "--verify"]);
    world.json(&["disable", "a"]);
    world.write(
        "state/audit/registry.jsonl",
        world.read("state/audit/registry.jsonl") + "{\"v\":1,\"se",
    );
    world.json(&["audit", "--verify"]);
    world.json(&["enable", "a"]);
    assert_eq!(
        world.json(&["audit", "--verify", "--actor", "registry"])["records"],
        8
    );
}

#[test]
fn the_chain_runs_through_rotation() {
    let world = World::new();
    world.configure("[limits]\naudit_file_bytes = 600\naudit_files = 2");
    world.install(&Tree::skill("a"));
    (0..12).for_each(|_| drop(world.json(&["enable", "a"])));
    let parts: Vec<_> = world
        .names("state/audit")
        .into_iter()
        .filter(|name| name.starts_with("registry.0"))
        .collect();
    assert_eq!(parts.len(), 2);
    world.json(&["audit", "--verify"]);
    let numbers: Vec<_> = each(
        &world.json(&["audit", "--actor", "registry"])["records"],
        "seq",
    )
    .iter()
    .filter_map(Value::as_u64)
    .collect();
    assert_eq!(numbers, (numbers[0]..=14).collect::<Vec<_>>());

    std::fs::remove_file(world.path("state/audit").join(&parts[0])).unwrap();
    assert_eq!(world.error(&["audit", "--verify"])["code"], "audit_broken");
}

#[test]
fn a_run_without_its_record_is_not_in_the_history() {
    let world = World::new();
    world.install(&Tree::skill("a").file("main.py", "print('ran')"));
    std::fs::create_dir(world.path("state/audit/exec.jsonl")).unwrap();
    assert_eq!(
        world.error(&["run", "a", "main.py", "--yes"])["code"],
        "audit_unavailable"
    );
    assert_eq!(world.json(&["runs"])["runs"], Value::Array(Vec::new()));
}

#[test]
fn without_its_record_nothing_happens_except_a_disable() {
    let world = World::new();
    world.install(&Tree::skill("a"));
    std::fs::remove_file(world.path("state/audit/registry.jsonl")).unwrap();
    std::fs::create_dir(world.path("state/audit/registry.jsonl")).unwrap();
    assert_eq!(
        world.error(&["install", &world.zip("b", &Tree::skill("b")), "--yes"])["code"],
        "audit_unavailable"
    );
    assert_eq!(
        world.error(&["uninstall", "a", "--yes"])["code"],
        "audit_unavailable"
    );
    world.json(&["disable", "a"]);
    assert_eq!(world.error(&["enable", "a"])["code"], "audit_unavailable");
    assert_eq!(
        (world.listed("name"), world.listed("enabled")),
        (vec!["a".into()], vec![false.into()])
    );
}
