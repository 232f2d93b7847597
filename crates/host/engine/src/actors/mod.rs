//! The ractor actors. Each owns one [`Service`] and is restarted by the one [`Supervisor`].
//!
//! No actor calls another, so none can deadlock. A caller waits for its answer, so a mailbox holds
//! no more messages than there are callers.

mod handle;
mod store;
mod supervisor;

use skillhost_model::actor_name::ActorName;

pub use handle::{Begun, Handle};
pub use supervisor::Supervisor;

/// The state that one actor owns.
pub trait Service: Send + 'static {
    /// The actor's name, and that of its audit log.
    const NAME: ActorName;
    /// Whether its work may wait for the disk or a lock, and so needs a thread of its own.
    const BLOCKS: bool;

    /// Called every few seconds, to let go of what has expired.
    fn tidy(&mut self) {}
}
