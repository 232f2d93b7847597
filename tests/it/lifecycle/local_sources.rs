//! Skills from inside the project, as a teammate's clone has them.

use serde_json::json;

use super::{forget_state, git};
use crate::support::packages::Tree;
use crate::support::world::{World, each, text};

#[test]
fn a_project_that_is_itself_a_skill_syncs() {
    let world = World::new();
    Tree::skill("pdf").write_to(world.path("project"));
    world.json(&["install", ".", "--project", "--enable", "--yes"]);
    world.json(&["link", "claude-code", "--project", "--yes"]);
    assert_eq!(
        each(&world.json(&["outdated"])["skills"], "status"),
        ["current"]
    );
    forget_state(&world);
    world.json(&["sync", "--yes"]);
    world.json(&["sync", "--check"]);
}

#[test]
fn what_git_ignores_and_does_not_track_is_left_out_and_named() {
    let world = World::new();
    git(&world, &["init"]);
    world.write("project/.gitignore", "*.log\n!keep.log\ndist/\n");
    let tracked = Tree::skill("pdf")
        .file(".gitignore", "/env\n")
        .file("keep.log", "")
        .file("dist/tracked.js", "");
    tracked.write_to(world.path("project/tools/pdf"));
    git(&world, &["add", "--force", "."]);
    let ignored = Tree::new()
        .link(".venv/bin/python", "/usr/bin/python3")
        .link("env/python", "/usr/bin/python3")
        .file("scripts/__pycache__/a.pyc", "")
        .file("debug.log", "")
        .file("dist/built.js", "");
    ignored.write_to(world.path("project/tools/pdf"));
    let installed = world.json(&["install", "./tools/pdf", "--project", "--yes"]);
    assert_eq!(
        text(&installed["installed"][0]["digest"]),
        tracked.digest().to_string()
    );
    assert_eq!(
        world.json(&["show", "pdf"])["left_out"],
        json!([
            ".venv",
            "debug.log",
            "dist/built.js",
            "env",
            "scripts/__pycache__"
        ])
    );

    git(&world, &["clean", "-fdX"]);
    forget_state(&world);
    world.json(&["sync", "--yes"]);
}

#[test]
fn a_folder_that_is_ignored_as_a_whole_is_installed_whole() {
    let world = World::new();
    world.write("project/.gitignore", "*\n");
    let tree = Tree::skill("pdf").file("scripts/a.py", "");
    tree.write_to(world.path("project/vendor/pdf"));
    let installed = world.json(&["install", "./vendor/pdf", "--yes"]);
    assert_eq!(
        text(&installed["installed"][0]["digest"]),
        tree.digest().to_string()
    );
}

#[test]
fn an_entry_whose_digest_covers_ignored_files_still_syncs() {
    for source in ["./", "./tools/pdf"] {
        let world = World::new();
        let tree = Tree::skill("pdf").file("__pycache__/a.pyc", "");
        tree.write_to(world.path("project").join(source));
        let entry = format!(
            "[skills.\"pdf\"]\nsource = \"{source}\"\npath = \".\"\ndigest = \"{}\"\n",
            tree.digest()
        );
        world.write("project/skillhost.lock", format!("version = 1\n\n{entry}"));
        world.json(&["sync", "--yes"]);
        world.json(&["sync", "--check"]);
    }
}

#[test]
fn a_clone_with_other_line_ends_is_told_so() {
    for (locked, cloned) in [("a\nb\n", "a\r\nb\r\n"), ("a\r\nb\r\n", "a\nb\n")] {
        let world = World::new();
        let write = |line_ends: &str| {
            let end = if line_ends.contains('\r') {
                "\r\n"
            } else {
                "\n"
            };
            let manifest = crate::support::packages::skill_md("pdf").replace('\n', end);
            let tree = Tree::new()
                .file("SKILL.md", manifest)
                .file("notes.md", line_ends)
                .file("a.bin", "\0\r\n\n");
            tree.write_to(world.path("project/pdf"));
        };
        write(locked);
        world.json(&["install", "./pdf", "--project", "--yes"]);
        write(cloned);
        forget_state(&world);
        let error = world.error(&["sync", "--yes"]);
        assert!(
            text(&error["message"]).contains("only their line ends")
                && text(&error["hint"]).contains("autocrlf")
        );
    }
}
