//! Walks a folder that someone else controls, by descriptor, following no link.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, SFlag, fchmodat, fstatat};
use rustix::fs::Dir;

/// Each level holds a descriptor and a stack frame.
pub const MAX_DEPTH: usize = 128;

/// One name in a folder.
pub struct WalkEntry<'a> {
    folder: BorrowedFd<'a>,
    /// The entry's name.
    pub name: &'a OsStr,
    /// The entry's path from where the walk began.
    pub path: &'a Path,
    /// The entry's metadata. A link is not followed.
    pub stat: FileStat,
}

/// Where a walk goes after an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WalkStep {
    /// Into the entry, if it is a folder within [`MAX_DEPTH`].
    Enter,
    /// Past the entry.
    Skip,
    /// Nowhere: the walk ends.
    Stop,
}

/// The type bits of `stat`.
pub fn kind(stat: &FileStat) -> SFlag {
    SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT
}

impl WalkEntry<'_> {
    /// The folder that holds the entry.
    pub fn parent(&self) -> BorrowedFd<'_> {
        self.folder
    }

    /// Whether the entry is a folder.
    pub fn is_folder(&self) -> bool {
        kind(&self.stat) == SFlag::S_IFDIR
    }

    /// Whether the entry is a regular file.
    pub fn is_file(&self) -> bool {
        kind(&self.stat) == SFlag::S_IFREG
    }

    /// Whether the entry is a folder that is too deep to enter.
    pub fn is_too_deep(&self) -> bool {
        self.is_folder() && self.path.iter().count() > MAX_DEPTH
    }

    /// Gives the owner back the `rights` that a script has taken away, where that is possible.
    pub fn unlock(&self, rights: Mode) {
        let mode = Mode::from_bits_truncate(self.stat.st_mode);
        if !mode.contains(rights) {
            let _ = fchmodat(
                self.folder,
                self.name,
                mode | rights,
                FchmodatFlags::NoFollowSymlink,
            );
        }
    }

    /// Opens the entry as [`open_file`] does.
    pub fn open(&self) -> io::Result<File> {
        open_file(self.folder, self.name)
    }
}

/// Opens the folder `name` in `parent`, unless it is a link.
pub fn open_folder(parent: impl AsFd, name: impl AsRef<Path>) -> nix::Result<OwnedFd> {
    openat(
        parent,
        name.as_ref(),
        OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC,
        Mode::empty(),
    )
}

/// Opens `name` in `parent` for reading. It fails, without blocking, on anything but a regular file.
pub fn open_file(parent: impl AsFd, name: impl AsRef<Path>) -> io::Result<File> {
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let file = File::from(openat(parent, name.as_ref(), flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Shows `visit` everything below `top`, each folder's names in byte order. What vanishes meanwhile is skipped.
pub fn walk(
    top: impl AsFd,
    mut visit: impl FnMut(&WalkEntry<'_>) -> io::Result<WalkStep>,
) -> io::Result<()> {
    descend(open_folder(top, ".")?, &mut PathBuf::new(), &mut visit).map(drop)
}

/// Like [`walk`], for the one entry `name` of `top` and what is below it.
pub fn walk_one(
    top: impl AsFd,
    name: impl AsRef<OsStr>,
    mut visit: impl FnMut(&WalkEntry<'_>) -> io::Result<WalkStep>,
) -> io::Result<()> {
    examine(top.as_fd(), name.as_ref(), &mut PathBuf::new(), &mut visit).map(drop)
}

fn descend(
    folder: OwnedFd,
    path: &mut PathBuf,
    visit: &mut impl FnMut(&WalkEntry<'_>) -> io::Result<WalkStep>,
) -> io::Result<WalkStep> {
    let mut listing = Dir::new(folder)?;
    let listed = listing
        .by_ref()
        .map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()));
    let mut names = listed.collect::<io::Result<Vec<_>>>()?;
    let folder = listing.fd()?;
    names.sort_unstable();
    for name in names.iter().filter(|name| *name != "." && *name != "..") {
        if examine(folder, name, path, visit)? == WalkStep::Stop {
            return Ok(WalkStep::Stop);
        }
    }
    Ok(WalkStep::Skip)
}

fn examine(
    folder: BorrowedFd<'_>,
    name: &OsStr,
    path: &mut PathBuf,
    visit: &mut impl FnMut(&WalkEntry<'_>) -> io::Result<WalkStep>,
) -> io::Result<WalkStep> {
    let stat = match fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
        Err(Errno::ENOENT) => return Ok(WalkStep::Skip),
        stat => stat?,
    };
    path.push(name);
    let entry = WalkEntry {
        folder,
        name,
        path,
        stat,
    };
    let mut step = visit(&entry)?;
    if step == WalkStep::Enter && entry.is_folder() && !entry.is_too_deep() {
        step = match open_folder(folder, name) {
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => WalkStep::Skip,
            inner => descend(inner?, path, visit)?,
        };
    }
    path.pop();
    Ok(step)
}
