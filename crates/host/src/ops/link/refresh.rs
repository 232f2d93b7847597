//! Bringing every linked agent's folder in line with the registry.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::json;
use skillhost_shared::{IoContext, Result, SkillFile};

use super::{copy, enabled_in};
use crate::actors::ActorName;
use crate::call::Call;
use crate::files::Locked;
use crate::ops::lookup::Installed;
use crate::ops::read::read_installed;
use crate::registry::{CopyRecord, open_lock};

/// One copy that has to change.
struct Job {
    path: PathBuf,
    /// What skillhost wrote there.
    old: Vec<SkillFile>,
    /// What belongs there, if anything does.
    new: Option<(Installed, Vec<SkillFile>)>,
}

impl Job {
    fn new_files(&self) -> &[SkillFile] {
        self.new.as_ref().map_or(&[], |(_, files)| files)
    }
}

/// The change that led here stands whatever happens, so trouble comes back as warnings.
pub fn refresh_copies(call: &Call) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Err(cause) = refresh(call, &mut warnings) {
        warnings.push(format!(
            "The linked agents' copies were not brought up to date: {cause}. Run `skillhost link AGENT` again."
        ));
    }
    warnings
}

fn refresh(call: &Call, warnings: &mut Vec<String>) -> Result<()> {
    let registry = &call.core.registry;
    if registry.call(|registry| Ok(registry.links()?.is_empty() && registry.copies()?.is_empty()))? {
        return Ok(());
    }
    let _turn =
        Locked::exclusive(open_lock(&call.core.settings.places, "copies")?).doing("lock the linked agents' copies")?;
    let jobs = jobs(call, warnings)?;
    if jobs.is_empty() {
        return Ok(());
    }
    let details =
        jobs.iter().map(|job| json!({ "path": job.path, "digest": job.new.as_ref().map(|(skill, _)| skill.digest()) }));
    // Taking copies away follows a disable, which must work even when nothing can be recorded.
    call.audit_each(ActorName::Registry, "copy", details.collect())
        .or_else(|cause| if jobs.iter().all(|job| job.new.is_none()) { Ok(()) } else { Err(cause) })?;
    // Noting both sets of files first lets a later pass finish what a crash interrupts.
    let claims: Vec<_> = jobs
        .iter()
        .map(|job| CopyRecord { path: job.path.clone(), digest: None, files: [&job.old, job.new_files()].concat() })
        .collect();
    registry.call(move |registry| registry.record_copies(&claims, &[]))?;

    let (mut done, mut gone) = (Vec::new(), Vec::new());
    for job in &jobs {
        let changed = copy::remove(&job.path, &job.old).and_then(|()| match &job.new {
            Some((skill, files)) => copy::write(&job.path, files, &|path| read_installed(skill, files, path)),
            None => Ok(()),
        });
        match (changed, &job.new) {
            (Err(cause), _) => warnings.push(format!("The copy in {} is incomplete: {cause}.", job.path.display())),
            (Ok(()), None) if !exists(&job.path) => gone.push(job.path.clone()),
            (Ok(()), new) => done.push(CopyRecord {
                path: job.path.clone(),
                digest: new.as_ref().map(|(skill, _)| skill.digest()),
                files: job.new_files().to_vec(),
            }),
        }
    }
    registry.call(move |registry| registry.record_copies(&done, &gone))
}

/// The copies that differ from the registry, less those that somebody else's files stand in the way of.
fn jobs(call: &Call, warnings: &mut Vec<String>) -> Result<Vec<Job>> {
    let (links, copies) = call.core.registry.call(|registry| Ok((registry.links()?, registry.copies()?)))?;
    let mut wanted = BTreeMap::new();
    // A project that has been deleted must not come back as a folder of copies.
    for link in links.iter().filter(|link| link.project.as_deref().is_none_or(exists)) {
        let skills = enabled_in(call, link.project.clone())?;
        wanted.extend(
            skills.into_iter().map(|skill| (link.folder.join(skill.key.name.as_str()), Installed::from(skill))),
        );
    }
    let mut jobs = Vec::new();
    for path in wanted.keys().chain(copies.keys()).cloned().collect::<BTreeSet<_>>() {
        let (skill, recorded) = (wanted.remove(&path), copies.get(&path));
        if skill.as_ref().is_some_and(|skill| recorded == Some(&Some(skill.digest()))) && exists(&path) {
            continue;
        }
        // Its project may only be out of reach, as on a disk that is not mounted, so the record stays.
        if skill.is_none() && !path.parent().is_some_and(exists) {
            continue;
        }
        if recorded.is_none() && exists(&path) {
            warnings.push(format!("{} was not made by skillhost, so it is left as it is.", path.display()));
            continue;
        }
        let key = path.clone();
        let old = call.core.registry.call(move |registry| registry.copied_files(&key))?;
        let new = skill.map(|skill| skill.manifest(call).map(|manifest| (skill, manifest.report.files))).transpose()?;
        let job = Job { path, old, new };
        match copy::obstacle(&job.path, &job.old, job.new_files()) {
            Err(cause) => warnings.push(format!("The copy in {} is left as it is: {cause}.", job.path.display())),
            Ok(Some(file)) => warnings.push(format!(
                "{file} in {} is not as skillhost wrote it, so that copy is left as it is and the agent still has it. Delete the folder to end that.",
                job.path.display()
            )),
            Ok(None) if job.old.is_empty() && job.new.is_none() && exists(&job.path) => {}
            Ok(None) => jobs.push(job),
        }
    }
    Ok(jobs)
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
