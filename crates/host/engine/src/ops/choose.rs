//! Choosing among a package's skills, where several folders may hold a skill of one name.

use std::collections::HashSet;

use skillhost_shared::{Result, SkillRoot};
use skillhost_sources::package::PackageSurvey;
use skillhost_sources::source::NamedSkill;

use super::review::{PackageReview, review};
use crate::call::Call;
use crate::tasks::Artifact;

/// One skill that was asked for.
pub struct Choice {
    typed: String,
    /// The folders that fit equally well. Any one will do if they hold the same files.
    roots: Vec<SkillRoot>,
}

impl Choice {
    /// The skill at exactly `root`.
    pub fn at(root: &SkillRoot) -> Self {
        Self {
            typed: root.to_string(),
            roots: vec![root.clone()],
        }
    }

    /// Every skill of `survey`.
    pub fn all(survey: &PackageSurvey) -> Vec<Self> {
        Vec::from_iter(survey.skills.iter().map(|skill| Self::at(&skill.root)))
    }

    /// Each skill that is `wanted` by its name or folder, once.
    pub fn named(survey: &PackageSurvey, wanted: &[String]) -> Result<Vec<Self>> {
        let mut choices = Vec::new();
        let mut seen = HashSet::new();
        for typed in wanted {
            let candidates = survey.candidates(typed)?.into_iter();
            let mut roots: Vec<_> = candidates.map(|skill| skill.root.clone()).collect();
            roots.sort_by_key(|root| {
                root.path()
                    .map(|path| (path.is_hidden(), path.names().count()))
            });
            if seen.insert(roots[0].clone()) {
                let typed = typed.clone();
                choices.push(Self { typed, roots });
            }
        }
        Ok(choices)
    }
}

/// Reviews one skill for each of the choices that `choose` makes from the package's survey.
pub fn review_chosen(
    call: &Call,
    artifact: &Artifact,
    choose: impl FnOnce(&PackageSurvey) -> Result<Vec<Choice>>,
) -> Result<PackageReview> {
    let mut choices = Vec::new();
    let review = review(call, artifact, |survey| {
        choices = match &artifact.package.skill {
            // The source has named one skill, and these are its copies.
            Some(NamedSkill::Typed(name)) if survey.skills.len() > 1 => {
                Choice::named(survey, std::slice::from_ref(name))?
            }
            _ => choose(survey)?,
        };
        let mut seen = HashSet::new();
        let roots = choices.iter().flat_map(|choice| &choice.roots);
        Ok(roots.filter(|root| seen.insert(*root)).cloned().collect())
    })?;
    let by_root = review.by_root();
    let settle = |Choice { typed, roots }: &Choice| {
        let first = by_root[&roots[0]];
        match roots
            .iter()
            .all(|root| by_root[root].digest == first.digest)
        {
            true => Ok(first.clone()),
            false => Err(review.survey.ambiguous(typed, roots.iter())),
        }
    };
    let skills = choices.iter().map(settle).collect::<Result<_>>()?;
    Ok(PackageReview { skills, ..review })
}
