//! Comparing installed skills with their sources, and updating them.

use serde::Serialize;
use skillhost_shared::{Digest, Error, Result, SkillName};

use super::compare::Comparison;
use super::install::{self, Candidate, Failure, Outcome, Step};
use super::lookup::{self, Installed};
use super::upstream::{Latest, Wanted, fetch_each};
use crate::call::Call;
use crate::card::Kind;
use crate::codes::Code;
use crate::registry::{Difference, Managed, Scope};

/// What a replacement may pass over. Without these, that skill is left as it is.
#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Tolerance {
    /// With --yes, go ahead although a new version has a new high finding
    #[arg(long)]
    pub accept_findings: bool,
    /// Go ahead although the installed copy was edited
    #[arg(long)]
    pub discard_edits: bool,
}

impl Tolerance {
    pub fn check(self, step: &Step) -> Result<()> {
        let (name, Some(old)) = (&step.candidate.key.name, &step.replaces) else {
            return Ok(());
        };
        if let Some(edit) = old.edits.first().filter(|_| !self.discard_edits) {
            let message = format!(
                "{name} was edited after it was installed ({} is {})",
                edit.path,
                edit.change.replace('_', " ")
            );
            let hint = format!(
                "Save the edits from {}; a person can then add --discard-edits on the command line.",
                old.skill.path.display()
            );
            return Err(Error::new(Code::SkillModified, message, hint));
        }
        if let Some(finding) = old
            .comparison
            .new_high_finding()
            .filter(|_| !self.accept_findings)
        {
            let message = format!(
                "the new version of {name} has a high finding at {}:{}: {}",
                finding.path, finding.line, finding.message
            );
            return Err(Error::new(
                Code::NewFinding,
                message,
                "Read the card by leaving --yes out, or add --accept-findings.",
            ));
        }
        Ok(())
    }
}

/// Each named skill, or every managed one, with what its source holds now; `None` for one that is pinned.
fn latest(
    call: &Call,
    names: &[String],
    plan: impl Fn(&Managed, Candidate) -> Result<Option<Step>> + Sync,
) -> Result<Vec<(Managed, Option<Result<Latest>>)>> {
    let skills = lookup::managed(call, names, "update")?;
    let (mut found, mut places, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
    found.resize_with(skills.len(), || None);
    for (place, skill) in skills
        .iter()
        .enumerate()
        .filter(|(_, skill)| !skill.version.provenance.origin.pinned)
    {
        match newest_of(skill) {
            Ok(one) => {
                places.push(place);
                wanted.push(one);
            }
            Err(error) => found[place] = Some(Err(error)),
        }
    }
    for (place, result) in places.iter().zip(fetch_each(call, &wanted, &|index, new| {
        plan(&skills[places[index]], new)
    })?) {
        found[*place] = Some(result);
    }
    Ok(skills.into_iter().zip(found).collect())
}

fn newest_of(skill: &Managed) -> Result<Wanted> {
    let provenance = &skill.version.provenance;
    Ok(Wanted {
        key: skill.key.clone(),
        source: provenance.origin.latest()?,
        root: Some(provenance.root.clone()),
        known: provenance
            .origin
            .commit
            .clone()
            .map(|commit| (commit, skill.version.digest)),
        description: provenance.given_description.clone(),
    })
}

/// Updates under one card. A skill that cannot be updated fails alone.
pub fn update(call: &Call, names: &[String], tolerance: Tolerance) -> Result<Outcome> {
    let (mut outcome, mut steps) = (Outcome::default(), Vec::new());
    let plan = |skill: &Managed, new: Candidate| {
        let may_change = new.digest != skill.version.digest || tolerance.discard_edits;
        let step = may_change
            .then(|| Step::update(call, new, skill))
            .transpose()?
            .filter(|step| !step.changes_nothing());
        step.iter()
            .try_for_each(|step| tolerance.check(step))
            .map(|()| step)
    };
    for (skill, found) in latest(call, names, plan)? {
        if found.is_none() {
            outcome.warnings.push(format!(
                "{} is pinned to {}. To move it, install another with --replace.",
                skill.key.name, skill.version.provenance.origin
            ));
        }
        match found.transpose().map(|found| found?.step) {
            Ok(Some(step)) => steps.push(step),
            Ok(None) => outcome.unchanged.push(Installed::from(skill).view(call)),
            Err(error) => outcome.failed.push(Failure {
                name: Some(skill.key.name),
                root: skill.version.provenance.root,
                error,
            }),
        }
    }
    install::apply(call, Kind::Update, steps, &mut outcome)?;
    Ok(outcome.concluded())
}

#[derive(Debug, Serialize)]
pub struct Outdated {
    pub skills: Vec<Freshness>,
    /// The first failure, if a source could not be checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

#[derive(Debug, Serialize)]
pub struct Freshness {
    pub name: SkillName,
    pub scope: Scope,
    pub source: String,
    /// `current`, `outdated`, `pinned` or `unknown`.
    pub status: &'static str,
    pub digest: Digest,
    pub latest_digest: Option<Digest>,
    pub problem: Option<Error>,
}

/// It changes nothing.
pub fn outdated(call: &Call, names: &[String]) -> Result<Outdated> {
    let judge = |(skill, found): (Managed, Option<Result<Latest>>)| {
        let (status, latest_digest, problem) = match found {
            None => ("pinned", None, None),
            Some(Ok(new)) => (
                if new.digest == skill.version.digest {
                    "current"
                } else {
                    "outdated"
                },
                Some(new.digest),
                None,
            ),
            Some(Err(error)) => ("unknown", None, Some(error)),
        };
        let (scope, source) = (
            skill.key.scope(),
            skill.version.provenance.origin.to_string(),
        );
        Freshness {
            name: skill.key.name,
            scope,
            source,
            status,
            digest: skill.version.digest,
            latest_digest,
            problem,
        }
    };
    let skills: Vec<_> = latest(call, names, |_, _| Ok(None))?
        .into_iter()
        .map(judge)
        .collect();
    Ok(Outdated {
        error: skills.iter().find_map(|skill| skill.problem.clone()),
        skills,
    })
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub name: SkillName,
    pub pinned: bool,
    /// From the version that was approved to what its source holds now.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// How the installed copy differs from the version that was approved.
    pub local_edits: Vec<Difference>,
}

/// What an update would change. It changes nothing.
pub fn diff(call: &Call, name: &str) -> Result<Diff> {
    let (skill, found) = latest(call, &[name.to_owned()], |skill, new| {
        Step::update(call, new, skill).map(Some)
    })?
    .remove(0);
    let step = found.transpose()?.and_then(|found| found.step);
    let (name, pinned) = (skill.key.name.clone(), step.is_none());
    Ok(match step.and_then(|step| step.replaces) {
        Some(old) => Diff {
            name,
            pinned,
            comparison: old.comparison,
            local_edits: old.edits,
        },
        None => {
            let local_edits = super::verify::local_edits(
                call,
                &skill,
                &crate::registry::OnDisk::scan(&skill.path)?,
            )?;
            Diff {
                name,
                pinned,
                comparison: Comparison::default(),
                local_edits,
            }
        }
    })
}
