//! Spreading blocking work over a few threads.

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use skillhost_shared::Result;

/// Past this many, the disk and the start of each worker eat what another core would give.
const MAX_CORES: usize = 4;

/// How many threads are worth starting for one job.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_CORES)
}

/// Does `work` for each item on up to `threads` threads, and gives the results in order. No item is
/// begun after a failure.
///
/// Each call has a pool of its own, so that one request's slow disk or worker holds up no other.
pub fn map_in_parallel<T: Sync, U: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let threads = threads.min(items.len());
    if threads > 1
        && let Ok(pool) = ThreadPoolBuilder::new().num_threads(threads).build()
    {
        let span = tracing::Span::current();
        let work = |item| span.in_scope(|| work(item));
        return pool.install(|| items.par_iter().with_max_len(1).map(work).collect());
    }
    items.iter().map(work).collect()
}

/// Like [`map_in_parallel`], for work without a result.
pub fn in_parallel<T: Sync>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    map_in_parallel(items, threads, work).map(drop)
}
