//! One copy in an agent's folder. Only files that skillhost wrote, unedited, are ever deleted.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use skillhost_model::files::{folders_of, if_found};
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::{IoContext, Result, SkillFile};

use super::contents::CACHE;
use super::folder::{AgentFolder, UNFINISHED, flush_folder, moved};
use crate::gate::WriteAccess;
use crate::ops::set_aside::move_out;

/// The place of one skill's copy.
pub struct SkillCopy {
    /// The folder that `path` is in.
    pub folder: AgentFolder,
    pub path: PathBuf,
}

impl SkillCopy {
    pub fn name(&self) -> &Path {
        self.path.file_name().unwrap_or_default().as_ref()
    }

    fn open(&self) -> Result<Option<Dir>> {
        let Some(folder) = self.folder.dir() else {
            return Ok(None);
        };
        let opened = match if_found(folder.symlink_metadata(self.name())) {
            Ok(Some(found)) if found.is_symlink() => Err(moved()),
            Ok(Some(_)) => folder.open_dir(self.name()).map(Some),
            absent => absent.map(|_| None),
        };
        opened.at("open", &self.path)
    }

    /// Moves `edits` into the folder `to`.
    pub fn set_aside(&self, _: &WriteAccess, edits: &[PathBuf], to: &Path) -> Result<()> {
        let Some(folder) = self.folder.dir() else {
            return Ok(());
        };
        edits.iter().try_for_each(|edit| match edit.file_name() {
            Some(_) => move_out(folder, &self.name().join(edit), &to.join(edit)),
            None => move_out(folder, self.name(), &to.join(self.name())),
        })
    }

    /// Removes `files`, and each folder that this leaves empty.
    pub fn remove(&self, _: &WriteAccess, files: &[SkillFile]) -> Result<()> {
        let Some((dir, folder)) = self.open()?.zip(self.folder.dir()) else {
            return Ok(());
        };
        for file in manifest_last(files)
            .into_iter()
            .rev()
            .filter(|file| dir.is_file(&file.path))
        {
            dir.remove_file(&file.path)
                .at("remove", self.path.join(&file.path))?;
        }
        for inner in folders_of(files).into_iter().rev() {
            let _ = dir.remove_dir_all(inner.join(CACHE));
            let _ = dir.remove_dir(inner);
        }
        folder
            .remove_dir(self.name())
            .or_else(|_| self.flush(&dir, files))
    }

    /// Moves `files` here from [`UNFINISHED`]: all at once, unless the folder is there with what others added.
    pub(crate) fn move_in(&self, _: &WriteAccess, files: &[SkillFile]) -> Result<()> {
        let folder = self
            .folder
            .dir()
            .ok_or(io::ErrorKind::NotFound)
            .at("open", &self.folder.path)?;
        let waiting = Path::new(UNFINISHED).join(self.name());
        let Some(dir) = self.open()? else {
            return folder
                .rename(waiting, folder, self.name())
                .at("create", &self.path);
        };
        for inner in folders_of(files) {
            dir.create_dir_all(inner)
                .at("create", self.path.join(inner))?;
        }
        for file in manifest_last(files) {
            // All that was in such a folder has been set aside.
            if dir.is_dir(&file.path) {
                dir.remove_dir_all(&file.path)
                    .at("remove", self.path.join(&file.path))?;
            }
            folder
                .rename(waiting.join(&file.path), &dir, &file.path)
                .at("write", self.path.join(&file.path))?;
        }
        self.flush(&dir, files)
    }

    fn flush(&self, dir: &Dir, files: &[SkillFile]) -> Result<()> {
        folders_of(files)
            .into_iter()
            .try_for_each(|inner| flush_folder(dir, inner).at("flush", self.path.join(inner)))
    }
}

/// `files`, with `SKILL.md` last: an agent takes the folder for a skill only once that is there.
fn manifest_last(files: &[SkillFile]) -> Vec<&SkillFile> {
    let mut ordered: Vec<_> = files.iter().collect();
    ordered.sort_by_key(|file| is_manifest(file.path.as_str()));
    ordered
}
