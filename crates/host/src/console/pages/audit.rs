//! All actors' logs as one timeline.

use std::collections::HashSet;

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use skillhost_engine::card::count;
use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_shared::text::{one_line, shorten};
use skillhost_shared::{Digest, Error, Result};
use skillhost_store::audit::{
    AuditFault, AuditFilter, AuditRecord, AuditSubject, read_latest, verify_logs,
};
use strum::IntoEnumIterator;

use super::ROWS_A_PAGE;
use super::runs::Paging;
use crate::console::link::PageLink;
use crate::console::locked;
use crate::console::notices::ActionReport;
use crate::console::routes::{NoFields, PageRequest};
use crate::console::view::{
    Area, HtmlPage, Tone, badge, button, choice, empty, heading, moment, notice, pager,
};

const DETAIL_CHARS: usize = 500;
const FAULTS_A_PAGE: usize = 1000;
/// The details that say what a record is about.
const LEADING_KEYS: [&str; 4] = ["title", "skill", "script", "source"];
/// The details that have records of their own.
const SUBJECT_KEYS: [&str; 4] = ["skill", "run", "workspace", "host"];

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct AuditQuery {
    actor: Option<ActorName>,
    /// A skill's name, or an id.
    #[serde(alias = "task")]
    about: String,
    page: u16,
}

impl AuditQuery {
    /// Newest first, with one more than a page if there are more.
    fn records(&self, visit: &PageRequest) -> Result<Vec<AuditRecord>> {
        let filter = AuditFilter {
            actor: self.actor,
            subject: (!self.about.is_empty())
                .then(|| self.about.parse())
                .transpose()?,
            ..AuditFilter::default()
        };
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
    let faults = locked(&visit.console.audit_faults).clone();
    let broken: HashSet<_> = faults.iter().filter_map(|fault| fault.record).collect();
    let body = html! {
        (heading("Audit", "What was asked, decided and done, by every host. The newest is first.", verify))
        @if !faults.is_empty() {
            div.notice.bad { span { "The last check found " a href="faults" { (count(faults.len(), "fault")) } "." } }
        }
        form.filters role="search" action="audit" {
            input type="search" name="about" value=(query.about) autocomplete="off" spellcheck="false"
                placeholder="A skill's name, or any id or digest" aria-label="Search";
            (choice("actor", "All actors", &actor, actors))
        }
        div #results {
            @match query.records(visit) {
                Ok(records) if records.is_empty() => {
                    (empty("No record matches", "Every download, approval, install and run leaves one. A skill is found by its whole name."))
                }
                Ok(records) => {
                    ol.timeline {
                        @for record in records.iter().take(ROWS_A_PAGE) {
                            (row(record, broken.contains(&(record.entry.actor, record.seq)), &here))
                        }
                    }
                    (pager(&here, query.page, records.len() > ROWS_A_PAGE))
                }
                Err(error) => (notice(&(&error).into())),
            }
        }
    };
    Ok(HtmlPage::new(Area::Audit, "Audit", body))
}

fn row(record: &AuditRecord, breaks_chain: bool, here: &PageLink) -> Markup {
    let entry = &record.entry;
    let tone = match entry.event.as_str() {
        "denied" | "expired" | "withdrawn" | "plan_changed" | "restart" => Tone::Warn,
        event if event.ends_with("failed") => Tone::Bad,
        _ => Tone::Plain,
    };
    let ids = [
        entry.approval.as_ref().map(|id| id.as_str()),
        entry.call.as_ref().map(|id| id.as_str()),
        entry.task.as_ref().map(|id| id.as_str()),
    ];
    html! {
        li.faulty[record.is_edited || breaks_chain] {
            (moment(record.time))
            span {
                a href=(here.with("actor", entry.actor)) { (entry.actor) }
                " " (badge(tone, entry.event.replace('_', " ")))
                @if record.is_edited { " " (badge(Tone::Bad, "edited")) }
                @if breaks_chain { " " (badge(Tone::Bad, "breaks the chain")) }
            }
            p { (details(&entry.detail)) }
            span.ids { @for id in ids.into_iter().flatten() { a.path href=(about(id)) title=(id) { (short_id(id)) } " " } }
        }
    }
}

fn about(subject: &str) -> PageLink {
    PageLink::to("audit").with("about", subject)
}

/// The kind of an id, and the first half of its digits.
fn short_id(id: &str) -> &str {
    id.get(..id.len().saturating_sub(8)).unwrap_or(id)
}

/// A hash is cut short, and whole under the pointer.
fn details(detail: &Value) -> Markup {
    let is_set = |value: &Value| {
        !value.is_null()
            && *value != false
            && value.as_array().is_none_or(|items| !items.is_empty())
    };
    let fields = detail.as_object().into_iter().flatten();
    let mut fields = Vec::from_iter(fields.filter(|(_, value)| is_set(value)));
    fields.sort_by_key(|(key, _)| !LEADING_KEYS.contains(&key.as_str()));
    html! {
        @for (key, value) in fields {
            @let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            @let is_subject = SUBJECT_KEYS.contains(&key.as_str()) && text.parse::<AuditSubject>().is_ok();
            span {
                small { (one_line(key)) } " "
                @match text.parse::<Digest>() {
                    Ok(hash) => span.path title=(hash) { (hash.short()) },
                    Err(_) if is_subject => a href=(about(&text)) { (one_line(&text)) },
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
        |console, call| {
            let verdict = verify_logs(&call.places().state, None)?;
            *locked(&console.audit_faults) = verdict.faults.into();
            let checked = count(verdict.records as usize, "record");
            Ok(match verdict.intact {
                true => ActionReport::done(
                    PageLink::to("audit"),
                    format!("{checked} checked; every chain is whole."),
                ),
                false => ActionReport::silent(PageLink::to("faults")),
            })
        },
    )
}

/// Every fault that the last check found.
pub fn faults(visit: &PageRequest, Paging { page }: Paging) -> Result<HtmlPage> {
    let faults = locked(&visit.console.audit_faults).clone();
    let mut pages = faults.chunks(FAULTS_A_PAGE).skip(page.into());
    let broken = Error::new(
        Code::AuditBroken,
        format!(
            "the logs are not as they were written, in {}",
            count(faults.len(), "place")
        ),
        "Something other than skillhost changed them, or a power cut lost their end. Keep a copy of them.",
    );
    let row = |AuditFault {
                   file,
                   line,
                   problem,
                   ..
               }: &AuditFault| {
        html! {
            tr {
                td.path { (one_line(&file.file_name().unwrap_or_default().to_string_lossy())) }
                td { @if let Some(line) = line { "line " (line) } }
                td.wraps { (problem) }
            }
        }
    };
    let body = html! {
        (heading("Faults in the audit logs", "", html! { a.button href="audit" { "Back to the timeline" } }))
        @match pages.next() {
            Some(shown) => {
                (notice(&(&broken).into()))
                div.viewer.alone { div.sheet tabindex="0" { table { @for fault in shown { (row(fault)) } } } }
            }
            None => (empty("No fault is known", "Check the hash chains on the timeline.")),
        }
        (pager(&PageLink::to("faults"), page, pages.next().is_some()))
    };
    Ok(HtmlPage::new(Area::Audit, "Faults in the audit logs", body))
}
