//! The actors that own worker processes: started on first use, replaced after a failure, with backoff.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use skillhost_shared::protocol::{fetch::Fetch, unpack::Unpack};
use skillhost_shared::worker::{Worker, WorkerCode};
use skillhost_shared::{Error, Result};

use crate::actors::{ActorName, Handle, Service};
use crate::backoff::Backoff;
use crate::call::Call;
use crate::sandbox::{Prepared, Used};
use crate::settings::Settings;

/// More than this would make the number of processes depend on the busiest moment so far.
const MOST_IDLE: usize = 1;
/// A fetch worker reads the resolver's settings only when it starts, so it must not grow old.
const IDLE_LIFE: Duration = Duration::from_secs(60);
/// Taking one sandbox down and building the next fills two cores, which would hold up the result of the run.
const RESULT_FIRST: Duration = Duration::from_millis(1);

/// A worker that is ready for a request.
pub trait Ready: Sized + Send + 'static {
    const ACTOR: ActorName;
    fn start(settings: &Settings) -> Result<Self>;
    fn is_alive(&mut self) -> bool;
}

impl Ready for Worker<Fetch> {
    const ACTOR: ActorName = ActorName::Fetch;

    fn start(settings: &Settings) -> Result<Self> {
        let worker = Self::spawn(&settings.places.programs)?;
        crate::net::configure(&worker, &settings.network).map(|()| worker)
    }

    fn is_alive(&mut self) -> bool {
        self.is_alive()
    }
}

impl Ready for Worker<Unpack> {
    const ACTOR: ActorName = ActorName::Unpack;

    fn start(settings: &Settings) -> Result<Self> {
        Self::spawn(&settings.places.programs)
    }

    fn is_alive(&mut self) -> bool {
        self.is_alive()
    }
}

/// A broker whose next sandbox is already built.
impl Ready for Prepared {
    const ACTOR: ActorName = ActorName::Exec;

    fn start(settings: &Settings) -> Result<Self> {
        settings
            .exec
            .prepare(Worker::spawn(&settings.places.programs)?)
    }

    fn is_alive(&mut self) -> bool {
        self.is_ready()
    }
}

impl Pool<Prepared> {
    /// Has a broker that has finished a run build the next sandbox.
    pub fn refill(&mut self, used: Used) {
        std::thread::sleep(RESULT_FIRST);
        let broker = used.into_broker();
        if self.idle.len() < MOST_IDLE
            && let Ok(prepared) = self.settings.exec.prepare(broker)
        {
            self.keep(prepared);
        }
    }
}

/// Each worker serves one request at a time, so the death of one fails no other request.
pub struct Pool<W> {
    settings: Arc<Settings>,
    idle: Vec<(W, Instant)>,
    backoff: Backoff,
}

impl<W: Ready> Service for Pool<W> {
    const NAME: ActorName = W::ACTOR;
    const BLOCKS: bool = true;

    fn tidy(&mut self) {
        self.idle
            .retain_mut(|(worker, since)| since.elapsed() < IDLE_LIFE && worker.is_alive());
    }
}

impl<W: Ready> Pool<W> {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            idle: Vec::new(),
            backoff: Backoff::default(),
        }
    }

    /// A worker, or how long to wait before asking again.
    fn take(&mut self) -> Result<Result<W, Duration>> {
        while let Some((mut worker, _)) = self.idle.pop() {
            if worker.is_alive() {
                return Ok(Ok(worker));
            }
        }
        match self.backoff.remaining(Instant::now()) {
            Duration::ZERO => W::start(&self.settings).map(Ok),
            pause => Ok(Err(pause)),
        }
    }

    /// Keeps a worker for the next request.
    pub fn keep(&mut self, worker: W) {
        if self.idle.len() < MOST_IDLE {
            self.idle.push((worker, Instant::now()));
        }
    }

    /// Starts a worker ahead of the next request. If that fails, the request will say why.
    pub fn warm_up(&mut self) {
        if self.idle.is_empty()
            && let Ok(Ok(worker)) = self.take()
        {
            self.keep(worker);
        }
    }
}

/// Work on one worker may use another, whose failures are its own pool's to count.
fn is_failure_of<W: Ready>(error: &Error) -> bool {
    WorkerCode::covers(error)
        && error
            .message()
            .starts_with(&format!("skillhost-{}-", W::ACTOR))
}

impl Call {
    /// Gives `work` a worker of `pool`. If the worker is to blame for a failure, the next start is put off.
    pub fn with_worker<W: Ready, T>(
        &self,
        pool: &Handle<Pool<W>>,
        work: impl FnOnce(W) -> Result<T>,
    ) -> Result<T> {
        let take = || loop {
            self.check_cancelled()?;
            match pool.call(Pool::take)? {
                Ok(worker) => return Ok(worker),
                Err(pause) => self.wait(async { tokio::time::sleep(pause).await })?,
            }
        };
        match take().and_then(work) {
            // An interrupted worker looks like one that crashed.
            Err(_) if self.cancel.is_cancelled() => Err(Error::cancelled()),
            Err(error) if is_failure_of::<W>(&error) => {
                pool.cast(|pool| _ = pool.backoff.fail(Instant::now()));
                let detail =
                    json!({ "actor": W::ACTOR, "code": error.code(), "message": error.message() });
                let _ = self.audit(ActorName::Supervisor, "worker_failed", detail);
                Err(error)
            }
            result => result,
        }
    }

    /// Runs `work` on a fetch worker, which is kept, with its connections, if it is still sound.
    pub fn fetching<T>(&self, work: impl FnOnce(&Worker<Fetch>) -> Result<T>) -> Result<T> {
        let result = self.with_worker(&self.core.fetch, |worker| {
            let (result, interrupted) = self.interruptible(worker.interrupter()?, || work(&worker));
            if !interrupted
                && crate::net::is_reusable(&worker)
                && !result.as_ref().is_err_and(WorkerCode::covers)
            {
                self.core.fetch.cast(|pool| pool.keep(worker));
            }
            result
        });
        self.front.progress_done();
        result
    }

    /// Runs `work` on an unpack worker, which does that one job.
    pub fn unpacking<T>(&self, work: impl FnOnce(Worker<Unpack>) -> Result<T>) -> Result<T> {
        let result = self.with_worker(&self.core.unpack, |worker| {
            self.interruptible(worker.interrupter()?, || work(worker)).0
        });
        if self.core.long_lived {
            self.core.unpack.cast(Pool::warm_up);
        }
        result
    }
}
