//! A folder among the workspaces for one operation of a run, which is not a workspace itself.

use skillhost_shared::Result;

use crate::store::{WorkspaceFolder, WorkspaceLock, WorkspaceStore};

/// A temporary folder, removed on drop. It has no record, so one that a crash leaves is swept.
pub struct Scratch {
    pub(crate) slot: WorkspaceFolder,
    claim: Option<WorkspaceLock>,
}

impl Scratch {
    /// Makes one on `store`.
    pub fn new(store: &WorkspaceStore) -> Result<Self> {
        let claim = store.create()?;
        Ok(Self {
            slot: claim.slot.clone(),
            claim: Some(claim),
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(Err(cause)) = self.claim.take().map(WorkspaceLock::remove) {
            tracing::warn!("{} is not removed yet: {cause}", self.slot.id);
        }
    }
}
