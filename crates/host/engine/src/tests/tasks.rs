//! What a task may use, and what ends with it.

use skillhost_model::ids::TaskId;
use skillhost_shared::Result;

use super::*;
use crate::ops::{lookup, tasks};
use crate::tasks::TasksMessage;

impl Rig {
    fn find_task(&self, client: &TaskId, id: &TaskId) -> Result<Task> {
        self.core
            .tasks()
            .call(|reply| TasksMessage::Find(client.clone(), id.clone(), reply))
    }

    /// A model's call in a new task under that of `parent`.
    fn subtask(&self, parent: &Call) -> Call {
        let id = tasks::begin(parent, None).unwrap().task_id;
        let task = self.find_task(&parent.task.client, &id).unwrap();
        Call::new(self.core.clone(), task, Caller::Model, Arc::new(Unattended))
    }
}

#[test]
fn a_task_and_its_children_use_only_the_skills_that_were_enabled_when_it_began() {
    let rig = Rig::new();
    rig.install("early", "text");
    let parent = rig.subtask(&rig.call);
    rig.install("late", "text");
    let usable = |call: &Call, name| lookup::find(call, name)?.require_usable(call);
    for call in [&parent, &rig.subtask(&parent)] {
        assert_eq!(usable(call, "early"), Ok(()));
        assert_eq!(
            usable(call, "late").unwrap_err().code(),
            "skill_not_in_task"
        );
    }
    assert_eq!(usable(&rig.subtask(&rig.call), "late"), Ok(()));
}

#[test]
fn ending_a_task_cancels_its_descendants_and_no_other() {
    let rig = Rig::new();
    let parent = rig.subtask(&rig.call);
    let child = rig.subtask(&parent);
    let sibling = rig.subtask(&rig.call);
    assert_eq!(tasks::end(&parent).unwrap().ended.len(), 2);
    assert!(child.cancel.is_cancelled() && !sibling.cancel.is_cancelled());
    assert!(rig.find_task(&child.task.client, &child.task.id).is_err());
}

#[test]
fn another_client_cannot_name_a_task() {
    let rig = Rig::new();
    let task = rig.subtask(&rig.call).task;
    assert_eq!(
        rig.find_task(&TaskId::random(), &task.id)
            .unwrap_err()
            .code(),
        "task_unknown"
    );
}
