//! What the store's folders do not say about themselves, kept beside the database so that it can be rebuilt.
//!
//! A line is appended after each change of a skill, and its last line counts. None is flushed or can fail a change.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;
use skillhost_model::ids::{ProjectId, SkillId, VersionId};
use skillhost_model::settings::Places;
use skillhost_shared::{Digest, SkillName};

use super::{Dependencies, Provenance, Registry, store_path};
use crate::database::{Columns, rows};

const FILE: &str = "receipts.jsonl";
/// Superseded lines are dropped each time that the file has grown by this much.
const COMPACTION_STEP_BYTES: u64 = 4 << 20;

const SELECT: &str = "
    WITH version (id, json) AS NOT MATERIALIZED (
        SELECT id, json_object('id', id, 'digest', digest, 'provenance', json(provenance), 'installed_at', installed_at)
        FROM versions)
    SELECT json_object('id', s.id, 'name', s.name, 'project', p.path, 'marker', p.marker,
        'current', json((SELECT json FROM version WHERE id = s.version)),
        'previous', json((SELECT json FROM version WHERE id = s.previous)),
        'packages', json((SELECT json_object('id', id, 'environment', json(contents)) FROM environments
                          WHERE skill = s.id)))
    FROM skills s LEFT JOIN projects p ON p.path = s.project WHERE s.id = ?";

/// A record of a skill after its last change. A receipt enables and allows nothing.
#[derive(Deserialize)]
pub struct Receipt {
    /// The skill's id.
    pub id: SkillId,
    /// The skill's name.
    pub name: SkillName,
    /// The skill's project, or none for a user's skill.
    pub project: Option<PathBuf>,
    /// The id in that project's marker.
    pub marker: Option<ProjectId>,
    /// The skill's current version.
    pub current: VersionReceipt,
    /// The version that a rollback would restore.
    pub previous: Option<VersionReceipt>,
    /// The skill's installed packages.
    pub packages: Option<Dependencies>,
}

/// One version of a skill.
#[derive(Deserialize)]
pub struct VersionReceipt {
    /// The id in the name of the version's folder.
    pub id: VersionId,
    /// The digest that was approved.
    pub digest: Digest,
    /// Where the version came from.
    pub provenance: Provenance,
    /// When the version was installed.
    pub installed_at: Timestamp,
}

impl Receipt {
    /// The last receipt of each skill that still has a folder in the store.
    pub fn read_all(places: &Places) -> Vec<Self> {
        latest(places)
            .into_iter()
            .map(|(receipt, _)| receipt)
            .collect()
    }

    /// The skill's versions, the current one last.
    pub fn versions(&self) -> impl Iterator<Item = &VersionReceipt> {
        self.previous.iter().chain([&self.current])
    }
}

impl Registry {
    /// The caller holds the write mutex.
    pub(super) fn save_receipts<'a>(&mut self, skills: impl Iterator<Item = &'a SkillId>) {
        let lines = self.database.read(|db| {
            let _one_lock_for_all = db.unchecked_transaction()?;
            let mut lines = Vec::<String>::new();
            for skill in skills {
                lines.extend(rows(db, SELECT, [skill.as_str()], |row| {
                    row.get::<_, String>(0)
                })?);
            }
            Ok(lines)
        });
        if let Ok(lines @ [_, ..]) = lines.as_deref() {
            let _ = append(&self.settings.places, lines);
        }
    }

    pub(super) fn save_all_receipts(&mut self) {
        let all = self
            .database
            .read(|db| rows(db, "SELECT id FROM skills", [], |row| row.parsed(0)));
        self.save_receipts(all.iter().flatten());
    }
}

fn append(places: &Places, lines: &[String]) -> io::Result<()> {
    let path = places.state.join(FILE);
    let mut file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(&path)?;
    let before = file.metadata()?.len();
    // The line break in front ends a line that a crash cut short.
    let text = format!("\n{}", lines.join("\n"));
    file.write_all(text.as_bytes())?;
    if (before + text.len() as u64) / COMPACTION_STEP_BYTES == before / COMPACTION_STEP_BYTES {
        return Ok(());
    }
    let kept: Vec<_> = latest(places).into_iter().map(|(_, line)| line).collect();
    let mut compacted = tempfile::NamedTempFile::new_in(&places.state)?;
    compacted.write_all(kept.join("\n").as_bytes())?;
    compacted.as_file().sync_all()?;
    compacted.persist(path).map(drop).map_err(io::Error::from)
}

fn latest(places: &Places) -> Vec<(Receipt, String)> {
    let bytes = std::fs::read(places.state.join(FILE)).unwrap_or_default();
    let mut by_skill = BTreeMap::new();
    for line in String::from_utf8_lossy(&bytes).lines() {
        if let Ok(receipt) = serde_json::from_str::<Receipt>(line) {
            by_skill.insert(receipt.id.clone(), (receipt, line.to_owned()));
        }
    }
    let is_in_store = |(receipt, _): &(Receipt, String)| {
        receipt
            .versions()
            .any(|version| store_path(places, &receipt.name, &version.id).exists())
    };
    by_skill.into_values().filter(is_in_store).collect()
}
