//! One copy in an agent's folder. Only files that skillhost wrote, unedited, are ever removed; what the
//! agent added beside them stays.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::{Digest, EntryPath, IoContext, Result, SkillFile};

use crate::files::{folders_of, if_found};

const UNFINISHED: &str = ".skillhost-unfinished";
/// Python makes it beside a module that it imports.
const CACHE: &str = "__pycache__";

/// An agent's folder, held open, so that no path can lead out of it.
#[derive(Clone)]
pub struct AgentFolder(Arc<Dir>);

impl AgentFolder {
    /// Makes it if need be. It must still be where it was when it was linked.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let existing = super::existing_part(path);
            if existing.canonicalize()? != existing {
                return Err(moved());
            }
            std::fs::create_dir_all(path)?;
            Dir::open_ambient_dir(path, cap_std::ambient_authority())
        };
        open().map(Arc::new).map(Self).at("open", path)
    }
}

fn moved() -> io::Error {
    io::Error::other("a symbolic link now leads there")
}

/// The place of one skill's copy.
pub struct SkillCopy {
    /// The folder that `path` is in.
    pub folder: AgentFolder,
    pub path: PathBuf,
}

impl SkillCopy {
    fn name(&self) -> &Path {
        self.path.file_name().unwrap_or_default().as_ref()
    }

    fn open(&self) -> Result<Option<Dir>> {
        let opened = match if_found(self.folder.0.symlink_metadata(self.name())) {
            Ok(Some(found)) if found.is_symlink() => Err(moved()),
            Ok(Some(_)) => self.folder.0.open_dir(self.name()).map(Some),
            absent => absent.map(|_| None),
        };
        opened.at("open", &self.path)
    }

    /// A path of `old` or `new` at which lies something that skillhost did not write.
    pub fn obstacle(&self, old: &[SkillFile], new: &[SkillFile]) -> Result<Option<EntryPath>> {
        let Some(dir) = self.open()? else { return Ok(None) };
        let ours: HashSet<_> = old.iter().map(|file| (&file.path, file.sha256)).collect();
        let our_folders = folders_of(old);
        for path in old.iter().chain(new).map(|file| &file.path).collect::<BTreeSet<_>>() {
            let is_free = match dir.symlink_metadata(path) {
                Ok(found) if found.is_file() => {
                    let hashed = dir.open(path).and_then(|file| Digest::of_copy(file, io::sink()));
                    ours.contains(&(path, hashed.at("read", self.path.join(path))?.0))
                }
                // A folder of the old version may be a file in the new one.
                Ok(found) => found.is_dir() && our_folders.contains(Path::new(path.as_str())),
                Err(cause) => matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
            };
            if !is_free {
                return Ok(Some(path.clone()));
            }
        }
        Ok(None)
    }

    /// Removes `files`, and each folder that this leaves empty.
    pub fn remove(&self, files: &[SkillFile]) -> Result<()> {
        let Some(dir) = self.open()? else { return Ok(()) };
        let _ = dir.remove_file(UNFINISHED);
        for file in manifest_last(files).into_iter().rev().filter(|file| dir.is_file(&file.path)) {
            dir.remove_file(&file.path).at("remove", self.path.join(&file.path))?;
        }
        for inner in folders_of(files).into_iter().rev() {
            let _ = dir.remove_dir_all(inner.join(CACHE));
            let _ = dir.remove_dir(inner);
        }
        let _ = self.folder.0.remove_dir(self.name());
        Ok(())
    }

    /// Each file appears whole, so that a pass after a crash still knows it for skillhost's own.
    pub fn write(&self, files: &[SkillFile], read: &dyn Fn(&EntryPath) -> Result<Vec<u8>>) -> Result<()> {
        self.folder.0.create_dir_all(self.name()).at("create", &self.path)?;
        let dir = self.open()?.ok_or(io::ErrorKind::NotFound).at("open", &self.path)?;
        for inner in folders_of(files) {
            dir.create_dir_all(inner).at("create", self.path.join(inner))?;
        }
        for file in manifest_last(files) {
            let (content, mode) = (read(&file.path)?, if file.executable { 0o755 } else { 0o644 });
            dir.open_with(UNFINISHED, OpenOptions::new().write(true).create_new(true).mode(mode))
                .and_then(|mut unfinished| unfinished.write_all(&content))
                .and_then(|()| dir.rename(UNFINISHED, &dir, &file.path))
                .at("write", self.path.join(&file.path))?;
        }
        Ok(())
    }
}

/// `files`, with `SKILL.md` last: an agent takes the folder for a skill only once that is there.
fn manifest_last(files: &[SkillFile]) -> Vec<&SkillFile> {
    let mut ordered: Vec<_> = files.iter().collect();
    ordered.sort_by_key(|file| is_manifest(file.path.as_str()));
    ordered
}
