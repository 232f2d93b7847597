//! Checking that the store holds exactly what was approved.

use std::path::PathBuf;

use serde::Serialize;
use skillhost_model::codes::Code;
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::{Error, Result, SkillName};
use skillhost_store::registry::{Dependencies, Difference, Managed, OnDisk, Scope, store_path};

use super::lookup::{self, Installed};
use crate::call::Call;
use crate::card::count;
use crate::wording::Hint;

/// The result of hashing installed skills again.
#[derive(Debug, Serialize)]
pub struct Verified {
    /// One verdict for each skill.
    pub skills: Vec<SkillVerdict>,
    /// Present if any has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// Whether one skill is as it was approved.
#[derive(Debug, Serialize)]
pub struct SkillVerdict {
    /// Its name.
    pub name: SkillName,
    pub(crate) scope: Scope,
    pub(crate) path: PathBuf,
    pub(crate) intact: bool,
    /// The files that differ.
    pub differences: Vec<Difference>,
}

/// Hashes every file and package of the named skills, or of all managed ones. It changes nothing.
pub fn verify(call: &Call, names: &[String]) -> Result<Verified> {
    let skills = lookup::managed(call, names, "verify")?;
    let ids: Vec<_> = skills.iter().map(|skill| skill.id.clone()).collect();
    let packages: Vec<_> = call.registry().call(move |registry| {
        registry.at_once(|registry| ids.iter().map(|id| registry.dependencies(id)).collect())
    })?;
    let skills: Vec<_> = skills.into_iter().zip(packages).collect();
    let skills = map_in_parallel(&skills, usable_cores(), |(skill, packages)| {
        judge(call, skill, packages.as_ref())
    })?;
    let modified = skills.iter().filter(|skill| !skill.intact).count();
    let error = (modified > 0).then(|| {
        let message = format!("{} changed since being installed", count(modified, "skill"));
        Error::new(
            Code::SkillModified,
            message,
            call.hint(Hint::SkillsModified),
        )
    });
    Ok(Verified { skills, error })
}

fn judge(call: &Call, skill: &Managed, packages: Option<&Dependencies>) -> Result<SkillVerdict> {
    let mut differences = local_edits(call, skill, &OnDisk::scan(&skill.path)?)?;
    if let Some(packages) = packages {
        let folder = store_path(call.places(), &skill.key.name, &packages.id);
        if !OnDisk::scan_all(&folder)?.is(packages.environment.digest) {
            differences.push(Difference {
                path: folder.display().to_string(),
                change: "packages_changed",
            });
        }
    }
    let (name, scope, path) = (
        skill.key.name.clone(),
        skill.key.scope(),
        skill.path.clone(),
    );
    Ok(SkillVerdict {
        name,
        scope,
        path,
        intact: differences.is_empty(),
        differences,
    })
}

/// How `on_disk` differs from what was installed.
pub fn local_edits(call: &Call, skill: &Managed, on_disk: &OnDisk) -> Result<Vec<Difference>> {
    if on_disk.is(skill.version.digest) {
        return Ok(Vec::new());
    }
    Ok(on_disk.differences(&Installed::from(skill.clone()).manifest(call)?.report.files))
}
