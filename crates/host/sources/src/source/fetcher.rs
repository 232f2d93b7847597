//! What fetching a source needs from its caller, and the requests that every kind of source makes.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use skillhost_model::settings::{FetchLimits, Forges};
use skillhost_shared::protocol::fetch::Fetch;
use skillhost_shared::worker::Worker;
use skillhost_shared::{HttpsUrl, Result};

use super::{Access, Programs, trusted_hosts, unreadable};
use crate::net::{self, Download, FetchRules, HttpAnswer, Piece, Progress, Read};
use crate::package::{Container, UnpackJob};

/// GitHub cuts the listing of a repository at 7 MB. No other answer should come near that.
const MAX_JSON_BYTES: u64 = 16 << 20;
/// A server that asks for a longer pause gets it from the person instead.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const RETRIES: usize = 2;

/// Where the requests for a source may go.
#[derive(Debug, Clone, Copy, Default)]
pub enum AllowedHostNames {
    /// Every hop must be to one of [`trusted_hosts`], and another fails with `host_refused`.
    #[default]
    Trusted,
    /// To any public host: a person typed the source or approved its download card.
    Any,
}

/// Runs the work that it is given on another fetch worker, if one can be had.
pub type WorkerLender<'a> = &'a (dyn Fn(&mut dyn FnMut(&Worker<Fetch>)) + Sync);

/// The means to fetch one source.
pub struct Fetcher<'a> {
    /// A configured fetch worker.
    pub worker: &'a Worker<Fetch>,
    /// A second worker, for listing a repository while its archive arrives.
    pub second_worker: WorkerLender<'a>,
    /// The Git hosts whose APIs are used.
    pub forges: &'a Forges,
    /// Which of the person's credentials may be used.
    pub access: Access,
    /// The person's own `git` and `gh`.
    pub programs: Programs<'a>,
    /// The limits.
    pub limits: &'a FetchLimits,
    /// Where unlinked files are made.
    pub folder: &'a Path,
    /// The host names that requests may go to.
    pub hosts: AllowedHostNames,
    /// The skills that the caller will choose, if it knows. Of a site's index or a large repository, only these are fetched.
    pub wanted: &'a [String],
    /// Surveys an archive in a fresh unpack worker, for registries whose archives must be checked file by file.
    pub unpack: &'a (dyn Fn(&Container) -> Result<UnpackJob> + Sync),
    /// Is told the bytes received of each download in turn.
    pub progress: Progress<'a>,
}

/// The rules for a registry's JSON.
pub fn json_rules(limits: &FetchLimits) -> FetchRules {
    FetchRules {
        max_bytes: MAX_JSON_BYTES,
        is_limit_fixed: true,
        cut: false,
        hosts: Some(trusted_hosts()),
        ..limits.text()
    }
}

/// `bytes` after any byte order mark and white space.
pub fn content(bytes: &[u8]) -> &[u8] {
    bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .trim_ascii_start()
}

/// The JSON in `bytes`, which came from `url`.
pub fn parse_json<T: DeserializeOwned>(url: &HttpsUrl, bytes: &[u8]) -> Result<T> {
    match content(bytes) {
        [] => Err(unreadable(url, "it is empty")),
        [b'<', ..] => Err(unreadable(url, "it is a web page, not JSON")),
        json => serde_json::from_slice(json).map_err(|cause| unreadable(url, cause)),
    }
}

impl Fetcher<'_> {
    fn scoped(&self, rules: FetchRules) -> FetchRules {
        match self.hosts {
            AllowedHostNames::Trusted => FetchRules {
                hosts: Some(trusted_hosts()),
                ..rules
            },
            AllowedHostNames::Any => FetchRules {
                hosts: None,
                ..rules
            },
        }
    }

    pub(super) fn read(&self, url: &HttpsUrl) -> Result<HttpAnswer<Read>> {
        let rules = self.scoped(json_rules(self.limits));
        with_rate_limit_retry(self.worker, || net::read(self.worker, url, &rules))
    }

    /// The bodies of `urls` up to the first that is not a success, and how the request ended.
    pub(super) fn read_all(
        &self,
        urls: &[HttpsUrl],
        rules: FetchRules,
    ) -> Result<(Vec<Vec<u8>>, HttpAnswer<()>)> {
        let rules = self.scoped(rules);
        let mut bodies = Vec::new();
        let answer = with_rate_limit_retry(self.worker, || {
            bodies.clear();
            net::read_all(self.worker, urls, &rules, &mut bodies)
        })?;
        Ok((bodies, answer))
    }

    pub(super) fn json<T: DeserializeOwned>(&self, url: &HttpsUrl) -> Result<HttpAnswer<T>> {
        self.read(url)?.try_map(|read| parse_json(url, &read.bytes))
    }

    /// Takes at most `max_bytes`, or the limit if that is lower.
    pub(super) fn download(
        &mut self,
        url: &HttpsUrl,
        max_bytes: u64,
    ) -> Result<HttpAnswer<Download>> {
        let rules = FetchRules {
            max_bytes: max_bytes.min(self.limits.download_bytes),
            ..self.limits.download()
        };
        self.download_with(url, rules)
    }

    pub(super) fn download_with(
        &mut self,
        url: &HttpsUrl,
        rules: FetchRules,
    ) -> Result<HttpAnswer<Download>> {
        let rules = self.scoped(rules);
        with_rate_limit_retry(self.worker, || {
            net::download(self.worker, url, &rules, self.folder, self.progress)
        })
    }

    /// Downloads `urls` into one file. `total` is their combined size, if a listing gave it.
    pub(super) fn download_all(
        &mut self,
        urls: &[HttpsUrl],
        total: Option<u64>,
        rules: FetchRules,
    ) -> Result<(File, Vec<Piece>)> {
        let rules = self.scoped(rules);
        let mut progress = |received, announced: Option<u64>| {
            (self.progress)(
                received,
                total.or(announced).filter(|total| *total >= received),
            )
        };
        with_rate_limit_retry(self.worker, || {
            net::download_all(self.worker, urls, &rules, self.folder, &mut progress)
        })?
        .body()
    }
}

/// Asks again after a short pause that the server itself names.
fn with_rate_limit_retry<T>(
    worker: &Worker<Fetch>,
    mut ask: impl FnMut() -> Result<HttpAnswer<T>>,
) -> Result<HttpAnswer<T>> {
    for _ in 0..RETRIES {
        let answer = ask()?;
        match answer
            .status()
            .filter(|status| status.is_rate_limit())
            .and_then(|status| status.retry_after)
        {
            Some(pause) if pause <= LONGEST_PAUSE => net::pause(worker, pause),
            _ => return Ok(answer),
        }
    }
    ask()
}
