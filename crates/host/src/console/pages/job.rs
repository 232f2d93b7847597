//! An operation that is taking a while.

use maud::html;
use serde::Deserialize;
use skillhost_model::ids::CallId;
use skillhost_shared::text::{human_size, one_line};
use skillhost_shared::{CommonCode, Error, Result};

use crate::console::jobs::{Job, Stage};
use crate::console::link::Link;
use crate::console::routes::{Shown, Visit};
use crate::console::view::{Page, button};

#[derive(Deserialize)]
pub struct Which {
    id: CallId,
}

fn find(visit: &Visit, id: &CallId) -> Result<Job> {
    let gone = || {
        Error::new(
            CommonCode::NotFound,
            "that operation ended long ago",
            "The audit log has its record.",
        )
    };
    visit.console.jobs.find(id).ok_or_else(gone)
}

pub fn page(visit: &Visit, Which { id }: Which) -> Result<Shown> {
    let job = find(visit, &id)?;
    let (received, total) = match job.stage() {
        Stage::Asking(_) | Stage::Done(_) => return Ok(Shown::Elsewhere(job.follow(None))),
        Stage::Downloading { received, total } => (received, total),
        Stage::Working => (0, None),
    };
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
            (button("cancel", "", "Cancel", &[("id", &id)]))
        }
    };
    Ok(Page::new(None, &job.title, body).into())
}

pub fn cancel(visit: &Visit, Which { id }: Which) -> Result<Link> {
    let job = find(visit, &id)?;
    job.cancel.cancel();
    Ok(job.follow(None))
}
