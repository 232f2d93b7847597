//! "Always allow": approvals that a person gave for more than one run.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use skillhost_model::ids::{SkillId, StandingId};
use skillhost_shared::{Digest, EntryPath, Result, SkillName};

use super::Registry;
use crate::database::{Columns, execute, rows, to_json};

/// Leave to run one script of one version of a skill in the sandbox, with no hosts and no secrets.
#[derive(Debug, Clone, Serialize)]
pub struct Standing {
    /// The id by which it is revoked.
    pub id: StandingId,
    /// The skill.
    pub skill_id: SkillId,
    /// The skill's name.
    pub skill: SkillName,
    /// The digest of the version that it holds for.
    pub digest: Digest,
    /// The script's path in the skill.
    pub script: EntryPath,
    /// The real paths that a run may have as inputs.
    pub inputs: Vec<PathBuf>,
    /// For each of them, what it held. One that has changed since is not what the person saw.
    #[serde(skip)]
    pub fingerprints: Vec<Digest>,
    /// When the person gave it.
    pub granted_at: Timestamp,
}

impl Standing {
    /// Whether it allows all that `wanted` would.
    pub fn covers(&self, wanted: &Self) -> bool {
        (&self.skill_id, self.digest, &self.script)
            == (&wanted.skill_id, wanted.digest, &wanted.script)
            && wanted
                .shown()
                .all(|input| self.shown().any(|allowed| allowed == input))
    }

    fn shown(&self) -> impl Iterator<Item = (&PathBuf, &Digest)> {
        self.inputs.iter().zip(&self.fingerprints)
    }
}

impl Registry {
    /// The standing approvals of one skill, or of all.
    pub fn standing(&mut self, skill: Option<&SkillId>) -> Result<Vec<Standing>> {
        let sql = "SELECT a.id, a.skill, s.name, a.digest, a.script, a.inputs, a.granted_at
                   FROM standing_approvals a JOIN skills s ON s.id = a.skill
                   WHERE ?1 IS NULL OR a.skill = ?1 ORDER BY s.name, a.script";
        self.database.read(|db| {
            rows(db, sql, [skill.map(SkillId::as_str)], |row| {
                let (inputs, fingerprints) =
                    row.json::<Vec<(PathBuf, Digest)>>(5)?.into_iter().unzip();
                Ok(Standing {
                    id: row.parsed(0)?,
                    skill_id: row.parsed(1)?,
                    skill: row.parsed(2)?,
                    digest: row.parsed(3)?,
                    script: row.parsed(4)?,
                    inputs,
                    fingerprints,
                    granted_at: row.parsed(6)?,
                })
            })
        })
    }

    /// Records a standing approval.
    pub fn grant(&mut self, standing: &Standing) -> Result<()> {
        let Standing {
            id,
            skill_id,
            digest,
            script,
            granted_at,
            ..
        } = standing;
        let inputs: Vec<_> = standing.shown().collect();
        self.write(|db| {
            let row = params![
                id.as_str(),
                skill_id.as_str(),
                digest.to_string(),
                script.as_str(),
                to_json(&inputs)?,
                granted_at.to_string()
            ];
            execute(
                db,
                "INSERT INTO standing_approvals VALUES (?, ?, ?, ?, ?, ?)",
                row,
            )
            .map(drop)
        })
    }

    /// Deletes standing approvals.
    pub fn revoke(&mut self, ids: &[StandingId]) -> Result<()> {
        self.write(|db| {
            ids.iter().try_for_each(|id| {
                execute(
                    db,
                    "DELETE FROM standing_approvals WHERE id = ?",
                    [id.as_str()],
                )
                .map(drop)
            })
        })
    }
}
