//! Writes a workspace's changes to the user's files, and takes them back.

mod export;
mod guard;
mod plan;
mod transaction;
mod undo;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_shared::Digest;

pub use self::export::{ExportPlan, ExportRequest};
pub use self::guard::{Guard, WriteVerdict};
pub use self::plan::{SavePlan, SaveRequest};
pub use self::transaction::recover;
pub(crate) use self::transaction::recover_one;
pub use self::undo::UndoPlan;
pub(crate) use self::undo::last_save;
use crate::changes::ChangeKind;

/// One state of a file of the user's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileVersion {
    pub digest: Digest,
    pub permissions: u32,
}

/// What a save does to one file. It has `before` or `after`, or both.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SaveStep {
    /// The real path.
    pub path: PathBuf,
    pub before: Option<FileVersion>,
    pub after: Option<FileVersion>,
}

/// The record of a save, kept in the save's folder beside each version's bytes.
#[derive(Debug, Default, Serialize, Deserialize)]
struct SaveManifest {
    steps: Vec<SaveStep>,
    /// The folders that the save made, parents first.
    made_folders: Vec<PathBuf>,
}

const MANIFEST: &str = "save.json";

/// The file in a save's folder with the bytes of `version`.
fn bytes_of(folder: &Path, version: &FileVersion) -> PathBuf {
    folder.join(version.digest.to_string())
}

/// A file that a save or an undo writes or deletes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SavedFile {
    /// The file's path in the workspace. For an undo, the real path.
    pub path: String,
    /// What happens to the file at `to`.
    pub change: ChangeKind,
    /// The real path that is written or deleted.
    pub to: PathBuf,
    /// The file that `to` goes beside, because that one differs from what the workspace began with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beside: Option<PathBuf>,
    /// Why the person should check this file closely.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<&'static str>,
    /// A private copy of what is there now.
    #[serde(skip)]
    pub before: Option<PathBuf>,
    /// A private copy of what is written, which no command can reach.
    #[serde(skip)]
    pub after: Option<PathBuf>,
}

/// A file that a save or an undo skips.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct NotSaved {
    /// The file's path in the workspace. For an undo, the real path.
    pub path: String,
    /// Why the file was skipped.
    pub reason: String,
}

impl SaveStep {
    /// The step as shown to the caller. `folder` has the bytes of its versions.
    fn describe(&self, path: String, folder: &Path) -> SavedFile {
        SavedFile {
            change: match (self.before, self.after) {
                (None, _) => ChangeKind::New,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Changed,
            },
            to: self.path.clone(),
            beside: None,
            warning: None,
            before: self.before.map(|version| bytes_of(folder, &version)),
            after: self.after.map(|version| bytes_of(folder, &version)),
            path,
        }
    }
}
