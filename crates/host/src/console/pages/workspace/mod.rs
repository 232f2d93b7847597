//! One workspace as it is now, and what a person can do with it.

mod actions;
mod changes;
mod commands;

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::ops::runs;
use skillhost_engine::ops::workspace::{self, WatchedWorkspace};
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::Result;
use skillhost_shared::text::one_line;
use skillhost_workspace::{MissingPackages, WorkspaceRecord};

pub use self::actions::{for_a_page, manage};
use super::workspaces::{state_badge, title};
use crate::console::link::PageLink;
use crate::console::notices::FlashMessage;
use crate::console::routes::PageRequest;
use crate::console::view::{
    Area, HtmlPage, Tone, button, heading, live, moment, notice, path, records_link,
};

#[derive(Deserialize)]
pub struct WorkspaceQuery {
    id: WorkspaceId,
    /// The words that a listed file must have in its path.
    #[serde(default)]
    q: String,
    /// The page of the changed files.
    #[serde(default)]
    page: u16,
    /// The page of the commands.
    #[serde(default)]
    older: u16,
}

impl WorkspaceQuery {
    fn here(&self) -> PageLink {
        let page = PageLink::to("workspace")
            .with("id", &self.id)
            .with("q", &self.q);
        page.on_page(self.page)
            .with_any("older", (self.older > 0).then_some(self.older))
    }
}

pub fn page(visit: &PageRequest, query: WorkspaceQuery) -> Result<HtmlPage> {
    let watched = workspace::watch(&visit.call, &query.id)?;
    let (commands, newest) = commands::section(&visit.call, &query)?;
    let newest = match query.older {
        0 => newest,
        _ => runs::of_workspace(&visit.call, &query.id, 0, 1)?.pop(),
    };
    // Each of these changes what is unsaved.
    let newest = newest.map(|run| (run.run_id, run.status));
    let happened = format!("{newest:?} {} {}", watched.saves, watched.is_open);
    let scan = visit.console.scan(&query.id, &happened);
    let is_current = scan.as_ref().is_some_and(|scan| scan.after == happened);
    let is_all_saved = is_current
        && scan
            .as_ref()
            .is_some_and(|scan| scan.files.as_ref().is_ok_and(Vec::is_empty));
    let title = format!("Workspace for {}", title(&watched.record.skills));
    let top = html! {
        (heading(&title, "", buttons(&query.id, &watched, is_all_saved)))
        @if watched.is_open { (missing_packages(&watched.record)) }
        article.card { (facts(&query.id, &watched)) }
    };
    let body = html! {
        section { (live("about", true, top)) }
        (changes::section(scan.as_deref(), is_current, &query))
        (commands)
    };
    Ok(HtmlPage::new(Area::Workspaces, title, body))
}

fn buttons(id: &WorkspaceId, watched: &WatchedWorkspace, is_all_saved: bool) -> Markup {
    let manage = |action: &str, class, label| {
        button("manage", class, label, &[("id", id), ("action", &action)])
    };
    html! {
        (state_badge(watched.is_open)) (records_link(id))
        @if watched.is_open { (manage("stop", "risky", "Stop")) } @else { (manage("remove", "risky", "Remove…")) }
        @if watched.saves > 0 { (manage("undo", "", "Undo the last save…")) }
        @if !is_all_saved { (manage("save", "primary", "Save…")) }
    }
}

fn missing_packages(record: &WorkspaceRecord) -> Markup {
    let message = match &record.missing_packages {
        None => return html! {},
        Some(MissingPackages::Installing) => FlashMessage::new(
            Tone::Plain,
            "Its packages are still being installed. Commands wait for them.",
        ),
        Some(MissingPackages::Failed(error)) => FlashMessage::new(
            Tone::Bad,
            format!(
                "The packages that you approved were not installed: {error} [{}]",
                error.code()
            ),
        ),
    };
    notice(&message)
}

fn facts(id: &WorkspaceId, watched: &WatchedWorkspace) -> Markup {
    let record = &watched.record;
    let granted = &record.granted;
    let list = |label: &str, values: Vec<&str>| {
        html! { @if !values.is_empty() { dt { (label) } dd { (one_line(&values.join(", "))) } } }
    };
    let packages = record.python.iter().chain(&record.node);
    html! {
        div.summary {
            dl.facts {
                @for source in &record.sources {
                    dt { @if source.is_input { "Input" } @else { "Folder" } }
                    dd { (path(&source.path)) @if !source.is_whole() { ", in part" } }
                }
                @if record.sources.is_empty() { dt { "Folder" } dd { "None of yours" } }
                (list("Packages", packages.map(String::as_str).collect()))
                @if let Some(ended) = &record.ended {
                    dt { "Ended" }
                    dd { (moment(ended.at)) ", because " (one_line(&ended.because)) ". Its grants ended with it." }
                }
                @if let Some(until) = watched.kept_until { dt { "Kept until" } dd { (moment(until)) } }
                @if watched.is_open {
                    @if granted.hosts.is_empty() { dt { "Network" } dd { "none" } }
                    (list("HTTPS to", granted.hosts.iter().map(|host| host.as_str()).collect()))
                    (list("Keys", granted.keys.iter().map(String::as_str).collect()))
                    @for (port, url) in &granted.ports {
                        dt { "Port " (port) } dd { a.path href=(url) target="_blank" rel="noopener noreferrer" { (url) } }
                    }
                }
            }
            dl.facts.fingerprints {
                dt { "Id" } dd { (id) }
                dt { "Opened" } dd { (moment(record.opened_at)) }
                @if let Some(client) = &granted.client { dt { "Client" } dd { (one_line(client)) } }
                @if let Some(project) = &record.project { dt { "Project" } dd { (path(project)) } }
                @if let Some(tier) = granted.sandbox { dt { "Sandbox" } dd { (tier) } }
            }
        }
    }
}
