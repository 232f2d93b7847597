//! Locks whose holder does not go on.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::mcp::Client;
use crate::support::packages::Tree;
use crate::support::processes::signal;
use crate::support::world::{World, each, text};

/// A process that has the write lock until it is dropped.
struct Holder(Child);

impl Holder {
    fn start(world: &World) -> Self {
        let script = "import fcntl, sys\nlock = open(sys.argv[1])\nfcntl.flock(lock, fcntl.LOCK_EX)\nprint(flush=True)\ninput()";
        let mut child = Command::new("python3")
            .args(["-c", script])
            .arg(world.path("state/locks/write"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        first_line(child.stdout.take().unwrap());
        Self(child)
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn first_line(stream: impl std::io::Read) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
fn a_stopped_holder_of_the_write_lock_blocks_neither_listing_nor_disabling() {
    let world = World::new();
    world.install(&Tree::skill("demo"));
    Tree::skill("outside").write_to(world.path("home/.claude/skills/outside"));
    let holder = Holder::start(&world);
    signal(holder.0.id(), Signal::SIGSTOP);

    let listed = Client::with_forms(&world).call("skill_list", json!({}));
    assert_eq!(each(&listed["skills"], "name"), ["demo", "outside"]);
    world.json(&["disable", "demo"]);
    assert_eq!(world.listed("enabled"), [false, false]);

    let error = world.error(&["enable", "demo"]);
    assert_eq!(error["code"], "busy");
    let named = format!("stopped process {}", holder.0.id());
    assert!(
        !cfg!(target_os = "linux") || text(&error["message"]).contains(&named),
        "{error}"
    );
}

#[test]
fn a_wait_for_a_lock_is_announced() {
    let world = World::new();
    world.install(&Tree::skill("demo"));
    world.json(&["disable", "demo"]);
    let holder = Holder::start(&world);
    let mut command = world.command(&["enable", "demo"]);
    let mut enabling = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(first_line(enabling.stderr.as_mut().unwrap()).contains("waiting"));
    drop(holder);
    assert!(enabling.wait().unwrap().success());
}
