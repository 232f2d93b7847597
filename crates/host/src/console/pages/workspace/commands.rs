//! A workspace's commands and saves, with their output as it comes.

use maud::{Markup, html};
use skillhost_engine::call::Call;
use skillhost_engine::ops::runs::{self, PastRun};
use skillhost_sandbox::Stream;
use skillhost_shared::Result;
use skillhost_shared::text::{multi_line, shorten};
use skillhost_store::history::RunSummary;

use super::WorkspaceQuery;
use crate::console::link::PageLink;
use crate::console::pages::run::{ending, log, problems, what_ran};
use crate::console::view::{Tone, badge, live, moment, subheading};

const COMMANDS_A_PAGE: usize = 10;
const COMMAND_CHARS: usize = 2000;
/// How much of the end of each stream is shown. A command's own page has more.
const END_BYTES: u64 = 4 << 10;

/// One page of them, and the newest on that page.
pub fn section(call: &Call, query: &WorkspaceQuery) -> Result<(Markup, Option<RunSummary>)> {
    let skipped = usize::from(query.older) * COMMANDS_A_PAGE;
    let mut listed = runs::of_workspace(call, &query.id, skipped, COMMANDS_A_PAGE + 1)?;
    let has_older = listed.len() > COMMANDS_A_PAGE;
    listed.truncate(COMMANDS_A_PAGE);
    let on_page = |older: u16| query.here().with("older", older).at("commands");
    // The list is replaced only for a new command, so that the output of the others stays where it was scrolled to.
    let version = listed.first().map_or("", |run| run.run_id.as_str());
    let markup = html! {
        section #commands data-live=(version) data-poll {
            (subheading("Commands", "The newest is first."))
            @if listed.is_empty() { p.total { "None has run yet." } }
            @for summary in &listed {
                // The history may have dropped it just now.
                @if let Ok(run) = runs::find(call, &summary.run_id) {
                    (live(summary.run_id.as_str(), false, entry(call, &run)?))
                }
            }
            @if has_older || query.older > 0 {
                nav.pager aria-label="Pages of commands" {
                    @if query.older > 0 { a.button href=(on_page(query.older - 1)) { "Newer" } }
                    @if has_older { a.button href=(on_page(query.older.saturating_add(1))) { "Older" } }
                }
            }
        }
    };
    Ok((markup, listed.into_iter().next()))
}

fn entry(call: &Call, run: &PastRun) -> Result<Markup> {
    let summary = &run.summary;
    Ok(html! {
        article.card.entry {
            header {
                @if summary.is_save_or_undo() { (badge(Tone::Plain, &summary.script)) }
                (ending(summary))
                a href=(PageLink::to("run").with("id", &summary.run_id)) { small { (moment(summary.started_at)) } }
            }
            pre.typed { (multi_line(&shorten(&what_ran(summary), COMMAND_CHARS))) }
            (problems(call, run))
            (log(run, Stream::Stdout, END_BYTES)?)
            (log(run, Stream::Stderr, END_BYTES)?)
        }
    })
}
