//! What is known of each catalog, and the rules for when to ask for it again.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_model::settings::Configured;
use skillhost_shared::{Digest, Error};
use skillhost_sources::net::Validators;

const FRESH_FOR: Duration = Duration::from_secs(3600);
/// The pause after a failure, which doubles up to [`FRESH_FOR`].
pub(crate) const FIRST_PAUSE: Duration = Duration::from_secs(45);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The catalogs that a refresh asks for.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr, strum::Display,
)]
#[strum(serialize_all = "snake_case")]
pub enum CatalogChoice {
    /// Every one.
    All,
    /// The catalogs that have not failed a moment ago.
    Unpaused,
    /// The unpaused catalogs whose rows are old.
    Due,
    /// Only the catalogs whose rows are lost; the index is built again from the others.
    Lost,
}

/// What the last refresh left.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CacheState {
    pub index: Option<BuiltIndex>,
    /// Whether the catalog at `catalog.url` has yet to arrive, so that any index has only the small ones.
    pub lacks_main: bool,
    pub catalogs: Vec<CatalogRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BuiltIndex {
    /// The name of the index's folder.
    pub id: Digest,
    /// The files of rows that it was built from, in order.
    pub from: Vec<Digest>,
    pub rows: u64,
    pub duplicates: u64,
}

/// One catalog.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CatalogRecord {
    pub key: Digest,
    /// The catalog's URL, without the query.
    pub url: String,
    /// Whether a refresh succeeds without it.
    pub optional: bool,
    pub saved: Option<SavedCatalog>,
    pub failure: Option<Failure>,
}

/// The last good version of a catalog.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SavedCatalog {
    /// The hash of the catalog's file of rows.
    pub file: Digest,
    /// The hash of what the server sent.
    pub body: Digest,
    pub validators: Validators,
    pub rows: u64,
    pub skipped: u64,
    /// When the server last sent or confirmed it.
    pub fetched_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub error: Error,
    at: Timestamp,
    pause: Duration,
}

/// One catalog, as every interface reports it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CatalogStatus {
    pub(crate) url: String,
    pub(crate) rows: u64,
    /// Malformed rows.
    pub skipped: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub(crate) fetched_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_error: Option<Error>,
}

/// A time in the future is not recent: the clock was wrong, and must not stop refreshes.
fn is_within(span: Duration, then: Timestamp, now: Timestamp) -> bool {
    Duration::try_from(now.duration_since(then)).is_ok_and(|age| age < span)
}

impl CatalogRecord {
    pub(crate) fn is_among(&self, which: CatalogChoice, now: Timestamp) -> bool {
        let paused = self
            .failure
            .as_ref()
            .is_some_and(|failure| is_within(failure.pause, failure.at, now));
        match which {
            CatalogChoice::All => true,
            CatalogChoice::Unpaused => !paused,
            CatalogChoice::Due => !paused && (self.saved.is_none() || self.is_old(now)),
            CatalogChoice::Lost => self.saved.is_none() && self.failure.is_none(),
        }
    }

    fn is_old(&self, now: Timestamp) -> bool {
        self.saved
            .as_ref()
            .is_some_and(|saved| !is_within(FRESH_FOR, saved.fetched_at, now))
    }

    pub fn fail(&mut self, error: Error, retry_after: Option<Duration>, now: Timestamp) {
        // With no rows to go on with, a long pause would leave the person without a catalog.
        let last = self
            .failure
            .as_ref()
            .filter(|_| self.saved.is_some() || self.optional);
        let doubled = last.map_or(FIRST_PAUSE, |last| {
            last.pause.saturating_mul(2).min(FRESH_FOR)
        });
        let pause = doubled.max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
        self.failure = Some(Failure {
            error,
            at: now,
            pause,
        });
    }

    pub fn error(&self) -> Option<&Error> {
        self.failure.as_ref().map(|failure| &failure.error)
    }

    pub fn status(&self) -> CatalogStatus {
        let saved = self.saved.as_ref();
        CatalogStatus {
            url: self.url.clone(),
            rows: saved.map_or(0, |saved| saved.rows),
            skipped: saved.map_or(0, |saved| saved.skipped),
            fetched_at: saved.map(|saved| saved.fetched_at),
            last_error: self.error().cloned(),
        }
    }
}

impl CacheState {
    /// The file of rows of each catalog that has one.
    pub fn files(&self) -> impl Iterator<Item = Digest> {
        self.catalogs
            .iter()
            .filter_map(|record| Some(record.saved.as_ref()?.file))
    }

    fn is_of(&self, configured: &[Configured<'_>]) -> bool {
        self.catalogs
            .iter()
            .map(|record| record.key)
            .eq(configured.iter().map(|catalog| catalog.key))
    }

    /// Whether the index was built from other catalogs' rows than the configured ones.
    pub(crate) fn has_foreign_index(&self, configured: &[Configured<'_>]) -> bool {
        let is_current = |index: &BuiltIndex| {
            self.is_of(configured) && self.files().eq(index.from.iter().copied())
        };
        self.index.as_ref().is_some_and(|index| !is_current(index))
    }

    /// Whether the cached rows are old, or do not come from the configured catalogs.
    pub(crate) fn is_stale(&self, configured: &[Configured<'_>], now: Timestamp) -> bool {
        self.has_foreign_index(configured)
            || !self.is_of(configured)
            || self.catalogs.iter().any(|record| record.is_old(now))
    }

    /// Whether a refresh of what is due has anything to do.
    pub(crate) fn is_due(&self, configured: &[Configured<'_>], now: Timestamp) -> bool {
        let which = if self.index.is_some() {
            CatalogChoice::Due
        } else {
            CatalogChoice::Unpaused
        };
        !self.is_of(configured)
            || self
                .catalogs
                .iter()
                .any(|record| record.is_among(which, now))
    }

    /// Takes the rows of `before` again, since the new ones could not be indexed.
    pub(crate) fn fall_back_on(&mut self, before: &Self, cause: &Error, now: Timestamp) {
        self.lacks_main = before.lacks_main;
        for record in &mut self.catalogs {
            let earlier = before
                .catalogs
                .iter()
                .find(|earlier| earlier.key == record.key);
            record.saved = earlier.and_then(|earlier| earlier.saved.clone());
            record.failure = earlier.and_then(|earlier| earlier.failure.clone());
            record.fail(cause.clone(), None, now);
        }
    }

    /// When the oldest cached rows were fetched.
    pub fn fetched_at(&self) -> Option<Timestamp> {
        self.catalogs
            .iter()
            .filter_map(|record| Some(record.saved.as_ref()?.fetched_at))
            .min()
    }

    /// The first failure that makes a refresh fail.
    pub fn error(&self) -> Option<&Error> {
        self.catalogs
            .iter()
            .filter(|record| !record.optional)
            .find_map(CatalogRecord::error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + seconds).unwrap()
    }

    fn fetched() -> CatalogRecord {
        let key = Digest::of("");
        let validators = Validators::default();
        let saved = SavedCatalog {
            file: key,
            body: key,
            validators,
            rows: 1,
            skipped: 0,
            fetched_at: at(0),
        };
        CatalogRecord {
            key,
            url: String::new(),
            optional: false,
            saved: Some(saved),
            failure: None,
        }
    }

    #[test]
    fn rows_are_fresh_for_an_hour_and_never_from_the_future() {
        let due = [-1, 0, 3599, 3600].map(|now| fetched().is_among(CatalogChoice::Due, at(now)));
        assert_eq!(due, [true, false, false, true]);
    }

    #[test]
    fn rows_that_cannot_be_indexed_are_not_fetched_again_at_once() {
        let before = CacheState {
            catalogs: vec![fetched()],
            ..CacheState::default()
        };
        let mut state = CacheState {
            catalogs: vec![fetched()],
            ..CacheState::default()
        };
        state.catalogs[0].saved.as_mut().unwrap().file = Digest::of("new rows");
        state.fall_back_on(&before, &Error::internal("no room"), at(5000));
        assert!(state.files().eq(before.files()) && state.error().is_some());
        assert_eq!(
            [5044, 5045].map(|now| state.catalogs[0].is_among(CatalogChoice::Due, at(now))),
            [false, true]
        );
    }

    #[test]
    fn the_pause_doubles_and_yields_to_retry_after() {
        let mut record = fetched();
        for (retry_after, pause) in [
            (0, 45),
            (0, 90),
            (7200, 7200),
            (0, 3600),
            (u64::MAX, 86_400),
        ] {
            record.fail(
                Error::cancelled(),
                Some(Duration::from_secs(retry_after)),
                at(5000),
            );
            let due = [pause - 1, pause]
                .map(|later| record.is_among(CatalogChoice::Due, at(5000 + later)));
            assert_eq!(due, [false, true], "{pause}");
            assert!(record.is_among(CatalogChoice::All, at(5000)));
        }
    }
}
