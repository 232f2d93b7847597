//! The programs that commands get in each tier, and what is said of those that they do not.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use super::{advises, both_tiers, open, world};
use crate::support::packages::Tree;
use crate::support::skip;
use crate::support::world::{World, text};

fn is_installed(program: &str) -> bool {
    let is_there = Path::new("/usr/bin").join(program).exists();
    if !is_there {
        skip(program);
    }
    is_there
}

#[test]
fn libreoffice_converts_a_file() {
    if is_installed("soffice") {
        both_tiers(|world| {
            let command =
                "soffice --headless --convert-to pdf notes.txt >&2 && head -c 4 notes.pdf";
            assert_eq!(open(world).printed(command), "%PDF");
        });
    }
}

#[test]
fn chromium_runs_a_page_from_a_server_of_the_workspace() {
    if is_installed("chromium") {
        both_tiers(|world| {
            world.write(
                "files/job/index.html",
                "<script>document.write(6 * 7 + ' knots')</script>",
            );
            let command = "python -m http.server 8000 & until curl -so /dev/null localhost:8000; do sleep 0.1; done
                           chromium --headless --dump-dom http://localhost:8000/";
            assert!(open(world).printed(command).contains("42 knots"));
        });
    }
}

#[test]
fn tmpdir_has_room_for_a_socket_and_is_known_by_the_path_that_commands_print() {
    both_tiers(|world| {
        let mut workspace = open(world);
        let manager = "python -c 'import multiprocessing as m; print(m.Manager().list([1]))'";
        assert_eq!(workspace.printed(manager), "[1]");
        let tmp = workspace.printed("echo kept > $TMPDIR/note; echo $TMPDIR");
        assert!(tmp.len() <= 58, "{tmp}");
        assert_eq!(
            workspace.call("read", json!({ "path": format!("{tmp}/note") }))["text"],
            "kept\n"
        );
        assert_eq!(workspace.run("cat $TMPDIR/absent")["next_steps"], json!([]));
        workspace.call("close", json!({}));
        assert!(!Path::new(&tmp).is_symlink());
    });
}

#[test]
fn the_link_that_a_killed_keeper_leaves_goes_with_its_workspace() {
    both_tiers(|world| {
        let mut workspace = open(world);
        if workspace.opened["sandbox"] != "landlock" {
            return;
        }
        let link = workspace.printed("touch unsaved; echo $TMPDIR");
        let tmp = std::fs::read_link(&link).unwrap();
        workspace.call("close", json!({}));
        std::os::unix::fs::symlink(tmp, &link).unwrap();
        let id = text(&workspace.opened["workspace_id"]);
        world.json(&["workspace", "remove", id, "--yes"]);
        assert!(!Path::new(&link).is_symlink());
    });
}

#[test]
fn a_tier_without_tmp_says_so_and_advises_tmpdir() {
    both_tiers(|world| {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let write = format!("echo x > {}.txt", folder.path().display());
        world.install(&Tree::skill("scratch").file("scripts/main.sh", write.clone()));
        let mut workspace = open(world);
        let lacks_tmp = workspace.opened["sandbox"] == "landlock";
        let doctor = world.run(&["doctor"]).stdout;
        for said in [
            &workspace.card,
            &doctor,
            &workspace.opened["next_steps"].to_string(),
        ] {
            assert_eq!(said.contains("There is no /tmp"), lacks_tmp, "{said}");
        }
        let run = world
            .run(&["run", "scratch", "scripts/main.sh", "--yes", "--json"])
            .json();
        for result in [workspace.run(&write), run] {
            assert_eq!(
                advises(&result, &["no /tmp", "$TMPDIR"]),
                lacks_tmp,
                "{result:#}"
            );
            assert!(!advises(&result, &["input"]), "{result:#}");
        }
    });
}

fn with_tools() -> World {
    let world = world();
    world.write("home/.cache/ms-playwright/chromium-1/chrome", "browser");
    world.write("home/.cache/private", "private");
    let program = world.write("home/.bun/bin/tide", "#!/bin/sh\necho high\n");
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    world
}

#[test]
fn the_tool_folders_that_doctor_suggests_are_readable_and_no_more() {
    World::in_both_tiers(with_tools, |world| {
        let diagnose = || world.json(&["doctor"])["sandbox"].clone();
        let before = diagnose();
        let lines = before["suggestions"].as_array().unwrap().iter().map(text);
        let lines = Vec::from_iter(lines.filter(|line| line.contains('[')));
        assert!(advises(&open(world).run("tide"), &["`tide`"]));

        world.configure(&format!(
            "[exec]\nsandbox = {}\n{}\n",
            before["tier"],
            lines.join("\n")
        ));
        assert!(!diagnose()["suggestions"].to_string().contains("playwright"));
        let mut workspace = open(world);
        assert!(
            workspace.card.contains("ms-playwright"),
            "{}",
            workspace.card
        );
        let browser = "$PLAYWRIGHT_BROWSERS_PATH/chromium-1/chrome";
        assert_eq!(
            workspace.printed(&format!("tide; cat {browser}")),
            "high\nbrowser"
        );
        for denied in [
            &format!("echo x > {browser}"),
            "cat $PLAYWRIGHT_BROWSERS_PATH/../private",
        ] {
            assert_eq!(workspace.run(denied)["exit_code"], 1, "{denied}");
        }
    });
}

#[test]
fn a_tool_folder_that_is_wrong_is_named() {
    let world = with_tools();
    std::os::unix::fs::symlink(world.path("home"), world.path("files/link")).unwrap();
    for (folder, fault) in [
        ("tools".into(), "not a full path"),
        ("~".into(), "whole home folder"),
        ("/".into(), "whole home folder"),
        (world.path("files/link"), "whole home folder"),
        (world.path("state/workspaces"), "own files"),
        ("/proc".into(), "no tools"),
        ("/opt/a:b".into(), "colon"),
    ] {
        world.configure(&format!("[exec]\npath = [{folder:?}]\n"));
        let error = world.error(&["list"]);
        assert!(
            error["code"] == "invalid_config" && text(&error["message"]).contains(fault),
            "{error}"
        );
    }
    world.configure("[exec]\ntool_folders = [\"~/absent\"]\n");
    assert!(text(&world.error(&["doctor"])["message"]).contains("home/absent"));
    assert_eq!(open(&world).printed("echo works"), "works");
}
