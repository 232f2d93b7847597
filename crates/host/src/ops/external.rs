//! Skills in other people's folders: found, read when they change, and never written.

use std::collections::HashSet;
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillhost_shared::protocol::unpack::rules::{is_left_out, is_manifest};
use skillhost_shared::worker::WorkerCode;
use skillhost_shared::{CommonCode, Digest, Error, Hasher, IoContext, Result, SkillRoot};

use crate::actors::ActorName;
use crate::call::Call;
use crate::files::{names_in, walk};
use crate::ids::SkillId;
use crate::package::{Container, Job, PackageLimits};
use crate::registry::{External, ExternalReading, KnownExternal, Manifest, SkillKey};

/// Where agents keep skills, in the home and in a project.
const AGENT_FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
/// How far below a folder a skill may lie, as in `skills/category/name`.
const SEARCH_DEPTH: usize = 3;

#[derive(Serialize)]
pub struct ExternalFolders {
    pub folders: Vec<PathBuf>,
}

/// The folders that the user has registered.
pub fn folders(call: &Call) -> Result<ExternalFolders> {
    Ok(ExternalFolders { folders: call.core.registry.call(|registry| registry.external_folders())? })
}

pub fn add(call: &Call, folder: &Path) -> Result<ExternalFolders> {
    let real = folder.canonicalize().at("find", folder)?;
    let text =
        real.to_str().filter(|_| real.is_dir() && !is_our_own(call, &real)).map(str::to_owned).ok_or_else(|| {
            Error::invalid(
                format!("{} cannot be an external folder", real.display()),
                "Give a folder with a UTF-8 path, outside skillhost's own state.",
            )
        })?;
    call.audit(ActorName::Registry, "external_add", json!({ "folder": text }))?;
    call.core.registry.call(move |registry| registry.add_external_folder(&text))?;
    folders(call)
}

/// Removes the setting only. The folder need not exist any more.
pub fn forget(call: &Call, folder: &Path) -> Result<ExternalFolders> {
    let real = folder.canonicalize().or_else(|_| std::path::absolute(folder)).at("find", folder)?;
    let Some(known) = folders(call)?.folders.into_iter().find(|known| *known == real) else {
        return Err(Error::new(
            CommonCode::NotFound,
            format!("{} is not a registered folder", real.display()),
            "`skillhost external list` shows those that are.",
        ));
    };
    call.audit(ActorName::Registry, "external_forget", json!({ "folder": known }))?;
    call.core.registry.call(move |registry| registry.forget_external_folder(&known.to_string_lossy()))?;
    folders(call)
}

/// Every external skill, the enabled ones first. A worker starts only for one that has changed.
pub fn discover(call: &Call) -> Result<Vec<External>> {
    let found = locate(call)?;
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let (mut known, copies) =
        call.core.registry.call(|registry| Ok((registry.known_externals()?, registry.copies()?)))?;
    let (mut skills, mut readings) = (Vec::new(), Vec::new());
    for (path, project) in found.into_iter().filter(|(path, _)| copies.get(path).is_none_or(Option::is_none)) {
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

fn is_our_own(call: &Call, real: &Path) -> bool {
    call.core.settings.places.state.canonicalize().is_ok_and(|state| real.starts_with(state))
}

/// The real path of each folder with a `SKILL.md`, and the project that it belongs to.
fn locate(call: &Call) -> Result<Vec<(PathBuf, Option<PathBuf>)>> {
    let places = &call.core.settings.places;
    let in_base = |base: &Option<PathBuf>| {
        base.iter().flat_map(|base| AGENT_FOLDERS.map(|folder| base.join(folder))).collect::<Vec<_>>()
    };
    let project = places.project.clone().filter(|_| places.project != places.user_home);
    let mut roots: Vec<_> = in_base(&project).into_iter().map(|root| (root, project.clone())).collect();
    roots.extend(in_base(&places.user_home).into_iter().chain(folders(call)?.folders).map(|root| (root, None)));

    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    for (root, project) in roots {
        let mut waiting = vec![(root, 0)];
        while let Some((folder, depth)) = waiting.pop() {
            let Some(real) =
                folder.canonicalize().ok().filter(|real| real.to_str().is_some() && seen.insert(real.clone()))
            else {
                continue;
            };
            let mut names = names_in(&real).unwrap_or_default();
            if names.iter().any(|name| is_manifest(name)) {
                found.push((real, project.clone()));
            } else if depth < SEARCH_DEPTH {
                names.sort_unstable_by(|left, right| right.cmp(left));
                waiting.extend(
                    names
                        .iter()
                        .filter(|name| !is_left_out(name) && *name != "node_modules")
                        .map(|name| (real.join(name), depth + 1)),
                );
            }
        }
    }
    Ok(found)
}

/// Changes whenever a file in the folder does, or the limits that judge it. `None` if it cannot be read, or holds too many files.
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
        Err(error)
            if [CommonCode::Io, CommonCode::DiskFull, CommonCode::PermissionDenied]
                .into_iter()
                .any(|code| error.is(code)) =>
        {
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
