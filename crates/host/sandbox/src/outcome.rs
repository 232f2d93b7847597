//! What a run reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_shared::protocol::exec::Tier;
use skillhost_shared::{EntryPath, HostName};
use strum::Display;

use super::advice::Advice;

/// The result of a run. Its texts come from the script, without the known secrets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    /// How it ended.
    pub status: Status,
    /// The script's own status if it `exited`: 128 and the number if a signal ended it.
    pub exit_code: Option<i32>,
    /// Its standard output: the head and the tail if it is long.
    pub stdout: String,
    /// The same of its standard error.
    pub stderr: String,
    /// Whether either was cut.
    pub truncated: bool,
    /// Whether a process that it started may still be running.
    pub cleanup_unconfirmed: bool,
    /// How it was confined.
    pub sandbox: Tier,
    /// How long it ran.
    pub duration_ms: u64,
    /// The files that it made or changed, which are kept.
    pub outputs: Vec<KeptFile>,
    /// The first of those that are not.
    pub not_kept: Vec<NotKept>,
    /// How many those are in all.
    pub not_kept_count: u64,
    /// The granted hosts that it reached.
    pub hosts_reached: Vec<HostName>,
    /// The hosts that it asked for in vain.
    pub hosts_refused: Vec<RefusedHost>,
    /// What may have made it fail.
    pub advice: Vec<Advice>,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// The script ended by itself, with any status.
    Exited,
    /// Its time was up.
    TimedOut,
    /// It was called off.
    Cancelled,
    /// It passed a limit, or its end could not be confirmed.
    Failed,
}

/// A file that a run left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeptFile {
    /// Its path in the working directory.
    pub path: EntryPath,
    /// Its length in bytes.
    pub size: u64,
}

/// Something that a run left and that is not kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NotKept {
    /// Its path in the working directory.
    pub path: String,
    /// Why not.
    pub reason: String,
}

/// A host that a script did not reach.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RefusedHost {
    /// Its name or address, with the port unless that is 443.
    pub target: String,
    /// Why not.
    pub reason: String,
}
