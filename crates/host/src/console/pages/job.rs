//! An operation that is taking a while.

use maud::html;
use serde::Deserialize;
use skillhost_model::codes::Code;
use skillhost_model::ids::{ApprovalId, CallId};
use skillhost_shared::text::{human_size, one_line};
use skillhost_shared::{CommonCode, Error, Result};

use crate::console::jobs::{ConsoleJob, JobStage};
use crate::console::link::PageLink;
use crate::console::routes::{PageRequest, PageResponse};
use crate::console::view::{Area, HtmlPage, button, heading, live};

#[derive(Deserialize)]
pub struct JobQuery {
    id: CallId,
    /// The request of the job that was decided last.
    answered: Option<ApprovalId>,
}

fn find(visit: &PageRequest, id: &CallId) -> Result<ConsoleJob> {
    let gone = || {
        Error::new(
            CommonCode::NotFound,
            "that operation ended long ago",
            "The audit log has its record.",
        )
    };
    visit.console.jobs.find(id).ok_or_else(gone)
}

pub fn page(visit: &PageRequest, JobQuery { id, answered }: JobQuery) -> Result<PageResponse> {
    let job = find(visit, &id)?;
    let stage = job.stage();
    let (received, total) = match stage {
        JobStage::Asking(_) | JobStage::Done(_) => {
            return Ok(PageResponse::Elsewhere(job.follow(answered.as_ref())));
        }
        JobStage::Downloading { received, total } => (received, total),
        JobStage::Working | JobStage::Finishing => (0, None),
    };
    let cancel =
        html! { @if stage.can_be_cancelled() { (button("cancel", "", "Cancel", &[("id", &id)])) } };
    let body = html! {
        div.empty {
            h1 { (one_line(&job.title)) }
            div #progress data-live=(received) data-poll {
                progress aria-label="Progress" value=[total.map(|_| received)] max=[total] {}
                p {
                    @if received == 0 { "Working…" } @else { (human_size(received)) " downloaded" }
                    @if let Some(total) = total { " of " (human_size(total)) }
                }
            }
            (live("cancel", false, cancel))
        }
    };
    Ok(HtmlPage::new(None, &job.title, body).into())
}

pub fn cancel(visit: &PageRequest, JobQuery { id, .. }: JobQuery) -> Result<PageLink> {
    let job = find(visit, &id)?;
    if !job.stage().can_be_cancelled() {
        return Err(Error::new(
            Code::Busy,
            "it is too late to cancel",
            "Go back to see how it ends.",
        ));
    }
    job.cancel.cancel();
    Ok(job.follow(None))
}

#[derive(Deserialize)]
pub struct DecidedQuery {
    then: PageLink,
}

/// Where an operation that showed a card tells how it ended.
pub fn decided(_: &PageRequest, DecidedQuery { then }: DecidedQuery) -> Result<HtmlPage> {
    let onward = html! { a.button.primary href=(then) { "Continue" } };
    let body = heading("Your request has ended", "", onward);
    Ok(HtmlPage::new(Area::Approvals, "Approvals", body))
}
