//! Following and stopping a workspace from outside, whichever process has it open.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::{Error, Result};
use skillhost_workspace::{UnsavedFile, WorkspaceFolder, WorkspaceRecord};

use super::kept::{find, inspect};
use crate::call::Call;
use crate::workspaces::recount;

/// Longer than a keeper takes to end a workspace's processes.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);
const STOP_POLL: Duration = Duration::from_millis(10);

/// What is known of a workspace without reading its files.
pub struct WatchedWorkspace {
    /// The workspace's folder in the state.
    pub slot: WorkspaceFolder,
    /// The workspace's record.
    pub record: WorkspaceRecord,
    /// Whether a process has the workspace open.
    pub is_open: bool,
    /// How many of the workspace's saves can be undone.
    pub saves: usize,
    /// When the workspace is removed, if it has ended.
    pub kept_until: Option<Timestamp>,
}

/// How the workspace `id` stands now.
pub fn watch(call: &Call, id: &WorkspaceId) -> Result<WatchedWorkspace> {
    let (slot, mut record) = find(call, id)?;
    let is_open = record.ended.is_none() && slot.is_open()?;
    if record.ended.is_none() && !is_open {
        // Its host has died, or has just recorded the end.
        recount(call, &slot)?;
        record = find(call, id)?.1;
    }
    Ok(WatchedWorkspace {
        saves: slot.save_count()?,
        kept_until: slot.kept_until(&record),
        is_open,
        record,
        slot,
    })
}

/// The files that would be lost with the workspace. Finding them takes a walk of all its files.
pub fn unsaved_files(call: &Call, id: &WorkspaceId) -> Result<Vec<UnsavedFile>> {
    let (slot, record) = find(call, id)?;
    // An ended workspace with nothing unsaved has no files any more.
    if !slot.root().exists() {
        return Ok(Vec::new());
    }
    inspect(call, &slot, &record)?.unsaved_files()
}

/// Ends a workspace's processes and grants, and waits for that. What is unsaved is kept.
/// The host may have seen the request already, so cancelling the call only ends the wait.
pub fn stop(call: &Call, id: &WorkspaceId) -> Result<()> {
    let (slot, _) = find(call, id)?;
    slot.request_stop()?;
    if let Err(cause) = call.audit(
        ActorName::Exec,
        "workspace_stop",
        json!({ "workspace": id }),
    ) {
        tracing::warn!("stopping goes ahead without a record: {cause}");
    }
    let deadline = Instant::now() + STOP_TIMEOUT;
    while slot.is_open()? {
        if Instant::now() > deadline || call.cancel.is_cancelled() {
            return Err(Error::new(
                Code::Busy,
                format!("{id} is still open, since its host does not answer"),
                "It stops as soon as the client that started it is resumed or ended.",
            ));
        }
        std::thread::sleep(STOP_POLL);
    }
    Ok(())
}
