//! Fetching many named skills again, with one download for each repository.

use std::collections::{HashMap, HashSet};

use skillhost_shared::{Digest, Error, Result, SkillRoot};

use super::install::Candidate;
use super::{download, inspect};
use crate::call::Call;
use crate::package::{Given, GivenDescription, PackageCode, Survey};
use crate::registry::SkillKey;
use crate::source::Source;

/// A skill, and where it was last found.
pub struct Wanted {
    pub key: SkillKey,
    pub source: Source,
    /// Its folder, without an archive's wrapper, if that is known.
    pub root: Option<SkillRoot>,
    /// A commit, and the digest that the skill had there.
    pub known: Option<(String, Digest)>,
    /// What describes it if it still has no description of its own.
    pub description: Option<GivenDescription>,
}

impl Wanted {
    /// Whether `found` is from the known commit, yet is not what that commit gave before.
    fn contradicts(&self, found: &Candidate) -> bool {
        self.known.as_ref().is_some_and(|(commit, digest)| {
            found.provenance.origin.commit.as_ref() == Some(commit) && found.digest != *digest
        })
    }

    /// The skill in its old folder or, if it has moved, the one with its name.
    fn find(&self, survey: &Survey) -> Result<SkillRoot> {
        let in_place = survey.skills.iter().find(|skill| Some(survey.unwrapped(&skill.root)) == self.root);
        let namesakes = || survey.skills.iter().filter(|skill| skill.name.as_ref() == Some(&self.key.name));
        in_place
            .or_else(|| namesakes().next().filter(|_| namesakes().count() == 1))
            .map(|skill| skill.root.clone())
            .ok_or_else(|| {
                let message = format!("{} no longer has the skill {}", self.source, self.key.name);
                Error::new(
                    PackageCode::SkillNotFound,
                    message,
                    "Inspect the source to see where it went, and install it again with --replace.",
                )
            })
    }
}

/// One result for each of `wanted`, in its order.
pub fn fetch_each(call: &Call, wanted: &[Wanted]) -> Result<Vec<Result<Candidate>>> {
    let mut groups: HashMap<Source, Vec<usize>> = HashMap::new();
    for (index, one) in wanted.iter().enumerate() {
        groups.entry(one.source.repository().unwrap_or_else(|| one.source.clone())).or_default().push(index);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, members)| members[0]);

    let mut results = Vec::new();
    for (whole, members) in groups {
        let group: Vec<_> = members.iter().map(|index| &wanted[*index]).collect();
        let is_shared = group.iter().any(|one| one.source != group[0].source);
        let found = fetch_group(call, is_shared.then_some(&whole), &group)
            .unwrap_or_else(|error| group.iter().map(|_| Err(error.clone())).collect());
        let confirmed = group.iter().zip(found).map(|(one, found)| {
            // Git attributes can make a folder's files differ from the same folder in the commit's archive.
            let other_way = || fetch_group(call, (!is_shared).then_some(&whole), &[one]).ok()?.pop()?.ok();
            found.map(|found| match whole != one.source && one.contradicts(&found) {
                true => other_way().filter(|second| !one.contradicts(second)).unwrap_or(found),
                false => found,
            })
        });
        results.extend(members.into_iter().zip(confirmed));
        call.check_cancelled()?;
    }
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Takes the group out of the `whole` repository or else from the one source that it has.
fn fetch_group(call: &Call, whole: Option<&Source>, group: &[&Wanted]) -> Result<Vec<Result<Candidate>>> {
    let names: Vec<_> = group
        .iter()
        .map(|one| {
            one.root
                .as_ref()
                .and_then(SkillRoot::path)
                .map_or(one.key.name.as_str(), |path| path.file_name())
                .to_owned()
        })
        .collect();
    let artifact = download::obtain(call, whole.unwrap_or(&group[0].source), &names)?;
    let review = inspect::review(call, &artifact, |survey| {
        Ok(group.iter().flat_map(|one| one.find(survey)).collect::<HashSet<_>>().into_iter().collect())
    })?;
    let by_root: HashMap<_, _> = review.skills.iter().map(|skill| (&skill.root, skill)).collect();
    let candidate = |one: &&Wanted| {
        let given = Given { name: Some(one.key.name.clone()), description: one.description.clone() };
        let mut candidate =
            Candidate::new(&review, by_root[&one.find(&review.survey)?], &given, one.key.project.clone())?;
        if whole.is_some() {
            candidate.provenance.origin = artifact.package.for_source(&one.source).origin_with(&review.survey);
        }
        Ok(candidate)
    };
    Ok(group.iter().map(candidate).collect())
}
