//! What a workspace does and says at its limits.

use serde_json::{Value, json};

use super::{advises, both_tiers, code, exists, open, outside, world};
use crate::support::mcp::Client;
use crate::support::workspace::SKILL;
use crate::support::world::{World, text};

const PAGE_BYTES: usize = 24 << 10;
const SMALL_DISK: &str = "[limits]\nworkspace_disk_bytes = 10485760\n";

/// The result of asking for a workspace on `files/job`, with nobody to approve.
fn try_to_open(world: &World) -> Value {
    let arguments = json!({ "skills": [SKILL], "folder": world.path("files/job") });
    Client::without_forms(world).call("workspace_open", arguments)
}

#[test]
fn a_git_config_with_too_many_includes_stops_opening_and_saving() {
    for repository in [".", "docs"] {
        let world = world();
        outside(
            &world,
            &format!(
                "cd {repository}; git init -q; echo secret.txt > .git/ignored; touch secret.txt
             for n in $(seq 100); do printf '[include]\\npath = c%s\\n' $n; done >> .git/config
             printf '[core]\\nexcludesFile = %s\\n' $PWD/.git/ignored > .git/c100"
            ),
        );
        let mut workspace = open(&world);
        assert_eq!(workspace.printed("find . -name secret.txt"), "");

        outside(
            &world,
            &format!(
                "cd {repository}; printf '[include]\\npath = last\\n' >> .git/config
             printf '[core]\\nhooksPath = mine\\n' > .git/last"
            ),
        );
        let refused = try_to_open(&world);
        assert!(
            text(&refused["error"]["message"]).contains("over 100 files"),
            "{refused}"
        );
        workspace.printed(&format!(
            "cd {repository}; mkdir mine; echo x > mine/pre-commit"
        ));
        let saved = workspace.call("save", json!({}));
        assert!(
            text(&saved["not_saved"][0]["reason"]).contains("too many includes"),
            "{saved}"
        );
        assert!(!exists(&world, &format!("files/job/{repository}/mine")));
    }
}

#[test]
fn a_git_config_that_is_not_valid_stops_opening() {
    let world = world();
    outside(&world, "git init -q; echo '[core' >> .git/config");
    let refused = try_to_open(&world);
    assert!(
        text(&refused["error"]["message"]).contains("not a valid Git config"),
        "{refused}"
    );
}

#[test]
fn every_result_fits_a_page() {
    let world = world();
    let mut workspace = open(&world);
    let fitting = |result: Value| {
        let length = result.to_string().len();
        assert!((PAGE_BYTES / 4..=PAGE_BYTES).contains(&length), "{length}");
        result
    };
    let make = "p=$(printf 'a%.0s' $(seq 200)); mkdir -p $p/$p; (cd $p/$p; seq 300 | xargs touch)";
    let both = format!("{make}; seq 100000; head -c 9000 /dev/zero >&2");
    for command in ["seq 100000", "head -c 9000 /dev/zero", &both] {
        let ran = fitting(workspace.run(command));
        assert!(ran["truncated"] == true && advises(&ran, &["run_read_output"]));
    }
    assert_eq!(fitting(workspace.save())["saved_count"], 300);
    let removed = fitting(workspace.run("rm -r aaa*; seq 2000"));
    assert!(removed["changed_count"] == 300 && removed["next_steps"] == json!([]));
    assert_eq!(
        fitting(workspace.call("close", json!({})))["unsaved_count"],
        300
    );
}

#[test]
fn the_largest_folder_that_opens_can_run_a_command() {
    both_tiers(|world| {
        let tier = text(&world.json(&["doctor"])["sandbox"]["tier"]).to_owned();
        for limit in ["workspace_files = 100", "workspace_disk_bytes = 500000"] {
            world.configure(&format!(
                "[exec]\nsandbox = \"{tier}\"\n[limits]\n{limit}\n"
            ));
            outside(world, "for n in $(seq 130); do echo > f$n; done");
            let mut client = Client::without_forms(world);
            let arguments = json!({ "skills": [SKILL], "folder": world.path("files/job") });
            for last in (1..=130).rev() {
                let result = client.call("workspace_open", arguments.clone());
                if result["status"] == "approval_pending" {
                    break;
                }
                assert_eq!(code(&result), "workspace_too_large");
                std::fs::remove_file(world.path(format!("files/job/f{last}"))).unwrap();
            }
            // The sandbox measures its files at least once a second.
            assert_eq!(open(world).printed("sleep 1.2; ls f50"), "f50");
        }
    });
}

#[test]
fn a_file_cut_at_the_limit_on_disk_is_explained() {
    let world = world();
    world.configure(SMALL_DISK);
    let mut workspace = open(&world);
    let sparse = workspace.run(
        "exec 2>/dev/null; dd if=/dev/zero of=sparse bs=1 count=1 seek=12M conv=notrunc; exit $?",
    );
    assert!(advises(&sparse, &["workspace_disk_bytes"]), "{sparse:#}");
    let cut = workspace.run("head -c 12M /dev/zero > notes.txt");
    assert!(
        advises(&cut, &["cut short", "workspace_disk_bytes"]),
        "{cut:#}"
    );
    assert!(!advises(&workspace.run("true"), &["whole"]));
}

#[test]
fn a_folder_that_outgrows_the_limit_is_said_to_be_stale_until_it_fits() {
    let world = world();
    world.configure(SMALL_DISK);
    let mut workspace = open(&world);
    outside(&world, "truncate -s 11M huge; echo two > notes.txt");
    for _ in 0..2 {
        assert!(advises(&workspace.run("true"), &["no longer copied in"]));
    }
    outside(&world, "rm huge");
    let current = workspace.run("cat notes.txt");
    assert!(current["stdout"] == "two\n" && current["next_steps"] == json!([]));
}

#[test]
fn history_that_does_not_fit_beside_the_folder_is_left_out_with_the_cause() {
    let world = world();
    world.configure(SMALL_DISK);
    outside(
        &world,
        "git init -q; head -c 6M /dev/urandom > large; git add .; git commit -qm one",
    );
    let mut workspace = open(&world);
    let waited = workspace.run("git log; true");
    let later = workspace.run("true");
    let is_told = |result| advises(result, &["no Git history", "workspace_disk_bytes"]);
    assert!(
        [&workspace.opened, &waited, &later]
            .into_iter()
            .any(is_told),
        "{waited:#}"
    );
    assert_eq!(later["exit_code"], 0);
}

#[test]
fn an_overlong_path_and_a_large_image_are_refused_with_their_sizes() {
    let world = world();
    let mut workspace = open(&world);
    let long = workspace.call(
        "write",
        json!({ "path": "a/".repeat(35_000), "content": "x" }),
    );
    assert!(
        text(&long["error"]["message"]).contains("70000 bytes"),
        "{long}"
    );
    workspace.printed(r"printf '\x89PNG' > i.png; truncate -s 3932161 i.png");
    let image = workspace.call("read", json!({ "path": "i.png" }));
    assert_eq!(
        image["error"]["message"],
        "i.png has 3932161 bytes, and an image can have at most 3932160"
    );
}
