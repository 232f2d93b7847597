//! Spreading blocking work over a few threads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use skillhost_shared::{Error, IoContext, Result};

/// Past this many, the disk and the start of each worker eat what another core would give.
const MOST_CORES: usize = 4;

/// How many threads are worth starting for one job.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MOST_CORES)
}

/// Does `work` for each item on up to `threads` threads, this one included. No item is begun after a failure.
pub fn in_parallel<T: Sync>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    if threads.min(items.len()) <= 1 {
        return items.iter().try_for_each(work);
    }
    let next = AtomicUsize::new(0);
    let take_turns = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            work(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let start = |_| {
            std::thread::Builder::new()
                .spawn_scoped(scope, take_turns)
                .ok()
        };
        let helpers: Vec<_> = (1..threads.min(items.len())).filter_map(start).collect();
        let own = take_turns();
        let joined = helpers.into_iter().map(|helper| {
            helper
                .join()
                .unwrap_or_else(|_| Err(Error::internal("a thread panicked")))
        });
        joined.fold(own, Result::and)
    })
}

/// Like [`in_parallel`], giving each item's result, in their order.
pub fn map_in_parallel<T: Sync, U: Send + Sync>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let slots: Vec<_> = items.iter().map(|item| (item, OnceLock::new())).collect();
    in_parallel(&slots, threads, |(item, slot)| {
        work(item).map(|result| drop(slot.set(result)))
    })?;
    Ok(slots
        .into_iter()
        .filter_map(|(_, slot)| slot.into_inner())
        .collect())
}

/// Does `work` for each of a few items on a thread of its own.
pub fn side_by_side<T: Sync, U: Send>(
    items: &[T],
    work: impl Fn(&T) -> U + Sync,
) -> Result<Vec<U>> {
    let work = &work;
    std::thread::scope(|scope| {
        let start = |item| {
            std::thread::Builder::new()
                .spawn_scoped(scope, move || work(item))
                .doing("start a thread")
        };
        let threads = items.iter().map(start).collect::<Result<Vec<_>>>()?;
        threads
            .into_iter()
            .map(|thread| {
                thread
                    .join()
                    .map_err(|_| Error::internal("a thread panicked"))
            })
            .collect()
    })
}

/// Does `other` on a thread of its own while this one does `own`.
pub fn beside<T: Send, U>(
    other: impl FnOnce() -> T + Send,
    own: impl FnOnce() -> U,
) -> Result<(T, U)> {
    std::thread::scope(|scope| {
        let (thread, own) = (
            std::thread::Builder::new()
                .spawn_scoped(scope, other)
                .doing("start a thread")?,
            own(),
        );
        Ok((
            thread
                .join()
                .map_err(|_| Error::internal("a thread panicked"))?,
            own,
        ))
    })
}
