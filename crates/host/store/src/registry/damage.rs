//! Finding what the database has lost, and starting it afresh.

use std::collections::HashSet;
use std::path::Path;

use skillhost_model::files::names_in;
use skillhost_model::ids::VersionId;
use skillhost_shared::{Result, SkillName};

use super::commit::declared_folders;
use super::{Registry, STORE, parse_folder_name, store_path};
use crate::database::{Columns, rows};

impl Registry {
    /// The folders of the store that neither the database nor a change in `staging` names.
    pub fn unrecorded_folders(&mut self, staging: &Path) -> Result<Vec<(SkillName, VersionId)>> {
        let in_store = names_in(&self.settings.places.state.join(STORE))?;
        if in_store.is_empty() {
            return Ok(Vec::new());
        }
        let mut named = HashSet::new();
        // A change may begin or end meanwhile, so its note is looked for on both sides of the query.
        named.extend(in_progress(staging)?);
        let sql = "SELECT id FROM versions UNION ALL SELECT id FROM environments";
        named.extend(
            self.database
                .read(|db| rows(db, sql, [], |row| row.parsed::<VersionId>(0)))?,
        );
        named.extend(in_progress(staging)?);
        Ok(in_store
            .iter()
            .filter_map(|folder| parse_folder_name(folder))
            .filter(|(name, id)| {
                !named.contains(id) && store_path(&self.settings.places, name, id).exists()
            })
            .collect())
    }

    /// Moves what a damaged database holds into `backup`, and leaves it empty.
    pub fn reset(&mut self, backup: &Path) -> Result<()> {
        let _turn = self.write_mutex()?;
        self.database.reset(backup)
    }
}

fn in_progress(staging: &Path) -> Result<Vec<VersionId>> {
    let mut ids = Vec::new();
    for batch in names_in(staging)?
        .iter()
        .map(|name| staging.join(name))
        .filter(|batch| batch.is_dir())
    {
        ids.extend(declared_folders(&batch)?.into_iter().map(|(_, id)| id));
    }
    Ok(ids)
}
