//! Finding an installed skill, and deciding whether a call may use it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_model::codes::Code;
use skillhost_model::ids::SkillId;
use skillhost_shared::{Digest, Error, Result, SkillName};
use skillhost_store::registry::{
    External, Managed, Manifest, NameOrId, Provenance, Revision, Runnable, Scope, SkillKey,
};

use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::caller::Caller;
use crate::gate;
use crate::wording::Hint;

/// A skill of either kind.
#[derive(Debug, Clone)]
pub enum Installed {
    /// A skill in the store.
    Managed(Box<Managed>),
    /// A skill in somebody else's folder.
    External(External),
}

/// A skill, as every interface reports it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Skill {
    /// The skill's id, which all its versions share.
    pub id: SkillId,
    /// The skill's name.
    pub name: SkillName,
    /// The skill's description. A model gets it only for a skill that it may use.
    pub description: String,
    /// Whether the skill is the user's or the project's.
    pub scope: Scope,
    /// Whether the skill is in the store, and not external.
    pub managed: bool,
    /// Whether the skill is enabled.
    pub enabled: bool,
    /// The digest of the skill's files.
    pub digest: Digest,
    /// The skill's folder.
    pub path: PathBuf,
    /// Where the skill came from.
    pub source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<Provenance>,
    /// Whether another skill wins this name, so that this one goes by its id.
    #[serde(skip_serializing_if = "std::ops::Not::not", default)]
    pub shadowed: bool,
}

macro_rules! either {
    ($skill:expr, $each:ident => $value:expr) => {
        match $skill {
            Installed::Managed($each) => $value,
            Installed::External($each) => $value,
        }
    };
}

impl From<Managed> for Installed {
    fn from(skill: Managed) -> Self {
        Self::Managed(Box::new(skill))
    }
}

impl Installed {
    /// The id, which lasts through its versions.
    pub fn id(&self) -> &SkillId {
        either!(self, skill => &skill.id)
    }

    /// The skill's name and scope.
    pub fn key(&self) -> &SkillKey {
        either!(self, skill => &skill.key)
    }

    /// The skill's folder.
    pub fn path(&self) -> &Path {
        either!(self, skill => &skill.path)
    }

    pub(crate) fn enabled_at(&self) -> Option<Revision> {
        either!(self, skill => skill.enabled_at)
    }

    /// The digest of the skill's files.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Managed(skill) => skill.version.digest,
            Self::External(skill) => skill.digest,
        }
    }

    /// The skill's files and findings, as the registry recorded them.
    pub fn manifest(&self, call: &Call) -> Result<Manifest> {
        call.registry().call(|reply| match self {
            Self::Managed(skill) => RegistryMessage::Manifest(skill.version.id.clone(), reply),
            Self::External(skill) => RegistryMessage::ExternalManifest(skill.path.clone(), reply),
        })
    }

    /// Whether the skill is enabled for the call's task, and the policy allows it.
    pub fn is_usable(&self, call: &Call) -> bool {
        self.is_in_task(call)
            && gate::violations(call, &gate::Claim::Use(self.clone()))
                .is_ok_and(|found| found.is_empty())
    }

    /// Whether the skill is enabled, and was enabled in this version when the call's task began.
    fn is_in_task(&self, call: &Call) -> bool {
        self.enabled_at()
            .is_some_and(|since| call.task.snapshot.is_none_or(|snapshot| since <= snapshot))
    }

    /// Fails unless the skill is enabled for the call's task.
    pub fn require_usable(&self, call: &Call) -> Result<()> {
        let name = &self.key().name;
        match self.enabled_at() {
            _ if self.is_in_task(call) => Ok(()),
            None => Err(Error::new(
                Code::SkillDisabled,
                format!("{name} is disabled"),
                format!("Only a person can enable it: skillhost enable {name}"),
            )),
            Some(_) => Err(Error::new(
                Code::SkillNotInTask,
                format!("{name} was enabled or changed after this task began"),
                call.hint(Hint::BeginNewTask),
            )),
        }
    }

    /// The skill if skillhost manages it, or else an error that names `verb`.
    pub(crate) fn into_managed(self, verb: &str) -> Result<Managed> {
        match self {
            Self::Managed(skill) => Ok(*skill),
            Self::External(skill) => Err(Error::new(
                Code::SkillExternal,
                format!(
                    "{} is an external skill in {}, which skillhost does not {verb}",
                    skill.key.name,
                    skill.path.display()
                ),
                "To manage a copy of it, a person can give that folder to `skillhost install`.",
            )),
        }
    }

    /// The skill as the caller may see it.
    pub fn view(self, call: &Call) -> Skill {
        let readable = call.caller == Caller::Person || self.is_usable(call);
        let enabled = self.enabled_at().is_some();
        let digest = self.digest();
        let scope = self.key().scope();
        let (id, key, path, description, origin) = match self {
            Self::Managed(skill) => (
                skill.id,
                skill.key,
                skill.path,
                skill.version.description,
                Some(skill.version.provenance),
            ),
            Self::External(skill) => (skill.id, skill.key, skill.path, skill.description, None),
        };
        let source = origin.as_ref().map_or_else(
            || "external".to_owned(),
            |provenance| provenance.origin.to_string(),
        );
        let description = if readable { description } else { String::new() };
        Skill {
            id,
            name: key.name,
            description,
            scope,
            managed: origin.is_some(),
            enabled,
            digest,
            path,
            source,
            origin,
            shadowed: false,
        }
    }
}

/// Every skill that is visible here, by name. Of those that share a name, the one that wins it is first:
/// a managed skill before any external one, and a project's before the user's.
pub fn all(call: &Call) -> Result<Vec<Installed>> {
    with_externals(call, super::external::discover(call)?.skills)
}

/// The skills that win their names and that the call may use, by name.
pub fn usable(call: &Call) -> Result<Vec<Installed>> {
    let mut skills = all(call)?;
    skills.dedup_by(|later, first| later.key().name == first.key().name);
    skills.retain(|skill| skill.is_usable(call));
    Ok(skills)
}

/// Like [`all`], for `externals` that have been discovered.
pub(crate) fn with_externals(call: &Call, externals: Vec<External>) -> Result<Vec<Installed>> {
    let managed = call.registry().call(RegistryMessage::Visible)?;
    let mut skills: Vec<_> = managed.into_iter().map(Installed::from).collect();
    skills.extend(externals.into_iter().map(Installed::External));
    skills.sort_by(|left, right| left.key().name.cmp(&right.key().name));
    Ok(skills)
}

/// The skill with this name or id.
pub fn find(call: &Call, wanted: &str) -> Result<Installed> {
    Ok(Finder::new(call).candidates(wanted)?.remove(0))
}

/// The managed skill with this name or id, with all that a run needs to know.
pub(crate) fn runnable(call: &Call, typed: &str) -> Result<Runnable> {
    let wanted: NameOrId = typed.parse()?;
    loop {
        if let Some(found) = call
            .registry()
            .call(|reply| RegistryMessage::Runnable(wanted.clone(), reply))?
        {
            return Ok(found);
        }
        // This fails with the reason, unless the skill has just been installed.
        find(call, typed)?.into_managed("run")?;
    }
}

/// Each of the skills once. One unknown name refuses all.
pub fn find_each(call: &Call, wanted: &[String]) -> Result<Vec<Installed>> {
    Finder::new(call).each(wanted, |candidates| {
        Ok(candidates.into_iter().take(1).collect())
    })
}

/// Looks up names, searching the external folders at most once.
pub struct Finder<'a> {
    call: &'a Call,
    externals: Option<Vec<External>>,
}

impl<'a> Finder<'a> {
    /// A finder that has read nothing yet.
    pub fn new(call: &'a Call) -> Self {
        Self {
            call,
            externals: None,
        }
    }

    /// The managed skills that answer to `wanted` or, if none does, the external ones. The winner is first.
    fn candidates(&mut self, wanted: &str) -> Result<Vec<Installed>> {
        let sought: NameOrId = wanted.parse()?;
        let managed = self
            .call
            .registry()
            .call(|reply| RegistryMessage::Find(sought.clone(), reply))?;
        if !managed.is_empty() {
            return Ok(managed.into_iter().map(Installed::from).collect());
        }
        let externals = self.externals.take().map_or_else(
            || super::external::discover(self.call).map(|found| found.skills),
            Ok,
        )?;
        let fitting = self
            .externals
            .insert(externals)
            .iter()
            .filter(|skill| sought.matches(&skill.id, &skill.key.name));
        Some(
            fitting
                .cloned()
                .map(Installed::External)
                .collect::<Vec<_>>(),
        )
        .filter(|found| !found.is_empty())
        .ok_or_else(|| {
            Error::new(
                Code::SkillNotFound,
                format!("no skill called {wanted} is installed"),
                self.call.hint(Hint::ListSkills),
            )
        })
    }

    /// What `choose` makes of the candidates for each name, each skill once.
    pub fn each(
        mut self,
        wanted: &[String],
        mut choose: impl FnMut(Vec<Installed>) -> Result<Vec<Installed>>,
    ) -> Result<Vec<Installed>> {
        let mut seen = std::collections::HashSet::new();
        let mut skills = Vec::new();
        for wanted in wanted {
            skills.extend(
                choose(self.candidates(wanted)?)?
                    .into_iter()
                    .filter(|skill| seen.insert(skill.id().clone())),
            );
        }
        Ok(skills)
    }
}

/// The named skills, which must be skillhost's own to `verb`; without a name, every managed one.
pub fn managed(call: &Call, names: &[String], verb: &str) -> Result<Vec<Managed>> {
    match names {
        [] => call.registry().call(RegistryMessage::Visible),
        _ => find_each(call, names)?
            .into_iter()
            .map(|skill| skill.into_managed(verb))
            .collect(),
    }
}

/// The managed skill with this id as it is now, if it is still there.
pub(crate) fn reload(call: &Call, id: &SkillId) -> Result<Option<Managed>> {
    let mut found = call
        .registry()
        .call(|reply| RegistryMessage::ByIds(vec![id.clone()], reply))?;
    Ok(found.pop().flatten().map(|(skill, _)| skill))
}
