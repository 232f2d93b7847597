//! All actors' logs as one timeline.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use skillhost_engine::card::count;
use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_shared::text::{one_line, shorten};
use skillhost_shared::{Digest, Error, Result};
use skillhost_store::audit::{AuditFilter, AuditRecord, read_latest, verify_logs};
use strum::IntoEnumIterator;

use super::ROWS_A_PAGE;
use crate::console::link::PageLink;
use crate::console::notices::ActionReport;
use crate::console::routes::{NoFields, PageRequest};
use crate::console::view::{
    Area, HtmlPage, Tone, badge, button, choice, empty, heading, moment, notice, pager,
};

const DETAIL_CHARS: usize = 500;
/// The details that say what a record is about.
const LEADING_KEYS: [&str; 4] = ["title", "skill", "script", "source"];

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct AuditQuery {
    actor: Option<ActorName>,
    /// The id of a task, a call or an approval.
    #[serde(alias = "task")]
    about: String,
    page: u16,
}

impl AuditQuery {
    /// Newest first, with one more than a page if there are more.
    fn records(&self, visit: &PageRequest) -> Result<Vec<AuditRecord>> {
        let id = self.about.trim();
        let mut filter = AuditFilter {
            actor: self.actor,
            ..AuditFilter::default()
        };
        match id.split('_').next() {
            _ if id.is_empty() => {}
            Some("call") => filter.call = Some(id.parse()?),
            Some("approval") => filter.approval = Some(id.parse()?),
            _ => {
                filter.task = Some(
                    id.parse()
                        .map_err(|error: Error| error.with_hint("Click a task in the timeline."))?,
                )
            }
        }
        let skipped = usize::from(self.page) * ROWS_A_PAGE;
        let records = read_latest(
            &visit.call.places().state,
            &filter,
            skipped + ROWS_A_PAGE + 1,
        )?;
        Ok(records.into_iter().rev().skip(skipped).collect())
    }
}

pub fn page(visit: &PageRequest, query: AuditQuery) -> Result<HtmlPage> {
    let actor = query
        .actor
        .map(|actor| actor.to_string())
        .unwrap_or_default();
    let here = PageLink::to("audit")
        .with("actor", &actor)
        .with("about", &query.about);
    let verify = button("verify", "", "Check the hash chains", &[]);
    let actors = ActorName::iter().map(|actor| (actor.to_string(), actor.to_string()));
    let body = html! {
        (heading("Audit", "What was asked, decided and done, by every host. The newest is first.", verify))
        form.filters role="search" action="audit" {
            input type="search" name="about" value=(query.about) autocomplete="off" spellcheck="false"
                placeholder="The id of a task, a call or an approval" aria-label="Task";
            (choice("actor", "All actors", &actor, actors))
        }
        div #results {
            @match query.records(visit) {
                Ok(records) if records.is_empty() => {
                    (empty("No record matches", "Every download, approval, install and run leaves one."))
                }
                Ok(records) => {
                    ol.timeline { @for record in records.iter().take(ROWS_A_PAGE) { (row(record, &here)) } }
                    (pager(&here, query.page, records.len() > ROWS_A_PAGE))
                }
                Err(error) => (notice(&(&error).into())),
            }
        }
    };
    Ok(HtmlPage::new(Area::Audit, "Audit", body))
}

fn row(AuditRecord { time, entry, .. }: &AuditRecord, here: &PageLink) -> Markup {
    let tone = match entry.event.as_str() {
        "approved" => Tone::Good,
        "denied" | "expired" | "withdrawn" | "plan_changed" | "restart" => Tone::Warn,
        event if event.ends_with("_failed") => Tone::Bad,
        _ => Tone::Plain,
    };
    html! {
        li {
            (moment(*time))
            span {
                a href=(here.with("actor", entry.actor)) { (entry.actor) }
                " " (badge(tone, entry.event.replace('_', " ")))
            }
            p { (details(&entry.detail)) }
            @if let Some(task) = &entry.task {
                a.path href=(PageLink::to("audit").with("about", task)) title=(task) { (format!("{task:.13}")) }
            }
        }
    }
}

/// A hash is cut short, and whole under the pointer.
fn details(detail: &Value) -> Markup {
    let is_set = |value: &Value| {
        !value.is_null()
            && *value != false
            && value.as_array().is_none_or(|items| !items.is_empty())
    };
    let mut fields: Vec<_> = detail
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| is_set(value))
        .collect();
    fields.sort_by_key(|(key, _)| !LEADING_KEYS.contains(&key.as_str()));
    html! {
        @for (key, value) in fields {
            @let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            span {
                small { (one_line(key)) } " "
                @match text.parse::<Digest>() {
                    Ok(hash) => span.path title=(hash) { (hash.short()) },
                    Err(_) => (one_line(&shorten(&text, DETAIL_CHARS))),
                }
            }
        }
    }
}

pub fn verify(visit: &PageRequest, _: NoFields) -> Result<PageLink> {
    visit.console.start(
        "Checking the audit logs",
        PageLink::to("audit"),
        |_, call| {
            let verdict = verify_logs(&call.places().state, None)?;
            match verdict.faults.first() {
                Some(fault) => Err(Error::new(
                    Code::AuditBroken,
                    format!(
                        "the logs are not as they were written: {}: {}",
                        fault.file.display(),
                        fault.problem
                    ),
                    "`skillhost audit --verify` lists each problem. Keep a copy of the logs.",
                )),
                None => Ok(ActionReport::done(
                    PageLink::to("audit"),
                    format!(
                        "{} checked; every chain is whole.",
                        count(verdict.records as usize, "record")
                    ),
                )),
            }
        },
    )
}
