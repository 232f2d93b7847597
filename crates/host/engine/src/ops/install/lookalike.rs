//! Keeps a new skill from taking a name that looks like another's.

use std::collections::BTreeSet;

use skillhost_model::codes::Code;
use skillhost_shared::confusable::look_alike;
use skillhost_shared::{Error, Result, SkillName};

use super::Candidate;
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::ops::lookup;
use crate::wording::Hint;

/// The names that are in use, with those that an install has claimed so far.
pub(super) struct Names(BTreeSet<SkillName>);

impl Names {
    pub(super) fn in_use(call: &Call, candidates: &[Candidate]) -> Result<Self> {
        let is_plain = |candidate: &Candidate| candidate.key.name.as_str().is_ascii();
        // Finding the external skills may start workers, which only a name that could imitate one is worth.
        let names = if candidates.iter().all(is_plain) {
            let managed = call.registry().call(RegistryMessage::Visible)?;
            managed.into_iter().map(|skill| skill.key.name).collect()
        } else {
            let all = lookup::all(call)?;
            all.iter().map(|skill| skill.key().name.clone()).collect()
        };
        Ok(Self(names))
    }

    /// Fails if `name` is new and looks like one that is in use.
    pub(super) fn claim(&mut self, call: &Call, name: &SkillName) -> Result<()> {
        if self.0.contains(name) {
            return Ok(());
        }
        if let Some(twin) = self
            .0
            .iter()
            .find(|used| look_alike(used.as_str(), name.as_str()))
        {
            let message = format!(
                "the name {} looks like {}, which another skill has",
                name.as_str().escape_default(),
                twin.as_str().escape_default()
            );
            return Err(Error::new(
                Code::NameTaken,
                message,
                call.hint(Hint::LookalikeName),
            ));
        }
        self.0.insert(name.clone());
        Ok(())
    }
}
