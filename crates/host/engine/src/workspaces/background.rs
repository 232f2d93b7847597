//! What goes on beside a workspace's calls: packing its Git history and installing its packages.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_sandbox::{
    Allowance, Capture, Cause, DependencyJob, DependencyPlan, KeptOptions, Lifetime, Program,
    Runtime, Streams,
};
use skillhost_shared::protocol::exec::layout;
use skillhost_shared::text::shorten;
use skillhost_shared::{CommonCode, Digest, Error, IoContext, Result};
use skillhost_workspace::{PACK_SCRIPT, PendingHistory};
use tokio::sync::oneshot;

use super::{Notice, Workspace, lock};
use crate::call::Call;

const QUOTED_CHARS: usize = 300;

/// Tells how an installation of packages has ended.
pub(crate) type Installing = oneshot::Receiver<Result<()>>;

impl Workspace {
    /// Does `work` on a thread that its ending waits for.
    pub(super) fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) -> Result<()> {
        let mut threads = lock(&self.threads);
        if let Some(reason) = self.reason_ended.get() {
            return Err(self.call.has_ended(self.id(), reason));
        }
        threads.retain(|thread| !thread.is_finished());
        let workspace = self.clone();
        let thread = std::thread::Builder::new().spawn(move || work(&workspace));
        threads.push(thread.doing("start a thread")?);
        Ok(())
    }

    pub(super) fn pack_in_background(self: &Arc<Self>, history: PendingHistory) -> Result<()> {
        self.spawn(|workspace| {
            let packed = workspace.pack(&history);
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

    /// Runs the packer in a sandbox of its own. A notice says why its history may not be used.
    fn pack(&self, history: &PendingHistory) -> Result<Option<Notice>> {
        let limits = self.call.limits();
        let options = KeptOptions {
            root: history.root.clone(),
            extra_readable: history.readable.clone(),
            allowance: Allowance {
                // Git maps its packs, and needs memory in proportion to the number of objects.
                memory_bytes: limits.workspace_memory_bytes,
                disk_bytes: limits.workspace_disk_bytes,
                ..self.call.sandbox().limits().allowance()
            },
            lifetime: Lifetime::OneCommand,
            proxy: false,
            own_user: true,
        };
        let mut capture = Capture::new(&self.call.secrets().redactor, &limits.run(), None);
        let ending = self.call.with_sandbox(|prepared| {
            let shell = self.launcher.shell(prepared, options)?;
            let timeout = Duration::from_secs(limits.command_seconds);
            let streams = Streams::Pipes { stdin: false };
            let program = Program::Command(PACK_SCRIPT);
            let mut command = shell.start(program, layout::KEPT_WORK.as_ref(), timeout, streams)?;
            let stopper = command.stopper();
            let wait =
                || command.wait(&mut |stream, piece| drop(capture.push(stream as usize, piece)));
            self.call.on_cancel(move || stopper.stop(), wait).0
        })?;
        let printed = capture.finish();
        let cause = match ending.cause {
            Cause::Exited(0) => {
                let left_out = history.left_out_files();
                return Ok((!left_out.is_empty()).then_some(Notice::HistoryWithheld(left_out)));
            }
            Cause::Exceeded(resource) => format!("it is over the workspace's limit on {resource}"),
            Cause::TimedOut => "packing it took too long".to_owned(),
            _ => shorten(printed.stderr.trim(), QUOTED_CHARS).into_owned(),
        };
        Err(Error::new(
            CommonCode::Io,
            format!("the workspace has no Git history: {cause}"),
            "Its files are all there. For history, `git` must be installed and able to read the repository.",
        ))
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
