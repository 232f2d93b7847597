//! What ends a workspace, and what is kept of it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::{IoContext, Result};
use skillhost_workspace::{
    ChangedFile, Tree, WorkspaceEnd, WorkspaceFolder, WorkspaceLock, WorkspaceRecord,
};

use super::{Workspace, lock};
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::wording::Hint;

pub(super) const HOST_ENDED: &str = "its host ended";

/// How soon a workspace with no call notices that a skill was disabled in another host.
const WATCH_EVERY: Duration = Duration::from_millis(200);
/// A younger folder with no record may be one that another host is about to claim.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
const LISTED_UNSAVED: usize = 100;

/// A workspace that has ended.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Closed {
    /// The workspace's id.
    pub workspace_id: WorkspaceId,
    /// The first files that are not saved. They are kept for seven days.
    pub unsaved: Vec<ChangedFile>,
    /// How many files are unsaved in all.
    pub unsaved_count: usize,
    /// How to recover the unsaved files.
    pub next_steps: Vec<String>,
}

impl Closed {
    pub(crate) fn new(call: &Call, id: &WorkspaceId, mut unsaved: Vec<ChangedFile>) -> Self {
        let unsaved_count = unsaved.len();
        unsaved.truncate(LISTED_UNSAVED);
        Self {
            next_steps: Vec::from_iter(
                (unsaved_count > 0).then(|| call.hint(Hint::ResumeWorkspace(id))),
            ),
            workspace_id: id.clone(),
            unsaved: call.first_that_fit(1, unsaved),
            unsaved_count,
        }
    }
}

impl Workspace {
    /// Starts the thread that ends it when it should end.
    pub(super) fn watch(self: &Arc<Self>) -> Result<()> {
        let workspace = self.clone();
        let watch = move || {
            loop {
                let _ = workspace
                    .call
                    .wait(async { tokio::time::sleep(WATCH_EVERY).await });
                if let Some(reason) = workspace.reason_to_end() {
                    return drop(workspace.end(&reason));
                }
            }
        };
        std::thread::Builder::new()
            .spawn(watch)
            .map(drop)
            .doing("start a thread")
    }

    /// Why the workspace must end, if it must.
    pub(super) fn reason_to_end(&self) -> Option<String> {
        let call = &self.call;
        if call.cancel.is_cancelled() {
            let is_default_task = call.task.snapshot.is_none();
            let reason = if is_default_task {
                HOST_ENDED
            } else {
                "its task ended"
            };
            return Some(
                self.reason_ended
                    .get()
                    .map_or(reason, String::as_str)
                    .to_owned(),
            );
        }
        if self.slot.is_stop_requested() {
            return Some("the person stopped it".to_owned());
        }
        let grants = self.grants();
        if grants
            .switch
            .is_some_and(|granted| granted != call.switch().position())
        {
            return Some("the execution switch was moved".to_owned());
        }
        let idle_seconds = call.limits().workspace_idle_seconds;
        let (calls, last_call) = *lock(&self.activity);
        if calls == 0 && last_call.elapsed().as_secs() >= idle_seconds {
            return Some(format!("it had no call for {idle_seconds} s"));
        }
        let granted = || grants.skills.iter().map(|one| &one.skill);
        let ids = granted().map(|skill| skill.id.clone()).collect();
        match call
            .registry()
            .call(|reply| RegistryMessage::ByIds(ids, reply))
        {
            Ok(found) => granted().zip(found).find_map(|(granted, now)| {
                let is_same = now.is_some_and(|(now, _)| {
                    now.enabled_at == granted.enabled_at
                        && now.version.digest == granted.version.digest
                });
                (!is_same)
                    .then(|| format!("{} was disabled, replaced or removed", granted.key.name))
            }),
            Err(cause) => Some(format!("its skills could not be checked ({cause})")),
        }
    }

    /// Stops the workspace's commands and refuses new ones, without waiting.
    pub(super) fn cancel(&self, reason: &str) {
        // Under this lock, so that no thread starts after the ending has collected them.
        let _threads = lock(&self.threads);
        self.reason_ended.get_or_init(|| reason.to_owned());
        self.call.cancel.cancel();
    }

    /// Ends the workspace's processes and grants, and keeps what is unsaved. A second call waits
    /// for the first.
    pub fn end(&self, reason: &str) -> Result<Closed> {
        self.cancel(reason);
        self.closed.get_or_init(|| self.shut_down()).clone()
    }

    fn shut_down(&self) -> Result<Closed> {
        let ending = self.state().shell.take().map(|shell| shell.sandbox().end());
        let threads = std::mem::take(&mut *lock(&self.threads));
        threads.into_iter().for_each(|thread| _ = thread.recv());
        if !self.call.is_long_lived() {
            self.call.workspaces().stop_compiling();
        }
        let reason = self.reason_ended.get().map_or("", String::as_str);
        let state = &mut *self.state();
        state.packages = Default::default();
        let unsaved = match state.claim.take() {
            Some(claim) if claim.slot.record() == Ok(None) => claim.remove().map(|()| Vec::new()),
            Some(claim) => settle(&claim, &mut state.record, &mut state.tree, reason),
            None => Ok(Vec::new()),
        };
        self.call.workspaces().remove(self.id());
        let detail = json!({
            "workspace": self.id(), "reason": reason, "unsaved": unsaved.as_ref().map(Vec::len).ok(),
            "cleanup_confirmed": ending.is_none_or(|ending| ending.cleanup_confirmed),
        });
        if let Err(cause) = self.call.audit(ActorName::Exec, "workspace_end", detail) {
            tracing::warn!("a workspace ended without a record: {cause}");
        }
        Ok(Closed::new(&self.call, self.id(), unsaved?))
    }
}

/// Records what an ended workspace has unsaved, and frees its disk space if that is nothing.
fn settle(
    claim: &WorkspaceLock,
    record: &mut WorkspaceRecord,
    tree: &mut Tree,
    reason: &str,
) -> Result<Vec<ChangedFile>> {
    let unsaved = tree.unsaved()?;
    let ended = record.ended.get_or_insert_with(|| WorkspaceEnd {
        at: Timestamp::now(),
        because: reason.to_owned(),
        unsaved: 0,
    });
    ended.unsaved = unsaved.len() as u64;
    // On a full disk this fails, and a later look finds the same again.
    if let Err(cause) = claim.write(record) {
        tracing::warn!("the end of {} is not recorded yet: {cause}", claim.slot.id);
    }
    match unsaved.is_empty() {
        true => claim.remove_files()?,
        false => claim.remove_scratch()?,
    }
    Ok(unsaved)
}

/// Brings the record of a workspace that nobody has open up to date with its files.
pub(crate) fn recount(call: &Call, slot: &WorkspaceFolder) -> Result<()> {
    let Some(claim) = slot.try_claim()? else {
        return Ok(());
    };
    let Some(mut record) = slot.record()? else {
        return Ok(());
    };
    let around = call.protected_places()?;
    let mut tree = Tree::inspect(&claim.slot, &record.sources, &around, call.capacity())?;
    settle(&claim, &mut record, &mut tree, HOST_ENDED).map(drop)
}

/// Ends the workspaces of hosts that died, removes those whose time is up, and gives the rest.
pub(crate) fn clean_up(call: &Call) -> Result<Vec<(WorkspaceFolder, WorkspaceRecord)>> {
    let mut kept = Vec::new();
    for slot in call.workspace_store().slots()? {
        match clean_up_one(call, &slot) {
            Ok(record) => kept.extend(record.map(|record| (slot, record))),
            Err(cause) => tracing::warn!("{} is skipped: {cause}. {}", slot.id, cause.hint()),
        }
    }
    kept.sort_by_key(|(_, record)| std::cmp::Reverse(record.opened_at));
    Ok(kept)
}

fn clean_up_one(call: &Call, slot: &WorkspaceFolder) -> Result<Option<WorkspaceRecord>> {
    let is_over = |record: &Option<WorkspaceRecord>| match record {
        None => slot.age().is_some_and(|age| age > ABANDONED_AFTER),
        Some(record) => slot
            .kept_until(record)
            .is_some_and(|until| until < Timestamp::now()),
    };
    let record = slot.record()?;
    if is_over(&record) {
        // Another host may have resumed it in between.
        if let Some(claim) = slot
            .try_claim()?
            .filter(|_| slot.record().is_ok_and(|now| is_over(&now)))
        {
            claim.remove()?;
        }
    } else if record.as_ref().is_some_and(|record| record.ended.is_none()) {
        if let Err(cause) = recount(call, slot) {
            tracing::warn!(
                "the unsaved files of {} could not be counted: {cause}",
                slot.id
            );
        }
    } else {
        return Ok(record);
    }
    slot.record()
}
