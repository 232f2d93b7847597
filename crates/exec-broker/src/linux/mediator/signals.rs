//! Keeps a run in one process group, and its signals inside that group.
//!
//! A process that asks for a group of its own is only noted. A signal to that group then goes to it and its
//! descendants, so `timeout` and `os.killpg` end what they mean to, and not the whole script.
//! In a lasting sandbox, the real group stands for the caller's own command.

use std::collections::HashSet;

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};
use skillhost_shared::protocol::exec::Lifetime;

use super::call::{CallOutcome, SystemCall};
use crate::linux::processes::{descendants, parent};
use crate::linux::sys;

/// Below this many founders, the dead ones are not worth looking for.
const FEW_FOUNDERS: usize = 64;

pub struct Groups {
    real: Pid,
    lifetime: Lifetime,
    founders: HashSet<Pid>,
    /// How many founders there may be before the dead ones are forgotten.
    prune_at: usize,
}

/// The process that an argument names, where 0 is the caller.
fn named(call: &SystemCall, index: usize) -> Pid {
    if call.int(index) == 0 {
        call.thread
    } else {
        call.process(index)
    }
}

impl Groups {
    pub fn new(real: Pid, lifetime: Lifetime) -> Self {
        Self {
            real,
            lifetime,
            founders: HashSet::new(),
            prune_at: FEW_FOUNDERS,
        }
    }

    /// Whether `process` heads the one real session.
    pub fn is_real_leader(&self, process: Pid) -> bool {
        process == self.real
    }

    /// Fails unless `process` belongs to the run.
    pub fn check_member(&self, process: Pid) -> nix::Result<()> {
        if process.as_raw() > 0 && getpgid(Some(process))? == self.real {
            Ok(())
        } else {
            Err(Errno::EPERM)
        }
    }

    /// Notes that `process` believes it heads a group, and gives that group.
    pub fn found(&mut self, process: Pid) -> Pid {
        if self.founders.len() >= self.prune_at {
            let real = self.real;
            self.founders
                .retain(|founder| getpgid(Some(*founder)) == Ok(real));
            self.prune_at = FEW_FOUNDERS.max(self.founders.len() * 2);
        }
        if self.check_member(process).is_ok() {
            self.founders.insert(process);
        }
        process
    }

    /// setpgid(2).
    pub fn set(&mut self, call: &SystemCall) -> CallOutcome {
        let process = named(call, 0);
        if call.int(1) == 0 || call.process(1) == process {
            self.found(process);
        }
        CallOutcome::Return(0)
    }

    /// getpgid(2).
    pub fn get(&self, call: &SystemCall) -> CallOutcome {
        self.founders
            .get(&named(call, 0))
            .map_or(CallOutcome::Proceed, |group| {
                CallOutcome::Return(group.as_raw())
            })
    }

    /// kill(2).
    pub fn kill(&self, call: &SystemCall) -> nix::Result<CallOutcome> {
        let group = match call.int(0) {
            1.. => {
                return self
                    .check_member(call.process(0))
                    .map(|()| CallOutcome::Proceed);
            }
            0 if self.founders.contains(&call.thread) => call.thread,
            0 => self.real,
            negated => Pid::from_raw(negated.wrapping_neg()),
        };
        let members = if group != self.real {
            self.check_member(group)?;
            let members = descendants(group, usize::MAX);
            sys::send_signal(group, call.int(1))?;
            members
        } else if self.lifetime == Lifetime::Lasting {
            descendants(self.monitor_of(call.thread)?, usize::MAX)
        } else {
            return Ok(CallOutcome::Proceed);
        };
        for member in members
            .iter()
            .filter(|member| self.check_member(member.id).is_ok())
        {
            let _ = sys::send_signal(member.id, call.int(1));
        }
        Ok(CallOutcome::Return(0))
    }

    /// The ancestor of `process` whose parent is the starter.
    fn monitor_of(&self, mut process: Pid) -> nix::Result<Pid> {
        loop {
            self.check_member(process)?;
            match parent(process).ok_or(Errno::ESRCH)? {
                starter if starter == self.real => return Ok(process),
                ancestor => process = ancestor,
            }
        }
    }
}
