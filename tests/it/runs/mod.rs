//! What goes into a single run and what comes out of it, through the command line and the tools.
#![cfg(target_os = "linux")]

mod exports;
mod files;
mod inputs;
mod streams;

use serde_json::{Value, json};

use crate::support::packages::Tree;
use crate::support::world::{Ran, World};

/// A world with a skill whose script runs its argument.
fn world() -> World {
    let world = World::new();
    world.install(&Tree::skill("eval").file("eval.sh", "set -e\neval \"$1\"\n"));
    world
}

/// Runs `test` on such a world in each Linux tier.
fn both_tiers(test: impl Fn(&World)) {
    World::in_both_tiers(world, test);
}

fn arguments<'a>(options: &[&'a str], source: &'a str) -> Vec<&'a str> {
    [
        &["run", "eval", "eval.sh", "--yes"],
        options,
        &["--", source],
    ]
    .concat()
}

fn run(world: &World, options: &[&str], source: &str) -> Ran {
    world.run(&arguments(options, source))
}

/// The arguments of `process_run_skill`.
fn request(source: &str, inputs: &[&str]) -> Value {
    json!({ "skill": "eval", "script": "eval.sh", "args": [source], "inputs": inputs })
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let text = crate::support::workspace::unfolded(text);
    for part in parts {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
}
