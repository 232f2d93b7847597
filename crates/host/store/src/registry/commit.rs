//! The one way that the store changes: move new folders in, commit, move unused folders out.

use std::path::Path;

use rusqlite::{Connection, params};
use skillhost_model::durable::flush;
use skillhost_model::files::if_found;
use skillhost_model::ids::{SkillId, VersionId};
use skillhost_shared::{Error, IoContext, Result, SkillName};

use super::{
    Dependencies, Home, Manifest, Registry, STORE, SkillKey, Version, folder_name, next_revision,
    parse_folder_name, pending, projects,
};
use crate::database::{Columns, execute, rows, to_json};

/// The file in a batch that names every folder of the store that the batch may leave unused.
const INTENT: &str = "intent";

/// Whether a skill is enabled after a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Enabling {
    /// The skill is enabled.
    Enabled,
    /// The skill is disabled.
    Disabled,
    /// The skill keeps the state that it has at the commit, so that a disable is never undone.
    AsBefore,
}

/// A version that waits in a batch.
pub struct NewVersion {
    version: Version,
    /// JSON, made beforehand so that the write lock is held briefly.
    provenance: String,
    manifest: String,
}

impl NewVersion {
    /// `version`, with the files and findings in `manifest`.
    pub fn new(version: Version, manifest: &Manifest) -> Result<Self> {
        let provenance = to_json(&version.provenance);
        let manifest = to_json(manifest);
        Ok(Self {
            version,
            provenance: provenance.map_err(Error::internal)?,
            manifest: manifest.map_err(Error::internal)?,
        })
    }
}

/// One skill's part of a commit. The caller holds its lease.
pub enum Change {
    /// Makes `new` current. The version that it replaces is kept for a rollback, and an older one goes,
    /// unless the replaced one has the same files.
    Put {
        /// The skill's id, old or new.
        id: SkillId,
        /// The skill's name and scope.
        key: SkillKey,
        /// The new version.
        new: Box<NewVersion>,
        /// Whether the skill is enabled afterwards.
        enabling: Enabling,
        /// Whether the skill keeps its dependencies.
        keep_packages: bool,
        /// Whether the project's lock file is to be updated.
        update_lock: bool,
    },
    /// Swaps the current version and the previous one.
    RollBack {
        /// The skill.
        id: SkillId,
        /// Whether the skill is enabled afterwards.
        enabling: Enabling,
    },
    /// Replaces a skill's dependencies, or removes them.
    SetDependencies {
        /// The skill.
        id: SkillId,
        /// The skill's name, which is part of the folder's name.
        name: SkillName,
        /// The skill's new dependencies.
        dependencies: Option<Dependencies>,
    },
    /// Deletes a skill, with its versions and dependencies.
    Remove(SkillId),
}

impl Change {
    /// The name of the folder that it brings into the store.
    pub fn incoming(&self) -> Option<String> {
        match self {
            Self::Put { key, new, .. } => Some(folder_name(&key.name, &new.version.id)),
            Self::SetDependencies {
                name, dependencies, ..
            } => dependencies.as_ref().map(|new| folder_name(name, &new.id)),
            Self::RollBack { .. } | Self::Remove(_) => None,
        }
    }

    /// The id of the changed skill.
    pub fn skill(&self) -> &SkillId {
        match self {
            Self::Put { id, .. }
            | Self::RollBack { id, .. }
            | Self::SetDependencies { id, .. }
            | Self::Remove(id) => id,
        }
    }

    fn apply(&self, db: &Connection, now: u64) -> rusqlite::Result<()> {
        let id = self.skill().as_str();
        execute(db, "DELETE FROM standing_approvals WHERE skill = ?", [id])?;
        let enabling = match self {
            Self::Put {
                key,
                new,
                enabling,
                keep_packages,
                update_lock,
                ..
            } => {
                execute(
                    db,
                    "DELETE FROM environments WHERE skill = ? AND NOT ?",
                    params![id, keep_packages],
                )?;
                let NewVersion {
                    version,
                    provenance,
                    manifest,
                } = &**new;
                // Swapping makes the version with the same files the one that goes.
                let sql = "UPDATE skills SET version = previous, previous = version WHERE id = ?
                           AND previous IS NOT NULL AND ? = (SELECT digest FROM versions WHERE id = version)";
                execute(db, sql, [id, &version.digest.to_string()])?;
                execute(
                    db,
                    "DELETE FROM versions WHERE id = (SELECT previous FROM skills WHERE id = ?)",
                    [id],
                )?;
                let digest = version.digest.to_string();
                let installed_at = version.installed_at.to_string();
                let row = params![
                    version.id.as_str(),
                    digest,
                    version.description,
                    provenance,
                    installed_at,
                    manifest
                ];
                execute(db, "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?)", row)?;
                let sql = "INSERT INTO skills VALUES (?, ?, ?, ?, NULL, NULL)
                           ON CONFLICT (id) DO UPDATE SET previous = version, version = excluded.version";
                execute(
                    db,
                    sql,
                    [
                        id,
                        key.project_column(),
                        key.name.as_str(),
                        version.id.as_str(),
                    ],
                )?;
                if *update_lock && key.project.is_some() {
                    pending::add_lock_entry(db, self.skill())?;
                }
                enabling
            }
            Self::RollBack { enabling, .. } => {
                pending::add_lock_entry(db, self.skill())?;
                execute(
                    db,
                    "UPDATE skills SET version = previous, previous = version WHERE id = ?",
                    [id],
                )?;
                enabling
            }
            Self::SetDependencies { dependencies, .. } => {
                execute(db, "DELETE FROM environments WHERE skill = ?", [id])?;
                return dependencies.iter().try_for_each(|new| {
                    let row = [id, new.id.as_str(), &to_json(&new.environment)?];
                    execute(db, "INSERT INTO environments VALUES (?, ?, ?)", row).map(drop)
                });
            }
            Self::Remove(skill) => {
                pending::add_lock_entry(db, skill)?;
                let sql = "DELETE FROM versions WHERE id IN
                           (SELECT version FROM skills WHERE id = ?1 UNION SELECT previous FROM skills WHERE id = ?1)";
                execute(db, sql, [id])?;
                execute(db, "DELETE FROM environments WHERE skill = ?", [id])?;
                return execute(db, "DELETE FROM skills WHERE id = ?", [id]).map(drop);
            }
        };
        let sql = "UPDATE skills SET enabled_at = iif(?2 OR ?3 AND enabled_at IS NOT NULL, ?4, NULL) WHERE id = ?1";
        execute(
            db,
            sql,
            params![
                id,
                *enabling == Enabling::Enabled,
                *enabling == Enabling::AsBefore,
                now
            ],
        )
        .map(drop)
    }
}

impl Registry {
    /// Notes in `batch`, durably, the folders that `skills` have in the store and those that are `incoming`.
    /// Afterwards [`Self::settle`] must run, whatever the result.
    pub fn declare(
        &mut self,
        batch: &Path,
        skills: &[SkillId],
        incoming: Vec<String>,
    ) -> Result<()> {
        let touched = [self.database.read(|db| folders_of(db, skills))?, incoming].concat();
        let intent = batch.join(INTENT);
        std::fs::write(&intent, touched.join("\n")).at("write to", batch)?;
        // The file, its batch, and the folder of batches.
        intent.ancestors().take(3).try_for_each(flush)
    }

    /// Moves the declared folders of `changes` from `batch` into the store, where nothing names them yet.
    pub fn move_in(&mut self, batch: &Path, changes: &[Change]) -> Result<()> {
        let store = self.settings.places.folder(STORE)?;
        changes
            .iter()
            .filter_map(Change::incoming)
            .try_for_each(|folder| {
                std::fs::rename(batch.join(&folder), store.join(&folder))
                    .at("move into place", store.join(&folder))
            })
    }

    /// Applies all of `changes` or none. Their new folders have been moved in, and all that they hold is durable.
    pub fn commit(&mut self, changes: &[Change]) -> Result<()> {
        if changes.iter().any(|change| change.incoming().is_some()) {
            flush(&self.settings.places.state.join(STORE))?;
        }
        let _turn = self.write_mutex()?;
        let places = &self.settings.clone().places;
        let project = places.project.as_ref().filter(|_| {
            changes.iter().any(
                |change| matches!(change, Change::Put { key, .. } if key.project == places.project),
            )
        });
        self.transact(|db| {
            if let Some(root) = project {
                projects::register(db, root, &Home::of(places).state)?;
            }
            let now = next_revision(db)?;
            changes.iter().try_for_each(|change| change.apply(db, now))
        })?;
        // So that the skill can be disabled later, however full the disk is by then.
        let _ = self.database.reserve_journal();
        self.save_receipts(changes.iter().map(Change::skill));
        Ok(())
    }

    /// Moves into `batch` each folder that it touched and that the database does not name. That undoes
    /// a commit that failed, finishes one that succeeded, and does either for a host that was killed.
    pub fn settle(&mut self, batch: &Path) -> Result<()> {
        let touched = declared_folders(batch)?;
        if touched.is_empty() {
            return Ok(());
        }
        let unused = self.database.read(|db| {
            let _one_lock_for_all = db.unchecked_transaction()?;
            let mut in_use = db.prepare_cached(
                "SELECT 1 FROM versions WHERE id = ?1 UNION ALL SELECT 1 FROM environments WHERE id = ?1",
            )?;
            let mut unused = Vec::new();
            for (name, id) in &touched {
                if !in_use.exists([id.as_str()])? {
                    unused.push(folder_name(name, id));
                }
            }
            Ok(Some(unused))
        })?;
        // Without a database, the very first commit never happened.
        let unused = unused.unwrap_or_else(|| {
            touched
                .iter()
                .map(|(name, id)| folder_name(name, id))
                .collect()
        });
        let store = self.settings.places.state.join(STORE);
        for folder in unused {
            if_found(std::fs::rename(store.join(&folder), batch.join(&folder)))
                .at("remove", store.join(&folder))?;
        }
        Ok(())
    }
}

/// The folders of the store that `batch` has declared, if any yet.
pub(super) fn declared_folders(batch: &Path) -> Result<Vec<(SkillName, VersionId)>> {
    let path = batch.join(INTENT);
    let intent = if_found(std::fs::read(&path))
        .at("read", &path)?
        .unwrap_or_default();
    Ok(String::from_utf8_lossy(&intent)
        .lines()
        .filter_map(parse_folder_name)
        .collect())
}

/// The folders that `skills` have now.
fn folders_of(db: &Connection, skills: &[SkillId]) -> rusqlite::Result<Vec<String>> {
    let sql = "SELECT name, version, previous, e.id FROM skills s LEFT JOIN environments e ON e.skill = s.id WHERE s.id = ?";
    let _one_lock_for_all = db.unchecked_transaction()?;
    let mut folders = Vec::new();
    for skill in skills {
        rows(db, sql, [skill.as_str()], |row| {
            for column in 1..=3 {
                let name = row.parsed(0)?;
                let id = row.parsed_if_set(column)?;
                folders.extend(id.map(|id| folder_name(&name, &id)));
            }
            Ok(())
        })?;
    }
    Ok(folders)
}
