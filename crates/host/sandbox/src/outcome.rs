//! What a run reports.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_model::redact::Redactor;
use skillhost_shared::protocol::exec::{Cause, Ending, Tier};
use skillhost_shared::protocol::fetch::ProxyReport;
use skillhost_shared::{EntryPath, Error, HostName, Result};
use strum::Display;

use super::advice::Advice;
use super::capture::Captured;

/// What shells add to the number of a signal.
pub(super) const SIGNALLED: i32 = 128;

/// The result of a run. Its texts come from the script, without the known secrets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunOutcome {
    /// How the run ended.
    pub status: Status,
    /// The exit code if the script `exited`: 128 plus the signal's number if a signal ended it.
    pub exit_code: Option<i32>,
    /// Standard output: the head and the tail if it is long.
    pub stdout: String,
    /// Standard error, cut like `stdout`.
    pub stderr: String,
    /// Whether either was cut.
    pub truncated: bool,
    /// How many bytes are missing at the end of the log of its standard output, and of its standard error.
    #[serde(default)]
    pub unlogged_bytes: [u64; 2],
    /// Whether a process that the run started may still be running.
    pub cleanup_unconfirmed: bool,
    /// How the run was confined.
    pub sandbox: Tier,
    /// How long the run took.
    pub duration_ms: u64,
    /// The files that the run made or changed, which are kept.
    pub outputs: Vec<KeptFile>,
    /// The first files that were not kept.
    pub not_kept: Vec<NotKept>,
    /// How many files were not kept in all.
    pub not_kept_count: u64,
    /// The first caches and sockets that the run left, which are not part of the result.
    #[serde(default)]
    pub discarded: Vec<NotKept>,
    /// The granted host names that the run reached.
    pub hosts_reached: Vec<HostName>,
    /// The remote hosts that the run tried and failed to reach.
    pub hosts_refused: Vec<RefusedHost>,
    /// What may have made the run fail.
    pub advice: Vec<Advice>,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// The script ended by itself, with any status.
    Exited,
    /// The run timed out.
    TimedOut,
    /// The run was cancelled.
    Cancelled,
    /// The run exceeded a limit, a part of its result is missing, or its end could not be
    /// confirmed.
    Failed,
}

impl Status {
    /// The status of `ending`, and the exit code if there is one.
    pub fn of(ending: &Ending) -> (Self, Option<i32>) {
        let (status, exit_code) = match ending.cause {
            Cause::Exited(code) => (Self::Exited, Some(code)),
            Cause::Signalled(signal) => (Self::Exited, Some(SIGNALLED + signal)),
            Cause::TimedOut => (Self::TimedOut, None),
            Cause::Cancelled => (Self::Cancelled, None),
            Cause::Exceeded(_) | Cause::NotStarted(_) | Cause::Lost => (Self::Failed, None),
        };
        (
            if ending.cleanup_confirmed {
                status
            } else {
                Self::Failed
            },
            exit_code,
        )
    }
}

impl RunOutcome {
    /// The outcome of a program that ended so, before its files and its traffic are known.
    pub fn new(ending: &Ending, printed: &Captured, sandbox: Tier, duration: Duration) -> Self {
        let (status, exit_code) = Status::of(ending);
        Self {
            status,
            exit_code,
            stdout: printed.stdout.clone(),
            stderr: printed.stderr.clone(),
            truncated: printed.truncated,
            unlogged_bytes: printed.unlogged_bytes,
            cleanup_unconfirmed: !ending.cleanup_confirmed,
            sandbox,
            duration_ms: duration.as_millis() as u64,
            outputs: Vec::new(),
            not_kept: Vec::new(),
            not_kept_count: 0,
            discarded: Vec::new(),
            hosts_reached: Vec::new(),
            hosts_refused: Vec::new(),
            advice: Vec::new(),
        }
    }

    /// Takes success away from a run that lost a part of its result. Its own exit code stays.
    pub fn fail_if_incomplete(&mut self) {
        if self.exit_code == Some(0) && self.advice.iter().any(Advice::is_a_loss) {
            self.status = Status::Failed;
        }
    }

    /// Adds what the proxy reported. One that died took its record along, which is no reason to
    /// lose the program's work.
    pub fn add_traffic(&mut self, traffic: Result<ProxyReport>, redactor: &Redactor) {
        let refused = |target: &str, reason: &Error| RefusedHost {
            target: redactor.text(target).into_owned(),
            reason: redactor.text(reason.message()).into_owned(),
        };
        match traffic {
            Ok(report) => {
                let refusals = report.refused.iter();
                self.hosts_refused = refusals
                    .map(|one| refused(&one.target, &one.reason))
                    .collect();
                self.hosts_reached = report.reached;
            }
            Err(error) => self.hosts_refused.push(refused("*", &error)),
        }
    }
}

/// A file that a run left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeptFile {
    /// The file's path in the working directory. One from elsewhere in the sandbox is under
    /// `outside/`.
    pub path: EntryPath,
    /// The file's length in bytes.
    pub size: u64,
    /// Whether the file is executable.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    /// Whether only the file's owner could read it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
}

impl KeptFile {
    /// The permissions of an exported copy, before the umask.
    pub fn permissions(&self) -> u32 {
        let rights = if self.executable { 0o777 } else { 0o666 };
        if self.private { rights & 0o700 } else { rights }
    }
}

/// Something that a run left and that is not kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NotKept {
    /// The file's path in the working directory.
    pub path: String,
    /// Why not.
    pub reason: String,
}

/// A remote host that a script did not reach.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RefusedHost {
    /// The host name or address, with the port unless that is 443.
    pub target: String,
    /// Why not.
    pub reason: String,
}
