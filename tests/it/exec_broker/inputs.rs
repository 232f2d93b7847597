//! What a run is given.

use std::fs;
use std::os::unix::fs::symlink;

use nix::sys::stat::Mode;
use skillhost_model::settings::{RunLimits, SandboxChoice};
use skillhost_sandbox::{Asker, ExecCode, Input};

use super::rig::{Extras, Kernel, Rig, any_tier, both_tiers, printed};

#[test]
fn inputs_are_read_only_copies_without_hidden_entries_or_links() {
    both_tiers(|rig| {
        let paths = [
            rig.write("home/table.csv", "a,b\n").into(),
            rig.path("home/notes"),
        ];
        rig.write("home/notes/deep/one.md", "one\n");
        symlink(
            rig.write("home/notes/.env", "KEY=1"),
            rig.path("home/notes/link"),
        )
        .unwrap();
        let inputs = Input::open_all(&paths, Asker::Person, &rig.limits).unwrap();
        let notes = inputs[1].identity();
        assert_eq!((notes.files, notes.size, notes.left_out), (1, 4, 2));

        let source = "find input | sort; cat input/table.csv input/notes/deep/one.md; chmod -R u+w input
            for path in input/table.csv input/new input/notes/new; do echo x > $path && echo wrote $path; done
            rm -f input/table.csv && echo removed; true";
        let outcome = rig.run(
            "main.sh",
            source,
            &Extras {
                inputs: &inputs,
                ..Extras::default()
            },
        );
        let expected = "input\ninput/notes\ninput/notes/deep\ninput/notes/deep/one.md\ninput/table.csv\na,b\none";
        assert_eq!((printed(&outcome), outcome.outputs.len()), (expected, 0));
    });
}

#[test]
fn a_run_gets_the_very_file_that_was_shown_or_is_refused() {
    any_tier(|rig| {
        let paths = [rig.write("home/a", "shown").into(), rig.path("home/folder")];
        let inner = rig.write("home/folder/b", " too");
        let inputs = Input::open_all(&paths, Asker::Person, &rig.limits).unwrap();
        fs::rename(rig.write("home/other", "swapped"), &paths[0]).unwrap();
        rig.write("home/folder/later", "added");
        let extras = Extras {
            inputs: &inputs,
            ..Extras::default()
        };
        assert_eq!(
            printed(&rig.run("main.sh", "cat input/a input/folder/*", &extras)),
            "shown too"
        );

        fs::write(inner, "rewritten").unwrap();
        assert!(
            rig.try_run("main.sh", &extras)
                .unwrap_err()
                .is(ExecCode::InputChanged)
        );
    });
}

#[test]
fn a_model_can_name_less_than_a_person() {
    let rig = Rig::new(SandboxChoice::Auto, Kernel::Real);
    let model = Asker::Model {
        own: &[rig.path("state")],
    };
    let plain = rig.write("home/docs/plain", "");
    symlink(&plain, rig.path("home/link")).unwrap();
    symlink(rig.path("home/docs"), rig.path("home/linked")).unwrap();
    for hidden in ["home/.env", "home/.ssh/key", "state/config.toml"] {
        rig.write(hidden, "");
    }
    assert_eq!(
        Input::open(plain.as_ref(), model, &rig.limits)
            .unwrap()
            .identity()
            .path,
        plain
    );
    for path in [
        "home/.env",
        "home/.ssh/key",
        "home/link",
        "home/linked/plain",
        "home/docs/../docs",
        "state/config.toml",
        "/proc/self/stat",
    ] {
        assert!(
            Input::open(&rig.path(path), model, &rig.limits)
                .unwrap_err()
                .is(ExecCode::InputRefused),
            "{path}"
        );
        assert!(
            Input::open(&rig.path(path), Asker::Person, &rig.limits).is_ok(),
            "{path}"
        );
    }
    assert_eq!(
        Input::open(&rig.path(""), model, &rig.limits)
            .unwrap()
            .identity()
            .files,
        1
    );
}

#[test]
fn what_cannot_be_an_input_is_refused_at_once() {
    let rig = Rig::new(SandboxChoice::Auto, Kernel::Real);
    let limits = RunLimits {
        disk_bytes: 4,
        ..rig.limits
    };
    nix::unistd::mkfifo(&rig.path("fifo"), Mode::S_IRWXU).unwrap();
    for (path, content) in [
        ("a/four", "1234"),
        ("b/four", ""),
        ("five", "12345"),
        ("one", "1"),
    ] {
        rig.write(path, content);
    }
    let code = |paths: &[&str]| {
        let paths: Vec<_> = paths.iter().map(|path| rig.path(path)).collect();
        Input::open_all(&paths, Asker::Person, &limits)
            .err()
            .map(|error| error.code().to_owned())
    };
    assert_eq!(code(&["a/four"]), None);
    assert_eq!(code(&["absent"]).as_deref(), Some("not_found"));
    for paths in [
        &["fifo"][..],
        &["five"],
        &["a/four", "one"],
        &["a/four", "b/four"],
    ] {
        assert_eq!(code(paths).as_deref(), Some("input_refused"), "{paths:?}");
    }
}
