//! Which copies differ from the registry, and may be changed. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::{Result, SkillFile};
use skillhost_store::registry::{Managed, Registry};

use super::copy::SkillCopy;
use super::folder::AgentFolder;
use super::{enabled_in, exists};
use crate::call::Call;
use crate::ops::lookup::Installed;

/// One copy that has to change.
pub struct Job {
    pub copy: SkillCopy,
    /// What skillhost wrote there.
    pub old_files: Vec<SkillFile>,
    /// The skill that belongs there, if one does.
    pub skill: Option<Installed>,
    pub new_files: Vec<SkillFile>,
}

/// The copies that differ from the registry, less those that somebody else's files stand in the way of.
pub fn jobs(call: &Call, warnings: &mut Vec<String>) -> Result<Vec<Job>> {
    let mut folders: HashMap<PathBuf, Result<AgentFolder>> = HashMap::new();
    let mut reachable = Vec::new();
    for (path, skill) in differing(call, warnings)? {
        if skill
            .as_ref()
            .is_some_and(|skill| skill.version.provenance.given_description.is_some())
        {
            warnings.push(format!(
                "{} has no description of its own, so the agent may not load it.",
                path.display()
            ));
        }
        let parent = path.parent().unwrap_or(&path);
        match folders
            .entry(parent.to_owned())
            .or_insert_with(|| AgentFolder::find(parent))
        {
            Ok(folder) => reachable.push((
                SkillCopy {
                    folder: folder.clone(),
                    path,
                },
                skill,
            )),
            Err(cause) => warnings.push(left_as_it_is(&path, cause)),
        }
    }
    let mut jobs: Vec<_> = call.registry().call(move |registry| {
        registry.at_once(|registry| {
            reachable
                .into_iter()
                .map(|(copy, skill)| Job::new(registry, copy, skill))
                .collect()
        })
    })?;
    // A folder that holds only what others added stays on record, so that the skill can come back to it.
    jobs.retain(|job| job.skill.is_some() || !job.old_files.is_empty() || !exists(&job.copy.path));

    let hindrances = map_in_parallel(&jobs, usable_cores(), |job| Ok(job.hindrance()))?;
    let free = jobs
        .into_iter()
        .zip(&hindrances)
        .filter(|(_, hindrance)| hindrance.is_none());
    let free = free.map(|(job, _)| job).collect();
    warnings.extend(hindrances.into_iter().flatten());
    Ok(free)
}

/// Each path that is not as the registry has it, with the skill that belongs there.
fn differing(call: &Call, warnings: &mut Vec<String>) -> Result<Vec<(PathBuf, Option<Managed>)>> {
    let (links, copies) = call
        .registry()
        .call(|registry| Ok((registry.links()?, registry.copies()?)))?;
    let mut wanted = BTreeMap::new();
    // A project that has been deleted must not come back as a folder of copies.
    for link in links
        .iter()
        .filter(|link| link.project.as_deref().is_none_or(exists))
    {
        let skills = enabled_in(call, link.project.clone())?;
        wanted.extend(
            skills
                .into_iter()
                .map(|skill| (link.folder.join(skill.key.name.as_str()), skill)),
        );
    }
    let mut differing = Vec::new();
    for path in wanted
        .keys()
        .chain(copies.keys())
        .cloned()
        .collect::<BTreeSet<_>>()
    {
        match (wanted.remove(&path), copies.get(&path)) {
            (Some(skill), Some(Some(whole))) if *whole == skill.version.digest && exists(&path) => {
            }
            // Its project may only be out of reach, as on a disk that is not mounted, so the record stays.
            (None, _) if !path.parent().is_some_and(exists) => {}
            (_, None) if exists(&path) => {
                warnings.push(format!(
                    "{} was not made by skillhost, so it is left as it is.",
                    path.display()
                ));
            }
            (skill, _) => differing.push((path, skill)),
        }
    }
    Ok(differing)
}

impl Job {
    fn new(registry: &mut Registry, copy: SkillCopy, skill: Option<Managed>) -> Result<Self> {
        let manifest = skill
            .as_ref()
            .map(|skill| registry.manifest(&skill.version.id))
            .transpose()?;
        let new_files = manifest
            .map(|manifest| manifest.report.files)
            .unwrap_or_default();
        Ok(Self {
            old_files: registry.copied_files(&copy.path)?,
            copy,
            skill: skill.map(Installed::from),
            new_files,
        })
    }

    /// Why the copy must stay as it is, if it must.
    fn hindrance(&self) -> Option<String> {
        let path = &self.copy.path;
        Some(
            match self
                .copy
                .obstacle(&self.old_files, &self.new_files)
                .transpose()?
            {
                Err(cause) => left_as_it_is(path, &cause),
                Ok(file) => format!(
                    "{file} in {} is not as skillhost wrote it, so that copy is left as it is and the agent still has it. \
                 Delete the folder to end that.",
                    path.display()
                ),
            },
        )
    }
}

fn left_as_it_is(path: &Path, cause: &skillhost_shared::Error) -> String {
    format!("The copy in {} is left as it is: {cause}.", path.display())
}
