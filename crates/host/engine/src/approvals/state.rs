//! The life of one approval, whichever way the person is asked. No I/O.

use jiff::Timestamp;
use skillhost_model::ids::TaskId;
use skillhost_shared::Digest;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ApprovalState {
    Pending,
    Approved,
    /// The one state in which the plan may be carried out, reached at most once.
    Used,
    Denied,
    Expired,
    /// The operation ended, or its plan changed, before the approval was used.
    Withdrawn,
}

#[derive(Debug, Clone)]
pub enum Event {
    Answer { approve: bool, now: Timestamp },
    Timeout,
    Use { task: TaskId, plan: Digest },
    Withdraw,
}

/// What an approval is for, and how far it has come.
#[derive(Debug)]
pub struct Terms {
    pub task: TaskId,
    pub plan: Digest,
    pub deadline: Timestamp,
    state: ApprovalState,
}

impl Terms {
    pub fn new(task: TaskId, plan: Digest, deadline: Timestamp) -> Self {
        Self {
            task,
            plan,
            deadline,
            state: ApprovalState::Pending,
        }
    }

    pub fn state(&self) -> ApprovalState {
        self.state
    }

    /// The state that `event` leads to, or `None` if it is out of turn and changes nothing.
    #[must_use]
    pub fn apply(&mut self, event: &Event) -> Option<ApprovalState> {
        self.state = match (self.state, event) {
            (ApprovalState::Pending, Event::Answer { now, .. }) if *now >= self.deadline => {
                ApprovalState::Expired
            }
            (ApprovalState::Pending, Event::Answer { approve: true, .. }) => {
                ApprovalState::Approved
            }
            (ApprovalState::Pending, Event::Answer { approve: false, .. }) => ApprovalState::Denied,
            (ApprovalState::Pending, Event::Timeout) => ApprovalState::Expired,
            (ApprovalState::Approved, Event::Use { task, plan })
                if (task, plan) == (&self.task, &self.plan) =>
            {
                ApprovalState::Used
            }
            (
                ApprovalState::Pending | ApprovalState::Approved,
                Event::Use { .. } | Event::Withdraw,
            ) => ApprovalState::Withdrawn,
            _ => return None,
        };
        Some(self.state)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn task(mine: bool) -> TaskId {
        format!("task_{:016}", u8::from(mine)).parse().unwrap()
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn events() -> impl Strategy<Value = Event> {
        prop_oneof![
            3 => (any::<bool>(), 598..602_i64).prop_map(|(approve, now)| Event::Answer { approve, now: at(now) }),
            3 => any::<(bool, bool)>().prop_map(|(mine, same)| Event::Use { task: task(mine), plan: Digest::of([u8::from(same)]) }),
            1 => Just(Event::Timeout),
            1 => Just(Event::Withdraw),
        ]
    }

    #[test]
    fn a_timely_yes_is_used_once() {
        let mut terms = Terms::new(task(true), Digest::of("plan"), at(600));
        let using = Event::Use {
            task: task(true),
            plan: Digest::of("plan"),
        };
        assert_eq!(
            terms.apply(&Event::Answer {
                approve: true,
                now: at(599)
            }),
            Some(ApprovalState::Approved)
        );
        assert_eq!(terms.apply(&using), Some(ApprovalState::Used));
        assert_eq!(terms.apply(&using), None);
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn nothing_else_is_ever_used(events in prop::collection::vec(events(), 1..8)) {
            let mut terms = Terms::new(task(true), Digest::of([1]), at(600));
            let uses: Vec<_> = events.iter().filter(|event| terms.apply(event) == Some(ApprovalState::Used)).collect();
            if let Some(Event::Use { task: user, plan }) = uses.first() {
                prop_assert_eq!((uses.len(), user, plan), (1, &task(true), &Digest::of([1])));
                let timely_yes = matches!(events[0], Event::Answer { approve: true, now } if now < at(600));
                prop_assert!(timely_yes);
            }
        }
    }
}
