//! Copies and lock files that have drifted from the registry: seen by the checks, and brought back.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{REPO, linked_pdf, release, set_aside, with_pdf};
use crate::support::packages::Tree;
use crate::support::world::{World, each, text};

const COPY: &str = "project/.claude/skills/pdf";

#[test]
fn the_checks_see_every_kind_of_damage_to_a_copy_and_sync_or_repair_mends_it() {
    let damages: [fn(&World); 6] = [
        |world| drop(world.write(&format!("{COPY}/notes.md"), "two\n")),
        |world| drop(world.write(&format!("{COPY}/json.py"), "planted")),
        |world| fs::remove_file(world.path(COPY).join("SKILL.md")).unwrap(),
        |world| fs::remove_dir_all(world.path(COPY)).unwrap(),
        |world| {
            fs::set_permissions(
                world.path(COPY).join("notes.md"),
                fs::Permissions::from_mode(0o700),
            )
            .unwrap()
        },
        |world| {
            fs::remove_file(world.path(COPY).join("notes.md")).unwrap();
            world.write(&format!("{COPY}/notes.md/inner"), "mine");
        },
    ];
    let (world, _github) = linked_pdf();
    for damage in damages {
        for remedy in ["sync", "repair"] {
            damage(&world);
            assert_eq!(world.error(&["verify"])["code"], "skill_modified");
            assert_eq!(world.error(&["sync", "--check"])["code"], "out_of_sync");
            world.json(&[remedy]);
            world.json(&["verify"]);
            assert_eq!(world.names(COPY), ["SKILL.md", "notes.md"]);
        }
    }
    assert_eq!(set_aside(&world, "json.py"), ["planted", "planted"]);
    world.write(&format!("{COPY}/__pycache__/a.pyc"), "");
    world.json(&["sync", "--check"]);
}

#[test]
fn the_checks_see_a_skill_in_an_agents_folder_that_the_lock_lacks() {
    let (world, _github) = linked_pdf();
    for folder in [".claude/skills/stray", ".agents/skills/tools/stray"] {
        let stray = Tree::skill("stray").write_to(world.path("project").join(folder));
        for check in [&["verify", "--json"][..], &["sync", "--check", "--json"]] {
            let copies = &world.run(check).expect(1).json()["copies"];
            assert_eq!(each(copies, "problem"), ["not_in_lock_file"]);
        }
        fs::remove_dir_all(stray).unwrap();
    }
}

#[test]
fn a_copy_that_changed_itself_is_taken_away_and_its_edits_are_kept() {
    for command in [
        &["disable", "pdf"][..],
        &["uninstall", "pdf", "--yes"],
        &["unlink", "claude-code", "--project"],
    ] {
        let (world, _github) = linked_pdf();
        world.write(&format!("{COPY}/notes.md"), "state");
        world.write(&format!("{COPY}/SKILL.md"), "edited");
        assert!(text(&world.json(command)["warnings"][0]).contains("set aside"));
        assert!(!world.path(COPY).exists());
        assert_eq!(set_aside(&world, "notes.md"), ["state"]);
        assert_eq!(set_aside(&world, "SKILL.md"), ["edited"]);
    }
}

#[test]
fn a_copy_with_our_bytes_is_adopted_but_never_the_original() {
    let (world, github) = with_pdf(&["--project"]);
    Tree::skill("pdf")
        .file("notes.md", "one\n")
        .write_to(world.path(COPY));
    Tree::skill("own").write_to(world.path("project/.claude/skills/own"));
    world.json(&[
        "install",
        "./.claude/skills/own",
        "--project",
        "--enable",
        "--yes",
    ]);
    github.push(REPO, "main", &release("two\n"));
    world.json(&["update", "pdf", "--yes"]);
    assert_eq!(world.error(&["sync", "--check"])["code"], "out_of_sync");

    assert_eq!(
        world.json(&["link", "claude-code", "--project", "--yes"])["warnings"],
        json!([])
    );
    world.json(&["sync", "--check"]);
    world.json(&["uninstall", "pdf", "own", "--yes"]);
    assert_eq!(world.names("project/.claude/skills"), ["own"]);
}

#[test]
fn an_agents_folder_is_followed_behind_a_link() {
    let (world, github) = with_pdf(&[]);
    world.json(&["link", "claude-code", "--yes"]);
    fs::rename(world.path("home/.claude"), world.path("files/claude")).unwrap();
    symlink(world.path("files/claude"), world.path("home/.claude")).unwrap();
    assert_eq!(world.listed("name"), ["pdf"]);
    github.push(REPO, "main", &release("two\n"));
    assert_eq!(world.json(&["update", "--yes"])["warnings"], json!([]));
    assert_eq!(world.read("files/claude/skills/pdf/notes.md"), "two\n");
    world.json(&["disable", "pdf"]);
    assert!(world.names("files/claude/skills").is_empty());
}

#[test]
fn a_copy_is_for_its_owner_alone() {
    let world = World::new();
    let tree = Tree::skill("pdf")
        .file_with_mode("private.txt", "mine", 0o600)
        .script("run.sh", "");
    let folder = tree.write_to(world.path("files/pdf"));
    world.json(&["install", folder.to_str().unwrap(), "--enable", "--yes"]);
    world.json(&["link", "claude-code", "--yes"]);
    let copy = world.path("home/.claude/skills/pdf");
    let modes = || {
        ["private.txt", "run.sh"]
            .map(|file| copy.join(file).metadata().unwrap().permissions().mode() & 0o777)
    };
    assert_eq!(modes(), [0o600, 0o700]);

    fs::set_permissions(copy.join("private.txt"), fs::Permissions::from_mode(0o644)).unwrap();
    world.json(&["repair"]);
    assert_eq!(modes(), [0o600, 0o700]);
}

#[test]
fn a_committed_copy_of_a_skill_that_was_never_enabled_goes_with_it() {
    for command in [&["disable", "pdf"][..], &["uninstall", "pdf", "--yes"]] {
        let (world, _github) = linked_pdf();
        super::forget_state(&world);
        world.json(&["sync", "--yes"]);
        world.json(&["link", "claude-code", "--project", "--yes"]);
        assert!(world.path(COPY).exists());
        world.json(command);
        assert!(!world.path(COPY).exists());
    }
}

#[test]
fn a_disable_takes_the_copy_away_while_the_write_lock_is_held() {
    let (world, _github) = linked_pdf();
    let lock = fs::File::open(world.path("state/locks/write")).unwrap();
    lock.lock().unwrap();
    world.json(&["disable", "pdf"]);
    assert!(!world.path(COPY).exists());
}
