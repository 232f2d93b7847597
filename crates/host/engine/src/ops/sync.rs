//! Making a project's installed skills exactly those of its lock file.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use skillhost_model::codes::Code;
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_model::settings::LOCK_FILE;
use skillhost_shared::protocol::unpack::rules::MANIFEST;
use skillhost_shared::{CommonCode, Digest, Error, IoContext, Result, SkillName, SkillRoot};
use skillhost_sources::package::{LooseFiles, Severity, UnpackJob};
use skillhost_sources::source::{Source, SourceCode, SourceKind};
use skillhost_store::lockfile::{LockEntry, LockFile, npm};
use skillhost_store::registry::{Managed, OnDisk, SkillKey};

use super::install::{self, Candidate, Failure, InstallOutcome, InstallStep};
use super::line_ends;
use super::link::{self, CopyDrift, Focus};
use super::lookup::Installed;
use super::uninstall::{self, UninstalledSkill};
use super::upstream::{WantedSkill, fetch_each};
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::card::{CardKind, count};
use crate::gate::Tolerance;
use crate::wording::Hint;

/// How to sync.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Also enable the skills; the lock file itself never does.
    pub enable: bool,
    /// Also uninstall the project's skills that the lock file does not have.
    pub prune: bool,
    /// Take the skills from skills-lock.json, as is done when there is no skillhost.lock.
    pub import: bool,
    /// When importing, take what the sources hold now, even if skills-lock.json has another hash.
    pub latest: bool,
    /// What a replacement may pass over.
    pub tolerance: Tolerance,
}

/// How the installed skills stand to the lock file.
#[derive(Debug, Default, Serialize)]
pub struct Drift {
    /// Installed as the lock file says.
    pub in_sync: Vec<SkillName>,
    /// In the lock file, but not installed.
    pub missing: Vec<SkillName>,
    /// Installed in another version, or edited since.
    pub different: Vec<SkillName>,
    /// Installed for the project, but not in the lock file.
    pub extra: Vec<SkillName>,
    /// What an agent would load in the project other than the locked skills.
    pub copies: Vec<CopyDrift>,
    /// Present if anything differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// What a sync did.
#[derive(Debug, Serialize)]
pub struct Synced {
    /// What the sync installed.
    #[serde(flatten)]
    pub outcome: InstallOutcome,
    /// What the sync uninstalled.
    pub removed: Vec<UninstalledSkill>,
}

struct Project<'a> {
    call: &'a Call,
    root: &'a Path,
    installed: BTreeMap<SkillName, Managed>,
}

/// Compares the lock file with the installed files' hashes. This changes nothing and uses no
/// network.
pub fn check(call: &Call) -> Result<Drift> {
    let project = Project::current(call)?;
    let lock = LockFile::read(project.root)?.ok_or_else(|| no_lock_file(call, project.root))?;
    let mut drift = project.drift(&lock)?;
    drift.copies = copy_drift(call, &lock)?;
    let apart = drift.missing.len() + drift.different.len() + drift.extra.len();
    drift.error = (apart > 0)
        .then(|| {
            let hint = if drift.extra.is_empty() {
                call.hint(Hint::Sync)
            } else {
                call.hint(Hint::SyncAndPrune)
            };
            Error::new(
                Code::OutOfSync,
                format!(
                    "{LOCK_FILE} and this machine differ in {}",
                    count(apart, "skill")
                ),
                hint,
            )
        })
        .or_else(|| super::verify::copies_error(call, &drift.copies, Code::OutOfSync));
    Ok(drift)
}

/// Installs what is missing or different under one approval: all of it, or nothing.
pub fn sync(call: &Call, options: Options) -> Result<Synced> {
    let project = Project::current(call)?;
    let Some(lock) = LockFile::read(project.root)?.filter(|_| !options.import) else {
        return project.import(call, options);
    };
    let drift = project.drift(&lock)?;
    let needed = drift
        .missing
        .iter()
        .chain(&drift.different)
        .map(|name| (name, &lock.skills[name]));
    let (needed, sourceless): (Vec<_>, Vec<_>) =
        needed.partition(|(_, entry)| entry.source.is_some());
    let wanted = needed
        .into_iter()
        .map(|(name, entry)| project.locked(name, entry))
        .collect::<Result<Vec<_>>>()?;
    review_descriptions(call, &wanted)?;
    let is_locked = |new: &Candidate| match lock.skills[&new.key.name].digest {
        locked if locked == new.digest => Ok(()),
        locked => Err(mismatch(call, new, locked)),
    };
    let mut outcome = project.restore(call, CardKind::Sync, &wanted, options, &is_locked)?;
    let unchanged = drift
        .in_sync
        .iter()
        .map(|name| Installed::from(project.installed[name].clone()))
        .collect();
    install::keep(
        call,
        unchanged,
        options.enable && outcome.error.is_none(),
        &mut outcome,
    )?;

    if outcome.error.is_none() {
        outcome.add(link::refresh_copies(
            call,
            Focus::Scopes(&[Some(project.root.to_owned())]),
        ));
    }

    let mut removed = Vec::new();
    let extra: Vec<_> = drift
        .extra
        .iter()
        .map(|name| project.installed[name].id.to_string())
        .collect();
    if options.prune && !extra.is_empty() && outcome.error.is_none() {
        let uninstalled = uninstall::uninstall(call, &extra)?;
        outcome.warnings.extend(uninstalled.warnings);
        outcome.error = uninstalled.error;
        removed = uninstalled.removed;
    } else {
        outcome.warnings.extend(
            drift
                .extra
                .iter()
                .map(|name| call.hint(Hint::NotInLockFile(name))),
        );
    }
    // What is left is not skillhost's to change, but a check would fail on it.
    if outcome.error.is_none()
        && let Some(left) =
            super::verify::copies_error(call, &copy_drift(call, &lock)?, Code::OutOfSync)
    {
        outcome.warnings.push(format!("{left}. {}", left.hint()));
    }
    // One teammate's private skill must not keep the others from the rest.
    outcome
        .failed
        .extend(sourceless.into_iter().map(|(name, entry)| {
        let error = refused(
            call,
            name,
            "has no source: it was installed from outside the project, or from a URL with a query",
        );
        Failure {
            name: Some(name.clone()),
            root: entry.path.clone(),
            error,
        }
    }));
    Ok(Synced {
        outcome: outcome.concluded(),
        removed,
    })
}

impl<'a> Project<'a> {
    fn current(call: &'a Call) -> Result<Self> {
        let root = call.places().require_project()?;
        let project = root.to_owned();
        let installed = call
            .registry()
            .call(|reply| RegistryMessage::InScope(Some(project), reply))?;
        Ok(Self {
            call,
            root,
            installed: installed
                .into_iter()
                .map(|skill| (skill.key.name.clone(), skill))
                .collect(),
        })
    }

    fn drift(&self, lock: &LockFile) -> Result<Drift> {
        let mut drift = Drift {
            extra: self
                .installed
                .keys()
                .filter(|name| !lock.skills.contains_key(name))
                .cloned()
                .collect(),
            ..Drift::default()
        };
        let locked = Vec::from_iter(&lock.skills);
        let in_sync = map_in_parallel(&locked, usable_cores(), |(name, entry)| {
            match self.installed.get(name) {
                Some(skill) if is_as_locked(skill, entry) => {
                    Ok(OnDisk::scan(&skill.path)?.is(entry.digest))
                }
                _ => Ok(false),
            }
        })?;
        for (name, is_in_sync) in lock.skills.keys().zip(in_sync) {
            let list = match self.installed.contains_key(name) {
                _ if is_in_sync => &mut drift.in_sync,
                true => &mut drift.different,
                false => &mut drift.missing,
            };
            list.push(name.clone());
        }
        Ok(drift)
    }

    fn locked(&self, name: &SkillName, entry: &LockEntry) -> Result<WantedSkill> {
        let mut wanted = self.wanted(
            name,
            entry.source.as_deref().unwrap_or_default(),
            Some(entry.path.clone()),
        )?;
        if let Some(revision) = entry
            .version
            .as_ref()
            .or(entry.commit.as_ref())
            .filter(|_| wanted.source.local_path().is_none())
        {
            wanted.source = wanted.source.at(revision).map_err(|cause| {
                refused(
                    self.call,
                    name,
                    format_args!("has a wrong commit or version: {cause}"),
                )
            })?;
        }
        let known = entry.commit.clone().map(|commit| (commit, entry.digest));
        Ok(WantedSkill {
            known,
            locked: Some(entry.digest),
            description: entry.description.clone(),
            ..wanted
        })
    }

    /// A local source must really lie inside the project, whatever links lead to it.
    fn wanted(&self, name: &SkillName, text: &str, root: Option<SkillRoot>) -> Result<WantedSkill> {
        let source = if text.starts_with(['.', '/', '~']) {
            let outside = || refused(self.call, name, "names a path outside the project");
            let inside = text
                .parse::<SkillRoot>()
                .ok()
                .filter(|_| text.starts_with('.'))
                .ok_or_else(outside)?;
            let real = self
                .root
                .join(inside.as_str())
                .canonicalize()
                .at("find", text)?;
            Source::parse(
                real.to_str()
                    .filter(|_| real.starts_with(self.root))
                    .ok_or_else(outside)?,
            )?
        } else {
            Source::remote(text).map_err(|cause| {
                refused(self.call, name, format_args!("has a wrong source: {cause}"))
            })?
        };
        Ok(WantedSkill {
            key: SkillKey {
                name: name.clone(),
                project: Some(self.root.to_owned()),
            },
            source,
            own_name: name.clone(),
            root,
            known: None,
            locked: None,
            description: None,
        })
    }

    fn restore(
        &self,
        call: &Call,
        kind: CardKind,
        wanted: &[WantedSkill],
        options: Options,
        is_expected: &(dyn Fn(&Candidate) -> Result<()> + Sync),
    ) -> Result<InstallOutcome> {
        super::download::approve_git(call, wanted.iter().map(|one| &one.source))?;
        let mut outcome = InstallOutcome::default();
        let mut steps = Vec::new();
        let mut unchanged = Vec::new();
        let plan = |_, new: Candidate| {
            let holder = self.installed.get(&new.key.name);
            let step = is_expected(&new)
                .and_then(|()| InstallStep::new(call, new, holder, options.enable))?;
            step.check(call, options.tolerance)
                .map(|()| Some(step).filter(|step| !step.changes_nothing()))
        };
        for (one, found) in wanted.iter().zip(fetch_each(call, wanted, &plan)?) {
            match found.map(|found| found.step) {
                Ok(None) => unchanged.extend(
                    self.installed
                        .get(&one.key.name)
                        .cloned()
                        .map(Installed::from),
                ),
                Ok(Some(step)) => steps.push(step),
                Err(error) => outcome.failed.push(Failure {
                    name: Some(one.key.name.clone()),
                    root: one.root.clone().unwrap_or_default(),
                    error,
                }),
            }
        }
        if outcome.failed.is_empty() {
            install::apply(call, kind, steps, &mut outcome)?;
            outcome.add(super::propagate::record_in_lock(
                call,
                unchanged.iter().map(Installed::key),
            ));
            install::keep(call, unchanged, options.enable, &mut outcome)?;
        }
        Ok(outcome.concluded())
    }

    /// Installs the skills of npm `skills`' lock file, which records them in ours.
    fn import(&self, call: &Call, options: Options) -> Result<Synced> {
        let entries = npm::read(self.root)?.ok_or_else(|| no_lock_file(call, self.root))?;
        let mut wanted = Vec::new();
        let mut warnings = Vec::new();
        for (name, entry) in &entries {
            match entry.source() {
                Ok(text) => wanted.push(
                    self.wanted(
                        name,
                        &text,
                        entry
                            .skill_path
                            .as_ref()
                            .and_then(SkillRoot::path)
                            .map(|path| path.parent()),
                    )?,
                ),
                Err(kind) => warnings.push(format!(
                    "{name} is not imported: its entry, of the type `{kind}`, names nothing that skillhost can fetch."
                )),
            }
        }
        let is_recorded =
            |new: &Candidate| match options.latest || entries[&new.key.name].matches(&new.skill)? {
                true => Ok(()),
                false => Err(Error::new(
                    SourceCode::DigestMismatch,
                    format!(
                        "{} does not have the hash that {} recorded for it",
                        new.key.name,
                        npm::FILE
                    ),
                    call.hint(Hint::ImportedHashDiffers),
                )),
            };
        let mut outcome = self.restore(call, CardKind::Install, &wanted, options, &is_recorded)?;
        outcome.warnings.extend(warnings);
        Ok(Synced {
            outcome,
            removed: Vec::new(),
        })
    }
}

fn copy_drift(call: &Call, lock: &LockFile) -> Result<Vec<CopyDrift>> {
    let mut links = link::links_here(call)?;
    links.retain(|link| link.project.is_some());
    link::drift(call, &links, Some(lock))
}

fn mismatch(call: &Call, new: &Candidate, locked: Digest) -> Error {
    let mut message = format!(
        "{} now has the digest {} for {}, and {LOCK_FILE} says {}",
        new.provenance.origin,
        new.digest.short(),
        new.key.name,
        locked.short()
    );
    let is_local = new.provenance.origin.registry == SourceKind::Local;
    let hint = if line_ends::explain(&new.skill, locked) {
        message += ": only their line ends (CRLF or LF) differ";
        Hint::LineEndsDiffer
    } else {
        if is_local && line_ends::has_crlf(&new.skill) {
            message += ". Some files have CRLF line ends, which Git's core.autocrlf may have made";
        }
        Hint::LockedDigestDiffers
    };
    Error::new(SourceCode::DigestMismatch, message, call.hint(hint))
}

fn is_as_locked(skill: &Managed, entry: &LockEntry) -> bool {
    let given = skill.version.provenance.given_description.as_ref();
    skill.version.digest == entry.digest
        && given.is_none_or(|given| Some(given) == entry.description.as_ref())
}

/// A model reads a description, and one from the lock file is in none of the files that are reviewed.
fn review_descriptions(call: &Call, wanted: &[WantedSkill]) -> Result<()> {
    let described: Vec<_> = wanted
        .iter()
        .filter_map(|one| Some((&one.key.name, one.description.as_ref()?)))
        .collect();
    if described.is_empty() {
        return Ok(());
    }
    let limits = &call.limits().package;
    let scratch = call.places().scratch()?;
    let mut files = LooseFiles::new(&scratch)?;
    for (name, description) in described {
        files.add_file(
            &format!("{name}/{MANIFEST}"),
            false,
            description.as_str().as_bytes(),
        )?;
    }
    let reviewed = call.unpacking(|worker| {
        let job = UnpackJob::open(worker, &files.finish(LOCK_FILE), limits, &scratch)?;
        let roots = job.survey().roots();
        job.extract(&roots)
    })?;
    reviewed.iter().try_for_each(|one| {
        match one
            .findings
            .iter()
            .find(|found| found.severity == Severity::High)
        {
            None => Ok(()),
            Some(finding) => Err(Error::new(
                Code::InvalidLockFile,
                format!(
                    "the lock file's description of {} has a high finding: {}",
                    one.root, finding.message
                ),
                format!("Nothing was installed. Rewrite that description in {LOCK_FILE}."),
            )),
        }
    })
}

fn refused(call: &Call, name: &SkillName, why: impl std::fmt::Display) -> Error {
    Error::new(
        Code::InvalidLockFile,
        format!("the lock file's entry for {name} {why}"),
        call.hint(Hint::LockEntryUnusable),
    )
}

fn no_lock_file(call: &Call, project: &Path) -> Error {
    Error::new(
        CommonCode::NotFound,
        format!("{} has no lock file to sync from", project.display()),
        call.hint(Hint::CreateLockFile),
    )
}
