//! A folder among the workspaces for one operation of a run, which is not a workspace itself.

use skillhost_shared::Result;

use crate::shelf::{Claim, Shelf, Slot};

/// Dropping it removes the folder. It has no record, so one that a crash leaves is swept.
pub struct Scratch {
    pub(crate) slot: Slot,
    claim: Option<Claim>,
}

impl Scratch {
    /// Makes one on `shelf`.
    pub fn new(shelf: &Shelf) -> Result<Self> {
        let claim = shelf.create()?;
        Ok(Self {
            slot: claim.slot.clone(),
            claim: Some(claim),
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(Err(cause)) = self.claim.take().map(Claim::remove) {
            tracing::warn!("{} is not removed yet: {cause}", self.slot.id);
        }
    }
}
