//! Restores what a workspace's last save replaced.

use std::path::PathBuf;

use skillhost_model::files::names_in;
use skillhost_shared::{Error, IoContext, Result};

use super::transaction::{Cleanup, Transaction};
use super::{FileVersion, MANIFEST, NotSaved, SaveManifest, SaveStep, SavedFile};
use crate::code::WorkspaceCode;
use crate::compare::digest_of;
use crate::folder::Folder;
use crate::store::{WorkspaceFolder, read_json};

/// A planned undo, as shown on the card.
#[derive(Debug)]
pub struct UndoPlan {
    /// The files to restore, and the new files to delete.
    pub files: Vec<SavedFile>,
    /// The files that stay, because they were edited after the save.
    pub not_restored: Vec<NotSaved>,
    slot: WorkspaceFolder,
    folder: PathBuf,
    steps: Vec<SaveStep>,
    made_folders: Vec<PathBuf>,
}

/// The numbers of a workspace's saves, oldest first.
pub(super) fn numbers(slot: &WorkspaceFolder) -> Result<Vec<u64>> {
    let names = names_in(&slot.saves())?;
    let mut numbers: Vec<_> = names.iter().flat_map(|name| name.parse()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

/// When the newest of them was made.
pub(crate) fn last_save(slot: &WorkspaceFolder) -> Option<jiff::Timestamp> {
    let folder = slot.saves().join(numbers(slot).ok()?.last()?.to_string());
    folder
        .join(MANIFEST)
        .metadata()
        .ok()?
        .modified()
        .ok()?
        .try_into()
        .ok()
}

impl WorkspaceFolder {
    /// How many of the workspace's saves have not been undone.
    pub fn save_count(&self) -> Result<usize> {
        numbers(self).map(|numbers| numbers.len())
    }
}

impl UndoPlan {
    /// Plans the undo of the newest save, and never of an earlier one. If nothing of that save can be restored, the
    /// plan has no files and only drops it, so that the next undo reaches the save before it.
    pub fn new(slot: &WorkspaceFolder) -> Result<Self> {
        super::recover_one(slot)?;
        let nothing_to_undo = |message: String| {
            let hint = "Nothing was changed. An undo never overwrites a later edit.";
            Error::new(WorkspaceCode::NothingToUndo, message, hint)
        };
        let no_save = || nothing_to_undo(format!("{} has no save to undo", slot.id));
        let mut earlier = numbers(slot)?;
        let folder = slot
            .saves()
            .join(earlier.pop().ok_or_else(no_save)?.to_string());
        let manifest: SaveManifest = read_json(&folder.join(MANIFEST))?.unwrap_or_default();
        let machine = Folder::machine().at("open", "/")?;
        let mut not_restored = Vec::new();
        let mut steps = Vec::new();
        for step in manifest.steps {
            let now = machine.stamp(&step.path);
            let is_absent = matches!(now, Ok(None));
            let permissions = now.ok().flatten().map(|found| found.permissions());
            let digest = digest_of(&machine, &step.path).ok();
            let is_at = |version: Option<FileVersion>| {
                version.map_or(is_absent, |known| digest == Some(known.digest))
            };
            if is_at(step.after) {
                // A mode that the user has set since stays.
                let own = permissions
                    .filter(|now| step.after.is_some_and(|saved| saved.permissions != *now));
                let with_own_mode = |version: FileVersion| FileVersion {
                    permissions: own.unwrap_or(version.permissions),
                    ..version
                };
                steps.push(SaveStep {
                    before: step.after.map(with_own_mode),
                    after: step.before.map(with_own_mode),
                    path: step.path,
                });
            } else if !is_at(step.before) {
                not_restored.push(NotSaved {
                    path: step.path.display().to_string(),
                    reason: "it has been changed since the save".to_owned(),
                });
            }
        }
        if steps.is_empty() && earlier.is_empty() {
            return Err(not_restored.first().map_or_else(no_save, |first| {
                nothing_to_undo(format!(
                    "every saved file has been changed since, such as {}",
                    first.path
                ))
            }));
        }
        let describe = |step: &SaveStep| step.describe(step.path.display().to_string(), &folder);
        Ok(Self {
            files: steps.iter().map(describe).collect(),
            made_folders: if steps.is_empty() {
                Vec::new()
            } else {
                manifest.made_folders
            },
            slot: slot.clone(),
            not_restored,
            folder,
            steps,
        })
    }

    /// The paths and hashes that the card stands for.
    pub fn binding(&self) -> serde_json::Value {
        serde_json::json!((self.folder.to_string_lossy(), &self.steps))
    }

    /// Restores all of the plan's files, or none if one has changed since the plan was made.
    pub fn undo(self) -> Result<()> {
        let emptied = self.made_folders.into_iter().collect();
        Transaction::prepare(&self.slot, self.steps, emptied)?.run(&self.folder, Cleanup::Discard)
    }
}
