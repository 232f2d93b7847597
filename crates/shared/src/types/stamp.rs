//! Tells two files, or two states of one, apart without reading them.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::sys::stat::{FileStat, fstat, stat};
use serde::{Deserialize, Serialize};

use crate::{IoContext, Result};

/// The coarsest clock of any file system that people use, which is FAT's.
const COARSEST_TICK: Duration = Duration::from_secs(2);

const TYPE_BITS: u32 = 0o170_000;

/// A file's device and inode, which are the same under each of its names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FileId(libc::dev_t, libc::ino_t);

impl From<&FileStat> for FileId {
    fn from(stat: &FileStat) -> Self {
        Self(stat.st_dev, stat.st_ino)
    }
}

impl FileId {
    /// The id of an open file.
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Ok(Self::from(&fstat(file)?))
    }

    /// The id of the file that `path` leads to.
    pub fn at(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self::from(&stat(path.as_ref())?))
    }
}

/// What `stat` says of an entry. It has no device number, because that can change at a restart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The file's number in its file system.
    pub inode: u64,
    /// The length in bytes.
    pub size: u64,
    /// The time of the last write, in seconds and nanoseconds.
    pub modified: (i64, i64),
    changed: (i64, i64),
    mode: u32,
}

impl From<&FileStat> for Stamp {
    fn from(stat: &FileStat) -> Self {
        #[cfg(target_os = "linux")]
        let mode = stat.st_mode;
        #[cfg(not(target_os = "linux"))]
        let mode = u32::from(stat.st_mode);
        Self {
            inode: stat.st_ino,
            size: stat.st_size as u64,
            modified: (stat.st_mtime, stat.st_mtime_nsec),
            changed: (stat.st_ctime, stat.st_ctime_nsec),
            mode,
        }
    }
}

impl Stamp {
    /// The stamp of an open file.
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Ok(Self::from(&fstat(file)?))
    }

    /// The stamp of the file that `path` leads to, if there is one.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        match stat(path) {
            Err(nix::Error::ENOENT) => Ok(None),
            found => Ok(Some(Self::from(&found.at("read the metadata of", path)?))),
        }
    }

    /// Whether the entry is a regular file.
    pub fn is_file(&self) -> bool {
        self.mode & TYPE_BITS == 0o100_000
    }

    /// Whether the entry is a folder.
    pub fn is_folder(&self) -> bool {
        self.mode & TYPE_BITS == 0o040_000
    }

    /// Whether the entry is a symbolic link.
    pub fn is_link(&self) -> bool {
        self.mode & TYPE_BITS == 0o120_000
    }

    /// Whether the entry has its owner's executable bit.
    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    /// The permission bits, without set-user-id and its kin.
    pub fn permissions(&self) -> u32 {
        self.mode & 0o777
    }

    /// Whether nothing has happened to the entry. A folder's own times do not count.
    pub fn matches(&self, other: &Self) -> bool {
        self == other || self.is_folder() && other.is_folder()
    }

    /// Whether both stamps are of one file that has not been written since, whoever owns it now.
    pub fn has_content_of(&self, other: &Self) -> bool {
        (self.inode, self.size, self.modified) == (other.inode, other.size, other.modified)
    }

    /// A stamp that equals no file's, if another write could leave this one as it is.
    pub fn distrusted_if_recent(self) -> Self {
        let inode = if self.is_recent() { 0 } else { self.inode };
        Self { inode, ..self }
    }

    /// Whether another write could still leave the same times, so that only a hash would show it.
    pub fn is_recent(&self) -> bool {
        let changed = UNIX_EPOCH + Duration::from_secs(self.changed.0.max(0) as u64);
        let changed = changed + Duration::from_nanos(self.changed.1 as u64);
        // A file system that keeps fractions of a second ticks with the kernel's clock.
        let tick = match self.changed.1 {
            0 => COARSEST_TICK,
            _ => Duration::from_millis(20),
        };
        SystemTime::now() < changed + tick
    }
}
