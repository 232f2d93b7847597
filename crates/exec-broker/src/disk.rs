//! Measures a sandbox's folder, where no file system of its own bounds it.

use std::collections::HashSet;
use std::time::Instant;

use nix::sys::stat::Mode;
use skillhost_shared::confine::walk::{Step, walk};

use crate::family::TICK;
use crate::root::Root;

/// What an entry costs at least, so that empty files are bounded too.
pub const ENTRY_BYTES: u64 = 4096;
/// The unit of `st_blocks`.
pub const BLOCK_BYTES: u64 = 512;
/// Measuring takes at most one part in this many of the keeper's time.
const REST: u32 = 4;
/// A script that changes a folder's mode can make one walk fail, but only one that hides makes them all fail.
const MAX_BLIND_WALKS: u32 = 5;

pub struct DiskGauge {
    limit: u64,
    due: Instant,
    blind_walks: u32,
}

impl DiskGauge {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            due: Instant::now(),
            blind_walks: 0,
        }
    }

    /// Notes that the run starts now.
    pub fn begin(&mut self) {
        self.due = Instant::now() + TICK;
    }

    /// Measures, if that is due. `unnamed` gives the size of the files that are open but deleted.
    pub fn is_over(&mut self, root: &Root, unnamed: impl FnOnce() -> u64) -> bool {
        let started = Instant::now();
        if started < self.due {
            return false;
        }
        let (mut used, mut linked) = (unnamed(), HashSet::new());
        let walked = walk(root.folder(), |entry| {
            if entry.is_folder() {
                entry.unlock(Mode::S_IRUSR | Mode::S_IXUSR);
            }
            let is_counted =
                entry.is_file() && entry.stat.st_nlink > 1 && !linked.insert(entry.stat.st_ino);
            used += ENTRY_BYTES.max(if is_counted {
                0
            } else {
                entry.stat.st_blocks as u64 * BLOCK_BYTES
            });
            if entry.is_too_deep() {
                used = u64::MAX;
            }
            Ok(if used > self.limit {
                Step::Stop
            } else {
                Step::Enter
            })
        });
        self.blind_walks = if walked.is_ok() {
            0
        } else {
            self.blind_walks + 1
        };
        self.due = Instant::now() + TICK.max(started.elapsed() * REST);
        used > self.limit || self.blind_walks >= MAX_BLIND_WALKS
    }
}
