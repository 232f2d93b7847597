//! One run, with its logs and kept files.

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::call::Call;
use skillhost_engine::card::count;
use skillhost_engine::ops::runs::{self, PastRun, PrintedEnd};
use skillhost_model::ids::RunId;
use skillhost_sandbox::{Status, Stream};
use skillhost_shared::text::{human_size, multi_line};
use skillhost_shared::{EntryPath, Result};
use skillhost_store::history::RunSummary;

use crate::console::link::PageLink;
use crate::console::raw;
use crate::console::routes::{PageRequest, PageResponse};
use crate::console::view::card::{Files, blocks};
use crate::console::view::files::{FileTree, Leaf};
use crate::console::view::preview::Preview;
use crate::console::view::{
    Area, HtmlPage, Tone, badge, heading, live, moment, records_link, sentence,
};
use crate::wording::without_flags;

/// How much of the end of each log is shown.
const END_BYTES: u64 = 32 << 10;

pub fn tone(run: &RunSummary) -> Tone {
    match (run.status, run.exit_code) {
        (Some(Status::Exited), Some(0)) => Tone::Good,
        (None, _) => Tone::Plain,
        (Some(Status::Cancelled), _) => Tone::Warn,
        _ => Tone::Bad,
    }
}

pub fn ending(run: &RunSummary) -> Markup {
    badge(tone(run), run.ending())
}

/// What was run: a script with its arguments, a workspace's command, or the files of a save or an undo.
pub fn what_ran(run: &RunSummary) -> String {
    match &run.args[..] {
        _ if run.workspace_id.is_none() => runs::command_line(run),
        files if run.is_save_or_undo() => files.join("\n"),
        [_, command] => command.clone(),
        _ => "An interactive shell".to_owned(),
    }
}

/// Why the run did not succeed, and what to do next.
pub fn problems(call: &Call, run: &PastRun) -> Markup {
    let tone = match tone(&run.summary) {
        Tone::Bad => Tone::Bad,
        _ => Tone::Warn,
    };
    html! { @for problem in run.problems(call) { div.notice.(tone) { span { (sentence(&for_a_page(&problem))) } } } }
}

/// `problem` with a capital letter, and without advice that was stored for the command line.
fn for_a_page(problem: &str) -> String {
    let (cause, advice) = problem.split_once(". ").unwrap_or((problem, ""));
    let (first, rest) = cause.split_at(cause.ceil_char_boundary(1));
    format!(
        "{}{}. {}",
        first.to_uppercase(),
        rest.trim_end_matches('.'),
        without_flags(advice)
    )
}

/// The last `bytes` of one of a run's streams, unless it printed nothing there. The box starts at its end.
pub fn log(run: &PastRun, stream: Stream, bytes: u64) -> Result<Markup> {
    let PrintedEnd { text, is_cut } = run.printed(stream, bytes)?;
    let (name, label) = match stream {
        Stream::Stdout => ("stdout", "Output"),
        Stream::Stderr => ("stderr", "Errors"),
    };
    let offer = match (&run.outcome, run.check_whole(&name.parse()?)) {
        (None, _) => "Download the log so far",
        (Some(_), Ok(())) => "Download the whole log",
        (Some(_), Err(_)) => "Download the start of the log",
    };
    let download = PageLink::to("output")
        .with("id", &run.summary.run_id)
        .with("file", name);
    Ok(html! {
        @if !text.is_empty() {
            section.viewer.alone {
                header { span { (label) @if is_cut { span.size { ", the end" } } } a.button href=(download) { (offer) } }
                div.log tabindex="0" { pre { (multi_line(&text)) } }
            }
        }
    })
}

#[derive(Deserialize)]
pub struct RunQuery {
    id: RunId,
    file: Option<EntryPath>,
}

pub fn page(visit: &PageRequest, RunQuery { id, file }: RunQuery) -> Result<HtmlPage> {
    let call = &visit.call;
    let run = runs::find(call, &id)?;
    let summary = &run.summary;
    let actions = html! {
        (ending(summary))
        @if let Some(workspace) = &summary.workspace_id {
            a.button href=(PageLink::to("workspace").with("id", workspace)) { "Its workspace" }
        }
        (records_link(&id))
    };
    let has_failed = tone(summary) == Tone::Bad;
    let errors = log(&run, Stream::Stderr, END_BYTES)?;
    let content = html! {
        (heading(&format!("{} of {}", summary.script, summary.skill), "", actions))
        article.card {
            p.total { "Started " (moment(summary.started_at)) " · " span.path { (id) } }
            (problems(call, &run))
            @if has_failed { (errors) }
            (blocks(&run.blocks(), &Files::Nowhere))
            (log(&run, Stream::Stdout, END_BYTES)?)
            @if !has_failed { (errors) }
            (kept_files(visit, &run, file.as_ref())?)
        }
    };
    let body = live("run", summary.status.is_none(), content);
    Ok(HtmlPage::new(
        Area::Runs,
        format!("Run of {}", summary.skill),
        body,
    ))
}

/// The tree of the kept files, with `wanted` open, or else the first.
fn kept_files(visit: &PageRequest, run: &PastRun, wanted: Option<&EntryPath>) -> Result<Markup> {
    let leaves = run.outputs().iter().map(|file| Leaf {
        path: &file.path,
        size: file.size,
        marks: html! {},
    });
    let mut leaves = Vec::from_iter(leaves);
    leaves.sort_by_key(|leaf| leaf.path);
    let Some(open) = wanted.or(leaves.first().map(|leaf| leaf.path)) else {
        return Ok(html! {});
    };
    let kept_bytes = leaves.iter().map(|leaf| leaf.size).sum();
    let to = |page| PageLink::to(page).with("id", &run.summary.run_id);
    let preview = Preview {
        path: open.as_str(),
        here: to("run").with("file", open).at("files"),
        raw: to("output").with("file", open),
        query: visit.fields()?,
    };
    let content = preview.content(run.open(open), &visit.call);
    Ok(html! {
        section {
            header.subheading {
                h3 { "Kept files" }
                span { (count(leaves.len(), "file")) ", " (human_size(kept_bytes)) }
            }
            (FileTree { here: &to("run"), open, leaves }.beside(preview.buttons(), content))
        }
    })
}

#[derive(Deserialize)]
pub struct OutputQuery {
    id: RunId,
    file: EntryPath,
}

/// The bytes of a kept file or a log.
pub fn raw(visit: &PageRequest, OutputQuery { id, file }: OutputQuery) -> Result<PageResponse> {
    raw::send(
        visit,
        file.as_str(),
        runs::find(&visit.call, &id)?.open(&file)?,
    )
}
