//! What follows a change of the registry: the project's lock file, linked agents' copies, and the reserve.

use std::path::Path;

use skillhost_model::codes::Code;
use skillhost_model::files::Locked;
use skillhost_model::settings::LOCK_FILE;
use skillhost_shared::{Error, IoContext, Result, SkillName};
use skillhost_sources::source::SourceKind;
use skillhost_store::lockfile::{LockEntry, LockFile};
use skillhost_store::registry::{Managed, SkillKey, open_lock};
use skillhost_store::reserve;

use super::link::{Focus, refresh_copies};
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::gate;
use crate::wording::Hint;

/// The lock that is held while a lock file is brought up to date.
pub(super) const LOCK_FILE_LOCK: &str = "lock-file";

/// How far the lock file and the copies have followed a change, which stands either way.
#[derive(Debug, Default)]
#[must_use]
pub struct Propagation {
    /// All that the person should know, the cause of `error` included.
    pub warnings: Vec<String>,
    /// Present if something that the command was about has not followed.
    pub error: Option<Error>,
}

impl Propagation {
    /// Notes a part of the command's own work that is left undone.
    pub(crate) fn fail(&mut self, message: String) {
        let hint = "Fix that, then run `skillhost repair`.";
        self.error.get_or_insert_with(|| {
            Error::new(Code::ChangeUnfinished, message.trim_end_matches('.'), hint)
        });
        self.warnings.push(message);
    }

    pub(crate) fn and(mut self, other: Self) -> Self {
        self.warnings.extend(other.warnings);
        Self {
            error: self.error.or(other.error),
            ..self
        }
    }
}

/// Refuses a change beforehand if the lock file that it would touch cannot be read.
pub(crate) fn check<'a>(keys: impl IntoIterator<Item = &'a SkillKey>) -> Result<()> {
    keys.into_iter()
        .find_map(|key| key.project.as_deref())
        .map_or(Ok(()), |project| LockFile::read(project).map(drop))
}

/// Has the lock file and the copies follow the skills of `keys`, and any earlier change that they lack.
pub(crate) fn update_lockfile_and_links<'a>(
    call: &Call,
    keys: impl IntoIterator<Item = &'a SkillKey>,
) -> Propagation {
    let keys: Vec<_> = keys.into_iter().collect();
    let names = keys.iter().map(|key| key.name.as_str()).collect();
    let lock = match keys.iter().any(|key| key.project.is_some()) {
        true => record_in_lock(call, []),
        false => Propagation::default(),
    };
    let followed = lock.and(refresh_copies(call, Focus::Skills(&names)));
    reserve::refill(call.places());
    followed
}

/// Makes the lock file's pending entries, and those for `keys`, say what is installed. Others stay as they are.
pub(crate) fn record_in_lock<'a>(
    call: &Call,
    keys: impl IntoIterator<Item = &'a SkillKey>,
) -> Propagation {
    let names = keys
        .into_iter()
        .filter(|key| key.project.is_some())
        .map(|key| key.name.clone());
    let mut followed = Propagation::default();
    if let Some(project) = &call.places().project {
        match record(call, project, names.collect()) {
            Ok(warnings) => followed.warnings = warnings,
            Err(cause) => followed.fail(format!(
                "{LOCK_FILE} lacks a change: {cause}. {}",
                cause.hint()
            )),
        }
    }
    followed
}

fn record(call: &Call, project: &Path, mut names: Vec<SkillName>) -> Result<Vec<String>> {
    let pending = call.registry().call(RegistryMessage::PendingLockEntries)?;
    names.extend(pending.iter().cloned());
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let _turn =
        Locked::exclusive(open_lock(call.places(), LOCK_FILE_LOCK)?).doing("lock the lock file")?;
    let key = |name: &SkillName| SkillKey {
        name: name.clone(),
        project: Some(project.to_owned()),
    };
    let keys: Vec<_> = names.iter().map(key).collect();
    let installed = super::install::present(call, keys.iter())?;
    let before = LockFile::read(project)?.unwrap_or_default();
    let mut lock = before.clone();
    let mut warnings = Vec::new();
    for key in &keys {
        lock.skills.remove(&key.name);
        let Some(entry) = installed.get(key).map(|skill| entry(skill, project)) else {
            continue;
        };
        if entry.source.is_none() {
            warnings.push(call.hint(Hint::CannotBeSynced(&key.name)));
        }
        lock.skills.insert(key.name.clone(), entry);
    }
    if lock != before {
        gate::mirroring_registry().write(|writing| writing.replace_lock_file(&lock, project))?;
    }
    if !pending.is_empty() {
        let version = |name: &SkillName| {
            installed
                .get(&key(name))
                .map(|skill| skill.version.id.clone())
        };
        let written: Vec<_> = pending
            .iter()
            .map(|name| (name.clone(), version(name)))
            .collect();
        call.registry()
            .call(|reply| RegistryMessage::ClearLockEntries(written, reply))?;
    }
    Ok(warnings)
}

fn entry(skill: &Managed, project: &Path) -> LockEntry {
    let provenance = &skill.version.provenance;
    let origin = &skill.version.provenance.origin;
    let source = match origin.registry {
        SourceKind::Local => Path::new(&origin.locator)
            .strip_prefix(project)
            .ok()
            .map(|inside| format!("./{}", inside.display())),
        _ => (!origin.had_query).then(|| origin.locator.clone()),
    };
    LockEntry {
        source,
        path: provenance.root.clone(),
        commit: origin.commit.clone(),
        version: origin.version.clone(),
        description: provenance.given_description.clone(),
        digest: skill.version.digest,
    }
}
