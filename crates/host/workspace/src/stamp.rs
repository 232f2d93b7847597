//! Tells two states of a file apart without reading it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::sys::stat::FileStat;
use serde::{Deserialize, Serialize};

/// The coarsest clock of any file system that people use, which is FAT's.
const COARSEST_TICK: Duration = Duration::from_secs(2);

const TYPE_BITS: u32 = 0o170_000;

/// What `stat` says of an entry. It has no device number, because that can change at a restart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub inode: u64,
    pub size: u64,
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
    pub fn of(file: impl std::os::fd::AsFd) -> std::io::Result<Self> {
        Ok(Self::from(&nix::sys::stat::fstat(file)?))
    }

    pub fn is_file(&self) -> bool {
        self.mode & TYPE_BITS == 0o100_000
    }

    pub fn is_folder(&self) -> bool {
        self.mode & TYPE_BITS == 0o040_000
    }

    pub fn is_link(&self) -> bool {
        self.mode & TYPE_BITS == 0o120_000
    }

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

    /// Whether it is the same file and has not been written, whoever owns it now.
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
