//! What the registry knows of a skill.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_shared::{Digest, Result, SkillName, SkillRoot};

use crate::ids::{SkillId, VersionId};
use crate::package::{GivenDescription, ReviewedSkill, SkillReport};
use crate::sandbox::Environment;
use crate::settings::Places;
use crate::source::Origin;

/// A count of the times that any skill became usable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Revision(pub(super) u64);

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    Project,
    #[default]
    User,
}

impl Scope {
    /// The scope that a `--project` flag chooses.
    pub fn project_if(flag: bool) -> Self {
        if flag { Self::Project } else { Self::User }
    }

    /// The project that this scope stands for here.
    pub fn project(self, places: &Places) -> Result<Option<PathBuf>> {
        (self == Self::Project)
            .then(|| places.require_project().map(Path::to_owned))
            .transpose()
    }
}

/// A name in a scope. At most one managed skill has it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct SkillKey {
    pub name: SkillName,
    pub project: Option<PathBuf>,
}

impl SkillKey {
    pub fn scope(&self) -> Scope {
        Scope::project_if(self.project.is_some())
    }

    pub(super) fn project_column(&self) -> &str {
        project_column(self.project.as_deref())
    }
}

pub(super) fn project_column(project: Option<&Path>) -> &str {
    project.and_then(Path::to_str).unwrap_or_default()
}

/// Where a version came from: a package, and a folder in it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Provenance {
    #[serde(flatten)]
    pub origin: Origin,
    /// The skill's folder, without the archive's wrapper, whose name changes from one version to the next.
    pub root: SkillRoot,
    /// What a person wrote for a skill that has no description. It stands in until a version has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub given_description: Option<GivenDescription>,
}

impl Provenance {
    pub fn same_source(&self, other: &Self) -> bool {
        self.origin.same_source(&other.origin) && self.root == other.root
    }
}

/// One version in the store.
#[derive(Debug, Clone)]
pub struct Version {
    pub id: VersionId,
    pub digest: Digest,
    pub description: String,
    pub provenance: Provenance,
    pub installed_at: Timestamp,
}

/// Every file of a version, and what the review found.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub report: SkillReport,
    pub frontmatter_json: Option<String>,
}

impl From<&ReviewedSkill> for Manifest {
    fn from(skill: &ReviewedSkill) -> Self {
        Self {
            report: SkillReport::clone(skill),
            frontmatter_json: skill.frontmatter_json().map(str::to_owned),
        }
    }
}

/// A skill's installed packages, which have a folder in the store as a version does.
#[derive(Debug, Clone)]
pub struct Dependencies {
    pub id: VersionId,
    pub environment: Environment,
}

/// A skill in the store.
#[derive(Debug, Clone)]
pub struct Managed {
    pub id: SkillId,
    pub key: SkillKey,
    pub version: Version,
    pub previous: Option<VersionId>,
    pub enabled_at: Option<Revision>,
    /// The folder of its current version.
    pub path: PathBuf,
}

/// A skill in somebody else's folder.
#[derive(Debug, Clone)]
pub struct External {
    pub id: SkillId,
    pub key: SkillKey,
    pub digest: Digest,
    pub description: String,
    pub enabled_at: Option<Revision>,
    pub path: PathBuf,
}
