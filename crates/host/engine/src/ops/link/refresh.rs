//! Bringing every linked agent's folder in line with the registry.

use std::collections::HashMap;
use std::io::Write;
use std::sync::OnceLock;

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::durable::{NewFolder, write_folders};
use skillhost_model::files::Locked;
use skillhost_model::parallel::{in_parallel, usable_cores};
use skillhost_shared::{Digest, Error, IoContext, Result, SkillFile};
use skillhost_store::registry::{CopyRecord, open_lock};

use super::exists;
use super::folder::AgentFolder;
use super::plan::{Job, jobs};
use crate::call::Call;
use crate::gate::{self, Writing};
use crate::ops::lookup::Installed;
use crate::ops::read::read_installed;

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
    let registry = call.registry();
    if registry
        .call(|registry| Ok(registry.links()?.is_empty() && registry.copies()?.is_empty()))?
    {
        return Ok(());
    }
    let _turn = Locked::exclusive(open_lock(call.places(), "copies")?)
        .doing("lock the linked agents' copies")?;
    let jobs = jobs(call, warnings)?;
    if jobs.is_empty() {
        return Ok(());
    }
    let details = jobs
        .iter()
        .map(|job| json!({ "path": job.copy.path, "digest": job.digest() }));
    // Taking copies away follows a disable, which must work even when nothing can be recorded.
    call.audit_each(ActorName::Registry, "copy", details.collect())
        .or_else(|cause| {
            if jobs.iter().all(|job| job.skill.is_none()) {
                Ok(())
            } else {
                Err(cause)
            }
        })?;
    // Noting both sets of files first lets a later pass finish what a crash interrupts.
    let claims: Vec<_> = jobs
        .iter()
        .map(|job| job.record(None, [&job.old_files[..], &job.new_files].concat()))
        .collect();
    registry.call(move |registry| registry.record_copies(&claims, &[]))?;

    let mut by_folder: HashMap<_, Vec<_>> = HashMap::new();
    let attempts: Vec<_> = jobs
        .iter()
        .map(|job| Attempt {
            job,
            failure: OnceLock::new(),
        })
        .collect();
    attempts.iter().for_each(|attempt| {
        by_folder
            .entry(&attempt.job.copy.folder.path)
            .or_default()
            .push(attempt)
    });
    gate::mirroring_registry().write(|writing| {
        by_folder.values().try_for_each(|attempts| {
            carry_out(call, writing, &attempts[0].job.copy.folder, attempts)
        })
    })?;

    let (mut done, mut gone) = (Vec::new(), Vec::new());
    for Attempt { job, failure } in attempts {
        let path = &job.copy.path;
        match failure.into_inner() {
            Some(cause) => warnings.push(format!(
                "The copy in {} is incomplete: {cause}.",
                path.display()
            )),
            None if job.skill.is_none() && !exists(path) => gone.push(path.clone()),
            None => done.push(job.record(job.digest(), job.new_files.clone())),
        }
    }
    registry.call(move |registry| registry.record_copies(&done, &gone))
}

/// A job, and the first thing that went wrong with it.
struct Attempt<'a> {
    job: &'a Job,
    failure: OnceLock<Error>,
}

impl Attempt<'_> {
    fn note(&self, result: Result<()>) {
        let _ = result.map_err(|cause| self.failure.set(cause));
    }
}

/// New files are flushed together before any takes its place, so a power cut leaves none there that is not whole.
fn carry_out(
    call: &Call,
    writing: &Writing,
    folder: &AgentFolder,
    attempts: &[&Attempt<'_>],
) -> Result<()> {
    let incoming: Vec<_> = attempts
        .iter()
        .filter_map(|attempt| Some((*attempt, attempt.job.skill.as_ref()?)))
        .collect();
    if let Err(cause) = write_aside(call, writing, folder, &incoming) {
        incoming
            .iter()
            .for_each(|(attempt, _)| attempt.note(Err(cause.clone())));
    }
    in_parallel(attempts, usable_cores(), |attempt| {
        let job = attempt.job;
        // An old copy stays if its successor could not be written.
        if attempt.failure.get().is_none() {
            attempt.note(job.copy.remove(writing, &job.old_files));
        }
        if job.skill.is_some() && attempt.failure.get().is_none() {
            attempt.note(job.copy.move_in(writing, &job.new_files));
        }
        Ok(())
    })?;
    let settled = folder.clear_room(writing).and(folder.flush());
    attempts
        .iter()
        .for_each(|attempt| attempt.note(settled.clone()));
    Ok(())
}

fn write_aside(
    call: &Call,
    writing: &Writing,
    folder: &AgentFolder,
    incoming: &[(&Attempt<'_>, &Installed)],
) -> Result<()> {
    if incoming.is_empty() {
        return Ok(());
    }
    let room = folder.make_room(writing)?;
    let new = incoming.iter().map(|&(attempt, skill)| {
        let Job {
            copy, new_files, ..
        } = attempt.job;
        let fill = Box::new(move |file: &SkillFile, mut to: &std::fs::File| {
            let content = read_installed(call, skill, new_files, &file.path);
            attempt.note(content.and_then(|content| {
                to.write_all(&content)
                    .at("write", copy.path.join(&file.path))
            }));
            Ok(())
        });
        NewFolder {
            path: room.join(copy.name()),
            files: new_files,
            fill,
        }
    });
    write_folders(&new.collect::<Vec<_>>())?.flush()
}

impl Job {
    fn digest(&self) -> Option<Digest> {
        self.skill.as_ref().map(Installed::digest)
    }

    fn record(&self, digest: Option<Digest>, files: Vec<SkillFile>) -> CopyRecord {
        CopyRecord {
            path: self.copy.path.clone(),
            digest,
            files,
        }
    }
}
