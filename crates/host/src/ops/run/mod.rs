//! Running one script of an enabled skill.

mod advice;
mod card;
mod plan;

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_shared::protocol::fetch::Fetch;
use skillhost_shared::worker::Worker;
use skillhost_shared::{EntryPath, Error, HostName, Result};
use tokio_util::task::AbortOnDropHandle;

use self::plan::Plan;
use super::lookup;
use crate::actors::{ActorName, Begun};
use crate::approvals::Approval;
use crate::audit::without_queries;
use crate::call::{Call, Caller};
use crate::codes::Code;
use crate::history::{RunSummary, run_folder};
use crate::ids::RunId;
use crate::registry::{Managed, store_path};
use crate::sandbox::{self, HostGrant, InputIdentity, Job, Outcome, Prepared};
use crate::switch::{ExecMode, Position};

/// How soon a run notices that its skill was disabled in another host.
const WATCH_EVERY: Duration = Duration::from_millis(200);
const OUTPUTS_FOR_A_MODEL: usize = 200;

#[derive(Debug)]
pub struct Request {
    pub skill: String,
    pub script: EntryPath,
    pub args: Vec<String>,
    pub inputs: Vec<PathBuf>,
    pub timeout_s: Option<u64>,
    pub hosts: Vec<HostName>,
    pub secrets: Vec<String>,
    /// A person's own choice. For a model's runs, the switch decides.
    pub unsandboxed: bool,
}

/// Exit code 0 means that the script exited with 0, and nothing more.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RunResult {
    pub run_id: RunId,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Where the script found each input.
    pub inputs: Vec<Mounted>,
    /// How many files were kept, listed here or not.
    pub output_count: usize,
    /// For each piece of `advice`, the request that would mend it.
    pub next_steps: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Mounted {
    pub path: String,
    pub seen_as: String,
    /// Hidden entries, links and special files of a folder, which the script did not get.
    pub left_out: u64,
}

/// The switch as it is now, which for a model must be on.
pub fn switch_for(call: &Call) -> Result<Position> {
    let switch = call.core.switch.position();
    if call.caller == Caller::Model && switch.mode == ExecMode::Off {
        let hint = "Only the person can switch them on: with `skillhost exec sandboxed` in a terminal, or --allow-exec for `skillhost serve`.";
        return Err(Error::new(Code::ExecDisabled, "scripts are switched off in this host", hint));
    }
    Ok(switch)
}

pub fn run(call: &Call, request: &Request) -> Result<RunResult> {
    let switch = switch_for(call)?;
    let skill = lookup::find(call, &request.skill)?;
    let managed = skill.clone().into_managed("run")?;
    skill.require_usable(call)?;
    let planned = |prepared: Prepared| {
        let plan = Plan::new(call, request, managed, switch, &prepared);
        plan.and_then(|plan| approve_and_run(call, &plan, prepared))
    };
    let settings = &call.core.settings;
    let result = if request.unsandboxed || (call.caller == Caller::Model && switch.mode == ExecMode::Unsandboxed) {
        planned(settings.exec.prepare_unsandboxed(Worker::spawn(&settings.places.programs)?)?)
    } else {
        call.with_worker(&call.core.exec, planned)
    };
    if call.core.long_lived && switch.mode == ExecMode::Sandboxed {
        call.core.exec.cast(|pool| pool.warm_up());
    }
    result
}

fn approve_and_run(call: &Call, plan: &Plan<'_>, prepared: Prepared) -> Result<RunResult> {
    let (core, card, wanted) = (&call.core, card::card(plan, &prepared), plan.standing());
    let approval = match &wanted {
        Some(wanted) if plan.standing.iter().any(|given| given.covers(wanted)) => {
            Approval::standing(call, &plan.binding(), card)
        }
        _ => Approval::ask(call, &plan.binding(), card, Vec::new()),
    }?;

    let _slot = core.run_slots.try_acquire().map_err(|_| {
        Error::new(
            Code::Busy,
            format!("{} scripts are running, which is the limit", core.settings.limits.runs_at_once),
            "Ask again when one has ended.",
        )
    })?;
    let (_lease, now) = plan.lease(call)?;
    let answer = approval.consume(&now)?;
    if let Some(standing) = wanted.filter(|_| answer.always) {
        call.audit(ActorName::Registry, "always_allow", json!(standing))?;
        core.registry.call(move |registry| registry.grant(&standing))?;
    }

    let run = summary(call, plan);
    let mut outcome = recorded(call, plan, prepared, &run)?;
    let mounted = |input: &InputIdentity| Mounted {
        path: input.path.clone(),
        seen_as: format!("input/{}", input.name),
        left_out: input.left_out,
    };
    let inputs: Vec<_> = plan.inputs.iter().map(|input| mounted(input.identity())).collect();
    let (output_count, next_steps) = (
        outcome.outputs.len(),
        outcome.advice.iter().map(|advice| advice::next_step(advice, call.caller, &run.skill, &inputs)).collect(),
    );
    if call.caller == Caller::Model {
        outcome.outputs.truncate(OUTPUTS_FOR_A_MODEL);
    }
    Ok(RunResult { run_id: run.run_id, outcome, inputs, output_count, next_steps })
}

fn summary(call: &Call, plan: &Plan<'_>) -> RunSummary {
    let redactor = call.core.settings.secrets.redactor.with(&plan.secrets);
    RunSummary {
        run_id: RunId::random(),
        skill: plan.skill.key.name.clone(),
        digest: plan.skill.version.digest,
        script: plan.script.path.clone(),
        args: plan.request.args.iter().map(|argument| without_queries(&redactor.text(argument))).collect(),
        task: call.task.id.clone(),
        started_at: jiff::Timestamp::now(),
        status: None,
        exit_code: None,
    }
}

/// Runs the script between its entries in the audit log and in the history. The last two are written side by side.
fn recorded(call: &Call, plan: &Plan<'_>, prepared: Prepared, run: &RunSummary) -> Result<Outcome> {
    let (history, mut ending) = (&call.core.history, None);
    let effect = || {
        let begun = run.clone();
        history.call(move |history| history.begin(&begun))?;
        let outcome = match plan.request.hosts.as_slice() {
            [] => execute(call, plan, prepared, &run.run_id, None),
            _ => call.with_worker(&call.core.fetch, |proxy| execute(call, plan, prepared, &run.run_id, Some(&proxy))),
        };
        let (run, kept) = (run.clone(), outcome.as_ref().ok().cloned());
        ending = Some(history.begin(move |history| history.end(run, kept.as_ref())));
        outcome
    };
    let intent = json!({
        "run": run.run_id, "skill": run.skill, "digest": run.digest, "script": run.script, "args": run.args.len(),
        "interpreter": plan.script.interpreter.path, "sandbox": plan.tier, "inputs": plan.inputs.len(),
        "hosts": plan.request.hosts, "secrets": plan.request.secrets,
    });
    let ended = |outcome: &Outcome| {
        json!({
            "run": run.run_id, "status": outcome.status, "exit_code": outcome.exit_code,
            "outputs": outcome.outputs.len(), "hosts_reached": outcome.hosts_reached,
        })
    };
    let outcome = call.audited(ActorName::Exec, "run", vec![intent], effect, ended);
    if let Some(Err(cause)) = ending.map(Begun::wait) {
        tracing::warn!("the run's result is not in the history: {cause}");
    }
    outcome
}

fn execute(
    call: &Call,
    plan: &Plan<'_>,
    prepared: Prepared,
    id: &RunId,
    proxy: Option<&Worker<Fetch>>,
) -> Result<Outcome> {
    let settings = &call.core.settings;
    let environment =
        plan.dependencies.as_ref().map(|installed| store_path(&settings.places, &plan.skill.key.name, &installed.id));
    let job = Job {
        skill: plan.files(),
        script: &plan.script,
        arguments: &plan.request.args,
        inputs: &plan.inputs,
        timeout: plan.timeout,
        hosts: proxy.map(|proxy| HostGrant { hosts: &plan.request.hosts, proxy, settings: &settings.network }),
        secrets: &plan.secrets,
        environment: environment.as_deref(),
        redactor: &settings.secrets.redactor,
        keep_in: &run_folder(&settings.places, id),
    };
    let _watching = watch(call, &plan.skill, plan.switch);
    let (finished, interrupted) = call.interruptible(prepared.interrupter()?, || sandbox::run(prepared, &job));
    if let Some(used) = finished.used.filter(|_| call.core.long_lived && !interrupted) {
        call.core.exec.cast(|pool| pool.refill(used));
    }
    finished.outcome
}

/// Cancels the call once its skill is disabled, by any host, or the switch is moved.
pub fn watch(call: &Call, skill: &Managed, switch: Position) -> AbortOnDropHandle<()> {
    let (core, cancel) = (call.core.clone(), call.cancel.clone());
    let (id, enabled_at) = (skill.id.clone(), skill.enabled_at);
    AbortOnDropHandle::new(call.core.runtime.spawn(async move {
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            let id = id.clone();
            let is_enabled = core
                .registry
                .ask(move |registry| Ok(registry.by_id(&id)?.is_some_and(|skill| skill.enabled_at == enabled_at)));
            if core.switch.position() != switch || is_enabled.await != Ok(true) {
                return cancel.cancel();
            }
        }
    }))
}
