//! The files that a script leaves.

use super::{assert_has, both_tiers, run, world};
use crate::support::world::{each, text};

#[test]
fn many_files_and_a_large_one_arrive_with_their_modes() {
    let world = world();
    let source = "cd output; touch $(seq 1200); chmod +x 1; chmod 600 2; truncate -s 257M large";
    run(&world, &["--out", "out"], source).expect(0);
    assert_eq!(world.names("project/out/output").len(), 1201);
    assert_eq!(
        world.shell(
            "project/out/output",
            "stat -c %s large; stat -c %a 2; find . -type f -perm -u+x"
        ),
        "269484032\n600\n./1\n"
    );
}

#[test]
fn files_are_kept_wherever_the_script_saved_them() {
    both_tiers(|world| {
        let source = "mkdir ../../memory output/.cache output/__pycache__ __pycache__ ~/.cache
            touch $TMPDIR/report ../beside ../../memory/note ~/result.txt ~/.state ~/.cache/font
            touch output/.cache/x output/__pycache__/a.pyc __pycache__/b.pyc";
        let ran = run(world, &["--out", "out", "--json"], source)
            .expect(0)
            .json();
        let expected = [
            "output/.cache/x",
            "output/__pycache__/a.pyc",
            "outside/home/.state",
            "outside/home/result.txt",
            "outside/tmp/report",
            "outside/workspace/memory/note",
            "outside/workspace/skills/beside",
        ];
        assert_eq!(each(&ran["exported"]["files"], "path"), expected);
        assert_eq!(each(&ran["discarded"], "path"), ["outside/home/.cache"]);
        assert_eq!(world.read("project/out/outside/home/result.txt"), "");
    });
}

#[test]
fn a_file_that_is_not_kept_fails_the_run_and_every_export() {
    let world = world();
    world.configure("[limits]\nkept_files = 1");
    let source = "cd output; touch a b; ln -s a link";
    assert_has(
        &run(&world, &[], source).expect(1).stderr,
        &["output/b: only 1", "output/link"],
    );
    let ran = run(&world, &["--json"], source).expect(1).json();
    assert_eq!(ran["status"], "failed");
    let exported = world
        .run(&["runs", text(&ran["run_id"]), "--out", "out"])
        .expect(1);
    assert_has(
        &exported.stderr,
        &["lacks 2 files", "output/b", "output/link"],
    );
    assert_eq!(world.names("project/out/output"), ["a"]);
}
