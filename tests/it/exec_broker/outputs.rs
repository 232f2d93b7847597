//! What is kept of a run, and exporting it.

use std::fs;
use std::os::unix::fs::symlink;

use skillhost_model::settings::RunLimits;
use skillhost_sandbox::{Asker, ExecCode, ExportTarget, KEPT_FILES, Outcome};

use super::rig::{Extras, Rig, any_tier, both_tiers, printed};

fn shell(rig: &mut Rig, source: &str) -> Outcome {
    let outcome = rig.run("main.sh", &format!("set -e\n{source}"), &Extras::default());
    printed(&outcome);
    outcome
}

fn kept(outcome: &Outcome) -> Vec<&str> {
    outcome
        .outputs
        .iter()
        .map(|file| file.path.as_str())
        .collect()
}

fn not_kept(outcome: &Outcome) -> Vec<&str> {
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
        let (canary, home) = (rig.write("home/canary", "canary"), rig.path("home"));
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

#[test]
fn an_export_overwrites_nothing_and_is_whole_or_absent() {
    any_tier(|rig| {
        let outcome = shell(rig, "echo 1 > a; echo 2 > output/b; echo 3 > .bashrc");
        let export = |to: &str, asker| {
            ExportTarget::open(&rig.path(to), asker)?
                .export(&rig.path("state/run"), &outcome.outputs)
        };
        assert_eq!(
            export("home/new/out", Asker::Person).unwrap().files.len(),
            3
        );
        assert_eq!(
            fs::read_to_string(rig.path("home/new/out/output/b")).unwrap(),
            "2\n"
        );

        let mine = rig.write("home/taken/output/b", "mine");
        assert!(
            export("home/taken", Asker::Person)
                .unwrap_err()
                .is(ExecCode::ExportExists)
        );
        assert!(fs::read_to_string(mine).unwrap() == "mine" && !rig.path("home/taken/a").exists());

        fs::create_dir(rig.path("home/linked")).unwrap();
        symlink(rig.path("home/new"), rig.path("home/linked/output")).unwrap();
        assert!(export("home/linked", Asker::Person).is_err());
        assert!(!rig.path("home/new/b").exists() && !rig.path("home/linked/a").exists());

        let model = Asker::Model {
            own: &[rig.path("state")],
        };
        assert_eq!(
            export("home", model).unwrap().left_out,
            [".bashrc".parse().unwrap()]
        );
        assert!(!rig.path("home/.bashrc").exists());
        for to in ["home/.config/new", "state/new", "home/linked/output"] {
            assert!(
                export(to, model).unwrap_err().is(ExecCode::ExportRefused),
                "{to}"
            );
        }
    });
}

#[test]
fn a_models_export_keeps_an_unpacked_office_file_whole() {
    any_tier(|rig| {
        let outcome = shell(
            rig,
            "mkdir -p un/_rels .git/_rels; touch un/_rels/.rels un/_rels/.env .git/_rels/.rels",
        );
        let target = ExportTarget::open(&rig.path("home"), Asker::Model { own: &[] }).unwrap();
        let exported = target
            .export(&rig.path("state/run"), &outcome.outputs)
            .unwrap();
        assert_eq!((exported.files.len(), exported.left_out.len()), (1, 2));
        assert!(rig.path("home/un/_rels/.rels").exists());
    });
}

#[test]
fn an_export_reaches_neither_a_replaced_folder_nor_our_state_from_above() {
    any_tier(|rig| {
        let outcome = shell(rig, "mkdir state; echo x > state/config.toml");
        let (model, run) = (
            Asker::Model {
                own: &[rig.path("state")],
            },
            rig.path("state/run"),
        );
        assert!(
            ExportTarget::open(&rig.path(""), model)
                .unwrap()
                .export(&run, &outcome.outputs)
                .is_err()
        );
        assert!(!rig.path("state/config.toml").exists());

        let target = ExportTarget::open(&rig.path("home"), model).unwrap();
        fs::rename(rig.path("home"), rig.path("moved")).unwrap();
        fs::create_dir(rig.path("home")).unwrap();
        assert!(
            target
                .export(&run, &outcome.outputs)
                .unwrap_err()
                .is(ExecCode::ExportRefused)
        );
    });
}
