//! The actors that own worker processes: started on first use, replaced after a failure, with backoff.

use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_model::actor_name::ActorName;
use skillhost_model::settings::Settings;
use skillhost_sandbox::{PreparedSandbox, SandboxFactory, UsedSandbox};
use skillhost_shared::Result;
use skillhost_shared::protocol::{Protocol, exec::Exec, fetch::Fetch, unpack::Unpack};
use skillhost_shared::worker::Worker;

use crate::actors::{ActorState, Reply};
use crate::backoff::Backoff;

/// More than this would make the number of processes depend on the busiest moment so far.
const MAX_IDLE: usize = 1;
/// A fetch worker reads the resolver's settings only when it starts, so it must not grow old.
const IDLE_LIFE: Duration = Duration::from_secs(60);
/// Replacing a sandbox keeps two cores busy in the kernel, so the finished run's reply goes first.
/// That saves 6% of running a short shell script through MCP.
const REBUILD_DELAY: Duration = Duration::from_millis(1);

/// A worker that is ready for a request.
pub trait Ready: Sized + Send + 'static {
    const ACTOR: ActorName;
    const BINARY: &'static str;
    fn start(settings: &Settings, sandbox: &SandboxFactory) -> Result<Self>;
    fn is_alive(&mut self) -> bool;

    /// A broker that has finished a run, with its next sandbox built. No other worker has sandboxes.
    fn rebuild(_broker: Worker<Exec>, _sandbox: &SandboxFactory) -> Option<Self> {
        None
    }
}

impl Ready for Worker<Fetch> {
    const ACTOR: ActorName = ActorName::Fetch;
    const BINARY: &'static str = Fetch::BINARY;

    fn start(settings: &Settings, _: &SandboxFactory) -> Result<Self> {
        let worker = Self::spawn(&settings.places.programs)?;
        skillhost_sources::net::configure(&worker, &settings.network).map(|()| worker)
    }

    fn is_alive(&mut self) -> bool {
        self.is_alive()
    }
}

impl Ready for Worker<Unpack> {
    const ACTOR: ActorName = ActorName::Unpack;
    const BINARY: &'static str = Unpack::BINARY;

    fn start(settings: &Settings, _: &SandboxFactory) -> Result<Self> {
        Self::spawn(&settings.places.programs)
    }

    fn is_alive(&mut self) -> bool {
        self.is_alive()
    }
}

/// A broker whose next sandbox is already built.
impl Ready for PreparedSandbox {
    const ACTOR: ActorName = ActorName::Exec;
    const BINARY: &'static str = Exec::BINARY;

    fn start(settings: &Settings, sandbox: &SandboxFactory) -> Result<Self> {
        sandbox.prepare(Worker::spawn(&settings.places.programs)?)
    }

    fn is_alive(&mut self) -> bool {
        self.is_ready()
    }

    fn rebuild(broker: Worker<Exec>, sandbox: &SandboxFactory) -> Option<Self> {
        sandbox.prepare(broker).ok()
    }
}

#[derive(strum::AsRefStr)]
pub enum PoolMessage<W> {
    /// Asks for a worker. The reply is one, or how long to wait before asking again.
    Take(Reply<Result<W, Duration>>),
    /// Gives a worker back for the next request.
    Keep(W),
    /// Gives back the broker of a finished run, which then builds the next sandbox.
    Rebuild(Box<UsedSandbox>),
    /// Starts a worker ahead of the next request. If that fails, the request will say why.
    WarmUp,
    /// Delays the next start, because a worker has failed.
    NoteFailure,
}

/// Each worker serves one request at a time, so the death of one fails no other request.
pub struct Pool<W> {
    settings: Arc<Settings>,
    sandbox: SandboxFactory,
    idle: Vec<(W, Instant)>,
    backoff: Backoff,
}

impl<W: Ready> ActorState for Pool<W> {
    const NAME: ActorName = W::ACTOR;
    const BLOCKS: bool = true;
    type Message = PoolMessage<W>;

    fn handle(&mut self, message: PoolMessage<W>) {
        match message {
            PoolMessage::Take(reply) => reply.send(self.take()),
            PoolMessage::Keep(worker) => self.keep(worker),
            PoolMessage::Rebuild(used) => {
                std::thread::sleep(REBUILD_DELAY);
                let broker = used.into_broker();
                if self.idle.len() < MAX_IDLE
                    && let Some(worker) = W::rebuild(broker, &self.sandbox)
                {
                    self.keep(worker);
                }
            }
            PoolMessage::WarmUp => {
                if self.idle.is_empty()
                    && let Ok(Ok(worker)) = self.take()
                {
                    self.keep(worker);
                }
            }
            PoolMessage::NoteFailure => _ = self.backoff.fail(Instant::now()),
        }
    }

    fn clean_up(&mut self) {
        self.idle
            .retain_mut(|(worker, since)| since.elapsed() < IDLE_LIFE && worker.is_alive());
    }
}

impl<W: Ready> Pool<W> {
    pub fn new(settings: Arc<Settings>, sandbox: SandboxFactory) -> Self {
        Self {
            settings,
            sandbox,
            idle: Vec::new(),
            backoff: Backoff::default(),
        }
    }

    fn take(&mut self) -> Result<Result<W, Duration>> {
        while let Some((mut worker, _)) = self.idle.pop() {
            if worker.is_alive() {
                return Ok(Ok(worker));
            }
        }
        match self.backoff.remaining(Instant::now()) {
            Duration::ZERO => W::start(&self.settings, &self.sandbox).map(Ok),
            pause => Ok(Err(pause)),
        }
    }

    fn keep(&mut self, worker: W) {
        if self.idle.len() < MAX_IDLE {
            self.idle.push((worker, Instant::now()));
        }
    }
}
