//! `skillhost workspace`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Subcommand;
use console::Style;
use serde_json::json;
use skillhost_engine::call::Call;
use skillhost_engine::card::{CardStyle, count, render_sections};
use skillhost_engine::ops::workspace::{self, ListedWorkspace, SaveDiff, SaveRequest, Saved};
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::{Error, Result};
use skillhost_workspace::{ChangeKind, NotSaved, WorkspaceCode};

use super::output::{Output, remark};
use super::prefix::IdPrefix;
use super::table::table;
use super::{Consent, Session};

/// So many files are named after a save. Its card has named them all.
const TOLD: usize = 20;

#[derive(Subcommand)]
pub enum WorkspacesCommand {
    /// List the open and ended workspaces
    List,
    /// Show what saving a workspace would change
    Diff {
        /// Its id, or the first digits of that
        id: IdPrefix,
    },
    /// Save a workspace's changes to your files
    Save {
        /// Its id, or the first digits of that
        id: IdPrefix,
        /// Only these files or folders of the workspace, also from '$TMPDIR' and '$HOME'
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
        /// Put them in this folder instead
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Restore what a workspace's last save replaced
    Undo {
        /// Its id, or the first digits of that
        id: IdPrefix,
        #[command(flatten)]
        consent: Consent,
    },
    /// Delete an ended workspace, with its unsaved files
    Remove {
        /// Its id, or the first digits of that
        id: IdPrefix,
        #[command(flatten)]
        consent: Consent,
    },
}

impl WorkspacesCommand {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        match self {
            Self::List => {
                let listed = workspace::list(&Session::call()?)?;
                output.show(&json!({ "workspaces": listed }), |_, look| {
                    list_text(&listed, look)
                })
            }
            Self::Diff { id } => {
                let call = Session::call()?;
                output.show(&workspace::diff(&call, &complete(&call, &id)?)?, diff_text)
            }
            Self::Save {
                id,
                paths,
                to,
                consent,
            } => {
                let call = Session::asking(consent)?;
                let saved =
                    workspace::save(&call, &complete(&call, &id)?, &SaveRequest { paths, to })?;
                let status = output.show(&saved, |saved, _| {
                    tell_saved(saved);
                    format!("Saved {}.\n", count(saved.saved_count, "file"))
                })?;
                let is_refused = saved.saved.is_empty() && !saved.not_saved.is_empty();
                Ok(if is_refused {
                    ExitCode::FAILURE
                } else {
                    status
                })
            }
            Self::Undo { id, consent } => {
                let call = Session::asking(consent)?;
                output.show(
                    &workspace::undo(&call, &complete(&call, &id)?)?,
                    |undone, _| {
                        report_skipped("not restored", &undone.not_restored);
                        format!("Restored {}.\n", count(undone.restored.len(), "file"))
                    },
                )
            }
            Self::Remove { id, consent } => {
                let call = Session::asking(consent)?;
                let removed = workspace::remove(&call, &complete(&call, &id)?)?;
                output.show(&removed, |removed, _| {
                    format!("Removed {}.\n", removed.removed)
                })
            }
        }
    }
}

/// The workspace whose id begins as `typed`.
pub fn complete(call: &Call, typed: &IdPrefix) -> Result<WorkspaceId> {
    typed.choose(workspace::ids(call)?)?.ok_or_else(|| {
        Error::new(
            WorkspaceCode::WorkspaceUnknown,
            format!("there is no workspace {typed}"),
            "`skillhost workspace list` lists them. One that has ended is kept for seven days.",
        )
    })
}

/// Says on standard error what a save did, and what it skipped.
pub fn tell_saved(saved: &Saved) {
    for file in saved.saved.iter().take(TOLD) {
        let label = if file.change == ChangeKind::Deleted {
            "deleted"
        } else {
            "saved"
        };
        let beside = file
            .beside
            .as_ref()
            .map(|original| format!(", beside {}", original.display()));
        remark(
            label,
            Style::new(),
            &format!("{}{}", file.to.display(), beside.unwrap_or_default()),
        );
    }
    if saved.saved_count > TOLD {
        remark(
            "saved",
            Style::new(),
            &format!("{} more", saved.saved_count - TOLD),
        );
    }
    report_skipped("not saved", &saved.not_saved);
}

fn report_skipped(label: &str, files: &[NotSaved]) {
    for NotSaved { path, reason } in files.iter().take(TOLD) {
        remark(label, Style::new().yellow(), &format!("{path}: {reason}"));
    }
    if files.len() > TOLD {
        remark(
            label,
            Style::new().yellow(),
            &format!("{} more; --json lists them", files.len() - TOLD),
        );
    }
}

fn list_text(listed: &[ListedWorkspace], look: CardStyle) -> String {
    let row = |one: &ListedWorkspace| {
        [
            one.workspace_id.to_string(),
            one.state.to_owned(),
            format!("{:.0}", one.opened_at),
            one.unsaved
                .map_or("-".to_owned(), |unsaved| unsaved.to_string()),
            one.saves.to_string(),
            Vec::from_iter(one.skills.iter().map(ToString::to_string)).join(", "),
            one.folder
                .as_ref()
                .map_or("none".to_owned(), |folder| folder.display().to_string()),
        ]
    };
    match listed {
        [] => "There is no workspace. `skillhost shell SKILL` opens one.\n".to_owned(),
        _ => table(
            look,
            [
                "ID", "STATE", "OPENED", "UNSAVED", "SAVES", "SKILLS", "FOLDER",
            ],
            listed.iter().map(row),
        ),
    }
}

fn diff_text(diff: &SaveDiff, look: CardStyle) -> String {
    match workspace::diff_sections(&diff.changes, ("Not saved", &diff.not_saved), None) {
        sections if sections.is_empty() => "Nothing is unsaved.\n".to_owned(),
        sections => render_sections(&sections, look),
    }
}
