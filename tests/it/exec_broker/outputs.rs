//! What is kept of a run.

use std::fs;

use skillhost_model::settings::RunLimits;
use skillhost_sandbox::{KEPT_FILES, RunOutcome};

use super::rig::{Extras, Rig, any_tier, both_tiers, printed};

fn shell(rig: &mut Rig, source: &str) -> RunOutcome {
    let outcome = rig.run("main.sh", &format!("set -e\n{source}"), &Extras::default());
    printed(&outcome);
    outcome
}

fn kept(outcome: &RunOutcome) -> Vec<&str> {
    outcome
        .outputs
        .iter()
        .map(|file| file.path.as_str())
        .collect()
}

fn not_kept(outcome: &RunOutcome) -> Vec<&str> {
    outcome
        .not_kept
        .iter()
        .map(|file| file.path.as_str())
        .collect()
}

#[test]
fn what_was_made_or_changed_is_kept_read_only() {
    both_tiers(|rig| {
        rig.add("edited", "old")
            .add("touched", "same")
            .add("removed", "");
        let outcome = shell(
            rig,
            "printf new > edited; touch touched; rm removed; mkdir -p output/a __pycache__; echo x > __pycache__/x
             echo deep > output/a/b; chmod 0 output/a/b output/a",
        );
        assert_eq!(
            (kept(&outcome), outcome.not_kept_count),
            (vec!["edited", "output/a/b"], 0)
        );
        assert_eq!(
            [rig.kept("edited"), rig.kept("output/a/b")],
            ["new", "deep\n"]
        );
        assert!(
            fs::metadata(rig.path("state/run").join(KEPT_FILES).join("edited"))
                .unwrap()
                .permissions()
                .readonly()
        );
        assert_eq!(
            fs::read_to_string(rig.skill().folder.join("edited")).unwrap(),
            "old"
        );
    });
}

#[test]
fn no_link_or_fifo_smuggles_a_file_out() {
    both_tiers(|rig| {
        let canary = rig.write("home/canary", "canary");
        let home = rig.path("home");
        let outcome = shell(
            rig,
            &format!("ln -s {canary} link; mkfifo fifo; rmdir output; ln -s {home:?} output"),
        );
        assert_eq!(
            (kept(&outcome), not_kept(&outcome)),
            (vec![], vec!["output", "fifo", "link"])
        );
    });
}

#[test]
fn kept_files_are_bounded_by_length_and_number_with_output_first() {
    both_tiers(|rig| {
        rig.limits = RunLimits {
            kept_files: 3,
            kept_file_bytes: 1000,
            kept_bytes: 2000,
            ..rig.limits
        };
        let outcome = shell(
            rig,
            "truncate -s 900M output/sparse; truncate -s 1001 output/over; truncate -s 1000 output/x
             ln output/x output/y; ln output/x output/z; touch a b",
        );
        assert_eq!(kept(&outcome), ["a", "output/x", "output/y"]);
        assert_eq!(
            not_kept(&outcome),
            ["output/over", "output/sparse", "output/z", "b"]
        );
    });
}

#[test]
fn the_strict_limits_keep_only_text_under_output() {
    any_tier(|rig| {
        rig.limits = RunLimits::STRICT;
        let outcome = rig.python(
            "for name in 'a.txt', 'output/b.md', 'output/c.png': open(name, 'w')",
            &[],
        );
        assert_eq!(
            (kept(&outcome), outcome.not_kept_count),
            (vec!["output/b.md"], 2)
        );
    });
}
