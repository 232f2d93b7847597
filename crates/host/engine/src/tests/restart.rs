//! A panic of the registry actor in the middle of a change.

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::files::names_in;
use skillhost_store::fixtures::key;
use skillhost_store::registry::Purpose;

use super::*;
use crate::ops::tasks;
use crate::tasks::TasksMessage;

impl Rig {
    /// Panics the actor once it has committed `changes`.
    fn crash(&self, changes: Vec<Change>) {
        let crashed = self
            .call
            .registry()
            .call(|reply| RegistryMessage::CommitAndPanic(changes, reply));
        assert!(
            crashed
                .unwrap_err()
                .message()
                .contains("the registry actor stopped")
        );
    }

    fn count(&self, folder: &str) -> usize {
        names_in(&self.core.places().state.join(folder))
            .unwrap()
            .len()
    }
}

#[test]
fn a_change_that_was_not_committed_is_undone_by_the_new_actor() {
    let rig = Rig::new();
    let id = rig.install("pdf", "old");
    let staged = rig.stage(put(&id, "pdf", "new", Enabling::Enabled));
    assert_eq!(rig.count("store"), 2);
    rig.crash(Vec::new());
    drop(staged);
    assert_eq!(rig.installed(), ["old"]);
    assert_eq!([rig.count("store"), rig.count("staging")], [1, 0]);
}

#[test]
fn a_commit_whose_reply_was_lost_is_finished_by_the_new_actor() {
    let rig = Rig::new();
    let id = rig.install("pdf", "old");
    let staged = Batch::begin(&rig.call)
        .unwrap()
        .stage(vec![Change::Remove(id.clone())]);
    rig.crash(vec![Change::Remove(id)]);
    assert_eq!(rig.count("store"), 1);
    drop(staged);
    assert!(rig.installed().is_empty());
    assert_eq!([rig.count("store"), rig.count("staging")], [0, 0]);
}

#[test]
fn a_change_goes_on_under_its_lease_while_other_actors_keep_their_state() {
    let rig = Rig::new();
    let id = rig.install("pdf", "old");
    let task = tasks::begin(&rig.call, None).unwrap().task_id;
    let lease = || {
        rig.call
            .registry()
            .call(|reply| RegistryMessage::Lease(vec![key("pdf")], Purpose::Change, reply))
    };
    let _held = lease().unwrap();
    let staged = rig.stage(put(&id, "pdf", "new", Enabling::Enabled));

    // The second restart is delayed, so the messages after it wait for the new actor.
    rig.crash(Vec::new());
    rig.crash(Vec::new());
    assert!(lease().is_err_and(|error| error.code() == "busy"));
    rig.commit(staged);
    assert_eq!(rig.installed(), ["new"]);

    let client = rig.call.task.client.clone();
    assert!(
        rig.core
            .tasks()
            .call(|reply| TasksMessage::Find(client, task, reply))
            .is_ok()
    );
    // The audit actor takes its messages in order, so the restarts are written once this is.
    rig.call.audit(ActorName::Tasks, "test", json!({})).unwrap();
    assert_eq!(
        rig.audit_log("supervisor")
            .matches(r#""event":"restart""#)
            .count(),
        2
    );
}
