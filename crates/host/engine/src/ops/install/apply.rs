//! Carrying out a plan: ask, lease, check again, write, commit.

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::durable::{NewFolder, write_folders};
use skillhost_model::ids::{SkillId, VersionId};
use skillhost_shared::Result;
use skillhost_store::registry::{
    Change, Enabling, Managed, NewVersion, OnDisk, Purpose, Registry, SkillKey, Version, store_path,
};

use super::{Outcome, Step, card, plan};
use crate::batch::Batch;
use crate::call::Call;
use crate::card::Kind;
use crate::gate::Approval;
use crate::ops::follow;
use crate::ops::lookup::{Installed, Skill};

/// Installs all of `steps` under one approval, or none, and adds them to `outcome`.
pub fn apply(call: &Call, kind: Kind, mut steps: Vec<Step>, outcome: &mut Outcome) -> Result<()> {
    if steps.is_empty() {
        return Ok(());
    }
    follow::check(steps.iter().map(|step| &step.candidate.key))?;
    let present = plan::present(call, steps.iter().map(|step| &step.candidate.key))?;
    for step in &mut steps {
        let SkillKey { name, project } = step.candidate.key.clone();
        let other = SkillKey {
            name,
            project: call.places().project.clone().filter(|_| project.is_none()),
        };
        step.namesake = present
            .get(&other)
            .filter(|_| other.project != project)
            .map(|skill| skill.version.provenance.origin.to_string());
    }
    let approval = {
        let shown: Vec<_> = steps
            .iter()
            .map(|step| step.binding(step.replaces.as_ref().map(|old| (&old.skill, &old.on_disk))))
            .collect();
        let exhibits = steps
            .iter()
            .map(|step| step.candidate.skill.clone())
            .collect();
        let links = call.registry().call(Registry::links)?;
        Approval::ask(
            call,
            &shown,
            card::card(call, kind, &steps, &outcome.failed, &links),
            exhibits,
        )?
    };

    let keys: Vec<_> = steps
        .iter()
        .map(|step| step.candidate.key.clone())
        .collect();
    let _lease = call
        .registry()
        .call(move |registry| registry.lease(&keys, Purpose::Change))?;
    let present = plan::present(call, steps.iter().map(|step| &step.candidate.key))?;
    let holders = steps.iter().map(|step| {
        present
            .get(&step.candidate.key)
            .map(|holder| Ok((holder, OnDisk::scan(&holder.path)?)))
            .transpose()
    });
    let holders = holders.collect::<Result<Vec<_>>>()?;
    let now = steps.iter().zip(&holders).map(|(step, holder)| {
        step.binding(holder.as_ref().map(|(skill, on_disk)| (*skill, on_disk)))
    });
    if approval.consume(&now.collect::<Vec<_>>())?.enable {
        steps
            .iter_mut()
            .for_each(|step| step.enabling = Enabling::Enabled);
    }

    let skills: Vec<_> = steps.iter().map(|step| prospect(call, step)).collect();
    let intent = |(step, skill): (&Step, &Managed)| {
        json!({
            "skill": skill.key.name, "id": skill.id, "scope": skill.key.scope(), "digest": skill.version.digest,
            "source": skill.version.provenance.origin.to_string(), "enabled": step.ends_enabled(),
            "replaces": step.replaces.as_ref().map(|old| old.skill.version.digest),
        })
    };
    let intents = steps.iter().zip(&skills).map(intent).collect();
    let enabled: Vec<_> = steps.iter().map(Step::ends_enabled).collect();
    outcome.warnings.extend(call.audited(
        ActorName::Registry,
        &kind.to_string(),
        intents,
        || write(call, steps, &skills),
        |_| json!({}),
    )?);
    // A sync follows the lock file, and so never writes it.
    outcome.warnings.extend(follow::changed(
        call,
        skills
            .iter()
            .map(|skill| &skill.key)
            .filter(|_| kind != Kind::Sync),
    ));
    let view = |(enabled, skill): (bool, Managed)| {
        let description = skill.version.description.clone();
        let skill = Installed::from(skill).view(call);
        if enabled {
            Skill {
                enabled,
                description,
                ..skill
            }
        } else {
            skill
        }
    };
    outcome
        .installed
        .extend(enabled.into_iter().zip(skills).map(view));
    Ok(())
}

/// The skill as it will be once `step` is committed, its enabling aside.
fn prospect(call: &Call, step: &Step) -> Managed {
    let (candidate, old) = (
        &step.candidate,
        step.replaces.as_ref().map(|old| &old.skill),
    );
    let version = Version {
        id: VersionId::random(),
        digest: candidate.digest,
        description: candidate.skill.description.clone(),
        provenance: candidate.provenance.clone(),
        installed_at: jiff::Timestamp::now(),
    };
    Managed {
        id: old.map_or_else(SkillId::random, |old| old.id.clone()),
        key: candidate.key.clone(),
        path: store_path(call.places(), &candidate.key.name, &version.id),
        previous: old.map(|old| old.version.id.clone()),
        enabled_at: None,
        version,
    }
}

fn write(call: &Call, steps: Vec<Step>, skills: &[Managed]) -> Result<Option<String>> {
    let batch = Batch::begin(call.registry(), call.places())?;
    let declared = batch.declare(skills);
    let folders = steps.iter().zip(skills).map(|(step, skill)| NewFolder {
        path: batch.slot(&skill.key.name, &skill.version.id),
        files: &step.candidate.skill.files,
        fill: Box::new(|file, to| {
            call.check_cancelled()
                .and_then(|()| step.candidate.skill.copy(&file.path, to))
        }),
    });
    let unflushed = write_folders(&folders.collect::<Vec<_>>())?;
    // Each step is used up here, so that its extracted files are freed during the flush too.
    let change = |(step, skill): (Step, &Managed)| {
        Ok(Change::Put {
            id: skill.id.clone(),
            key: skill.key.clone(),
            new: NewVersion::new(skill.version.clone(), &(&step.candidate.skill).into())?.into(),
            enabling: step.enabling,
            keep_packages: step.same_source,
        })
    };
    let moved = unflushed.flush_while(|| {
        batch.move_in(
            declared,
            steps
                .into_iter()
                .zip(skills)
                .map(change)
                .collect::<Result<_>>()?,
        )
    })?;
    call.check_cancelled()?;
    batch.finish(moved)
}
