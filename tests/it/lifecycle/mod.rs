//! Living with skills: updates, rollback, lock files and linked agents.

mod drift;
mod external;
mod links;
mod local_sources;
mod lock_file;
mod projects;
mod updates;

use crate::support::net::GitHub;
use crate::support::packages::Tree;
use crate::support::world::World;

const REPO: &str = "acme/tools";

/// A repository whose `pdf` skill has `notes` in a file.
fn release(notes: &str) -> Tree {
    Tree::skills(&["pdf", "other"]).file("skills/pdf/notes.md", notes)
}

/// A world in which `pdf` is installed and enabled from [`REPO`], whose notes say "one".
fn with_pdf(flags: &[&str]) -> (World, GitHub) {
    let world = World::new();
    let github = GitHub::on(&world.net);
    github.push(REPO, "main", &release("one\n"));
    world.json(
        &[
            &["install", REPO, "--skill", "pdf", "--enable", "--yes"],
            flags,
        ]
        .concat(),
    );
    (world, github)
}

/// The notes of the installed `pdf`.
fn notes(world: &World) -> String {
    world
        .run(&["show", "pdf", "--file", "notes.md"])
        .expect(0)
        .stdout
}

/// Like [`with_pdf`], for the project, with claude-code linked there.
fn linked_pdf() -> (World, GitHub) {
    let (world, github) = with_pdf(&["--project"]);
    world.json(&["link", "claude-code", "--project", "--yes"]);
    (world, github)
}

/// The content of each file that was set aside from this `path` in a copy.
fn set_aside(world: &World, path: &str) -> Vec<String> {
    let read = |folder| {
        std::fs::read_to_string(world.path(format!("state/set-aside/{folder}/{path}"))).ok()
    };
    world
        .names("state/set-aside")
        .into_iter()
        .filter_map(read)
        .collect()
}

/// Runs Git in the project, with none of this machine's settings.
fn git(world: &World, arguments: &[&str]) {
    let mut git = std::process::Command::new("git");
    git.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
        .args(arguments);
    crate::support::world::Ran::from(git.current_dir(world.path("project")).output().unwrap())
        .expect(0);
}

/// As on a teammate's machine: the same project, and nothing installed.
fn forget_state(world: &World) {
    std::fs::remove_dir_all(world.path("state")).unwrap();
}
