//! The `namespaces` and `landlock` tiers, and unsandboxed runs, on Linux.

mod anonymous;
mod bpf;
mod files;
mod filter;
mod kept_mounts;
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
use skillhost_shared::protocol::exec::{Blueprint, Feature, Lifetime, Tier, User};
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

/// Starts a keeper for `blueprint`.
pub fn spawn_keeper(
    blueprint: &Blueprint,
    life: impl FnOnce(UnixStream, Site) -> io::Result<()>,
) -> Result<(Pid, UnixStream)> {
    match blueprint.tier {
        Tier::Namespaces => namespaces::spawn(blueprint.own_user, |socket, user| {
            life(socket, Site::Namespaces(user))
        }),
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
    Namespaces(User),
    /// Among the machine's own files and processes.
    Machine,
}

impl Site {
    pub fn build(&self, blueprint: &Blueprint) -> Result<Root> {
        match self {
            Self::Namespaces(user) => namespaces::furnish(blueprint, *user),
            Self::Machine => {
                adopt_orphans().step("adopt orphans")?;
                Root::on_disk(blueprint)
            }
        }
    }

    /// Gives up the rights that building took, and gives the user that commands run as.
    pub fn enter(self) -> Result<User> {
        match self {
            Self::Namespaces(user) => namespaces::become_user(user).map(|()| user),
            Self::Machine => Ok(crate::own_user()),
        }
    }
}

/// Confines the starter.
pub fn confine_script(
    blueprint: &Blueprint,
    root: &Path,
    _: Option<SocketAddr>,
) -> Result<Confined> {
    // This counts what is only reserved too, which stops sanitizers and browsers. A workspace must
    // run those, so there the keeper's measuring alone holds the limit.
    if !blueprint.root.is_kept() {
        limit(Resource::RLIMIT_DATA, blueprint.allowance.memory_bytes)?;
    }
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
    // A stream socket would wait for the keeper, which is not answering yet.
    can_make(AddressFamily::Inet, SockType::Datagram)
        || can_make(AddressFamily::Unix, SockType::Datagram)
}

/// What the keeper cannot do for a sandbox's processes on this machine.
pub fn lacking_features(tier: Tier) -> Vec<Feature> {
    match tier {
        Tier::Landlock => mediator::lacking_features(),
        _ => Vec::new(),
    }
}

/// Has the kernel refuse processes past the allowance, as nearly as the tier lets it count them.
pub fn limit_processes(blueprint: &Blueprint) -> Result<()> {
    let allowed = blueprint.allowance.processes;
    let helpers = match blueprint.lifetime {
        Lifetime::OneCommand => 1,
        // The keeper, the starter, two on standby, and a monitor for each process. The keeper counts exactly.
        Lifetime::Lasting => allowed.saturating_add(4),
    };
    match blueprint.tier {
        // The count is that of the user namespace, with the helpers in it.
        Tier::Namespaces => limit(Resource::RLIMIT_NPROC, allowed.saturating_add(helpers)),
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

/// Whether each command's processes are tracked. Each monitor adopts its command's orphans, so its
/// descendants are all that is left of that command.
pub const TRACKS_COMMANDS: bool = true;

pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

/// In `landlock` every process stays in the starter's group, and the keeper stands in for the others.
pub fn has_process_groups(tier: Tier) -> bool {
    tier != Tier::Landlock
}

/// Signals every descendant of `monitor`. False if it has none.
pub fn signal_command(starter: Pid, monitor: Pid, signal: Signal) -> bool {
    // A monitor that has just exited may have passed its id on.
    if processes::parent(monitor) != Some(starter) {
        return false;
    }
    let members = processes::descendants(monitor, usize::MAX);
    for member in &members {
        let _ = kill(member.id, signal);
    }
    !members.is_empty()
}

/// The keeper adopts every orphan, so nothing is left once it has no child.
pub fn has_strays(_leader: Pid) -> bool {
    false
}
