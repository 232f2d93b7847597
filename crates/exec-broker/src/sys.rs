//! The system calls for processes that have no safe wrapper.

use std::io::{self, Read};
use std::os::fd::{AsFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::unistd::{ForkResult, Pid, dup2_stdin};
use skillhost_shared::confine::close_inherited;
use skillhost_shared::protocol::exec::Cause;

/// Copies this process, and gives the copy's id to the original alone.
pub type Fork = fn() -> io::Result<Option<Pid>>;

/// The ordinary [`Fork`].
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: no process of this crate starts a thread, so the copy inherits no held lock.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

/// Runs `life` in a copy of this process, whose only descriptor is a socket to this one.
/// `life` must not use a descriptor that it captured.
pub fn spawn(
    fork: Fork,
    life: impl FnOnce(UnixStream) -> io::Result<()>,
) -> io::Result<(Pid, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    if let Some(child) = fork()? {
        return Ok((child, ours));
    }
    let lived = catch_unwind(AssertUnwindSafe(|| {
        dup2_stdin(&theirs)?;
        close_inherited();
        let socket = io::stdin().as_fd().try_clone_to_owned()?;
        dup2_stdin(std::fs::File::open("/dev/null")?)?;
        life(socket.into())
    }));
    // SAFETY: leaving at once keeps the original's values, whose descriptors are closed, from being dropped.
    unsafe { libc::_exit(i32::from(!matches!(lived, Ok(Ok(()))))) }
}

/// What waiting for any child found.
pub enum Reaped {
    /// This child has ended.
    Child(Pid, Cause),
    /// All of them still run.
    Running,
    /// There are none.
    Childless,
}

/// Reaps one child without blocking. Unlike nix's wrapper, it keeps the status of a real-time signal.
pub fn reap() -> Reaped {
    #[cfg(target_os = "linux")]
    let flags = libc::WNOHANG | libc::__WALL;
    #[cfg(not(target_os = "linux"))]
    let flags = libc::WNOHANG;
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    match unsafe { libc::waitpid(-1, &raw mut status, flags) } {
        -1 if Errno::last() == Errno::ECHILD => Reaped::Childless,
        ..=0 => Reaped::Running,
        child if libc::WIFEXITED(status) => Reaped::Child(
            Pid::from_raw(child),
            Cause::Exited(libc::WEXITSTATUS(status)),
        ),
        child => Reaped::Child(
            Pid::from_raw(child),
            Cause::Signalled(libc::WTERMSIG(status)),
        ),
    }
}

/// A socket that becomes readable when a child ends.
pub struct ChildAlarm(pub UnixStream);

static ALARM: AtomicI32 = AtomicI32::new(-1);

extern "C" fn ring(_: libc::c_int) {
    let errno = Errno::last_raw();
    // SAFETY: write(2) may be called in a handler, the byte is static, and the socket is never closed.
    unsafe { libc::write(ALARM.load(Ordering::Relaxed), c"".as_ptr().cast(), 1) };
    Errno::set_raw(errno);
}

impl ChildAlarm {
    /// Sets it up, once in a process.
    pub fn install() -> io::Result<Self> {
        let (bell, rope) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        rope.set_nonblocking(true)?;
        ALARM.store(rope.into_raw_fd(), Ordering::Relaxed);
        let flags = SaFlags::SA_RESTART | SaFlags::SA_NOCLDSTOP;
        // SAFETY: the handler only makes one write and keeps errno.
        unsafe {
            sigaction(
                Signal::SIGCHLD,
                &SigAction::new(SigHandler::Handler(ring), flags, SigSet::empty()),
            )
        }?;
        Ok(Self(bell))
    }

    /// Forgets the children that have ended so far.
    pub fn reset(&self) {
        let _ = (&self.0).read(&mut [0; 256]);
    }
}

/// Waits at most `patience` for any of `sources`, and gives the events of each.
pub fn wait<const N: usize>(
    sources: [Option<std::os::fd::BorrowedFd<'_>>; N],
    patience: Duration,
) -> io::Result<[PollFlags; N]> {
    let mut polled: Vec<_> = sources
        .iter()
        .flatten()
        .map(|source| PollFd::new(*source, PollFlags::POLLIN))
        .collect();
    let rounded_up = patience.saturating_add(Duration::from_micros(999));
    match poll(
        &mut polled,
        PollTimeout::try_from(rounded_up).unwrap_or(PollTimeout::MAX),
    ) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(cause) => return Err(cause.into()),
    }
    let mut events = polled.iter().map(PollFd::revents);
    Ok(sources.map(|source| {
        source
            .and_then(|_| events.next()?)
            .unwrap_or(PollFlags::empty())
    }))
}
