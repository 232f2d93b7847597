//! The one command of a sandbox that ends with it. The starter becomes its program.

use std::os::fd::BorrowedFd;

use skillhost_shared::Error;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Cause, Ending, Launch};

use super::{Commands, QueuedCommand, WaitingHost};
use crate::family::ProcessTree;
use crate::sys::Ready;

pub struct SingleCommand {
    starter: Channel<Launch, Error>,
    caller: Option<WaitingHost>,
}

impl SingleCommand {
    pub fn new(starter: Channel<Launch, Error>) -> Self {
        Self {
            starter,
            caller: None,
        }
    }
}

impl Commands for SingleCommand {
    fn accept(&mut self, job: QueuedCommand) -> Result<(), Cause> {
        if self.caller.is_some() {
            job.caller.refuse_second();
            return Ok(());
        }
        let (caller, sent) = job.hand_to(&self.starter);
        self.caller = Some(caller);
        sent
    }

    fn sources(&self) -> Vec<BorrowedFd<'_>> {
        self.caller.iter().map(WaitingHost::source).collect()
    }

    fn advance(
        &mut self,
        ready: &Ready,
        family: &ProcessTree,
        _: &mut Vec<(WaitingHost, Ending)>,
    ) -> Result<(), Cause> {
        match (&self.caller, family.leader_ended()) {
            (None, None) => Ok(()),
            (None, Some(_)) => Err(Cause::Lost),
            (Some(caller), None) => caller.reason_to_stop(ready).map_or(Ok(()), Err),
            // Its socket closes when the program starts, so a message can only be a failure to start it.
            (Some(_), Some(cause)) => Err(match self.starter.recv() {
                Ok(None) => cause,
                Ok(Some((error, _))) => Cause::NotStarted(error),
                Err(_) => Cause::Lost,
            }),
        }
    }

    fn is_busy(&self) -> bool {
        self.caller.is_some()
    }

    fn close(self: Box<Self>) -> Vec<(WaitingHost, Option<Cause>)> {
        self.caller
            .into_iter()
            .map(|caller| (caller, None))
            .collect()
    }
}
