//! Projects and homes that are moved, copied, replaced and deleted.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{git, linked_pdf};
use crate::support::packages::Tree;
use crate::support::world::{Ran, World, each, text};

#[track_caller]
fn json_in(world: &World, folder: &str, arguments: &[&str]) -> Value {
    let mut command = world.command(&[&["--json"], arguments].concat());
    Ran::from(command.current_dir(world.path(folder)).output().unwrap())
        .expect(0)
        .json()
}

fn enabled_in(world: &World, folder: &str) -> Vec<Value> {
    let skills = json_in(world, folder, &["list"])["skills"].clone();
    let skills = skills.as_array().unwrap().iter();
    skills
        .filter(|skill| skill["enabled"] == true)
        .map(|skill| skill["name"].clone())
        .collect()
}

fn copy(world: &World, from: &str, to: &str) {
    assert!(
        Command::new("cp")
            .arg("-R")
            .args([world.path(from), world.path(to)])
            .status()
            .unwrap()
            .success()
    );
}

/// Installs, enables and links a skill from inside the project at `folder`.
fn add_local_skill(world: &World, folder: &str) {
    Tree::skill("pdf").write_to(world.path(folder).join("tools/pdf"));
    json_in(
        world,
        folder,
        &["install", "./tools/pdf", "--project", "--enable", "--yes"],
    );
    json_in(
        world,
        folder,
        &["link", "claude-code", "--project", "--yes"],
    );
}

/// An update reaches the copy and the lock file, and an uninstall takes the copy away.
fn assert_works(folder: &std::path::Path, json: impl Fn(&[&str]) -> Value) {
    json(&["sync", "--check"]);
    fs::write(folder.join("tools/pdf/new.md"), "new").unwrap();
    assert_eq!(json(&["update", "--yes"])["installed"][0]["enabled"], true);
    assert!(folder.join(".claude/skills/pdf/new.md").exists());
    assert!(
        fs::read_to_string(folder.join("skillhost.lock"))
            .unwrap()
            .contains("./tools/pdf")
    );
    json(&["uninstall", "pdf", "--yes"]);
    assert!(!folder.join(".claude/skills/pdf").exists());
}

#[test]
fn skills_follow_a_moved_project_and_not_its_path() {
    for (stranger_comes_first, is_repository) in [(true, true), (false, true), (true, false)] {
        let world = World::new();
        if !is_repository {
            fs::remove_dir(world.path("project/.git")).unwrap();
            world.write("project/skillhost.lock", "");
        }
        add_local_skill(&world, "project");
        fs::rename(world.path("project"), world.path("moved")).unwrap();
        fs::create_dir_all(world.path("project/.git")).unwrap();
        world.write("project/skillhost.lock", world.read("moved/skillhost.lock"));
        json_in(&world, "home", &["repair"]);
        if stranger_comes_first {
            assert!(world.listed("name").is_empty());
        }
        assert_works(&world.path("moved"), |arguments| {
            json_in(&world, "moved", arguments)
        });
        assert!(world.listed("name").is_empty() && !world.path("project/.claude").exists());
    }
}

#[test]
fn a_copy_of_a_project_takes_nothing_from_the_original() {
    let (world, _github) = linked_pdf();
    copy(&world, "project", "second");
    assert!(enabled_in(&world, "second").is_empty());
    json_in(&world, "second", &["sync", "--enable", "--yes"]);
    json_in(&world, "second", &["uninstall", "pdf", "--yes"]);
    assert_eq!(enabled_in(&world, "project"), ["pdf"]);
}

#[test]
fn a_worktree_adopts_its_committed_copies_and_is_cleared_once_deleted() {
    let world = World::new();
    git(&world, &["init"]);
    add_local_skill(&world, "project");
    git(&world, &["add", "."]);
    git(&world, &["commit", "-m", "Add a skill"]);
    git(&world, &["worktree", "add", "../tree"]);
    json_in(&world, "tree", &["sync", "--enable", "--yes"]);
    json_in(
        &world,
        "tree",
        &["link", "claude-code", "--project", "--yes"],
    );
    git(&world, &["worktree", "move", "../tree", "../moved"]);
    json_in(&world, "moved", &["disable", "pdf"]);
    assert!(world.names("moved/.claude/skills").is_empty());

    git(&world, &["worktree", "remove", "--force", "../moved"]);
    assert!(text(&world.json(&["repair"])["warnings"][0]).contains("--prune"));
    assert_eq!(
        world.error(&["repair", "--prune"])["code"],
        "approval_required"
    );
    assert_eq!(
        each(
            &world.json(&["repair", "--prune", "--yes"])["removed"],
            "name"
        ),
        ["pdf"]
    );
    assert_eq!(world.names("state/store").len(), 1);
    assert_eq!(each(&world.json(&["link"])["links"], "agent").len(), 1);
    world.json(&["verify"]);
}

#[test]
fn a_home_that_was_moved_or_restored_from_a_backup_keeps_working() {
    for (name, original_stays) in [("elsewhere", false), ("elsewhere", true), ("home", false)] {
        let world = World::new();
        let json_at = |home: &str, arguments: &[&str]| {
            let home = world.path(home);
            let mut command = world.command(&[&["--json"], arguments].concat());
            command
                .env("HOME", &home)
                .env("SKILLHOST_HOME", home.join("state"))
                .current_dir(home.join("work"));
            Ran::from(command.output().unwrap()).expect(0).json()
        };
        fs::create_dir_all(world.path("home/work/.git")).unwrap();
        Tree::skill("pdf").write_to(world.path("home/work/tools/pdf"));
        Tree::skill("mine").write_to(world.path("home/mine"));
        json_at(
            "home",
            &["install", "./tools/pdf", "--project", "--enable", "--yes"],
        );
        json_at("home", &["install", "../mine", "--enable", "--yes"]);
        json_at("home", &["link", "claude-code", "--project", "--yes"]);
        json_at("home", &["link", "claude-code", "--yes"]);

        copy(&world, "home", "backup");
        if !original_stays {
            fs::remove_dir_all(world.path("home")).unwrap();
        }
        fs::rename(world.path("backup"), world.path(name)).unwrap();
        json_at(name, &["verify"]);
        assert_works(&world.path(name).join("work"), |arguments| {
            json_at(name, arguments)
        });
        json_at(name, &["disable", "mine"]);
        assert!(world.names(format!("{name}/.claude/skills")).is_empty());
        if original_stays {
            json_at("home", &["verify"]);
        }
    }
}

#[test]
fn a_project_from_before_markers_is_known_by_its_lock_file() {
    for folder in ["project", "moved"] {
        let world = World::new();
        add_local_skill(&world, "project");
        fs::remove_file(world.path("project/.git/.skillhost-project")).unwrap();
        let registry = rusqlite::Connection::open(world.path("state/registry.db")).unwrap();
        registry
            .execute("UPDATE projects SET marker = NULL, state = NULL", [])
            .unwrap();
        if folder == "moved" {
            fs::rename(world.path("project"), world.path(folder)).unwrap();
            fs::create_dir_all(world.path("project/.git")).unwrap();
            assert!(world.listed("name").is_empty());
        }
        assert_works(&world.path(folder), |arguments| {
            json_in(&world, folder, arguments)
        });
    }
}
