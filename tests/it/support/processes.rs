//! Inspecting the processes that a test started.

use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// A live process: its id, its parent's and its command line.
type Process = (u32, u32, String);

fn table() -> Vec<Process> {
    let listing = Command::new("ps")
        .args(["-Aww", "-o", "pid=,ppid=,stat=,args="])
        .output()
        .expect("ps is installed");
    let parse = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        (!words.get(2)?.starts_with('Z')).then(|| {
            Some((
                words[0].parse().ok()?,
                words[1].parse().ok()?,
                words[3..].join(" "),
            ))
        })?
    };
    String::from_utf8_lossy(&listing.stdout)
        .lines()
        .filter_map(parse)
        .collect()
}

/// The live children of `parent` whose command line has `part` in it.
pub fn children(parent: u32, part: &str) -> Vec<u32> {
    table()
        .into_iter()
        .filter(|(_, above, line)| *above == parent && line.contains(part))
        .map(|(pid, ..)| pid)
        .collect()
}

/// Whether any process has `marker` in its command line.
pub fn is_running(marker: &str) -> bool {
    table().iter().any(|(.., line)| line.contains(marker))
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}
