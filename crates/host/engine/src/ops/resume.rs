//! What every launch does first: follow what has moved, and finish what an earlier command could not.

use skillhost_model::files::Locked;
use skillhost_shared::Result;
use skillhost_store::registry::open_lock;

use super::link::{COPIES_LOCK, Focus, refresh_copies};
use super::propagate::{LOCK_FILE_LOCK, Propagation, record_in_lock};
use super::repair::damage::check_records;
use crate::actors::RegistryMessage;
use crate::call::Call;

/// If there is nothing to do, this takes a few small queries and no lock. What is still left is told as warnings.
pub fn resume(call: &Call) -> Result<()> {
    let backlog = call.registry().call(RegistryMessage::Resume)?;
    // An emptied one can be read, and would pass for a new one.
    if backlog.is_empty
        && let Err(damage) = check_records(call)
    {
        tracing::warn!("{damage}. {}", damage.hint());
    }
    let mut followed = Propagation::default();
    if backlog.lock_file_lags && is_free(call, LOCK_FILE_LOCK) {
        followed = record_in_lock(call, []);
    }
    if backlog.copies_lag && is_free(call, COPIES_LOCK) {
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
