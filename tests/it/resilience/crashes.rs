//! Signals at random moments of install, replace, update, rollback, uninstall and link.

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

fn kill_changes(files: usize, kills: usize) {
    let world = World::new();
    let version = |size: usize| {
        (0..files).fold(Tree::skill("pdf"), |tree, file| {
            tree.file(&format!("part{}/{file}", file % 3), noise(size + file))
        })
    };
    let packages = [1000, 2000].map(|size| {
        (
            world.zip(&format!("v{size}"), &version(size)),
            version(size).digest().to_string(),
        )
    });
    let started = Instant::now();
    world.json(&["install", &packages[0].0, "--yes"]);
    let mut usual_time = started.elapsed();

    let mut random = TestRunner::new(skillhost_shared::seeded!());
    let (mut current, mut landed, mut interrupted) = (Some(packages[0].1.clone()), 0, 0);
    while landed < kills {
        let (uninstall, moment) = (prop::bool::weighted(0.3), 0.0..1.0)
            .new_tree(&mut random)
            .unwrap()
            .current();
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
        let finished = interrupt(&world, &arguments, Signal::SIGKILL, moment, &mut usual_time);
        landed += usize::from(!finished);
        interrupted += usize::from(!world.names("state/staging").is_empty());

        let found = world
            .listed("digest")
            .first()
            .map(|digest| text(digest).to_owned());
        assert!(
            found == intended || (found == current && !finished),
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
        current = found;
    }
    println!(
        "{landed} kills, of which {interrupted} fell between the first write and the last clean-up"
    );
    assert!(interrupted > 0);
    world.json(&["audit", "--verify"]);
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
