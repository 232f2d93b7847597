//! The messages of the unpack worker.

use serde::{Deserialize, Serialize};

use super::Protocol;
use crate::confine::{Probe, Reach};

/// The protocol of the unpack worker.
pub struct Unpack;

impl Protocol for Unpack {
    const BINARY: &'static str = "skillhost-unpack-worker";
    type Request = Request;
    type Reply = Reply;
}

/// What the host sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Try what the confinement should deny.
    Probe(Probe),
}

/// What the worker sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The answer to [`Request::Probe`].
    Probed(Reach),
}
