//! The cache's folder. `state.json` names the files that count, and replacing it is a refresh's one commit.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skillhost_model::files::{Locked, if_found, names_in, remove_tree};
use skillhost_model::settings::{Places, create_private_folder};
use skillhost_shared::Stamp;
use skillhost_shared::{Digest, Error, IoContext, Result};
use skillhost_store::registry::open_lock;

use super::state::CacheState;

/// The folder in the state, and the lock that a refresh holds.
pub const NAME: &str = "catalog";
const STATE: &str = "state.json";
/// There for as long as a refresh may leave anything to clear.
const WORK: &str = "work";

#[derive(Serialize, Deserialize)]
struct StateFile<S> {
    format: String,
    state: S,
}

pub struct CacheFolder(PathBuf);

fn index_name(id: Digest) -> String {
    format!("index.{id}")
}

fn rows_name(file: Digest) -> String {
    format!("rows.{file}")
}

impl CacheFolder {
    pub fn of(places: &Places) -> Self {
        Self(places.state.join(NAME))
    }

    pub fn index(&self, id: Digest) -> PathBuf {
        self.0.join(index_name(id))
    }

    pub(crate) fn stamp(&self) -> Result<Option<Stamp>> {
        Stamp::at(&self.0.join(STATE))
    }

    /// Reads the cache's state. A cache that is damaged or of another version counts as empty.
    pub fn read(&self) -> Result<CacheState> {
        let path = self.0.join(STATE);
        let bytes = if_found(std::fs::read(&path))
            .at("read", &path)?
            .unwrap_or_default();
        let file = serde_json::from_slice::<StateFile<CacheState>>(&bytes).ok();
        Ok(file
            .filter(|file| file.format == skillhost_search::FORMAT)
            .map(|file| file.state)
            .unwrap_or_default())
    }

    pub(crate) fn open_rows(&self, file: Digest) -> Result<File> {
        let path = self.0.join(rows_name(file));
        File::open(&path).at("open", &path)
    }

    pub(crate) fn has_intact_rows(&self, file: Digest) -> bool {
        self.open_rows(file).is_ok_and(|rows| {
            Digest::of_copy(rows, io::sink()).is_ok_and(|(found, _)| found == file)
        })
    }

    /// Marks the folder as one that a refresh is writing in.
    pub fn begin(&self) -> Result<()> {
        create_private_folder(&self.0.join(WORK))
    }

    /// Keeps what `write` puts in a new file of rows, under its hash. A file that a power cut damages
    /// fails [`Self::has_intact_rows`], so it needs no flush.
    pub(crate) fn add_rows<T>(
        &self,
        write: impl FnOnce(&File) -> Result<T>,
    ) -> Result<(Digest, T)> {
        let mut file = self.draft()?;
        let written = write(file.as_file())?;
        let (digest, _) = file
            .rewind()
            .and_then(|()| Digest::of_copy(&file, io::sink()))
            .at("read", file.path())?;
        file.persist(self.0.join(rows_name(digest)))
            .at("keep a catalog in", &self.0)?;
        Ok((digest, written))
    }

    pub fn commit(&self, state: &CacheState) -> Result<()> {
        let json = serde_json::to_vec(&StateFile {
            format: skillhost_search::FORMAT.to_owned(),
            state,
        });
        let json = json.map_err(Error::internal)?;
        let mut file = self.draft()?;
        file.write_all(&json)
            .and_then(|()| file.as_file().sync_all())
            .at("write", file.path())?;
        file.persist(self.0.join(STATE))
            .at("keep a catalog in", &self.0)?;
        // The old index is deleted next, so the old state must not come back.
        skillhost_model::durable::flush(&self.0)
    }

    /// Deletes all that the state does not name. The caller holds the lock.
    pub(crate) fn clear_up(&self) -> Result<()> {
        let state = self.read()?;
        let rows = state.files().map(rows_name);
        let index = state.index.as_ref().map(|index| index_name(index.id));
        let kept: Vec<_> = rows
            .chain(index)
            .chain([STATE.to_owned(), WORK.to_owned()])
            .collect();
        for name in names_in(&self.0)?
            .into_iter()
            .filter(|name| !kept.contains(name))
        {
            match self.0.join(name) {
                folder if folder.is_dir() => remove_tree(&folder)?,
                file => if_found(std::fs::remove_file(&file))
                    .map(drop)
                    .at("remove", &file)?,
            }
        }
        remove_tree(&self.0.join(WORK))
    }

    fn draft(&self) -> Result<tempfile::NamedTempFile> {
        tempfile::NamedTempFile::new_in(self.0.join(WORK)).at("make a file in", &self.0)
    }
}

/// Clears what a killed refresh left, unless a live one is at work.
pub(crate) fn sweep(places: &Places) -> Result<()> {
    let store = CacheFolder::of(places);
    if !store.0.join(WORK).exists() {
        return Ok(());
    }
    match Locked::try_exclusive(open_lock(places, NAME)?).doing("lock the catalog")? {
        Some(_alone) => store.clear_up(),
        None => Ok(()),
    }
}
