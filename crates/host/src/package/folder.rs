//! Lists a local folder and opens its files, following no link.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::{FileStat, Mode, SFlag, fstat, fstatat};
use skillhost_shared::protocol::unpack::{EntryKind, ListedEntry, PackageCode, rules::is_left_out};
use skillhost_shared::{EntryPath, Error, IoContext, Result};

const READ: OFlag = OFlag::O_RDONLY.union(OFlag::O_NOFOLLOW).union(OFlag::O_NONBLOCK).union(OFlag::O_CLOEXEC);

/// Which file an entry was when it was listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity(nix::libc::dev_t, nix::libc::ino_t);

impl Identity {
    fn of(status: &FileStat) -> Self {
        Self(status.st_dev, status.st_ino)
    }
}

/// The entries below `top`. It stops at one more than `max_entries`, which is enough to refuse them.
pub fn list(top: BorrowedFd<'_>, max_entries: u64) -> Result<Vec<(ListedEntry, Identity)>> {
    let mut walk = Walk { entries: Vec::new(), max_entries };
    walk.enter(top, b".", &[]).doing("list the folder")?;
    Ok(walk.entries)
}

struct Walk {
    entries: Vec<(ListedEntry, Identity)>,
    max_entries: u64,
}

impl Walk {
    fn enter(&mut self, parent: BorrowedFd<'_>, name: &[u8], prefix: &[u8]) -> nix::Result<()> {
        let mut folder = Dir::openat(parent, name, READ | OFlag::O_DIRECTORY, Mode::empty())?;
        let names = folder.iter().map(|item| item.map(|item| item.file_name().to_bytes().to_vec()));
        let names = names.filter(|name| !matches!(name.as_deref(), Ok(b"." | b"..")));
        let names: Vec<_> = names.take(self.max_entries.saturating_add(1) as usize).collect::<nix::Result<_>>()?;
        for name in names {
            if self.entries.len() as u64 > self.max_entries {
                break;
            }
            let status = match fstatat(&folder, &name[..], AtFlags::AT_SYMLINK_NOFOLLOW) {
                Err(Errno::ENOENT) => continue,
                status => status?,
            };
            let (kind, path, place) = (kind_of(&status), [prefix, &name].concat(), self.entries.len());
            // A path that the worker will refuse is not entered, which bounds the depth.
            let enters = kind == EntryKind::Folder
                && !is_left_out(&String::from_utf8_lossy(&name))
                && EntryPath::new(&String::from_utf8_lossy(&path)).is_ok();
            let inner = enters.then(|| [&path[..], b"/"].concat());
            self.entries.push((ListedEntry { name: path, kind }, Identity::of(&status)));
            match inner.map_or(Ok(()), |inner| self.enter(folder.as_fd(), &name, &inner)) {
                Err(Errno::EACCES) => self.entries[place].0.kind = EntryKind::Unreadable,
                entered => entered?,
            }
        }
        Ok(())
    }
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
    let opened = openat(top, &entry.name[..], READ, Mode::empty()).and_then(|file| Ok((fstat(&file)?, file)));
    match opened {
        Ok((status, file)) if Identity::of(&status) == listed && kind_of(&status) == entry.kind => Ok(file.into()),
        Ok(_) | Err(Errno::ENOENT | Errno::ELOOP | Errno::ENOTDIR) => Err(changed(entry)),
        Err(cause) => Err(unreadable(entry, &cause.into())),
    }
}

fn changed(entry: &ListedEntry) -> Error {
    let message = format!("`{}` changed while the folder was being read", String::from_utf8_lossy(&entry.name));
    Error::new(PackageCode::SourceChanged, message, "Try again when nothing is writing to the folder.")
}

/// The error for a listed file that could not be read to its listed length.
pub fn unreadable(entry: &ListedEntry, cause: &io::Error) -> Error {
    if cause.kind() == io::ErrorKind::UnexpectedEof {
        return changed(entry);
    }
    Error::io(format_args!("read `{}`", String::from_utf8_lossy(&entry.name)), cause)
}
