//! Writing many files so that they survive a power cut, in few flushes of the disk.

use std::cmp::Reverse;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use skillhost_shared::{IoContext, Result, SkillFile};

use crate::files::folders_of;
use crate::parallel::{in_parallel, usable_cores};

/// Flushes that wait side by side share the disk's commits.
const FLUSHING_THREADS: usize = 8;
/// From here on, one flush of the whole file system is quicker than one for each file.
const MANY_FILES: usize = 128;

type Fill<'a> = dyn Fn(&SkillFile, &File) -> Result<()> + Sync + 'a;

/// A folder to make, and how to fill each of its files.
pub struct NewFolder<'a> {
    pub path: PathBuf,
    pub files: &'a [SkillFile],
    pub fill: Box<Fill<'a>>,
}

impl NewFolder<'_> {
    /// Itself and every folder in it, parents first.
    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        folders_of(self.files).into_iter().map(|inner| self.path.join(inner))
    }

    fn write(&self) -> Result<()> {
        self.folders().try_for_each(|folder| std::fs::create_dir(&folder).at("create", &folder))?;
        self.files.iter().try_for_each(|file| {
            let path = self.path.join(&file.path);
            let mode = if file.executable { 0o755 } else { 0o644 };
            (self.fill)(file, &File::options().write(true).create_new(true).mode(mode).open(&path).at("create", &path)?)
        })
    }
}

/// Makes `folders`, which are on one file system and must not exist, and flushes all that is in them.
pub fn write_folders(folders: &[NewFolder<'_>]) -> Result<()> {
    let Some(parent) = folders.first().and_then(|folder| folder.path.parent()) else { return Ok(()) };
    // Opened first, because a flush through it reports only the write errors that came after.
    let on_the_disk = File::open(parent).at("open", parent)?;
    let mut largest_first: Vec<_> = folders.iter().collect();
    largest_first.sort_by_cached_key(|folder| Reverse(folder.files.iter().map(|file| file.size).sum::<u64>()));
    in_parallel(&largest_first, usable_cores(), |folder| folder.write())?;

    if folders.iter().map(|folder| folder.files.len()).sum::<usize>() >= MANY_FILES
        && let Some(flushed) = flush_file_system(&on_the_disk)
    {
        return flushed.at("flush", parent);
    }
    let paths = folders
        .iter()
        .flat_map(|folder| folder.files.iter().map(|file| folder.path.join(&file.path)).chain(folder.folders()));
    in_parallel(&paths.collect::<Vec<_>>(), FLUSHING_THREADS, |path| {
        File::open(path).and_then(|file| file.sync_all()).at("flush", path)
    })
}

#[cfg(target_os = "linux")]
fn flush_file_system(on_it: &File) -> Option<nix::Result<()>> {
    Some(nix::unistd::syncfs(on_it))
}

#[cfg(not(target_os = "linux"))]
fn flush_file_system(_: &File) -> Option<nix::Result<()>> {
    None
}
