//! The sandbox of a run that waits for its answer or a run slot. Each holds processes, so few are
//! kept meanwhile.

use std::cell::RefCell;

use skillhost_model::codes::Code;
use skillhost_sandbox::{PreparedSandbox, Tier};
use skillhost_shared::{Error, Result};
use tokio::sync::SemaphorePermit;

use crate::call::Call;

pub struct WaitingSandbox<'a> {
    held: RefCell<Held<'a>>,
    /// What the card names.
    tier: Tier,
    prepare: &'a dyn Fn() -> Result<PreparedSandbox>,
}

#[derive(Default)]
struct Held<'a> {
    prepared: Option<PreparedSandbox>,
    /// The right to keep the sandbox during a wait.
    place: Option<SemaphorePermit<'a>>,
}

impl<'a> WaitingSandbox<'a> {
    pub fn new(
        prepared: PreparedSandbox,
        prepare: &'a dyn Fn() -> Result<PreparedSandbox>,
    ) -> Self {
        Self {
            tier: prepared.tier(),
            held: RefCell::new(Held {
                prepared: Some(prepared),
                ..Held::default()
            }),
            prepare,
        }
    }

    /// Takes the sandbox down for a wait, if another run's sandbox is waiting already.
    pub fn wait(&self, call: &'a Call) {
        let held = &mut *self.held.borrow_mut();
        if held.place.is_none() && held.prepared.is_some() {
            held.place = call.waiting_sandboxes().try_acquire().ok();
            held.prepared.take_if(|_| held.place.is_none());
        }
    }

    /// The sandbox that was kept, or a new one.
    pub fn resume(&self) -> Result<PreparedSandbox> {
        let kept = self.held.take().prepared;
        kept.map_or_else(|| prepare_again(self.prepare, self.tier), Ok)
    }
}

/// A new sandbox, which must be of the `tier` that the card named.
pub(crate) fn prepare_again(
    prepare: &dyn Fn() -> Result<PreparedSandbox>,
    tier: Tier,
) -> Result<PreparedSandbox> {
    let prepared = prepare()?;
    if prepared.tier() != tier {
        return Err(Error::new(
            Code::PlanChanged,
            format!(
                "the sandbox would now be {}, not the {tier} that the card named",
                prepared.tier()
            ),
            "Make the request again, to get a card that shows how things are now.",
        ));
    }
    Ok(prepared)
}
