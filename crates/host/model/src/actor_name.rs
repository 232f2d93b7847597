//! The names of the actors.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    strum::IntoStaticStr,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "each variant is only a name")]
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
