//! What of a workspace's capacity is left for copies, counted as its sandbox counts.

use std::collections::HashSet;
use std::path::Path;

use skillhost_shared::{SkillFile, Stamp};

use crate::listing::Capacity;
use crate::tree::Tree;

const BLOCK_BYTES: u64 = 4096;
/// The folders and files that every workspace has, with those of a Git folder.
const OWN_ENTRIES: u64 = 32;
/// One part in this many is kept for what sizes do not show, such as the blocks of large folders.
const SPARE_PARTS: u64 = 32;

fn in_blocks(size: u64) -> u64 {
    size.div_ceil(BLOCK_BYTES)
        .max(1)
        .saturating_mul(BLOCK_BYTES)
}

/// What a copy of an entry takes on disk.
pub(crate) fn disk_bytes(stamp: &Stamp) -> u64 {
    in_blocks(if stamp.is_file() { stamp.size } else { 0 })
}

impl Tree {
    /// The bytes that are left beside the copies of the sources and the skills.
    pub(crate) fn room_left(&self) -> u64 {
        let copies = self.baseline.pairs.values().map(|pair| &pair.inside);
        let skills = self.baseline.settled.values().map(|(stamp, _)| stamp);
        let used = copies.chain(skills).map(disk_bytes).sum();
        self.capacity.for_copies().bytes.saturating_sub(used)
    }
}

impl Capacity {
    /// What is left beside the workspace's own entries.
    #[must_use]
    pub fn for_copies(self) -> Self {
        self.less(
            OWN_ENTRIES,
            OWN_ENTRIES * BLOCK_BYTES + self.bytes / SPARE_PARTS,
        )
    }

    /// What is left beside the copy of a skill with these `files`.
    #[must_use]
    pub fn beside_skill(self, files: &[SkillFile]) -> Self {
        let paths = files.iter().map(|file| Path::new(file.path.as_str()));
        let folders: HashSet<_> = paths.flat_map(|path| path.ancestors().skip(1)).collect();
        let folders = folders.len() as u64;
        let bytes: u64 = files.iter().map(|file| in_blocks(file.size)).sum();
        self.less(files.len() as u64 + folders, bytes + folders * BLOCK_BYTES)
    }

    fn less(self, files: u64, bytes: u64) -> Self {
        Self {
            files: self.files.saturating_sub(files),
            bytes: self.bytes.saturating_sub(bytes),
        }
    }
}
