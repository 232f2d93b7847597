//! What the keeper looks after during a run: the limits that the kernel cannot hold for a whole family.

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use nix::poll::PollFlags;
use nix::unistd::{Pid, getpid};
use skillhost_shared::Result;
use skillhost_shared::confine::linux::drop_capabilities;
use skillhost_shared::protocol::exec::{Allowance, Blueprint, Resource, Tier};

use super::mediator::Mediator;
use super::processes::{Process, descendants, unnamed_file_bytes};
use super::sys;
use crate::Building;
use crate::disk::DiskGauge;
use crate::family::TICK;
use crate::root::Root;

pub struct Watch {
    allowance: Option<Allowance>,
    disk: Option<DiskGauge>,
    mediator: Option<Mediator>,
    due: Instant,
    was_over_memory: bool,
}

impl Watch {
    pub fn new(
        blueprint: &Blueprint,
        root: &Root,
        leader: Pid,
        proxy: Option<SocketAddr>,
        requests: Option<OwnedFd>,
    ) -> Result<Self> {
        let allowance = (blueprint.tier != Tier::None).then_some(blueprint.allowance);
        if allowance.is_some() {
            std::fs::metadata("/proc/thread-self/children")
                .step("list a process's children in /proc")?;
        }
        let is_landlock = blueprint.tier == Tier::Landlock;
        if is_landlock {
            // No kernel limit binds root's processes here, so the keeper must get its turn during a burst of them.
            sys::raise_priority();
            drop_capabilities().step("drop the capabilities")?;
        }
        Ok(Self {
            allowance,
            disk: is_landlock.then(|| DiskGauge::new(blueprint.allowance.disk_bytes)),
            mediator: requests
                .map(|requests| Mediator::new(requests, root, leader, proxy))
                .transpose()?,
            due: Instant::now(),
            was_over_memory: false,
        })
    }

    /// Notes that the run starts now.
    pub fn begin(&mut self) {
        self.disk.iter_mut().for_each(DiskGauge::begin);
        self.due = Instant::now() + TICK;
    }

    /// Where the script's system calls wait for an answer.
    pub fn requests(&self) -> Option<BorrowedFd<'_>> {
        self.mediator.as_ref().map(AsFd::as_fd)
    }

    /// Acts on the `events` of [`Self::requests`].
    pub fn serve(&mut self, events: PollFlags) {
        match &mut self.mediator {
            Some(mediator) if events.contains(PollFlags::POLLIN) => mediator.answer_one(),
            // No process is left to ask.
            Some(_) if events.contains(PollFlags::POLLHUP) => self.mediator = None,
            _ => {}
        }
    }

    /// Measures the run, if that is due.
    pub fn exceeded(&mut self, root: &Root) -> Option<Resource> {
        let allowance = self.allowance.filter(|_| Instant::now() >= self.due)?;
        let family = descendants(
            getpid(),
            allowance.processes.try_into().unwrap_or(usize::MAX),
        );
        if family
            .iter()
            .map(|process| process.threads.len().max(1) as u64)
            .sum::<u64>()
            > allowance.processes
        {
            return Some(Resource::Processes);
        }
        let is_over = |measure: fn(&Process) -> u64| {
            family.iter().map(measure).sum::<u64>() > allowance.memory_bytes
        };
        let is_over_memory =
            is_over(Process::resident_bytes) && is_over(Process::proportional_bytes);
        // Between vfork and exec a child shows its parent's memory as its own, so once is not enough.
        if std::mem::replace(&mut self.was_over_memory, is_over_memory) && is_over_memory {
            return Some(Resource::Memory);
        }
        let is_over_disk = self
            .disk
            .as_mut()
            .is_some_and(|disk| disk.is_over(root, || unnamed_file_bytes(&family)));
        self.due = Instant::now() + TICK;
        is_over_disk.then_some(Resource::Disk)
    }
}
