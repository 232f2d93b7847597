//! Stopping, saving, undoing and removing.

use serde::Deserialize;
use serde_json::json;
use skillhost_engine::call::Call;
use skillhost_engine::card::{Block, count};
use skillhost_engine::ops::workspace::{self, SaveRequest};
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::Result;
use skillhost_workspace::NotSaved;

use crate::console::jobs::JobStage;
use crate::console::link::PageLink;
use crate::console::notices::{ActionReport, FlashMessage};
use crate::console::routes::PageRequest;
use crate::console::view::Tone;

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum WorkspaceAction {
    Stop,
    Save,
    Undo,
    Remove,
}

#[derive(Deserialize)]
pub struct ManageForm {
    id: WorkspaceId,
    action: WorkspaceAction,
    /// The one file to save. Default: every change to the folder and the inputs.
    path: Option<String>,
}

/// Each action but stopping, which loses no file, shows a card before it does anything.
pub fn manage(
    visit: &PageRequest,
    ManageForm { id, action, path }: ManageForm,
) -> Result<PageLink> {
    let title = match action {
        WorkspaceAction::Stop => "Stopping the workspace",
        WorkspaceAction::Save => "Saving",
        WorkspaceAction::Undo => "Undoing the save",
        WorkspaceAction::Remove => "Removing the workspace",
    };
    let stage = match action {
        WorkspaceAction::Stop => JobStage::Finishing,
        _ => JobStage::Working,
    };
    visit
        .console
        .start_at(stage, title, page_of(&id), move |_, call| match action {
            WorkspaceAction::Stop => stop(call, &id),
            WorkspaceAction::Save => save(call, &id, path),
            WorkspaceAction::Undo => undo(call, &id),
            WorkspaceAction::Remove => remove(call, &id),
        })
}

fn page_of(id: &WorkspaceId) -> PageLink {
    PageLink::to("workspace").with("id", id)
}

fn stop(call: &Call, id: &WorkspaceId) -> Result<ActionReport> {
    workspace::stop(call, id)?;
    let text = "Stopped. Its processes and grants have ended, and its unsaved files are kept.";
    Ok(ActionReport::done(page_of(id), text))
}

fn save(call: &Call, id: &WorkspaceId, path: Option<String>) -> Result<ActionReport> {
    let request = SaveRequest {
        paths: Vec::from_iter(path),
        to: None,
    };
    let saved = workspace::save(call, id, &request)?;
    call.conclude_with(
        None,
        json!({ "workspace": id, "saved": saved.saved_count, "not_saved": saved.not_saved_count }),
    );
    let told = match saved.saved_count {
        0 => FlashMessage::new(Tone::Plain, "Nothing was saved."),
        files => FlashMessage::new(Tone::Good, format!("Saved {}.", count(files, "file"))),
    };
    let beside = saved.saved.iter().filter_map(|file| {
        let original = file.beside.as_ref()?.display();
        Some(format!(
            "{original} has changed outside, so the workspace's version is {}.",
            file.to.display()
        ))
    });
    let report = ActionReport {
        then: page_of(id),
        notices: vec![told],
    };
    Ok(report
        .warning(&Vec::from_iter(beside))
        .warning(&skipped("Not saved", &saved.not_saved)))
}

fn undo(call: &Call, id: &WorkspaceId) -> Result<ActionReport> {
    let undone = workspace::undo(call, id)?;
    let text = match undone.restored.len() {
        0 => "Skipped the last save. No file was changed.".to_owned(),
        files => format!("Undid the save of {}.", count(files, "file")),
    };
    Ok(ActionReport::done(page_of(id), text)
        .warning(&skipped("Not restored", &undone.not_restored)))
}

fn remove(call: &Call, id: &WorkspaceId) -> Result<ActionReport> {
    workspace::remove(call, id)?;
    Ok(ActionReport::done(
        PageLink::to("workspaces"),
        format!("Removed {id}."),
    ))
}

fn skipped(label: &str, files: &[NotSaved]) -> Vec<String> {
    let line = |NotSaved { path, reason }: &NotSaved| {
        format!("{label}: {path} ({}).", how_to_pick(reason))
    };
    files.iter().map(line).collect()
}

/// Here a file is picked on its own page. Only the end of `text` changes, since a file's name may come first.
fn how_to_pick(text: &str) -> String {
    match text.rsplit_once("name its path to save it") {
        Some((start, end @ ("" | ")"))) => {
            format!("{start}open it under Changed files and press “Save this file…”{end}")
        }
        _ => text.to_owned(),
    }
}

/// A block of a save's card, with the console's buttons in place of commands and arguments.
pub fn for_a_page(block: &Block) -> Block {
    let Block::Fact(label, text) = block else {
        return block.clone();
    };
    match (label.as_str(), &Vec::from_iter(text.split('`'))[..]) {
        ("Effect", [start, command, end]) if command.starts_with("skillhost workspace undo ") => {
            Block::fact(
                label,
                format!("{start}“Undo the last save…” on the workspace's page{end}"),
            )
        }
        ("Not saved", _) => Block::fact(label, how_to_pick(text)),
        _ => block.clone(),
    }
}
