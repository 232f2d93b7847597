//! Beginning and ending tasks.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::TaskId;
use skillhost_shared::{Error, Result};

use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::tasks::TasksMessage;
use crate::wording::Hint;

/// A task that has begun.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Begun {
    pub(crate) task_id: TaskId,
}

/// Begins a task under `parent`, or else under the call's own.
pub fn begin(call: &Call, parent: Option<TaskId>) -> Result<Begun> {
    let tasks = call.tasks();
    let now = call.registry().call(RegistryMessage::Revision)?;
    let parent = match parent {
        Some(id) => tasks.call(|reply| TasksMessage::Find(call.task.client.clone(), id, reply))?,
        None => call.task.clone(),
    };
    let task = tasks.call(|reply| TasksMessage::Begin(parent.clone(), now, reply))?;
    if let Err(cause) = call.audit(
        ActorName::Tasks,
        "begin",
        json!({ "begun": task.id, "parent": parent.id }),
    ) {
        tasks.call(|reply| TasksMessage::End(task, reply))?;
        return Err(cause);
    }
    Ok(Begun { task_id: task.id })
}

/// The tasks that have ended.
#[derive(Debug, Serialize, JsonSchema)]
pub struct EndedTasks {
    /// The tasks that ended: the named one and its descendants.
    pub ended: Vec<TaskId>,
}

/// Ends the call's task, which cancels its children, approvals, runs and staged packages.
pub fn end(call: &Call) -> Result<EndedTasks> {
    let task = call.task.clone();
    if task.snapshot.is_none() {
        return Err(Error::invalid(
            call.hint(Hint::TaskMissing),
            call.hint(Hint::NameTask),
        ));
    }
    let ended = call.tasks().call(|reply| TasksMessage::End(task, reply))?;
    if let Err(cause) = call.audit(ActorName::Tasks, "end", json!({ "ended": ended })) {
        tracing::warn!("a task ended without a record: {cause}");
    }
    Ok(EndedTasks { ended })
}
