//! How much a package may hold.

use serde::{Deserialize, Serialize};

/// The limits on an archive, on one skill and on its frontmatter. A value at a limit passes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageLimits {
    /// Entries in a package, folders included.
    pub archive_entries: u64,
    /// The expanded length of a package's files together.
    pub archive_bytes: u64,
    /// Files in one skill.
    pub skill_files: u64,
    /// Names in a path from the skill's root, the file's own included.
    pub skill_depth: u64,
    /// The length of one file of a skill.
    pub file_bytes: u64,
    /// The length of a skill's files together.
    pub skill_bytes: u64,
    /// An entry's length over its compressed length.
    pub compression_ratio: u64,
    /// Entries up to this length may have any ratio.
    pub ratio_exempt_bytes: u64,
    /// The length of the text between the two `---` lines.
    pub frontmatter_bytes: u64,
    /// Whether a hidden path, a backslash or a link anywhere refuses the package.
    pub plain_paths_only: bool,
}

impl PackageLimits {
    /// The `default` preset.
    pub const DEFAULT: Self = Self {
        archive_entries: 100_000,
        archive_bytes: 2 << 30,
        skill_files: 10_000,
        skill_depth: 16,
        file_bytes: 32 << 20,
        skill_bytes: 128 << 20,
        compression_ratio: 100,
        ratio_exempt_bytes: 1 << 20,
        frontmatter_bytes: 64 << 10,
        plain_paths_only: false,
    };

    /// The `strict` preset.
    pub const STRICT: Self = Self {
        archive_entries: 200,
        archive_bytes: 8 << 20,
        skill_files: 200,
        skill_depth: 7,
        file_bytes: 1 << 20,
        skill_bytes: 8 << 20,
        ratio_exempt_bytes: 0,
        plain_paths_only: true,
        ..Self::DEFAULT
    };

    /// How much of a `SKILL.md` settles its frontmatter, with room for the two `---` lines.
    pub fn head_bytes(&self) -> u64 {
        self.frontmatter_bytes.saturating_add(256)
    }
}
