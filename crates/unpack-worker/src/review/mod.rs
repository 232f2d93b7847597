//! Reviews a skill's files.

mod binary;

use skillhost_shared::protocol::unpack::{Review, SpooledFile};
use skillhost_shared::{EntryPath, Result};

pub use self::binary::archive_format;

pub struct Reviewer;

impl Reviewer {
    pub fn new() -> Self {
        Self
    }

    pub fn review(&self, _: &[SpooledFile], _: impl Fn(&SpooledFile) -> Result<Vec<u8>>) -> Result<Review> {
        Ok(Review::default())
    }
}

fn extension(path: &EntryPath) -> String {
    path.file_name().rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).unwrap_or_default()
}
