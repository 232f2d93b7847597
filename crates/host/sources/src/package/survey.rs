//! The skills in a package, and choosing among them.

use skillhost_shared::protocol::unpack::{PackageCode, SurveyedSkill, rules::is_manifest};
use skillhost_shared::{EntryPath, Error, Result, SkillName, SkillRoot};

const MAX_CANDIDATES: usize = 12;

/// What a package holds, as far as its listing and each `SKILL.md`'s head tell.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PackageSurvey {
    /// The package's skills, sorted by root.
    pub skills: Vec<SurveyedSkill>,
    /// The one folder that holds everything in an archive, such as `repo-main`.
    pub wrapper: Option<EntryPath>,
    /// The commit that `git archive` recorded. It is the archive's own claim.
    pub commit: Option<String>,
}

impl PackageSurvey {
    /// Every skill's root.
    pub fn roots(&self) -> Vec<SkillRoot> {
        self.skills.iter().map(|skill| skill.root.clone()).collect()
    }

    /// `root` without the wrapper folder, which stays the same from one commit to the next.
    pub fn unwrapped(&self, root: &SkillRoot) -> SkillRoot {
        let wrapper = self
            .wrapper
            .clone()
            .map(SkillRoot::from)
            .unwrap_or_default();
        wrapper.relative(root).unwrap_or_else(|| root.clone())
    }

    /// The skill at exactly `root`.
    pub fn at(&self, root: &SkillRoot) -> Result<&SurveyedSkill> {
        let place = self.skills.binary_search_by(|skill| skill.root.cmp(root));
        place
            .map(|place| &self.skills[place])
            .map_err(|_| self.unknown(root.as_str()))
    }

    /// The skill that a person means by `typed`. The first of these that fits any skill decides: its root,
    /// its root without the wrapper, its name in any case, the end of its root in any case.
    pub fn select(&self, typed: &str) -> Result<&SurveyedSkill> {
        let root = typed.trim().parse().ok().map(folder_of);
        let name = SkillName::normalise(typed);
        let ending = root.as_ref().map(|root| format!("/{root}").to_lowercase());
        let ends_so = |skill: &SurveyedSkill, ending: &str| {
            format!("/{}", skill.root).to_lowercase().ends_with(ending)
        };
        let ways: [&dyn Fn(&SurveyedSkill) -> bool; 4] = [
            &|skill| root.as_ref() == Some(&skill.root),
            &|skill| root == Some(self.unwrapped(&skill.root)),
            &|skill| name.is_some() && skill.name == name,
            &|skill| ending.as_ref().is_some_and(|ending| ends_so(skill, ending)),
        ];
        for fits in ways {
            match self
                .skills
                .iter()
                .filter(|skill| fits(skill))
                .collect::<Vec<_>>()[..]
            {
                [] => {}
                [skill] => return Ok(skill),
                ref several => {
                    let roots = several
                        .iter()
                        .map(|skill| self.unwrapped(&skill.root).to_string());
                    let message = format!(
                        "`{typed}` fits {} skills: {}",
                        several.len(),
                        some_of(roots)
                    );
                    return Err(Error::new(
                        PackageCode::SkillAmbiguous,
                        message,
                        "Name one of them by its folder.",
                    ));
                }
            }
        }
        Err(self.unknown(typed))
    }

    /// The skills that a source means by pointing at `folder`, which is given without the wrapper:
    /// those in and below it. A path to a `SKILL.md` means that one skill.
    pub fn narrow(&self, folder: &SkillRoot) -> Result<Self> {
        let pointed = folder_of(folder.clone());
        let fits = |root: &SkillRoot| {
            if pointed == *folder {
                pointed.relative(root).is_some()
            } else {
                pointed == *root
            }
        };
        let matching = |root_of: &dyn Fn(&SkillRoot) -> SkillRoot| {
            let skills: Vec<_> = self
                .skills
                .iter()
                .filter(|skill| fits(&root_of(&skill.root)))
                .cloned()
                .collect();
            (!skills.is_empty()).then_some(skills)
        };
        let skills = matching(&|root| self.unwrapped(root)).or_else(|| matching(&SkillRoot::clone));
        let skills = skills.ok_or_else(|| self.unknown(folder.as_str()))?;
        Ok(Self {
            skills,
            wrapper: self.wrapper.clone(),
            commit: self.commit.clone(),
        })
    }

    /// Candidates that share a word with what was typed come first.
    fn unknown(&self, typed: &str) -> Error {
        let label = |skill: &SurveyedSkill| {
            skill.name.as_ref().map_or_else(
                || self.unwrapped(&skill.root).to_string(),
                SkillName::to_string,
            )
        };
        let lower = typed.to_lowercase();
        let words: Vec<_> = lower
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 2)
            .take(8)
            .collect();
        let mut labels: Vec<_> = self.skills.iter().map(label).collect();
        labels
            .sort_by_cached_key(|label| words.iter().filter(|word| !label.contains(*word)).count());
        Error::new(
            PackageCode::SkillNotFound,
            format!(
                "the package has no skill `{typed}`; it has {}",
                some_of(labels.into_iter())
            ),
            "Give a skill's name or its folder in the package. Inspect the package to see them all.",
        )
    }
}

/// The skill folder for `path`: `path` itself, or the parent if `path` names a `SKILL.md`.
fn folder_of(path: SkillRoot) -> SkillRoot {
    path.path()
        .filter(|path| is_manifest(path.file_name()))
        .map(EntryPath::parent)
        .unwrap_or(path)
}

fn some_of(labels: impl ExactSizeIterator<Item = String>) -> String {
    let more = labels.len().saturating_sub(MAX_CANDIDATES);
    let listed = labels.take(MAX_CANDIDATES).collect::<Vec<_>>().join(", ");
    if more == 0 {
        listed
    } else {
        format!("{listed} and {more} more")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(skills: &[(&str, &str)]) -> PackageSurvey {
        let skill = |&(root, name): &(&str, &str)| SurveyedSkill {
            root: format!("repo-main/{root}").parse().unwrap(),
            name: SkillName::normalise(name),
            description: String::new(),
            size: 0,
            files: 0,
            problem: None,
        };
        PackageSurvey {
            skills: skills.iter().map(skill).collect(),
            wrapper: "repo-main".parse().ok(),
            commit: None,
        }
    }

    const SKILLS: [(&str, &str); 5] = [
        ("", "all"),
        ("a/pdf", "pdf"),
        ("a/pdf/forms", "pdf-forms"),
        ("ab/Sheets", "excel"),
        ("b/pdf", "pdf"),
    ];

    #[test]
    fn a_skill_answers_to_its_root_name_or_folder() {
        let survey = survey(&SKILLS);
        for (typed, place) in [
            ("repo-main/b/pdf", 4),
            ("./b/pdf/", 4),
            (r"a\pdf\SKILL.md", 1),
            (".", 0),
            ("PDF Forms", 2),
            ("sheets", 3),
            ("pdf/forms", 2),
        ] {
            assert_eq!(survey.select(typed), Ok(&survey.skills[place]), "{typed}");
        }
        assert_eq!(
            survey.select("pdf").unwrap_err().message(),
            "`pdf` fits 2 skills: a/pdf, b/pdf"
        );
        assert_eq!(survey.select("../x").unwrap_err().code(), "skill_not_found");
    }

    #[test]
    fn an_unknown_skill_lists_a_few_candidates_the_likeliest_first() {
        let mut skills = vec![("x", "other"); 99];
        skills.push(("y", "pdf-forms"));
        let error = survey(&skills).select("forms-tool").unwrap_err();
        assert!(
            error.message().contains("it has pdf-forms, other")
                && error.message().ends_with("and 88 more")
        );
    }

    #[test]
    fn a_folder_narrows_to_the_skills_in_it() {
        let survey = survey(&SKILLS);
        let narrowed = |folder: &str| {
            survey
                .narrow(&folder.parse().unwrap())
                .map(|survey| survey.skills)
        };
        assert_eq!(narrowed("a").unwrap(), survey.skills[1..3]);
        assert_eq!(narrowed("a/pdf/SKILL.md").unwrap(), survey.skills[1..2]);
        assert_eq!(narrowed(".").unwrap(), survey.skills);
        assert_eq!(narrowed("c").unwrap_err().code(), "skill_not_found");
    }
}
