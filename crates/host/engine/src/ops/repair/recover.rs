//! Recording again, disabled, the skills that the store holds and the registry has lost.

use std::collections::{BTreeMap, HashSet};

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::VersionId;
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::worker::WorkerCode;
use skillhost_shared::{CommonCode, Error, IoContext, Result, SkillName};
use skillhost_store::registry::{Change, Enabling, NewVersion, folder_name, store_path};

use super::damage::unrecorded_folders;
use super::identify::{Evidence, Identified};
use super::{Recovered, Repaired};
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::gate::{self, Batch, Commit, LeaseRequest, Setting};
use crate::ops::{link, set_aside};

/// A folder that cannot be recovered is set aside, and named in `repaired`.
pub fn recover(call: &Call, repaired: &mut Repaired) -> Result<()> {
    let lost = unrecorded_folders(call)?;
    if lost.is_empty() {
        return Ok(());
    }
    let evidence = Evidence::gather(call);
    let skills = identify_all(call, &evidence, &lost, repaired)?;
    let keys: Vec<_> = skills
        .iter()
        .map(|versions| versions[0].key.clone())
        .collect();
    let permit = gate::requested_by_person::<Commit>(call, Some(LeaseRequest::exclusive(&keys)))?;

    let mut taken = HashSet::new();
    let mut changes = Vec::new();
    let mut intents = Vec::new();
    for versions in skills {
        let key = versions[0].key.clone();
        let receipt = evidence
            .receipts
            .iter()
            .find(|receipt| receipt.id == versions[0].skill);
        let scope = key.project.clone();
        let marker = receipt.and_then(|receipt| receipt.marker.clone());
        let registry = call.registry();
        if let Some(path) = scope.clone() {
            registry.call(|reply| RegistryMessage::RestoreProject(path, marker, reply))?;
        }
        let neighbours = registry.call(|reply| RegistryMessage::InScope(scope, reply))?;
        let holder = neighbours.into_iter().find(|skill| skill.key == key);
        // A registry from an old backup may name a version that the store no longer has.
        if !taken.insert(key.clone()) || holder.as_ref().is_some_and(|holder| holder.path.exists())
        {
            repaired.warnings.push(format!(
                "Another {} skill is called {} now.",
                key.scope(),
                key.name
            ));
            continue;
        }
        let id = holder.map_or_else(|| versions[0].skill.clone(), |holder| holder.id);
        if versions[0].lost_its_project {
            let name = &key.name;
            repaired.warnings.push(format!(
                "{name} was a project's, and nothing says which, so it is yours now."
            ));
        }
        for Identified {
            version, manifest, ..
        } in versions
        {
            intents.push(json!({ "skill": key.name, "id": id, "digest": version.digest }));
            changes.push(Change::Put {
                id: id.clone(),
                key: key.clone(),
                new: NewVersion::new(version, &manifest)?.into(),
                enabling: Enabling::Disabled,
                keep_packages: false,
                update_lock: false,
            });
        }
        let packages = receipt.and_then(|receipt| receipt.packages.clone());
        if let Some(packages) =
            packages.filter(|packages| lost.iter().any(|(_, id)| *id == packages.id))
        {
            changes.push(Change::SetDependencies {
                id,
                name: key.name.clone(),
                dependencies: Some(packages),
            });
        }
        repaired.recovered.push(Recovered {
            name: key.name,
            project: key.project,
        });
    }
    let leftover = permit.commit(call, "recover", intents, || {
        Ok(Batch::begin(call)?.in_place(changes))
    })?;
    repaired.warnings.extend(leftover);
    restore_links(call, &evidence)?;
    set_rest_aside(call, &lost, repaired)
}

/// The versions of each skill, two at most, the current one last.
fn identify_all(
    call: &Call,
    evidence: &Evidence,
    lost: &[(SkillName, VersionId)],
    repaired: &mut Repaired,
) -> Result<Vec<Vec<Identified>>> {
    let packages: HashSet<_> = evidence
        .receipts
        .iter()
        .filter_map(|receipt| Some(&receipt.packages.as_ref()?.id))
        .collect();
    let lost: Vec<_> = lost
        .iter()
        .filter(|(_, id)| !packages.contains(id))
        .collect();
    let found = map_in_parallel(&lost, usable_cores(), |(name, id)| {
        match evidence.identify(call, name, id) {
            Err(error) if is_of_this_machine(&error) => Err(error),
            identified => Ok(identified),
        }
    })?;
    let mut skills: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((name, id), identified) in lost.into_iter().zip(found) {
        match identified {
            Ok(version) => skills
                .entry(version.skill.clone())
                .or_default()
                .push(version),
            Err(cause) => repaired.warnings.push(format!(
                "{} cannot be recovered: {cause}.",
                folder_name(name, id)
            )),
        }
    }
    let last_two = |mut versions: Vec<Identified>| {
        versions.sort_by_key(|version| version.recency);
        versions.split_off(versions.len().saturating_sub(2))
    };
    Ok(skills.into_values().map(last_two).collect())
}

/// Such a failure says nothing about the folder, which must stay for the next attempt.
fn is_of_this_machine(error: &Error) -> bool {
    use CommonCode::{Cancelled, DiskFull, Io, PermissionDenied};
    WorkerCode::covers(error)
        || [Cancelled, DiskFull, Io, PermissionDenied]
            .into_iter()
            .any(|code| error.is(code))
}

/// Restores the lost links. Without them, agents would go on loading skills that are now disabled.
fn restore_links(call: &Call, evidence: &Evidence) -> Result<()> {
    let known = call.registry().call(RegistryMessage::Links)?;
    let missing = call.registry().call(RegistryMessage::MissingProjects)?;
    for lost in &evidence.past.links {
        let is_known = known
            .iter()
            .any(|link| link.agent == lost.agent && link.project == lost.project);
        let is_away = lost
            .project
            .as_ref()
            .is_some_and(|project| missing.contains(project));
        if is_away || !lost.folder.is_dir() {
            continue;
        }
        link::adopt_lost_copies(call, lost.clone())?;
        if !is_known {
            call.audit(ActorName::Registry, "link", json!(lost))?;
            gate::requested_by_person(call, None)?.apply(call, Setting::AddLink(lost.clone()))?;
        }
    }
    Ok(())
}

fn set_rest_aside(
    call: &Call,
    lost: &[(SkillName, VersionId)],
    repaired: &mut Repaired,
) -> Result<()> {
    for (name, id) in unrecorded_folders(call)?
        .iter()
        .filter(|folder| lost.contains(folder))
    {
        let from = store_path(call.places(), name, id);
        let to = set_aside::new_folder(call.places(), name.as_str())?;
        std::fs::rename(&from, &to).at("set aside", &from)?;
        repaired.not_recovered.push(to);
    }
    Ok(())
}
