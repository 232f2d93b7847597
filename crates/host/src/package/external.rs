//! Names and descriptions of skills that lie in someone else's folder, such as `~/.claude/skills`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use skillhost_shared::protocol::unpack::rules::{MANIFEST, is_manifest};
use skillhost_shared::protocol::unpack::{PackageLimits, SurveyedSkill, Unpack};
use skillhost_shared::worker::Worker;
use skillhost_shared::{EntryPath, Error, IoContext, Result};

use super::{Job, LooseFiles};

/// The `SKILL.md` of each folder directly inside `folder`, sorted. No link inside is followed, and no worker is
/// needed, so a caller can tell from the files' times whether to describe them again. A missing folder has none.
pub fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let children = match fs::read_dir(folder) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        children => children.at("list", folder)?,
    };
    let folders = children.flatten().filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut manifests: Vec<_> = folders.filter_map(|child| manifest_of(&child.path())).collect();
    manifests.sort_unstable();
    Ok(manifests)
}

fn manifest_of(skill: &Path) -> Option<PathBuf> {
    let usual = skill.join(MANIFEST);
    if let Ok(metadata) = usual.symlink_metadata() {
        return metadata.is_file().then_some(usual);
    }
    let mut files =
        fs::read_dir(skill).ok()?.flatten().filter(|file| file.file_type().is_ok_and(|kind| kind.is_file()));
    files.find(|file| file.file_name().to_str().is_some_and(is_manifest)).map(|file| file.path())
}

/// What the head of each of `manifests` says, in that order. No other file is read or judged, so of each
/// result only `name`, `description` and `problem` mean anything. One that cannot be read fails alone.
pub fn describe_manifests(
    worker: Worker<Unpack>,
    manifests: &[PathBuf],
    tmp_folder: &Path,
) -> Result<Vec<Result<SurveyedSkill>>> {
    let limits = PackageLimits::DEFAULT;
    let mut heads = LooseFiles::new(tmp_folder)?;
    let mut add = |(place, manifest): (usize, &PathBuf)| {
        let folder = manifest.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let path: EntryPath = format!("{place}/{folder}/{MANIFEST}").parse()?;
        let flags = (OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits();
        let file = File::options().read(true).custom_flags(flags).open(manifest).at("read", manifest)?;
        heads.add_file(path.as_str(), false, file.take(limits.head_bytes()))?;
        Ok::<_, Error>(path.parent())
    };
    let roots: Vec<_> = manifests.iter().enumerate().map(&mut add).collect();
    // A package must have a skill, whatever became of the others.
    heads.add_file(&format!("-/{MANIFEST}"), false, io::empty())?;
    let job = Job::open(worker, &heads.finish(""), &limits, tmp_folder)?;
    Ok(roots.into_iter().map(|root| job.survey().at(&root?).cloned()).collect())
}
