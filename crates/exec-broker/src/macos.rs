//! The `seatbelt` tier, and unsandboxed runs, on macOS.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::errno::Errno;
use nix::poll::PollFlags;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use skillhost_shared::Result;
use skillhost_shared::confine::{Confinement, macos::Profile};
use skillhost_shared::protocol::exec::{Blueprint, Feature, Resource, Tier, User};

use crate::root::{self, Root};
use crate::starter::Confined;
use crate::{Building, sys, unavailable};

/// What any interpreter needs, beside its files.
const BASE_RULES: &str = r#"
(allow process-fork)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow file-read* (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero"))
(allow file-read* file-write-data (subpath "/dev/fd"))
(allow sysctl-read (sysctl-name-prefix "kern.os") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "sysctl.proc_")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfiles" "kern.maxfilesperproc" "kern.maxproc" "kern.ngroups"
    "kern.secure_kernel" "kern.usrstack64" "kern.version" "vm.loadavg"))
(allow ipc-posix-sem (ipc-posix-name-prefix "/mp-") (ipc-posix-name-prefix "/loky-"))
(allow ipc-posix-shm-read-data ipc-posix-shm-write-create ipc-posix-shm-write-unlink
  (ipc-posix-name-prefix "/__KMP_REGISTERED_LIB_"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.bsd.dirhelper" "com.apple.PowerManagement.control"))
(allow system-socket (socket-domain AF_UNIX))
"#;

/// F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor that is only for reading, and denying by
/// default does not cover them.
const FINAL_RULES: &str = "(deny system-fcntl (fcntl-command 80 110))";

/// pip and the system's curl have these services check certificates, and uv asks for the system's proxy settings.
const TLS_RULES: &str = r#"
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.TrustEvaluationAgent"
  "com.apple.SystemConfiguration.configd"))
"#;

/// The extension is on the terminals that the sandbox has made itself, so it can open no other.
const TERMINAL_RULES: &str = r#"
(allow pseudo-tty)
(allow file-read* file-write-data file-ioctl (literal "/dev/ptmx") (literal "/dev/tty"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
"#;

/// dyld must list `/`, so the check from the inside tries this folder instead.
pub const FORBIDDEN_FOLDER: &str = "/Users";

/// macOS has nothing that the broker could give up without its children losing it too.
pub fn confine_broker() -> Result<Confinement> {
    Ok(Confinement::default())
}

/// Starts a keeper for `blueprint`.
pub fn spawn_keeper(
    blueprint: &Blueprint,
    life: impl FnOnce(UnixStream, Site) -> io::Result<()>,
) -> Result<(Pid, UnixStream)> {
    if matches!(blueprint.tier, Tier::Namespaces | Tier::Landlock) {
        return Err(unavailable("it exists only on Linux"));
    }
    sys::spawn(sys::fork, |socket| life(socket, Site)).step("start a process")
}

/// Where a keeper builds its sandbox.
pub struct Site;

impl Site {
    pub fn build(&self, blueprint: &Blueprint) -> Result<Root> {
        Root::on_disk(blueprint)
    }

    /// Gives the user that commands run as.
    pub fn enter(self) -> Result<User> {
        Ok(crate::own_user())
    }
}

/// Confines the starter.
pub fn confine_script(
    blueprint: &Blueprint,
    root: &Path,
    proxy: Option<SocketAddr>,
) -> Result<Confined> {
    const READ: &str = "file-read* file-map-executable process-exec";
    let mut profile = Profile::default();
    profile.add(BASE_RULES);
    for path in blueprint.readable.iter().map(AsRef::as_ref).chain([root]) {
        profile.allow_beneath(READ, path);
    }
    for folder in root::writable(&blueprint.root, root) {
        profile.allow_beneath("file-write*", &folder);
        profile.allow_sockets_beneath(&folder);
    }
    if blueprint.root.is_kept() {
        profile.add(TERMINAL_RULES);
    }
    if let Some(proxy) = proxy {
        profile.add(&format!(
            "(allow network-outbound (remote tcp \"localhost:{}\"))",
            proxy.port()
        ));
    }
    if blueprint.trust_service {
        profile.add(TLS_RULES);
    }
    profile.add(FINAL_RULES);
    profile.enter().step("apply the Seatbelt profile")?;
    Ok(Confined::default())
}

pub fn reaches_network(_: Tier) -> bool {
    UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).is_ok()
}

/// A profile can name a port, but not whose listener is on it.
pub fn lacking_features(_: Tier) -> Vec<Feature> {
    vec![Feature::TcpServers]
}

/// The kernel's limit counts all of the user's processes, so there is none that fits a run.
pub fn limit_processes(_: &Blueprint) -> Result<()> {
    Ok(())
}

pub fn signal_family(leader: Pid, signal: Signal) {
    let _ = killpg(leader, signal);
}

/// Whether the group has members that are not the keeper's children: orphans go to launchd.
pub fn has_strays(leader: Pid) -> bool {
    killpg(leader, None) != Err(Errno::ESRCH)
}

/// Orphans go to launchd, so nothing tells which command a process came from.
pub const TRACKS_COMMANDS: bool = false;

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// Commands stay in the starter's group, by which the keeper ends them.
pub fn has_process_groups(_: Tier) -> bool {
    false
}

pub fn signal_command(_starter: Pid, _monitor: Pid, _: Signal) -> bool {
    false
}

/// What the keeper looks after during a run, the disk aside: here, nothing.
pub struct Watch;

impl Watch {
    pub fn new(
        _: &Blueprint,
        _: &Root,
        _: Pid,
        _: Option<SocketAddr>,
        _: Option<OwnedFd>,
    ) -> Result<Self> {
        Ok(Self)
    }

    pub fn requests(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    pub fn serve(&mut self, _: PollFlags) {}

    /// No command can listen on a port here.
    pub fn dial(&mut self, _port: u16) -> Option<OwnedFd> {
        None
    }

    pub fn forget_processes(&mut self) {}

    pub fn exceeded(&mut self) -> Option<Resource> {
        None
    }

    pub fn unnamed_file_bytes(&self) -> u64 {
        0
    }
}
