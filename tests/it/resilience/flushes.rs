//! What reaches the disk before it is recorded, as a power cut would find it.

use crate::support::packages::Tree;
use crate::support::world::{Ran, World};

/// A line for each flush that a command has finished, among its other messages.
fn with_flushes(world: &World, arguments: &[&str]) -> String {
    let library = world.compile_library("flushes", include_str!("flushes.c"));
    Ran::from(
        world
            .command(arguments)
            .env("LD_PRELOAD", library)
            .output()
            .unwrap(),
    )
    .expect(0)
    .stderr
}

/// The flushes that a command makes between its last two commits to the registry.
fn flushes_before_the_record(world: &World, arguments: &[&str]) -> Vec<String> {
    let told = with_flushes(world, arguments);
    let state = world.path("state");
    let folder = world.path("home/.claude/skills");
    let is_of_state = |line: &&str| line.contains(state.to_str().unwrap());
    let flushes: Vec<_> = told
        .lines()
        .filter(|line| line.starts_with("flush"))
        .collect();
    assert!(
        flushes.last().is_some_and(is_of_state),
        "the record comes last: {told}"
    );
    let between = flushes
        .into_iter()
        .rev()
        .skip_while(is_of_state)
        .take_while(|line| !is_of_state(line));
    between
        .map(|line| line.replace(folder.to_str().unwrap(), "skills"))
        .collect()
}

#[test]
fn an_install_flushes_its_note_and_its_files_then_the_store_then_the_database() {
    for (files, of_the_files) in [(1, "/notes/0.md"), (130, "flush all")] {
        let world = World::new();
        let skill = (0..files).fold(Tree::skill("pdf"), |tree, file| {
            tree.file(&format!("notes/{file}.md"), "text")
        });
        let told = with_flushes(&world, &["install", &world.zip("pdf", &skill), "--yes"]);
        let [note, files, store, database] =
            ["/intent\n", of_the_files, "/state/store\n", "/registry.db"].map(|mark| {
                told.find(mark)
                    .unwrap_or_else(|| panic!("no {mark} in {told}"))
            });
        assert!(note.max(files) < store && store < database, "{told}");
    }
}

#[test]
fn a_copy_and_its_removal_are_flushed_before_they_are_recorded() {
    let world = World::new();
    world.install(&Tree::skill("pdf").file("notes/one.md", "one"));
    let has = |flushes: &[String], end: &str| {
        assert!(
            flushes.iter().any(|line| line.ends_with(end)),
            "{flushes:?}"
        )
    };
    let flushes = flushes_before_the_record(&world, &["link", "claude-code", "--yes"]);
    [
        "/pdf/SKILL.md",
        "/pdf/notes/one.md",
        "/pdf/notes",
        "\tskills",
    ]
    .iter()
    .for_each(|end| has(&flushes, end));

    // What the agent added keeps the folder there, so the files leave it and come back one by one.
    world.write("home/.claude/skills/pdf/notes/mine.md", "mine");
    has(
        &flushes_before_the_record(&world, &["disable", "pdf"]),
        "\tskills/pdf/notes",
    );
    let flushes = flushes_before_the_record(&world, &["enable", "pdf"]);
    ["/pdf/notes/one.md", "\tskills/pdf/notes", "\tskills/pdf"]
        .iter()
        .for_each(|end| has(&flushes, end));
    assert_eq!(
        world.names("home/.claude/skills/pdf/notes"),
        ["mine.md", "one.md"]
    );
}

#[test]
fn many_copies_share_one_flush() {
    let world = World::new();
    let names: Vec<_> = (0..130).map(|number| format!("skill-{number}")).collect();
    let package = world.zip(
        "many",
        &Tree::skills(&names.iter().map(String::as_str).collect::<Vec<_>>()),
    );
    world.json(&["install", &package, "--all", "--enable", "--yes"]);
    let flushes = flushes_before_the_record(&world, &["link", "claude-code", "--yes"]);
    assert!(
        matches!(&flushes[..], [last, first] if first.starts_with("flush all") && last == "flush\tskills")
    );
    assert_eq!(world.names("home/.claude/skills").len(), 130);
}
