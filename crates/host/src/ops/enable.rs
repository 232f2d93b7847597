//! Enabling and disabling, which only a person does.

use serde::Serialize;
use serde_json::json;
use skillhost_shared::Result;

use super::lookup::{self, Installed, Skill};
use crate::actors::ActorName;
use crate::call::Call;

#[derive(Debug, Serialize)]
pub struct Switched {
    pub skills: Vec<Skill>,
    pub warnings: Vec<String>,
}

/// It needs no lease. Each host's runs watch the registry, so disabling stops them.
pub fn set_enabled(call: &Call, names: &[String], enabled: bool) -> Result<Switched> {
    let skills = lookup::find_each(call, names)?;
    let warnings = switch(call, &skills, enabled)?;
    let ids: Vec<_> = skills.iter().map(|skill| skill.id().to_string()).collect();
    Ok(Switched {
        skills: lookup::find_each(call, &ids)?.into_iter().map(|skill| skill.view(call)).collect(),
        warnings,
    })
}

/// Gives warnings about what did not follow.
pub fn switch(call: &Call, skills: &[Installed], enabled: bool) -> Result<Vec<String>> {
    let details =
        skills.iter().map(|skill| json!({ "skill": skill.key().name, "id": skill.id(), "digest": skill.digest() }));
    let mut warnings = Vec::new();
    match call.audit_each(ActorName::Registry, if enabled { "enable" } else { "disable" }, details.collect()) {
        // A broken log must not keep a skill running.
        Err(cause) if !enabled => warnings.push(format!("This was not recorded in the audit log. {}", cause.hint())),
        recorded => recorded?,
    }
    let exact: Vec<_> = skills.iter().map(|skill| (skill.id().clone(), skill.digest())).collect();
    call.core.registry.call(move |registry| registry.set_enabled(&exact, enabled))?;
    warnings.extend(super::link::refresh_copies(call));
    Ok(warnings)
}
