//! The files of a workspace: a private copy of the user's, what has changed in it, and saving.
//!
//! ```text
//! workspaces/ID/record.json   what the workspace is a copy of            WorkspaceRecord
//!               root/         all that the sandbox can write             Tree
//!               baseline      each file as it last was on both sides
//!               saves/        what each save wrote and replaced          SavePlan, UndoPlan
//! ```
//!
//! Before the card, a [`FileSurvey`] lists what would go in. After it, [`Tree::copy_sources_in`] copies that.
//! Around each command come [`Tree::refresh`] and [`Tree::report_changes`]. Nothing here starts a
//! process, and every access to the tree assumes that hostile processes are changing it.
//!
//! A single run shares the rules and the transaction, through [`Input`] and [`ExportRequest`].

mod access;
mod baseline;
mod changes;
mod code;
mod compare;
mod copy;
mod folder;
mod git;
mod input;
mod listing;
mod names;
mod only;
mod protected;
mod refresh;
mod room;
mod rules;
mod save;
mod scratch;
mod source;
mod store;
mod survey;
mod tree;
mod unsaved;
mod watch;

pub use access::{FolderEntry, OpenedPath};
pub use changes::{ChangeKind, ChangedFile};
pub use code::WorkspaceCode;
pub use git::history::{PACK_SCRIPT, PendingHistory};
pub use input::{Input, WantedInput};
pub use listing::Capacity;
pub use names::VARIABLES;
pub use protected::ProtectedPlaces;
pub use refresh::Refreshed;
pub use rules::{LeftOut, has_hidden_name};
pub use save::{
    ExportPlan, ExportRequest, Guard, NotSaved, SavePlan, SaveRequest, SavedFile, UndoPlan,
    WriteVerdict, recover,
};
pub use scratch::Scratch;
pub use source::UserSource;
pub use store::{
    MissingPackages, RecordedGrants, WorkspaceEnd, WorkspaceFolder, WorkspaceLock, WorkspaceRecord,
    WorkspaceStore,
};
pub use survey::{FileSurvey, Present, Surveyed, WantedFiles};
pub use tree::Tree;
pub use unsaved::UnsavedFile;
