//! Rebuilding what `doctor` finds broken.

pub(crate) mod damage;
mod identify;
mod past;
mod recover;

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_model::files::if_found;
use skillhost_shared::{Error, IoContext, Result, SkillName};
use skillhost_store::database::check_integrity;
use skillhost_store::registry::DATABASE_FILE;

use super::link::{self, Focus};
use super::uninstall::{self, UninstalledSkill};
use super::{propagate, set_aside, verify};
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::card::count;
use crate::catalog;
use crate::gate::{self, Setting};
use crate::wording::Hint;

/// What a repair did, and what it could not.
#[derive(Debug, Default, Serialize)]
pub struct Repaired {
    /// The skills that were recovered from the store. All are disabled.
    pub recovered: Vec<Recovered>,
    /// Where the store's other unrecorded folders are now.
    pub not_recovered: Vec<PathBuf>,
    /// The databases and caches that were made anew.
    pub rebuilt: Vec<&'static str>,
    /// The skills of missing projects that were uninstalled.
    pub removed: Vec<UninstalledSkill>,
    /// What the person should know.
    pub warnings: Vec<String>,
    /// Present if anything is lost or still broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// A skill that the registry had lost.
#[derive(Debug, Serialize)]
pub struct Recovered {
    /// The skill's name.
    pub name: SkillName,
    /// The skill's project, or none for a user's skill.
    pub project: Option<PathBuf>,
}

/// Repairs the state folder. This enables nothing, and deletes nothing but caches. With `prune`, it
/// also clears missing projects, after a card.
pub fn repair(call: &Call, prune: bool) -> Result<Repaired> {
    damage::check_owner(&call.places().state)?;
    let mut repaired = Repaired::default();
    reset_damaged_databases(call, &mut repaired)?;
    recover::recover(call, &mut repaired)?;
    call.registry().call(RegistryMessage::Resume)?;
    for project in missing_projects(call)? {
        if prune {
            clear_project(call, project, &mut repaired)?;
        } else {
            repaired
                .warnings
                .push(call.hint(Hint::ProjectMissing(&project)));
        }
    }
    let followed = propagate::record_in_lock(call, []).and(link::refresh_copies(
        call,
        Focus::Scopes(&[None, call.places().project.clone()]),
    ));
    repaired.warnings.extend(followed.warnings);
    if catalog::check_index(call).is_err() {
        catalog::refresh(
            call,
            catalog::wait_for_refresh_lock(call, || {})?,
            catalog::CatalogChoice::Lost,
        )?;
        repaired.rebuilt.push("catalog");
    }

    let lost = (!repaired.not_recovered.is_empty()).then(|| {
        let message = format!(
            "{} of the store could not be recovered",
            count(repaired.not_recovered.len(), "folder")
        );
        Error::new(
            Code::SkillModified,
            message,
            "Each was set aside. Install those skills or packages again.",
        )
    });
    repaired.error = lost
        .or(followed.error)
        .or(damage::problems(call).into_iter().next())
        .or(verify::verify_managed(call)?.error);
    Ok(repaired)
}

/// The projects that have skills or links, and are not where they were last seen.
pub fn missing_projects(call: &Call) -> Result<Vec<PathBuf>> {
    let registry = call.registry();
    let links = registry.call(RegistryMessage::Links)?;
    let mut missing = Vec::new();
    for project in registry.call(RegistryMessage::MissingProjects)? {
        let is_linked = links
            .iter()
            .any(|link| link.project.as_ref() == Some(&project));
        let skills =
            registry.call(|reply| RegistryMessage::InScope(Some(project.clone()), reply))?;
        if is_linked || !skills.is_empty() {
            missing.push(project);
        }
    }
    Ok(missing)
}

fn clear_project(call: &Call, project: PathBuf, repaired: &mut Repaired) -> Result<()> {
    let scope = project.clone();
    let skills = call
        .registry()
        .call(|reply| RegistryMessage::InScope(Some(scope), reply))?;
    if !skills.is_empty() {
        let uninstalled = uninstall::remove(call, skills)?;
        repaired.removed.extend(uninstalled.removed);
        repaired.warnings.extend(uninstalled.warnings);
    }
    call.audit(
        ActorName::Registry,
        "forget_project",
        json!({ "project": project }),
    )?;
    gate::requested_by_person(call, None)?.apply(call, Setting::ForgetProject(project))
}

fn reset_damaged_databases(call: &Call, repaired: &mut Repaired) -> Result<()> {
    let state = &call.places().state;
    for name in [DATABASE_FILE].into_iter().chain(damage::HISTORIES) {
        let verdict = check_integrity(&state.join(name)).and_then(|()| match name {
            DATABASE_FILE => call.registry().call(RegistryMessage::Visible).map(drop),
            _ => Ok(()),
        });
        match verdict {
            Err(error) if error.is(Code::Database) => {}
            sound => {
                sound?;
                continue;
            }
        }
        let backup = set_aside::new_folder(call.places(), name)?;
        call.audit(
            ActorName::Registry,
            "reset",
            json!({ "database": name, "backup": backup }),
        )?;
        repaired.warnings.push(format!(
            "{name} was damaged, and is kept in {}.",
            backup.display()
        ));
        repaired.rebuilt.push(name);
        if name == DATABASE_FILE {
            gate::requested_by_person(call, None)?.apply(call, Setting::Reset { backup })?;
            continue;
        }
        for file in ["", "-wal", "-shm"].map(|ending| format!("{name}{ending}")) {
            if_found(std::fs::rename(state.join(&file), backup.join(&file)))
                .at("set aside", state.join(&file))?;
        }
    }
    Ok(())
}
