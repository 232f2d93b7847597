//! Reading the external skills that have changed, and remembering what they hold.

use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::{Path, PathBuf};

use skillhost_model::files::walk;
use skillhost_model::ids::SkillId;
use skillhost_shared::protocol::unpack::rules::is_left_out;
use skillhost_shared::{CommonCode, Digest, Error, Hasher, Result};
use skillhost_sources::package::PackageLimits;
use skillhost_store::registry::{External, ExternalReading, KnownExternal, Manifest, SkillKey};

use super::locate::locate;
use super::review::review_each;
use crate::actors::RegistryMessage;
use crate::call::Call;

/// Raised when the review learns new findings, so that unchanged skills are read again.
const REVIEW_VERSION: u32 = 2;

/// Every external skill, the enabled ones first. Workers start only for those that have changed.
pub fn discover(call: &Call) -> Result<Vec<External>> {
    let found = locate(call)?;
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let mut known = call.registry().call(RegistryMessage::KnownExternals)?;
    let stamped = |(path, project): (PathBuf, _)| {
        Some((stamp(&path, &call.limits().package)?, path, project))
    };
    let found: Vec<_> = found.into_iter().filter_map(stamped).collect();
    let changed = found
        .iter()
        .filter(|(stamp, path, _)| known.get(path).is_none_or(|known| known.stamp != *stamp));
    let mut reviews = review_each(call, changed.map(|(_, path, _)| path.as_path()))?;

    let mut skills = Vec::new();
    let mut readings = Vec::new();
    for (stamp, path, project) in found {
        let before = known.remove(&path);
        let current = match reviews.remove(&path) {
            Some(review) => reading(&path, stamp, review, before)
                .map(|reading| readings.push_mut(reading).known.clone()),
            None => before,
        };
        let Some(KnownExternal {
            id,
            name: Some(name),
            digest,
            description,
            enabled_at,
            ..
        }) = current
        else {
            continue;
        };
        skills.push(External {
            id,
            key: SkillKey { name, project },
            digest,
            description,
            enabled_at,
            path,
        });
    }
    if !readings.is_empty() {
        let vanished: Vec<_> = known.into_keys().filter(|path| !path.exists()).collect();
        if let Err(cause) = call
            .registry()
            .call(|reply| RegistryMessage::RememberExternals(readings, vanished, reply))
        {
            tracing::warn!("external skills will be read again next time: {cause}");
        }
    }
    skills.sort_by_key(|skill| skill.enabled_at.is_none());
    Ok(skills)
}

/// A digest that changes whenever a file in the folder does, or the package limits do. `None` if
/// the folder cannot be read, or holds too many files.
fn stamp(folder: &Path, limits: &PackageLimits) -> Option<Digest> {
    let mut files = Vec::new();
    let mut note = |path: &Path, file: &std::fs::Metadata| {
        files.push((
            path.to_owned(),
            [
                file.ino() as i64,
                file.size() as i64,
                file.ctime(),
                file.ctime_nsec(),
            ],
        ));
        if files.len() as u64 > limits.skill_files {
            Err(std::io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(())
        }
    };
    walk(folder, &|name| !is_left_out(name), &mut note).ok()?;
    files.sort_unstable();
    let mut hasher = Hasher::default();
    hasher.update(serde_json::to_vec(&(REVIEW_VERSION, limits)).ok()?);
    for (path, numbers) in files {
        hasher.update([path.as_os_str().as_bytes(), b"\0"].concat());
        numbers
            .iter()
            .for_each(|number| hasher.update(number.to_le_bytes()));
    }
    Some(hasher.finish())
}

/// `None` after a failure of this machine, which says nothing lasting about the skill.
fn reading(
    path: &Path,
    stamp: Digest,
    review: Result<Manifest>,
    before: Option<KnownExternal>,
) -> Option<ExternalReading> {
    let manifest = match review {
        Err(error) if is_passing(&error) => {
            tracing::warn!(
                "the external skill in {} is left out: {error}",
                path.display()
            );
            return None;
        }
        review => review
            .ok()
            .filter(|manifest| manifest.report.problem.is_none()),
    };
    let skill = manifest.as_ref().map(|manifest| &manifest.report);
    let digest = skill.and_then(|skill| skill.digest).unwrap_or(stamp);
    let known = KnownExternal {
        enabled_at: before
            .as_ref()
            .filter(|before| before.digest == digest)
            .and_then(|before| before.enabled_at),
        id: before.map_or_else(SkillId::random, |before| before.id),
        name: skill.and_then(|skill| skill.name.clone()),
        description: skill
            .map(|skill| skill.description.clone())
            .unwrap_or_default(),
        stamp,
        digest,
    };
    Some(ExternalReading {
        path: path.to_owned(),
        known,
        manifest,
    })
}

fn is_passing(error: &Error) -> bool {
    [
        CommonCode::Io,
        CommonCode::DiskFull,
        CommonCode::PermissionDenied,
    ]
    .into_iter()
    .any(|code| error.is(code))
}
