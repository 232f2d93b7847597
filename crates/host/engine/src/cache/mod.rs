//! The catalog's cache on disk, and the actor that keeps its index open.

mod installed;
mod snapshot;
pub mod state;
pub mod store;

use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_model::actor_name::ActorName;

pub use self::installed::{InstalledSources, source_key};
pub use self::snapshot::{CacheSnapshot, guarded};
use self::state::CatalogChoice;
use crate::actors::{ActorState, Reply};

/// An idle host lets go of the index's pages, and of files that a refresh has since deleted.
const IDLE_LIFE: Duration = Duration::from_secs(60);

/// What searches share. Callers do all reading and waiting themselves, so nothing holds up the mailbox.
#[derive(Default)]
pub struct Catalog {
    open: OpenCache,
    last_used: Option<Instant>,
    /// The `refresh` processes that this host started and has yet to reap.
    children: Vec<Child>,
    last_start: Option<Instant>,
}

/// What was last read from the disk. Each part knows whether it still holds.
#[derive(Clone, Default)]
pub struct OpenCache {
    pub snapshot: Option<Arc<CacheSnapshot>>,
    pub installed: Option<Arc<InstalledSources>>,
}

#[derive(strum::AsRefStr)]
pub enum CatalogMessage {
    /// Gets what was last read from the disk.
    Borrow(Reply<OpenCache>),
    KeepSnapshot(Option<Arc<CacheSnapshot>>),
    KeepInstalled(Arc<InstalledSources>),
    /// Hands over a `refresh` process, to be reaped.
    AdoptRefresh(Child, CatalogChoice),
    /// A refresh that dies records no failure, so this question keeps each search from starting another.
    HasJustStartedRefresh(Reply<bool>),
}

impl ActorState for Catalog {
    const NAME: ActorName = ActorName::Catalog;
    const BLOCKS: bool = false;
    type Message = CatalogMessage;

    fn handle(&mut self, message: CatalogMessage) {
        match message {
            CatalogMessage::Borrow(reply) => {
                self.last_used = Some(Instant::now());
                reply.send(Ok(self.open.clone()));
            }
            CatalogMessage::KeepSnapshot(snapshot) => self.open.snapshot = snapshot,
            CatalogMessage::KeepInstalled(sources) => self.open.installed = Some(sources),
            CatalogMessage::AdoptRefresh(child, which) => {
                self.children.push(child);
                if which == CatalogChoice::Due {
                    self.last_start = Some(Instant::now());
                }
            }
            CatalogMessage::HasJustStartedRefresh(reply) => {
                let is_recent = |start: Instant| start.elapsed() < state::FIRST_PAUSE;
                reply.send(Ok(self.last_start.is_some_and(is_recent)));
            }
        }
    }

    fn clean_up(&mut self) {
        self.children
            .retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if self.last_used.is_none_or(|used| used.elapsed() > IDLE_LIFE) {
            self.open = OpenCache::default();
        }
    }
}
