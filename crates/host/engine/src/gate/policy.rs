//! What is refused before anybody is asked.

use std::path::Path;

use skillhost_model::codes::Code;
use skillhost_shared::{Error, Result, SkillName};
use skillhost_sources::package::Finding;
use skillhost_store::registry::Difference;

use crate::call::Call;
use crate::caller::Caller;
use crate::switch::{ExecMode, Position};
use crate::wording::Hint;

/// The execution switch's current position. For a model, the switch must be on.
pub(crate) fn exec_switch(call: &Call) -> Result<Position> {
    let switch = call.switch().position();
    if call.caller == Caller::Model && switch.mode == ExecMode::Off {
        let hint = call.hint(Hint::ExecDisabled);
        return Err(Error::new(
            Code::ExecDisabled,
            "scripts are switched off in this host",
            hint,
        ));
    }
    Ok(switch)
}

/// What a replacement may pass over. Without these, that skill is left as it is.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tolerance {
    /// Go ahead although a new version has a new high finding.
    pub accept_findings: bool,
    /// Go ahead although the installed copy was edited.
    pub discard_edits: bool,
}

/// What would be lost or let in if an installed skill were replaced.
pub(crate) struct Replacement<'a> {
    pub(crate) name: &'a SkillName,
    /// The installed copy's folder.
    pub(crate) folder: &'a Path,
    pub(crate) edits: &'a [Difference],
    pub(crate) new_high_finding: Option<&'a Finding>,
}

impl Tolerance {
    /// Refuses a replacement that would lose edits or bring a new high finding, unless that is tolerated.
    /// It is applied to each skill before a plan is made of the rest, so that one can fail alone.
    pub(crate) fn check(self, call: &Call, replacement: &Replacement<'_>) -> Result<()> {
        let name = replacement.name;
        if let Some(edit) = replacement.edits.first().filter(|_| !self.discard_edits) {
            let message = format!(
                "{name} was edited after it was installed ({} is {})",
                edit.path,
                edit.change.replace('_', " ")
            );
            let hint = call.hint(Hint::SaveEdits(replacement.folder));
            return Err(Error::new(Code::SkillModified, message, hint));
        }
        if let Some(finding) = replacement
            .new_high_finding
            .filter(|_| !self.accept_findings)
        {
            let message = format!(
                "the new version of {name} has a high finding at {}:{}: {}",
                finding.path, finding.line, finding.message
            );
            return Err(Error::new(
                Code::NewFinding,
                message,
                call.hint(Hint::NewFinding),
            ));
        }
        Ok(())
    }
}
