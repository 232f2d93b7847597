//! Lets a process watch its own files for changes. A watch on any other folder would tell the names in it.

use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::fcntl::OFlag;

use super::attributes::{OwnFile, OwnFolders, handle};
use super::call::{CallOutcome, SystemCall};
use crate::linux::sys;

/// Whether the keeper may copy a process's descriptors.
pub fn are_possible() -> bool {
    sys::copy_descriptor(nix::unistd::getpid(), libc::STDIN_FILENO).is_ok()
}

/// inotify_add_watch(2).
pub fn add(own: &OwnFolders, call: &SystemCall) -> nix::Result<CallOutcome> {
    let mask = call.int(2) as u32;
    let flags = match mask & libc::IN_DONT_FOLLOW {
        0 => OFlag::empty(),
        _ => OFlag::O_NOFOLLOW,
    };
    let file = OwnFile::open(own, &call.path_from(libc::AT_FDCWD, 1)?, flags)?;
    // Docker's default profile refuses this, and then nothing can be watched.
    let instance = call.copy_descriptor(0).or(Err(Errno::EOPNOTSUPP))?;
    sys::add_watch(
        instance.as_fd(),
        &handle(&file.0),
        mask & !libc::IN_DONT_FOLLOW,
    )
    .map(CallOutcome::Return)
}
