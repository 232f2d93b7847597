//! Running one script of an enabled skill.

mod approved;
mod card;
mod code;
mod inputs;
mod plan;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_model::codes::Code;
use skillhost_model::ids::RunId;
use skillhost_sandbox::{PreparedSandbox, Relay, RunOutcome, Tier};
use skillhost_shared::{EntryPath, Error, HostName, Result};
use skillhost_store::audit::without_queries;
use skillhost_store::history::RunSummary;
use tokio::sync::SemaphorePermit;

pub use self::approved::watch;
pub use self::inputs::CopiedInput;
use self::plan::RunPlan;
use super::lookup::{self, Installed};
use crate::call::Call;
use crate::caller::Caller;
use crate::gate;
use crate::switch::ExecMode;
use crate::wording::Hint;
use crate::workers::PoolMessage;

const OUTPUTS_FOR_A_MODEL: usize = 200;

/// A script to run, and what it is to be granted.
#[derive(Debug)]
pub struct RunRequest {
    /// The skill's name or id.
    pub skill: String,
    /// The script's path in the skill.
    pub script: EntryPath,
    /// The script's arguments.
    pub args: Vec<String>,
    /// The files and folders that it gets copies of.
    pub inputs: Vec<PathBuf>,
    /// Whether the inputs get their Git history even where it holds files that are left out.
    pub history: bool,
    /// The run's timeout in seconds, if not the default.
    pub timeout_s: Option<u64>,
    /// The host names that the script may reach.
    pub hosts: Vec<HostName>,
    /// The secret variables that the script gets.
    pub secrets: Vec<String>,
    /// A person's own choice. For a model's runs, the switch decides.
    pub unsandboxed: bool,
}

/// Exit code 0 means that the script exited with 0, and nothing more.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RunResult {
    /// The run's id in the history.
    pub run_id: RunId,
    /// How the run ended, with its output and files.
    #[serde(flatten)]
    pub outcome: RunOutcome,
    /// Where the script found each input.
    pub inputs: Vec<CopiedInput>,
    /// How many files were kept, listed here or not.
    pub output_count: usize,
    /// For each piece of `advice`, the request that would fix it, and where to find output that was cut.
    pub next_steps: Vec<String>,
}

/// Runs one script, after its card or under a standing approval. `relay` connects it to a
/// person's own streams.
pub fn run(call: &Call, request: &RunRequest, relay: Option<&mut dyn Relay>) -> Result<RunResult> {
    let switch = gate::exec_switch(call)?;
    let runnable = lookup::runnable(call, &request.skill)?;
    Installed::from(runnable.skill.clone()).require_usable(call)?;
    let unsandboxed = request.unsandboxed
        || (call.caller == Caller::Model && switch.mode == ExecMode::Unsandboxed);
    let result = call.with_sandboxes(unsandboxed, |prepare| {
        let prepared = prepare()?;
        let plan = RunPlan::new(call, request, runnable, switch, &prepared)?;
        approve_and_run(call, &plan, prepared, prepare, relay)
    });
    if call.is_long_lived() && switch.mode == ExecMode::Sandboxed {
        call.sandboxes().send(PoolMessage::WarmUp);
    }
    result
}

fn approve_and_run(
    call: &Call,
    plan: &RunPlan<'_>,
    prepared: PreparedSandbox,
    prepare: &dyn Fn() -> Result<PreparedSandbox>,
    relay: Option<&mut dyn Relay>,
) -> Result<RunResult> {
    // A sandbox holds processes, so only one run at a time keeps its own while it waits.
    let kept = call
        .waiting_sandboxes()
        .try_acquire()
        .ok()
        .zip(Some(prepared));
    let mut _running = None;
    let mut ready = None;
    let permit = gate::ask_with(call, plan, || {
        _running = Some((watch(call, &plan.skill, plan.switch), take_slot(call)?));
        ready = Some(match kept {
            Some((_place, prepared)) => prepared,
            None => prepare_again(prepare, plan.tier)?,
        });
        Ok(())
    })?;
    let prepared = ready.ok_or_else(|| Error::internal("an approved run has no sandbox"))?;
    let _lease = permit.keep_lease();

    let run = summary(call, plan);
    let is_streamed = relay.as_ref().is_some_and(|relay| relay.shows_output());
    let (mut outcome, inputs) = approved::execute(call, permit, plan, &run, prepared, relay)?;
    let output_count = outcome.outputs.len();
    let seen_as: Vec<_> = inputs.iter().map(|input| input.seen_as.clone()).collect();
    let next_step = |advice| {
        call.hint(Hint::RunFailed {
            advice,
            skill: &run.skill,
            inputs: &seen_as,
        })
    };
    let mut next_steps: Vec<_> = outcome.advice.iter().map(next_step).collect();
    if outcome.truncated && !is_streamed {
        next_steps.push(call.hint(Hint::OutputCut(&run.run_id)));
    }
    if call.caller == Caller::Model {
        let outputs = std::mem::take(&mut outcome.outputs);
        let room = call.page_size().beside(&(&outcome, &inputs, &next_steps));
        outcome.outputs = room.take(outputs.into_iter().take(OUTPUTS_FOR_A_MODEL));
    }
    Ok(RunResult {
        run_id: run.run_id,
        outcome,
        inputs,
        output_count,
        next_steps,
    })
}

/// A new sandbox, which must be of the `tier` that the card named.
pub(crate) fn prepare_again(
    prepare: &dyn Fn() -> Result<PreparedSandbox>,
    tier: Tier,
) -> Result<PreparedSandbox> {
    let prepared = prepare()?;
    if prepared.tier() != tier {
        return Err(Error::new(
            Code::PlanChanged,
            format!(
                "the sandbox would now be {}, not the {tier} that the card named",
                prepared.tier()
            ),
            "Make the request again, to get a card that shows how things are now.",
        ));
    }
    Ok(prepared)
}

/// Takes a run slot. If none is free, waits, unless the limits forbid a queue.
fn take_slot(call: &Call) -> Result<SemaphorePermit<'_>> {
    if let Ok(slot) = call.run_slots().try_acquire() {
        return Ok(slot);
    }
    let limits = call.limits();
    if limits.one_operation_at_a_time || limits.runs_at_once == 0 {
        return Err(Error::new(
            Code::Busy,
            format!(
                "{} scripts are running, which is the limit",
                limits.runs_at_once
            ),
            "Ask again when one has ended.",
        ));
    }
    call.wait(call.run_slots().acquire())?
        .map_err(Error::internal)
}

fn summary(call: &Call, plan: &RunPlan<'_>) -> RunSummary {
    let redactor = call.secrets().redactor.with(&plan.secrets);
    RunSummary {
        run_id: RunId::random(),
        skill: plan.skill.key.name.clone(),
        digest: plan.skill.version.digest,
        script: plan.script.path.clone(),
        args: plan
            .request
            .args
            .iter()
            .map(|argument| without_queries(&redactor.text(argument)))
            .collect(),
        workspace_id: None,
        task: call.task.id.clone(),
        client: call.client.clone(),
        input_paths: Vec::from_iter(
            plan.inputs
                .iter()
                .map(|input| input.shown.path.display().to_string()),
        ),
        started_at: jiff::Timestamp::now(),
        status: None,
        exit_code: None,
        failure: None,
    }
}
