//! Lists a local folder and opens its files, following no link.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::{FileStat, Mode, SFlag, fstat, fstatat};
use rustix::fs::{Dir, DirEntry, FileType};
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::protocol::unpack::{EntryKind, ListedEntry, PackageCode, rules::is_left_out};
use skillhost_shared::text::shorten;
use skillhost_shared::{EntryPath, Error, IoContext, Result};

use super::ignore::Ignores;

const LISTING: &str = "list the folder";
/// From this many entries on, a folder is worth another thread.
const WIDE: usize = 64;
/// Each level holds a descriptor and a stack frame.
const MAX_DEPTH: usize = 128;
const READ: OFlag = OFlag::O_RDONLY
    .union(OFlag::O_NOFOLLOW)
    .union(OFlag::O_NONBLOCK)
    .union(OFlag::O_CLOEXEC);

/// Which file an entry was when it was listed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Identity(nix::libc::dev_t, nix::libc::ino_t);

impl Identity {
    fn of(status: &FileStat) -> Self {
        Self(status.st_dev, status.st_ino)
    }
}

type Entries = Vec<(ListedEntry, Identity)>;

/// Which of a folder's entries count.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The only names at the top that do, if not all.
    pub only: Option<Arc<HashSet<Vec<u8>>>>,
    /// What is listed as ignored, and not entered.
    pub ignores: Option<Ignores>,
}

/// The selected entries below `top`.
/// It stops soon after `max_entries`, with enough to refuse them.
pub fn list(top: BorrowedFd<'_>, selection: &Selection, max_entries: u64) -> Result<Entries> {
    let walk = Walk {
        found: AtomicU64::new(0),
        only: selection.only.as_deref(),
        max_entries,
    };
    let folder = open_folder(top, b".").doing(LISTING)?;
    let entries = walk.enter(folder, &[], selection.ignores.as_ref(), usable_cores())?;
    // A list that was cut short must never pass for the whole, as it could if entries vanished meanwhile.
    if walk.found.into_inner() > max_entries && entries.len() as u64 <= max_entries {
        return Err(changed(b"."));
    }
    Ok(entries)
}

struct Walk<'a> {
    found: AtomicU64,
    only: Option<&'a HashSet<Vec<u8>>>,
    max_entries: u64,
}

impl Walk<'_> {
    /// Each folder comes right before its own entries. Only the first wide folder on a path gets the `threads`.
    fn enter(
        &self,
        mut folder: Dir,
        prefix: &[u8],
        ignores: Option<&Ignores>,
        threads: usize,
    ) -> Result<Entries> {
        let only = self.only.filter(|_| prefix.is_empty());
        let is_passed_over = |item: &DirEntry| {
            is_self_or_parent(item)
                || only.is_some_and(|only| !only.contains(item.file_name().to_bytes()))
        };
        let items = folder
            .by_ref()
            .filter(|item| !item.as_ref().is_ok_and(is_passed_over));
        let items =
            items.take_while(|_| self.found.fetch_add(1, Ordering::Relaxed) <= self.max_entries);
        let items = items.collect::<Result<Vec<_>, _>>().doing(LISTING)?;
        let folder = folder.fd().doing(LISTING)?;
        let (here, below) = if items.len() >= WIDE {
            (threads, 1)
        } else {
            (1, threads)
        };
        let visited = map_in_parallel(&items, here, |item| {
            self.visit(folder, item, prefix, ignores, below)
        })?;
        Ok(visited.into_iter().flatten().collect())
    }

    fn visit(
        &self,
        folder: BorrowedFd<'_>,
        item: &DirEntry,
        prefix: &[u8],
        ignores: Option<&Ignores>,
        threads: usize,
    ) -> Result<Entries> {
        let name = item.file_name().to_bytes();
        let (mut kind, identity) = match item.file_type() {
            FileType::Directory => (EntryKind::Folder, Identity::default()),
            _ => match fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
                Ok(status) => (kind_of(&status), Identity::of(&status)),
                Err(Errno::ENOENT) => return Ok(Vec::new()),
                Err(Errno::EACCES) => (EntryKind::Unreadable, Identity::default()),
                Err(cause) => return Err(cause).doing(LISTING),
            },
        };
        let (path, mut entries) = ([prefix, name].concat(), Vec::new());
        let file_name = Path::new(OsStr::from_bytes(name));
        if ignores.is_some_and(|ignores| ignores.leaves_out(file_name, kind == EntryKind::Folder)) {
            kind = EntryKind::Ignored;
        }
        // A path that the worker will refuse is not entered.
        if kind == EntryKind::Folder
            && !is_left_out(&String::from_utf8_lossy(name))
            && EntryPath::new(&String::from_utf8_lossy(&path)).is_ok()
        {
            // Names such as `.\` add nothing to an entry's path, so that alone does not bound the depth.
            if path.iter().filter(|byte| **byte == b'/').count() >= MAX_DEPTH {
                return Err(too_deep(&path));
            }
            match open_folder(folder, name) {
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                    kind = EntryKind::Unreadable
                }
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(entries),
                inner => {
                    let ignores = ignores.map(|ignores| ignores.inside(file_name));
                    entries = self.enter(
                        inner.doing(LISTING)?,
                        &[&path[..], b"/"].concat(),
                        ignores.as_ref(),
                        threads,
                    )?
                }
            }
        }
        entries.insert(0, (ListedEntry { name: path, kind }, identity));
        Ok(entries)
    }
}

/// The C library's reader of folders would make twice the system calls.
fn open_folder(parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<Dir> {
    Ok(Dir::new(openat(
        parent,
        name,
        READ | OFlag::O_DIRECTORY,
        Mode::empty(),
    )?)?)
}

fn is_self_or_parent(item: &DirEntry) -> bool {
    matches!(item.file_name().to_bytes(), b"." | b"..")
}

fn kind_of(status: &FileStat) -> EntryKind {
    match SFlag::from_bits_truncate(status.st_mode) & SFlag::S_IFMT {
        SFlag::S_IFREG => EntryKind::File {
            size: status.st_size as u64,
            executable: Mode::from_bits_truncate(status.st_mode).contains(Mode::S_IXUSR),
        },
        SFlag::S_IFDIR => EntryKind::Folder,
        SFlag::S_IFLNK => EntryKind::Link,
        _ => EntryKind::Special,
    }
}

/// Opens the very file that was listed, so that a link put in its place or its folder's gains nothing.
pub fn open(top: BorrowedFd<'_>, entry: &ListedEntry, listed: Identity) -> Result<File> {
    let opened = openat(top, &entry.name[..], READ, Mode::empty())
        .and_then(|file| Ok((fstat(&file)?, file)));
    match opened {
        Ok((status, file)) if Identity::of(&status) == listed && kind_of(&status) == entry.kind => {
            Ok(file.into())
        }
        Ok(_) | Err(Errno::ENOENT | Errno::ELOOP | Errno::ENOTDIR) => Err(changed(&entry.name)),
        Err(cause) => Err(unreadable(entry, &cause.into())),
    }
}

fn too_deep(path: &[u8]) -> Error {
    let message = format!(
        "`{}` is over {MAX_DEPTH} levels deep",
        shorten(&String::from_utf8_lossy(path), 80)
    );
    Error::new(
        PackageCode::PathTooDeep,
        message,
        "Remove that folder, or give the folder of one skill.",
    )
}

fn changed(name: &[u8]) -> Error {
    let message = format!(
        "`{}` changed while the folder was being read",
        String::from_utf8_lossy(name)
    );
    Error::new(
        PackageCode::SourceChanged,
        message,
        "Try again when nothing is writing to the folder.",
    )
}

/// The error for a listed file that could not be read to its listed length.
pub fn unreadable(entry: &ListedEntry, cause: &io::Error) -> Error {
    if cause.kind() == io::ErrorKind::UnexpectedEof {
        return changed(&entry.name);
    }
    Error::io(
        format_args!("read `{}`", String::from_utf8_lossy(&entry.name)),
        cause,
    )
}
