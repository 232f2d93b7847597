//! The commands of a lasting sandbox. Each goes to a monitor that is on standby.

use std::collections::VecDeque;
use std::os::fd::BorrowedFd;

use skillhost_shared::protocol::exec::{Cause, Ending};

use super::monitored::Monitored;
use super::standby::MonitorPool;
use super::{Commands, QueuedCommand, WaitingHost};
use crate::family::ProcessTree;
use crate::platform;
use crate::sys::Ready;

pub struct LastingCommands {
    standby: MonitorPool,
    /// Commands that came before the next monitor did.
    queued: VecDeque<QueuedCommand>,
    running: Vec<Monitored>,
    has_launched: bool,
}

impl LastingCommands {
    pub fn new(standby: MonitorPool) -> Self {
        Self {
            standby,
            queued: VecDeque::new(),
            running: Vec::new(),
            has_launched: false,
        }
    }

    fn launch_queued(&mut self) -> Result<(), Cause> {
        while !self.queued.is_empty()
            && let Some(monitor) = self.standby.take()?
            && let Some(job) = self.queued.pop_front()
        {
            let (caller, sent) = job.hand_to(&monitor.channel);
            self.running.push(Monitored::new(monitor, caller));
            self.has_launched = true;
            sent?;
        }
        Ok(())
    }
}

impl Commands for LastingCommands {
    fn accept(&mut self, job: QueuedCommand) -> Result<(), Cause> {
        self.queued.push_back(job);
        self.launch_queued()
    }

    fn sources(&self) -> Vec<BorrowedFd<'_>> {
        let mut sources = vec![self.standby.source()];
        sources.extend(self.queued.iter().map(|job| job.caller.source()));
        sources.extend(self.running.iter().flat_map(Monitored::sources));
        sources
    }

    fn advance(
        &mut self,
        ready: &Ready,
        family: &ProcessTree,
        ended: &mut Vec<(WaitingHost, Ending)>,
    ) -> Result<(), Cause> {
        for command in &mut self.running {
            ended.extend(command.advance(ready)?);
        }
        for over in self.running.extract_if(.., |command| command.is_over()) {
            self.standby.put_back(over.into_monitor());
        }
        for job in std::mem::take(&mut self.queued) {
            match job.caller.reason_to_stop(ready) {
                Some(cause) => ended.push((job.caller, Ending::clean(cause))),
                None => self.queued.push_back(job),
            }
        }
        if family.leader_ended().is_some() || family.leader_stopped() {
            return Err(Cause::Lost);
        }
        self.standby.advance(ready)?;
        self.launch_queued()
    }

    fn has_upkeep(&self) -> bool {
        self.standby.has_upkeep()
    }

    fn is_busy(&self) -> bool {
        let may_have_orphans = self.has_launched && !platform::TRACKS_COMMANDS;
        may_have_orphans || !self.running.is_empty() || !self.queued.is_empty()
    }

    fn close(self: Box<Self>) -> Vec<(WaitingHost, Option<Cause>)> {
        let queued = self.queued.into_iter().map(|job| (job.caller, None));
        let running = self.running.into_iter().filter_map(Monitored::close);
        running.chain(queued).collect()
    }
}
