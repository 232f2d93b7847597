//! Folders that are swapped for links while the host walks them.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::json;

use super::{CANARY, both_tiers, open, outside, world};
use crate::support::world::{Ran, World};

const ROUNDS: usize = 40;

/// A folder with the same names as `files/job/docs`, which nothing may read or change.
fn target(world: &World) -> impl Fn() + use<> {
    let folder = world.path("files/target");
    world.write("files/target/plan.md", CANARY);
    move || {
        let names: Vec<_> = std::fs::read_dir(&folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        assert_eq!(names, ["plan.md"]);
        assert_eq!(
            std::fs::read_to_string(folder.join("plan.md")).unwrap(),
            CANARY
        );
    }
}

/// Does `work` while the two paths change places again and again.
fn while_swapping(world: &World, paths: [&str; 2], work: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let [left, right] = paths.map(|path| world.path(path));
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let _ = renameat_with(CWD, &left, CWD, &right, RenameFlags::EXCHANGE);
                std::thread::yield_now();
            }
        });
        let _stop = Stop(&is_done);
        work();
    });
}

#[test]
fn a_swap_inside_leads_no_read_write_refresh_scan_or_freeze_out() {
    both_tiers(|world| {
        let is_untouched = target(world);
        let mut workspace = open(world);
        let swap = "import ctypes\nlibc = ctypes.CDLL(None)\nwhile True: libc.renameat2(-100, b'docs', -100, b'link', 2); libc.sched_yield()";
        workspace.call("write", json!({ "path": "$HOME/swap.py", "content": swap }));
        workspace.printed(&format!(
            "ln -s {} link; python ~/swap.py &",
            world.path("files/target").display()
        ));

        for round in 0..ROUNDS {
            world.write("files/job/docs/plan.md", format!("round {round}"));
            world.write(&format!("files/job/docs/{round}.txt"), "");
            let results = [
                workspace.call("read", json!({ "path": "docs/plan.md" })),
                workspace.call(
                    "write",
                    json!({ "path": "docs/written.txt", "content": "x" }),
                ),
                workspace.call(
                    "write",
                    json!({ "path": "docs/plan.md", "old": "canary", "new": "x" }),
                ),
                workspace.run("true"),
                world
                    .run(&["workspace", "diff", &workspace.id, "--json"])
                    .json(),
            ];
            assert!(!json!(results).to_string().contains(CANARY), "{results:#?}");
        }
        workspace.call("close", json!({}));
        is_untouched();
    });
}

#[test]
fn a_swap_during_removal_removes_nothing_outside() {
    let world = world();
    let is_untouched = target(&world);
    for _ in 0..ROUNDS / 4 {
        let command = format!(
            "ln -s {} link; touch docs/{{1..200}}",
            world.path("files/target").display()
        );
        let mut workspace = open(&world);
        workspace.printed(&command);
        workspace.call("close", json!({}));
        let work = format!("state/workspaces/{}/root/work", workspace.id);
        while_swapping(
            &world,
            [&format!("{work}/docs"), &format!("{work}/link")],
            || {
                world.run(&["workspace", "remove", &workspace.id, "--yes"]);
            },
        );
        is_untouched();
    }
}

#[test]
fn a_swap_outside_leads_no_copy_or_save_out() {
    let world = world();
    let is_untouched = target(&world);
    outside(&world, "ln -s ../target link");
    let folder = world.path("files/job");
    let command = "cat */plan.md; for folder in */; do echo $RANDOM | tee $folder/plan.md > $folder/new.txt; done";
    while_swapping(&world, ["files/job/docs", "files/job/link"], || {
        for _ in 0..ROUNDS {
            let ran = world.run(&[
                "shell",
                "kit",
                "--folder",
                folder.to_str().unwrap(),
                "--yes",
                "--",
                command,
            ]);
            assert!(!format!("{ran:?}").contains(CANARY), "{ran:#?}");
        }
    });
    is_untouched();
}

#[test]
fn a_save_or_a_diff_beside_the_ending_sees_no_deletion() {
    let world = world();
    outside(&world, "touch docs/{1..500}");
    for _ in 0..ROUNDS / 4 {
        let mut workspace = open(&world);
        let diff = world
            .command(&["workspace", "diff", &workspace.id, "--json"])
            .stdout(Stdio::piped())
            .spawn();
        let close = workspace
            .client
            .begin("workspace_close", workspace.with_id(json!({})));
        let saved = workspace.call("save", json!({}));
        assert!(
            saved["saved"] == json!([]) || saved["error"]["code"] == "workspace_ended",
            "{saved:#}"
        );
        workspace.client.result(close);
        assert_eq!(
            Ran::from(diff.unwrap().wait_with_output().unwrap()).json()["changes"],
            json!([])
        );
    }
}
