//! Gives a workspace its packages, and has their bytecode compiled.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::files::remove_tree;
use skillhost_sandbox::{DependencyJob, DependencyPlan, Installation, Runtime, SharedEnvironment};
use skillhost_shared::{Error, IoContext, Result};
use skillhost_workspace::MissingPackages;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::open::WorkspaceState;
use super::{Notice, Workspace, Workspaces, lock};
use crate::call::Call;
use crate::gate::Compiler;

/// An installation of packages that goes on in the background.
pub(crate) struct Installing {
    /// The step that the installation has reached.
    pub progress: watch::Receiver<String>,
    /// The installation's result.
    pub answer: oneshot::Receiver<Result<()>>,
}

/// The packages that a workspace has of its own.
#[derive(Default)]
pub(super) struct Packages {
    /// The store's environments that the workspace's sandbox can read.
    pub shared: Vec<Arc<SharedEnvironment>>,
    /// The real paths of the environments that commands use: those, or links to one in its own folder.
    pub in_use: Vec<PathBuf>,
}

impl Workspace {
    /// Waits until no packages are being installed.
    pub fn wait_for_packages(&self, call: &Call) -> Result<()> {
        if !*self.installing.borrow() {
            return Ok(());
        }
        let mut installing = self.installing.subscribe();
        call.wait(async { drop(installing.wait_for(|is_installing| !is_installing).await) })
    }

    /// Gives later commands the packages of `plan`. The answer comes once they are installed; if
    /// nobody waits for it, the next command reports a failure.
    pub fn install_in_background(
        self: &Arc<Self>,
        call: &Call,
        plan: DependencyPlan,
    ) -> Result<Installing> {
        let (done, answer) = oneshot::channel();
        let (report, progress) = watch::channel(String::new());
        let call = call.detached(self.call.cancel.child_token());
        let this = Arc::downgrade(self);
        self.installing.send_replace(true);
        let started = self.spawn(move |workspace| {
            let show = |step: &str| drop(report.send_replace(step.to_owned()));
            let mut installation = None;
            let obtained = workspace.obtain(&call, &plan, &show, &mut installation);
            let environments = obtained.clone().unwrap_or_default();
            let taken =
                obtained.and_then(|environments| workspace.use_environments(&plan, &environments));
            if let Err(error) = &taken {
                let error = error.rewritten(|text| call.secrets().redact(text).to_string());
                workspace.record_missing(MissingPackages::Failed(error));
            }
            if let Err(Err(unheard)) = done.send(taken) {
                workspace.state().notify(Notice::Failed(unheard));
            }
            workspace.installing.send_replace(false);
            // No command waits for the disk, or for bytecode.
            let finished = installation.map_or(Ok(()), Installation::finish);
            let compiling = finished.and_then(|()| {
                let mut lacking = environments.into_iter().filter(|one| one.lacks_bytecode());
                lacking.try_for_each(|one| workspace.compile_in_background(this.clone(), one))
            });
            if let Err(cause) = compiling {
                tracing::warn!("the packages of {} are not shared: {cause}", workspace.id());
            }
        });
        started.inspect_err(|_| _ = self.installing.send_replace(false))?;
        Ok(Installing { progress, answer })
    }

    fn record_missing(&self, missing: MissingPackages) {
        let mut state = self.state();
        state.record.missing_packages = Some(missing);
        if let Err(cause) = state.write_record() {
            tracing::warn!("the console cannot tell that packages are missing: {cause}");
        }
    }

    /// Records the outcome of the yes that opened the workspace, which is a failure if its packages are missing.
    pub fn conclude_opening(&self, call: &Call) {
        let missing = self.state().record.missing_packages.clone();
        let error = match &missing {
            Some(MissingPackages::Failed(error)) => Some(error),
            _ => None,
        };
        let detail = json!({ "workspace": self.id(), "without_packages": error.is_some() });
        call.conclude_with(error, detail);
    }

    /// Like [`Self::conclude_opening`], once the installation that outlasts `call` has ended.
    pub fn conclude_opening_later(self: &Arc<Self>, call: &Call) -> Result<()> {
        let later = Arc::new(call.hand_over_outcome());
        let waiting = later.clone();
        let started = self.spawn(
            move |workspace| match workspace.wait_for_packages(&waiting) {
                Ok(()) => workspace.conclude_opening(&waiting),
                Err(error) => waiting.conclude(Some(&error)),
            },
        );
        started.inspect_err(|error| later.conclude(Some(error)))
    }

    /// The store's environments for `plan`. If an installer had to run, it leaves an `installation` to finish.
    fn obtain(
        &self,
        call: &Call,
        plan: &DependencyPlan,
        progress: &dyn Fn(&str),
        installation: &mut Option<Installation>,
    ) -> Result<Vec<Arc<SharedEnvironment>>> {
        let job = DependencyJob {
            start_proxy: &|| call.with_fetch_worker(Ok),
            network: call.network_settings(),
            progress,
            plan,
        };
        let asked = plan.installers.iter().map(
            |one| json!({ "workspace": self.id(), "installer": one.name, "packages": one.packages }),
        );
        let obtain = || {
            if let Some(found) = call.sandbox().packages().find(plan) {
                return Ok(found);
            }
            self.record_missing(MissingPackages::Installing);
            let (environments, unfinished) = call.with_sandbox(|prepared| {
                let interrupter = prepared.interrupter()?;
                let install = || self.launcher.install_shared(prepared, &job);
                call.interruptible(interrupter, install).0.outcome
            })?;
            *installation = Some(unfinished);
            Ok(environments)
        };
        let outcome = |environments: &Vec<SharedEnvironment>| {
            let packages = environments.iter().flat_map(SharedEnvironment::packages);
            json!({ "packages": packages.count() })
        };
        let environments = call.audited(
            ActorName::Exec,
            "dependencies",
            asked.collect(),
            obtain,
            outcome,
        )?;
        Ok(environments.into_iter().map(Arc::new).collect())
    }

    fn use_environments(
        &self,
        plan: &DependencyPlan,
        environments: &[Arc<SharedEnvironment>],
    ) -> Result<()> {
        let mut state = self.open_state()?;
        let paths = environments.iter().map(|one| self.expose(&mut state, one));
        state.packages.in_use = paths.collect::<Result<_>>()?;
        state.record.python = plan.packages(Runtime::Python);
        state.record.node = plan.packages(Runtime::Node);
        state.record.missing_packages = None;
        state.write_record()?;
        self.provision(&mut state)
    }

    /// Lets the sandbox read `environment`, and gives its path there.
    fn expose(
        &self,
        state: &mut WorkspaceState,
        environment: &Arc<SharedEnvironment>,
    ) -> Result<PathBuf> {
        let path = environment.path();
        if state.packages.shared.iter().any(|had| had.path() == path) {
            return Ok(path);
        }
        if !state.has_run {
            state.packages.shared.push(environment.clone());
            return Ok(path);
        }
        // Reading another folder would take a new sandbox, which would end the background processes.
        let links = self.links_to(environment);
        if !state.packages.in_use.contains(&links) {
            remove_tree(&links)?;
            environment.link_into(&links)?;
        }
        Ok(links)
    }

    fn links_to(&self, environment: &SharedEnvironment) -> PathBuf {
        self.slot.packages().join(environment.name())
    }

    /// The bytecode is for later workspaces too, so this goes on after the workspace has ended.
    fn compile_in_background(
        &self,
        this: Weak<Self>,
        environment: Arc<SharedEnvironment>,
    ) -> Result<()> {
        let stop = CancellationToken::new();
        let call = self.call.detached(stop.clone());
        let compiler = self.launcher.compiler();
        let work = move || match compile(&call, &compiler, &environment, &this) {
            Err(cause) if cause != Error::cancelled() => {
                tracing::warn!("packages have no bytecode yet: {cause}")
            }
            _ => {}
        };
        let thread = std::thread::Builder::new().spawn(work);
        let mut compiling = lock(&self.call.workspaces().compiling);
        compiling.retain(|(_, thread)| !thread.is_finished());
        compiling.push((stop, thread.doing("start a thread")?));
        Ok(())
    }
}

fn compile(
    call: &Call,
    compiler: &Compiler,
    environment: &SharedEnvironment,
    workspace: &Weak<Workspace>,
) -> Result<()> {
    call.with_sandbox(|prepared| {
        let interrupter = prepared.interrupter()?;
        let compile = || compiler.compile(prepared, environment);
        call.interruptible(interrupter, compile).0.outcome
    })?;
    let Some(workspace) = workspace.upgrade() else {
        return Ok(());
    };
    let links = workspace.links_to(environment);
    match workspace.open_state() {
        Ok(state) if state.packages.in_use.contains(&links) => environment.link_into(&links),
        _ => Ok(()),
    }
}

impl Workspaces {
    /// Stops compiling, and waits until what has been compiled is in the store.
    pub(super) fn stop_compiling(&self) {
        let compiling = std::mem::take(&mut *lock(&self.compiling));
        compiling.iter().for_each(|(stop, _)| stop.cancel());
        for (_, thread) in compiling {
            let _ = thread.join();
        }
    }
}
