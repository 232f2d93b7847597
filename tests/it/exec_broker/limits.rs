//! Runaway scripts. Each wants only a few times a lowered limit, so that it is harmless with no sandbox.

use std::fs;

use skillhost_sandbox::{Advice, Resource, STDOUT_LOG};

use super::rig::{Rig, both_tiers, printed};

/// `source` takes what it wants and calls `hold()`, which in a sandbox waits for the keeper to notice.
#[track_caller]
fn assert_bounded(rig: &mut Rig, resource: Resource, source: &str) {
    let source = format!(
        "import mmap, os, sys, threading, time\nhold = lambda: time.sleep(float(sys.argv[1]))\n{source}"
    );
    let outcome = rig.python(&source, &["100"]);
    assert!(
        outcome.exit_code != Some(0) && !outcome.cleanup_unconfirmed,
        "{outcome:#?}"
    );
    assert!(
        outcome.advice.contains(&Advice::LimitReached { resource }),
        "{outcome:#?}"
    );
    assert!(rig.bare(&["0"]).status().unwrap().success());
}

#[test]
fn memory_is_bounded_in_one_process_across_several_and_when_shared() {
    both_tiers(|rig| {
        rig.limits.memory_bytes = 64 << 20;
        for source in [
            "held = b'x' * (128 << 20); hold()",
            "os.fork(); os.fork(); held = b'x' * (30 << 20); hold()",
            "held = mmap.mmap(-1, 128 << 20)\nfor at in range(0, len(held), 4096): held[at] = 1\nhold()",
        ] {
            assert_bounded(rig, Resource::Memory, source);
        }
        let shares_its_pages =
            "import os, time; held = b'x' * (30 << 20); os.fork(); os.fork(); time.sleep(0.3)";
        printed(&rig.python(shares_its_pages, &[]));
    });
}

#[test]
fn shared_memory_counts_when_it_is_in_no_page_table() {
    both_tiers(|rig| {
        rig.limits.memory_bytes = 64 << 20;
        let fill =
            "held = []\nfor _ in range(16):\n part = mmap.mmap(-1, 8 << 20); held.append(part)\n";
        for drop_pages in [
            " part.write(b'x' * len(part)); part.madvise(mmap.MADV_DONTNEED)",
            " if os.fork() == 0: part.write(b'x' * len(part)); os._exit(0)\n os.wait()",
        ] {
            assert_bounded(
                rig,
                Resource::Memory,
                &format!("{fill}{drop_pages}\nhold()"),
            );
        }
        let fits = "import mmap, os, time; held = mmap.mmap(-1, 24 << 20); os.fork(); os.fork(); time.sleep(0.3)";
        printed(&rig.python(fits, &[]));
    });
}

#[test]
fn processes_and_threads_are_bounded() {
    both_tiers(|rig| {
        rig.limits.processes = 8;
        let forks = |count| {
            format!("for _ in range({count}):\n if os.fork() == 0: hold(); os._exit(0)\nhold()")
        };
        assert_bounded(rig, Resource::Processes, &forks(8));
        assert_bounded(
            rig,
            Resource::Processes,
            "for _ in range(32): threading.Thread(target=hold, daemon=True).start()\nhold()",
        );
        printed(&rig.python(
            &format!(
                "import os, time\nhold = lambda: time.sleep(0.2)\n{}",
                forks(7)
            ),
            &[],
        ));
    });
}

#[test]
fn disk_is_bounded_wherever_it_is_written() {
    both_tiers(|rig| {
        rig.limits.disk_bytes = 4 << 20;
        for source in [
            "open('big', 'wb').write(b'x' * (16 << 20))",
            "for name in range(16): open(str(name), 'wb').write(b'x' * (1 << 20)); \nhold()",
            "for name in range(4000): open(str(name), 'wb')\nhold()",
            "import tempfile\nheld = [tempfile.TemporaryFile() for _ in range(16)]\nfor file in held: file.write(b'x' * (1 << 20))\nhold()",
            "os.mkdir('dark', 0o300)\nfor name in range(16): open(f'dark/{name}', 'wb').write(b'x' * (1 << 20))\nhold(); os.chmod('dark', 0o700)",
        ] {
            assert_bounded(rig, Resource::Disk, source);
        }
        printed(&rig.python(
            "import time; open('fits', 'wb').write(b'x' * (3 << 20)); time.sleep(0.1)",
            &[],
        ));
    });
}

#[test]
fn output_is_cut_to_its_head_and_tail_and_the_log_is_bounded() {
    both_tiers(|rig| {
        rig.limits.kept_output_bytes = 1 << 20;
        let outcome = rig.python(
            "import sys; print('first', 'x' * (8 << 20), 'last'); print('note', file=sys.stderr)",
            &[],
        );
        assert!(
            printed(&outcome).starts_with("first")
                && printed(&outcome).ends_with("last")
                && outcome.truncated
        );
        assert_eq!(outcome.stderr, "note\n");
        assert!((63 << 10..=64 << 10).contains(&(outcome.stdout.len() + outcome.stderr.len())));
        assert_eq!(
            fs::metadata(rig.path("state/run").join(STDOUT_LOG))
                .unwrap()
                .len(),
            1 << 20
        );
    });
}
