//! The catalog's cache on disk, and the actor that keeps its index open.

mod installed;
mod snapshot;
mod stamp;
pub mod state;
pub mod store;

use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_model::actor_name::ActorName;

pub use self::installed::{InstalledSources, source_key};
pub use self::snapshot::{Snapshot, guarded};
use self::state::Which;
use crate::actors::Service;

/// An idle host lets go of the index's pages, and of files that a refresh has since deleted.
const IDLE_LIFE: Duration = Duration::from_secs(60);

/// What searches share. Callers do all reading and waiting themselves, so nothing holds up the mailbox.
#[derive(Default)]
pub struct Catalog {
    pub open: Open,
    last_used: Option<Instant>,
    /// The `refresh` processes that this host started and has yet to reap.
    children: Vec<Child>,
    last_start: Option<Instant>,
}

/// What was last read from the disk. Each part knows whether it still holds.
#[derive(Clone, Default)]
pub struct Open {
    pub snapshot: Option<Arc<Snapshot>>,
    pub installed: Option<Arc<InstalledSources>>,
}

impl Service for Catalog {
    const NAME: ActorName = ActorName::Catalog;
    const BLOCKS: bool = false;

    fn tidy(&mut self) {
        self.children
            .retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if self.last_used.is_none_or(|used| used.elapsed() > IDLE_LIFE) {
            self.open = Open::default();
        }
    }
}

impl Catalog {
    pub(crate) fn lend(&mut self) -> Open {
        self.last_used = Some(Instant::now());
        self.open.clone()
    }

    /// A refresh that dies records no failure, so this keeps each search from starting another.
    pub(crate) fn has_just_started_one(&self) -> bool {
        self.last_start
            .is_some_and(|start| start.elapsed() < state::FIRST_PAUSE)
    }

    pub(crate) fn adopt(&mut self, child: Child, which: Which) {
        self.children.push(child);
        if which == Which::Due {
            self.last_start = Some(Instant::now());
        }
    }
}
