//! What every launch does first: follow what has moved, and finish what an earlier command could not.

use skillhost_model::files::Locked;
use skillhost_shared::Result;
use skillhost_store::registry::{Registry, Revision, open_lock};

use super::follow::{Followed, LOCK_FILE_LOCK, record_in_lock};
use super::link::{COPIES_LOCK, Focus, refresh_copies};
use super::repair::damage::check_records;
use crate::call::Call;

/// If there is nothing to do, this takes a few small queries and no lock. What is still left is told as warnings.
pub fn resume(call: &Call) -> Result<()> {
    let (is_empty, lock_lags, copies_lag) = call.registry().call(|registry| {
        registry.follow_moves()?;
        let survey = |registry: &mut Registry| {
            Ok((
                registry.revision()? == Revision::default(),
                !registry.pending_lock_entries()?.is_empty(),
                registry.pending_copies()?.any(),
            ))
        };
        // A registry that cannot be read is for the command to report, or to repair.
        Ok(registry.at_once(survey).unwrap_or_default())
    })?;
    // An emptied one can be read, and would pass for a new one.
    if is_empty && let Err(damage) = check_records(call) {
        tracing::warn!("{damage}. {}", damage.hint());
    }
    let mut followed = Followed::default();
    if lock_lags && is_free(call, LOCK_FILE_LOCK) {
        followed = record_in_lock(call, []);
    }
    if copies_lag && is_free(call, COPIES_LOCK) {
        followed = followed.and(refresh_copies(call, Focus::Nothing));
    }
    for warning in followed.warnings {
        tracing::warn!("{warning}");
    }
    Ok(())
}

/// A live host that holds the lock is doing that work itself.
fn is_free(call: &Call, lock: &str) -> bool {
    let taken = open_lock(call.places(), lock).map(Locked::try_exclusive);
    !matches!(taken, Ok(Ok(None)))
}
