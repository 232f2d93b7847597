//! Listing installed skills, and reading one.

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_shared::{EntryPath, Result};

use super::lookup::{self, Installed, Skill};
use super::read::{Contents, DESCRIPTION_CHARS, FILES_A_PAGE, TextPage, manifest_path};
use crate::call::{Call, Caller};
use crate::sandbox::Environment;

/// What a model gets of a list at once.
const SKILLS_A_PAGE: usize = 100;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Listing {
    pub skills: Vec<Skill>,
    pub total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
}

/// The skills from `offset` on: all for a person, a page for a model.
pub fn list(call: &Call, offset: usize) -> Result<Listing> {
    let all = lookup::all(call)?;
    let shadowed: Vec<_> = (0..all.len()).map(|at| at > 0 && all[at - 1].key().name == all[at].key().name).collect();
    let (total, page) = (all.len(), if call.caller == Caller::Model { SKILLS_A_PAGE } else { usize::MAX });
    let view = |(skill, shadowed): (Installed, bool)| {
        let mut skill = Skill { shadowed, ..skill.view(call) };
        if call.caller == Caller::Model {
            skill.description = skillhost_shared::text::shorten(&skill.description, DESCRIPTION_CHARS).into_owned();
        }
        skill
    };
    let skills = all.into_iter().zip(shadowed).skip(offset).take(page).map(view).collect();
    Ok(Listing { skills, total, next_offset: Some(offset.saturating_add(page)).filter(|next| *next < total) })
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Description {
    pub skill: Skill,
    /// Left out when one file was asked for.
    #[serde(flatten)]
    pub contents: Option<Contents>,
    /// The packages that were installed for its runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<Environment>,
    pub file: TextPage,
}

/// A skill with its file list and `SKILL.md`, or a page of the file at `path`. The text is checked
/// against the hash that was approved.
pub fn describe(call: &Call, name: &str, path: Option<EntryPath>, offset: u64) -> Result<Description> {
    let skill = lookup::find(call, name)?;
    if call.caller == Caller::Model {
        skill.require_usable(call)?;
    }
    let report = skill.manifest(call)?.report;
    let whole = path.is_none() && offset == 0;
    let path = path.map_or_else(|| manifest_path(&report.files), Ok)?;
    let content = super::read::read_installed(&skill, &report.files, &path)?;
    let file = TextPage::cut(path, &content, offset, &call.core.settings.limits)?;
    let contents = whole.then(|| match call.caller {
        Caller::Person => Contents::whole(report),
        Caller::Model => Contents::part(report, 0..FILES_A_PAGE),
    });
    let id = skill.id().clone();
    let dependencies = call.core.registry.call(move |registry| registry.dependencies(&id))?.filter(|_| whole);
    Ok(Description {
        contents,
        dependencies: dependencies.map(|installed| installed.environment),
        skill: skill.view(call),
        file,
    })
}
