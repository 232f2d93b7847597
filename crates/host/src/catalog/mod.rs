//! The catalog: its cache on disk, the one refresh at a time, and the actor that keeps the index open.

mod background;
mod installed;
mod live;
mod reading;
mod refresh;
mod settings;
mod stamp;
mod state;
mod store;

use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::background::{inherited_turn, start_at_boot};
pub use self::installed::{InstalledSources, source_key};
pub use self::live::{LiveRows, search_live};
pub use self::reading::{Need, Snapshot, View};
pub use self::refresh::{Refreshed, refresh, wait_for_turn};
pub use self::settings::CatalogSettings;
pub use self::state::{CatalogStatus, Which};
pub use self::store::sweep;
use crate::actors::{ActorName, Service};

/// An idle host lets go of the index's pages, and of files that a refresh has since deleted.
const IDLE_LIFE: Duration = Duration::from_secs(60);

/// Why the catalog cannot answer.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CacheCode {
    /// Its first download is still going on.
    CatalogNotReady,
    /// The owner has turned every catalog off.
    NoCatalog,
    /// It has no rows, although it had some before.
    CatalogEmpty,
}

/// What searches share. Callers do all reading and waiting themselves, so nothing holds up the mailbox.
#[derive(Default)]
pub struct Catalog {
    open: Open,
    last_used: Option<Instant>,
    /// The `refresh` processes that this host started and has yet to reap.
    children: Vec<Child>,
    last_start: Option<Instant>,
}

/// What was last read from the disk. Each part knows whether it still holds.
#[derive(Clone, Default)]
struct Open {
    snapshot: Option<Arc<Snapshot>>,
    installed: Option<Arc<InstalledSources>>,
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
    fn lend(&mut self) -> Open {
        self.last_used = Some(Instant::now());
        self.open.clone()
    }

    /// A refresh that dies records no failure, so this keeps each search from starting another.
    fn has_just_started_one(&self) -> bool {
        self.last_start
            .is_some_and(|start| start.elapsed() < state::FIRST_PAUSE)
    }

    fn adopt(&mut self, child: Child, which: Which) {
        self.children.push(child);
        if which == Which::Due {
            self.last_start = Some(Instant::now());
        }
    }
}
