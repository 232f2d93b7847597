//! The monitors that wait for a command.
//!
//! A fork or an exit takes a third as long as a short command, and delays it unless a processor is free. So a
//! monitor whose command has left nothing takes another, and forks and exits wait until a tick after a launch.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Cause, Launch};

use super::FRAME_TIMEOUT;
use crate::family::TICK;
use crate::monitor::MonitorReport;
use crate::starter::Forked;
use crate::sys::Ready;

/// A monitor can only lower its limit on processes, which in `landlock` follows the machine's count of threads.
const REUSE_FOR: Duration = Duration::from_secs(10);

/// The keeper's handle to a monitor, which exits when this is dropped and it has no children.
pub struct Monitor {
    pub id: Pid,
    pub starter: Pid,
    pub channel: Channel<Launch, MonitorReport>,
    first_launch: Option<Instant>,
}

impl Monitor {
    fn new(id: Pid, starter: Pid, socket: UnixStream) -> io::Result<Self> {
        socket.set_read_timeout(Some(FRAME_TIMEOUT))?;
        socket.set_write_timeout(Some(FRAME_TIMEOUT))?;
        Ok(Self {
            id,
            starter,
            channel: Channel::new(socket),
            first_launch: None,
        })
    }

    fn is_usable(&self) -> bool {
        self.first_launch
            .is_none_or(|first| first.elapsed() < REUSE_FOR)
    }
}

pub struct MonitorPool {
    starter_id: Pid,
    starter: Channel<(), Forked>,
    /// A fresh monitor. None if it has been taken, or the starter is still forking it.
    unused: Option<Monitor>,
    is_forking: bool,
    /// The most recent is last.
    used: Vec<Monitor>,
    upkeep_at: Option<Instant>,
}

impl MonitorPool {
    pub fn new(starter_id: Pid, starter: Channel<(), Forked>) -> Self {
        Self {
            starter_id,
            starter,
            unused: None,
            is_forking: true,
            used: Vec::new(),
            upkeep_at: None,
        }
    }

    pub fn source(&self) -> BorrowedFd<'_> {
        self.starter.socket().as_fd()
    }

    /// Whether [`Self::advance`] has something to do at a later tick.
    pub fn has_upkeep(&self) -> bool {
        self.upkeep_at.is_some()
    }

    /// A monitor for a launch. If there is none, one is on its way.
    pub fn take(&mut self) -> Result<Option<Monitor>, Cause> {
        let used = self.used.pop_if(|monitor| monitor.is_usable());
        let Some(mut monitor) = used.or_else(|| self.unused.take()) else {
            return self.fork().map(|()| None);
        };
        monitor.first_launch.get_or_insert_with(Instant::now);
        self.plan_upkeep();
        Ok(Some(monitor))
    }

    /// Takes back a monitor that has no children.
    pub fn put_back(&mut self, monitor: Monitor) {
        self.used.push(monitor);
        self.plan_upkeep();
    }

    pub fn advance(&mut self, ready: &Ready) -> Result<(), Cause> {
        if ready.has(self.source()) {
            self.unused = Some(self.receive().ok_or(Cause::Lost)?);
            self.is_forking = false;
        }
        if self.upkeep_at.take_if(|at| Instant::now() >= *at).is_some() {
            self.used.retain(Monitor::is_usable);
            self.used.drain(..self.used.len().saturating_sub(1));
            self.fork()?;
        }
        Ok(())
    }

    fn plan_upkeep(&mut self) {
        self.upkeep_at.get_or_insert_with(|| Instant::now() + TICK);
    }

    fn fork(&mut self) -> Result<(), Cause> {
        if self.unused.is_none() && !self.is_forking {
            self.starter.send(&(), &[]).or(Err(Cause::Lost))?;
            self.is_forking = true;
        }
        Ok(())
    }

    fn receive(&self) -> Option<Monitor> {
        let (Forked(id), mut descriptors) = self.starter.recv().ok()??;
        Monitor::new(
            Pid::from_raw(id),
            self.starter_id,
            descriptors.pop()?.into(),
        )
        .ok()
    }
}
