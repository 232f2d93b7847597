//! What goes on beside a workspace's calls, such as packing its Git history.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::{self, TryRecvError};

use skillhost_shared::Result;
use skillhost_workspace::PendingHistory;

use super::{Notice, Workspace, lock, pack};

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

    /// Starts watching the workspace's files while the caller thinks of a first command.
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
}
