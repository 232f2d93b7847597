//! Telling cheaply whether another process has changed a file.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use skillhost_model::files::if_found;
use skillhost_shared::{IoContext, Result};

/// The coarsest clock that a file system in common use has.
const CLOCK_STEP: Duration = Duration::from_secs(2);

/// A file's identity, length and time; nothing if there is no such file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp(Option<(u64, u64, SystemTime)>);

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let read =
            std::fs::metadata(path).and_then(|file| Ok((file.ino(), file.len(), file.modified()?)));
        if_found(read).map(Self).at("look at", path)
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    /// Whether a later write in place is sure to change it.
    pub(crate) fn has_settled(self) -> bool {
        self.0
            .is_none_or(|(.., modified)| modified.elapsed().is_ok_and(|age| age > CLOCK_STEP))
    }
}
