//! The unpack worker's jobs that are not packages.

use std::fs::File;
use std::os::fd::AsFd;
use std::time::Duration;

use skillhost_shared::protocol::catalog::CatalogSummary;
use skillhost_shared::protocol::unpack::{PageText, Unpack, UnpackReply, UnpackRequest};
use skillhost_shared::worker::Worker;
use skillhost_shared::{HttpsUrl, Result};

use super::job::next_reply;

const PAGE_TIMEOUT: Duration = Duration::from_secs(20);
const CATALOG_TIMEOUT: Duration = Duration::from_secs(300);

/// At most `max_bytes` of the text of the HTML `page`, with its links resolved against `url`.
pub fn html_to_text(
    worker: Worker<Unpack>,
    page: &File,
    url: &HttpsUrl,
    max_bytes: u64,
) -> Result<PageText> {
    worker.send(
        &UnpackRequest::Html {
            url: url.clone(),
            max_bytes,
        },
        &[page.as_fd()],
    )?;
    match next_reply(&worker, PAGE_TIMEOUT)? {
        UnpackReply::Page(page) if page.text.len() as u64 <= max_bytes => Ok(page),
        _ => Err(worker.misbehaved("no page of the length that was asked for")),
    }
}

/// Writes the rows of the catalog in `input` to `output`, both from their current positions.
/// The worker has ended when this returns, so `output` no longer changes.
pub fn normalise_catalog(
    worker: Worker<Unpack>,
    input: &File,
    output: &File,
) -> Result<CatalogSummary> {
    worker.send(&UnpackRequest::Catalog, &[input.as_fd(), output.as_fd()])?;
    match next_reply(&worker, CATALOG_TIMEOUT)? {
        UnpackReply::Catalog(summary) => Ok(summary),
        _ => Err(worker.misbehaved("no summary of the catalog")),
    }
}
