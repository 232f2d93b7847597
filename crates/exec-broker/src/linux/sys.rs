//! The system calls for sandboxes that have no safe wrapper.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::Pid;

/// Every kind of namespace that a sandbox has.
pub const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;
const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;

/// A fork whose child is the first process of new namespaces.
pub fn fork_into_namespaces() -> io::Result<Option<Pid>> {
    let flags = libc::c_long::from(NAMESPACES | libc::SIGCHLD);
    // SAFETY: with no stack and no shared memory this is fork(2), in a process that has one thread.
    let child = Errno::result(unsafe {
        libc::syscall(libc::SYS_clone, flags, 0_usize, 0_usize, 0_usize, 0_usize)
    })?;
    Ok((child != 0).then(|| Pid::from_raw(child as i32)))
}

/// Makes the mount at `path` read-only and without set-user-id, and if `recursive` those below it too.
pub fn make_read_only(path: &Path, recursive: bool) -> io::Result<()> {
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    restrict_mount(AT_FDCWD, path, flags, READ_ONLY)
}

/// Turns off set-user-id and devices in the mounts at and below `path`.
pub fn make_inert(path: &Path) -> io::Result<()> {
    let inert = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
    restrict_mount(AT_FDCWD, path, libc::AT_RECURSIVE, inert)
}

fn restrict_mount(from: BorrowedFd<'_>, path: &Path, flags: i32, attr_set: u64) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path is terminated, the size is that of `change`, and both outlive the call.
    let status = path.with_nix_path(|path| unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            from.as_raw_fd(),
            path.as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    })?;
    Ok(Errno::result(status).map(drop)?)
}

/// Mounts `source` on `target`, read-only from the start and without resolving any path.
pub fn bind_read_only(source: BorrowedFd<'_>, target: BorrowedFd<'_>) -> io::Result<()> {
    let whole = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | whole as u32;
    // SAFETY: the path is static and terminated.
    let copy = Errno::result(unsafe {
        libc::syscall(libc::SYS_open_tree, source.as_raw_fd(), c"".as_ptr(), flags)
    })?;
    // SAFETY: the result is a new descriptor that nothing else owns.
    let copy = unsafe { OwnedFd::from_raw_fd(copy as i32) };
    restrict_mount(copy.as_fd(), Path::new(""), whole, READ_ONLY)?;
    // SAFETY: both paths are static and terminated.
    let status = unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            copy.as_raw_fd(),
            c"".as_ptr(),
            target.as_raw_fd(),
            c"".as_ptr(),
            libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH,
        )
    };
    Ok(Errno::result(status).map(drop)?)
}

/// Brings up `lo` in this network namespace.
pub fn raise_loopback() -> nix::Result<()> {
    let socket = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    let request = libc::ifreq {
        ifr_name,
        ifr_ifru: libc::__c_anonymous_ifr_ifru {
            ifru_flags: libc::IFF_UP as i16,
        },
    };
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &raw const request,
        )
    })
    .map(drop)
}

/// Empties the bounding set where this process may. No-new-privileges keeps it from mattering elsewhere.
pub fn drop_bounding_set() {
    let mut capability: libc::c_ulong = 0;
    // SAFETY: the call takes no pointer.
    while unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0_usize, 0_usize, 0_usize) } == 0
    {
        capability += 1;
    }
}

/// Puts this process ahead of others for the processor, where it may.
pub fn raise_priority() {
    // SAFETY: the call takes no pointer.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, -20) };
}

/// Sends any signal, real-time ones included, which nix cannot name.
pub fn send_signal(process: Pid, signal: i32) -> nix::Result<()> {
    // SAFETY: the call takes no pointer.
    Errno::result(unsafe { libc::kill(process.as_raw(), signal) }).map(drop)
}

/// The kernel's version of Landlock, or 0.
pub fn landlock_version() -> u32 {
    const VERSION: usize = 1;
    // SAFETY: with this flag the call takes no attributes and makes no descriptor.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, VERSION) };
    version.try_into().unwrap_or(0)
}

/// Installs a seccomp filter. If it `asks`, gives the descriptor on which its questions arrive.
pub fn install_filter(program: &[libc::sock_filter], asks: bool) -> nix::Result<Option<OwnedFd>> {
    let program = libc::sock_fprog {
        len: program.len() as u16,
        filter: program.as_ptr().cast_mut(),
    };
    // Once the keeper has taken up a question, a signal must not make the caller ask it again.
    let flags = if asks {
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
    } else {
        0
    };
    // SAFETY: the kernel only reads the program, which outlives the call.
    let status = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        )
    };
    let listener = Errno::result(status)?;
    // SAFETY: with those flags the result is a new descriptor that nothing else owns.
    Ok(asks.then(|| unsafe { OwnedFd::from_raw_fd(listener as i32) }))
}

/// Takes the next system call that waits for an answer.
pub fn receive_call(listener: BorrowedFd<'_>) -> nix::Result<libc::seccomp_notif> {
    let data = libc::seccomp_data {
        nr: 0,
        arch: 0,
        instruction_pointer: 0,
        args: [0; 6],
    };
    let mut call = libc::seccomp_notif {
        id: 0,
        pid: 0,
        flags: 0,
        data,
    };
    // SAFETY: this request fills one zeroed `seccomp_notif`, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_RECV,
            &raw mut call,
        )
    })?;
    Ok(call)
}

/// Answers a system call.
pub fn answer_call(listener: BorrowedFd<'_>, answer: &libc::seccomp_notif_resp) -> nix::Result<()> {
    // SAFETY: this request reads one `seccomp_notif_resp`, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, answer)
    })
    .map(drop)
}

/// Gives the process that waits in call `id` a copy of `descriptor`, and returns its number there.
pub fn lend(
    listener: BorrowedFd<'_>,
    id: u64,
    descriptor: &OwnedFd,
    close_on_exec: bool,
) -> nix::Result<i32> {
    let newfd_flags = if close_on_exec {
        libc::O_CLOEXEC as u32
    } else {
        0
    };
    let loan = libc::seccomp_notif_addfd {
        id,
        flags: 0,
        srcfd: descriptor.as_raw_fd() as u32,
        newfd: 0,
        newfd_flags,
    };
    // SAFETY: this request reads one `seccomp_notif_addfd`, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_ADDFD,
            &raw const loan,
        )
    })
}

/// Whether call `id` still waits, so that its thread's id has not passed to another.
pub fn is_waiting(listener: BorrowedFd<'_>, id: u64) -> bool {
    // SAFETY: this request reads one `u64`, which outlives the call.
    unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_ID_VALID,
            &raw const id,
        ) == 0
    }
}

/// A copy of the descriptor that `process` has as `number`.
pub fn copy_descriptor(process: Pid, number: i32) -> nix::Result<OwnedFd> {
    let own = |result| {
        // SAFETY: both calls below give a new descriptor that nothing else owns.
        Errno::result(result).map(|new| unsafe { OwnedFd::from_raw_fd(new as i32) })
    };
    // SAFETY: the call takes no pointer.
    let process = own(unsafe { libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0) })?;
    // SAFETY: the call takes no pointer.
    own(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0) })
}

/// inotify_add_watch(2). The wrapper of nix drops flags that it does not know.
pub fn add_watch(instance: BorrowedFd<'_>, path: &Path, mask: u32) -> nix::Result<i32> {
    // SAFETY: the path is terminated, and outlives the call.
    Errno::result(path.with_nix_path(|path| unsafe {
        libc::inotify_add_watch(instance.as_raw_fd(), path.as_ptr(), mask)
    })?)
}

/// Has a TCP socket sign its segments with `key`, and drop unsigned ones, for every peer of the same kind as the
/// socket address `peer`. An empty key removes the one that it has.
pub fn sign_tcp(socket: BorrowedFd<'_>, peer: &[u8], key: &[u8]) -> nix::Result<()> {
    const BY_PREFIX: u8 = 1;
    /// The kernel's `tcp_md5sig`.
    #[repr(C, align(8))]
    struct Signature {
        peer: [u8; size_of::<libc::sockaddr_storage>()],
        flags: u8,
        prefix_bits: u8,
        key_length: u16,
        interface: i32,
        key: [u8; 80],
    }
    let mut signature = Signature {
        peer: [0; _],
        flags: BY_PREFIX,
        prefix_bits: 0,
        key_length: key.len() as u16,
        interface: 0,
        key: [0; _],
    };
    signature.peer[..peer.len()].copy_from_slice(peer);
    signature.key[..key.len()].copy_from_slice(key);
    // SAFETY: the size is that of `signature`, which outlives the call.
    Errno::result(unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_MD5SIG_EXT,
            (&raw const signature).cast(),
            size_of::<Signature>() as libc::socklen_t,
        )
    })
    .map(drop)
}

/// While this exists, a system call that waits for too long fails with `EINTR`.
pub struct Deadline(());

impl Deadline {
    /// `timeout` is under a second.
    pub fn after(timeout: Duration) -> nix::Result<Self> {
        let handler = SigHandler::Handler(crate::sys::do_nothing);
        let interrupt = SigAction::new(handler, SaFlags::empty(), SigSet::empty());
        // SAFETY: the handler does nothing.
        unsafe { sigaction(Signal::SIGALRM, &interrupt) }?;
        repeat_alarm(timeout).map(Self)
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        let _ = repeat_alarm(Duration::ZERO);
    }
}

fn repeat_alarm(period: Duration) -> nix::Result<()> {
    let period = libc::timeval {
        tv_sec: 0,
        tv_usec: period.subsec_micros().into(),
    };
    let timer = libc::itimerval {
        it_interval: period,
        it_value: period,
    };
    // SAFETY: the call reads one `itimerval`, which outlives it, and writes nothing.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_setitimer,
            libc::ITIMER_REAL,
            &raw const timer,
            0_usize,
        )
    })
    .map(drop)
}
