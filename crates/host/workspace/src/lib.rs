//! The files of a workspace: a private copy of the user's, what has changed in it, and saving.
//!
//! ```text
//! workspaces/ID/record.json   what it is a copy of                       Shelf, Slot, Record
//!               root/         all that its sandbox can write             Tree
//!               baseline      each file as it last was on both sides
//!               saves/        what each save wrote and replaced          SavePlan, UndoPlan
//! ```
//!
//! Before the card, a [`Survey`] lists what would go in. After it, [`Tree::take_in`] copies that.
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
mod refresh;
mod rules;
mod save;
mod scratch;
mod shelf;
mod source;
mod surroundings;
mod survey;
mod tree;
mod watch;

pub use access::{FolderEntry, Opened};
pub use changes::{Change, ChangedFile};
pub use code::WorkspaceCode;
pub use git::history::{PACK_SCRIPT, PendingHistory};
pub use input::{Input, WantedInput};
pub use listing::Capacity;
pub use names::VARIABLES;
pub use refresh::Refreshed;
pub use rules::{LeftOut, has_hidden_name};
pub use save::{
    ExportPlan, ExportRequest, Guard, NotSaved, SavePlan, SaveRequest, SavedFile, UndoPlan,
    Verdict, recover,
};
pub use scratch::Scratch;
pub use shelf::{Claim, Ended, Record, Shelf, Slot};
pub use source::Source;
pub use surroundings::Surroundings;
pub use survey::{Present, Survey, Surveyed, Wanted};
pub use tree::Tree;
