//! The keeper's record of a sandbox's commands, from their launch to their ending.

mod lasting;
mod monitored;
mod single;
mod standby;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use skillhost_shared::Error;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Cause, Ending, Launch, Lifetime};

use crate::family::ProcessTree;
use crate::sys::Ready;

/// How long a frame may take to pass, so that a process that is stopped halfway cannot hang the keeper.
pub const FRAME_TIMEOUT: Duration = Duration::from_secs(5);

/// The commands of one sandbox. Where a method fails, the whole sandbox must end with that cause.
pub trait Commands {
    /// Takes a new command.
    fn accept(&mut self, job: QueuedCommand) -> Result<(), Cause>;
    /// What [`Self::advance`] waits for.
    fn sources(&self) -> Vec<BorrowedFd<'_>>;
    /// Acts on what has happened, and on the time. Adds the commands that have ended to `ended`.
    fn advance(
        &mut self,
        ready: &Ready,
        family: &ProcessTree,
        ended: &mut Vec<(WaitingHost, Ending)>,
    ) -> Result<(), Cause>;
    /// Whether any process of a command may be running.
    fn is_busy(&self) -> bool;
    /// Whether [`Self::advance`] needs another tick even if nothing runs.
    fn has_upkeep(&self) -> bool {
        false
    }
    /// Lets the helpers exit. Gives those who still wait, each with its own cause if it was being stopped.
    fn close(self: Box<Self>) -> Vec<(WaitingHost, Option<Cause>)>;
}

/// The commands of a sandbox whose starter is confined and has this id.
pub fn new<In: DeserializeOwned>(
    lifetime: Lifetime,
    id: Pid,
    starter: Channel<(), In>,
) -> io::Result<Box<dyn Commands>> {
    starter.socket().set_read_timeout(Some(FRAME_TIMEOUT))?;
    starter.socket().set_write_timeout(Some(FRAME_TIMEOUT))?;
    Ok(match lifetime {
        Lifetime::OneCommand => Box::new(single::SingleCommand::new(starter.retype())),
        Lifetime::Lasting => Box::new(lasting::LastingCommands::new(standby::MonitorPool::new(
            id,
            starter.retype(),
        ))),
    })
}

/// A command that has not been started.
pub struct QueuedCommand {
    launch: Launch,
    streams: Vec<OwnedFd>,
    pub caller: WaitingHost,
}

impl QueuedCommand {
    /// From a request and its descriptors, unless it has none.
    pub fn new(launch: Launch, descriptors: Vec<OwnedFd>) -> Option<Self> {
        let mut descriptors = descriptors.into_iter();
        let caller = WaitingHost {
            channel: Channel::new(descriptors.next()?.into()),
            deadline: Instant::now().checked_add(launch.timeout),
        };
        Some(Self {
            launch,
            streams: descriptors.collect(),
            caller,
        })
    }

    /// Sends the command to the process that starts it.
    fn hand_to<In: DeserializeOwned>(
        self,
        to: &Channel<Launch, In>,
    ) -> (WaitingHost, Result<(), Cause>) {
        let streams: Vec<_> = self.streams.iter().map(AsFd::as_fd).collect();
        (
            self.caller,
            to.send(&self.launch, &streams).or(Err(Cause::Lost)),
        )
    }
}

/// The host's wait for one command's ending.
pub struct WaitingHost {
    channel: Channel<Ending, ()>,
    deadline: Option<Instant>,
}

impl WaitingHost {
    fn source(&self) -> BorrowedFd<'_> {
        self.channel.socket().as_fd()
    }

    /// Why the command must be stopped, if it must.
    fn reason_to_stop(&self, ready: &Ready) -> Option<Cause> {
        if ready.has(self.source()) {
            return Some(Cause::Cancelled);
        }
        let is_late = self
            .deadline
            .is_some_and(|deadline| Instant::now() >= deadline);
        is_late.then_some(Cause::TimedOut)
    }

    /// Answers a launch in a sandbox that has had its one command.
    pub fn refuse_second(self) {
        let error = Error::internal("the sandbox has already had its one command");
        self.answer(&Ending::clean(Cause::NotStarted(error)));
    }

    pub fn answer(self, ending: &Ending) {
        // The host may have stopped listening.
        let _ = self.channel.send(ending, &[]);
    }
}
