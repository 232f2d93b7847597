//! Workspaces, through the MCP tools and the command line.
#![cfg(target_os = "linux")]

mod approvals;
mod commands;
mod crashes;
mod ending;
mod git;
mod jobs;
mod keys;
mod left_out;
mod limits;
mod packages;
mod ports;
mod programs;
mod races;
mod refresh;
mod saving;
mod shell;

use std::fs;

use serde_json::{Value, json};

use crate::support::packages::Tree;
use crate::support::workspace::{SKILL, Workspace};
use crate::support::world::{World, each, text};

const CANARY: &str = "canary-7f3a9c";

/// A world with one skill, and the folder `files/job` with `notes.txt` and `docs/plan.md` in it.
fn world() -> World {
    let world = World::new();
    world.install(&Tree::skill(SKILL).file("kit.py", "ANSWER = 42\n"));
    world.write("files/job/notes.txt", "one\n");
    world.write("files/job/docs/plan.md", "plan\n");
    world
}

/// Runs `test` on a world in each Linux tier.
fn both_tiers(test: impl Fn(&World)) {
    World::in_both_tiers(world, test);
}

/// A workspace on `files/job`.
fn open(world: &World) -> Workspace {
    Workspace::open(world, json!({ "folder": world.path("files/job") }))
}

/// Runs a shell command outside, in `files/job`.
#[track_caller]
fn outside(world: &World, command: &str) -> String {
    world.shell("files/job", command)
}

/// Every path in `files` with its type, mode, link target and content.
fn snapshot(world: &World) -> String {
    outside(
        world,
        "cd ..; find . -printf '%p %y %m %l\\n' | sort; find . -type f -exec sha256sum {} + | sort",
    )
}

/// The sorted `path` of each object in an array.
#[track_caller]
fn paths(array: &Value) -> Vec<String> {
    let mut paths: Vec<_> = each(array, "path")
        .iter()
        .map(|path| text(path).to_owned())
        .collect();
    paths.sort();
    paths
}

#[track_caller]
fn code(result: &Value) -> &str {
    text(&result["error"]["code"])
}

fn exists(world: &World, relative: &str) -> bool {
    fs::symlink_metadata(world.path(relative)).is_ok()
}

/// Whether any of a result's next steps has all of `words` in it.
fn advises(result: &Value, words: &[&str]) -> bool {
    let steps = result["next_steps"].as_array().unwrap();
    steps
        .iter()
        .any(|step| words.iter().all(|word| text(step).contains(word)))
}
