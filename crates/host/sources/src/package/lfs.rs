//! Recognising the pointers that Git LFS leaves in place of a file's content.

use std::ops::RangeInclusive;

use skillhost_shared::{Error, Result};

use super::ReviewedSkill;
use crate::source::SourceCode;

const POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/v1\noid sha256:";
/// A pointer is three lines, of which only the size varies. No other file is read.
const POINTER_BYTES: RangeInclusive<u64> = 126..=145;

impl ReviewedSkill {
    /// Fails if one of its files is only a pointer, with which the skill would not work as it was written.
    pub fn refuse_lfs_pointers(&self) -> Result<()> {
        for file in self
            .files
            .iter()
            .filter(|file| POINTER_BYTES.contains(&file.size))
        {
            if self.read(&file.path)?.starts_with(POINTER_START) {
                return Err(Error::new(
                    SourceCode::LfsPointer,
                    format!(
                        "`{}` is a Git LFS pointer, and its content is not in the package",
                        file.path
                    ),
                    "Clone the repository, run `git lfs pull`, and install the skill from that folder.",
                ));
            }
        }
        Ok(())
    }
}
