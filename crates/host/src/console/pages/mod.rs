//! Each page with the actions that its forms post to.

pub mod approvals;
pub mod audit;
pub mod discover;
pub mod job;
pub mod output;
pub mod package;
pub mod permissions;
pub mod runs;
pub mod skill;
pub mod skills;

use maud::{Markup, html};
use skillhost_engine::card::count;
use skillhost_engine::ops::install::InstallOutcome;
use skillhost_engine::ops::lookup::Skill;

use super::link::PageLink;
use super::notices::{ActionReport, FlashMessage};
use super::view::{Tone, empty, pager};

const ROWS_A_PAGE: usize = 50;

/// Tells what an install, an update or a rollback did. `verb` is in the past tense.
fn report(outcome: &InstallOutcome, verb: &str, back: PageLink) -> ActionReport {
    let name = |skills: &[Skill]| match skills {
        [skill] => skill.name.to_string(),
        _ => count(skills.len(), "skill"),
    };
    let mut notices = Vec::new();
    if !outcome.installed.is_empty() {
        let is_disabled = outcome.installed.iter().any(|skill| !skill.enabled);
        let state = if is_disabled {
            " Agents cannot use a skill until you enable it."
        } else {
            ""
        };
        notices.push(FlashMessage::new(
            Tone::Good,
            format!("{verb} {}.{state}", name(&outcome.installed)),
        ));
    }
    if !outcome.unchanged.is_empty() {
        notices.push(FlashMessage::new(
            Tone::Plain,
            format!("Nothing is new for {}.", name(&outcome.unchanged)),
        ));
    }
    notices.extend(outcome.failed.iter().map(|failure| {
        let which = failure
            .name
            .as_ref()
            .map_or_else(|| failure.root.to_string(), ToString::to_string);
        let notice = FlashMessage::from(&failure.error);
        FlashMessage {
            text: format!("{which}: {}", notice.text),
            ..notice
        }
    }));
    let then = match outcome.installed.as_slice() {
        [] => back,
        [skill] => PageLink::to("skill").with("id", &skill.id),
        _ => PageLink::to("skills"),
    };
    ActionReport { then, notices }.warning(&outcome.warnings)
}

/// Whether each word that was `typed` into a filter is somewhere in `texts`, in any case.
fn has_words(texts: &[&str], typed: &str) -> bool {
    typed.is_empty() || {
        let text = texts.join(" ").to_lowercase();
        typed
            .to_lowercase()
            .split_whitespace()
            .all(|word| text.contains(word))
    }
}

/// One page of the skills that a filter let through.
fn found_skills<T>(found: &[T], here: &PageLink, page: u16, row: impl Fn(&T) -> Markup) -> Markup {
    let rest = found
        .get(usize::from(page) * ROWS_A_PAGE..)
        .unwrap_or_default();
    html! {
        div #results {
            @if rest.is_empty() { (empty("No skill matches", "Try fewer or other words, or take a filter off.")) }
            @else { ul.rows { @for each in rest.iter().take(ROWS_A_PAGE) { (row(each)) } } }
            (pager(here, page, rest.len() > ROWS_A_PAGE))
        }
    }
}
