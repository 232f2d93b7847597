//! Bringing every linked agent's folder in line with the registry.

use serde_json::json;
use skillhost_shared::{Digest, IoContext, Result, SkillFile};

use super::exists;
use super::plan::{Job, jobs};
use crate::actors::ActorName;
use crate::call::Call;
use crate::files::Locked;
use crate::ops::lookup::Installed;
use crate::ops::read::read_installed;
use crate::parallel::{map_in_parallel, usable_cores};
use crate::registry::{CopyRecord, open_lock};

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
    let details = jobs.iter().map(|job| json!({ "path": job.copy.path, "digest": job.digest() }));
    // Taking copies away follows a disable, which must work even when nothing can be recorded.
    call.audit_each(ActorName::Registry, "copy", details.collect())
        .or_else(|cause| if jobs.iter().all(|job| job.skill.is_none()) { Ok(()) } else { Err(cause) })?;
    // Noting both sets of files first lets a later pass finish what a crash interrupts.
    let claims: Vec<_> =
        jobs.iter().map(|job| job.record(None, [&job.old_files[..], &job.new_files].concat())).collect();
    registry.call(move |registry| registry.record_copies(&claims, &[]))?;

    let (mut done, mut gone) = (Vec::new(), Vec::new());
    for (job, result) in jobs.iter().zip(map_in_parallel(&jobs, usable_cores(), |job| Ok(job.carry_out()))?) {
        let path = &job.copy.path;
        match result {
            Err(cause) => warnings.push(format!("The copy in {} is incomplete: {cause}.", path.display())),
            Ok(()) if job.skill.is_none() && !exists(path) => gone.push(path.clone()),
            Ok(()) => done.push(job.record(job.digest(), job.new_files.clone())),
        }
    }
    registry.call(move |registry| registry.record_copies(&done, &gone))
}

impl Job {
    fn digest(&self) -> Option<Digest> {
        self.skill.as_ref().map(Installed::digest)
    }

    fn record(&self, digest: Option<Digest>, files: Vec<SkillFile>) -> CopyRecord {
        CopyRecord { path: self.copy.path.clone(), digest, files }
    }

    fn carry_out(&self) -> Result<()> {
        self.copy.remove(&self.old_files)?;
        let Some(skill) = &self.skill else { return Ok(()) };
        self.copy.write(&self.new_files, &|path| read_installed(skill, &self.new_files, path))
    }
}
