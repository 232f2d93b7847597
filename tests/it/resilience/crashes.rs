//! Kills at each durable step, and signals at random moments, of install, replace, update, rollback, uninstall and link.

use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::packages::{Tree, noise};
use crate::support::world::{World, text};

/// `SKILLHOST_TEST_KILLS=1000` makes the long run.
fn kills() -> usize {
    std::env::var("SKILLHOST_TEST_KILLS").map_or(60, |kills| kills.parse().unwrap())
}

#[test]
fn a_killed_change_leaves_the_old_version_or_the_new_and_no_litter() {
    kill_changes(12, kills());
}

/// So many files are moved into the store while they are being flushed.
#[test]
fn so_does_a_killed_change_of_many_files() {
    kill_changes(130, kills() / 2);
}

/// A world in which the skill `pdf` goes back and forth between two versions.
struct Changes {
    world: World,
    /// The path and the digest of each version's package.
    packages: [(String, String); 2],
    /// The digest of the installed version.
    current: Option<String>,
    /// How many kills fell between the first write and the last clean-up.
    interrupted: usize,
}

impl Changes {
    fn new(files: usize) -> Self {
        let world = World::new();
        let packages = [1000, 2000].map(|size| {
            let tree = (0..files).fold(Tree::skill("pdf"), |tree, file| {
                tree.file(&format!("part{}/{file}", file % 3), noise(size + file))
            });
            (
                world.zip(&format!("v{size}"), &tree),
                tree.digest().to_string(),
            )
        });
        Self {
            world,
            packages,
            current: None,
            interrupted: 0,
        }
    }

    /// Has `run` uninstall the skill or install its other version, and checks that the old state or the new one is
    /// left, whole. `run` and this method return whether the command finished.
    fn attempt(&mut self, uninstall: bool, run: impl FnOnce(&World, &[&str]) -> bool) -> bool {
        let Self {
            world,
            packages,
            current,
            ..
        } = self;
        let (package, digest) = packages
            .iter()
            .find(|(_, digest)| Some(digest) != current.as_ref())
            .unwrap();
        let (arguments, intended) = match current {
            Some(_) if uninstall => (vec!["uninstall", "pdf", "--yes"], None),
            _ => (
                vec!["install", package, "--replace", "--yes"],
                Some(digest.clone()),
            ),
        };
        let finished = run(world, &arguments);
        self.interrupted += usize::from(!world.names("state/staging").is_empty());

        let found = world
            .listed("digest")
            .first()
            .map(|digest| text(digest).to_owned());
        assert!(
            found == intended || (found == *current && !finished),
            "{arguments:?} led from {current:?} to {found:?}"
        );
        world.json(&["verify"]);
        let registry = rusqlite::Connection::open(world.path("state/registry.db")).unwrap();
        let versions: usize = registry
            .query_row("SELECT count(*) FROM versions", [], |row| row.get(0))
            .unwrap();
        assert_eq!(
            (
                world.names("state/store").len(),
                world.names("state/staging"),
                world.names("state/tmp")
            ),
            (versions, vec![], vec![])
        );
        *current = found;
        finished
    }

    fn finish(&mut self, uninstall: bool) {
        self.attempt(uninstall, |world, arguments| {
            world.run(arguments).expect(0).status == 0
        });
    }
}

#[cfg(target_os = "linux")]
#[test]
fn so_does_a_kill_before_each_flush_and_rename() {
    for files in [3, 130] {
        let mut changes = Changes::new(files);
        let library = changes
            .world
            .compile_library("kill_at_step", include_str!("kill_at_step.c"));
        changes.finish(false);
        for (change, is_installed) in [("install", false), ("replace", true), ("uninstall", true)] {
            changes.interrupted = 0;
            for step in 1.. {
                if changes.current.is_some() != is_installed {
                    changes.finish(!is_installed);
                }
                let run = |world: &World, arguments: &[&str]| {
                    let mut host = world.command(arguments);
                    host.env("LD_PRELOAD", &library)
                        .env("KILL_AT_STEP", step.to_string());
                    let status = host.output().unwrap().status.code();
                    status.inspect(|status| assert_eq!(*status, 0)).is_some()
                };
                if changes.attempt(change == "uninstall", run) {
                    break;
                }
            }
            println!("{change} of {files} files: {} kills", changes.interrupted);
            // At least the note, the commit and a move into or out of the store.
            assert!(changes.interrupted >= 3, "{change}");
        }
        changes.world.json(&["audit", "--verify"]);
    }
}

fn kill_changes(files: usize, kills: usize) {
    let mut changes = Changes::new(files);
    let started = Instant::now();
    changes.finish(false);
    let mut usual_time = started.elapsed();
    let mut random = TestRunner::new(skillhost_shared::seeded!());
    let mut landed = 0;
    while landed < kills {
        let (uninstall, moment) = (prop::bool::weighted(0.3), 0.0..1.0)
            .new_tree(&mut random)
            .unwrap()
            .current();
        let finished = changes.attempt(uninstall, |world, arguments| {
            interrupt(world, arguments, Signal::SIGKILL, moment, &mut usual_time)
        });
        landed += usize::from(!finished);
    }
    println!(
        "{landed} kills, of which {} fell between the first write and the last clean-up",
        changes.interrupted
    );
    changes.world.json(&["audit", "--verify"]);
}

/// Sends `signal` after the share `moment` of a command's usual time, and gives whether it had finished by then.
fn interrupt(
    world: &World,
    arguments: &[&str],
    signal: Signal,
    moment: f64,
    usual_time: &mut Duration,
) -> bool {
    let mut host = world
        .command(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    std::thread::sleep(usual_time.mul_f64(moment));
    kill(Pid::from_raw(host.id() as i32), signal).unwrap();
    let status = host.wait().unwrap().code();
    let finished = status
        .inspect(|status| assert_eq!(*status, 0, "{arguments:?}"))
        .is_some();
    // Keeps the moments spread over a whole command, however the machine's load changes.
    *usual_time = usual_time.mul_f64(if finished { 0.9 } else { 1.03 });
    finished
}

#[test]
fn the_next_command_brings_the_copy_and_the_lock_file_in_line_after_a_kill() {
    const COPY: &str = "project/.claude/skills/pdf";
    let world = World::new();
    let publish = |release: usize| {
        let files = (0..12).map(|file| format!("part{}/{file}", file % 3));
        let tree = files.fold(Tree::skill("pdf"), |tree, path| {
            tree.file(&path, release.to_string())
        });
        tree.write_to(world.path("project/pdf"));
    };
    let link = ["link", "claude-code", "--project", "--yes"];
    let commands = [
        &["update", "--yes"][..],
        &["rollback", "pdf", "--yes"],
        &["uninstall", "pdf", "--yes"],
        &link,
    ];
    let mut usual_times = [Duration::from_millis(40); 4];
    let mut random = TestRunner::new(skillhost_shared::seeded!());
    let mut left_behind = 0;
    for round in 0..kills() {
        let which = round % commands.len();
        if world.listed("name").is_empty() {
            for release in [0, 1] {
                publish(release);
                super::install_project_pdf(&world);
            }
        }
        world.json(&link);
        if commands[which] == link {
            world.json(&["unlink", "claude-code", "--project"]);
        }
        publish(round + 2);
        let (moment, hangs_up) = (0.4..1.0, prop::bool::weighted(0.3))
            .new_tree(&mut random)
            .unwrap()
            .current();
        let signal = if hangs_up {
            Signal::SIGHUP
        } else {
            Signal::SIGKILL
        };
        interrupt(
            &world,
            commands[which],
            signal,
            moment,
            &mut usual_times[which],
        );

        let mirrors = || {
            (
                world.read("project/skillhost.lock"),
                world.names("project/.claude/skills"),
                world.names(COPY),
            )
        };
        let before = mirrors();
        let skill = world.json(&["list"])["skills"][0].clone();
        left_behind += usize::from(mirrors() != before);
        let (lock, copies, _) = mirrors();
        assert_eq!(
            world.names("project"),
            [".claude", ".git", "pdf", "skillhost.lock"]
        );
        assert!(
            skill["digest"]
                .as_str()
                .map_or(!lock.contains("pdf"), |digest| lock.contains(digest))
        );
        if skill.is_null() || world.json(&["link"])["links"][0].is_null() {
            assert!(copies.is_empty(), "{:?} left {copies:?}", commands[which]);
        } else {
            let diff = std::process::Command::new("diff")
                .arg("-r")
                .arg(world.path(COPY))
                .arg(text(&skill["path"]))
                .status();
            assert!(
                diff.unwrap().success() && copies == ["pdf"],
                "{:?} left {copies:?}",
                commands[which]
            );
        }
        world.json(&["verify"]);
        world.json(&["sync", "--check"]);
    }
    println!("{left_behind} kills left work for the next command");
    assert!(world.names("state/set-aside").is_empty());
}
