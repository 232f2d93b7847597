//! One changed file of a workspace or of a card: its diff, and each of its versions.

use std::fs::File;
use std::path::PathBuf;

use maud::html;
use serde::Deserialize;
use skillhost_engine::approvals::{self, no_such_file};
use skillhost_engine::ops::workspace;
use skillhost_model::ids::{ApprovalId, WorkspaceId};
use skillhost_shared::{CommonCode, Error, IoContext, Result};
use skillhost_workspace::{ChangeKind, UnsavedFile};

use super::approvals::asking_host;
use crate::console::link::PageLink;
use crate::console::notices::FlashMessage;
use crate::console::raw;
use crate::console::routes::{PageRequest, PageResponse};
use crate::console::view::comparison::{Comparison, change_badge, pictures};
use crate::console::view::preview::Preview;
use crate::console::view::{Area, HtmlPage, Tone, button, heading, notice};
use crate::control::CardFile;

/// A longer file can be read, but is not compared.
const LONGEST_FILE_BYTES: u64 = 4 << 20;

#[derive(Deserialize, Clone, Copy, PartialEq, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Side {
    Before,
    After,
}

/// A workspace with a path in it, or a request with the position of a file on its card.
#[derive(Deserialize)]
pub struct CompareQuery {
    workspace: Option<WorkspaceId>,
    path: Option<String>,
    approval: Option<ApprovalId>,
    position: Option<usize>,
    /// The version to show. Default: the diff.
    side: Option<Side>,
    #[serde(default)]
    page: u16,
}

/// A changed file, with both of its versions open.
struct Versions {
    path: String,
    change: ChangeKind,
    warning: Option<String>,
    /// Before and after.
    files: [Option<File>; 2],
}

/// The frozen versions of a card's file, before and after.
pub fn open_frozen(file: &CardFile) -> Result<[Option<File>; 2]> {
    let open = |copy: &Option<PathBuf>| {
        copy.as_ref()
            .map(File::open)
            .transpose()
            .at("read", &file.name)
    };
    Ok([open(&file.before)?, open(&file.after)?])
}

impl CompareQuery {
    /// The same file on `page`.
    fn link(&self, page: &str) -> PageLink {
        PageLink::to(page)
            .with_any("workspace", self.workspace.as_ref())
            .with_any("path", self.path.as_ref())
            .with_any("approval", self.approval.as_ref())
            .with_any("position", self.position)
    }

    fn open(&self, visit: &PageRequest) -> Result<Versions> {
        match (
            self.workspace.as_ref().zip(self.path.as_ref()),
            self.approval.as_ref().zip(self.position),
        ) {
            (Some((id, path)), _) => of_workspace(visit, id, path),
            (_, Some((id, position))) => of_card(visit, id, position),
            _ => Err(Error::invalid(
                "no file was named",
                "Follow a link on a workspace's page.",
            )),
        }
    }
}

fn of_workspace(visit: &PageRequest, id: &WorkspaceId, path: &str) -> Result<Versions> {
    let slot = workspace::watch(&visit.call, id)?.slot;
    let scan = visit.console.scans.latest(id);
    let is_it = |file: &&UnsavedFile| file.path == path;
    let mut known = scan.iter().flat_map(|scan| &scan.files).flatten();
    let fresh;
    let file = match known.find(is_it) {
        // Only the workspace's page keeps the list up to date.
        None => {
            fresh = workspace::unsaved_files(&visit.call, id)?;
            fresh.iter().find(is_it)
        }
        found => found,
    };
    let file = file.ok_or_else(|| {
        let message = format!("{path} is not among the workspace's unsaved files");
        Error::new(
            CommonCode::NotFound,
            message,
            "The workspace's page lists them.",
        )
    })?;
    Ok(Versions {
        path: file.path.clone(),
        change: file.change,
        warning: None,
        files: [file.open_before()?, file.open_after(&slot)?],
    })
}

fn of_card(visit: &PageRequest, id: &ApprovalId, position: usize) -> Result<Versions> {
    let peer = asking_host(visit, id)?.ok_or_else(|| approvals::unknown(id))?;
    let mut attached = peer.attached(id, position..position.saturating_add(1))?;
    let file = attached.files.pop().ok_or_else(no_such_file)?;
    Ok(Versions {
        files: open_frozen(&file)?,
        path: file.name,
        change: file.change,
        warning: file.warning,
    })
}

pub fn page(visit: &PageRequest, query: CompareQuery) -> Result<HtmlPage> {
    let Versions {
        path,
        change,
        warning,
        mut files,
    } = query.open(visit)?;
    let here = query.link("compare");
    let raw = query.link("version");
    // A workspace's new file is a result to look at. A card's is text to check.
    let is_result = query.workspace.is_some() && change == ChangeKind::New;
    let side = query.side.or(is_result.then_some(Side::After));
    let views = [
        ("Changes", None, !is_result),
        ("Before", Some(Side::Before), files[0].is_some()),
        (
            if is_result { "Content" } else { "After" },
            Some(Side::After),
            files[1].is_some(),
        ),
    ];
    let (buttons, content) = match side {
        Some(side) => {
            let preview = Preview {
                path: &path,
                here: here.with("side", side),
                raw: raw.with("side", side),
                query: visit.fields()?,
            };
            let file = Ok(files[side as usize].take());
            (preview.buttons(), preview.content(file, &visit.call))
        }
        None => {
            let comparison = Comparison::of(&path, files, warning.is_some(), LONGEST_FILE_BYTES)?;
            (
                html! {},
                html! { (pictures(&path, change, &raw)) (comparison.page(&path, &here, query.page)) },
            )
        }
    };
    let actions = html! {
        (change_badge(change))
        @if let Some(id) = &query.workspace {
            a.button href=(PageLink::to("workspace").with("id", id)) { "Back to the workspace" }
            (button("manage", "primary", "Save this file…", &[("id", id), ("action", &"save"), ("path", &path)]))
        }
    };
    let body = html! {
        (heading(&path, "", actions))
        @if let Some(warning) = &warning { (notice(&FlashMessage::new(Tone::Warn, format!("Check this file: {warning}.")))) }
        div.viewer.alone.panel {
            header {
                nav.tabs aria-label="Versions" {
                    @for (label, view, _) in views.into_iter().filter(|(.., exists)| *exists) {
                        a href=(here.with_any("side", view)) aria-current=[(view == side).then_some("page")] { (label) }
                    }
                }
                (buttons)
            }
            (content)
        }
    };
    let area = if query.workspace.is_some() {
        Area::Workspaces
    } else {
        Area::Approvals
    };
    Ok(HtmlPage::new(area, &path, body))
}

/// The bytes of one version.
pub fn raw(visit: &PageRequest, query: CompareQuery) -> Result<PageResponse> {
    let Versions {
        path, mut files, ..
    } = query.open(visit)?;
    let file = query.side.and_then(|side| files[side as usize].take());
    let absent = || {
        Error::new(
            CommonCode::NotFound,
            format!("{path} has no such version"),
            "Go back.",
        )
    };
    raw::send(visit, &path, Some(file.ok_or_else(absent)?))
}
