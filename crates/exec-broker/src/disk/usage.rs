//! Two ways to learn what a folder holds: an exact walk, and the growth of its file system.

use std::collections::HashSet;
use std::os::fd::AsFd;

use nix::sys::stat::Mode;
use nix::sys::statvfs::fstatvfs;
use skillhost_shared::confine::walk::{WalkStep, walk};
use skillhost_shared::protocol::exec::Resource;

/// What an entry costs at least, so that empty files are bounded too.
pub const ENTRY_BYTES: u64 = 4096;
/// The unit of `st_blocks`.
pub const BLOCK_BYTES: u64 = 512;

/// An amount of disk.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub bytes: u64,
    pub entries: u64,
}

impl Usage {
    /// Combines the two parts of each separately.
    pub fn with(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            bytes: combine(self.bytes, other.bytes),
            entries: combine(self.entries, other.entries),
        }
    }

    /// The resource whose usage is over `limit`, if any.
    pub fn over(self, limit: Self) -> Option<Resource> {
        if self.bytes > limit.bytes {
            return Some(Resource::Disk);
        }
        (self.entries > limit.entries).then_some(Resource::Files)
    }

    /// What is in use on the whole file system of `folder`.
    #[allow(
        clippy::useless_conversion,
        reason = "the counts are narrower on macOS"
    )]
    pub fn of_file_system(folder: impl AsFd) -> Option<Self> {
        let found = fstatvfs(folder).ok()?;
        let blocks = u64::from(found.blocks().saturating_sub(found.blocks_free()));
        Some(Self {
            bytes: blocks.saturating_mul(found.fragment_size()),
            entries: found.files().saturating_sub(found.files_free()).into(),
        })
    }
}

/// What a walk found.
pub struct Measured {
    pub used: Usage,
    /// A folder was too deep to enter.
    pub is_too_deep: bool,
    /// The walk failed before its end.
    pub has_failed: bool,
}

/// Adds up what is below `folder`, for as long as `goes_on` is true of the sum.
pub fn measure(
    folder: impl AsFd,
    unnamed_bytes: u64,
    mut goes_on: impl FnMut(Usage) -> bool,
) -> Measured {
    let mut used = Usage {
        bytes: unnamed_bytes,
        entries: 0,
    };
    let mut linked = HashSet::new();
    let mut is_too_deep = false;
    let walked = walk(folder, |entry| {
        if entry.is_folder() {
            entry.unlock(Mode::S_IRUSR | Mode::S_IXUSR);
        }
        let is_counted =
            entry.is_file() && entry.stat.st_nlink > 1 && !linked.insert(entry.stat.st_ino);
        let blocks = if is_counted {
            0
        } else {
            entry.stat.st_blocks as u64
        };
        used.bytes += ENTRY_BYTES.max(blocks * BLOCK_BYTES);
        used.entries += 1;
        is_too_deep |= entry.is_too_deep();
        Ok(if goes_on(used) {
            WalkStep::Enter
        } else {
            WalkStep::Stop
        })
    });
    Measured {
        used,
        is_too_deep,
        has_failed: walked.is_err(),
    }
}
