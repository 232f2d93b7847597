//! The starter: it confines itself ahead of time, so that a launch is only an `exec`.

use std::fs::{File, Metadata};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::{fs::MetadataExt, net::UnixStream, process::CommandExt};
use std::path::Path;
use std::process::Command;

use nix::sys::resource::Resource;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{dup2_stderr, dup2_stdout, setsid};
use skillhost_shared::confine::limit;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Blueprint, ExecCode, Launch, Tier};
use skillhost_shared::{Error, Result};

use crate::{Building, platform, unavailable};

/// Bounds what the kernel holds for a process in pipes and sockets.
const MAX_DESCRIPTORS: u64 = 4096;

/// A folder of the machine that no sandbox may be able to open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Outside(u64, u64);

impl Outside {
    /// Notes it, before the sandbox is built.
    pub fn note() -> Result<Self> {
        std::fs::metadata(platform::FORBIDDEN_FOLDER)
            .map(Self::of)
            .step("look at the machine's files")
    }

    fn of(metadata: Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }

    fn is_readable(self) -> bool {
        File::open(platform::FORBIDDEN_FOLDER)
            .and_then(|top| top.metadata())
            .is_ok_and(|found| Self::of(found) == self)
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

/// A starter's whole life.
pub fn live(
    keeper: UnixStream,
    blueprint: &Blueprint,
    root: &Path,
    proxy: Option<SocketAddr>,
    outside: Outside,
) -> io::Result<()> {
    let keeper = Channel::<Result<u32>, Launch>::new(keeper);
    // Made here, so that they belong to the script's user, who can then open /dev/stdout.
    let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
    dup2_stdout(stdout_end)?;
    dup2_stderr(stderr_end)?;
    let confined = match confine(blueprint, root, proxy, outside) {
        Ok(confined) => confined,
        Err(error) => return keeper.send(&Err(error), &[]),
    };
    let mut descriptors = vec![stdout.as_fd(), stderr.as_fd()];
    descriptors.extend(confined.requests.as_ref().map(AsFd::as_fd));
    keeper.send(&Ok(confined.landlock_abi), &descriptors)?;
    drop((stdout, stderr, confined));

    let keeper = keeper.retype::<Error, Launch>();
    let Some((launch, _)) = keeper.recv()? else {
        return Ok(());
    };
    let error = platform::limit_processes(blueprint)
        .err()
        .unwrap_or_else(|| become_program(launch));
    keeper.send(&error, &[])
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

/// Returns only if it fails.
fn become_program(launch: Launch) -> Error {
    let mut command = Command::new(&launch.program);
    let cause = command
        .args(launch.arguments)
        .env_clear()
        .envs(launch.environment)
        .current_dir(launch.directory)
        .exec();
    let hint = match cause.kind() {
        io::ErrorKind::ArgumentListTooLong => {
            "Pass long text as an input file rather than as an argument."
        }
        _ => {
            "Check that every user may read the interpreter and its libraries, or name another under [exec]."
        }
    };
    Error::new(
        ExecCode::LaunchFailed,
        format!("cannot start {}: {cause}", launch.program.display()),
        hint,
    )
}
