//! The commands of a lasting sandbox. Each goes to the monitor that is on standby.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};

use nix::unistd::Pid;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Cause, Ending};

use super::monitored::{Monitor, Monitored};
use super::{Caller, Commands, Job};
use crate::family::Family;
use crate::platform;
use crate::starter::Standby;
use crate::sys::Ready;

pub struct Lasting {
    starter_id: Pid,
    starter: Channel<(), Standby>,
    standby: Option<Monitor>,
    /// Commands that came before the next monitor did.
    queued: VecDeque<Job>,
    running: Vec<Monitored>,
    has_launched: bool,
}

impl Lasting {
    pub fn new(starter_id: Pid, starter: Channel<(), Standby>) -> Self {
        Self {
            starter_id,
            starter,
            standby: None,
            queued: VecDeque::new(),
            running: Vec::new(),
            has_launched: false,
        }
    }

    fn receive_standby(&self) -> Option<Monitor> {
        let (Standby(id), mut descriptors) = self.starter.recv().ok()??;
        Monitor::new(
            Pid::from_raw(id),
            self.starter_id,
            descriptors.pop()?.into(),
        )
        .ok()
    }

    fn launch_next(&mut self) -> Result<(), Cause> {
        if self.standby.is_some()
            && let Some(job) = self.queued.pop_front()
            && let Some(monitor) = self.standby.take()
        {
            let (caller, sent) = job.hand_to(&monitor.channel);
            self.running.push(Monitored::new(monitor, caller));
            self.has_launched = true;
            sent?;
            // The next one is forked while this command runs.
            self.starter.send(&(), &[]).or(Err(Cause::Lost))?;
        }
        Ok(())
    }
}

impl Commands for Lasting {
    fn accept(&mut self, job: Job) -> Result<(), Cause> {
        self.queued.push_back(job);
        self.launch_next()
    }

    fn sources(&self) -> Vec<BorrowedFd<'_>> {
        let mut sources = vec![self.starter.socket().as_fd()];
        sources.extend(self.queued.iter().map(|job| job.caller.source()));
        sources.extend(self.running.iter().flat_map(Monitored::sources));
        sources
    }

    fn advance(
        &mut self,
        ready: &Ready,
        family: &Family,
        ended: &mut Vec<(Caller, Ending)>,
    ) -> Result<(), Cause> {
        for command in &mut self.running {
            ended.extend(command.advance(ready)?);
        }
        self.running.retain(|command| !command.is_over());
        for job in std::mem::take(&mut self.queued) {
            match job.caller.reason_to_stop(ready) {
                Some(cause) => ended.push((job.caller, Ending::clean(cause))),
                None => self.queued.push_back(job),
            }
        }
        if family.leader_ended().is_some() || family.leader_stopped() {
            return Err(Cause::Lost);
        }
        if ready.has(self.starter.socket()) {
            self.standby = Some(self.receive_standby().ok_or(Cause::Lost)?);
        }
        self.launch_next()
    }

    fn is_busy(&self) -> bool {
        let may_have_orphans = self.has_launched && !platform::TRACKS_COMMANDS;
        may_have_orphans || !self.running.is_empty() || !self.queued.is_empty()
    }

    fn close(self: Box<Self>) -> Vec<(Caller, Option<Cause>)> {
        let queued = self.queued.into_iter().map(|job| (job.caller, None));
        let running = self.running.into_iter().filter_map(Monitored::close);
        running.chain(queued).collect()
    }
}
