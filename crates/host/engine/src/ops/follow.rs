//! What follows a change of the registry: the project's lock file, linked agents' copies, and the reserve.

use std::path::Path;

use skillhost_model::files::Locked;
use skillhost_model::settings::LOCK_FILE;
use skillhost_shared::{IoContext, Result};
use skillhost_sources::source::Registry;
use skillhost_store::lockfile::{LockEntry, LockFile};
use skillhost_store::registry::{Managed, SkillKey, open_lock};
use skillhost_store::reserve;

use super::link::refresh_copies;
use crate::call::Call;
use crate::gate;
use crate::wording::Hint;

/// Refuses a change beforehand if the lock file that it would touch cannot be read.
pub fn check<'a>(keys: impl IntoIterator<Item = &'a SkillKey>) -> Result<()> {
    keys.into_iter()
        .find_map(|key| key.project.as_deref())
        .map_or(Ok(()), |project| LockFile::read(project).map(drop))
}

/// The change stands whatever happens here, so trouble comes back as warnings.
pub fn changed<'a>(call: &Call, keys: impl IntoIterator<Item = &'a SkillKey>) -> Vec<String> {
    let warnings = [record_in_lock(call, keys), refresh_copies(call)].concat();
    reserve::refill(call.places());
    warnings
}

/// Makes the lock file's entries for `keys` say what is installed. Other entries stay as they are.
pub(crate) fn record_in_lock<'a>(
    call: &Call,
    keys: impl IntoIterator<Item = &'a SkillKey>,
) -> Vec<String> {
    let keys: Vec<_> = keys
        .into_iter()
        .filter(|key| key.project.is_some())
        .collect();
    let Some(project) = keys.first().and_then(|key| key.project.as_deref()) else {
        return Vec::new();
    };
    record(call, project, &keys).unwrap_or_else(|cause| {
        vec![format!(
            "{LOCK_FILE} does not have this change: {cause}. {}",
            cause.hint()
        )]
    })
}

fn record(call: &Call, project: &Path, keys: &[&SkillKey]) -> Result<Vec<String>> {
    let _turn =
        Locked::exclusive(open_lock(call.places(), "lock-file")?).doing("lock the lock file")?;
    let installed = super::install::present(call, keys.iter().copied())?;
    let before = LockFile::read(project)?.unwrap_or_default();
    let (mut lock, mut warnings) = (before.clone(), Vec::new());
    for key in keys {
        lock.skills.remove(&key.name);
        lock.skills.extend(
            installed
                .get(key)
                .map(|skill| (key.name.clone(), entry(skill, project))),
        );
        if lock
            .skills
            .get(&key.name)
            .is_some_and(|entry| entry.source.is_none())
        {
            warnings.push(call.hint(Hint::CannotBeSynced(&key.name)));
        }
    }
    if lock != before {
        gate::mirroring_registry().write(|writing| writing.replace_lock_file(&lock, project))?;
    }
    Ok(warnings)
}

fn entry(skill: &Managed, project: &Path) -> LockEntry {
    let (provenance, origin) = (&skill.version.provenance, &skill.version.provenance.origin);
    let source = match origin.registry {
        Registry::Local => Path::new(&origin.locator)
            .strip_prefix(project)
            .ok()
            .map(|inside| format!("./{}", inside.display())),
        _ => (!origin.had_query).then(|| origin.locator.clone()),
    };
    LockEntry {
        source,
        path: provenance.root.clone(),
        commit: origin.commit.clone(),
        version: origin.version.clone(),
        description: provenance.given_description.clone(),
        digest: skill.version.digest,
    }
}
