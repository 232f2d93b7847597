//! Listing and revoking "always allow".

use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_shared::{CommonCode, Error, Result, SkillName};
use skillhost_store::registry::StandingApproval;

use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::gate::{self, Setting};

/// The standing approvals.
#[derive(Debug, Serialize)]
pub struct Allowed {
    /// The standing approvals, by skill and script.
    pub standing: Vec<StandingApproval>,
}

/// Every standing approval.
pub fn list(call: &Call) -> Result<Allowed> {
    Ok(Allowed {
        standing: call.registry().call(RegistryMessage::Standing)?,
    })
}

/// The result of revoking.
#[derive(Debug, Serialize)]
pub struct Revoked {
    /// The approvals that no longer stand.
    pub revoked: Vec<StandingApproval>,
}

/// Revokes the standing approval with this id, or all of the skill with this name.
pub fn revoke(call: &Call, wanted: &str) -> Result<Revoked> {
    let mut revoked = list(call)?.standing;
    let name = SkillName::normalise(wanted);
    revoked.retain(|standing| {
        standing.id.as_str() == wanted || name.as_ref().is_some_and(|name| standing.names(name))
    });
    if revoked.is_empty() {
        return Err(Error::new(
            CommonCode::NotFound,
            format!("{wanted} has no standing approval"),
            "`skillhost allowed` lists them.",
        ));
    }
    let permit = gate::requested_by_person(call, None)?;
    let details = revoked.iter().map(
        |standing| json!({ "id": standing.id, "skill": standing.skill, "script": standing.script }),
    );
    if let Err(cause) = call.audit_each(ActorName::Registry, "revoke", details.collect()) {
        tracing::warn!("revoking goes ahead without a record: {cause}");
    }
    let ids: Vec<_> = revoked.iter().map(|standing| standing.id.clone()).collect();
    permit.apply(call, Setting::Revoke(ids))?;
    Ok(Revoked { revoked })
}
