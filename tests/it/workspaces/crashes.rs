//! A host that is killed, and a disk that is full.

use std::process::Stdio;

use serde_json::json;

use super::{both_tiers, code, open, outside, paths, snapshot, world};
use crate::support::mcp::Client;
use crate::support::processes::is_running;
use crate::support::workspace::Workspace;
use crate::support::world::{World, eventually, marker, text};

const KILLS: usize = 200;
const CHANGE: &str = "for n in 1 2 3; do echo new > changed$n; rm gone$n; mkdir -p made/$n; echo new > made/$n/file; done; chmod +x notes.txt; rm -r docs";

/// Runs skillhost, killing it at the `nth` call that changes or flushes a file.
/// False if it ended before that.
fn killed_at(world: &World, library: &std::path::Path, arguments: &[&str], nth: usize) -> bool {
    let mut command = world.command(arguments);
    command
        .env("LD_PRELOAD", library)
        .env("KILL_AT", nth.to_string());
    let status = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap();
    assert!(
        status.success() || status.code().is_none(),
        "{arguments:?} at {nth}: {status}"
    );
    !status.success()
}

#[test]
fn a_save_or_an_undo_that_is_killed_at_any_point_is_whole_or_absent() {
    let world = world();
    let library = world.compile_library("kills", include_str!("kills.c"));
    outside(
        &world,
        "for n in 1 2 3; do echo old > changed$n; echo old > gone$n; done; cp -a . ../../pristine",
    );
    let before = snapshot(&world);
    outside(&world, CHANGE);
    let after = snapshot(&world);
    let unsaved = || {
        outside(&world, "cd ..; rm -r job; cp -a ../pristine job");
        let mut workspace = open(&world);
        workspace.printed(CHANGE);
        workspace.id.clone()
    };

    let mut id = unsaved();
    let mut kills = [0; 2];
    let mut outcomes = std::collections::HashSet::new();
    let mut nth = 0;
    while kills[0] < KILLS {
        nth += 1;
        let was_killed = killed_at(&world, &library, &["workspace", "save", &id, "--yes"], nth);
        kills[0] += usize::from(was_killed);
        // Any command takes back what a crash left.
        world.json(&["list"]);
        let now = snapshot(&world);
        assert!(
            now == before || now == after,
            "killed at call {nth} of a save:\n{now}"
        );
        outcomes.insert((was_killed, now == after));
        if now == after {
            for nth in (kills[1] % 5 + 1..).step_by(5) {
                kills[1] += usize::from(killed_at(
                    &world,
                    &library,
                    &["workspace", "undo", &id, "--yes"],
                    nth,
                ));
                world.json(&["list"]);
                let now = snapshot(&world);
                assert!(
                    now == before || now == after,
                    "killed at call {nth} of an undo:\n{now}"
                );
                if now == before {
                    break;
                }
            }
            id = unsaved();
        }
        nth *= usize::from(was_killed);
    }
    assert!(outcomes.contains(&(true, true)) && outcomes.contains(&(true, false)) && kills[1] > 0);
}

#[test]
fn an_export_that_is_killed_at_any_point_is_whole_or_absent() {
    const MAKE: &str =
        "mkdir -p output/a; seq 99999 > output/a/long; echo > output/tool; chmod +x output/tool";
    let world = world();
    let library = world.compile_library("kills", include_str!("kills.c"));
    world.install(&crate::support::packages::Tree::skill("maker").file("make.sh", MAKE));
    let ran = world.json(&["run", "maker", "make.sh", "--yes"]);
    let before = snapshot(&world);
    outside(&world, &format!("mkdir out; cd out; {MAKE}"));
    let after = snapshot(&world);
    let out = world.path("files/job/out");
    let export = ["runs", text(&ran["run_id"]), "--out", out.to_str().unwrap()];

    let mut outcomes = std::collections::HashSet::new();
    for nth in 1.. {
        outside(&world, "rm -rf out");
        if !killed_at(&world, &library, &export, nth) {
            break;
        }
        // Even before anything is taken back, no file under its own name is cut.
        outside(
            &world,
            "test ! -e out/output/a/long || seq 99999 | cmp - out/output/a/long",
        );
        world.json(&["list"]);
        let now = snapshot(&world);
        assert!(
            now == before || now == after,
            "killed at call {nth}:\n{now}"
        );
        outcomes.insert(now == after);
    }
    assert_eq!((snapshot(&world), outcomes.len()), (after, 2));
}

#[test]
fn unsaved_work_outlives_a_killed_host_and_can_be_resumed() {
    both_tiers(|world| {
        let marker = marker(world);
        let mut workspace = open(world);
        workspace.printed(&format!(
            "echo two >> notes.txt; echo t > $TMPDIR/t; setsid bash -c 'sleep 600; : {marker}' &"
        ));
        eventually("the process to start", || is_running(&marker).then_some(()));
        workspace.client.server.kill().unwrap();
        eventually("the process to end", || {
            (!is_running(&marker)).then_some(())
        });
        outside(world, "echo newer > docs/plan.md");

        let mut client = Client::with_forms(world);
        let listed = client.call("skill_list", json!({}))["unsaved_workspaces"].clone();
        assert_eq!(
            (
                text(&listed[0]["workspace_id"]),
                &listed[0]["unsaved_files"]
            ),
            (&*workspace.id, &json!(2))
        );
        let run = workspace.with_id(json!({ "command": "true" }));
        assert_eq!(code(&client.call("workspace_run", run)), "workspace_ended");
        assert_eq!(
            world.json(&["workspace", "diff", &workspace.id])["changes"][0]["diff"],
            "@@ -1 +1,2 @@\n one\n+two\n"
        );

        let mut resumed = Workspace::open(world, workspace.with_id(json!({ "skills": [] })));
        assert!(
            resumed.card.starts_with("Resume a workspace for kit on")
                && resumed.card.contains("2 unsaved files")
        );
        assert_eq!(
            resumed.printed("cat notes.txt docs/plan.md $TMPDIR/t $SKILLS/kit/kit.py | xargs"),
            "one two newer t ANSWER = 42"
        );
        assert_eq!(paths(&resumed.save()["saved"]), ["notes.txt"]);
        assert_eq!(world.read("files/job/notes.txt"), "one\ntwo\n");
    });
}

#[test]
fn a_full_disk_fails_a_save_and_loses_nothing() {
    crate::support::disk::with_small_disk("files", |world| {
        world.install(&crate::support::packages::Tree::skill("kit"));
        world.write("files/job/notes.txt", "one\n");
        let before = snapshot(world);
        let mut workspace = open(world);
        workspace.printed("echo two > notes.txt; mkdir out; head -c 3000000 /dev/zero > out/large");

        let failed = workspace.save();
        assert!(
            code(&failed) == "disk_full"
                && text(&failed["error"]["hint"]).starts_with("Nothing was written")
        );
        assert_eq!(snapshot(world), before);
        workspace.approving("save", json!({ "paths": ["notes.txt"] }));
        assert_eq!(
            paths(&workspace.call("close", json!({}))["unsaved"]),
            ["out/large"]
        );
    });
}

#[test]
fn a_full_state_folder_fails_an_opening_and_leaves_nothing() {
    crate::support::disk::with_small_disk("state", |world| {
        world.install(&crate::support::packages::Tree::skill("kit"));
        world.write("files/job/large", vec![1; 3_000_000]);
        let arguments = json!({ "skills": ["kit"], "folder": world.path("files/job") });
        assert_eq!(
            code(&Client::with_forms(world).approving("workspace_open", arguments)),
            "disk_full"
        );
        assert_eq!(world.names("state/workspaces"), [""; 0]);
    });
}
