//! The workspaces on disk, whichever host has them: listing, undoing a save, and removing.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::{Error, Result, SkillName};
use skillhost_workspace::{
    ChangedFile, NotSaved, SavedFile, Tree, UndoPlan, WorkspaceFolder, WorkspaceLock,
    WorkspaceRecord,
};

use super::save_card::{self, ShownChange};
use crate::approvals::ListedFiles;
use crate::call::Call;
use crate::card::{Block, Card, CardKind, Danger, Gravity, Phrase, Section, count, shell_word};
use crate::gate::{self, Binding, WriteFiles};
use crate::ops::runs::{RecordedEnd, recorded, workspace_summary};
use crate::workspaces::{clean_up, unknown};

const NAMED_IN_HISTORY: usize = 1000;
const NAMED_IN_AUDIT: usize = 10;
const NAMED_ON_CARD: usize = 100;
const LISTED_FOR_A_MODEL: usize = 10;

/// A workspace, open or ended.
#[derive(Debug, Serialize)]
pub struct ListedWorkspace {
    /// The workspace's id.
    pub workspace_id: WorkspaceId,
    /// `open` or `ended`.
    pub state: &'static str,
    /// The workspace's skills.
    pub skills: Vec<SkillName>,
    /// The workspace's folder.
    pub folder: Option<PathBuf>,
    /// How many files are unsaved. That of an open one is not known.
    pub unsaved: Option<u64>,
    /// How many of the workspace's saves can be undone.
    pub saves: usize,
    /// When the workspace was first opened.
    pub opened_at: Timestamp,
    /// When the workspace is removed, if it has ended.
    pub kept_until: Option<Timestamp>,
}

impl ListedWorkspace {
    /// Whether a process has the workspace open.
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }
}

/// An ended workspace whose work can be resumed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Unsaved {
    workspace_id: WorkspaceId,
    skills: Vec<SkillName>,
    folder: Option<PathBuf>,
    unsaved_files: u64,
}

/// What an undo did.
#[derive(Debug, Serialize)]
pub struct Undone {
    /// The workspace.
    pub workspace_id: WorkspaceId,
    /// The files that are as before the save again.
    pub restored: Vec<SavedFile>,
    /// The files that have been edited since, and stay.
    pub not_restored: Vec<NotSaved>,
}

/// A workspace that was removed.
#[derive(Debug, Serialize)]
pub struct RemovedWorkspace {
    /// The removed workspace's id.
    pub removed: WorkspaceId,
    /// The unsaved files that went with it.
    pub unsaved: Vec<ChangedFile>,
}

pub(super) fn find(call: &Call, id: &WorkspaceId) -> Result<(WorkspaceFolder, WorkspaceRecord)> {
    let slot = call.workspace_store().slot(id);
    let record = slot.record()?.ok_or_else(|| unknown(call, id))?;
    Ok((slot, record))
}

pub(super) fn inspect(
    call: &Call,
    slot: &WorkspaceFolder,
    record: &WorkspaceRecord,
) -> Result<Tree> {
    Tree::inspect(
        slot,
        &record.sources,
        &call.protected_places()?,
        call.capacity(),
    )
}

/// The id of every workspace.
pub fn ids(call: &Call) -> Result<Vec<WorkspaceId>> {
    Ok(call
        .workspace_store()
        .slots()?
        .into_iter()
        .map(|slot| slot.id)
        .collect())
}

/// Every workspace, newest first.
pub fn list(call: &Call) -> Result<Vec<ListedWorkspace>> {
    let listed = clean_up(call)?.into_iter().map(|(slot, record)| {
        Ok(ListedWorkspace {
            state: if record.ended.is_none() && slot.is_open()? {
                "open"
            } else {
                "ended"
            },
            folder: record.folder().map(Into::into),
            unsaved: record.ended.as_ref().map(|ended| ended.unsaved),
            kept_until: slot.kept_until(&record),
            saves: slot.save_count()?,
            opened_at: record.opened_at,
            skills: record.skills,
            workspace_id: slot.id,
        })
    });
    listed.collect()
}

/// The newest ended workspaces of this project that have unsaved files.
pub fn unsaved_here(call: &Call) -> Result<Vec<Unsaved>> {
    let project = call.places().project_or_here();
    let own = clean_up(call)?
        .into_iter()
        .filter(|(_, record)| record.project == project);
    let unsaved = own.filter_map(|(slot, record)| {
        Some(Unsaved {
            unsaved_files: Some(record.ended.as_ref()?.unsaved).filter(|count| *count > 0)?,
            folder: record.folder().map(Into::into),
            skills: record.skills,
            workspace_id: slot.id,
        })
    });
    Ok(unsaved.take(LISTED_FOR_A_MODEL).collect())
}

/// Does `write`, which changes `files`, between its entries in the history and the audit log.
pub(super) fn record_files(
    call: &Call,
    what: &str,
    (id, record): (&WorkspaceId, &WorkspaceRecord),
    files: &[SavedFile],
    mut intent: Value,
    write: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let lines = files
        .iter()
        .map(|file| format!("{} {}", file.change, file.to.display()));
    let lines: Vec<_> = lines.take(NAMED_IN_HISTORY).collect();
    let skill = record
        .skills
        .first()
        .ok_or_else(|| Error::internal("a workspace has no skill"))?;
    let args: Vec<_> = lines.iter().map(String::as_str).collect();
    let summary = workspace_summary(call, id, (skill, record.first_digest), what, &args)?;
    intent["workspace"] = json!(id);
    intent["run"] = json!(summary.run_id);
    intent["files"] = json!(files.len());
    intent["first"] = json!(lines[..lines.len().min(NAMED_IN_AUDIT)]);
    recorded(
        call,
        &format!("workspace_{what}"),
        intent,
        &summary,
        write,
        |()| RecordedEnd {
            detail: json!({ "run": summary.run_id }),
            outcome: None,
        },
    )
}

impl gate::Plan for UndoPlan {
    type Effect = WriteFiles;

    fn card(&self, _: &Call) -> Result<Card> {
        let skipped = ("Stays", &*self.not_restored);
        if self.files.is_empty() {
            let title = Phrase::new("Skip the last save, which has nothing left to restore?");
            let effect = "No file changes, and what that save replaced is no longer kept. \
                          The next undo takes back the save before it.";
            let sections = save_card::sections(&[], skipped, Some(effect.into()));
            return Ok(Card::new(CardKind::Undo, title, sections));
        }
        let folder = save_card::common_folder(&self.files);
        let title = Phrase::new(format!(
            "Undo a save of {} in ",
            count(self.files.len(), "file")
        ))
        .path(folder)
        .words("?");
        let effect =
            "These files become as they were before the save. The saved versions are not kept.";
        let sections =
            save_card::sections(&ShownChange::all(&self.files), skipped, Some(effect.into()));
        let loss =
            Phrase::new("The saved versions are not kept. ").text(save_card::totals(&self.files));
        Ok(Card::new(CardKind::Undo, title, sections)
            .with_dangers([Danger::new(Gravity::Exposure, loss)]))
    }

    fn binding(&self) -> Result<Binding> {
        Binding::of(&UndoPlan::binding(self))
    }

    /// Each of the user's files is checked as it is replaced.
    fn recheck(&self, _: &Call) -> Result<Binding> {
        gate::Plan::binding(self)
    }

    fn files(&self) -> Option<Arc<ListedFiles>> {
        Some(ListedFiles::new(self.files.clone(), false))
    }
}

/// Restores what the last save of a workspace replaced, except over a later edit.
pub fn undo(call: &Call, id: &WorkspaceId) -> Result<Undone> {
    let (slot, record) = find(call, id)?;
    let plan = UndoPlan::new(&slot)?;
    let permit = gate::ask(call, &plan)?;
    let undone = Undone {
        workspace_id: id.clone(),
        restored: plan.files.clone(),
        not_restored: plan.not_restored.clone(),
    };
    let detail = json!({ "not_restored": undone.not_restored.len() });
    record_files(
        call,
        "undo",
        (id, &record),
        &undone.restored,
        detail,
        || permit.write(|writing| writing.undo(plan)),
    )?;
    Ok(undone)
}

struct Removal<'a> {
    claim: &'a WorkspaceLock,
    /// A damaged workspace has none.
    record: Option<&'a WorkspaceRecord>,
    unsaved: &'a Result<Vec<ChangedFile>>,
}

impl gate::Plan for Removal<'_> {
    type Effect = WriteFiles;

    fn card(&self, _: &Call) -> Result<Card> {
        let mut blocks = Vec::new();
        if let Some(record) = self.record {
            blocks.extend(Block::list("Skills", &record.skills));
            blocks.extend(record.sources.iter().map(|source| {
                let label = if source.is_input { "Input" } else { "Folder" };
                Block::fact(label, shell_word(&source.path.to_string_lossy()))
            }));
        }
        match self.unsaved {
            Ok(unsaved) if unsaved.is_empty() => blocks.push(Block::fact("Unsaved", "nothing")),
            Ok(unsaved) => {
                blocks.push(Block::Warning(format!(
                    "{} will be lost.",
                    count(unsaved.len(), "unsaved file")
                )));
                let line =
                    |file: &ChangedFile| format!("{} ({})", shell_word(&file.path), file.change);
                blocks.extend(
                    unsaved
                        .iter()
                        .take(NAMED_ON_CARD)
                        .map(|file| Block::fact("Unsaved", line(file))),
                );
                let more = unsaved.len().saturating_sub(NAMED_ON_CARD);
                blocks.extend((more > 0).then(|| Block::fact("Unsaved", format!("{more} more"))));
            }
            Err(cause) => blocks.push(Block::Warning(format!(
                "It may have unsaved files, which will be lost: {cause}."
            ))),
        }
        let saves = match self.claim.slot.save_count()? {
            0 => String::new(),
            saves => format!("Its {} can no longer be undone. ", count(saves, "save")),
        };
        let effect = Block::fact("Effect", format!("{saves}Your own files do not change."));
        let title = format!("Remove the workspace {}?", self.claim.slot.id);
        Ok(Card::new(
            CardKind::RemoveWorkspace,
            title,
            vec![Section::arranged(vec![effect], blocks)],
        ))
    }

    fn binding(&self) -> Result<Binding> {
        Binding::of(&(&self.claim.slot.id, self.claim.slot.save_count()?))
    }

    /// The claim keeps any command from changing its files.
    fn recheck(&self, _: &Call) -> Result<Binding> {
        self.binding()
    }
}

/// Removes an ended workspace, with its unsaved files.
pub fn remove(call: &Call, id: &WorkspaceId) -> Result<RemovedWorkspace> {
    // A workspace may be what has filled the disk, and the approval needs a little room.
    let _space = skillhost_store::reserve::release(call.places());
    if !ids(call)?.contains(id) {
        return Err(unknown(call, id));
    }
    let claim = call.workspace_store().slot(id).claim()?;
    let found = find(call, id);
    let unsaved = found
        .clone()
        .and_then(|(slot, record)| inspect(call, &slot, &record)?.unsaved());
    let removal = Removal {
        claim: &claim,
        record: found.as_ref().ok().map(|(_, record)| record),
        unsaved: &unsaved,
    };
    let permit = gate::ask(call, &removal)?;
    let unsaved = unsaved.unwrap_or_default();
    let intent = json!({ "workspace": id, "unsaved": unsaved.len() });
    let remove = || permit.write(|_| claim.remove());
    call.audited(
        ActorName::Exec,
        "workspace_remove",
        vec![intent],
        remove,
        |()| json!({}),
    )?;
    Ok(RemovedWorkspace {
        removed: id.clone(),
        unsaved,
    })
}
