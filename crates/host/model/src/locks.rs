//! Waiting for a lock that another process holds: never in silence, and never for ever.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};
use std::{fmt, io};

/// How long a lock's holder is waited for, unless it is known to be stopped.
pub const TIMEOUT: Duration = Duration::from_secs(20);
/// A wait is announced once it has lasted this long.
pub const SILENT_WAIT: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// Repeats `try_lock` until it succeeds. Giving up is an error of the kind `ResourceBusy`.
pub(crate) fn acquire(
    file: &File,
    try_lock: fn(&File) -> Result<(), TryLockError>,
    timeout: Duration,
) -> io::Result<()> {
    let started = Instant::now();
    let mut next_look = SILENT_WAIT.min(timeout);
    loop {
        match try_lock(file) {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Err(TryLockError::WouldBlock) => {}
        }
        let waited = started.elapsed();
        if waited >= next_look {
            let holder = Holder::of(file);
            if holder.is_stopped || waited >= timeout {
                return Err(holder.busy());
            }
            if next_look == SILENT_WAIT {
                tracing::warn!(
                    "waiting up to {} s for a lock that {holder} holds",
                    timeout.as_secs()
                );
            }
            next_look += SILENT_WAIT;
        }
        // Most locks are held for microseconds, so the pauses start short.
        std::thread::sleep((waited / 8).min(LONGEST_PAUSE));
    }
}

/// For a wait that may rightly be long: fails if the lock on `file` is held by a process that is stopped.
pub fn require_running_holder(file: &File) -> io::Result<()> {
    let holder = Holder::of(file);
    if holder.is_stopped {
        Err(holder.busy())
    } else {
        Ok(())
    }
}

/// Who has a lock, as far as the system tells. Only Linux does.
struct Holder {
    pid: Option<u32>,
    is_stopped: bool,
}

impl Holder {
    fn busy(&self) -> io::Error {
        io::Error::new(io::ErrorKind::ResourceBusy, format!("{self} holds it"))
    }

    fn of(file: &File) -> Self {
        let pid = holder_pid(file);
        let status =
            pid.and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/status")).ok());
        Self {
            pid,
            is_stopped: status.is_some_and(|status| status.contains("\nState:\tT")),
        }
    }
}

/// A held lock is a line such as `1: FLOCK ADVISORY WRITE 4242 08:01:131 0 EOF`, where 131 is the inode.
fn holder_pid(file: &File) -> Option<u32> {
    let inode = format!(":{}", file.metadata().ok()?.ino());
    let locks = std::fs::read_to_string("/proc/locks").ok()?;
    locks.lines().find_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, _, pid, place, ..] if place.ends_with(&inode) => pid.parse().ok(),
            _ => None,
        },
    )
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) if self.is_stopped => write!(f, "the stopped process {pid}"),
            Some(pid) => write!(f, "process {pid}"),
            None => f.write_str("another process"),
        }
    }
}
