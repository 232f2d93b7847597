//! One copy in an agent's folder. Only files that skillhost wrote, unedited, are ever removed; what the
//! agent added beside them stays.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use skillhost_model::files::{folders_of, if_found};
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::{Digest, EntryPath, IoContext, Result, SkillFile};

use super::folder::{AgentFolder, UNFINISHED, flush_folder, is_absent, moved};
use crate::gate::Writing;

/// Python makes it beside a module that it imports.
const CACHE: &str = "__pycache__";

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

    /// A path of `old` or `new` at which lies something that skillhost did not write.
    pub fn obstacle(&self, old: &[SkillFile], new: &[SkillFile]) -> Result<Option<EntryPath>> {
        let Some(dir) = self.open()? else {
            return Ok(None);
        };
        let ours: HashSet<_> = old.iter().map(|file| (&file.path, file.sha256)).collect();
        let our_folders = folders_of(old);
        for path in old
            .iter()
            .chain(new)
            .map(|file| &file.path)
            .collect::<BTreeSet<_>>()
        {
            let is_free = match dir.symlink_metadata(path) {
                Ok(found) if found.is_file() => {
                    let hashed = dir
                        .open(path)
                        .and_then(|file| Digest::of_copy(file, io::sink()));
                    ours.contains(&(path, hashed.at("read", self.path.join(path))?.0))
                }
                // A folder of the old version may be a file in the new one.
                Ok(found) => found.is_dir() && our_folders.contains(Path::new(path.as_str())),
                Err(cause) => is_absent(&cause),
            };
            if !is_free {
                return Ok(Some(path.clone()));
            }
        }
        Ok(None)
    }

    /// Removes `files`, and each folder that this leaves empty.
    pub fn remove(&self, _: &Writing, files: &[SkillFile]) -> Result<()> {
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
    pub(crate) fn move_in(&self, _: &Writing, files: &[SkillFile]) -> Result<()> {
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
