//! Fetching many named skills again, with one download for each repository.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::resource::{Resource, getrlimit};
use skillhost_model::codes::Code;
use skillhost_model::parallel::map_in_parallel;
use skillhost_shared::{Digest, Error, IoContext, Result, SkillName, SkillRoot};
use skillhost_sources::net::FetchCode;
use skillhost_sources::package::{
    GivenDescription, LeaveOut, Overrides, PackageCode, PackageSurvey, SurveyedSkill,
};
use skillhost_sources::source::{Origin, Source, SourceCode, SourceKind};
use skillhost_store::registry::SkillKey;

use super::choose::Choice;
use super::download;
use super::install::{Candidate, InstallStep};
use super::review::review;
use crate::call::Call;
use crate::caller::Caller;
use crate::wording::Hint;

/// Most of the time goes to waiting for servers.
const SOURCES_AT_ONCE: u64 = 4;
/// The open files that an install needs beside its packages: for leases, databases and writing.
const SPARE_FILES: u64 = 64;

/// A skill, and where it was last found.
pub struct WantedSkill {
    pub(crate) key: SkillKey,
    pub(crate) source: Source,
    /// The name that the skill gives itself, by which it is found if its folder has moved.
    pub(crate) own_name: SkillName,
    /// The skill's folder, without an archive's wrapper, if that is known.
    pub root: Option<SkillRoot>,
    /// A commit, and the digest that the skill had there.
    pub known: Option<(String, Digest)>,
    /// The digest that a lock file has for it.
    pub locked: Option<Digest>,
    /// The description to use if the skill still has none of its own.
    pub description: Option<GivenDescription>,
}

impl WantedSkill {
    /// Whether `found` is from the known commit, yet is not what that commit gave before.
    fn contradicts(&self, found: &Candidate) -> bool {
        self.known.as_ref().is_some_and(|(commit, digest)| {
            found.provenance.origin.commit.as_ref() == Some(commit) && found.digest != *digest
        })
    }

    /// Fails if `found` is skills.sh's copy, which may be older and less complete than the known commit's files.
    fn refuse_a_copy(&self, found: &Origin) -> Result<()> {
        let is_copy = found.registry == SourceKind::SkillsSh && found.note.is_some();
        if self.known.is_none() || !is_copy {
            return Ok(());
        }
        Err(Error::new(
            SourceCode::SourceNotFound,
            format!(
                "GitHub did not serve {}, and skills.sh's copy may be older than what is installed",
                self.source
            ),
            "Nothing was changed. Try again later or, to take that copy, install it again.",
        ))
    }

    /// What the skill is asked for by, in its last known folder.
    fn place(&self) -> &str {
        self.root
            .as_ref()
            .map_or(self.own_name.as_str(), SkillRoot::as_str)
    }

    fn gone(&self, call: &Call) -> Error {
        Error::new(
            PackageCode::SkillNotFound,
            format!("{} no longer has the skill {}", self.source, self.key.name),
            call.hint(Hint::SkillLeftSource),
        )
    }
}

/// What a source holds of a wanted skill.
pub struct Latest {
    pub(crate) digest: Digest,
    /// The skill's folder now.
    pub(crate) root: SkillRoot,
    /// The install step, which keeps its package open. A package that no step needs is closed at
    /// once.
    pub step: Option<InstallStep>,
}

/// Says what is to be done, if anything, with what was found for the wanted skill at an index.
pub type Planner<'a> = &'a (dyn Fn(usize, Candidate) -> Result<Option<InstallStep>> + Sync);
/// A wanted skill, with its index in the caller's list.
type Member<'a> = (usize, &'a WantedSkill);
type Found<T = Candidate> = (usize, Result<T>);

/// One result for each of `wanted`, in its order.
pub(crate) fn fetch_each(
    call: &Call,
    wanted: &[WantedSkill],
    planner: Planner<'_>,
) -> Result<Vec<Result<Latest>>> {
    let repositories = group(wanted.iter().enumerate(), |source| {
        source.repository().unwrap_or_else(|| source.clone())
    });
    let by_person = call.caller == Caller::Person;
    // A model's download may need a card, and cards come one at a time.
    let threads = if by_person {
        SOURCES_AT_ONCE.min(call.limits().staged_packages)
    } else {
        1
    };
    let upstream = Upstream {
        call,
        planner,
        by_person,
        progress_bar: Mutex::default(),
        steps: AtomicU64::new(0),
    };
    let found = map_in_parallel(&repositories, threads as usize, |(whole, members)| {
        let found = upstream.fetch_repository(whole, members);
        call.check_cancelled().and(found)
    })?;
    let mut found: Vec<_> = found.into_iter().flatten().collect();
    found.sort_by_key(|(place, _)| *place);
    Ok(found.into_iter().map(|(_, result)| result).collect())
}

/// The members for which `key` gives one source, in the order of the first of each.
fn group<'a>(
    members: impl Iterator<Item = Member<'a>>,
    key: fn(&Source) -> Source,
) -> Vec<(Source, Vec<Member<'a>>)> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for (place, one) in members {
        groups
            .entry(key(&one.source))
            .or_default()
            .push((place, one));
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, members)| members[0].0);
    groups
}

struct Upstream<'a> {
    call: &'a Call,
    planner: Planner<'a>,
    by_person: bool,
    /// Held by the one download that is shown.
    progress_bar: Mutex<()>,
    steps: AtomicU64,
}

impl Upstream<'_> {
    /// Members with different sources in the `whole` repository share its archive, if that can be used.
    fn fetch_repository(
        &self,
        whole: &Source,
        members: &[Member<'_>],
    ) -> Result<Vec<Found<Latest>>> {
        let sources = group(members.iter().copied(), Source::clone);
        let from = if let [(only, _)] = &sources[..] {
            only
        } else {
            whole
        };
        let failure = match self.take(from, members) {
            Ok(found) => {
                let confirm = |((place, found), (_, one)): (Found, &Member<'_>)| {
                    let other_way = if from == whole { &one.source } else { whole };
                    (
                        place,
                        found.map(|found| self.confirm(one, found, other_way)),
                    )
                };
                return self.plan_all(found.into_iter().zip(members).map(confirm), members);
            }
            Err(failure) => failure,
        };
        let separately = sources.iter().flat_map(|(source, members)| {
            let is_worth_trying = source != from && can_retry_per_folder(&failure);
            let found = if is_worth_trying {
                self.take(source, members)
            } else {
                Err(failure.clone())
            };
            found.unwrap_or_else(|error| {
                members
                    .iter()
                    .map(|(place, _)| (*place, Err(error.clone())))
                    .collect()
            })
        });
        self.plan_all(separately, members)
    }

    /// Plans what was `found` for `members`. Those that have left their folders are first looked for by name, in all
    /// of their repository.
    fn plan_all(
        &self,
        found: impl Iterator<Item = Found>,
        members: &[Member<'_>],
    ) -> Result<Vec<Found<Latest>>> {
        let mut planned = Vec::new();
        let mut lost = HashMap::new();
        for (place, found) in found {
            match found {
                Err(error)
                    if error.is(SourceCode::SourceNotFound)
                        || error.is(PackageCode::SkillNotFound) =>
                {
                    lost.insert(place, error);
                }
                found => planned.push(self.plan((place, found))?),
            }
        }
        let members: Vec<_> = members
            .iter()
            .filter(|(place, _)| lost.contains_key(place))
            .copied()
            .collect();
        if let Some(whole) = members.first().and_then(|(_, one)| one.source.whole()) {
            let names = members
                .iter()
                .map(|(_, one)| one.own_name.to_string())
                .collect();
            let moved = self.take_named(&whole, &members, names).unwrap_or_default();
            for (place, found) in moved {
                if !found
                    .as_ref()
                    .is_err_and(|error| error.is(PackageCode::SkillNotFound))
                {
                    lost.remove(&place);
                    planned.push(self.plan((place, found))?);
                }
            }
        }
        for (place, one) in members {
            let gone = |error: Error| {
                if error.is(PackageCode::SkillNotFound) {
                    one.gone(self.call)
                } else {
                    error
                }
            };
            planned.extend(lost.remove(&place).map(|error| (place, Err(gone(error)))));
        }
        Ok(planned)
    }

    /// The outer error ends the whole operation.
    fn plan(&self, (place, found): Found) -> Result<Found<Latest>> {
        let latest = found.and_then(|new| {
            Ok(Latest {
                digest: new.digest,
                root: new.provenance.root.clone(),
                step: (self.planner)(place, new)?,
            })
        });
        if latest.as_ref().is_ok_and(|latest| latest.step.is_some()) {
            require_spare_files(self.steps.fetch_add(1, Ordering::Relaxed) + 1)?;
        }
        Ok((place, latest))
    }

    /// Git attributes can make a folder's files differ from the same folder in the commit's archive. So `found` gives
    /// way to what the `other_way` to that commit holds, if only that is as it was known.
    fn confirm(&self, one: &WantedSkill, found: Candidate, other_way: &Source) -> Candidate {
        if let Some(locked) = one.locked.filter(|locked| *locked != found.digest)
            && one.source.local_path().is_some()
        {
            return self.with_more_files(one, locked).unwrap_or(found);
        }
        // With no names, a whole repository comes as its archive.
        let second = one
            .contradicts(&found)
            .then(|| self.take_named(other_way, &[(0, one)], Vec::new()).ok())
            .flatten();
        let second = second.and_then(|mut found| found.pop()?.1.ok());
        second
            .filter(|second| !one.contradicts(second))
            .unwrap_or(found)
    }

    /// A lock file's digest may cover files that are left out here: they need not be ignored where it was written.
    fn with_more_files(&self, one: &WantedSkill, locked: Digest) -> Option<Candidate> {
        [LeaveOut::OwnFiles, LeaveOut::Nothing]
            .into_iter()
            .find_map(|leave_out| {
                let source = one.source.clone().leaving_out(leave_out);
                let found = self.take(&source, &[(0, one)]).ok()?.pop()?.1.ok()?;
                (found.digest == locked).then_some(found)
            })
    }

    /// Takes `members` out of one download of `from`.
    fn take(&self, from: &Source, members: &[Member<'_>]) -> Result<Vec<Found>> {
        self.take_named(
            from,
            members,
            members
                .iter()
                .map(|(_, one)| one.place().to_owned())
                .collect(),
        )
    }

    /// As [`Self::take`], where the download need hold no more than the skills that `names` could mean.
    fn take_named(
        &self,
        from: &Source,
        members: &[Member<'_>],
        names: Vec<String>,
    ) -> Result<Vec<Found>> {
        let Self {
            call, by_person, ..
        } = *self;
        let mut shown = None;
        let mut progress = |received, total| {
            shown = shown.take().or_else(|| self.progress_bar.try_lock().ok());
            shown
                .iter()
                .for_each(|_| call.frontend.progress(received, total));
        };
        let request = download::DownloadRequest {
            wanted: &names,
            typed: by_person,
            progress: Some(&mut progress),
        };
        let artifact = download::obtain(call, from, request)?;
        drop(shown);

        let mut choices = Vec::new();
        let review = review(call, &artifact, |survey| {
            choices = find_each(call, survey, members);
            Ok(Choice::roots(choices.iter().flatten()))
        })?;
        let reviewed = review.by_root();
        let candidate = |one: &WantedSkill, choice: Result<Choice>| {
            one.refuse_a_copy(&review.origin)?;
            let skill = choice?.settle(&review.survey, &reviewed)?;
            let given = Overrides {
                name: Some(one.key.name.clone()),
                description: one.description.clone(),
            };
            let mut candidate = Candidate::new(&review, skill, &given, one.key.project.clone())?;
            let source = one.source.clone().following(&candidate.provenance.root);
            if source != *from {
                candidate.provenance.origin = artifact
                    .package
                    .for_source(&source)
                    .origin_with(&review.survey);
            }
            Ok(candidate)
        };
        Ok(members
            .iter()
            .zip(choices)
            .map(|((place, one), choice)| (*place, candidate(one, choice)))
            .collect())
    }
}

/// Refuses a plan of so many `steps` that carrying it out could run out of descriptors part of the way.
fn require_spare_files(steps: u64) -> Result<()> {
    let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE).doing("read the limit on open files")?;
    // A step keeps one file open at most, and often shares it. Counting is slow, so it waits until it matters.
    let in_use = || std::fs::read_dir("/dev/fd").map_or(steps, |open| open.count() as u64);
    if steps == 1 || steps + 2 * SPARE_FILES <= limit || in_use() + SPARE_FILES <= limit {
        return Ok(());
    }
    Err(Error::new(
        Code::TooManySources,
        format!(
            "each source to install from needs an open file, and the limit of {limit} is too low for them all"
        ),
        "Nothing was changed. Raise the limit with `ulimit -n`, or give `update` fewer names at a time.",
    ))
}

/// For each member, the skill in its old folder or, if it has moved, the one that its name means.
fn find_each(call: &Call, survey: &PackageSurvey, members: &[Member<'_>]) -> Vec<Result<Choice>> {
    let by_folder: HashMap<_, _> = survey
        .skills
        .iter()
        .map(|skill| (survey.unwrapped(&skill.root), &skill.root))
        .collect();
    let find = |(_, one): &Member<'_>| {
        let in_place = one
            .root
            .as_ref()
            .and_then(|root| by_folder.get(root).copied());
        if let Some(root) = in_place {
            return Ok(Choice::at(root));
        }
        let name = one.own_name.as_str();
        let is_other = |skill: &&SurveyedSkill| {
            skill
                .name
                .as_ref()
                .is_some_and(|name| *name != one.own_name)
        };
        match survey.best_fitting(name) {
            Ok(fitting) if !fitting.iter().all(is_other) => Choice::by_name(survey, name),
            _ => Err(one.gone(call)),
        }
    };
    members.iter().map(find).collect()
}

/// Whether a repository's folders may still come one by one, although its archive failed so.
fn can_retry_per_folder(failure: &Error) -> bool {
    use PackageCode::*;
    let of_the_archive = [
        TooManyEntries,
        ArchiveTooLarge,
        UnsafePath,
        DuplicateEntry,
        HiddenPath,
        BackslashPath,
        LinkRefused,
        NoSkills,
    ];
    // skills.sh keeps copies of skills whose repository has gone.
    failure.is(SourceCode::SourceNotFound)
        || failure.is(FetchCode::DownloadTooLarge)
        || of_the_archive.into_iter().any(|code| failure.is(code))
}
