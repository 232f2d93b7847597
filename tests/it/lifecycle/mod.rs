//! Living with skills: updates, rollback, lock files and linked agents.

mod external;
mod links;
mod lock_file;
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
