//! Catalog rows, as the unpack worker normalises them for the host's index.

use serde::{Deserialize, Serialize};

/// What normalising one catalog came to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CatalogSummary {
    /// Rows written.
    pub rows: u64,
    /// Malformed rows that were left out.
    pub skipped: u64,
}
