//! Having workers extract and review a package's skills.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Mutex;

use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::protocol::unpack::Depth;
use skillhost_shared::{Error, Result, SkillRoot};
use skillhost_sources::package::{
    Container, OpenedPackage, PackageSurvey, ReviewedSkill, Signature, SignatureStatus,
    SkillReport, SurveyedSkill, UnpackJob,
};
use skillhost_sources::source::Origin;

use crate::call::Call;
use crate::tasks::Artifact;
use crate::workers::PoolMessage;

/// A file takes about as long as this many more bytes, whatever its length.
const BYTES_FOR_A_FILE: u64 = 16 << 10;
/// In an archive no file is opened, and each byte is inflated too.
const BYTES_FOR_AN_ENTRY: u64 = 2 << 10;
/// Less than this is reviewed before another worker would have started and listed the package.
const BYTES_FOR_A_WORKER: u64 = 1 << 20;

/// Some of a package's skills, extracted and hashed.
pub struct PackageReview {
    /// Where the package came from.
    pub origin: Origin,
    /// All the skills that the package's source points at.
    pub survey: PackageSurvey,
    /// The chosen skills, reviewed.
    pub skills: Vec<ReviewedSkill>,
}

impl PackageReview {
    /// The chosen skills by their folders.
    pub(crate) fn by_root(&self) -> HashMap<&SkillRoot, &ReviewedSkill> {
        HashMap::from_iter(self.skills.iter().map(|skill| (&skill.root, skill)))
    }
}

/// Has a worker survey the package, and extracts the skills that `choose` then picks.
pub fn review(
    call: &Call,
    artifact: &Artifact,
    choose: impl FnOnce(&PackageSurvey) -> Result<Vec<SkillRoot>>,
) -> Result<PackageReview> {
    review_to(Depth::Heads, call, artifact, choose)
}

/// Extracts every skill that the package's source points at, without surveying their names first.
pub fn review_all(call: &Call, artifact: &Artifact) -> Result<PackageReview> {
    let depth = if artifact.package.skill.is_some() {
        Depth::Heads
    } else {
        Depth::Roots
    };
    review_to(depth, call, artifact, |survey| Ok(survey.roots()))
}

/// Reviews the one skill that is installed in `folder`.
pub(crate) fn review_folder(call: &Call, folder: &Path) -> Result<ReviewedSkill> {
    let scratch = call.places().scratch()?;
    let container = Container::open(folder)?;
    let mut reviewed = call.unpacking(|worker| {
        UnpackJob::open(worker, &container, &call.limits().package, &scratch)?
            .trusting(&call.policy().trusted)
            .extract(&[SkillRoot::TOP])
    })?;
    reviewed
        .pop()
        .ok_or_else(|| Error::internal("a review gave no skill"))
}

/// The verdict on the signature of the skill in `folder` under the certificates that are trusted now, which need not
/// be those of its `report`.
pub(crate) fn current_signature(
    call: &Call,
    folder: &Path,
    report: &SkillReport,
) -> Result<Signature> {
    let mut trusted = call.policy().trusted.iter();
    let still_holds = trusted.any(|one| Some(one.fingerprint()) == report.signature.trusted_by);
    if still_holds || report.signature_file().is_none() {
        return Ok(report.signature.clone());
    }
    let now = review_folder(call, folder)?;
    Ok(match now.digest == report.digest {
        true => now.signature.clone(),
        false => Signature {
            status: SignatureStatus::Invalid,
            reason: Some("its files have changed since they were approved".into()),
            ..Signature::default()
        },
    })
}

fn review_to(
    depth: Depth,
    call: &Call,
    artifact: &Artifact,
    choose: impl FnOnce(&PackageSurvey) -> Result<Vec<SkillRoot>>,
) -> Result<PackageReview> {
    let package = &artifact.package;
    let review = || {
        // A folder is listed while the worker is still starting.
        let opened = OpenedPackage::new(
            &package.container,
            &call.limits().package,
            &call.places().scratch()?,
        )?;
        call.unpacking(|worker| {
            if depth == Depth::Roots && workers_for(opened.size()) > 1 {
                call.unpack_workers().send(PoolMessage::WarmUp);
            }
            let job = opened
                .survey(worker, depth)?
                .trusting(&call.policy().trusted);
            let survey = package.narrow(job.survey())?;
            let opened = job.opened();
            let skills = extract(call, job, &choose(&survey)?)?;
            // The survey's sizes were only the worker's claim.
            let files = || skills.iter().flat_map(|skill| &skill.files);
            opened.check_choice(files().map(|file| file.size).sum(), files().count() as u64)?;
            Ok(PackageReview {
                origin: package.origin_with(&survey),
                survey,
                skills,
            })
        })
    };
    let intent = json!({ "artifact": artifact.id, "source": package.origin.to_string(), "sha256": package.origin.sha256 });
    call.audited(
        ActorName::Unpack,
        "review",
        vec![intent],
        review,
        |review| json!({ "skills": review.skills.len() }),
    )
}

fn workers_for(bytes: u64) -> usize {
    match bytes / BYTES_FOR_A_WORKER {
        ..=1 => 1,
        worth => worth.min(usable_cores() as u64) as usize,
    }
}

/// Reviewing takes most of the time of a large install, so other cores get workers and shares of their own.
/// Sharing by size, not by count, saves a tenth of installing anthropics/skills from a ZIP.
fn extract(call: &Call, job: UnpackJob, roots: &[SkillRoot]) -> Result<Vec<ReviewedSkill>> {
    let skills = roots
        .iter()
        .map(|root| job.survey().at(root))
        .collect::<Result<Vec<_>>>()?;
    let total = |amount: fn(&SurveyedSkill) -> u64| {
        skills
            .iter()
            .map(|skill| amount(skill))
            .fold(0, u64::saturating_add)
    };
    let bytes = total(|skill| skill.size);
    job.opened()
        .check_choice(bytes, total(|skill| skill.files))?;
    let workers = workers_for(bytes).min(roots.len());
    if workers <= 1 {
        return job.extract(roots);
    }
    let opened = job.opened();
    let for_each = if opened.is_one_file() {
        BYTES_FOR_AN_ENTRY
    } else {
        BYTES_FOR_A_FILE
    };
    let effort = |skill: &SurveyedSkill| {
        skill
            .size
            .saturating_add(skill.files.saturating_mul(for_each))
    };
    let efforts: Vec<_> = skills.into_iter().map(effort).collect();
    let mut shares = vec![(0_u64, Vec::new()); workers];
    let mut largest_first: Vec<_> = (0..roots.len()).collect();
    largest_first.sort_by_key(|index| Reverse(efforts[*index]));
    for index in largest_first {
        let (load, share) = shares
            .iter_mut()
            .min_by_key(|(load, _)| *load)
            .expect("there is a share");
        *load = load.saturating_add(efforts[index]);
        share.push(index);
    }
    let surveyed = Mutex::new(Some(job));
    let extracted = map_in_parallel(&shares, shares.len(), |(_, share)| {
        let own: Vec<_> = share.iter().map(|index| roots[*index].clone()).collect();
        let first = surveyed.lock().map_err(Error::internal)?.take();
        first.map_or_else(
            || call.unpacking(|worker| opened.join(worker)?.extract(&own)),
            |job| job.extract(&own),
        )
    })?;
    let places = shares.into_iter().flat_map(|(_, share)| share);
    Ok(places
        .zip(extracted.into_iter().flatten())
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect())
}
