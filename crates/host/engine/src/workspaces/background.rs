//! What goes on beside a workspace's calls: packing its Git history and installing its packages.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::{self, TryRecvError};

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_sandbox::{DependencyJob, DependencyPlan, Runtime};
use skillhost_shared::{Digest, Result};
use skillhost_workspace::PendingHistory;
use tokio::sync::oneshot;

use super::{Notice, Workspace, lock, pack};
use crate::call::Call;

/// Tells how an installation of packages has ended.
pub(crate) type Installing = oneshot::Receiver<Result<()>>;

/// Work on one of the runtime's threads. The channel closes when it is done.
pub(super) type Thread = mpsc::Receiver<Infallible>;

impl Workspace {
    /// Does `work` on a thread that its ending waits for.
    pub(super) fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) -> Result<()> {
        let mut threads = lock(&self.threads);
        if let Some(reason) = self.reason_ended.get() {
            return Err(self.call.has_ended(self.id(), reason));
        }
        threads.retain(|thread| thread.try_recv() == Err(TryRecvError::Empty));
        let workspace = self.clone();
        let span = tracing::Span::current();
        let (alive, thread) = mpsc::channel();
        self.call.runtime().spawn_blocking(move || {
            span.in_scope(|| work(&workspace));
            drop(alive);
        });
        threads.push(thread);
        Ok(())
    }

    /// Starts watching its files while the caller thinks of a first command.
    pub fn watch_files_in_background(self: &Arc<Self>) -> Result<()> {
        // That command tries again, and reports a failure.
        self.spawn(|workspace| drop(workspace.state().tree.watch()))
    }

    pub(super) fn pack_in_background(self: &Arc<Self>, history: PendingHistory) -> Result<()> {
        self.spawn(|workspace| {
            let packed = pack(&workspace.call, &workspace.launcher, &history);
            let packed = packed.map(|withheld| withheld.map(Notice::HistoryWithheld));
            let mut state = workspace.state();
            let notice = match packed {
                Ok(None) => state.tree.finish_history(history).err().map(Notice::Failed),
                failed => {
                    state.tree.abandon_history(history);
                    failed.unwrap_or_else(|error| Some(Notice::Failed(error)))
                }
            };
            notice.into_iter().for_each(|notice| state.notify(notice));
        })
    }

    /// Waits until no packages are being installed.
    pub fn wait_for_packages(&self, call: &Call) -> Result<()> {
        if !*self.installing.borrow() {
            return Ok(());
        }
        let mut installing = self.installing.subscribe();
        call.wait(async { drop(installing.wait_for(|is_installing| !is_installing).await) })
    }

    /// Gives later commands the packages of `plan`. The answer comes once they are installed; if
    /// nobody waits for it, the next command tells of a failure.
    pub fn install_in_background(
        self: &Arc<Self>,
        call: &Call,
        plan: DependencyPlan,
    ) -> Result<Installing> {
        let (done, answer) = oneshot::channel();
        let call = call.detached(self.call.cancel.child_token());
        self.installing.send_replace(true);
        let started = self.spawn(move |workspace| {
            if let Err(Err(unheard)) = done.send(workspace.install(&call, &plan)) {
                workspace.state().notify(Notice::Failed(unheard));
            }
            workspace.installing.send_replace(false);
        });
        started.inspect_err(|_| _ = self.installing.send_replace(false))?;
        Ok(answer)
    }

    fn install(&self, call: &Call, plan: &DependencyPlan) -> Result<()> {
        // A resumed workspace finds the environment of the same plan still there.
        let into = self
            .slot
            .packages()
            .join(Digest::of(json!(plan).to_string()).short());
        if !into.exists() {
            let job = DependencyJob {
                start_proxy: &|| call.with_fetch_worker(Ok),
                network: call.network_settings(),
                into: &into,
                plan,
            };
            let asked = plan.installers.iter().map(|one| {
                json!({ "workspace": self.id(), "installer": one.name, "packages": one.packages })
            });
            let install = || {
                call.with_sandbox(|prepared| {
                    let interrupter = prepared.interrupter()?;
                    let install = || self.launcher.install_dependencies(prepared, &job);
                    call.interruptible(interrupter, install).0.outcome
                })
            };
            call.audited(
                ActorName::Exec,
                "dependencies",
                asked.collect(),
                install,
                |made| json!({ "digest": made.digest, "packages": made.packages.len() }),
            )?;
        }
        let mut state = self.open_state()?;
        state.environment = Some(into);
        state.record.python = plan.packages(Runtime::Python);
        state.record.node = plan.packages(Runtime::Node);
        state
            .write_record()
            .and_then(|()| self.provision(&mut state))
    }
}
