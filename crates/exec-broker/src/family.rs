//! The starter and all of its descendants, as the keeper waits for them and ends them.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use skillhost_shared::protocol::exec::{Cause, Ending};

use crate::platform::{self, Watch};
use crate::sys::{self, ChildAlarm, Ready, Reaped};

/// How often a running family is checked.
pub const TICK: Duration = Duration::from_millis(20);
/// What a script left running, such as a `tee`, may be about to finish.
const LINGER: Duration = Duration::from_millis(100);
/// From SIGTERM to SIGKILL.
pub const GRACE: Duration = Duration::from_millis(500);
/// From SIGKILL to giving up.
const CONFIRM: Duration = Duration::from_secs(5);
/// The longest that [`ProcessTree::end`] takes.
pub const LONGEST_END: Duration = LINGER.saturating_add(GRACE).saturating_add(CONFIRM);

/// The keeper's children. Their leader is the starter.
pub struct ProcessTree {
    leader: Pid,
    leader_ended: Option<Cause>,
    leader_stopped: bool,
    childless: bool,
    alarm: ChildAlarm,
}

impl ProcessTree {
    pub fn new(leader: Pid) -> io::Result<Self> {
        Ok(Self {
            leader,
            leader_ended: None,
            leader_stopped: false,
            childless: false,
            alarm: ChildAlarm::install()?,
        })
    }

    /// How the leader ended, once it has.
    pub fn leader_ended(&self) -> Option<Cause> {
        self.leader_ended.clone()
    }

    /// Whether the leader has ever been stopped.
    pub fn leader_stopped(&self) -> bool {
        self.leader_stopped
    }

    /// Serves the family until something happens to it or to `others`.
    pub fn wait(
        &mut self,
        others: &[BorrowedFd<'_>],
        timeout: Duration,
        watch: &mut Watch,
    ) -> io::Result<Ready> {
        let mut sources = vec![self.alarm.0.as_fd()];
        sources.extend(others.iter().copied().chain(watch.requests()));
        let ready = sys::wait(&sources, timeout)?;
        if let Some(events) = watch.requests().map(|requests| ready.events(requests)) {
            watch.serve(events);
        }
        self.alarm.reset();
        loop {
            match sys::reap() {
                Reaped::Child(child, cause) if child == self.leader => {
                    self.leader_ended = Some(cause)
                }
                Reaped::Stopped(child) => self.leader_stopped |= child == self.leader,
                Reaped::Child(..) => {}
                rest => {
                    self.childless = matches!(rest, Reaped::Childless);
                    return Ok(ready);
                }
            }
        }
    }

    /// Ends whatever still runs, as gently as `cause` deserves.
    pub fn end(&mut self, cause: Cause, watch: &mut Watch) -> Ending {
        let left_processes = match cause {
            Cause::Exited(_) => !self.is_gone_within(LINGER, None, watch),
            Cause::Signalled(_) => !self.is_gone(),
            _ => false,
        };
        if !matches!(cause, Cause::Exceeded(_)) && !self.is_gone() {
            platform::signal_family(self.leader, Signal::SIGTERM);
            self.is_gone_within(GRACE, None, watch);
        }
        Ending {
            cause,
            cleanup_confirmed: self.is_gone_within(CONFIRM, Some(Signal::SIGKILL), watch),
            left_processes,
        }
    }

    fn is_gone(&self) -> bool {
        self.childless && !platform::has_strays(self.leader)
    }

    fn is_gone_within(
        &mut self,
        timeout: Duration,
        repeat: Option<Signal>,
        watch: &mut Watch,
    ) -> bool {
        let deadline = Instant::now() + timeout;
        while !self.is_gone() {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return false;
            };
            if let Some(signal) = repeat {
                platform::signal_family(self.leader, signal);
            }
            let _ = self.wait(&[], left.min(TICK), watch);
        }
        true
    }
}
