//! The messages of the fetch worker.

use serde::{Deserialize, Serialize};

use super::Protocol;
use crate::confine::{Probe, Reach};

/// The protocol of the fetch worker.
pub struct Fetch;

impl Protocol for Fetch {
    const BINARY: &'static str = "skillhost-fetch-worker";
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

/// Why a fetch failed.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FetchCode {
    /// The URL is not plain HTTPS on port 443.
    UrlRefused,
}
