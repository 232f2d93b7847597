//! What the keeper looks after during a run: the limits that the kernel cannot hold for a whole family.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use nix::poll::PollFlags;
use nix::unistd::{Pid, getpid};
use skillhost_shared::Result;
use skillhost_shared::confine::linux::drop_capabilities;
use skillhost_shared::protocol::exec::{Allowance, Blueprint, Lifetime, Resource, Tier};

use super::anonymous::AnonymousRegions;
use super::mediator::Mediator;
use super::processes::{Process, below_monitors, descendants, unnamed_file_bytes};
use super::sys;
use crate::Building;
use crate::root::Root;

/// Only a full queue makes a connection on loopback wait.
const DIAL_TIMEOUT: Duration = Duration::from_millis(20);

pub struct Watch {
    tier: Tier,
    allowance: Option<Allowance>,
    /// The starter's process id, if it keeps running. It and its monitors count towards no limit.
    starter: Option<Pid>,
    mediator: Option<Mediator>,
    was_over_memory: bool,
    regions: AnonymousRegions,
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
        if blueprint.tier == Tier::Landlock {
            // No kernel limit binds root's processes here, so the keeper must be scheduled during a
            // burst of them.
            sys::raise_priority();
            drop_capabilities().step("drop the capabilities")?;
        }
        Ok(Self {
            tier: blueprint.tier,
            allowance,
            starter: (blueprint.lifetime == Lifetime::Lasting).then_some(leader),
            mediator: requests
                .map(|requests| Mediator::new(requests, blueprint, root, leader, proxy))
                .transpose()?,
            was_over_memory: false,
            regions: AnonymousRegions::default(),
        })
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

    /// Frees what was held for the commands' processes. Call it only when none is left.
    pub fn forget_processes(&mut self) {
        self.mediator.iter_mut().for_each(Mediator::forget_sockets);
    }

    /// A connection to what listens on the sandbox's `port`.
    pub fn dial(&mut self, port: u16) -> Option<OwnedFd> {
        if self.tier != Tier::Namespaces {
            return self.mediator.as_mut()?.dial(port).ok();
        }
        let loopbacks: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let connect =
            |ip| TcpStream::connect_timeout(&SocketAddr::new(ip, port), DIAL_TIMEOUT).ok();
        loopbacks.into_iter().find_map(connect).map(OwnedFd::from)
    }

    fn family(&self, allowance: Allowance) -> Vec<Process> {
        let enough = allowance.processes.try_into().unwrap_or(usize::MAX);
        match self.starter {
            Some(starter) => below_monitors(starter, enough),
            None => descendants(getpid(), enough),
        }
    }

    /// The size of the files that are open but deleted.
    pub fn unnamed_file_bytes(&self) -> u64 {
        self.allowance
            .map_or(0, |allowance| unnamed_file_bytes(&self.family(allowance)))
    }

    /// Measures the processes and their memory.
    pub fn exceeded(&mut self) -> Option<Resource> {
        let allowance = self.allowance?;
        let family = self.family(allowance);
        if family
            .iter()
            .map(|process| process.threads.len().max(1) as u64)
            .sum::<u64>()
            > allowance.processes
        {
            return Some(Resource::Processes);
        }
        let is_over = |measure: fn(&Process) -> u64, more: u64| {
            family.iter().map(measure).fold(more, u64::saturating_add) > allowance.memory_bytes
        };
        let regions = self.regions.measure(&family, allowance.memory_bytes);
        // The first measure is quick, and no lower than the two that decide.
        let is_over_memory = is_over(Process::resident_bytes, regions)
            && (is_over(Process::proportional_bytes, 0)
                || is_over(Process::private_bytes, regions));
        // Between vfork and exec a child shows its parent's memory as its own, so once is not enough.
        if std::mem::replace(&mut self.was_over_memory, is_over_memory) && is_over_memory {
            return Some(Resource::Memory);
        }
        None
    }
}
