//! One refresh: download the catalogs side by side, build an index if any has changed, and commit.

use std::fs::File;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::files::Locked;
use skillhost_model::ids::random_hex;
use skillhost_model::locks::require_running_holder;
use skillhost_model::parallel::map_in_parallel;
use skillhost_model::settings::{Configured, Role};
use skillhost_search::Index;
use skillhost_shared::protocol::catalog::read_rows;
use skillhost_shared::{Digest, Error, HttpsUrl, IoContext, Result};
use skillhost_sources::net::{self, FetchCode, HttpAnswer};
use skillhost_sources::package::normalise_catalog;
use skillhost_store::registry::open_lock;

use super::CacheCode;
use super::background::POLL;
use crate::cache::state::{
    BuiltIndex, CacheState, CatalogChoice, CatalogRecord, CatalogStatus, SavedCatalog,
};
use crate::cache::store::{CacheFolder, NAME};
use crate::call::Call;

const NOT_MODIFIED: u16 = 304;

/// The right to refresh, which one process has at a time.
pub struct RefreshLock {
    pub(super) _lock: Locked<File>,
}

/// What a refresh came to.
#[derive(Debug, Serialize)]
pub struct RefreshOutcome {
    /// Rows in the index.
    pub total: u64,
    /// Malformed rows.
    pub skipped: u64,
    /// Rows whose id an earlier row has.
    pub duplicates: u64,
    /// Whether a new index was built.
    pub changed: bool,
    pub(crate) catalogs: Vec<CatalogStatus>,
    /// The failures that `error` does not give.
    pub warnings: Vec<String>,
    /// Why a catalog could not be refreshed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// Waits until no other process is refreshing. `waiting` is called once if one is.
pub fn wait_for_refresh_lock(call: &Call, waiting: impl FnOnce()) -> Result<RefreshLock> {
    let mut waiting = Some(waiting);
    loop {
        let lock = open_lock(call.places(), NAME)?;
        if let Some(lock) = Locked::try_exclusive(lock).doing("lock the catalog")? {
            return Ok(RefreshLock { _lock: lock });
        }
        require_running_holder(&open_lock(call.places(), NAME)?).doing("lock the catalog")?;
        waiting.take().into_iter().for_each(|tell| tell());
        call.wait(async { tokio::time::sleep(POLL).await })?;
    }
}

/// A catalog that fails keeps its last good rows, and does not stop the others.
pub fn refresh(call: &Call, _turn: RefreshLock, which: CatalogChoice) -> Result<RefreshOutcome> {
    let store = CacheFolder::of(call.places());
    let configured = call.catalog_settings().catalogs();
    if configured.is_empty() {
        return Err(turned_off());
    }
    let urls: Vec<_> = configured
        .iter()
        .map(|catalog| catalog.url.to_string())
        .collect();
    let intent = json!({ "which": which.to_string(), "catalogs": urls });
    let work = || {
        store
            .begin()
            .and_then(|()| update(call, &store, &configured, which))
    };
    let refreshed = call.audited(
        ActorName::Catalog,
        "refresh",
        vec![intent],
        work,
        |refreshed| json!(refreshed),
    );
    if let Err(cause) = store.clear_up() {
        tracing::warn!("an old catalog is left for the next start to clear: {cause}");
    }
    refreshed
}

pub(crate) fn turned_off() -> Error {
    Error::new(
        CacheCode::NoCatalog,
        "every catalog is turned off",
        "Set catalog.url in the config file.",
    )
}

fn update(
    call: &Call,
    store: &CacheFolder,
    configured: &[Configured<'_>],
    which: CatalogChoice,
) -> Result<RefreshOutcome> {
    let before = store.read()?;
    let renew = |catalog: &Configured<'_>| {
        let earlier = before
            .catalogs
            .iter()
            .find(|record| record.key == catalog.key);
        let mut record = CatalogRecord {
            key: catalog.key,
            url: catalog.url.to_string(),
            optional: catalog.role == Role::OpenHuman && configured.len() > 1,
            saved: earlier
                .and_then(|record| record.saved.clone())
                .filter(|saved| store.has_intact_rows(saved.file)),
            failure: earlier.and_then(|record| record.failure.clone()),
        };
        if record.is_among(which, Timestamp::now()) {
            let mut retry_after = None;
            match fetch(
                call,
                store,
                catalog,
                record.saved.as_ref(),
                &mut retry_after,
            ) {
                Ok(saved) => (record.saved, record.failure) = (Some(saved), None),
                Err(error) => record.fail(error, retry_after, Timestamp::now()),
            }
        }
        record
    };
    let catalogs = map_in_parallel(configured, configured.len(), |catalog| Ok(renew(catalog)))?;
    call.check_cancelled()?;

    let is_missing = |(catalog, record): (&Configured<'_>, &CatalogRecord)| {
        catalog.role == Role::Main && record.saved.is_none()
    };
    let mut state = CacheState {
        lacks_main: configured.iter().zip(&catalogs).any(is_missing),
        catalogs,
        index: None,
    };
    let from: Vec<_> = state.files().collect();
    let usable = before
        .index
        .clone()
        .filter(|index| check(store, index).is_ok());
    // Rows that the cache has lost, or that a new URL has not given yet, are still better than none.
    let keeps_rows = state.lacks_main && !before.lacks_main && usable.is_some();
    let changed =
        !(from.is_empty() || keeps_rows || usable.as_ref().is_some_and(|index| index.from == from));
    state.lacks_main &= !keeps_rows;
    state.index = usable;
    if changed {
        match build(call, store, from) {
            Ok(index) => state.index = Some(index),
            Err(error) if call.cancel.is_cancelled() => return Err(error),
            Err(error) => {
                // Without a record of the failure, every search would download the catalogs again.
                state.fall_back_on(&before, &error, Timestamp::now());
                return store.commit(&state).and(Err(error));
            }
        }
    }
    store.commit(&state)?;
    Ok(report(&state, changed))
}

/// Reads every page of the index, if there is one.
pub(crate) fn check_index(call: &Call) -> Result<()> {
    let store = CacheFolder::of(call.places());
    let is_used = !call.catalog_settings().catalogs().is_empty();
    store
        .read()?
        .index
        .filter(|_| is_used)
        .map_or(Ok(()), |index| check(&store, &index))
}

fn check(store: &CacheFolder, index: &BuiltIndex) -> Result<()> {
    crate::cache::guarded(|| Index::check(&store.index(index.id)))
}

fn fetch(
    call: &Call,
    store: &CacheFolder,
    catalog: &Configured<'_>,
    saved: Option<&SavedCatalog>,
    retry_after: &mut Option<Duration>,
) -> Result<SavedCatalog> {
    let rules = call.limits().fetch().catalog(
        saved
            .map(|saved| saved.validators.clone())
            .unwrap_or_default(),
    );
    let mut progress = |received, total| {
        if catalog.role == Role::Main {
            call.frontend.progress(received, total);
        }
    };
    let scratch = call.places().scratch()?;
    let answer = match call
        .fetching(|worker| net::download(worker, catalog.url, &rules, &scratch, &mut progress))
    {
        Err(error) if error.is(FetchCode::DownloadTooLarge) => {
            return Err(error.with_hint("Raise catalog_bytes under [limits] in the config file."));
        }
        answer => answer?,
    };
    *retry_after = answer.status().and_then(|status| status.retry_after);
    let fetched_at = Timestamp::now();
    let download = match (answer, saved) {
        (HttpAnswer::Status(status), Some(saved)) if status.code == NOT_MODIFIED => {
            return Ok(SavedCatalog {
                fetched_at,
                ..saved.clone()
            });
        }
        (HttpAnswer::Status(status), _) if !status.is_rate_limit() && status.code < 500 => {
            return Err(status
                .error()
                .with_hint("Check the URL under [catalog] in the config file."));
        }
        (answer, _) => answer.body()?,
    };
    let body = download.sha256;
    let validators = download.validators;
    if let Some(saved) = saved.filter(|saved| saved.body == body) {
        return Ok(SavedCatalog {
            fetched_at,
            validators,
            ..saved.clone()
        });
    }
    let (file, summary) = store.add_rows(|rows| {
        call.unpacking(|worker| normalise_catalog(worker, &download.file, rows))
    })?;
    if summary.rows == 0 && saved.is_some_and(|saved| saved.rows > 0) {
        return Err(emptied(catalog.url));
    }
    Ok(SavedCatalog {
        file,
        body,
        validators,
        rows: summary.rows,
        skipped: summary.skipped,
        fetched_at,
    })
}

fn emptied(url: &HttpsUrl) -> Error {
    Error::new(
        CacheCode::CatalogEmpty,
        format!("{url} lists no skills, so its earlier rows are kept"),
        "Try again later. If it is meant to be empty, take it out of the config file.",
    )
}

fn build(call: &Call, store: &CacheFolder, from: Vec<Digest>) -> Result<BuiltIndex> {
    let files = from
        .iter()
        .map(|file| store.open_rows(*file))
        .collect::<Result<Vec<_>>>()?;
    let rows = files
        .into_iter()
        .flat_map(read_rows)
        .enumerate()
        .map(|(at, row)| match at % 4096 {
            0 => call.check_cancelled().and(row),
            _ => row,
        });
    let id = Digest::of(random_hex(16));
    let built = skillhost_search::build(&store.index(id), rows)?;
    Ok(BuiltIndex {
        id,
        from,
        rows: built.rows,
        duplicates: built.duplicates,
    })
}

fn report(state: &CacheState, changed: bool) -> RefreshOutcome {
    let (catalogs, error): (Vec<_>, _) = (
        state.catalogs.iter().map(CatalogRecord::status).collect(),
        state.error(),
    );
    let warning = |record: &CatalogRecord| {
        let cause = record
            .error()
            .filter(|cause| error.is_none_or(|error| !std::ptr::eq(*cause, error)))?;
        Some(format!("{} was not refreshed: {cause}", record.url))
    };
    RefreshOutcome {
        total: state.index.as_ref().map_or(0, |index| index.rows),
        skipped: catalogs
            .iter()
            .fold(0, |sum, catalog| sum.saturating_add(catalog.skipped)),
        duplicates: state.index.as_ref().map_or(0, |index| index.duplicates),
        changed,
        catalogs,
        warnings: state.catalogs.iter().filter_map(warning).collect(),
        error: error.cloned(),
    }
}
