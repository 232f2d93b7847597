//! What the lock file and the agents' copies may still lack. It is recorded with the change itself.

use rusqlite::Connection;
use skillhost_model::ids::{SkillId, VersionId};
use skillhost_shared::{Result, SkillName};

use super::{Registry, Revision};
use crate::database::{Columns, execute, rows};

/// A count of the changes that the copies may lack.
#[derive(Clone, Copy, Default)]
pub struct PendingCopies(u64);

impl PendingCopies {
    /// Whether there is any.
    pub fn any(self) -> bool {
        self.0 > 0
    }

    /// The pending changes, plus the one that a claim adds.
    #[must_use]
    pub fn and_claim(self) -> Self {
        Self(self.0 + 1)
    }

    /// Records that the counted changes have reached the copies. Later ones stay pending.
    pub(super) fn clear(self, db: &Connection) -> rusqlite::Result<()> {
        let sql = "UPDATE home SET pending_copies = pending_copies - ?1 WHERE ?1 BETWEEN 1 AND pending_copies";
        execute(db, sql, [self.0]).map(drop)
    }
}

/// The work that earlier commands have left.
#[derive(Default)]
pub struct Backlog {
    /// The registry has never changed, or has lost its rows.
    pub is_empty: bool,
    /// The current project's lock file may lack a change.
    pub lock_file_lags: bool,
    /// The linked agents' copies may lack a change.
    pub copies_lag: bool,
}

impl Registry {
    /// Follows the projects and the state folder if they have moved, and says what work is left.
    pub fn resume(&mut self) -> Result<Backlog> {
        self.follow_moves()?;
        let backlog = self.at_once(|registry| {
            Ok(Backlog {
                is_empty: registry.revision()? == Revision::default(),
                lock_file_lags: !registry.pending_lock_entries()?.is_empty(),
                copies_lag: registry.pending_copies()?.any(),
            })
        });
        // A registry that cannot be read is for the command to report, or to repair.
        Ok(backlog.unwrap_or_default())
    }

    /// The changes that the copies may lack.
    pub fn pending_copies(&mut self) -> Result<PendingCopies> {
        self.database.read(|db| {
            db.query_row("SELECT pending_copies FROM home", [], |row| {
                row.get(0).map(PendingCopies)
            })
        })
    }

    /// The skills of the current project whose last change its lock file may lack.
    pub fn pending_lock_entries(&mut self) -> Result<Vec<SkillName>> {
        let project = self.project();
        let sql = "SELECT name FROM pending_lock_entries WHERE project = ?";
        self.database
            .read(|db| rows(db, sql, [project], |row| row.parsed(0)))
    }

    /// Records that the lock file has these skills of the current project, each in the version given, or not at all.
    /// One that has changed again meanwhile stays pending.
    pub fn clear_lock_entries(&mut self, written: &[(SkillName, Option<VersionId>)]) -> Result<()> {
        let project = self.project();
        let sql = "DELETE FROM pending_lock_entries WHERE project = ?1 AND name = ?2
                   AND ?3 IS (SELECT version FROM skills WHERE project = ?1 AND name = ?2)";
        self.write(|db| {
            written.iter().try_for_each(|(name, version)| {
                let version = version.as_ref().map(|id| id.as_str());
                execute(db, sql, rusqlite::params![project, name.as_str(), version]).map(drop)
            })
        })
    }
}

/// Notes that the lock file is to follow this skill, if it is a project's.
pub(super) fn add_lock_entry(db: &Connection, skill: &SkillId) -> rusqlite::Result<()> {
    let sql = "INSERT OR IGNORE INTO pending_lock_entries SELECT project, name FROM skills WHERE id = ? AND project != ''";
    execute(db, sql, [skill.as_str()]).map(drop)
}
