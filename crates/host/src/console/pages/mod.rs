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

use super::link::Link;
use super::notices::{Notice, Report};
use super::view::Tone;
use crate::call::Call;
use crate::card::count;
use crate::ops::install::Outcome;
use crate::ops::lookup::Skill;

const ROWS_A_PAGE: usize = 50;

/// Tells what an install, an update or a rollback did. `verb` is in the past tense.
fn report(outcome: &Outcome, verb: &str, back: Link) -> Report {
    let name = |skills: &[Skill]| match skills {
        [skill] => skill.name.to_string(),
        _ => count(skills.len(), "skill"),
    };
    let mut notices = Vec::new();
    if !outcome.installed.is_empty() {
        let is_disabled = outcome.installed.iter().any(|skill| !skill.enabled);
        let state = if is_disabled { " Agents cannot use a skill until you enable it." } else { "" };
        notices.push(Notice::new(Tone::Good, format!("{verb} {}.{state}", name(&outcome.installed))));
    }
    if !outcome.unchanged.is_empty() {
        notices.push(Notice::new(Tone::Plain, format!("Nothing is new for {}.", name(&outcome.unchanged))));
    }
    notices.extend(outcome.failed.iter().map(|failure| {
        let which = failure.name.as_ref().map_or_else(|| failure.root.to_string(), ToString::to_string);
        let notice = Notice::from(&failure.error);
        Notice { text: format!("{which}: {}", notice.text), ..notice }
    }));
    let then = match outcome.installed.as_slice() {
        [] => back,
        [skill] => Link::to("skill").with("id", &skill.id),
        _ => Link::to("skills"),
    };
    Report { then, notices }.warning(&outcome.warnings)
}

/// What was typed into a field, where no shell has trimmed it or expanded a `~/`.
fn typed_path(call: &Call, typed: &str) -> String {
    match (typed.trim().strip_prefix("~/"), &call.core.settings.places.user_home) {
        (Some(rest), Some(home)) => home.join(rest).display().to_string(),
        _ => typed.trim().to_owned(),
    }
}
