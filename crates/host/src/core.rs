//! The one core behind every interface: the settings, and a handle to each actor.

use std::sync::{Arc, OnceLock};

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use serde_json::json;
use skillhost_shared::protocol::{fetch::Fetch, unpack::Unpack};
use skillhost_shared::worker::Worker;
use skillhost_shared::{IoContext, Result};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::actors::{ActorName, Handle, Supervisor};
use crate::approvals::Approvals;
use crate::audit::{Audit, AuditEntry};
use crate::catalog::{self, Catalog};
use crate::history::History;
use crate::registry::{self, Leases, Registry};
use crate::sandbox::Prepared;
use crate::settings::Settings;
use crate::switch::Switch;
use crate::tasks::Tasks;
use crate::workers::Pool;

pub struct Core {
    pub settings: Arc<Settings>,
    pub runtime: tokio::runtime::Handle,
    pub registry: Handle<Registry>,
    pub approvals: Handle<Approvals>,
    pub tasks: Handle<Tasks>,
    pub catalog: Handle<Catalog>,
    pub audit: Handle<Audit>,
    pub fetch: Handle<Pool<Worker<Fetch>>>,
    pub unpack: Handle<Pool<Worker<Unpack>>>,
    pub exec: Handle<Pool<Prepared>>,
    pub history: Handle<History>,
    pub switch: Switch,
    /// One permit for each script that may run at once.
    pub run_slots: Semaphore,
    /// Cancelled when this launch is ending. Every task descends from it.
    pub launch: CancellationToken,
    /// The name that the MCP client gave itself.
    pub client_name: OnceLock<String>,
    /// Whether more work is likely to follow, so that workers are worth starting ahead of it.
    pub long_lived: bool,
}

/// Makes an actor's state from the settings, as often as it is started.
fn with<S, F: Fn(Arc<Settings>) -> S>(
    settings: &Arc<Settings>,
    make: F,
) -> impl Fn() -> S + use<S, F> {
    let settings = settings.clone();
    move || make(settings.clone())
}

/// A reviewed package stays open until its plan is done, and a plan may have a thousand; macOS begins with 256.
fn allow_many_open_files() {
    /// The most that macOS accepts.
    const WANTED: rlim_t = 10_240;
    if let Ok((..WANTED, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // If it is refused, only a very large plan fails, and says why.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(WANTED), hard);
    }
}

impl Core {
    /// Starts the actors, none of which opens a file or starts a worker until it is needed, and clears
    /// what a crash left. The runtime lasts as long as the process.
    pub fn start(settings: Settings, long_lived: bool) -> Result<Arc<Self>> {
        allow_many_open_files();
        if !long_lived {
            skillhost_shared::allocator::keep_freed_memory();
        }
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .doing("start the runtime")?;
        let runtime = Box::leak(Box::new(runtime)).handle().clone();
        let (settings, supervisor, leases) = (
            Arc::new(settings),
            Supervisor::start(&runtime)?,
            Leases::default(),
        );
        let core = Self {
            audit: supervisor.supervise(with(&settings, Audit::new)),
            registry: supervisor.supervise(with(&settings, move |settings| {
                Registry::new(settings, leases.clone())
            })),
            approvals: supervisor.supervise(with(&settings, Approvals::new)),
            tasks: supervisor.supervise(with(&settings, |settings| Tasks::new(&settings))),
            catalog: supervisor.supervise(Catalog::default),
            fetch: supervisor.supervise(with(&settings, Pool::new)),
            unpack: supervisor.supervise(with(&settings, Pool::new)),
            exec: supervisor.supervise(with(&settings, Pool::new)),
            history: supervisor.supervise(with(&settings, History::new)),
            switch: Switch::default(),
            run_slots: Semaphore::new(settings.limits.runs_at_once as usize),
            launch: CancellationToken::new(),
            client_name: OnceLock::new(),
            long_lived,
            settings,
            runtime,
        };
        let audit = core.audit.clone();
        supervisor.report_to(move |failed, cause| {
            tracing::warn!("the {failed} actor failed and is being restarted: {cause}");
            let (actor, detail) = (
                ActorName::Supervisor,
                json!({ "actor": failed, "cause": cause }),
            );
            let entry = AuditEntry {
                actor,
                event: "restart".into(),
                task: None,
                call: None,
                approval: None,
                detail,
            };
            audit.cast(move |audit| drop(audit.append(actor, [entry])));
        });
        if let Err(cause) = registry::sweep(&core).and(catalog::sweep(&core.settings.places)) {
            tracing::warn!("what an earlier crash left could not be cleared: {cause}");
        }
        Ok(Arc::new(core))
    }
}
