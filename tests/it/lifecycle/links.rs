//! `link` and `unlink`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{REPO, release, set_aside, with_pdf};
use crate::support::packages::{Tree, skill_md};
use crate::support::world::{World, greeter, text};

const CLAUDE: &str = "home/.claude/skills";

/// Why a command that must fail could not bring a copy up to date.
#[track_caller]
fn unfinished(world: &World, arguments: &[&str]) -> String {
    let error = world.error(arguments);
    assert_eq!(error["code"], "change_unfinished");
    text(&error["message"]).to_owned()
}

#[test]
fn copies_follow_enabling_updates_and_uninstalls() {
    let (world, github) = with_pdf(&[]);
    world.json(&[
        "install",
        &world.zip("greeter", &greeter("greeter")),
        "--yes",
    ]);
    assert_eq!(
        world.error(&["link", "claude-code"])["code"],
        "approval_required"
    );
    assert!(
        world
            .run(&["link", "claude-code", "--yes"])
            .expect(0)
            .stderr
            .contains("outside skillhost's sandbox")
    );
    assert_eq!(world.names(CLAUDE), ["pdf"]);
    assert!(!world.path(CLAUDE).join("pdf").is_symlink());
    assert_eq!(
        world.listed("managed"),
        [true, true],
        "a copy is not listed as an external skill"
    );

    world.json(&["enable", "greeter"]);
    assert_ne!(
        world
            .path(CLAUDE)
            .join("greeter/scripts/greet.py")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o100,
        0
    );
    github.push(
        REPO,
        "main",
        &Tree::skills(&["pdf"]).file("skills/pdf/notes.md/inner", "two\n"),
    );
    world.json(&["update", "pdf", "--yes"]);
    assert_eq!(world.read(format!("{CLAUDE}/pdf/notes.md/inner")), "two\n");
    world.json(&["rollback", "pdf", "--yes"]);
    assert_eq!(world.read(format!("{CLAUDE}/pdf/notes.md")), "one\n");

    world.write(
        &format!("{CLAUDE}/greeter/scripts/__pycache__/greet.pyc"),
        "",
    );
    world.json(&["disable", "greeter"]);
    world.json(&["uninstall", "pdf", "--yes"]);
    assert!(world.names(CLAUDE).is_empty());
}

#[test]
fn linking_again_asks_nothing_and_restores_a_deleted_folder() {
    let (world, _github) = with_pdf(&[]);
    world.json(&["link", "claude-code", "--yes"]);
    std::fs::remove_dir_all(world.path(CLAUDE)).unwrap();
    world.json(&["link", "claude-code"]);
    assert_eq!(world.read(format!("{CLAUDE}/pdf/notes.md")), "one\n");
}

#[test]
fn a_copy_that_became_a_link_is_not_followed() {
    let (world, _github) = with_pdf(&[]);
    world.json(&["link", "claude-code", "--yes"]);
    std::fs::rename(
        world.path(CLAUDE).join("pdf"),
        world.path(CLAUDE).join("mine"),
    )
    .unwrap();
    std::os::unix::fs::symlink("mine", world.path(CLAUDE).join("pdf")).unwrap();
    assert!(text(&world.json(&["disable", "pdf"])["warnings"][0]).contains("symbolic link"));
    assert_eq!(
        world.names(format!("{CLAUDE}/mine")),
        ["SKILL.md", "notes.md"]
    );
}

#[test]
fn removing_one_of_two_agents_leaves_the_other_its_copy() {
    let (world, _github) = with_pdf(&["--project"]);
    for agent in ["codex", "cursor", "claude-code"] {
        world.json(&["link", agent, "--project", "--yes"]);
    }
    world.json(&["unlink", "codex", "--project"]);
    world.json(&["unlink", "claude-code", "--project"]);
    assert_eq!(
        (
            world.names("project/.agents/skills"),
            world.names("project/.claude/skills")
        ),
        (vec!["pdf".into()], vec![])
    );
    world.json(&["unlink", "cursor", "--project"]);
    assert!(world.names("project/.agents/skills").is_empty());
}

#[test]
fn the_users_own_folder_at_the_target_is_untouched() {
    let (world, _github) = with_pdf(&[]);
    Tree::skill("pdf").write_to(world.path(CLAUDE).join("pdf"));
    assert!(
        unfinished(&world, &["link", "claude-code", "--yes"]).contains("not made by skillhost")
    );
    world.json(&["uninstall", "pdf", "--yes"]);
    world.json(&["unlink", "claude-code"]);
    assert_eq!(
        (
            world.names(format!("{CLAUDE}/pdf")),
            world.read(format!("{CLAUDE}/pdf/SKILL.md"))
        ),
        (vec!["SKILL.md".into()], skill_md("pdf"))
    );
}

#[test]
fn what_was_added_to_a_copy_or_edited_in_it_is_kept() {
    let (world, github) = with_pdf(&[]);
    world.json(&["link", "claude-code", "--yes"]);
    world.write(&format!("{CLAUDE}/pdf/report.txt"), "mine");
    world.json(&["disable", "pdf"]);
    assert_eq!(world.names(format!("{CLAUDE}/pdf")), ["report.txt"]);
    assert_eq!(world.json(&["enable", "pdf"])["warnings"], json!([]));

    world.write(&format!("{CLAUDE}/pdf/notes.md"), "mine");
    github.push(REPO, "main", &release("two\n"));
    assert!(text(&world.json(&["update", "--yes"])["warnings"][0]).contains("notes.md"));
    assert_eq!(set_aside(&world, "notes.md"), ["mine"]);
    assert_eq!(world.read(format!("{CLAUDE}/pdf/notes.md")), "two\n");
    assert_eq!(world.read(format!("{CLAUDE}/pdf/report.txt")), "mine");
}

#[test]
fn a_cloned_repository_cannot_aim_the_copies_elsewhere() {
    let (world, _github) = with_pdf(&["--project"]);
    let aim =
        || std::os::unix::fs::symlink(world.path("files"), world.path("project/.claude")).unwrap();
    aim();
    assert_eq!(
        world.error(&["link", "claude-code", "--project", "--yes"])["code"],
        "invalid_argument"
    );

    std::fs::remove_file(world.path("project/.claude")).unwrap();
    world.json(&["link", "claude-code", "--project", "--yes"]);
    std::fs::remove_dir_all(world.path("project/.claude")).unwrap();
    aim();
    assert!(unfinished(&world, &["enable", "pdf"]).contains("symbolic link"));
    assert!(world.names("files").is_empty());
}

#[test]
fn completions_and_the_manual_page_come_from_the_definition() {
    let world = World::new();
    for command in [
        &["completions", "bash"][..],
        &["completions", "zsh"],
        &["completions", "fish"],
        &["manual"],
    ] {
        let text = world.run(command).expect(0).stdout.replace('\\', "");
        assert!(
            text.contains("rollback") && text.contains("accept-findings"),
            "{command:?}"
        );
    }
}

#[test]
fn a_project_that_was_out_of_reach_keeps_its_copies_in_hand() {
    let (world, _github) = with_pdf(&["--project"]);
    world.json(&["link", "claude-code", "--project", "--yes"]);
    let mut elsewhere = world.command(&["install", &world.zip("a", &Tree::skill("a")), "--yes"]);
    std::fs::rename(world.path("project"), world.path("away")).unwrap();
    assert!(
        elsewhere
            .current_dir(world.path("home"))
            .output()
            .unwrap()
            .status
            .success()
    );
    std::fs::rename(world.path("away"), world.path("project")).unwrap();
    world.json(&["disable", "pdf"]);
    assert!(world.names("project/.claude/skills").is_empty());
}

#[test]
fn a_deleted_folder_is_not_made_again_without_an_audit_record() {
    let (world, _github) = with_pdf(&[]);
    world.json(&["link", "claude-code", "--yes"]);
    std::fs::remove_dir_all(world.path("home/.claude")).unwrap();
    world.write("state/audit/registry.head", "damaged");
    assert!(unfinished(&world, &["link", "claude-code"]).contains("audit record"));
    assert!(!world.path("home/.claude").exists());
}

#[test]
fn a_skill_that_cannot_be_copied_fails_alone_and_leaves_no_part() {
    let (world, _github) = with_pdf(&[]);
    let edited = world.install(&greeter("greeter"));
    world.write(
        &format!("{}/scripts/wait.py", text(&edited["path"])),
        "edited",
    );
    let cause = unfinished(&world, &["link", "claude-code", "--yes"]);
    assert!(
        cause.contains("wait.py of greeter is not the file that was approved"),
        "{cause}"
    );
    assert_eq!(world.names(CLAUDE), ["pdf"]);
}

#[test]
fn an_old_copy_stays_whole_until_its_successor_is_written() {
    let (world, github) = with_pdf(&[]);
    world.json(&["link", "claude-code", "--yes"]);
    let obstacle = world.write(&format!("{CLAUDE}/.skillhost-unfinished"), "");
    github.push(
        REPO,
        "main",
        &Tree::skills(&["pdf"]).file("skills/pdf/notes.md", "two\n"),
    );
    for _ in 0..2 {
        assert!(unfinished(&world, &["update", "pdf", "--yes"]).contains(".skillhost-unfinished"));
    }
    assert_eq!(world.read(format!("{CLAUDE}/pdf/notes.md")), "one\n");

    std::fs::remove_file(obstacle).unwrap();
    world.json(&["list"]);
    assert_eq!(world.read(format!("{CLAUDE}/pdf/notes.md")), "two\n");
}

#[test]
fn what_a_killed_link_left_is_no_skill_and_goes_at_the_next_change() {
    let (world, _github) = with_pdf(&[]);
    world.json(&["link", "claude-code", "--yes"]);
    Tree::skill("half").write_to(world.path(CLAUDE).join(".skillhost-unfinished/half"));
    assert_eq!(world.listed("name"), ["pdf"]);
    world.json(&["disable", "pdf"]);
    assert!(world.names(CLAUDE).is_empty());
}
