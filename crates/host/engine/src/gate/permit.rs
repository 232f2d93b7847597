//! The value that shows that the gate was passed.

use std::marker::PhantomData;
use std::sync::Arc;

use skillhost_store::registry::Lease;

use crate::approvals::Answer;

/// The gate's permission for one effect `E`. It holds the plan's lease until it has been spent.
///
/// ```
/// # use skillhost_engine::{call::Call, gate::*};
/// fn commit(call: &Call, permit: Permit<Commit>, batch: Batch, moved: MovedIn) {
///     let _ = permit.commit(call, "install", vec![], || Ok((batch, moved)));
/// }
/// ```
///
/// There is no commit without one:
///
/// ```compile_fail,E0624
/// # use skillhost_engine::{call::Call, gate::*};
/// fn commit(batch: Batch, moved: MovedIn) {
///     let _ = batch.commit(moved);
/// }
/// ```
///
/// Only the gate makes one:
///
/// ```compile_fail,E0624
/// # use skillhost_engine::{call::Call, gate::*};
/// let permit = Permit::<Commit>::new(Default::default(), None);
/// ```
///
/// A permit cannot be copied, or spent twice:
///
/// ```compile_fail,E0599
/// # use skillhost_engine::{call::Call, gate::*};
/// fn copy(permit: Permit<Commit>) -> Permit<Commit> {
///     permit.clone()
/// }
/// ```
///
/// ```compile_fail,E0382
/// # use skillhost_engine::{call::Call, gate::*};
/// fn twice(call: &Call, permit: Permit<Commit>) {
///     let _ = permit.commit(call, "install", vec![], || todo!());
///     let _ = permit.commit(call, "install", vec![], || todo!());
/// }
/// ```
///
/// A yes to one kind of effect is no yes to another:
///
/// ```compile_fail,E0599
/// # use skillhost_engine::{call::Call, gate::*};
/// fn commit(call: &Call, permit: Permit<Fetch>) {
///     let _ = permit.commit(call, "install", vec![], || todo!());
/// }
/// ```
#[must_use]
pub struct Permit<E> {
    answer: Answer,
    lease: Option<Arc<Lease>>,
    effect: PhantomData<E>,
}

/// Keeps a permit's lease, if it has one, until this is dropped.
#[must_use]
pub(crate) struct KeptLease {
    _lease: Option<Arc<Lease>>,
}

impl<E> Permit<E> {
    pub(super) fn new(answer: Answer, lease: Option<Lease>) -> Self {
        Self {
            answer,
            lease: lease.map(Arc::new),
            effect: PhantomData,
        }
    }

    /// What the person answered, with what they chose beside the yes.
    pub(crate) fn answer(&self) -> Answer {
        self.answer
    }

    /// Extends the lease to the work that follows the effect.
    pub(crate) fn keep_lease(&self) -> KeptLease {
        KeptLease {
            _lease: self.lease.clone(),
        }
    }

    fn part<Part>(&self) -> Permit<Part> {
        Permit {
            answer: self.answer,
            lease: self.lease.clone(),
            effect: PhantomData,
        }
    }
}

impl<A, B> Permit<(A, B)> {
    /// One permit for each effect of a plan that has two.
    pub(crate) fn split(self) -> (Permit<A>, Permit<B>) {
        (self.part(), self.part())
    }
}
