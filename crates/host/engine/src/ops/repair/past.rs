//! What the registry's audit log still knows of a lost database.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::SkillId;
use skillhost_shared::{Digest, SkillName};
use skillhost_store::audit::{AuditFilter, read_latest};
use skillhost_store::registry::{Link, Scope};

/// The versions that were installed, and the links that were not removed.
#[derive(Default)]
pub struct AuditedPast {
    pub versions: HashMap<(SkillName, Digest), PastVersion>,
    pub links: Vec<Link>,
}

/// The last record of a version's becoming current.
#[derive(Deserialize)]
pub struct PastVersion {
    skill: SkillName,
    digest: Digest,
    pub id: SkillId,
    pub scope: Option<Scope>,
    pub source: Option<String>,
    /// The version's position in the log.
    #[serde(skip)]
    pub order: usize,
}

impl AuditedPast {
    /// A log that cannot be read knows nothing.
    pub fn read(state: &Path) -> Self {
        let filter = AuditFilter {
            actor: Some(ActorName::Registry),
            ..AuditFilter::default()
        };
        let mut past = Self::default();
        for (order, record) in read_latest(state, &filter, usize::MAX)
            .into_iter()
            .flatten()
            .enumerate()
        {
            let detail = &record.entry.detail;
            match record.entry.event.as_str() {
                "install" | "update" | "sync" | "rollback" => {
                    PastVersion::deserialize(detail)
                        .into_iter()
                        .for_each(|version| past.note(version, order));
                }
                event @ ("link" | "unlink") => {
                    let Ok(link) = Link::deserialize(detail) else {
                        continue;
                    };
                    past.links.retain(|other| {
                        (&other.agent, &other.project) != (&link.agent, &link.project)
                    });
                    past.links.extend((event == "link").then_some(link));
                }
                _ => {}
            }
        }
        past
    }

    fn note(&mut self, mut version: PastVersion, order: usize) {
        let key = (version.skill.clone(), version.digest);
        // A rollback's record has neither.
        if let Some(earlier) = self.versions.remove(&key) {
            version.scope = version.scope.or(earlier.scope);
            version.source = version.source.or(earlier.source);
        }
        self.versions.insert(key, PastVersion { order, ..version });
    }
}
