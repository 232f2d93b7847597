//! All or many of the skills of a repository. Its archive is the quickest way, unless most of that is something else.

use std::sync::{OnceLock, mpsc};

use skillhost_shared::Result;
use skillhost_shared::worker::Interrupter;

use super::part::{self, Part, Wanted};
use super::{GithubFolder, archive};
use crate::source::access::ForgeApi;
use crate::source::{Fetched, Fetcher};

/// A smaller archive arrives before a listing would, and takes no API request.
const SMALL_ARCHIVE_BYTES: u64 = 1 << 20;

/// Downloads the archive. Once that proves large, a second worker lists the repository and, if the skills are a small
/// part of it, fetches them file by file. The first file to arrive stops the archive, which would share its bandwidth.
pub fn fetch(
    fetcher: &mut Fetcher<'_>,
    api: &ForgeApi<'_>,
    folder: &GithubFolder,
    reference: &str,
    skills: Wanted<'_>,
) -> Result<Option<Fetched>> {
    let stop_archive = fetcher.worker.interrupter()?;
    // Holds the second worker's interrupter, or `None` if the archive arrived before that worker started.
    let stop_files: OnceLock<Option<Interrupter>> = OnceLock::new();
    let by_files = |reporter: mpsc::Sender<_>| {
        let mut fetched = None;
        (fetcher.second_worker)(&mut |worker| {
            if stop_files.set(worker.interrupter().ok()).is_err() {
                return;
            }
            let progress = &mut |received, total| {
                stop_archive.interrupt();
                let _ = reporter.send((received, total));
            };
            let fetcher = &mut Fetcher {
                worker,
                progress,
                ..*fetcher
            };
            if let Ok(Part::Files(files)) =
                part::fetch(fetcher, api, folder, reference, skills, true)
            {
                stop_archive.interrupt();
                fetched = Some(*files);
            }
        });
        fetched
    };
    std::thread::scope(|scope| {
        let mut rival = None;
        let progress = &mut |received: u64, total: Option<u64>| {
            if rival.is_none() && total.unwrap_or(received) > SMALL_ARCHIVE_BYTES {
                let (reporter, reports) = mpsc::channel();
                rival = Some((scope.spawn(move || by_files(reporter)), reports));
            }
            (fetcher.progress)(received, total);
        };
        let watched = &mut Fetcher {
            progress,
            ..*fetcher
        };
        let mut archived = archive::fetch(watched, api, folder, reference, false);
        if archived.is_ok() {
            stop_files
                .get_or_init(|| None)
                .iter()
                .for_each(Interrupter::interrupt);
            return archived;
        }
        let Some((rival, reports)) = rival else {
            return archived;
        };
        let mut was_archive_stopped = false;
        for (received, total) in reports {
            was_archive_stopped = true;
            (fetcher.progress)(received, total);
        }
        if let Ok(Some(files)) = rival.join() {
            return Ok(Some(files));
        }
        // The files failed, or showed that only the archive will do. The first worker ended with its download.
        if was_archive_stopped {
            (fetcher.second_worker)(&mut |worker| {
                let fetcher = &mut Fetcher {
                    worker,
                    progress: fetcher.progress,
                    ..*fetcher
                };
                archived = archive::fetch(fetcher, api, folder, reference, false);
            });
        }
        archived
    })
}
