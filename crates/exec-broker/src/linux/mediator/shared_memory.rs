//! Gives a script a /dev/shm of its own, for semaphores and shared memory. The real one stays closed to it.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};

use super::call::{CallOutcome, SystemCall};

/// The private folder, in which only the keeper can make anything.
pub struct SharedMemory(pub OwnedFd);

/// The name, if the argument is a path directly in /dev/shm.
fn name(call: &SystemCall, index: usize) -> Option<OsString> {
    let path = call
        .path(index)
        .ok()
        .filter(|path| path.parent() == Some(Path::new("/dev/shm")))?;
    path.file_name().map(ToOwned::to_owned)
}

impl SharedMemory {
    /// open(2), whose flags follow the argument `path`.
    pub fn open(&self, call: &SystemCall, path: usize) -> nix::Result<CallOutcome> {
        let Some(name) = name(call, path) else {
            return Ok(CallOutcome::Proceed);
        };
        let asked = OFlag::from_bits_truncate(call.int(path + 1));
        let flags = asked & (OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_TRUNC)
            | OFlag::O_RDWR
            | OFlag::O_NOFOLLOW;
        let descriptor = openat(
            &self.0,
            name.as_os_str(),
            flags,
            Mode::S_IRUSR | Mode::S_IWUSR,
        )?;
        Ok(CallOutcome::Lend {
            descriptor,
            close_on_exec: asked.contains(OFlag::O_CLOEXEC),
        })
    }

    /// link(2).
    pub fn link(&self, call: &SystemCall, from: usize, to: usize) -> nix::Result<CallOutcome> {
        let (Some(from), Some(to)) = (name(call, from), name(call, to)) else {
            return Ok(CallOutcome::Proceed);
        };
        linkat(
            &self.0,
            from.as_os_str(),
            &self.0,
            to.as_os_str(),
            AtFlags::empty(),
        )
        .map(|()| CallOutcome::Return(0))
    }

    /// unlink(2).
    pub fn unlink(&self, call: &SystemCall, path: usize) -> nix::Result<CallOutcome> {
        let Some(name) = name(call, path) else {
            return Ok(CallOutcome::Proceed);
        };
        unlinkat(&self.0, name.as_os_str(), UnlinkatFlags::NoRemoveDir)
            .map(|()| CallOutcome::Return(0))
    }
}
