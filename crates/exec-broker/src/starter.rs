//! The starter: it confines itself ahead of time, so that a launch only has to start the program.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use nix::sys::resource::Resource;
use nix::sys::stat::{Mode, umask};
use nix::unistd::setsid;
use serde::{Deserialize, Serialize};
use skillhost_shared::confine::limit;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Blueprint, Cause, Launch, Lifetime, Tier};
use skillhost_shared::{Error, FileId, Result};

use crate::program::Program;
use crate::sys::{self, ChildAlarm, Reaped};
use crate::{Building, monitor, platform, unavailable};

/// Bounds what the kernel holds for a process in pipes and sockets.
const MAX_DESCRIPTORS: u64 = 4096;

/// A folder of the machine that no sandbox may be able to open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Outside(FileId);

impl Outside {
    /// Records the identity of a folder outside, before the sandbox is built.
    pub fn note() -> Result<Self> {
        FileId::at(platform::FORBIDDEN_FOLDER)
            .map(Self)
            .step("identify the machine's root")
    }

    fn is_readable(self) -> bool {
        File::open(platform::FORBIDDEN_FOLDER)
            .and_then(FileId::of)
            .is_ok_and(|found| found == self.0)
    }
}

/// What confining a process gave.
#[derive(Default)]
pub struct Confined {
    /// The version of Landlock that is in force, or 0.
    pub landlock_abi: u32,
    /// Where the keeper receives the system calls that it answers itself.
    pub requests: Option<OwnedFd>,
}

/// The process id of a new monitor. It comes with the socket to that monitor.
#[derive(Serialize, Deserialize)]
pub struct Forked(pub i32);

/// A starter's whole life.
pub fn live(
    keeper: UnixStream,
    blueprint: &Blueprint,
    root: &Path,
    proxy: Option<SocketAddr>,
    outside: Outside,
) -> io::Result<()> {
    let keeper = Channel::<Result<u32>, ()>::new(keeper);
    let confined = match confine(blueprint, root, proxy, outside) {
        Ok(confined) => confined,
        Err(error) => return keeper.send(&Err(error), &[]),
    };
    let requests = confined.requests.as_ref().map(AsFd::as_fd);
    keeper.send(&Ok(confined.landlock_abi), requests.as_slice())?;
    drop(confined);
    match blueprint.lifetime {
        Lifetime::OneCommand => become_program(&keeper.retype(), blueprint),
        Lifetime::Lasting => supply_monitors(&keeper.retype(), blueprint),
    }
}

/// With no monitor in between, the program's parent is the keeper, which it cannot signal.
fn become_program(keeper: &Channel<Error, Launch>, blueprint: &Blueprint) -> io::Result<()> {
    let Some((launch, streams)) = keeper.recv()? else {
        return Ok(());
    };
    let error = match Program::new(blueprint, launch, streams) {
        Ok(program) => program.exec(),
        Err(error) => error,
    };
    keeper.send(&error, &[])
}

/// Forks a monitor at first and whenever the keeper asks. Returning ends the sandbox.
fn supply_monitors(keeper: &Channel<Forked, ()>, blueprint: &Blueprint) -> io::Result<()> {
    sys::survive_signals();
    let alarm = ChildAlarm::install()?;
    let supply = || {
        let (monitor, socket) = sys::spawn(sys::fork, |socket| monitor::live(socket, blueprint))?;
        keeper.send(&Forked(monitor.as_raw()), &[socket.as_fd()])
    };
    supply()?;
    loop {
        let ready = sys::wait(&[keeper.socket().as_fd(), alarm.0.as_fd()], Duration::MAX)?;
        alarm.reset();
        loop {
            match sys::reap() {
                Reaped::Child(_, Cause::Exited(0)) => {}
                Reaped::Child(..) | Reaped::Stopped(_) => return Ok(()),
                Reaped::Running | Reaped::Childless => break,
            }
        }
        if ready.has(keeper.socket()) {
            match keeper.recv()? {
                Some(_) => supply()?,
                None => return Ok(()),
            }
        }
    }
}

fn confine(
    blueprint: &Blueprint,
    root: &Path,
    proxy: Option<SocketAddr>,
    outside: Outside,
) -> Result<Confined> {
    setsid().step("start a session")?;
    umask(Mode::S_IWGRP | Mode::S_IWOTH);
    if blueprint.tier == Tier::None {
        return Ok(Confined::default());
    }
    limit(Resource::RLIMIT_CORE, 0)?;
    limit(Resource::RLIMIT_FSIZE, blueprint.allowance.disk_bytes)?;
    limit(Resource::RLIMIT_NOFILE, MAX_DESCRIPTORS)?;
    let confined = platform::confine_script(blueprint, root, proxy)?;
    if outside.is_readable() {
        return Err(unavailable(
            "the check from the inside could still read the machine's files",
        ));
    }
    if platform::reaches_network(blueprint.tier) {
        return Err(unavailable(
            "the check from the inside could still use the machine's network",
        ));
    }
    Ok(confined)
}
