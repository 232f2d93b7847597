//! Recording how the work that a person approved has ended. A yes alone says nothing of that.

use std::sync::PoisonError;

use serde_json::{Value, json};
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::ApprovalId;
use skillhost_shared::{Error, Result, SkillName};

use super::Call;

/// A record is one line of bounded length. The records of the work itself name every skill.
const NAMED_SKILLS: usize = 20;

/// A request for approval, as each of its audit records names it.
#[derive(Clone)]
pub(crate) struct Decided {
    pub id: ApprovalId,
    pub title: String,
    pub skills: Vec<SkillName>,
}

impl Decided {
    /// Writes `event` to the approvals' log. `detail` is an object.
    pub fn audit(&self, call: &Call, event: &str, mut detail: Value) -> Result<()> {
        detail["title"] = json!(self.title);
        if (1..=NAMED_SKILLS).contains(&self.skills.len()) {
            detail["skills"] = json!(self.skills);
        }
        let id = Some(self.id.clone());
        call.audit_under(id, ActorName::Approvals, event, vec![detail])
    }
}

impl Call {
    /// Notes a yes, whose outcome [`Self::conclude`] records.
    pub(crate) fn await_outcome(&self, approved: Decided) {
        *self
            .unconcluded
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(approved);
    }

    /// A copy of this call that records the outcome in its place, for work that outlasts it.
    pub(crate) fn hand_over_outcome(&self) -> Self {
        let later = self.detached(Default::default());
        if let Some(approved) = self.take_unconcluded() {
            later.await_outcome(approved);
        }
        later
    }

    fn take_unconcluded(&self) -> Option<Decided> {
        let unconcluded = self.unconcluded.lock();
        unconcluded.unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Records the outcome of the call's last yes, if it has had one: `failed` with `error`, or else `done`.
    pub fn conclude(&self, error: Option<&Error>) {
        self.conclude_with(error, json!({}));
    }

    /// Like [`Self::conclude`], with the object `detail` in the record.
    pub fn conclude_with(&self, error: Option<&Error>, mut detail: Value) {
        let Some(approved) = self.take_unconcluded() else {
            return;
        };
        if let Some(error) = error {
            detail["code"] = json!(error.code());
            detail["message"] = json!(error.message());
        }
        let event = if error.is_some() { "failed" } else { "done" };
        if let Err(cause) = approved.audit(self, event, detail) {
            tracing::warn!("the outcome of {} was not recorded: {cause}", approved.id);
        }
    }
}
