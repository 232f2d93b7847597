//! The messages of the exec broker.

use serde::{Deserialize, Serialize};

use super::Protocol;
use crate::confine::{Probe, Reach};

/// The protocol of the exec broker.
pub struct Exec;

impl Protocol for Exec {
    const BINARY: &'static str = "skillhost-exec-broker";
    const ANSWERS_INTERRUPT: bool = true;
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
