//! A refresh in a process of its own, which outlives its parent and takes the memory of indexing with it.
//!
//! The parent takes the lock and hands it over as standard input, so there is no moment at which a refresh has been
//! started but cannot be seen.

use std::fs::{File, TryLockError};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_model::files::Locked;
use skillhost_model::settings::Places;
use skillhost_shared::{Error, FileId, IoContext, Result};
use skillhost_store::registry::open_lock;

use super::refresh::RefreshLock;
use crate::cache::CatalogMessage;
use crate::cache::state::CatalogChoice;
use crate::cache::store::NAME;
use crate::call::Call;
use crate::core::Core;
use crate::wording::Hint;

/// How often a waiter checks the lock.
pub(crate) const POLL: Duration = Duration::from_millis(10);

fn is_taken(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(cause)) => Err(cause).doing("lock the catalog"),
    }
}

/// Whether any process is refreshing.
pub fn is_running(places: &Places) -> Result<bool> {
    let lock = open_lock(places, NAME)?;
    is_taken(lock.try_lock_shared()).inspect(|_| drop(lock.unlock()))
}

/// Starts a refresh unless one is running.
pub fn start(call: &Call, which: CatalogChoice) -> Result<()> {
    let places = call.places();
    let lock = open_lock(places, NAME)?;
    while is_taken(lock.try_lock())? {
        // Somebody may only have been looking.
        if is_running(places)? {
            return Ok(());
        }
        std::thread::yield_now();
    }
    let program = places.programs.join("skillhost");
    let child = Command::new(&program)
        .args(
            call.wording()
                .refresh_arguments(which, places.config_file.exists()),
        )
        .process_group(0)
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .at("start", &program)?;
    call.catalog()
        .send(CatalogMessage::AdoptRefresh(child, which));
    Ok(())
}

/// Starts the refresh that `catalog.refresh_on_boot` asks for. It returns at once.
pub fn start_at_boot(core: &Arc<Core>) {
    if core.settings.catalog.refresh_on_boot {
        let call = Call::unattended(core);
        core.runtime.spawn_blocking(move || {
            start(&call, CatalogChoice::Unpaused)
                .inspect_err(|cause| tracing::warn!("the catalog is not refreshed: {cause}"))
        });
    }
}

/// The refresh lock that [`start`] gave this process. `configured` says that the parent had a
/// config file; if that has gone since, the defaults are not what its owner asked for.
pub fn inherited_lock(call: &Call, configured: bool) -> Result<RefreshLock> {
    let places = call.places();
    let refused = || {
        Error::invalid(
            call.hint(Hint::BackgroundRefreshRefused),
            "Run `skillhost refresh`.",
        )
    };
    if configured && !places.config_file.exists() {
        return Err(refused());
    }
    let given = File::from(
        std::io::stdin()
            .as_fd()
            .try_clone_to_owned()
            .doing("take over the catalog's lock")?,
    );
    let identity = |file| FileId::of(file).doing("read a lock's metadata");
    if identity(&given)? != identity(&open_lock(places, NAME)?)? {
        return Err(refused());
    }
    Ok(RefreshLock {
        _lock: Locked::exclusive(given).doing("take over the catalog's lock")?,
    })
}

/// Waits at most `timeout` for the refresh that is running. Gives whether it still is.
pub fn wait(call: &Call, timeout: Duration) -> Result<bool> {
    let started = Instant::now();
    while is_running(call.places())? {
        if started.elapsed() >= timeout {
            return Ok(true);
        }
        call.wait(async { tokio::time::sleep(POLL).await })?;
    }
    Ok(false)
}
