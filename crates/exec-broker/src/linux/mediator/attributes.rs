//! Changes the modes and times of a script's own files, and of no others.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, open, readlink};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use skillhost_shared::protocol::exec::layout;

use super::call::{CallOutcome, SystemCall};

/// Where a script's own files are.
pub struct OwnFolders {
    pub root: PathBuf,
    pub is_kept: bool,
}

/// A file that is known to be the script's to change. Holding it keeps it the same file.
pub struct OwnFile(pub OwnedFd);

impl OwnFile {
    pub fn open(own: &OwnFolders, path: &Path, flags: OFlag) -> nix::Result<Self> {
        let file = Self(open(
            path,
            flags | OFlag::O_PATH | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?);
        let root = &own.root;
        let real = PathBuf::from(readlink(&handle(&file.0))?);
        let names: Vec<_> = real
            .strip_prefix(root)
            .or(Err(Errno::EPERM))?
            .iter()
            .map(|name| name.to_str())
            .collect();
        match names[..] {
            [Some(top), ..] if own.is_kept && layout::KEPT_WRITABLE.contains(&top) => Ok(file),
            _ if own.is_kept => Err(Errno::EPERM),
            [
                Some(layout::WORKSPACE | layout::HOME | layout::TMP | layout::SHM),
                _,
                ..,
            ] => Ok(file),
            [Some(layout::HOME | layout::TMP)] => Ok(file),
            _ => Err(Errno::EPERM),
        }
    }
}

/// A path that leads the keeper to what it holds as `descriptor`.
pub fn handle(descriptor: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

/// Handles chmod(2) and the related calls.
pub fn set_mode(root: &OwnFolders, path: PathBuf, mode: i32) -> nix::Result<CallOutcome> {
    let file = OwnFile::open(root, &path, OFlag::empty())?;
    let mode = Mode::from_bits_truncate(mode as u32) - Mode::S_ISUID - Mode::S_ISGID;
    fchmodat(
        AT_FDCWD,
        &handle(&file.0),
        mode,
        FchmodatFlags::FollowSymlink,
    )
    .map(|()| CallOutcome::Return(0))
}

/// utimensat(2).
pub fn set_times(root: &OwnFolders, call: &SystemCall) -> nix::Result<CallOutcome> {
    let path = if call.is_null(1) {
        call.descriptor(0)
    } else {
        call.path_from(call.int(0), 1)?
    };
    let flags = if call.int(3) & libc::AT_SYMLINK_NOFOLLOW == 0 {
        OFlag::empty()
    } else {
        OFlag::O_NOFOLLOW
    };
    let file = OwnFile::open(root, &path, flags)?;
    let mut times = [TimeSpec::UTIME_NOW; 2];
    if !call.is_null(2) {
        let bytes = call.bytes::<32>(2)?;
        let number = |index: usize| i64::from_ne_bytes(bytes.as_chunks().0[index]);
        times = [0, 2].map(|first| TimeSpec::new(number(first), number(first + 1)));
    }
    utimensat(
        AT_FDCWD,
        &handle(&file.0),
        &times[0],
        &times[1],
        UtimensatFlags::FollowSymlink,
    )
    .map(|()| CallOutcome::Return(0))
}
