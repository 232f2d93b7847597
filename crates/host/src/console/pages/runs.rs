//! Past runs. Reading them runs nothing.

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::card::count;
use skillhost_engine::ops::runs;
use skillhost_model::ids::RunId;
use skillhost_sandbox::Status;
use skillhost_shared::text::{human_size, multi_line, one_line};
use skillhost_shared::{EntryPath, Result};
use skillhost_store::history::RunSummary;

use super::{ROWS_A_PAGE, output};
use crate::console::link::PageLink;
use crate::console::routes::PageRequest;
use crate::console::view::card::{Files, blocks};
use crate::console::view::files::{FileTree, Leaf};
use crate::console::view::{Area, HtmlPage, Tone, badge, empty, heading, moment, pager};

const ABOUT_RUNS: &str = "When one does, its logs and the files that it made are kept here.";

fn ending(run: &RunSummary) -> Markup {
    let tone = match (run.status, run.exit_code) {
        (Some(Status::Exited), Some(0)) => Tone::Good,
        (None | Some(Status::Cancelled), _) => Tone::Plain,
        _ => Tone::Bad,
    };
    badge(tone, run.ending())
}

#[derive(Deserialize)]
pub struct Paging {
    #[serde(default)]
    page: u16,
}

pub fn list(visit: &PageRequest, Paging { page }: Paging) -> Result<HtmlPage> {
    let runs = runs::list(
        &visit.call,
        usize::from(page) * ROWS_A_PAGE,
        ROWS_A_PAGE + 1,
    )?
    .runs;
    let version = (
        runs.first().map_or("", |run| run.run_id.as_str()),
        runs.iter().filter(|run| run.status.is_none()).count(),
    );
    let body = html! {
        (heading("Runs", "What each script printed and made. Reading a run never runs it again.", html! {}))
        div #runs data-live={ (version.0) " " (version.1) } data-poll {
            @if runs.is_empty() { (empty("No script has run", ABOUT_RUNS)) }
            @else { ul.rows { @for run in runs.iter().take(ROWS_A_PAGE) { (row(run)) } } }
            (pager(&PageLink::to("runs"), page, runs.len() > ROWS_A_PAGE))
        }
    };
    Ok(HtmlPage::new(Area::Runs, "Runs", body))
}

fn row(run: &RunSummary) -> Markup {
    html! {
        li {
            div {
                h2 { a href=(PageLink::to("run").with("id", &run.run_id)) { (one_line(run.skill.as_str())) } (ending(run)) }
                p.blurb.path { (one_line(&runs::command_line(run))) }
            }
            small { (moment(run.started_at)) }
        }
    }
}

#[derive(Deserialize)]
pub struct RunsQuery {
    id: RunId,
    file: Option<EntryPath>,
    #[serde(default)]
    offset: u64,
    /// Show Markdown or a table as the text that it is.
    #[serde(default)]
    source: bool,
}

pub fn page(
    PageRequest { call, .. }: &PageRequest,
    RunsQuery {
        id,
        file,
        offset,
        source,
    }: RunsQuery,
) -> Result<HtmlPage> {
    let run = runs::find(call, &id)?;
    let here = PageLink::to("run").with("id", &id);
    let summary = &run.summary;
    let logs = run.outcome.iter().flat_map(|outcome| {
        [
            ("stdout", "Output", &outcome.stdout),
            ("stderr", "Errors", &outcome.stderr),
        ]
    });
    let mut leaves: Vec<_> = run
        .outputs()
        .iter()
        .map(|file| Leaf {
            path: &file.path,
            size: file.size,
            marks: html! {},
        })
        .collect();
    leaves.sort_by_key(|leaf| leaf.path);
    let open = file.as_ref().or(leaves.first().map(|leaf| leaf.path));
    let kept_bytes = leaves.iter().map(|leaf| leaf.size).sum();
    let record = PageLink::to("audit").with("about", &summary.task);
    let actions = html! { (ending(summary)) a.button href=(record) { "Its task's record" } };
    let body = html! {
        div #run data-live=(summary.ending()) data-poll[summary.status.is_none()] {
            (heading(&format!("{} of {}", summary.script, summary.skill), "", actions))
            article.card {
                p.total { "Started " (moment(summary.started_at)) " · " span.path { (id) } }
                (blocks(&run.blocks(), &Files::Nowhere))
                @for (log, label, text) in logs.filter(|(_, _, text)| !text.is_empty()) {
                    section.viewer.alone {
                        @let whole = PageLink::to("download").with("id", &id).with("file", log);
                        @let is_whole = log.parse().is_ok_and(|log| run.check_whole(&log).is_ok());
                        @let offer = if is_whole { "Download the whole log" } else { "Download the start of the log" };
                        header { span { (label) } a.button href=(whole) { (offer) } }
                        pre.log tabindex="0" { (multi_line(text)) }
                    }
                }
                @if let Some(open) = open {
                    section {
                        header.subheading {
                            h3 { "Kept files" }
                            span { (count(leaves.len(), "file")) ", " (human_size(kept_bytes)) }
                        }
                        @let (tools, content) = output::preview(call, &id, open, offset, source);
                        (FileTree { here: &here, open, leaves }.beside(tools, content))
                    }
                }
            }
        }
    };
    Ok(HtmlPage::new(
        Area::Runs,
        format!("Run of {}", summary.skill),
        body,
    ))
}
