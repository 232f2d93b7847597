//! The list of past runs. Reading them runs nothing.

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::card::run_together;
use skillhost_engine::ops::runs;
use skillhost_shared::Result;
use skillhost_shared::text::{one_line, shorten};
use skillhost_store::history::RunSummary;

use super::ROWS_A_PAGE;
use super::run::{ending, what_ran};
use crate::console::link::PageLink;
use crate::console::routes::PageRequest;
use crate::console::view::{Area, HtmlPage, Tone, badge, empty, heading, live, moment, pager};

const ABOUT_RUNS: &str = "When one does, its logs and the files that it made are kept here.";
const COMMAND_CHARS: usize = 400;

#[derive(Deserialize)]
pub struct Paging {
    #[serde(default)]
    pub page: u16,
}

pub fn page(visit: &PageRequest, Paging { page }: Paging) -> Result<HtmlPage> {
    let runs = runs::list(
        &visit.call,
        usize::from(page) * ROWS_A_PAGE,
        ROWS_A_PAGE + 1,
    )?
    .runs;
    let list = html! {
        @if runs.is_empty() { (empty("No script has run", ABOUT_RUNS)) }
        @else { ul.rows { @for run in runs.iter().take(ROWS_A_PAGE) { (row(run)) } } }
        (pager(&PageLink::to("runs"), page, runs.len() > ROWS_A_PAGE))
    };
    let body = html! {
        (heading("Runs", "What each script printed and made. Reading a run never runs it again.", html! {}))
        (live("runs", true, list))
    };
    Ok(HtmlPage::new(Area::Runs, "Runs", body))
}

fn row(run: &RunSummary) -> Markup {
    html! {
        li {
            div {
                h2 {
                    a href=(PageLink::to("run").with("id", &run.run_id)) { (one_line(run.skill.as_str())) } (ending(run))
                    @if run.workspace_id.is_some() { (badge(Tone::Plain, "workspace")) }
                    @if run.is_save_or_undo() { (badge(Tone::Plain, &run.script)) }
                }
                p.blurb.path { (run_together(&shorten(&what_ran(run), COMMAND_CHARS))) }
            }
            small { (moment(run.started_at)) }
        }
    }
}
