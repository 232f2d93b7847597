//! An approved run: its records, its sandbox, and what stops it.

use std::time::Duration;

use serde_json::json;
use skillhost_sandbox::{Advice, NetworkGrant, PreparedSandbox, Relay, RunOutcome, RunSpec};
use skillhost_shared::Result;
use skillhost_shared::protocol::fetch::Fetch;
use skillhost_shared::worker::Worker;
use skillhost_store::history::{RunSummary, run_folder};
use skillhost_store::registry::{Managed, Manifest};
use tokio_util::task::AbortOnDropHandle;

use super::inputs::{CopiedInput, Packed};
use super::plan::RunPlan;
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::gate::{Execute, Permit};
use crate::ops::lookup::Installed;
use crate::ops::runs::{self, RecordedEnd};
use crate::switch::Position;
use crate::workers::PoolMessage;

/// How soon a run notices that its skill was disabled in another host.
const WATCH_EVERY: Duration = Duration::from_millis(200);

/// Runs the script, with a proxy if host names are granted.
pub(crate) fn execute(
    call: &Call,
    permit: Permit<Execute>,
    plan: &RunPlan<'_>,
    run: &RunSummary,
    prepared: PreparedSandbox,
    relay: Option<&mut dyn Relay>,
) -> Result<(RunOutcome, Vec<CopiedInput>)> {
    let mut reusable = None;
    let mut mounted = Vec::new();
    let execute = |proxy: Option<&Worker<Fetch>>| {
        let mut packed =
            permit.with_packer(|launcher| Packed::new(call, launcher, &plan.inputs))?;
        mounted = std::mem::take(&mut packed.mounted);
        let job = RunSpec {
            contents: plan.contents(),
            arguments: &plan.request.args,
            inputs: &plan.inputs,
            histories: &packed.histories,
            timeout: plan.timeout,
            hosts: proxy.map(|proxy| NetworkGrant {
                hosts: &plan.request.hosts,
                proxy,
                settings: call.network_settings(),
            }),
            secrets: &plan.secrets,
            redactor: &call.secrets().redactor,
            returned_output_bytes: call.run_limits().returned_output_bytes,
            counts_escapes: call.run_limits().counts_escapes,
            keep_in: &run_folder(call.places(), &run.run_id),
        };
        let (finished, interrupted) = call.interruptible(prepared.interrupter()?, || {
            permit.run(prepared, &job, relay)
        });
        reusable = finished
            .used
            .filter(|_| call.is_long_lived() && !interrupted);
        let mut outcome = finished.outcome?;
        outcome.fail_if_incomplete();
        exclude_own_modules(call, &plan.skill, &mut outcome);
        Ok(outcome)
    };
    let outcome = recorded(call, plan, run, || match plan.request.hosts.as_slice() {
        [] => execute(None),
        _ => call.with_fetch_worker(|proxy| execute(Some(&proxy))),
    });
    if let Some(used) = reusable {
        call.sandboxes().send(PoolMessage::Rebuild(Box::new(used)));
    }
    Ok((outcome?, mounted))
}

/// Keeps the advice from naming a package of an index for a module that came with the skill.
fn exclude_own_modules(call: &Call, skill: &Managed, outcome: &mut RunOutcome) {
    let names_a_package = |advice: &Advice| matches!(advice, Advice::MissingModule { .. });
    if !outcome.advice.iter().any(names_a_package) {
        return;
    }
    let Ok(Manifest { report, .. }) = Installed::from(skill.clone()).manifest(call) else {
        return outcome.advice.retain(|advice| !names_a_package(advice));
    };
    for advice in &mut outcome.advice {
        advice.exclude_own_modules(&report.needs, &report.files);
    }
}

fn recorded(
    call: &Call,
    plan: &RunPlan<'_>,
    run: &RunSummary,
    execute: impl FnOnce() -> Result<RunOutcome>,
) -> Result<RunOutcome> {
    let intent = json!({
        "run": run.run_id, "skill": run.skill, "digest": run.digest, "script": run.script, "args": run.args.len(),
        "interpreter": plan.script.interpreter.path, "sandbox": plan.tier, "inputs": plan.inputs.len(),
        "hosts": plan.request.hosts, "secrets": plan.request.secrets,
    });
    runs::recorded(call, "run", intent, run, execute, |outcome| RecordedEnd {
        detail: json!({
            "run": run.run_id, "status": outcome.status, "exit_code": outcome.exit_code,
            "outputs": outcome.outputs.len(), "hosts_reached": outcome.hosts_reached,
        }),
        outcome: Some(outcome),
    })
}

/// Cancels the call once its skill is disabled, by any host, or the switch is moved.
pub fn watch(call: &Call, skill: &Managed, switch: Position) -> AbortOnDropHandle<()> {
    let registry = call.registry().clone();
    let live_switch = call.switch().clone();
    let cancel = call.cancel.clone();
    let id = skill.id.clone();
    let enabled_at = skill.enabled_at;
    AbortOnDropHandle::new(call.runtime().spawn(async move {
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            let (reply, found) = registry.reply_channel();
            registry.send(RegistryMessage::ByIds(vec![id.clone()], reply));
            let found = found.recv().await;
            let is_enabled =
                matches!(found.as_deref(), Ok([Some((now, _))]) if now.enabled_at == enabled_at);
            if live_switch.position() != switch || !is_enabled {
                return cancel.cancel();
            }
        }
    }))
}
