//! The registries' own search, for when the catalog has none of their rows.

use std::time::Duration;

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::parallel::map_in_parallel;
use skillhost_model::settings::FetchLimits;
use skillhost_shared::Result;
use skillhost_shared::protocol::catalog::CatalogRow;
use skillhost_sources::source::{self, SEARCHABLE, SourceKind};

use crate::call::Call;

/// One slow registry must not make the first search a long wait.
const TIMEOUT: Duration = Duration::from_secs(5);
/// The rows asked of each registry. Every page asks for as many, so that pages do not overlap.
const ROWS_FROM_EACH: usize = 50;

/// What the registries found.
pub struct LiveRows {
    pub(crate) rows: Vec<CatalogRow>,
    /// One line for each registry that did not answer.
    pub warnings: Vec<String>,
}

/// Asks every registry, or the one called `only`. `None` if none answered.
pub fn search_live(call: &Call, query: &str, only: Option<&str>) -> Result<Option<LiveRows>> {
    let is_asked = |registry: &SourceKind| {
        only.is_none_or(|only| only.eq_ignore_ascii_case(&registry.to_string()))
    };
    let registries: Vec<_> = SEARCHABLE.into_iter().filter(is_asked).collect();
    if registries.is_empty() {
        return Ok(None);
    }
    call.audit(
        ActorName::Catalog,
        "live_search",
        json!({ "registries": registries }),
    )?;
    let limits = call.limits().fetch();
    let limits = FetchLimits {
        text_time: limits.text_time.min(TIMEOUT),
        ..limits
    };
    let answers = map_in_parallel(&registries, registries.len(), |registry| {
        Ok(call
            .fetching(|worker| source::search(worker, &limits, *registry, query, ROWS_FROM_EACH)))
    })?;
    call.check_cancelled()?;
    let mut live = LiveRows {
        rows: Vec::new(),
        warnings: Vec::new(),
    };
    for (registry, answer) in registries.iter().zip(answers) {
        match answer {
            Ok(rows) => live.rows.extend(rows),
            Err(cause) => live
                .warnings
                .push(format!("{registry} was not searched: {cause}")),
        }
    }
    Ok((live.warnings.len() < registries.len()).then_some(live))
}
