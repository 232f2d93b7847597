//! The ractor actors. Each owns one [`ActorState`] and is restarted by the one [`Supervisor`].
//!
//! No actor calls another, so none can deadlock. Each has an enum of its messages, and a [`Handle`] that
//! sends them.

mod handle;
mod records;
mod registry;
mod supervisor;

use skillhost_model::actor_name::ActorName;

pub use self::handle::{Handle, PendingReply, Reply};
pub(crate) use self::records::{AuditMessage, HistoryMessage};
pub(crate) use self::registry::RegistryMessage;
pub use self::supervisor::Supervisor;

/// The state that one actor owns.
pub trait ActorState: Send + 'static {
    /// The actor's name, and that of its audit log.
    const NAME: ActorName;
    /// Whether the actor may block on the disk or a lock, and so needs a thread of its own.
    const BLOCKS: bool;
    /// The actor's messages. The log shows a message's name, and never its contents.
    type Message: AsRef<str> + Send + 'static;

    /// Acts on one message.
    fn handle(&mut self, message: Self::Message);

    /// Drops what has expired. It is called every few seconds.
    fn clean_up(&mut self) {}
}
