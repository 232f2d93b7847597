//! The limits on fetching, and the rules that follow from them for each kind of request.

use std::num::NonZeroU8;
use std::time::Duration;

use skillhost_shared::protocol::fetch::{FetchRules, HttpVersions, Validators};

use super::Limits;

/// Enough for a skill's files, and few enough for a small server.
const REQUESTS_AT_ONCE: NonZeroU8 = NonZeroU8::new(16).unwrap();

/// The limits that apply to fetching. The default is the `default` preset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FetchLimits {
    /// Redirects followed for one URL.
    pub redirects: u8,
    /// Bytes returned by a text read.
    pub text_bytes: u64,
    /// Time for a text read or a registry's answer.
    pub text_time: Duration,
    /// Bytes of one download.
    pub download_bytes: u64,
    /// Time without progress.
    pub idle_time: Duration,
    /// Time for one download.
    pub download_time: Duration,
    /// Bytes of a catalog, decoded.
    pub catalog_bytes: u64,
    /// Files of a skill that is fetched file by file.
    pub skill_files: usize,
}

impl Default for FetchLimits {
    fn default() -> Self {
        Limits::DEFAULT.fetch()
    }
}

impl FetchLimits {
    /// For a package.
    pub fn download(&self) -> FetchRules {
        FetchRules {
            max_bytes: self.download_bytes,
            is_limit_fixed: false,
            cut: false,
            gzip: false,
            redirects: self.redirects,
            idle_time: self.idle_time,
            total_time: self.download_time,
            hosts: None,
            unless: Validators::default(),
            accept: None,
            token: None,
            owners_hosts: Vec::new(),
            at_once: REQUESTS_AT_ONCE,
            http: HttpVersions::Http1,
            warm_up: None,
        }
    }

    /// For a page, which is cut if it is long.
    pub fn text(&self) -> FetchRules {
        FetchRules {
            max_bytes: self.text_bytes,
            cut: true,
            total_time: self.text_time,
            ..self.download()
        }
    }

    /// For a catalog of which the version `unless` is cached. It gets the default time under any preset,
    /// since its size limit is the same under all.
    pub fn catalog(&self, unless: Validators) -> FetchRules {
        let total_time = self.download_time.max(Self::default().download_time);
        FetchRules {
            max_bytes: self.catalog_bytes,
            gzip: true,
            total_time,
            unless,
            ..self.download()
        }
    }
}
