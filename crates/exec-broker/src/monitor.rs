//! A monitor: the parent of one command at a time in a lasting sandbox, and of every orphan that the command leaves.

use std::io;
use std::os::unix::net::UnixStream;

use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Blueprint, Cause, Launch};

use crate::platform;
use crate::program::Program;
use crate::sys::{self, Reaped};

/// What a monitor tells the keeper. If its socket closes before it has reported that nothing is left, it was killed.
#[derive(Serialize, Deserialize)]
pub enum MonitorReport {
    /// The program has ended, or did not start.
    Ended { cause: Cause, left_processes: bool },
    /// The last of the processes that it left has ended.
    Empty,
}

/// A monitor's whole life.
pub fn live(keeper: UnixStream, blueprint: &Blueprint) -> io::Result<()> {
    let keeper = Channel::<MonitorReport, Launch>::new(keeper);
    platform::adopt_orphans()?;
    while let Some((launch, streams)) = keeper.recv()? {
        let started = Program::new(blueprint, launch, streams).and_then(Program::spawn);
        let cause = started.map_or_else(Cause::NotStarted, wait_for);
        let left_processes = has_children();
        keeper.send(
            &MonitorReport::Ended {
                cause,
                left_processes,
            },
            &[],
        )?;
        if left_processes {
            while !matches!(sys::reap_next(), Reaped::Childless) {}
            keeper.send(&MonitorReport::Empty, &[])?;
        }
    }
    Ok(())
}

fn wait_for(program: Pid) -> Cause {
    loop {
        match sys::reap_next() {
            Reaped::Child(child, cause) if child == program => return cause,
            Reaped::Childless => return Cause::Lost,
            _ => {}
        }
    }
}

fn has_children() -> bool {
    loop {
        match sys::reap() {
            Reaped::Child(..) | Reaped::Stopped(_) => {}
            Reaped::Running => return true,
            Reaped::Childless => return false,
        }
    }
}
