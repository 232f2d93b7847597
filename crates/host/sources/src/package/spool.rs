//! The unlinked files through which contents pass between the host and the worker.

use std::fs::File;
use std::path::Path;

use skillhost_shared::{IoContext, Result};

/// A spool for about `expected_bytes`. A small one stays in memory where it can, so that making an
/// install durable does not write it to the disk as well.
pub fn create(tmp_folder: &Path, expected_bytes: u64) -> Result<File> {
    const MAX_IN_MEMORY: u64 = 16 << 20;
    let in_memory = (expected_bytes <= MAX_IN_MEMORY).then(in_memory).flatten();
    in_memory.map_or_else(
        || tempfile::tempfile_in(tmp_folder).at("make a file in", tmp_folder),
        Ok,
    )
}

#[cfg(target_os = "linux")]
fn in_memory() -> Option<File> {
    use nix::sys::memfd::{MFdFlags, memfd_create};
    memfd_create(c"skillhost-spool", MFdFlags::MFD_CLOEXEC)
        .ok()
        .map(File::from)
}

#[cfg(not(target_os = "linux"))]
fn in_memory() -> Option<File> {
    None
}
