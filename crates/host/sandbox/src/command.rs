//! Starts a command in a sandbox, and follows it to its ending.

use std::io::{self, PipeReader, PipeWriter};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::{fs::fchown, net::UnixStream};
use std::sync::Arc;
use std::time::Instant;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::geteuid;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Cause, Ending, ExecCode, KeeperRequest, Launch, User};
use skillhost_shared::{Error, IoContext, Result};

use super::engine::{PreparedSandbox, TIMEOUT};
use super::pipes::{Pipes, Sink, Stream};

const READING: &str = "read the command's output";

/// What a command's standard streams are.
pub enum Streams {
    /// Pipes, which [`Command::wait`] reads.
    Pipes {
        /// Whether standard input is one too, for [`Command::take_stdin`]. Otherwise it is empty.
        stdin: bool,
    },
    /// For all three, the slave of a pseudo-terminal that the host has made. Never the person's own terminal.
    Terminal(OwnedFd),
}

/// A command that has been launched. Dropping it before its ending stops it.
pub struct Command {
    control: Arc<Channel<(), Ending>>,
    pipes: Pipes,
    stdin: Option<PipeWriter>,
    /// When a keeper that has not answered counts as hung.
    deadline: Option<Instant>,
}

/// Stops one command, with all that it has started. After its ending, it does nothing.
#[derive(Clone)]
pub struct Stopper(Arc<Channel<(), Ending>>);

impl Stopper {
    /// Does so without blocking.
    pub fn stop(&self) {
        let _ = self.0.socket().shutdown(Shutdown::Write);
    }
}

impl PreparedSandbox {
    /// Launches a command. If the sandbox has ended, that is the command's ending too.
    pub fn start(&self, launch: &Launch, streams: Streams) -> Result<Command> {
        let (command, theirs) =
            Command::connect(launch, streams, self.user()).doing("make a command's pipes")?;
        let descriptors: Vec<_> = theirs.iter().map(AsFd::as_fd).collect();
        match self
            .sandbox
            .keeper
            .send(&KeeperRequest::Launch(launch.clone()), &descriptors)
        {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                let message = format!("cannot start {}: {cause}", launch.program.display());
                let hint = "Pass long text as an input file rather than as an argument.";
                return Err(Error::new(ExecCode::LaunchFailed, message, hint));
            }
            // The keeper is gone or hangs, and may have half a frame. The command finds its socket closed.
            Err(_) => self.interrupter()?.interrupt(),
            Ok(()) => {}
        }
        Ok(command)
    }

    /// How the whole sandbox has ended, if it has. It does not block.
    pub fn ended(&self) -> Option<Ending> {
        self.sandbox.keeper.ending(std::time::Duration::ZERO)
    }

    /// Ends every process, and waits until they are gone. If it had ended before, gives that ending.
    pub fn end(&self) -> Ending {
        let keeper = &self.sandbox.keeper;
        // A keeper that is gone has closed the socket, which is an answer too.
        let _ = keeper.send(&KeeperRequest::End, &[]);
        keeper.ending(TIMEOUT).unwrap_or_else(|| {
            // Only the broker can end a keeper that hangs.
            let _ = self.interrupter().map(|broker| broker.interrupt());
            keeper.ending(TIMEOUT).unwrap_or(Ending::LOST)
        })
    }
}

impl Command {
    /// Also gives the descriptors that go with the launch.
    fn connect(launch: &Launch, streams: Streams, user: User) -> io::Result<(Self, Vec<OwnedFd>)> {
        let (control, keepers_end) = UnixStream::pair()?;
        let mut theirs = vec![keepers_end.into()];
        let mut outputs = Vec::new();
        let mut stdin = None;
        match streams {
            Streams::Pipes { stdin: has_stdin } => {
                for stream in [Stream::Stdout, Stream::Stderr] {
                    let (reader, writer) = pipe_for(user)?;
                    fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
                    outputs.push((stream, reader));
                    theirs.push(writer.into());
                }
                if has_stdin {
                    let (reader, writer) = pipe_for(user)?;
                    stdin = Some(writer);
                    theirs.push(reader.into());
                }
            }
            Streams::Terminal(slave) => {
                theirs.extend([slave.try_clone()?, slave.try_clone()?, slave])
            }
        }
        let command = Self {
            control: Arc::new(Channel::new(control)),
            pipes: Pipes::new(outputs),
            stdin,
            deadline: Instant::now().checked_add(launch.timeout.saturating_add(TIMEOUT)),
        };
        Ok((command, theirs))
    }

    /// A handle with which another thread can stop it.
    pub fn stopper(&self) -> Stopper {
        Stopper(self.control.clone())
    }

    /// The pipe to the command's standard input, if it has one. Write to it on another thread than
    /// the one that waits.
    pub fn take_stdin(&mut self) -> Option<PipeWriter> {
        self.stdin.take()
    }

    /// Gives `sink` the output up to the ending. Call it once. It fails if the program did not start.
    ///
    /// If the whole sandbox ended with the command, [`PreparedSandbox::ended`] says so by now. If the cleanup is not
    /// confirmed, call [`PreparedSandbox::end`] in any case.
    pub fn wait(&mut self, sink: &mut Sink<'_>) -> Result<Ending> {
        self.stdin = None;
        let ending = self.pump_until_ending(sink).doing(READING)?;
        self.pipes.flush(sink).doing(READING)?;
        match ending.cause {
            Cause::NotStarted(error) => Err(error),
            _ => Ok(ending),
        }
    }

    /// Whether a process that the command left running still holds its output open.
    pub fn has_open_output(&self) -> bool {
        !self.pipes.are_closed()
    }

    /// Returns at once, and has a thread discard what background processes still print, so that none gets SIGPIPE.
    pub fn drain(mut self) -> Result<()> {
        if self.has_open_output() {
            let pipes = std::mem::replace(&mut self.pipes, Pipes::new(Vec::new()));
            let thread = std::thread::Builder::new().name("drain".to_owned());
            thread.spawn(|| pipes.discard()).doing("start a thread")?;
        }
        Ok(())
    }

    fn pump_until_ending(&mut self, sink: &mut Sink<'_>) -> io::Result<Ending> {
        loop {
            let left = self.deadline.map_or(TIMEOUT, |deadline| {
                deadline.saturating_duration_since(Instant::now())
            });
            if self
                .pipes
                .pump(Some(self.control.socket().as_fd()), left, sink)?
            {
                let received = self.control.recv().ok().flatten();
                return Ok(received.map_or(Ending::LOST, |(ending, _)| ending));
            }
            if left.is_zero() {
                return Ok(Ending::LOST);
            }
        }
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        // A stopper may keep the socket open.
        self.stopper().stop();
    }
}

/// A pipe that belongs to `user`, who can then open it again as /dev/stdout.
fn pipe_for(user: User) -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    if user.uid != geteuid().as_raw() {
        fchown(&writer, Some(user.uid), Some(user.gid))?;
    }
    Ok((reader, writer))
}
