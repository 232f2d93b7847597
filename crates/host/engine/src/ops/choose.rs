//! Choosing among a package's skills, where several folders may hold a skill of one name.

use std::collections::{HashMap, HashSet};

use skillhost_shared::{Result, SkillRoot};
use skillhost_sources::package::{PackageSurvey, ReviewedSkill};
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

    /// The skill that `typed` names, by its name or folder.
    pub fn by_name(survey: &PackageSurvey, typed: &str) -> Result<Self> {
        let candidates = survey.candidates(typed)?.into_iter();
        let mut roots: Vec<_> = candidates.map(|skill| skill.root.clone()).collect();
        roots.sort_by_key(|root| {
            root.path()
                .map(|path| (path.is_hidden(), path.names().count()))
        });
        let typed = typed.to_owned();
        Ok(Self { typed, roots })
    }

    /// Each skill that is `wanted` by its name or folder, once.
    pub fn named(survey: &PackageSurvey, wanted: &[String]) -> Result<Vec<Self>> {
        let choices = wanted.iter().map(|typed| Self::by_name(survey, typed));
        let mut choices: Vec<_> = choices.collect::<Result<_>>()?;
        let mut seen = HashSet::new();
        choices.retain(|choice| seen.insert(choice.roots[0].clone()));
        Ok(choices)
    }

    /// The folders to review for `choices`, each once.
    pub fn roots<'a>(choices: impl IntoIterator<Item = &'a Self>) -> Vec<SkillRoot> {
        let mut seen = HashSet::new();
        let roots = choices.into_iter().flat_map(|choice| &choice.roots);
        roots.filter(|root| seen.insert(*root)).cloned().collect()
    }

    /// The chosen skill among the `reviewed` ones, unless the folders that fit turned out to differ.
    pub fn settle<'a>(
        &self,
        survey: &PackageSurvey,
        reviewed: &HashMap<&SkillRoot, &'a ReviewedSkill>,
    ) -> Result<&'a ReviewedSkill> {
        let first = reviewed[&self.roots[0]];
        match self
            .roots
            .iter()
            .all(|root| reviewed[root].digest == first.digest)
        {
            true => Ok(first),
            false => Err(survey.ambiguous(&self.typed, self.roots.iter())),
        }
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
        Ok(Choice::roots(&choices))
    })?;
    let reviewed = review.by_root();
    let settle = |choice: &Choice| choice.settle(&review.survey, &reviewed).cloned();
    let skills = choices.iter().map(settle).collect::<Result<_>>()?;
    Ok(PackageReview { skills, ..review })
}
