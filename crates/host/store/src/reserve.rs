//! Space that is set aside, so that skills can be removed from a full disk. Removing one first takes a little:
//! for its approval, its audit records and the registry's journal.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use rustix::fs::{FallocateFlags, fallocate};
use skillhost_model::settings::Places;

const FILE: &str = "reserve";
const BYTES: u64 = 1 << 20;
const SMALLEST_STEP: u64 = 4 << 10;
/// The unit in which a file's status counts its space.
const BLOCK_BYTES: u64 = 512;

/// The reserve's space is free for use while this lives.
#[must_use]
pub struct Released<'a>(&'a Places);

/// A failure here or in [`refill`] only leaves the disk as it would be with no reserve.
pub fn release(places: &Places) -> Released<'_> {
    let _ = open(places).and_then(|file| file.set_len(0));
    Released(places)
}

impl Drop for Released<'_> {
    fn drop(&mut self) {
        refill(self.0);
    }
}

/// Sets the space aside, or as much of it as is free. Nothing is written, so this takes no time.
pub fn refill(places: &Places) {
    let Ok(file) = open(places) else { return };
    if file
        .metadata()
        .is_ok_and(|status| status.blocks() * BLOCK_BYTES >= BYTES)
    {
        return;
    }
    let mut held = 0;
    let mut step = BYTES;
    while held < BYTES && step >= SMALLEST_STEP {
        if fallocate(&file, FallocateFlags::empty(), 0, held + step).is_ok() {
            held += step;
        }
        step /= 2;
    }
}

fn open(places: &Places) -> std::io::Result<File> {
    File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(places.state.join(FILE))
}
