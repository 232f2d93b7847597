//! Installing skills from a staged package.

mod apply;
mod card;
mod plan;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_shared::{Error, Result, SkillName, SkillRoot};

pub use self::apply::apply;
pub use self::plan::{Candidate, Step, present};
use super::inspect;
use super::lookup::{Installed, Skill};
use super::review::{Review, review, review_all};
use crate::approvals::Approvals;
use crate::call::{Call, Caller};
use crate::card::{Kind, count};
use crate::codes::Code;
use crate::ids::SkillId;
use crate::package::{Given, Survey, SurveyedSkill};
use crate::registry::{Managed, Scope, SkillKey};
use crate::tasks::Artifact;

const NAMES_IN_A_MESSAGE: usize = 20;

/// What a taken name may be taken from.
#[derive(Debug, Clone, Default)]
pub enum Replace {
    #[default]
    Nothing,
    /// Whichever skill has it, which the card shows.
    Any,
    Only(SkillId),
}

#[derive(Debug, Default)]
pub struct Request {
    /// Names, or folders in the package.
    pub skills: Vec<String>,
    pub all: bool,
    pub enable: bool,
    pub replace: Replace,
    pub given: Given,
    pub scope: Scope,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Outcome {
    pub installed: Vec<Skill>,
    pub unchanged: Vec<Skill>,
    pub failed: Vec<Failure>,
    pub warnings: Vec<String>,
    /// Present if any skill failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Failure {
    pub name: Option<SkillName>,
    pub root: SkillRoot,
    #[serde(flatten)]
    pub error: Error,
}

impl Request {
    fn is_for_one(&self) -> bool {
        self.given.name.is_some() || self.given.description.is_some()
    }
}

impl Failure {
    /// Its folder, which unlike its name tells it from every other skill of a package.
    pub fn label(&self) -> &str {
        self.name
            .as_ref()
            .filter(|_| self.root.path().is_none())
            .map_or(self.root.as_str(), SkillName::as_str)
    }
}

impl Outcome {
    /// Sums up the failures in `error`.
    pub fn concluded(mut self) -> Self {
        self.error = match self.failed.as_slice() {
            [] => None,
            [only] => Some(only.error.clone()),
            several => Some(Error::new(
                Code::SomeFailed,
                format!("{} failed", count(several.len(), "skill")),
                "Each is listed with its cause and its next step.",
            )),
        };
        self
    }
}

/// Reviews the chosen skills, asks once, and installs those that can be, all or none.
pub fn install(call: &Call, artifact: &Artifact, request: &Request) -> Result<Outcome> {
    let project = request.scope.project(&call.core.settings.places)?;
    call.core.approvals.cast(Approvals::warm_up);
    let review = if request.all && request.skills.is_empty() && !request.is_for_one() {
        review_all(call, artifact)
    } else {
        review(call, artifact, |survey| {
            choose(call, artifact, survey, request)
        })
    }?;
    let mut outcome = Outcome::default();
    let candidates = candidates(review, request, &project, &mut outcome);
    let present = plan::present(call, candidates.iter().map(|candidate| &candidate.key))?;

    let (mut steps, mut unchanged, mut claimed) = (Vec::new(), Vec::new(), HashMap::new());
    for candidate in candidates {
        let (name, root, holder) = (
            Some(candidate.key.name.clone()),
            candidate.skill.root.clone(),
            present.get(&candidate.key),
        );
        let placed = match claimed.get(&candidate.key) {
            Some((_, digest)) if *digest == candidate.digest => continue,
            Some((first, _)) => Err(taken_in_package(&candidate, first)),
            None => {
                claimed.insert(candidate.key.clone(), (root.clone(), candidate.digest));
                place(call, candidate, holder, request)
            }
        };
        match placed {
            Ok(Some(step)) => steps.push(step),
            Ok(None) => unchanged.extend(holder.cloned().map(Installed::from)),
            Err(error) => outcome.failed.push(Failure { name, root, error }),
        }
    }
    apply(call, Kind::Install, steps, &mut outcome)?;

    // No card was shown for these, so only a person's own command may write them to the lock file.
    let typed = unchanged.iter().filter(|_| call.caller == Caller::Person);
    outcome.warnings.extend(super::follow::record_in_lock(
        call,
        typed.map(Installed::key),
    ));
    keep(call, unchanged, request.enable, &mut outcome)?;
    Ok(outcome.concluded())
}

/// Reports skills that are already as they were asked for, and enables them if that was asked too.
pub fn keep(
    call: &Call,
    skills: Vec<Installed>,
    enable: bool,
    outcome: &mut Outcome,
) -> Result<()> {
    if enable && skills.iter().any(|skill| skill.enabled_at().is_none()) {
        outcome
            .warnings
            .extend(super::enable::switch(call, &skills, true)?);
    }
    let view = |skill: Installed| Skill {
        enabled: enable || skill.enabled_at().is_some(),
        ..skill.view(call)
    };
    outcome.unchanged.extend(skills.into_iter().map(view));
    Ok(())
}

fn choose(
    call: &Call,
    artifact: &Artifact,
    survey: &Survey,
    request: &Request,
) -> Result<Vec<SkillRoot>> {
    let label = |skill: &SurveyedSkill| {
        skill
            .name
            .as_ref()
            .map_or_else(|| skill.root.to_string(), SkillName::to_string)
    };
    let roots = if !request.skills.is_empty() {
        inspect::select(survey, &request.skills)?
    } else if request.all || survey.skills.len() == 1 {
        survey.roots()
    } else {
        let about = |skill: &SurveyedSkill| match &skill.problem {
            Some(problem) => format!("cannot be installed: {problem}"),
            None => skill.description.clone(),
        };
        let options: Vec<_> = survey
            .skills
            .iter()
            .map(|skill| (label(skill), about(skill)))
            .collect();
        let picked = call
            .front
            .pick(&options)?
            .filter(|picked| !picked.is_empty());
        let picked = picked.ok_or_else(|| choice_required(call, artifact, &options))?;
        picked
            .into_iter()
            .map(|index| survey.skills[index].root.clone())
            .collect()
    };
    if request.is_for_one() && roots.len() > 1 {
        return Err(Error::invalid(
            format!(
                "--as and --description are for one skill, but {} are chosen",
                count(roots.len(), "skill")
            ),
            "Choose one with --skill.",
        ));
    }
    Ok(roots)
}

fn choice_required(call: &Call, artifact: &Artifact, options: &[(String, String)]) -> Error {
    let mut names: Vec<_> = options
        .iter()
        .take(NAMES_IN_A_MESSAGE)
        .map(|(label, _)| label.as_str())
        .collect();
    names.extend((options.len() > NAMES_IN_A_MESSAGE).then_some("…"));
    let hint = match call.caller {
        Caller::Person => "Choose with --skill NAME, or take all with --all.".to_owned(),
        Caller::Model => format!(
            "Give one as `root` to skill_install_package, with artifact_id {}; skill_inspect_package describes them.",
            artifact.id
        ),
    };
    let message = format!(
        "the package has {}: {}",
        count(options.len(), "skill"),
        names.join(", ")
    );
    Error::new(Code::ChoiceRequired, message, hint)
}

/// The skills that can be installed. Of several with one name, one whose folder has that name comes first.
fn candidates(
    review: Review,
    request: &Request,
    project: &Option<std::path::PathBuf>,
    outcome: &mut Outcome,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for skill in &review.skills {
        if request.given.description.is_some() && !skill.description.is_empty() {
            outcome.warnings.push(
                "--description is not used, since the skill has a description of its own.".into(),
            );
        }
        match Candidate::new(&review, skill, &request.given, project.clone()) {
            Ok(candidate) => candidates.push(candidate),
            Err(error) => outcome.failed.push(Failure {
                name: skill.name.clone(),
                root: skill.root.clone(),
                error,
            }),
        }
    }
    candidates.sort_by_cached_key(|candidate| {
        let folder = candidate
            .skill
            .root
            .path()
            .and_then(|path| SkillName::normalise(path.file_name()));
        (
            candidate.key.name.clone(),
            folder.as_ref() != Some(&candidate.key.name),
            candidate.skill.root.as_str().len(),
        )
    });
    candidates
}

/// The step that installs `candidate`, or `None` if it is there already.
fn place(
    call: &Call,
    candidate: Candidate,
    holder: Option<&Managed>,
    request: &Request,
) -> Result<Option<Step>> {
    let may_replace = match (&request.replace, holder) {
        (Replace::Only(id), holder) if holder.is_none_or(|holder| holder.id != *id) => {
            let message = format!(
                "{id} is not the {} skill called {}",
                candidate.key.scope(),
                candidate.key.name
            );
            return Err(holder.map_or_else(
                || Error::invalid(message, "Leave replace_id out: the name is free."),
                |holder| taken(call, holder),
            ));
        }
        (replace, _) => !matches!(replace, Replace::Nothing),
    };
    match holder {
        Some(holder) if holder.version.digest == candidate.digest && !may_replace => {
            match holder.version.provenance.given_description
                == candidate.provenance.given_description
            {
                true => Ok(None),
                false => Err(Error::new(
                    Code::NameTaken,
                    format!("{} is installed with another description", holder.key.name),
                    "Add --replace to give it this one.",
                )),
            }
        }
        Some(holder) if !may_replace => Err(taken(call, holder)),
        _ => Step::new(call, candidate, holder, request.enable)
            .map(|step| Some(step).filter(|step| !step.changes_nothing())),
    }
}

fn taken(call: &Call, holder: &Managed) -> Error {
    let SkillKey { name, .. } = &holder.key;
    let hint = match call.caller {
        Caller::Person => "Add --replace to replace it, or --as NAME to keep both.".to_owned(),
        Caller::Model => format!(
            "Ask the person. If they want it replaced, call again with replace_id {}.",
            holder.id
        ),
    };
    Error::new(
        Code::NameTaken,
        format!(
            "another skill called {name} is installed, from {}",
            holder.version.provenance.origin
        ),
        hint,
    )
}

fn taken_in_package(candidate: &Candidate, first: &SkillRoot) -> Error {
    Error::new(
        Code::NameTaken,
        format!(
            "{first} in the same package is also called {}",
            candidate.key.name
        ),
        format!(
            "Install this one with --skill {} --as NAME.",
            crate::card::shell_word(candidate.skill.root.as_str())
        ),
    )
}
