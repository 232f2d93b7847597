//! Reading the external skills that have changed, and remembering what they hold.

use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::Path;

use skillhost_shared::protocol::unpack::rules::is_left_out;
use skillhost_shared::worker::WorkerCode;
use skillhost_shared::{CommonCode, Digest, Error, Hasher, Result, SkillRoot};

use super::locate::locate;
use crate::call::Call;
use crate::files::walk;
use crate::ids::SkillId;
use crate::package::{Container, Job, PackageLimits};
use crate::registry::{External, ExternalReading, KnownExternal, Manifest, Registry, SkillKey};

/// Every external skill, the enabled ones first. A worker starts only for one that has changed.
pub fn discover(call: &Call) -> Result<Vec<External>> {
    let found = locate(call)?;
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let mut known = call.core.registry.call(Registry::known_externals)?;
    let (mut skills, mut readings) = (Vec::new(), Vec::new());
    for (path, project) in found {
        let Some(stamp) = stamp(&path, &call.core.settings.limits.package) else { continue };
        let current = match known.remove(&path) {
            Some(known) if known.stamp == stamp => known,
            before => {
                let Some(reading) = read(call, &path, stamp, before)? else { continue };
                readings.push_mut(reading).known.clone()
            }
        };
        let KnownExternal { id, name: Some(name), digest, description, enabled_at, .. } = current else { continue };
        skills.push(External { id, key: SkillKey { name, project }, digest, description, enabled_at, path });
    }
    if !readings.is_empty() {
        let vanished: Vec<_> = known.into_keys().filter(|path| !path.exists()).collect();
        if let Err(cause) = call.core.registry.call(move |registry| registry.remember_externals(&readings, &vanished)) {
            tracing::warn!("external skills will be read again next time: {cause}");
        }
    }
    skills.sort_by_key(|skill| skill.enabled_at.is_none());
    Ok(skills)
}

/// Changes whenever a file in the folder does, or the limits that judge it.
/// `None` if it cannot be read, or holds too many files.
fn stamp(folder: &Path, limits: &PackageLimits) -> Option<Digest> {
    let mut files = Vec::new();
    let mut note = |path: &Path, file: &std::fs::Metadata| {
        files.push((path.to_owned(), [file.ino() as i64, file.size() as i64, file.ctime(), file.ctime_nsec()]));
        if files.len() as u64 > limits.skill_files { Err(std::io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
    };
    walk(folder, &|name| !is_left_out(name), &mut note).ok()?;
    files.sort_unstable();
    let mut hasher = Hasher::default();
    hasher.update(serde_json::to_vec(limits).ok()?);
    for (path, numbers) in files {
        hasher.update([path.as_os_str().as_bytes(), b"\0"].concat());
        numbers.iter().for_each(|number| hasher.update(number.to_le_bytes()));
    }
    Some(hasher.finish())
}

/// `None` after a failure of this machine, which says nothing lasting about the skill.
fn read(call: &Call, path: &Path, stamp: Digest, before: Option<KnownExternal>) -> Result<Option<ExternalReading>> {
    let settings = &call.core.settings;
    let scratch = settings.places.scratch().unwrap_or_else(|_| std::env::temp_dir());
    let reviewed = call.unpacking(|worker| {
        Job::open(worker, &Container::open(path)?, &settings.limits.package, &scratch)?.extract(&[SkillRoot::TOP])
    });
    let skill = match reviewed {
        Ok(mut skills) => skills.pop().filter(|skill| skill.problem.is_none()),
        Err(error) if WorkerCode::covers(&error) || error.is(CommonCode::Cancelled) => return Err(error),
        Err(error) if is_passing(&error) => {
            tracing::warn!("the external skill in {} is left out: {error}", path.display());
            return Ok(None);
        }
        Err(_) => None,
    };
    let digest = skill.as_ref().and_then(|skill| skill.digest).unwrap_or(stamp);
    let manifest = skill.as_ref().map(Manifest::from);
    let known = KnownExternal {
        enabled_at: before.as_ref().filter(|before| before.digest == digest).and_then(|before| before.enabled_at),
        id: before.map_or_else(SkillId::random, |before| before.id),
        name: skill.as_ref().and_then(|skill| skill.name.clone()),
        description: skill.map(|skill| skill.description.clone()).unwrap_or_default(),
        stamp,
        digest,
    };
    Ok(Some(ExternalReading { path: path.to_owned(), known, manifest }))
}

fn is_passing(error: &Error) -> bool {
    [CommonCode::Io, CommonCode::DiskFull, CommonCode::PermissionDenied].into_iter().any(|code| error.is(code))
}
