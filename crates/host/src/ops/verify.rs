//! Checking that the store holds exactly what was approved.

use std::path::PathBuf;

use serde::Serialize;
use skillhost_shared::{Error, Result, SkillName};

use super::lookup::{self, Installed};
use crate::call::Call;
use crate::card::count;
use crate::codes::Code;
use crate::registry::{Difference, Managed, OnDisk, Scope, store_path};

#[derive(Debug, Serialize)]
pub struct Verified {
    pub skills: Vec<SkillVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

#[derive(Debug, Serialize)]
pub struct SkillVerdict {
    pub name: SkillName,
    pub scope: Scope,
    pub path: PathBuf,
    pub intact: bool,
    pub differences: Vec<Difference>,
}

/// Hashes every file and package of the named skills, or of all managed ones. It changes nothing.
pub fn verify(call: &Call, names: &[String]) -> Result<Verified> {
    let skills = lookup::managed(call, names, "verify")?;
    let judge = |skill: Managed| {
        let (mut differences, id) = (local_edits(call, &skill, &OnDisk::scan(&skill.path)?)?, skill.id.clone());
        if let Some(packages) = call.core.registry.call(move |registry| registry.dependencies(&id))? {
            let folder = store_path(&call.core.settings.places, &skill.key.name, &packages.id);
            if !OnDisk::scan_all(&folder)?.is(packages.environment.digest) {
                differences.push(Difference { path: folder.display().to_string(), change: "packages_changed" });
            }
        }
        Ok(SkillVerdict {
            scope: skill.key.scope(),
            name: skill.key.name,
            path: skill.path,
            intact: differences.is_empty(),
            differences,
        })
    };
    let skills = skills.into_iter().map(judge).collect::<Result<Vec<_>>>()?;
    let modified = skills.iter().filter(|skill| !skill.intact).count();
    let error = (modified > 0).then(|| {
        let message = format!("{} changed since being installed", count(modified, "skill"));
        Error::new(
            Code::SkillModified,
            message,
            "Install a skill again with --replace, and its packages with `skillhost deps`.",
        )
    });
    Ok(Verified { skills, error })
}

/// How `on_disk` differs from what was installed.
pub fn local_edits(call: &Call, skill: &Managed, on_disk: &OnDisk) -> Result<Vec<Difference>> {
    if on_disk.is(skill.version.digest) {
        return Ok(Vec::new());
    }
    Ok(on_disk.differences(&Installed::from(skill.clone()).manifest(call)?.report.files))
}
