//! Reading the catalog for a call, and the one refresh at a time.

mod background;
mod live;
mod reading;
mod refresh;

pub use self::background::{inherited_lock, start_at_boot};
pub use self::live::{LiveRows, search_live};
pub use self::reading::{Need, View};
pub(crate) use self::refresh::check_index;
pub use self::refresh::{RefreshOutcome, refresh, wait_for_refresh_lock};
pub use crate::cache::source_key;
pub use crate::cache::state::{CatalogChoice, CatalogStatus};

/// Why the catalog cannot answer.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CacheCode {
    /// The catalog's first download is still in progress.
    CatalogNotReady,
    /// The owner has turned every catalog off.
    NoCatalog,
    /// The catalog has no rows, although it had some before.
    CatalogEmpty,
}
