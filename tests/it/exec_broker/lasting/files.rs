//! What a sandbox can do to a kept root, and the limits on that.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use skillhost_model::settings::SandboxChoice;
use skillhost_sandbox::{Cause, KeptOptions, Resource, Tier};

use super::bench::{Bench, options};
use crate::exec_broker::rig::{Kernel, Rig, both_tiers, each_tier, eventually, with_rig};

fn check_rights(rig: &mut Rig) {
    let canary = rig.write("home/canary", "canary");
    let bench = Bench::new(rig);
    bench.ok("for name in work skills inputs home tmp; do
            cd $ROOT/$name && echo : > file && chmod 700 file . && touch -d @1000 file && ./file || exit
        done");
    let tool = rig.write("state/kept/root/launch/tool", "echo launched");
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(
        bench.ok(". $ROOT/launch/tool; [ -x $ROOT/launch/tool ]"),
        "launched"
    );
    for attempt in [
        "touch $ROOT/new",
        "mv $ROOT/home $ROOT/work/",
        "rm $ROOT/node_modules",
        "touch $ROOT/launch/new",
        "echo >> $ROOT/launch/tool",
        "chmod 777 $ROOT/launch/tool",
        "fallocate -l 1M big",
        &format!("cat {canary}"),
        &format!("chmod 777 {canary}"),
    ] {
        assert_eq!(bench.run(attempt).0.cause, Cause::Exited(1), "{attempt}");
    }
    bench.ok("python3 -c 'import multiprocessing; multiprocessing.Lock()'");
}

#[test]
fn only_the_writable_folders_can_be_changed() {
    each_tier(check_rights);
    with_rig(
        SandboxChoice::Namespaces,
        Kernel::WithoutLandlock,
        check_rights,
    );
}

#[test]
fn the_usual_paths_lead_into_the_root() {
    both_tiers(|rig| {
        rig.limits.memory_bytes = 64 << 20;
        rig.write("state/packages/module", "found");
        let extra_readable = vec![rig.path("state/packages")];
        let bench = Bench::with(
            rig,
            KeptOptions {
                extra_readable,
                ..options(rig)
            },
        );
        assert_eq!(
            bench.ok("cat $ROOT/node_modules/module; ! touch $ROOT/node_modules/new 2> /dev/null"),
            "found"
        );
        bench.ok(
            "touch $TMPDIR/moved; python3 -c 'import os; os.rename(\"../tmp/moved\", \"moved\")'",
        );
        if rig.tier == Tier::Namespaces {
            assert_eq!(
                bench.ok("echo same > /tmp/file; cat $TMPDIR/file /node_modules/module"),
                "same\nfound"
            );
            bench.ok("grep ' /sandbox ' /proc/mounts | grep -q nosuid,nodev");
            assert!(
                bench
                    .ok("! head -c 65M /dev/zero > /dev/shm/big")
                    .contains("No space")
            );
        }
    });
}

#[test]
fn a_link_left_in_tmp_does_not_lead_a_later_build_outside() {
    with_rig(SandboxChoice::Namespaces, Kernel::Real, |rig| {
        let shared = tempfile::tempdir_in("/tmp").unwrap();
        fs::create_dir(shared.path().join("packages")).unwrap();
        let extra_readable = vec![shared.path().join("packages")];
        let options = KeptOptions {
            extra_readable,
            ..options(rig)
        };
        let link = options.root.join(shared.path().strip_prefix("/").unwrap());
        symlink(rig.path("home"), link).unwrap();
        Bench::with(rig, options).ok(":");
        assert_eq!(rig.path("home").read_dir().unwrap().count(), 0);
    });
}

#[test]
fn a_trusted_program_can_keep_the_hosts_user() {
    both_tiers(|rig| {
        let secret = rig.write("state/repository/object", "private");
        fs::set_permissions(&secret, fs::Permissions::from_mode(0o600)).unwrap();
        let own = nix::unistd::geteuid();
        for own_user in [true, false] {
            let extra_readable = vec![rig.path("state/repository")];
            let bench = Bench::with(
                rig,
                KeptOptions {
                    extra_readable,
                    own_user,
                    ..options(rig)
                },
            );
            let uid = bench.prepared.user().uid;
            let is_nobody = own.is_root() && rig.tier == Tier::Namespaces && !own_user;
            assert_eq!(uid != own.as_raw(), is_nobody);
            assert_eq!(bench.ok("id -u"), uid.to_string());
            assert_eq!(
                bench.run(&format!("cat {secret}")).1 != "private",
                is_nobody
            );
        }
    });
}

fn small(rig: &Rig) -> KeptOptions {
    let mut options = options(rig);
    options.allowance.disk_bytes = 4 << 20;
    options.allowance.files = 200;
    options
}

#[test]
fn a_root_over_its_limit_ends_the_sandbox_and_the_next_can_only_shrink_it() {
    let bytes = "for name in {1..6}; do head -c 1M /dev/zero > $RANDOM$name; done";
    let files = "touch $RANDOM-{1..300}";
    for (grow, resource) in [(bytes, Resource::Disk), (files, Resource::Files)] {
        both_tiers(|rig| {
            let mut bench = Bench::with(rig, small(rig));
            bench.ok("head -c 3M /dev/zero > fits; touch {1..150}; sleep 0.1; rm *");
            let mut grow_and_rebuild = |first: &str| {
                bench.ok(first);
                assert_eq!(
                    bench.run(&format!("{grow}; sleep 100")).0.cause,
                    Cause::Exceeded(resource)
                );
                bench.prepared.rebuild_kept(small(rig)).unwrap();
            };
            grow_and_rebuild(":");
            // Long enough to be walked, though nothing grows.
            grow_and_rebuild("sleep 1.2");
            grow_and_rebuild("rm *; sleep 1.2");
        });
    }
}

#[test]
fn short_commands_and_deleted_files_count_too() {
    both_tiers(|rig| {
        let bench = Bench::with(rig, small(rig));
        eventually("the sandbox ends", || {
            bench.run("head -c 500K /dev/zero > $RANDOM").0.cause == Cause::Exceeded(Resource::Disk)
        });
        let bench = Bench::with(rig, small(rig));
        bench.ok("rm *");
        let hold = "for _ in {1..16}; do exec {fd}> file; rm file; head -c 1M /dev/zero >&$fd; done; sleep 100";
        assert_eq!(bench.run(hold).0.cause, Cause::Exceeded(Resource::Disk));
    });
}

#[test]
fn a_tree_too_deep_to_measure_ends_the_sandbox_and_can_be_removed() {
    both_tiers(|rig| {
        let mut bench = Bench::new(rig);
        let (ending, _) = bench.run(&format!("mkdir -p {}; sleep 100", "d/".repeat(140)));
        assert_eq!(ending.cause, Cause::Exceeded(Resource::Disk));
        let mut options = options(rig);
        // Growth alone counts here, and other tests write to the same disk.
        options.allowance.disk_bytes = u64::MAX;
        bench.prepared.rebuild_kept(options).unwrap();
        bench.ok("sleep 1.2; rm -r d");
    });
}
