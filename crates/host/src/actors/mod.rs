//! The ractor actors. Each owns one [`Service`] and is restarted by the one [`Supervisor`].
//!
//! No actor calls another, so none can deadlock. A caller waits for its answer, so a mailbox holds
//! no more messages than there are callers.

mod handle;
mod supervisor;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use handle::{Begun, Handle};
pub use supervisor::Supervisor;

/// Each actor's name, which is also the name of its audit log.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActorName {
    Supervisor,
    Registry,
    Approvals,
    Tasks,
    Catalog,
    Audit,
    Fetch,
    Unpack,
    Exec,
}

/// The state that one actor owns.
pub trait Service: Send + 'static {
    const NAME: ActorName;
    /// Whether its work may wait for the disk or a lock, and so needs a thread of its own.
    const BLOCKS: bool;

    /// Called every few seconds, to let go of what has expired.
    fn tidy(&mut self) {}
}
