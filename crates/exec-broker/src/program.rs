//! Starts the program of a launch, from inside the sandbox.

use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::Pid;
use skillhost_shared::protocol::exec::{Blueprint, ExecCode, Launch, Lifetime};
use skillhost_shared::{Error, Result};

use crate::{platform, sys};

pub struct Program(Command);

impl Program {
    /// `streams` are standard output, error and perhaps input. Without that one it gets this process's /dev/null.
    pub fn new(blueprint: &Blueprint, launch: Launch, streams: Vec<OwnedFd>) -> Result<Self> {
        platform::limit_processes(blueprint)?;
        let mut streams = streams.into_iter();
        let (stdout, stderr) = streams
            .next()
            .zip(streams.next())
            .ok_or_else(|| Error::internal("a launch came without its output streams"))?;
        let mut command = Command::new(launch.program);
        command
            .args(launch.arguments)
            .env_clear()
            .envs(launch.environment)
            .current_dir(launch.directory)
            .stdout(stdout)
            .stderr(stderr);
        let stdin = streams.next();
        if stdin.as_ref().is_some_and(IsTerminal::is_terminal) {
            sys::take_terminal(&mut command);
        } else if blueprint.lifetime == Lifetime::Lasting
            && platform::has_process_groups(blueprint.tier)
        {
            command.process_group(0);
        }
        if let Some(stdin) = stdin {
            command.stdin(stdin);
        }
        Ok(Self(command))
    }

    /// Becomes the program, and returns only if that fails.
    pub fn exec(mut self) -> Error {
        let cause = self.0.exec();
        self.failure(&cause)
    }

    /// Starts the program as a child, which the caller reaps, and closes this process's copies of
    /// its streams.
    pub fn spawn(mut self) -> Result<Pid> {
        match self.0.spawn() {
            Ok(child) => Ok(Pid::from_raw(child.id() as i32)),
            Err(cause) => Err(self.failure(&cause)),
        }
    }

    fn failure(&self, cause: &io::Error) -> Error {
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
            format!("cannot start {}: {cause}", self.0.get_program().display()),
            hint,
        )
    }
}
