//! What a small package can make us write, and what must leave a record.

use crate::support::mcp::Client;
use crate::support::packages::{Tree, skill_md};
use crate::support::world::{World, each, greeter};

#[test]
fn nested_skills_count_each_time_that_they_are_written() {
    let mut tree = Tree::new();
    for depth in 1..=6 {
        tree = tree.file(
            &format!("{}SKILL.md", "a/".repeat(depth)),
            skill_md(&format!("s{depth}")),
        );
    }
    let tree = tree.file("a/a/a/a/a/a/zeros", vec![0; 1 << 20]);
    for (limit, code) in [
        ("archive_bytes = 4000000", "archive_too_large"),
        ("archive_entries = 20", "too_many_entries"),
        ("skill_bytes = 2000000", "compression_ratio"),
    ] {
        let world = World::new();
        world.configure(&format!("[limits]\n{limit}"));
        let package = world.zip("nested", &tree);
        assert_eq!(
            world.error(&["install", &package, "--all", "--yes"])["code"],
            code
        );
        assert!(world.names("state/store").is_empty());
        world.json(&["install", &package, "--skill", "s1", "--yes"]);
    }
}

#[test]
fn allowing_exec_at_launch_is_recorded() {
    let world = World::new();
    drop(Client::with_forms(&world));
    let records = &world.json(&["audit", "--actor", "exec"])["records"];
    assert_eq!(each(records, "event"), ["switch"]);
    assert_eq!(records[0]["detail"]["mode"], "sandboxed");
}

#[test]
fn a_missing_worker_is_recorded() {
    let world = World::new().with_workers(&["skillhost-unpack-worker"]);
    world.install(&greeter("greeter"));
    for command in [
        &["inspect", "https://files.example/a.zip"][..],
        &["run", "greeter", "scripts/greet.py", "--yes"],
    ] {
        assert_eq!(world.error(command)["code"], "worker_missing");
    }
    let records = &world.json(&["audit", "--actor", "supervisor"])["records"];
    let details = serde_json::json!(each(records, "detail"));
    assert_eq!(each(&details, "actor"), ["fetch", "exec"]);
}
