//! A refresh in a process of its own, which outlives its parent and takes the memory of indexing with it.
//!
//! The parent takes the lock and hands it over as standard input, so there is no moment at which a refresh has been
//! started but cannot be seen.

use std::fs::{File, TryLockError};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_shared::{Error, IoContext, Result};

use super::refresh::Turn;
use super::state::Which;
use super::store::NAME;
use crate::call::Call;
use crate::core::Core;
use crate::files::Locked;
use crate::registry::open_lock;
use crate::settings::Places;

/// How often a waiter looks at the lock.
pub const POLL: Duration = Duration::from_millis(10);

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
pub fn start(core: &Core, which: Which) -> Result<()> {
    let places = &core.settings.places;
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
        .args(["refresh", "--background", &which.to_string()])
        .args(places.config_file.exists().then_some("--configured"))
        .process_group(0)
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .at("start", &program)?;
    core.catalog
        .cast(move |catalog| catalog.adopt(child, which));
    Ok(())
}

/// Starts the refresh that `catalog.refresh_on_boot` asks for. It returns at once.
pub fn start_at_boot(core: &Arc<Core>) {
    if core.settings.catalog.refresh_on_boot {
        let own = core.clone();
        core.runtime.spawn_blocking(move || {
            start(&own, Which::Unpaused)
                .inspect_err(|cause| tracing::warn!("the catalog is not refreshed: {cause}"))
        });
    }
}

/// The turn that [`start`] gave this process. `configured` says that the parent had a config file; if that has
/// gone since, the defaults are not what its owner asked for.
pub fn inherited_turn(places: &Places, configured: bool) -> Result<Turn> {
    let refused = || {
        Error::invalid(
            "--background is for skillhost's own use",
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
    let identity = |file: &File| {
        file.metadata()
            .map(|file| (file.dev(), file.ino()))
            .doing("look at a lock")
    };
    if identity(&given)? != identity(&open_lock(places, NAME)?)? {
        return Err(refused());
    }
    Ok(Turn {
        _lock: Locked::exclusive(given).doing("take over the catalog's lock")?,
    })
}

/// Waits at most `patience` for the refresh that is running. Gives whether it still is.
pub fn wait(call: &Call, patience: Duration) -> Result<bool> {
    let started = Instant::now();
    while is_running(&call.core.settings.places)? {
        if started.elapsed() >= patience {
            return Ok(true);
        }
        call.wait(async { tokio::time::sleep(POLL).await })?;
    }
    Ok(false)
}
