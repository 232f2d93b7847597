//! What the host and each worker say to each other.
//!
//! Messages are bincode, so they use no serde `flatten`, `tag`, `untagged` or `skip`.

use serde::{Serialize, de::DeserializeOwned};

pub mod catalog;
pub mod exec;
pub mod fetch;
pub mod unpack;

/// One kind of worker.
pub trait Protocol: Send + 'static {
    /// The worker's file name, beside the host's.
    const BINARY: &'static str;
    /// Whether the worker still replies after being interrupted.
    const ANSWERS_INTERRUPT: bool = false;
    /// What the host sends.
    type Request: Serialize + DeserializeOwned + 'static;
    /// What the worker sends.
    type Reply: Serialize + DeserializeOwned + 'static;
}
