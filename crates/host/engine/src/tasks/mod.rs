//! The tasks actor: the task tree, what each task may use, and its staged packages.

mod staged;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_model::ids::TaskId;
use skillhost_model::settings::Settings;
use skillhost_shared::{Error, HostName, Result};
use skillhost_store::registry::Revision;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::staged::Staged;
pub use self::staged::{Artifact, Place};
use crate::actors::Service;
use crate::caller::Caller;
use crate::wording::{Hint, Wording};

const MAX_TASKS: usize = 1024;
const MAX_DEPTH: usize = 32;

/// A task, as a call sees it.
#[derive(Debug, Clone)]
pub struct Task {
    /// The task's id.
    pub id: TaskId,
    /// The default task of the client that owns it.
    pub client: TaskId,
    /// The registry's revision when it began: skills enabled or changed since are not its to use.
    /// A default task has none, and sees every enabled skill.
    pub snapshot: Option<Revision>,
    /// Cancelled when it ends.
    pub ended: CancellationToken,
}

impl Task {
    /// The default task of a new client, which ends with `launch`.
    pub fn for_new_client(launch: &CancellationToken) -> Self {
        let id = TaskId::random();
        Self {
            client: id.clone(),
            id,
            snapshot: None,
            ended: launch.child_token(),
        }
    }
}

struct Explicit {
    task: Task,
    parent: Option<TaskId>,
    /// Also ends the task if this actor fails.
    _ending: DropGuard,
}

/// The open tasks, with their staged packages and the hosts that they may read.
pub struct Tasks {
    explicit: HashMap<TaskId, Explicit>,
    readable_hosts: HashMap<TaskId, HashSet<HostName>>,
    staged: Staged,
    wording: &'static dyn Wording,
}

impl Service for Tasks {
    const NAME: ActorName = ActorName::Tasks;
    const BLOCKS: bool = false;

    fn tidy(&mut self) {
        self.staged.drop_expired();
    }
}

impl Tasks {
    /// No task is open yet.
    pub fn new(settings: &Arc<Settings>, wording: &'static dyn Wording) -> Self {
        Self {
            wording,
            explicit: HashMap::new(),
            readable_hosts: HashMap::new(),
            staged: Staged::new(&settings.limits),
        }
    }

    /// An open task of the client whose default task is `client`.
    pub fn find(&self, client: &TaskId, id: &TaskId) -> Result<Task> {
        let found = self
            .explicit
            .get(id)
            .filter(|explicit| explicit.task.client == *client);
        found.map(|explicit| explicit.task.clone()).ok_or_else(|| {
            Error::new(
                Code::TaskUnknown,
                format!("{id} has ended or was never begun"),
                self.wording.hint(Hint::BeginNewTask, Caller::Model),
            )
        })
    }

    /// Begins a task under `parent`. Under a default task it is a root, with the snapshot `now`.
    pub fn begin(&mut self, parent: &Task, now: Revision) -> Result<Task> {
        if self.explicit.len() >= MAX_TASKS || self.lineage(&parent.id).count() >= MAX_DEPTH {
            let message = format!("at most {MAX_TASKS} tasks can be open, nested {MAX_DEPTH} deep");
            return Err(Error::new(
                Code::Busy,
                message,
                "End the tasks that are finished.",
            ));
        }
        if parent.ended.is_cancelled() {
            return Err(Error::cancelled());
        }
        let snapshot = parent.snapshot.or(Some(now));
        let task = Task {
            id: TaskId::random(),
            client: parent.client.clone(),
            snapshot,
            ended: parent.ended.child_token(),
        };
        let parent = parent.snapshot.is_some().then(|| parent.id.clone());
        self.explicit.insert(
            task.id.clone(),
            Explicit {
                _ending: task.ended.clone().drop_guard(),
                task: task.clone(),
                parent,
            },
        );
        Ok(task)
    }

    /// Ends a task and its descendants, and gives their ids.
    pub fn end(&mut self, task: &Task) -> Vec<TaskId> {
        task.ended.cancel();
        let ended: Vec<_> = self
            .explicit
            .extract_if(|_, explicit| explicit.task.ended.is_cancelled())
            .map(|(id, _)| id)
            .collect();
        for id in &ended {
            self.readable_hosts.remove(id);
            self.staged.drop_owned_by(id);
        }
        ended
    }

    /// The hosts that a person has let this task, or one above it, read.
    pub(crate) fn readable_hosts(&self, task: &TaskId) -> Vec<HostName> {
        self.lineage(task)
            .filter_map(|id| self.readable_hosts.get(id))
            .flatten()
            .cloned()
            .collect()
    }

    pub(crate) fn allow_reading(&mut self, task: &Task, host: HostName) {
        if !task.ended.is_cancelled() {
            self.readable_hosts
                .entry(task.id.clone())
                .or_default()
                .insert(host);
        }
    }

    /// Whether `task` is `other` or one of its descendants.
    pub(crate) fn is_within(&self, task: &TaskId, other: &TaskId) -> bool {
        self.lineage(task).any(|above| above == other)
    }

    /// `task`, then each task above it.
    fn lineage<'a>(&'a self, task: &'a TaskId) -> impl Iterator<Item = &'a TaskId> {
        std::iter::successors(Some(task), |id| self.explicit.get(id)?.parent.as_ref())
    }
}
