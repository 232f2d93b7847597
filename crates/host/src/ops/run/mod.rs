//! Running one script of an enabled skill.

mod advice;
mod approved;
mod card;
mod plan;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_shared::worker::Worker;
use skillhost_shared::{EntryPath, Error, HostName, Result};

pub use self::approved::watch;
use self::plan::{Plan, Records};
use super::lookup::{self, Installed};
use crate::actors::ActorName;
use crate::approvals::Approval;
use crate::audit::without_queries;
use crate::call::{Call, Caller};
use crate::codes::Code;
use crate::history::RunSummary;
use crate::ids::RunId;
use crate::sandbox::{Ahead, InputIdentity, Outcome, Prepared};
use crate::switch::{ExecMode, Position};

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
        return Err(Error::new(
            Code::ExecDisabled,
            "scripts are switched off in this host",
            hint,
        ));
    }
    Ok(switch)
}

pub fn run(call: &Call, request: &Request) -> Result<RunResult> {
    let switch = switch_for(call)?;
    let (skill, records) = lookup::managed_with(call, &request.skill, "run", Records::read)?;
    Installed::from(skill.clone()).require_usable(call)?;
    let planned = |prepared: Prepared| {
        let plan = Plan::new(call, request, (skill, records), switch, &prepared);
        plan.and_then(|plan| approve_and_run(call, &plan, prepared))
    };
    let settings = &call.core.settings;
    let result = if request.unsandboxed
        || (call.caller == Caller::Model && switch.mode == ExecMode::Unsandboxed)
    {
        planned(
            settings
                .exec
                .prepare_unsandboxed(Worker::spawn(&settings.places.programs)?)?,
        )
    } else {
        call.with_worker(&call.core.exec, planned)
    };
    if call.core.long_lived && switch.mode == ExecMode::Sandboxed {
        call.core.exec.cast(|pool| pool.warm_up());
    }
    result
}

fn approve_and_run(call: &Call, plan: &Plan<'_>, mut prepared: Prepared) -> Result<RunResult> {
    let (core, card, wanted) = (&call.core, card::card(plan, &prepared), plan.standing());
    let mut ahead = None;
    let approval = match &wanted {
        Some(wanted) if plan.standing.iter().any(|given| given.covers(wanted)) => {
            Approval::standing(call, &plan.binding(), card)
        }
        _ => Approval::ask_while(call, &plan.binding(), card, || {
            ahead = Ahead::stage(&mut prepared, plan.contents())
        }),
    }?;

    let _watching = watch(call, &plan.skill, plan.switch);
    let _slot = core.run_slots.try_acquire().map_err(|_| {
        Error::new(
            Code::Busy,
            format!(
                "{} scripts are running, which is the limit",
                core.settings.limits.runs_at_once
            ),
            "Ask again when one has ended.",
        )
    })?;
    let (_lease, now) = plan.lease(call)?;
    let answer = approval.consume(&now)?;
    if let Some(standing) = wanted.filter(|_| answer.always) {
        call.audit(ActorName::Registry, "always_allow", json!(standing))?;
        core.registry
            .call(move |registry| registry.grant(&standing))?;
    }

    let run = summary(call, plan);
    let mut outcome = approved::carry_out(call, plan, &run, prepared, ahead)?;
    let mounted = |input: &InputIdentity| Mounted {
        path: input.path.clone(),
        seen_as: format!("input/{}", input.name),
        left_out: input.left_out,
    };
    let inputs: Vec<_> = plan
        .inputs
        .iter()
        .map(|input| mounted(input.identity()))
        .collect();
    let (output_count, next_steps) = (
        outcome.outputs.len(),
        outcome
            .advice
            .iter()
            .map(|advice| advice::next_step(advice, call.caller, &run.skill, &inputs))
            .collect(),
    );
    if call.caller == Caller::Model {
        outcome.outputs.truncate(OUTPUTS_FOR_A_MODEL);
    }
    Ok(RunResult {
        run_id: run.run_id,
        outcome,
        inputs,
        output_count,
        next_steps,
    })
}

fn summary(call: &Call, plan: &Plan<'_>) -> RunSummary {
    let redactor = call.core.settings.secrets.redactor.with(&plan.secrets);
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
        task: call.task.id.clone(),
        started_at: jiff::Timestamp::now(),
        status: None,
        exit_code: None,
    }
}
