//! Checking that the store holds exactly what was approved.

use std::path::PathBuf;

use serde::Serialize;
use skillhost_shared::{Error, Result, SkillName};

use super::lookup::{self, Installed};
use crate::call::Call;
use crate::card::count;
use crate::codes::Code;
use crate::registry::{Difference, Managed, OnDisk, Scope};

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

/// Hashes every file of the named skills, or of all managed ones. It changes nothing.
pub fn verify(call: &Call, names: &[String]) -> Result<Verified> {
    let skills = lookup::managed(call, names, "verify")?;
    let judge = |skill: Managed| {
        let differences = local_edits(call, &skill, &OnDisk::scan(&skill.path)?)?;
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
            "A changed file is neither run nor shown to a model. Install the skill again with --replace.",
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
