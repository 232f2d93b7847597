//! The cache as one refresh left it, with its index open.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use jiff::Timestamp;
use skillhost_model::settings::CatalogSettings;
use skillhost_search::{Index, unusable};
use skillhost_shared::Stamp;
use skillhost_shared::{Error, Result};

use super::state::{CacheState, CatalogRecord, CatalogStatus};
use super::store::CacheFolder;

/// The cache as one refresh left it.
pub struct CacheSnapshot {
    pub stamp: Option<Stamp>,
    pub state: CacheState,
    /// `None` if there is none yet, or if it does not open.
    pub index: Option<Index>,
    /// The index's files as they were opened. A page is checked only once, so a later write must be noticed.
    files: Vec<(PathBuf, Option<Stamp>)>,
}

/// Damage can make the index's reader panic.
pub fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(unusable("it is damaged")))
}

impl CacheSnapshot {
    pub fn load(store: &CacheFolder) -> Result<Self> {
        loop {
            let stamp = store.stamp()?;
            let state = store.read()?;
            let folder = state.index.as_ref().map(|built| store.index(built.id));
            let entries = folder
                .iter()
                .flat_map(std::fs::read_dir)
                .flatten()
                .flatten();
            let files = entries
                .filter_map(|entry| Some((entry.path(), Stamp::at(&entry.path()).ok()?)))
                .collect();
            let index = state
                .index
                .as_ref()
                .and_then(|built| guarded(|| Index::open(&store.index(built.id))).ok());
            // A refresh may have replaced the index between the two.
            if index.is_some() || store.stamp()? == stamp {
                return Ok(Self {
                    stamp,
                    state,
                    index,
                    files,
                });
            }
        }
    }

    pub(crate) fn has_untouched_index(&self) -> bool {
        self.files
            .iter()
            .all(|(path, stamp)| Stamp::at(path).is_ok_and(|now| now == *stamp))
    }

    /// Whether the cache has, or had, an index of the main catalog.
    pub fn is_whole(&self) -> bool {
        self.state.index.is_some() && !self.state.lacks_main
    }

    /// Whether the cached rows are from catalogs other than those that are set now.
    pub(crate) fn is_of_other_catalogs(&self, settings: &CatalogSettings) -> bool {
        self.state.has_foreign_index(&settings.catalogs())
    }

    /// Asks the index, if there is one.  It repairs nothing.
    pub fn peek<T>(&self, ask: impl FnOnce(&Index) -> Result<T>) -> Option<T> {
        guarded(|| self.index.as_ref().map(ask).transpose())
            .ok()
            .flatten()
    }

    pub fn fetched_at(&self) -> Option<Timestamp> {
        self.state.fetched_at()
    }

    pub fn last_error(&self) -> Option<Error> {
        self.state.error().cloned()
    }

    pub fn catalogs(&self) -> Vec<CatalogStatus> {
        self.state
            .catalogs
            .iter()
            .map(CatalogRecord::status)
            .collect()
    }
}
