//! SIGKILL at random moments of install, replace and uninstall.

use std::process::Stdio;
use std::time::Instant;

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
        let mut host = world
            .command(&arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(usual_time.mul_f64(moment));
        host.kill().unwrap();
        let finished = host
            .wait()
            .unwrap()
            .code()
            .inspect(|status| assert_eq!(*status, 0))
            .is_some();
        // Keeps the moments spread over a whole command, however the machine's load changes.
        usual_time = usual_time.mul_f64(if finished { 0.9 } else { 1.03 });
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
