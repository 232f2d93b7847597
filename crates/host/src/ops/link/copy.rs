//! One copy in an agent's folder. Only files that skillhost wrote, unedited, are ever removed; what the
//! agent added beside them stays.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::{Digest, EntryPath, IoContext, Result, SkillFile};

use crate::files::if_found;

const UNFINISHED: &str = ".skillhost-unfinished";
/// Python makes it beside a module that it imports.
const CACHE: &str = "__pycache__";

/// The folder, out of which no path can then lead. It must still be where it was when it was linked.
fn open(folder: &Path) -> io::Result<Option<Dir>> {
    let real = folder.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(folder);
    if real.canonicalize()? != real {
        return Err(io::Error::other("a symbolic link now leads there"));
    }
    if_found(Dir::open_ambient_dir(folder, cap_std::ambient_authority()))
}

/// A path of `old` or `new` at which lies something that skillhost did not write.
pub fn obstacle(folder: &Path, old: &[SkillFile], new: &[SkillFile]) -> Result<Option<EntryPath>> {
    let Some(dir) = open(folder).at("open", folder)? else { return Ok(None) };
    let ours: HashSet<_> = old.iter().map(|file| (&file.path, file.sha256)).collect();
    for path in old.iter().chain(new).map(|file| &file.path).collect::<BTreeSet<_>>() {
        let is_free = match dir.symlink_metadata(path) {
            Ok(found) if found.is_file() => {
                let (hash, _) =
                    dir.open(path).and_then(|file| Digest::of_copy(file, io::sink())).at("read", folder.join(path))?;
                ours.contains(&(path, hash))
            }
            // A folder of the old version may be a file in the new one.
            Ok(found) => {
                found.is_dir()
                    && old.iter().any(|file| Path::new(file.path.as_str()).starts_with(path) && file.path != *path)
            }
            Err(cause) => matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
        };
        if !is_free {
            return Ok(Some(path.clone()));
        }
    }
    Ok(None)
}

/// `files`, with `SKILL.md` last: an agent takes the folder for a skill only once that is there.
fn manifest_last(files: &[SkillFile]) -> Vec<&SkillFile> {
    let mut ordered: Vec<_> = files.iter().collect();
    ordered.sort_by_key(|file| is_manifest(file.path.as_str()));
    ordered
}

/// Removes `files`, and each folder that this leaves empty.
pub fn remove(folder: &Path, files: &[SkillFile]) -> Result<()> {
    let Some(dir) = open(folder).at("open", folder)? else { return Ok(()) };
    let _ = dir.remove_file(UNFINISHED);
    for file in manifest_last(files).into_iter().rev().filter(|file| dir.is_file(&file.path)) {
        dir.remove_file(&file.path).at("remove", folder.join(&file.path))?;
    }
    let folders: BTreeSet<_> =
        files.iter().flat_map(|file| Path::new(file.path.as_str()).ancestors().skip(1)).collect();
    for inner in folders.into_iter().rev() {
        let _ = dir.remove_dir_all(inner.join(CACHE));
        let _ = dir.remove_dir(inner);
    }
    let _ = std::fs::remove_dir(folder);
    Ok(())
}

pub fn write(folder: &Path, files: &[SkillFile], read: &dyn Fn(&EntryPath) -> Result<Vec<u8>>) -> Result<()> {
    let made = open(folder)
        .and_then(|_| std::fs::create_dir_all(folder))
        .and_then(|()| open(folder)?.ok_or(io::ErrorKind::NotFound.into()));
    let dir = made.at("create", folder)?;
    for file in manifest_last(files) {
        let content = read(&file.path)?;
        let put = || {
            dir.create_dir_all(file.path.parent().as_str())?;
            let mode = if file.executable { 0o755 } else { 0o644 };
            dir.open_with(UNFINISHED, OpenOptions::new().write(true).create_new(true).mode(mode))?
                .write_all(&content)?;
            dir.rename(UNFINISHED, &dir, &file.path)
        };
        put().at("write", folder.join(&file.path))?;
    }
    Ok(())
}
