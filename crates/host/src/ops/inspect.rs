//! Looking into a package.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_shared::{EntryPath, Error, Result, SkillRoot};

use super::read::{Contents, FILES_A_PAGE, TextPage};
use crate::actors::ActorName;
use crate::call::{Call, Caller};
use crate::card::count;
use crate::codes::Code;
use crate::ids::ArtifactId;
use crate::package::{Job, Opened, ReviewedSkill, SkillReport, Survey};
use crate::parallel::{map_in_parallel, usable_cores};
use crate::source::Origin;
use crate::tasks::Artifact;

/// What a model gets of a package with several skills at once.
const SKILLS_A_PAGE: usize = 10;
/// Less than this is reviewed before another worker would have started and listed the package.
const BYTES_FOR_A_WORKER: u64 = 1 << 20;

/// Some of a package's skills, extracted and hashed.
pub struct Review {
    pub origin: Origin,
    /// All the skills that the package's source points at.
    pub survey: Survey,
    pub skills: Vec<ReviewedSkill>,
}

/// Has a worker survey the package, and extracts the skills that `choose` then picks.
pub fn review(
    call: &Call,
    artifact: &Artifact,
    choose: impl FnOnce(&Survey) -> Result<Vec<SkillRoot>>,
) -> Result<Review> {
    let (settings, package) = (&call.core.settings, &artifact.package);
    let review = || {
        // A folder is listed while the worker is still starting.
        let opened = Opened::new(&package.container, &settings.limits.package, &settings.places.scratch()?)?;
        call.unpacking(|worker| {
            let job = opened.survey(worker)?;
            let survey = package.narrow(job.survey())?;
            let skills = extract(call, job, &choose(&survey)?)?;
            Ok(Review { origin: package.origin_with(&survey), survey, skills })
        })
    };
    let intent =
        json!({ "artifact": artifact.id, "source": package.origin.to_string(), "sha256": package.origin.sha256 });
    call.audited(ActorName::Unpack, "review", vec![intent], review, |review| json!({ "skills": review.skills.len() }))
}

/// Reviewing takes most of the time of a large install, so other cores get workers and shares of their own.
fn extract(call: &Call, job: Job, roots: &[SkillRoot]) -> Result<Vec<ReviewedSkill>> {
    let sizes = roots.iter().map(|root| job.survey().at(root).map(|skill| skill.size)).collect::<Result<Vec<_>>>()?;
    let workers = (sizes.iter().sum::<u64>() / BYTES_FOR_A_WORKER).clamp(1, roots.len().max(1) as u64) as usize;
    if workers == 1 {
        return job.extract(roots);
    }
    let mut shares = vec![(0, Vec::new()); workers.min(usable_cores())];
    let mut largest_first: Vec<_> = (0..roots.len()).collect();
    largest_first.sort_by_key(|index| Reverse(sizes[*index]));
    for index in largest_first {
        let (load, share) = shares.iter_mut().min_by_key(|(load, _)| *load).expect("there is a share");
        *load += sizes[index];
        share.push(index);
    }
    let (opened, surveyed) = (job.opened(), Mutex::new(Some(job)));
    let extracted = map_in_parallel(&shares, shares.len(), |(_, share)| {
        let own: Vec<_> = share.iter().map(|index| roots[*index].clone()).collect();
        let first = surveyed.lock().map_err(Error::internal)?.take();
        first.map_or_else(|| call.unpacking(|worker| opened.join(worker)?.extract(&own)), |job| job.extract(&own))
    })?;
    let places = shares.into_iter().flat_map(|(_, share)| share);
    Ok(places.zip(extracted.into_iter().flatten()).collect::<BTreeMap<_, _>>().into_values().collect())
}

/// The root of each skill that was named, once.
pub fn select(survey: &Survey, wanted: &[String]) -> Result<Vec<SkillRoot>> {
    let mut roots =
        wanted.iter().map(|typed| survey.select(typed).map(|skill| skill.root.clone())).collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    roots.retain(|root| seen.insert(root.clone()));
    Ok(roots)
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Inspection {
    /// For a model, which can install from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_id: Option<ArtifactId>,
    pub origin: Origin,
    /// How many skills the package has.
    pub total: usize,
    pub skills: Vec<Contents>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<TextPage>,
    /// Of the file's text if one was asked for, of the files if there is one skill, and else of the skills.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
}

/// Describes the `wanted` skills, or all, or gives a page of one skill's `file`. A model gets pages throughout.
pub fn inspect(
    call: &Call,
    artifact: &Artifact,
    wanted: &[String],
    file: Option<EntryPath>,
    offset: u64,
) -> Result<Inspection> {
    let (is_paged, start) = (call.caller == Caller::Model, usize::try_from(offset).unwrap_or(usize::MAX));
    let mut chosen = 0;
    let Review { origin, survey, skills } = review(call, artifact, |survey| {
        let roots = if wanted.is_empty() { survey.roots() } else { select(survey, wanted)? };
        chosen = roots.len();
        match chosen {
            1 => Ok(roots),
            _ if file.is_some() => {
                let hint = if is_paged { "Say whose file with `root`." } else { "Say whose file with --skill NAME." };
                Err(Error::new(
                    Code::ChoiceRequired,
                    format!("there are {} to read that file from", count(chosen, "skill")),
                    hint,
                ))
            }
            _ if is_paged => Ok(roots.into_iter().skip(start).take(SKILLS_A_PAGE).collect()),
            _ => Ok(roots),
        }
    })?;
    let file =
        file.map(|path| TextPage::of_reviewed(&skills[0], &path, offset, &call.core.settings.limits)).transpose()?;
    let after = |page: usize, all: usize| Some(offset.saturating_add(page as u64)).filter(|next| *next < all as u64);
    let (files, next_offset) = match &file {
        _ if !is_paged => (None, file.as_ref().and_then(|page| page.next_offset)),
        Some(page) => (Some(0..0), page.next_offset),
        None if chosen == 1 => {
            (Some(start..start.saturating_add(FILES_A_PAGE)), after(FILES_A_PAGE, skills[0].files.len()))
        }
        None => (Some(0..FILES_A_PAGE / SKILLS_A_PAGE), after(SKILLS_A_PAGE, chosen)),
    };
    let contents = |skill: &ReviewedSkill| match files.clone() {
        Some(range) => Contents::part(SkillReport::clone(skill), range),
        None => Contents::whole(SkillReport::clone(skill)),
    };
    let (artifact_id, total) = (is_paged.then(|| artifact.id.clone()), survey.skills.len());
    Ok(Inspection { artifact_id, origin, total, skills: skills.iter().map(contents).collect(), file, next_offset })
}
