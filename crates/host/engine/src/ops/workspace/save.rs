//! Saving a workspace's changes to the user's files.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::Result;
use skillhost_workspace::{NotSaved, SavePlan, SavedFile, Tree, WorkspaceRecord};

use super::kept::{find, inspect, record_files};
use super::save_card::{self, ShownChange};
use crate::approvals::ListedFiles;
use crate::call::Call;
use crate::caller::Caller;
use crate::card::{Card, CardKind, Phrase, count};
use crate::gate::{self, Binding, WriteFiles};
use crate::ops::paths::destination;
use crate::workspaces::{InUse, recount};

const LISTED_FOR_A_MODEL: usize = 200;
const UNTICKED: &str = "the person unticked it on the card";

/// What to save.
#[derive(Debug, Default)]
pub struct SaveRequest {
    /// Files and folders of the workspace. Empty means every change to its folder and inputs.
    pub paths: Vec<String>,
    /// A folder to put them in, in place of where they came from.
    pub to: Option<PathBuf>,
}

/// What a save did.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Saved {
    /// The workspace.
    pub workspace_id: WorkspaceId,
    /// The first files that were written or deleted.
    pub saved: Vec<SavedFile>,
    /// How many files were written or deleted in all.
    pub saved_count: usize,
    /// The first files that were skipped.
    pub not_saved: Vec<NotSaved>,
    /// How many files were skipped in all.
    pub not_saved_count: usize,
}

impl Saved {
    fn of(call: &Call, id: &WorkspaceId, plan: &SavePlan) -> Self {
        let listed = match call.caller {
            Caller::Model => LISTED_FOR_A_MODEL,
            Caller::Person => usize::MAX,
        };
        Self {
            workspace_id: id.clone(),
            saved: call.first_that_fit(2, plan.files.iter().take(listed).cloned()),
            saved_count: plan.files.len(),
            not_saved: call.first_that_fit(2, plan.not_saved.iter().take(listed).cloned()),
            not_saved_count: plan.not_saved.len(),
        }
    }
}

/// What a save would do.
#[derive(Debug, Serialize)]
pub struct SaveDiff {
    /// The workspace.
    pub workspace_id: WorkspaceId,
    /// The files that a save would write or delete.
    pub changes: Vec<ShownChange>,
    /// The files that a save would skip.
    pub not_saved: Vec<NotSaved>,
}

/// The files of a workspace that this host has open, or of one that it only reads.
enum Files {
    Open(InUse),
    Kept(Box<Tree>),
}

impl Files {
    /// A person can reach any workspace, and a model only its own open ones.
    fn find(call: &Call, id: &WorkspaceId) -> Result<(Self, WorkspaceRecord)> {
        match call.open_workspace(id)? {
            Some(workspace) => {
                let record = workspace.state().record.clone();
                Ok((Self::Open(workspace), record))
            }
            None if call.caller == Caller::Model => Err(call.not_open(id)),
            None => {
                let (slot, record) = find(call, id)?;
                Ok((Self::Kept(Box::new(inspect(call, &slot, &record)?)), record))
            }
        }
    }

    fn with<T>(&mut self, action: impl FnOnce(&mut Tree) -> Result<T>) -> Result<T> {
        match self {
            Self::Open(workspace) => action(&mut workspace.state().tree),
            Self::Kept(tree) => action(tree),
        }
    }

    fn plan(&mut self, call: &Call, request: &SaveRequest) -> Result<SavePlan> {
        let around = call.protected_places()?;
        let named = |path: &PathBuf| destination(call, path, &around);
        let to = request.to.as_ref().map(named).transpose()?;
        let here = call
            .places()
            .here
            .as_deref()
            .filter(|_| call.caller == Caller::Person);
        let request = skillhost_workspace::SaveRequest {
            paths: &request.paths,
            to: to.as_deref(),
            fallback: here,
        };
        self.with(|tree| tree.plan_save(&request, &around))
    }
}

struct SaveApproval<'a> {
    id: &'a WorkspaceId,
    record: &'a WorkspaceRecord,
    frozen: &'a SavePlan,
    listed: Arc<ListedFiles>,
}

impl gate::Plan for SaveApproval<'_> {
    type Effect = WriteFiles;

    fn card(&self, _: &Call) -> Result<Card> {
        let files = &self.frozen.files;
        let folder = save_card::common_folder(files);
        let title = Phrase::new(format!("Save {} to ", count(files.len(), "file")))
            .path(folder)
            .words("?");
        let skills = Vec::from_iter(self.record.skills.iter().map(ToString::to_string)).join(", ");
        let effect = format!(
            "Commands in a workspace for {skills} made these. For seven days, \
             `skillhost workspace undo {}` restores what this replaces.",
            self.id
        );
        let sections = save_card::sections(
            &ShownChange::all(files),
            ("Not saved", &self.frozen.not_saved),
            Some(effect),
        );
        Ok(Card::new(CardKind::Save, title, sections)
            .with_dangers([save_card::danger(folder, files)]))
    }

    fn binding(&self) -> Result<Binding> {
        Binding::of(&(self.id, self.frozen.binding()))
    }

    /// The frozen bytes cannot change, and each of the user's files is checked as it is replaced.
    fn recheck(&self, _: &Call) -> Result<Binding> {
        self.binding()
    }

    fn files(&self) -> Option<Arc<ListedFiles>> {
        Some(self.listed.clone())
    }
}

/// Saves files of a workspace, after a card that shows the very bytes. It always asks.
pub fn save(call: &Call, id: &WorkspaceId, request: &SaveRequest) -> Result<Saved> {
    let (mut files, record) = Files::find(call, id)?;
    let mut frozen = files.plan(call, request)?;
    if frozen.files.is_empty() {
        return Ok(Saved::of(call, id, &frozen));
    }
    let plan = SaveApproval {
        listed: ListedFiles::new(frozen.files.clone(), true),
        record: &record,
        frozen: &frozen,
        id,
    };
    let permit = gate::ask(call, &plan)?;
    let unticked = plan.listed.unticked();
    frozen.skip(&unticked, UNTICKED);
    let saved = Saved::of(call, id, &frozen);
    let listing = frozen.files.clone();
    let detail = json!({ "not_saved": saved.not_saved_count, "unticked": unticked.len() });
    record_files(call, "save", (id, &record), &listing, detail, || {
        let around = call.protected_places()?;
        permit.write(|writing| files.with(|tree| writing.save(tree, frozen, &around)))
    })?;
    if let Err(cause) = recount(call, &call.workspace_store().slot(id)) {
        tracing::warn!("the unsaved files of {id} could not be counted again: {cause}");
    }
    Ok(saved)
}

/// What saving every change of a workspace would do. Nothing is written.
pub fn diff(call: &Call, id: &WorkspaceId) -> Result<SaveDiff> {
    let frozen = Files::find(call, id)?
        .0
        .plan(call, &SaveRequest::default())?;
    Ok(SaveDiff {
        workspace_id: id.clone(),
        changes: ShownChange::all(&frozen.files),
        not_saved: frozen.not_saved.clone(),
    })
}
