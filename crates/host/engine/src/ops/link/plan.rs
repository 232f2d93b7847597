//! Which copies differ from the registry, and may be changed. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::{Error, Result, SkillFile};
use skillhost_store::registry::{Link, Managed, Registry};

use super::contents::{Contents, holds_a_skill};
use super::copy::SkillCopy;
use super::folder::AgentFolder;
use super::report::Report;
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
    /// What others wrote there that has to be set aside first.
    pub edits: Vec<PathBuf>,
}

/// A copy that may have to change, with all that the registry knows of it.
struct Suspect {
    copy: SkillCopy,
    /// `None` if skillhost has no record of it.
    recorded: Option<Vec<SkillFile>>,
    /// Whether it is on record as being the skill that belongs there.
    is_current: bool,
    skill: Option<Managed>,
    new_files: Vec<SkillFile>,
    previous_files: Vec<SkillFile>,
}

enum Verdict {
    Fine,
    /// Somebody else's folder has its place.
    Foreign,
    Change {
        old_files: Vec<SkillFile>,
        edits: Vec<PathBuf>,
    },
}

/// The copies that differ from the registry, less those that `report` is told cannot be changed.
pub fn jobs(call: &Call, links: &[Link], report: &mut Report<'_>) -> Result<Vec<Job>> {
    let suspects = suspects(call, links, report)?;
    let verdicts = map_in_parallel(&suspects, usable_cores(), |suspect| {
        Ok(suspect.examine(report.restores(&suspect.copy.path)))
    })?;
    let mut jobs = Vec::new();
    for (suspect, verdict) in suspects.into_iter().zip(verdicts) {
        let path = &suspect.copy.path;
        match verdict {
            Ok(Verdict::Fine) => {}
            Ok(Verdict::Foreign) => report.skipped(
                path,
                format!(
                    "{} was not made by skillhost, so it is left as it is. Move it away to get a copy there.",
                    path.display()
                ),
            ),
            Ok(Verdict::Change { old_files, edits }) => jobs.push(Job {
                copy: suspect.copy,
                old_files,
                skill: suspect.skill.map(Installed::from),
                new_files: suspect.new_files,
                edits,
            }),
            Err(cause) => report.failed(path, left_as_it_is(path, &cause)),
        }
    }
    Ok(jobs)
}

/// Each path at which one of `links` is to have a copy, with its skill.
pub fn wanted(call: &Call, links: &[Link]) -> Result<BTreeMap<PathBuf, Managed>> {
    let mut wanted = BTreeMap::new();
    for link in links {
        for skill in enabled_in(call, link.project.clone())? {
            wanted.insert(link.folder.join(skill.key.name.as_str()), skill);
        }
    }
    Ok(wanted)
}

/// Whether `skill` was installed from `path`. That folder is the person's original, whatever its bytes.
pub fn is_source(skill: &Managed, path: &Path) -> bool {
    let provenance = &skill.version.provenance;
    let package = Path::new(&provenance.origin.locator);
    package.starts_with(path) || package.join(provenance.root.as_str()) == path
}

fn suspects(call: &Call, links: &[Link], report: &mut Report<'_>) -> Result<Vec<Suspect>> {
    let (copies, missing) = call
        .registry()
        .call(|registry| Ok((registry.copies()?, registry.missing_projects()?)))?;
    // A missing project must not come back as a folder of copies, and what has taken its path is not ours.
    let (away, present): (Vec<_>, Vec<_>) = links.iter().cloned().partition(|link| {
        link.project
            .as_ref()
            .is_some_and(|project| missing.contains(project))
    });
    let mut wanted = wanted(call, &present)?;
    let paths: BTreeSet<_> = wanted.keys().chain(copies.keys()).cloned().collect();

    let mut folders: HashMap<PathBuf, Result<AgentFolder>> = HashMap::new();
    let mut doubtful = Vec::new();
    for path in paths {
        let skill = wanted.remove(&path);
        let parent = path.parent().unwrap_or(&path);
        let is_current = skill
            .as_ref()
            .is_some_and(|skill| copies.get(&path) == Some(&Some(skill.version.digest)));
        // Its disk may only be out of reach, so the record stays.
        let is_away = || !exists(parent) || away.iter().any(|link| link.folder == parent);
        if (skill.is_none() && is_away())
            || (is_current && !report.restores(&path) && exists(&path))
        {
            continue;
        }
        match folders
            .entry(parent.to_owned())
            .or_insert_with(|| AgentFolder::find(parent))
        {
            Ok(folder) => {
                let is_recorded = copies.contains_key(&path);
                doubtful.push((
                    SkillCopy {
                        folder: folder.clone(),
                        path,
                    },
                    skill,
                    is_recorded,
                    is_current,
                ));
            }
            Err(cause) => report.failed(&path, left_as_it_is(&path, cause)),
        }
    }
    let look_up = |registry: &mut Registry| {
        let mut suspects = Vec::new();
        for (copy, skill, is_recorded, is_current) in doubtful {
            let recorded = is_recorded
                .then(|| registry.copied_files(&copy.path))
                .transpose()?;
            let mut files_of = |version: Option<_>| -> Result<_> {
                let manifest = version.map(|id| registry.manifest(id)).transpose()?;
                Ok(manifest
                    .map(|manifest| manifest.report.files)
                    .unwrap_or_default())
            };
            let previous = skill.as_ref().and_then(|skill| skill.previous.as_ref());
            suspects.push(Suspect {
                new_files: files_of(skill.as_ref().map(|skill| &skill.version.id))?,
                previous_files: files_of(previous.filter(|_| !is_recorded))?,
                copy,
                recorded,
                is_current,
                skill,
            });
        }
        Ok(suspects)
    };
    call.registry()
        .call(move |registry| registry.at_once(look_up))
}

impl Suspect {
    fn examine(&self, restores: bool) -> Result<Verdict> {
        let path = &self.copy.path;
        let recorded = self.recorded.as_deref().unwrap_or_default();
        if !exists(path) {
            return Ok(Verdict::Change {
                old_files: recorded.to_vec(),
                edits: Vec::new(),
            });
        }
        // A folder that holds only what others added stays on record, so that the skill can come back to it.
        if recorded.is_empty() && self.skill.is_none() {
            return Ok(Verdict::Fine);
        }
        let contents = Contents::read(
            path,
            &[recorded, &self.new_files, &self.previous_files].concat(),
        )?;
        let is_source = self
            .skill
            .as_ref()
            .is_some_and(|skill| is_source(skill, path));
        let is_ours = !recorded.is_empty() || (self.recorded.is_some() && !holds_a_skill(path));
        let old_files = match is_ours {
            true => recorded,
            false if is_source => return Ok(Verdict::Fine),
            false if contents.has_bytes_of(&self.new_files) => &self.new_files,
            false if contents.has_bytes_of(&self.previous_files) => &self.previous_files,
            false => return Ok(Verdict::Foreign),
        };
        if self.is_current
            && contents.differences(&self.new_files).is_empty()
            && !contents.is_open_to_others(&self.new_files)
        {
            return Ok(Verdict::Fine);
        }
        Ok(Verdict::Change {
            edits: contents.edits(
                &[old_files, &self.new_files].concat(),
                restores && self.skill.is_some(),
            ),
            old_files: old_files.to_vec(),
        })
    }
}

fn left_as_it_is(path: &Path, cause: &Error) -> String {
    format!("The copy in {} is left as it is: {cause}.", path.display())
}
