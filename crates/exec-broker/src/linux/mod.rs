//! The `namespaces` and `landlock` tiers, and unsandboxed runs, on Linux.

mod bpf;
mod files;
mod filter;
mod mediator;
mod mounts;
mod namespaces;
mod processes;
#[allow(unsafe_code)]
mod sys;
mod watch;

use std::io;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use nix::sys::prctl;
use nix::sys::resource::Resource;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{Pid, getpid};
use skillhost_shared::Result;
use skillhost_shared::confine::{Confinement, limit, linux::drop_capabilities, unconfined};
use skillhost_shared::protocol::exec::{Blueprint, Tier};
pub use watch::Watch;

use crate::root::Root;
use crate::starter::Confined;
use crate::{Building, unavailable};

/// The folder that the check from the inside tries to open.
pub const FORBIDDEN_FOLDER: &str = "/";

/// The broker can give up no more than this, since its children inherit it.
pub fn confine_broker() -> Result<Confinement> {
    prctl::set_no_new_privs().map_err(|cause| unconfined("no-new-privileges", cause))?;
    Ok(Confinement(vec!["no-new-privileges".to_owned()]))
}

/// Starts a keeper for `tier`.
pub fn spawn_keeper(
    tier: Tier,
    life: impl FnOnce(UnixStream, Site) -> io::Result<()>,
) -> Result<(Pid, UnixStream)> {
    match tier {
        Tier::Namespaces => namespaces::spawn(|socket, user| life(socket, Site::Namespaces(user))),
        Tier::Landlock | Tier::None => {
            crate::sys::spawn(crate::sys::fork, |socket| life(socket, Site::Machine))
                .step("start a process")
        }
        Tier::Seatbelt => Err(unavailable("it exists only on macOS")),
    }
}

/// Where a keeper builds its sandbox.
pub enum Site {
    /// In new namespaces, whose first process it is.
    Namespaces(namespaces::User),
    /// Among the machine's own files and processes.
    Machine,
}

impl Site {
    pub fn build(self, blueprint: &Blueprint) -> Result<Root> {
        match self {
            Self::Namespaces(user) => namespaces::furnish(blueprint, user),
            Self::Machine => {
                prctl::set_child_subreaper(true).step("adopt orphans")?;
                Root::on_disk(&blueprint.scratch)
            }
        }
    }
}

/// Confines the starter.
pub fn confine_script(
    blueprint: &Blueprint,
    root: &Path,
    _: Option<SocketAddr>,
) -> Result<Confined> {
    limit(Resource::RLIMIT_DATA, blueprint.allowance.memory_bytes)?;
    sys::drop_bounding_set();
    drop_capabilities().step("drop the capabilities")?;
    prctl::set_pdeathsig(Signal::SIGKILL).step("tie the script to its keeper")?;
    let landlock_abi = files::restrict(blueprint, root)?;
    let program = bpf::assemble(&filter::rules(blueprint, landlock_abi));
    let requests =
        sys::install_filter(&program, blueprint.tier == Tier::Landlock).step("apply seccomp")?;
    Ok(Confined {
        landlock_abi,
        requests,
    })
}

/// Whether the confined process can make a socket that leads out. Nothing is sent.
pub fn reaches_network(tier: Tier) -> bool {
    let can_make = |family, kind| socket(family, kind, SockFlag::SOCK_CLOEXEC, None).is_ok();
    if tier == Tier::Namespaces {
        let leads_out = |flags: InterfaceFlags| {
            flags & (InterfaceFlags::IFF_UP | InterfaceFlags::IFF_LOOPBACK)
                == InterfaceFlags::IFF_UP
        };
        return can_make(AddressFamily::Vsock, SockType::Stream)
            || getifaddrs().map_or(true, |mut found| {
                found.any(|interface| leads_out(interface.flags))
            });
    }
    can_make(AddressFamily::Inet, SockType::Datagram)
        || can_make(AddressFamily::Unix, SockType::Stream)
}

/// Has the kernel refuse processes past the allowance, as nearly as the tier lets it count them.
pub fn limit_processes(blueprint: &Blueprint) -> Result<()> {
    let allowed = blueprint.allowance.processes;
    match blueprint.tier {
        // The count is that of the user namespace, with the keeper in it.
        Tier::Namespaces => limit(Resource::RLIMIT_NPROC, allowed.saturating_add(1)),
        // The count is of all the user's threads, so this only holds a burst until the keeper has counted.
        Tier::Landlock => {
            let running = processes::threads_on_machine().step("count the machine's threads")?;
            limit(
                Resource::RLIMIT_NPROC,
                running.saturating_add(allowed.saturating_mul(4)),
            )
        }
        Tier::Seatbelt | Tier::None => Ok(()),
    }
}

/// Signals every descendant of the keeper.
pub fn signal_family(leader: Pid, signal: Signal) {
    if getpid().as_raw() == 1 {
        // The keeper is the first process of its own namespace, so this is everyone else in there.
        let _ = kill(Pid::from_raw(-1), signal);
        return;
    }
    let _ = killpg(leader, signal);
    // Only an unsandboxed script can have left the group.
    for process in processes::descendants(getpid(), usize::MAX) {
        if nix::unistd::getpgid(Some(process.id)) != Ok(leader) {
            let _ = kill(process.id, signal);
        }
    }
}

/// The keeper adopts every orphan, so nothing is left once it has no child.
pub fn has_strays(_leader: Pid) -> bool {
    false
}
