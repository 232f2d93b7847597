//! Keys that a proxy adds to requests, so that its clients never have them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Secret;
use crate::HostName;

/// A key, with the only place that it is ever sent to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoundKey {
    /// The host name that the key is sent to.
    pub host: HostName,
    /// The part of a request that carries the key.
    pub place: KeyPlace,
    /// What clients write in that place.
    pub placeholder: String,
    /// The key.
    pub value: Secret,
}

/// The part of a request that carries a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyPlace {
    /// The header of this name.
    Header(String),
    /// The query parameter of this name.
    Query(String),
}

impl fmt::Display for KeyPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "the header {name}"),
            Self::Query(name) => write!(f, "the query parameter {name}"),
        }
    }
}
