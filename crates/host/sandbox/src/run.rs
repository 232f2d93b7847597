//! One run, from its approval to its outcome.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use skillhost_model::redact::Redactor;
use skillhost_model::settings::RunLimits;
use skillhost_shared::protocol::exec::{Exec, Launch};
use skillhost_shared::worker::{Worker, WorkerCode};
use skillhost_shared::{Error, Result};
use skillhost_workspace::{Input, PendingHistory};

use super::advice::Advice;
use super::capture::{Capture, STDOUT_LOG};
use super::collect::Collector;
use super::engine::PreparedSandbox;
use super::network::NetworkGrant;
use super::outcome::{RunOutcome, Status};
use super::relay::Relay;
use super::script::Script;
use super::secrets::SecretVariable;
use super::stage::{FilledSandbox, RunContents, stage};
use super::{advice, session};

/// An approved run.
pub struct RunSpec<'a> {
    /// The skill, the script and the dependencies.
    pub contents: RunContents<'a>,
    /// The script's arguments.
    pub arguments: &'a [String],
    /// What appears under `input/`.
    pub inputs: &'a [Input],
    /// The inputs' Git histories, packed.
    pub histories: &'a [PendingHistory],
    /// The run's timeout.
    pub timeout: Duration,
    /// The host names that the script may reach, if any.
    pub hosts: Option<NetworkGrant<'a>>,
    /// The secret variables that the script gets.
    pub secrets: &'a [SecretVariable],
    /// The known secrets. Those of this run are added to them.
    pub redactor: &'a Redactor,
    /// The run's folder, for its logs and kept files. It is made when there is something to put in it.
    pub keep_in: &'a Path,
    /// How much of what the script prints is returned.
    pub returned_output_bytes: u64,
    /// Whether the returned output is measured as JSON.
    pub counts_escapes: bool,
}

/// What is left when a sandbox has been used.
pub struct SandboxResult<T = RunOutcome> {
    /// The result. A run is an error only if its script did not start, or the broker failed.
    pub outcome: Result<T>,
    /// The used sandbox, if the broker can prepare another. A caller that has interrupted it must
    /// still drop it.
    pub used: Option<UsedSandbox>,
}

/// A sandbox whose run is over, and which has not been taken down yet.
pub struct UsedSandbox(PreparedSandbox);

impl UsedSandbox {
    /// Takes the sandbox down, and returns its broker.
    pub fn into_broker(self) -> Worker<Exec> {
        self.0.broker
    }
}

impl<T> SandboxResult<T> {
    pub(super) fn new(prepared: PreparedSandbox, outcome: Result<T>, was_cancelled: bool) -> Self {
        let is_spent = |error: &Error| WorkerCode::covers(error) || *error == Error::cancelled();
        let is_spent = was_cancelled
            || !prepared.broker.takes_requests()
            || outcome.as_ref().is_err_and(is_spent);
        Self {
            outcome,
            used: (!is_spent).then_some(UsedSandbox(prepared)),
        }
    }
}

/// Checks the skill, the interpreter and the inputs once more, runs the script, and keeps what it leaves.
/// `relay` connects the script to the person who started it.
pub fn run(
    mut prepared: PreparedSandbox,
    job: &RunSpec<'_>,
    relay: Option<&mut dyn Relay>,
) -> SandboxResult {
    let outcome = attempt(&mut prepared, job, relay);
    let was_cancelled = outcome
        .as_ref()
        .is_ok_and(|outcome| outcome.status == Status::Cancelled || outcome.cleanup_unconfirmed);
    SandboxResult::new(prepared, outcome, was_cancelled)
}

fn attempt(
    prepared: &mut PreparedSandbox,
    job: &RunSpec<'_>,
    relay: Option<&mut dyn Relay>,
) -> Result<RunOutcome> {
    if job.arguments.iter().any(|argument| argument.contains('\0')) {
        return Err(Error::invalid(
            "an argument has a NUL character in it",
            "Pass binary data as an input file.",
        ));
    }
    let RunContents { skill, script, .. } = job.contents;
    let FilledSandbox {
        mut workspace,
        mut startup,
    } = stage(prepared, job.contents)?;
    workspace.add_inputs(job.inputs, job.histories, skill.name)?;
    let redactor = job.redactor.with(job.secrets);
    for secret in job.secrets {
        startup.set(secret.name(), &secret.value);
    }
    if let Some(grant) = &job.hosts {
        grant.open(prepared, &mut startup)?;
    }
    let launch = Launch {
        program: script.interpreter.path.clone(),
        arguments: arguments(script, job.arguments),
        environment: startup.variables,
        directory: prepared.sandbox.built.root.join(&workspace.path),
        timeout: job.timeout,
    };
    script.interpreter.recheck()?;

    let limits = prepared.engine.limits();
    let returning = RunLimits {
        returned_output_bytes: job.returned_output_bytes,
        counts_escapes: job.counts_escapes,
        ..*limits
    };
    let mut capture = Capture::new(&redactor, &returning, Some(job.keep_in));
    let started = Instant::now();
    let is_streamed = relay.as_ref().is_some_and(|relay| relay.shows_output());
    let (ending, undelivered) = session::execute(prepared, &launch, &mut capture, relay)?;
    let duration = started.elapsed();
    let printed = capture.finish();
    let traffic = job.hosts.map(|grant| grant.close());
    let mut collector = Collector::new(limits, &redactor, job.keep_in);
    collector.collect(&prepared.sandbox.root, &workspace);
    let is_only_in_logs = !is_streamed && printed.truncated;
    if let Some(cause) = printed.log_failure.as_ref().filter(|_| is_only_in_logs) {
        collector.skip(
            Path::new(STDOUT_LOG),
            &format!("the logs could not be written: {cause}"),
        );
    }

    let mut outcome = RunOutcome {
        outputs: collector.kept,
        not_kept: collector.not_kept,
        not_kept_count: collector.not_kept_count,
        discarded: collector.discarded,
        ..RunOutcome::new(&ending, &printed, prepared.tier(), duration)
    };
    if let Some(traffic) = traffic {
        outcome.add_traffic(traffic, &redactor);
    }
    let count = outcome.not_kept_count;
    let bytes = printed.unlogged_bytes.iter().sum();
    let losses = [
        (count > 0).then_some(Advice::FilesNotKept { count }),
        (is_only_in_logs && bytes > 0).then_some(Advice::OutputNotKept { bytes }),
        undelivered.map(|error| Advice::OutputNotDelivered {
            reason: match error == Error::cancelled() {
                true => "its reader has gone".to_owned(),
                false => format!("{error} ({})", error.code()),
            },
        }),
        ending.left_processes.then_some(Advice::ProcessesKilled),
    ];
    outcome.advice = advice::explain(&outcome, &ending.cause, job, prepared);
    outcome.advice.extend(losses.into_iter().flatten());
    Ok(outcome)
}

fn arguments(script: &Script, given: &[String]) -> Vec<OsString> {
    // A script named like an option must not be taken for one.
    let path = script.path.as_str();
    let path = if path.starts_with(['-', '+']) || !path.contains('/') {
        format!("./{path}")
    } else {
        path.to_owned()
    };
    let options = script.options.iter().map(Into::into);
    options
        .chain([path.into()])
        .chain(given.iter().map(Into::into))
        .collect()
}
