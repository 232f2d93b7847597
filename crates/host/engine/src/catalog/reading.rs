//! Getting an index to read: the one that is open, a newer one, a first one, or a damaged one built again.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use skillhost_model::files::remove_tree;
use skillhost_search::{Index, SearchCode, unusable};
use skillhost_shared::{Error, Result};

use super::refresh::{refresh, turned_off, wait_for_refresh_lock};
use super::{CacheCode, background};
use crate::cache::CatalogMessage;
use crate::cache::state::CatalogChoice;
use crate::cache::store::CacheFolder;
use crate::cache::{CacheSnapshot, InstalledSources, guarded};
use crate::call::Call;

/// How long a search waits for newer rows than it has.
const SHORT_WAIT: Duration = Duration::from_secs(2);
/// How long a server waits when it has nothing to answer from. Many clients give up on a call after 60 s.
const LONG_WAIT: Duration = Duration::from_secs(40);

/// How new the rows should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Old rows will do.
    AnyRows,
    /// New ones are worth a moment's wait.
    NewRows,
}

/// The catalog as one call sees it.
pub struct View<'a> {
    call: &'a Call,
    /// The cache as it was last read.
    pub snapshot: Arc<CacheSnapshot>,
    installed: Option<Arc<InstalledSources>>,
    /// Whether a refresh that this call had reason to look for is running.
    pub refreshing: bool,
    has_waited: bool,
}

impl<'a> View<'a> {
    /// What is cached now. It starts nothing.
    pub fn cached(call: &'a Call) -> Result<Self> {
        let open = call.catalog().call(CatalogMessage::Borrow)?;
        Ok(Self {
            call,
            snapshot: current(call, open.snapshot)?,
            installed: open.installed,
            refreshing: false,
            has_waited: false,
        })
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.snapshot
            .state
            .is_stale(&self.call.catalog_settings().catalogs(), Timestamp::now())
    }

    /// The sources of the installed skills.
    pub fn installed(&self) -> Result<Arc<InstalledSources>> {
        InstalledSources::current(
            self.call.places(),
            self.call.registry(),
            self.call.catalog(),
            self.installed.clone(),
        )
    }

    /// Starts a background refresh if one is due. A cache that cannot be written can still be read.
    pub(crate) fn keep_fresh(&mut self, need: Need) -> Result<()> {
        let configured = self.call.catalog_settings().catalogs();
        if configured.is_empty() || !self.snapshot.state.is_due(&configured, Timestamp::now()) {
            return Ok(());
        }
        if !self
            .call
            .catalog()
            .call(CatalogMessage::HasJustStartedRefresh)?
            && let Err(cause) = background::start(self.call, CatalogChoice::Due)
        {
            tracing::warn!("the catalog is not refreshed: {cause}");
            return Ok(());
        }
        let waits = need == Need::NewRows && self.snapshot.is_whole() && self.is_stale();
        self.refreshing =
            background::wait(self.call, if waits { SHORT_WAIT } else { Duration::ZERO })?;
        if waits { self.reload() } else { Ok(()) }
    }

    /// Refreshes every catalog now, and waits for as long as this interface can.
    pub fn force_refresh(&mut self) -> Result<()> {
        self.renew(CatalogChoice::All)
    }

    /// Asks the index, first waiting for one if there is none, and building it again if it proves damaged.
    pub fn ask<T>(&mut self, ask: impl Fn(&Index) -> Result<T>) -> Result<T> {
        let configured = self.call.catalog_settings().catalogs();
        if configured.is_empty() {
            return Err(turned_off());
        }
        if !self.snapshot.is_whole()
            && !self.has_waited
            && self.snapshot.state.is_due(&configured, Timestamp::now())
        {
            self.renew(CatalogChoice::Due)?;
        }
        let built = match (&self.snapshot.state.index, self.attempt(&ask)) {
            (None, _) => return Err(self.why_none()),
            (Some(built), Err(error)) if error.is(SearchCode::IndexUnusable) => built.id,
            (_, answer) => return answer,
        };
        remove_tree(&CacheFolder::of(self.call.places()).index(built))?;
        // A refresh that is already running may have found the index sound, so it does not count.
        if self.call.is_long_lived() && background::wait(self.call, LONG_WAIT / 2)? {
            return Err(not_ready());
        }
        self.renew(CatalogChoice::Lost)?;
        if self.snapshot.index.is_none() {
            Err(self.why_none())
        } else {
            self.attempt(&ask)
        }
    }

    fn attempt<T>(&self, ask: &impl Fn(&Index) -> Result<T>) -> Result<T> {
        guarded(|| {
            self.snapshot
                .index
                .as_ref()
                .map_or_else(|| Err(unusable("it does not open")), ask)
        })
    }

    fn renew(&mut self, which: CatalogChoice) -> Result<()> {
        (self.refreshing, self.has_waited) = (refresh_and_wait(self.call, which)?, true);
        self.reload()
    }

    fn reload(&mut self) -> Result<()> {
        current(self.call, Some(self.snapshot.clone())).map(|snapshot| self.snapshot = snapshot)
    }

    fn why_none(&self) -> Error {
        if self.refreshing {
            return not_ready();
        }
        match self.snapshot.last_error() {
            Some(cause) => cause
                .clone()
                .with_hint(format!("{} Then run `skillhost refresh`.", cause.hint())),
            None => unusable("no refresh has finished"),
        }
    }
}

fn not_ready() -> Error {
    Error::new(
        CacheCode::CatalogNotReady,
        "the catalog is still being downloaded and indexed",
        "Try again in a minute.",
    )
}

/// The current cache: `known` if still valid, else what is on the disk, which the actor then keeps.
fn current(call: &Call, known: Option<Arc<CacheSnapshot>>) -> Result<Arc<CacheSnapshot>> {
    let store = CacheFolder::of(call.places());
    if let Some(known) = known
        && known.stamp == store.stamp()?
        && known.has_untouched_index()
    {
        return Ok(known);
    }
    let snapshot = Arc::new(CacheSnapshot::load(&store)?);
    let kept = snapshot.index.is_some().then(|| snapshot.clone());
    call.catalog().send(CatalogMessage::KeepSnapshot(kept));
    Ok(snapshot)
}

/// A command does the refresh itself, to its end. A server leaves it to another process, and gives whether that is
/// still at work when it can wait no longer.
fn refresh_and_wait(call: &Call, which: CatalogChoice) -> Result<bool> {
    if call.is_long_lived() {
        return background::start(call, which).and_then(|()| background::wait(call, LONG_WAIT));
    }
    let turn = wait_for_refresh_lock(call, || call.frontend.progress(0, None));
    call.frontend.progress_done();
    refresh(call, turn?, which).map(|_| false)
}
