//! What a person can make up for when a skill's frontmatter lacks it.

use std::str::FromStr;

use skillhost_shared::protocol::unpack::MAX_DESCRIPTION_CHARS;
use skillhost_shared::{Error, Result, SkillName, checked_string};

use super::{DiagnosticCode, Level, SkillReport};

/// A person's words for a skill that has no description.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GivenDescription(String);

checked_string!(GivenDescription);

impl FromStr for GivenDescription {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().chars().count() {
            1..=MAX_DESCRIPTION_CHARS => Ok(Self(text.trim().to_owned())),
            length => Err(Error::invalid(
                format!("a description has 1 to {MAX_DESCRIPTION_CHARS} characters, not {length}"),
                "Say in a sentence what the skill does and when to use it.",
            )),
        }
    }
}

/// The name to install a skill under, and a description for it if it has none.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The name to install under, even if the skill has one.
    pub name: Option<SkillName>,
    /// The description to use, only if the skill has none.
    pub description: Option<GivenDescription>,
}

impl Overrides {
    fn fixes(&self, code: DiagnosticCode) -> bool {
        match code {
            DiagnosticCode::NameUnusable => self.name.is_some(),
            DiagnosticCode::FrontmatterMissing | DiagnosticCode::DescriptionMissing => {
                self.description.is_some()
            }
            _ => false,
        }
    }

    /// The report of a skill with `problem` once this has made up for what it lacks, or why that is not enough.
    pub(super) fn complete(&self, report: &SkillReport, problem: &Error) -> Result<SkillReport> {
        if !report
            .diagnostics
            .iter()
            .any(|fault| problem.is(fault.code) && self.fixes(fault.code))
        {
            return Err(problem.clone());
        }
        let mut report = SkillReport {
            installable: true,
            problem: None,
            ..report.clone()
        };
        for fault in report
            .diagnostics
            .iter_mut()
            .filter(|fault| fault.level == Level::Error)
        {
            if !self.fixes(fault.code) {
                return Err(fault.code.refusal(fault.message.clone()));
            }
            fault.level = Level::Warning;
        }
        report.name = report.name.or_else(|| self.name.clone());
        if report.description.is_empty() {
            report.description = self
                .description
                .as_ref()
                .ok_or_else(|| problem.clone())?
                .to_string();
        }
        match report.name {
            Some(_) => Ok(report),
            None => Err(DiagnosticCode::NameUnusable
                .refusal("its folder's name cannot be a skill's name".into())),
        }
    }
}
