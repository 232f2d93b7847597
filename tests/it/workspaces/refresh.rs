//! Changes outside, while a workspace is open.

use serde_json::json;

use super::{CANARY, advises, both_tiers, open, outside, world};
use crate::support::workspace::Workspace;

#[test]
fn a_change_outside_is_current_at_the_next_command() {
    both_tiers(|world| {
        let input = world.write("files/data.csv", "1\n");
        let mut workspace = Workspace::open(
            world,
            json!({ "folder": world.path("files/job"), "inputs": [input] }),
        );
        let listing = "find . -mindepth 1 | sort | xargs; cat notes.txt $INPUTS/data.csv";
        for (change, expected) in [
            (
                "echo two > notes.txt; echo 2 > ../data.csv",
                "./docs ./docs/plan.md ./notes.txt\ntwo\n2",
            ),
            (
                "mkdir -p a/b; touch a/b/c; mv docs papers",
                "./a ./a/b ./a/b/c ./notes.txt ./papers ./papers/plan.md\ntwo\n2",
            ),
            (
                "touch papers/x; rm -r a; echo six > new; mv new notes.txt",
                "./notes.txt ./papers ./papers/plan.md ./papers/x\nsix\n2",
            ),
            (
                "rm -r papers; echo file > papers",
                "./notes.txt ./papers\nsix\n2",
            ),
            (
                "cd ..; mv job old; mkdir job; echo ten > job/notes.txt",
                "./notes.txt\nten\n2",
            ),
        ] {
            outside(world, change);
            let result = workspace.run(listing);
            assert_eq!(
                result["stdout"],
                format!("{expected}\n"),
                "{change}: {result:#}"
            );
            assert_eq!(result["changed"], json!([]), "{change}");
        }
        assert_eq!(workspace.call("close", json!({}))["unsaved"], json!([]));
    });
}

#[test]
fn more_changes_than_the_kernel_reports_are_all_seen() {
    let world = world();
    let mut workspace = open(&world);
    outside(&world, "seq 9000 | xargs touch; echo two > notes.txt");
    assert_eq!(workspace.printed("ls | wc -l; cat notes.txt"), "9002\ntwo");
    assert_eq!(
        workspace.run("cd docs; seq 9000 | xargs touch")["changed_count"],
        9000
    );
}

#[test]
fn a_file_that_changed_on_both_sides_keeps_the_workspaces_version() {
    let world = world();
    let mut workspace = open(&world);
    workspace.printed("echo mine > notes.txt; touch docs/plan.md");
    outside(&world, "echo theirs | tee notes.txt > docs/plan.md");
    let result = workspace.run("cat notes.txt docs/plan.md");
    assert_eq!(result["stdout"], "mine\ntheirs\n");
    assert!(
        advises(&result, &["both outside and in the workspace: notes.txt."]),
        "{result:#}"
    );
}

#[test]
fn what_is_left_out_stays_out_whatever_changes() {
    let world = world();
    outside(
        &world,
        &format!(
            "git init -q; echo secret.txt > .gitignore; echo {CANARY} > secret.txt; git add .gitignore"
        ),
    );
    let mut workspace = open(&world);
    workspace.printed(": > .gitignore");
    workspace.save();
    outside(&world, &format!(
        "echo {CANARY} | tee secret.txt .env id_ed25519 later.txt; echo later.txt > .gitignore; git add -f secret.txt
         printf -- '-----BEGIN PRIVATE KEY-----\\n{CANARY}' > notes.txt; ln -s /etc/passwd link"
    ));
    assert_eq!(
        workspace.printed(&format!("ls -A | xargs; grep -rl {CANARY} . || true")),
        ".git .gitignore docs notes.txt"
    );
}

#[test]
fn with_a_host_a_new_file_outside_needs_a_card() {
    let world = world();
    let mut workspace = Workspace::open(
        &world,
        json!({ "folder": world.path("files/job"), "allow_hosts": ["api.test"] }),
    );
    outside(
        &world,
        "mkdir private; touch private/tax.pdf; echo two > notes.txt",
    );
    let result = workspace.run("ls | xargs; cat notes.txt");
    assert_eq!(result["stdout"], "docs notes.txt\ntwo\n");
    assert!(
        advises(&result, &["private/tax.pdf", "workspace_open"]),
        "{result:#}"
    );

    outside(&world, "touch unreported.pdf");
    let (card, _) = workspace.approving("open", json!({}));
    assert!(
        card.contains("New files private/tax.pdf, unreported.pdf")
            && card.contains("sent to api.test"),
        "{card}"
    );
    workspace.printed("test -f private/tax.pdf");
}
