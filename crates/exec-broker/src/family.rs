//! The script and all of its descendants, as the keeper waits for them and ends them.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use skillhost_shared::protocol::exec::Cause;

use crate::platform::{self, Watch};
use crate::sys::{self, ChildAlarm, Reaped};

/// How often a running family is looked at.
pub const TICK: Duration = Duration::from_millis(20);
/// What a script left running, such as a `tee`, may be about to finish.
const LINGER: Duration = Duration::from_millis(100);
/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_millis(500);
/// From SIGKILL to giving up.
const CONFIRM: Duration = Duration::from_secs(5);
/// The longest that [`Family::end`] takes.
pub const LONGEST_END: Duration = LINGER.saturating_add(GRACE).saturating_add(CONFIRM);

/// The keeper's children. The leader, which becomes the script, heads their process group.
pub struct Family {
    leader: Pid,
    leader_ended: Option<Cause>,
    childless: bool,
    alarm: ChildAlarm,
}

impl Family {
    pub fn new(leader: Pid) -> io::Result<Self> {
        Ok(Self {
            leader,
            leader_ended: None,
            childless: false,
            alarm: ChildAlarm::install()?,
        })
    }

    /// How the leader ended, once it has.
    pub fn leader_ended(&self) -> Option<Cause> {
        self.leader_ended.clone()
    }

    /// Serves the family until something happens, for a [`TICK`] at most. True if `other` is readable.
    pub fn wait(
        &mut self,
        other: Option<BorrowedFd<'_>>,
        patience: Duration,
        watch: &mut Watch,
    ) -> io::Result<bool> {
        let sources = [other, Some(self.alarm.0.as_fd()), watch.requests()];
        let [other, _, request] = sys::wait(sources, patience.min(TICK))?;
        watch.serve(request);
        self.alarm.reset();
        loop {
            match sys::reap() {
                Reaped::Child(child, cause) if child == self.leader => {
                    self.leader_ended = Some(cause)
                }
                Reaped::Child(..) => {}
                rest => {
                    self.childless = matches!(rest, Reaped::Childless);
                    return Ok(!other.is_empty());
                }
            }
        }
    }

    /// Ends whatever still runs, as gently as `cause` deserves. True once all of it is gone.
    pub fn end(&mut self, cause: &Cause, watch: &mut Watch) -> bool {
        if matches!(cause, Cause::Exited(_)) && self.is_gone_within(LINGER, None, watch) {
            return true;
        }
        if !matches!(cause, Cause::Exceeded(_)) && !self.is_gone() {
            platform::signal_family(self.leader, Signal::SIGTERM);
            self.is_gone_within(GRACE, None, watch);
        }
        self.is_gone_within(CONFIRM, Some(Signal::SIGKILL), watch)
    }

    fn is_gone(&self) -> bool {
        self.childless && !platform::has_strays(self.leader)
    }

    fn is_gone_within(
        &mut self,
        patience: Duration,
        repeat: Option<Signal>,
        watch: &mut Watch,
    ) -> bool {
        let deadline = Instant::now() + patience;
        while !self.is_gone() {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return false;
            };
            if let Some(signal) = repeat {
                platform::signal_family(self.leader, signal);
            }
            let _ = self.wait(None, left, watch);
        }
        true
    }
}
