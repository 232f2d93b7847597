//! Finding a skill by what a caller typed.

use std::str::FromStr;

use skillhost_model::ids::SkillId;
use skillhost_shared::{Error, Result, SkillFile, SkillName};

use super::{Dependencies, Managed, Registry, StandingApproval};

/// A skill's name, which counts as an id if it has the form of one.
#[derive(Clone)]
pub struct NameOrId {
    id: Option<SkillId>,
    name: SkillName,
}

impl FromStr for NameOrId {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        Ok(Self {
            id: typed.parse().ok(),
            name: typed.parse()?,
        })
    }
}

impl NameOrId {
    /// Whether the skill with this id and name is meant.
    pub fn matches(&self, id: &SkillId, name: &SkillName) -> bool {
        self.id.as_ref().map_or(self.name == *name, |own| own == id)
    }
}

/// A skill with all that a run needs to know, read at one moment.
pub struct Runnable {
    /// The skill.
    pub skill: Managed,
    /// The files of the skill's current version.
    pub files: Vec<SkillFile>,
    /// The standing approvals of the skill's scripts.
    pub standing: Vec<StandingApproval>,
    /// The skill's installed packages.
    pub dependencies: Option<Dependencies>,
}

impl Registry {
    /// The visible skills that `wanted` may mean, a project's first.
    pub fn find(&mut self, wanted: &NameOrId) -> Result<Vec<Managed>> {
        match &wanted.id {
            Some(id) => self.by_id(id).map(Vec::from_iter),
            None => self.named(std::slice::from_ref(&wanted.name)),
        }
    }

    /// The first skill of [`Self::find`], with its records.
    pub fn runnable(&mut self, wanted: &NameOrId) -> Result<Option<Runnable>> {
        self.at_once(|registry| {
            let Some(skill) = registry.find(wanted)?.into_iter().next() else {
                return Ok(None);
            };
            Ok(Some(Runnable {
                files: registry.manifest(&skill.version.id)?.report.files,
                standing: registry.standing(Some(&skill.id))?,
                dependencies: registry.dependencies(&skill.id)?,
                skill,
            }))
        })
    }
}
