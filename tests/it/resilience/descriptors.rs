//! More sources than the host may have open files.

use std::process::Command;

use serde_json::Value;

use crate::support::packages::Tree;
use crate::support::world::{Ran, World, each, text};

const LIMIT: usize = 128;
const SOURCES: usize = LIMIT + 1;

/// Runs a command under a limit that it cannot raise.
fn limited(world: &World, arguments: &[&str]) -> Value {
    let host = world.command(&[&["--json"], arguments].concat());
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", &format!("ulimit -n {LIMIT} && exec \"$@\""), "sh"])
        .arg(host.get_program());
    shell
        .args(host.get_args())
        .current_dir(world.path("project"))
        .env_clear();
    Ran::from(
        shell
            .envs(host.get_envs().map(|(name, value)| (name, value.unwrap())))
            .output()
            .unwrap(),
    )
    .json()
}

/// Gives the first `count` sources these `notes`, and gives the lock file's entries for them.
fn publish(world: &World, count: usize, notes: &str) -> String {
    let entry = |name: String| {
        let tree = Tree::skill(&name).file("notes.md", notes);
        tree.write_to(world.path("project/tools").join(&name));
        format!(
            "[skills.{name}]\nsource = './tools/{name}'\npath = '.'\ndigest = '{}'\n",
            tree.digest()
        )
    };
    (0..count)
        .map(|number| entry(format!("skill-{number:03}")))
        .collect()
}

#[test]
fn only_packages_that_are_to_be_installed_stay_open_and_too_many_change_nothing() {
    let world = World::new();
    world.write(
        "project/skillhost.lock",
        format!("version = 1\n{}", publish(&world, SOURCES, "one")),
    );
    let is_refused = |command: &str| {
        let before = world.listed("digest");
        let error = limited(&world, &[command, "--yes"])["error"].clone();
        assert!(
            error["code"] == "too_many_sources" && text(&error["hint"]).contains("ulimit -n"),
            "{error}"
        );
        assert_eq!(world.listed("digest"), before);
    };
    is_refused("sync");
    world.json(&["sync", "--yes"]);

    publish(&world, 3, "two");
    let updated = limited(&world, &["update", "--yes", "--discard-edits"]);
    assert_eq!(
        each(&updated["installed"], "name"),
        ["skill-000", "skill-001", "skill-002"]
    );
    assert_eq!(each(&updated["unchanged"], "name").len(), SOURCES - 3);

    publish(&world, SOURCES, "three");
    assert_eq!(
        each(&limited(&world, &["outdated"])["skills"], "status"),
        ["outdated"; SOURCES]
    );
    is_refused("update");
}
