//! The folder in which changes to the store are prepared, and the clearing of what they leave there.

use std::path::PathBuf;

use skillhost_model::files::{Locked, names_in, remove_tree};
use skillhost_model::settings::Places;
use skillhost_shared::{IoContext, Result};
use skillhost_store::registry::{Registry, open_lock};

use crate::actors::{Handle, RegistryMessage};

/// The folder's name in the state, and that of its lock.
pub(crate) const STAGING: &str = "staging";

/// Undoes or finishes the commit of `batch`, and deletes its folder.
pub(crate) fn clear(registry: &Handle<Registry>, batch: PathBuf) -> Result<()> {
    registry.call(|reply| RegistryMessage::Settle(batch.clone(), reply))?;
    remove_tree(&batch)
}

/// Clears the batches of killed hosts. While any live host has one, it leaves all for a later start.
pub(crate) fn sweep(registry: &Handle<Registry>, places: &Places) -> Result<()> {
    let staging = places.state.join(STAGING);
    if names_in(&staging)?.is_empty() {
        return Ok(());
    }
    let Some(_alone) =
        Locked::try_exclusive(open_lock(places, STAGING)?).doing("lock the staging folder")?
    else {
        return Ok(());
    };
    for batch in names_in(&staging)? {
        match staging.join(batch) {
            batch if batch.is_dir() => clear(registry, batch)?,
            stray => std::fs::remove_file(&stray).at("remove", &stray)?,
        }
    }
    Ok(())
}
