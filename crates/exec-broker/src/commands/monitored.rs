//! One command of a lasting sandbox, for as long as any of its processes runs.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use skillhost_shared::protocol::exec::{Cause, Ending};

use super::WaitingHost;
use super::standby::Monitor;
use crate::family::{GRACE, TICK};
use crate::monitor::MonitorReport;
use crate::platform;
use crate::sys::Ready;

/// From SIGTERM to giving up on ending one command alone.
const STOP_TIMEOUT: Duration = GRACE.saturating_add(Duration::from_secs(2));

struct Stop {
    cause: Cause,
    began: Instant,
    next_signal: Instant,
}

pub struct Monitored {
    monitor: Monitor,
    /// The host that waits for the command. None once it has been answered.
    caller: Option<WaitingHost>,
    stop: Option<Stop>,
    is_over: bool,
}

impl Monitored {
    pub fn new(monitor: Monitor, caller: WaitingHost) -> Self {
        Self {
            monitor,
            caller: Some(caller),
            stop: None,
            is_over: false,
        }
    }

    /// Whether all of the command's processes are gone.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    pub fn sources(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        // A socket that has been shut down stays readable.
        let caller = self.caller.as_ref().filter(|_| self.stop.is_none());
        caller
            .map(WaitingHost::source)
            .into_iter()
            .chain([self.monitor.channel.socket().as_fd()])
    }

    /// Handles what is `ready`, and returns the command's ending once.
    pub fn advance(&mut self, ready: &Ready) -> Result<Option<(WaitingHost, Ending)>, Cause> {
        if ready.has(self.monitor.channel.socket()) {
            let ending = self.read_report()?;
            return Ok(ending.and_then(|ending| Some((self.caller.take()?, ending))));
        }
        if self.stop.is_none()
            && let Some(cause) = self
                .caller
                .as_ref()
                .and_then(|caller| caller.reason_to_stop(ready))
        {
            let now = Instant::now();
            self.stop = Some(Stop {
                cause,
                began: now,
                next_signal: now,
            });
        }
        self.signal().map(|()| None)
    }

    fn read_report(&mut self) -> Result<Option<Ending>, Cause> {
        let (report, _) = self
            .monitor
            .channel
            .recv()
            .ok()
            .flatten()
            .ok_or(Cause::Lost)?;
        self.is_over = !matches!(
            report,
            MonitorReport::Ended {
                left_processes: true,
                ..
            }
        );
        Ok(match (&self.stop, report) {
            (Some(stop), _) => self.is_over.then(|| Ending::clean(stop.cause.clone())),
            (
                None,
                MonitorReport::Ended {
                    cause,
                    left_processes,
                },
            ) => Some(Ending {
                left_processes,
                ..Ending::clean(cause)
            }),
            (None, MonitorReport::Empty) => None,
        })
    }

    /// Takes a stop one step further.
    fn signal(&mut self) -> Result<(), Cause> {
        let now = Instant::now();
        let Some(stop) = self.stop.as_mut().filter(|stop| now >= stop.next_signal) else {
            return Ok(());
        };
        if !platform::TRACKS_COMMANDS || now >= stop.began + STOP_TIMEOUT {
            return Err(Cause::Lost);
        }
        let kill_at = stop.began + GRACE;
        let signal = if now < kill_at {
            Signal::SIGTERM
        } else {
            Signal::SIGKILL
        };
        let has_reached = platform::signal_command(self.monitor.starter, self.monitor.id, signal);
        // SIGTERM is sent once, unless it came before the program had started.
        stop.next_signal = if has_reached && now < kill_at {
            kill_at
        } else {
            now + TICK / 2
        };
        Ok(())
    }

    pub fn into_monitor(self) -> Monitor {
        self.monitor
    }

    pub fn close(self) -> Option<(WaitingHost, Option<Cause>)> {
        Some((self.caller?, self.stop.map(|stop| stop.cause)))
    }
}
