//! The tasks actor: the task tree, what each task may use, and its staged packages.

mod staged;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_model::ids::{ArtifactId, TaskId};
use skillhost_model::settings::Settings;
use skillhost_shared::{Error, HostName, Result};
use skillhost_store::registry::Revision;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::staged::StagedPackages;
pub use self::staged::{Artifact, PackageSlot};
use crate::actors::{ActorState, Reply};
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
    /// The registry's revision when the task began: skills enabled or changed since are not its to
    /// use. A default task has none, and sees every enabled skill.
    pub snapshot: Option<Revision>,
    /// Cancelled when the task ends.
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
    staged: StagedPackages,
    wording: &'static dyn Wording,
}

/// The messages of the tasks actor.
#[derive(strum::AsRefStr)]
pub enum TasksMessage {
    /// Finds an open task: first comes its client's default task, then its own id.
    Find(TaskId, TaskId, Reply<Task>),
    /// Begins a task under this parent. Under a default task it is a root, with this snapshot.
    Begin(Task, Revision, Reply<Task>),
    /// Ends a task and its descendants, and gives their ids.
    End(Task, Reply<Vec<TaskId>>),
    /// Asks whether the first task is the second or one of its descendants.
    IsWithin(TaskId, TaskId, Reply<bool>),
    /// Lists the hosts that a person has let this task, or one above it, read.
    ReadableHosts(TaskId, Reply<Vec<HostName>>),
    /// Lets a task and its descendants read a host.
    AllowReading(Task, HostName),
    /// Takes a slot for one more package. If all are taken, the task's oldest idle package goes.
    Reserve(TaskId, Reply<PackageSlot>),
    /// Keeps a package for a task and its descendants.
    Stage(Task, Arc<Artifact>),
    /// Finds a package that the task may use.
    Artifact(TaskId, ArtifactId, Reply<Arc<Artifact>>),
}

impl ActorState for Tasks {
    const NAME: ActorName = ActorName::Tasks;
    const BLOCKS: bool = false;
    type Message = TasksMessage;

    fn handle(&mut self, message: TasksMessage) {
        use TasksMessage::*;
        match message {
            Find(client, id, reply) => reply.send(self.find(&client, &id)),
            Begin(parent, now, reply) => reply.send(self.begin(&parent, now)),
            End(task, reply) => reply.send(Ok(self.end(&task))),
            IsWithin(task, other, reply) => {
                reply.send(Ok(self.lineage(&task).any(|above| *above == other)))
            }
            ReadableHosts(task, reply) => reply.send(Ok(self.readable_hosts(&task))),
            AllowReading(task, host) => self.allow_reading(&task, host),
            Reserve(task, reply) => reply.send(self.reserve(&task)),
            Stage(task, artifact) => self.stage(&task, artifact),
            Artifact(task, id, reply) => reply.send(self.artifact(&task, &id)),
        }
    }

    fn clean_up(&mut self) {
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
            staged: StagedPackages::new(&settings.limits),
        }
    }

    fn find(&self, client: &TaskId, id: &TaskId) -> Result<Task> {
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

    fn begin(&mut self, parent: &Task, now: Revision) -> Result<Task> {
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

    fn end(&mut self, task: &Task) -> Vec<TaskId> {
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

    fn readable_hosts(&self, task: &TaskId) -> Vec<HostName> {
        self.lineage(task)
            .filter_map(|id| self.readable_hosts.get(id))
            .flatten()
            .cloned()
            .collect()
    }

    fn allow_reading(&mut self, task: &Task, host: HostName) {
        if !task.ended.is_cancelled() {
            self.readable_hosts
                .entry(task.id.clone())
                .or_default()
                .insert(host);
        }
    }

    /// `task`, then each task above it.
    fn lineage<'a>(&'a self, task: &'a TaskId) -> impl Iterator<Item = &'a TaskId> {
        std::iter::successors(Some(task), |id| self.explicit.get(id)?.parent.as_ref())
    }
}
