//! The system calls for processes that have no safe wrapper.

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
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
        // The alarm's socket is about to be closed, and its number used again.
        ALARM.store(-1, Ordering::Relaxed);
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
    /// This child has been stopped.
    Stopped(Pid),
    /// All children are still running.
    Running,
    /// There are none.
    Childless,
}

/// Reaps one child without blocking. Unlike nix's wrapper, it keeps the status of a real-time signal.
pub fn reap() -> Reaped {
    wait_for_child(libc::WNOHANG | libc::WUNTRACED)
}

/// Waits for a child to end, and reaps it.
pub fn reap_next() -> Reaped {
    wait_for_child(0)
}

fn wait_for_child(flags: libc::c_int) -> Reaped {
    #[cfg(target_os = "linux")]
    let flags = flags | libc::__WALL;
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    match unsafe { libc::waitpid(-1, &raw mut status, flags) } {
        -1 if Errno::last() == Errno::ECHILD => Reaped::Childless,
        ..=0 => Reaped::Running,
        child if libc::WIFSTOPPED(status) => Reaped::Stopped(Pid::from_raw(child)),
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

/// A socket that becomes readable when a child ends or is stopped.
pub struct ChildAlarm(pub UnixStream);

static ALARM: AtomicI32 = AtomicI32::new(-1);

extern "C" fn ring(_: libc::c_int) {
    let errno = Errno::last_raw();
    // SAFETY: write(2) may be called in a handler, the byte is static, and the socket is open or -1.
    unsafe { libc::write(ALARM.load(Ordering::Relaxed), c"".as_ptr().cast(), 1) };
    Errno::set_raw(errno);
}

impl ChildAlarm {
    /// Sets up the alarm, once in a process.
    pub fn install() -> io::Result<Self> {
        let (bell, rope) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        rope.set_nonblocking(true)?;
        ALARM.store(rope.into_raw_fd(), Ordering::Relaxed);
        let flags = SaFlags::SA_RESTART;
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

pub extern "C" fn do_nothing(_: libc::c_int) {}

/// Makes this process outlive every signal that it can. Unlike ignoring or blocking them, this ends at an `exec`.
pub fn survive_signals() {
    const LAST_SIGNAL: libc::c_int = 64;
    // Returning from a real fault would only repeat it.
    let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
    let handler = SigHandler::Handler(do_nothing);
    let action = libc::sigaction::from(SigAction::new(
        handler,
        SaFlags::SA_RESTART,
        SigSet::empty(),
    ));
    for signal in (1..=LAST_SIGNAL).filter(|signal| !faults.contains(signal)) {
        // SAFETY: the handler does nothing, and `action` outlives the call. A number that cannot be caught fails.
        unsafe { libc::sigaction(signal, &raw const action, std::ptr::null_mut()) };
    }
}

/// Makes standard input the controlling terminal of `command`, if it can lead a session.
pub fn take_terminal(command: &mut Command) {
    let take = || {
        // On macOS, only the starter's process group tells which processes are the sandbox's.
        if cfg!(target_os = "linux") {
            let _ = nix::unistd::setsid();
        }
        // SAFETY: this request takes no pointer.
        unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY as _, 0) };
        Ok(())
    };
    // SAFETY: it only makes two system calls, in a process that has one thread.
    unsafe { command.pre_exec(take) };
}

/// The descriptors on which something has happened. Do not ask about one that was opened since.
pub struct Ready(Vec<(RawFd, PollFlags)>);

impl Ready {
    pub fn events(&self, source: impl AsFd) -> PollFlags {
        let number = source.as_fd().as_raw_fd();
        let found = self.0.iter().find(|(ready, _)| *ready == number);
        found.map_or(PollFlags::empty(), |(_, events)| *events)
    }

    pub fn has(&self, source: impl AsFd) -> bool {
        !self.events(source).is_empty()
    }
}

/// Waits at most `timeout` for any of `sources` to be readable.
pub fn wait(sources: &[BorrowedFd<'_>], timeout: Duration) -> io::Result<Ready> {
    let mut polled: Vec<_> = sources
        .iter()
        .map(|source| PollFd::new(*source, PollFlags::POLLIN))
        .collect();
    let rounded_up = timeout.saturating_add(Duration::from_micros(999));
    match poll(
        &mut polled,
        PollTimeout::try_from(rounded_up).unwrap_or(PollTimeout::MAX),
    ) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(cause) => return Err(cause.into()),
    }
    let ready = polled.iter().filter_map(|source| {
        let events = source.revents().filter(|events| !events.is_empty())?;
        Some((source.as_fd().as_raw_fd(), events))
    });
    Ok(Ready(ready.collect()))
}
