//! What became of a request that is no longer pending, as the audit log has it.

use std::time::{Duration, Instant};

use maud::{Markup, html};
use serde_json::Value;
use skillhost_engine::call::Call;
use skillhost_engine::card::count;
use skillhost_engine::ops::runs::{self, PastRun};
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::ApprovalId;
use skillhost_shared::Result;
use skillhost_shared::text::one_line;
use skillhost_store::audit::{AuditFilter, AuditRecord, read_latest};

use super::Hosts;
use crate::console::link::PageLink;
use crate::console::pages::run;
use crate::console::routes::PageRequest;
use crate::console::view::{Tone, heading, live, records_link};
use crate::control::Summary;

/// Most work ends within this time of its yes, and its first page then already says how.
const MOMENT: Duration = Duration::from_millis(150);
const POLL: Duration = Duration::from_millis(2);
const NOTHING_DONE: &str = "Nothing was done.";

fn last_record(visit: &PageRequest, id: &ApprovalId) -> Result<Option<AuditRecord>> {
    let filter = AuditFilter {
        actor: Some(ActorName::Approvals),
        approval: Some(id.clone()),
        ..AuditFilter::default()
    };
    Ok(read_latest(&visit.call.places().state, &filter, 1)?.pop())
}

/// Whether no further record can follow `record`.
fn is_final(record: &AuditRecord) -> bool {
    !matches!(
        record.entry.event.as_str(),
        "requested" | "approved" | "plan_changed"
    )
}

pub fn wait_a_moment(visit: &PageRequest, id: &ApprovalId) -> Result<()> {
    let deadline = Instant::now() + MOMENT;
    while Instant::now() < deadline && !last_record(visit, id)?.as_ref().is_some_and(is_final) {
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// How a request stands, in a few words and in a sentence.
struct Verdict {
    tone: Tone,
    title: &'static str,
    about: String,
}

impl Verdict {
    fn new(tone: Tone, title: &'static str, about: impl ToString) -> Self {
        Self {
            tone,
            title,
            about: about.to_string(),
        }
    }
}

/// The outcome of `id`, with the way to the `next` request.
pub fn outcome(
    visit: &PageRequest,
    id: &ApprovalId,
    hosts: &Hosts,
    next: Option<&Summary>,
) -> Result<Markup> {
    // This is read after the hosts, so one that was gone by then has written all that it will.
    let last = last_record(visit, id)?;
    let detail = last
        .as_ref()
        .map_or(&Value::Null, |record| &record.entry.detail);
    let run = run_of(&visit.call, detail);
    let is_served =
        |record: &AuditRecord| hosts.peers.iter().any(|peer| peer.status.pid == record.pid);
    let is_served = last.as_ref().is_some_and(is_served);
    let may_change =
        !last.as_ref().is_some_and(is_final) && (is_served || !hosts.silent.is_empty());
    let Verdict { tone, title, about } = match last
        .as_ref()
        .map_or("", |record| &record.entry.event)
    {
        "done" => done(detail, run.as_ref()),
        "failed" if detail["without_packages"] == true => Verdict::new(
            Tone::Bad,
            "Approved, but the workspace opened without its packages",
            failure(detail),
        ),
        "failed" => Verdict::new(Tone::Bad, "Approved, but it failed", failure(detail)),
        "plan_changed" => Verdict::new(
            Tone::Bad,
            "Approved, but it failed",
            "Something on its card changed, so nothing was done.",
        ),
        "denied" => Verdict::new(Tone::Plain, "Denied", NOTHING_DONE),
        "expired" => Verdict::new(
            Tone::Warn,
            "This request has expired",
            "Nobody answered in time, which means no.",
        ),
        "withdrawn" => Verdict::new(Tone::Warn, "This request was withdrawn", NOTHING_DONE),
        "approved" if is_served => Verdict::new(
            Tone::Plain,
            "Approved, and under way",
            "This page will say how it ends.",
        ),
        _ if is_served => Verdict::new(
            Tone::Plain,
            "This request is being settled",
            "This page will say how it ends.",
        ),
        _ if may_change => Verdict::new(
            Tone::Warn,
            "This request cannot be reached",
            "Its host may be one that does not answer.",
        ),
        "approved" => Verdict::new(
            Tone::Warn,
            "Approved, with no outcome",
            "Its process is gone, or is a command in a terminal. Its records say how far it came.",
        ),
        _ => Verdict::new(
            Tone::Warn,
            "This request is no longer pending",
            "Its host stopped before it was decided.",
        ),
    };
    let actions = html! {
        (records_link(id))
        @if let Some(next) = next { a.button.primary href=(PageLink::to("approvals").with("id", &next.id)) { "Next request" } }
        @else { a.button href="approvals" { "Wait for the next" } }
    };
    let content = html! {
        (heading("Approvals", "", actions))
        article.card.outcome.(tone) role="status" {
            h2 { (title) }
            @if let Some(asked) = detail["title"].as_str() { p.title { (one_line(asked.trim_end_matches('?'))) } }
            p { (one_line(&about)) }
            @if let Some(run) = &run {
                (run::problems(&visit.call, run))
                p { a href=(PageLink::to("run").with("id", &run.summary.run_id)) { "See the run" } }
            }
            @if let Some(workspace) = detail["workspace"].as_str() {
                p { a href=(PageLink::to("workspace").with("id", workspace)) { "Watch the workspace" } }
            }
        }
    };
    Ok(live("current", may_change, content))
}

/// The run that was approved. An export names a run too, but has no status.
fn run_of(call: &Call, detail: &Value) -> Option<PastRun> {
    detail["status"].as_str()?;
    runs::find(call, &detail["run"].as_str()?.parse().ok()?).ok()
}

fn done(detail: &Value, run: Option<&PastRun>) -> Verdict {
    if let Some(run) = run.map(|run| &run.summary) {
        let about = format!("The run's end: {}.", run.ending());
        return match run::tone(run) {
            Tone::Good => Verdict::new(Tone::Good, "Approved and done", about),
            tone => Verdict::new(tone, "Approved, but the run did not succeed", about),
        };
    }
    let files = |key: &str| {
        detail[key]
            .as_u64()
            .map(|files| count(files as usize, "file"))
    };
    match (detail["status"].as_str(), files("saved")) {
        (Some(_), _) => Verdict::new(
            Tone::Plain,
            "Approved, and the run has ended",
            "The history no longer has it.",
        ),
        (None, Some(saved)) => {
            let skipped = files("not_saved").filter(|_| detail["not_saved"] != 0);
            let skipped = skipped
                .map(|skipped| format!(", and skipped {skipped}"))
                .unwrap_or_default();
            Verdict::new(
                Tone::Good,
                "Approved and done",
                format!("Saved {saved}{skipped}."),
            )
        }
        (None, None) => Verdict::new(Tone::Good, "Approved and done", ""),
    }
}

fn failure(detail: &Value) -> String {
    let text = |key: &str| detail[key].as_str().unwrap_or_default();
    format!(
        "The cause: {} [{}]. It needs a new request.",
        text("message"),
        text("code")
    )
}
