//! Keeps a run in one process group, and its signals inside that group.
//!
//! A process that asks for a group of its own is only noted. A signal to that group then goes to it and its
//! descendants, so `timeout` and `os.killpg` end what they mean to, and not the whole script.

use std::collections::HashSet;

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

use super::call::{Answer, Call};
use crate::linux::{processes::descendants, sys};

pub struct Groups {
    real: Pid,
    founders: HashSet<Pid>,
}

/// The process that an argument names, where 0 is the caller.
fn named(call: &Call, index: usize) -> Pid {
    if call.int(index) == 0 {
        call.thread
    } else {
        call.process(index)
    }
}

impl Groups {
    pub fn new(real: Pid) -> Self {
        Self {
            real,
            founders: HashSet::new(),
        }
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
        if self.check_member(process).is_ok() {
            self.founders.insert(process);
        }
        process
    }

    /// setpgid(2).
    pub fn set(&mut self, call: &Call) -> Answer {
        let process = named(call, 0);
        if call.int(1) == 0 || call.process(1) == process {
            self.found(process);
        }
        Answer::Return(0)
    }

    /// getpgid(2).
    pub fn get(&self, call: &Call) -> Answer {
        self.founders
            .get(&named(call, 0))
            .map_or(Answer::Proceed, |group| Answer::Return(group.as_raw()))
    }

    /// kill(2).
    pub fn kill(&self, call: &Call) -> nix::Result<Answer> {
        let group = match call.int(0) {
            1.. => return self.check_member(call.process(0)).map(|()| Answer::Proceed),
            0 if self.founders.contains(&call.thread) => call.thread,
            0 => self.real,
            negated => Pid::from_raw(negated.wrapping_neg()),
        };
        if group == self.real {
            return Ok(Answer::Proceed);
        }
        self.check_member(group)?;
        let members = descendants(group, usize::MAX);
        sys::send_signal(group, call.int(1))?;
        for member in members
            .iter()
            .filter(|member| self.check_member(member.id).is_ok())
        {
            let _ = sys::send_signal(member.id, call.int(1));
        }
        Ok(Answer::Return(0))
    }
}
