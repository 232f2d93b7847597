//! A full disk and a read-only home, on a small file system of the test's own.

use std::io::Write;

use nix::mount::{MsFlags, mount};
use serde_json::json;

use crate::support::disk::with_small_disk;
use crate::support::mcp::Client;
use crate::support::packages::{Tree, noise};
use crate::support::world::{World, each, text};

/// Takes all the space that is free.
fn fill(world: &World) -> std::fs::File {
    fill_with(&world.path("state/filler"))
}

fn fill_with(path: &std::path::Path) -> std::fs::File {
    let mut filler = std::fs::File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap();
    while filler.write_all(&[1; 4096]).is_ok() {}
    filler
}

fn version(size: usize) -> Tree {
    Tree::skill("pdf")
        .file("a/one", noise(size))
        .file("b/two", noise(size + 1))
}

#[test]
fn a_disk_that_fills_at_any_point_keeps_the_old_version() {
    with_small_disk("state", |world| {
        let old = world.install(&version(9000))["digest"].clone();
        let package = world.zip("new", &version(14_000));

        let mut failures = 0;
        loop {
            // One more page is free each time, so each attempt gets a little further.
            let filler = fill(world);
            filler
                .set_len(filler.metadata().unwrap().len() - 4096 * failures)
                .unwrap();
            let ran = world.run(&["install", &package, "--replace", "--yes", "--json"]);
            world.json(&["verify"]);
            if ran.status == 0 {
                break;
            }
            let error = &ran.json()["error"];
            assert!(text(&error["hint"]).contains("space"), "{error}");
            assert_eq!(
                (world.listed("digest"), world.names("state/store").len()),
                (vec![old.clone()], 1)
            );
            failures += 1;
        }
        assert!(failures > 10);
        assert_eq!(
            world.listed("digest"),
            [version(14_000).digest().to_string()]
        );
        assert!(world.names("state/staging").is_empty());
        world.json(&["audit", "--verify"]);
    });
}

#[test]
fn a_read_only_home_is_read_and_not_changed() {
    with_small_disk("state", |world| {
        let skill = world.install(&version(100));
        let remount = |flags| {
            mount(
                None::<&str>,
                &world.path("state"),
                None::<&str>,
                MsFlags::MS_REMOUNT | flags,
                None::<&str>,
            )
            .unwrap()
        };
        remount(MsFlags::MS_RDONLY);
        for change in [
            &[
                "install",
                &world.zip("new", &version(200)),
                "--replace",
                "--yes",
            ][..],
            &["uninstall", "pdf", "--yes"],
        ] {
            assert!(
                text(&world.error(change)["hint"]).contains("writable")
                    || text(&world.error(change)["hint"]).contains("read-only")
            );
        }
        assert_eq!(world.json(&["show", "pdf"])["skill"], skill);
        world.json(&["verify"]);
        world.json(&["audit", "--verify"]);
        remount(MsFlags::empty());
        world.json(&["uninstall", "pdf", "--yes"]);
    });
}

#[test]
fn a_skill_can_be_disabled_on_a_full_disk() {
    with_small_disk("state", |world| {
        world.install(&version(100));
        fill(world);
        assert_eq!(
            world.json(&["disable", "pdf"])["skills"][0]["enabled"],
            false
        );
    });
}

#[test]
fn an_uninstall_has_the_reserve_whatever_was_changed_while_the_person_decided() {
    with_small_disk("state", |world| {
        world.json(&[
            "install",
            &world.zip("all", &Tree::skills(&["a", "b"])),
            "--all",
            "--enable",
            "--yes",
        ]);
        let mut client = Client::with_forms(world);
        fill(world);
        let call = client.begin("skill_uninstall", json!({ "name": "a" }));
        let form = client.form();
        world.json(&["disable", "b"]);
        client.accept(&form, json!({ "approve": true }));
        assert_eq!(client.result(call)["removed"][0]["name"], "a");
    });
}

#[test]
fn skills_are_removed_from_a_full_disk_with_their_records() {
    with_small_disk("state", |world| {
        let names = ["a", "b", "c"];
        world.json(&[
            "install",
            &world.zip("all", &Tree::skills(&names)),
            "--all",
            "--enable",
            "--yes",
        ]);
        world.json(&["link", "claude-code", "--yes"]);
        for name in names {
            fill(world);
            assert_eq!(
                world.error(&["uninstall", name])["code"],
                "approval_required"
            );
            fill(world);
            assert_eq!(
                world.json(&["deps", name, "--remove"])["warnings"],
                json!([])
            );
            fill(world);
            assert_eq!(
                world.json(&["uninstall", name, "--yes"])["warnings"],
                json!([])
            );
        }
        fill(world);
        world.json(&["unlink", "claude-code"]);
        assert!(
            world.names("state/store").is_empty() && world.names("home/.claude/skills").is_empty()
        );
        let events = each(&world.json(&["audit"])["records"], "event");
        for event in ["uninstall", "uninstall_done"] {
            assert_eq!(
                events.iter().filter(|found| *found == event).count(),
                names.len(),
                "{event}"
            );
        }
        world.json(&["audit", "--verify"]);
    });
}

#[test]
fn a_full_project_disk_fails_the_update_until_the_next_command_can_finish_it() {
    with_small_disk("project", |world| {
        world.write("project/skillhost.lock", "");
        world.json(&[
            "install",
            &world.zip("pdf", &version(9000)),
            "--project",
            "--enable",
            "--yes",
        ]);
        world.json(&["link", "claude-code", "--project", "--yes"]);
        world.write("project/.claude/skills/pdf/a/one", "edited");
        world.zip("pdf", &version(14_000));
        let filler = fill_with(&world.path("project/filler"));
        for _ in 0..2 {
            assert_eq!(
                world.error(&["update", "--yes"])["code"],
                "change_unfinished"
            );
        }
        world.error(&["verify"]);
        assert!(
            world
                .run(&["list"])
                .expect(0)
                .stderr
                .contains("skillhost.lock lacks a change")
        );

        filler.set_len(0).unwrap();
        world.json(&["list"]);
        assert!(
            world
                .read("project/skillhost.lock")
                .contains(&version(14_000).digest().to_string())
        );
        world.json(&["sync", "--check"]);
        assert_eq!(
            world.read(format!(
                "state/set-aside/{}/a/one",
                world.names("state/set-aside")[0]
            )),
            "edited"
        );
    });
}
