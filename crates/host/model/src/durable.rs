//! Writing many files so that they survive a power cut, in few flushes of the disk.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use skillhost_shared::{Error, IoContext, Result, SkillFile};

use crate::files::folders_of;
use crate::parallel::{in_parallel, usable_cores};

/// Flushes that wait side by side share the disk's commits.
const FLUSHING_THREADS: usize = 8;
/// From here on, one flush of the whole file system is quicker than one for each file.
const MANY_FILES: usize = 128;
/// An idle machine may have this much waiting to be written.
const QUIET_BYTES: u64 = 64 << 20;
/// Flushing one file takes about as long as writing this much.
const BYTES_FOR_A_FLUSH: u64 = 64 << 10;

type Fill<'a> = dyn Fn(&SkillFile, &File) -> Result<()> + Sync + 'a;

/// A folder to make, and how to fill each of its files.
pub struct NewFolder<'a> {
    /// Where the folder is created.
    pub path: PathBuf,
    /// The files to write in the folder.
    pub files: &'a [SkillFile],
    /// Writes one file's content.
    pub fill: Box<Fill<'a>>,
}

impl NewFolder<'_> {
    /// The folder and every folder in it, parents first.
    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        folders_of(self.files)
            .into_iter()
            .map(|inner| self.path.join(inner))
    }

    fn write(&self) -> Result<()> {
        self.folders()
            .try_for_each(|folder| std::fs::create_dir(&folder).at("create", &folder))?;
        self.files.iter().try_for_each(|file| {
            let path = self.path.join(&file.path);
            let mode = if file.executable { 0o755 } else { 0o644 };
            (self.fill)(
                file,
                &File::options()
                    .write(true)
                    .create_new(true)
                    .mode(mode)
                    .open(&path)
                    .at("create", &path)?,
            )
        })
    }
}

/// What is left to do before written folders are durable.
#[must_use]
pub struct Unflushed(Option<(File, PathBuf)>);

impl Unflushed {
    /// Finishes the flush. `meanwhile` may move the folders, which saves a tenth of installing
    /// 1,000 skills.
    pub fn flush_while<T>(self, meanwhile: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some((on_the_disk, path)) = self.0 else {
            return meanwhile();
        };
        std::thread::scope(|scope| {
            let flushing = std::thread::Builder::new()
                .spawn_scoped(scope, || flush_file_system(&on_the_disk))
                .doing("start a thread")?;
            let done = meanwhile();
            let flushed = flushing
                .join()
                .map_err(|_| Error::internal("a flush panicked"))?;
            flushed.at("flush", &path).and(done)
        })
    }

    /// Waits until the folders are on the disk.
    pub fn flush(self) -> Result<()> {
        self.flush_while(|| Ok(()))
    }
}

/// Makes `folders`, which are on one file system and must not exist.
pub fn write_folders(folders: &[NewFolder<'_>]) -> Result<Unflushed> {
    let Some(parent) = folders.first().and_then(|folder| folder.path.parent()) else {
        return Ok(Unflushed(None));
    };
    // Opened first, because a flush through it reports only the write errors that came after.
    let on_the_disk = File::open(parent).at("open", parent)?;
    let files = || folders.iter().flat_map(|folder| folder.files);
    let may_flush_all = files().count() >= MANY_FILES && is_backlog_small(files());
    in_parallel(folders, usable_cores(), NewFolder::write)?;

    if may_flush_all {
        return Ok(Unflushed(Some((on_the_disk, parent.to_owned()))));
    }
    let paths = folders.iter().flat_map(|folder| {
        folder
            .files
            .iter()
            .map(|file| folder.path.join(&file.path))
            .chain(folder.folders())
    });
    in_parallel(&paths.collect::<Vec<_>>(), FLUSHING_THREADS, |path| {
        flush(path)
    })
    .map(|()| Unflushed(None))
}

/// Whether the data that waits to be written is small beside the cost of flushing `files` one by one.
/// A flush of the file system waits for all of that data, which includes the unpacked copy of `files`.
/// Only Linux tells.
fn is_backlog_small<'a>(files: impl Iterator<Item = &'a SkillFile>) -> bool {
    let own_cost: u64 = files.map(|file| file.size + BYTES_FOR_A_FLUSH).sum();
    let Ok(memory) = std::fs::read_to_string("/proc/meminfo") else {
        return false;
    };
    let kibibytes = |line: &str| {
        let (name, amount) = line.split_once(':')?;
        let amount = amount.trim().strip_suffix(" kB")?.parse::<u64>().ok();
        amount.filter(|_| ["Dirty", "Writeback"].contains(&name))
    };
    memory.lines().filter_map(kibibytes).sum::<u64>() << 10 <= QUIET_BYTES + own_cost
}

/// Flushes a file, or the names in a folder.
pub fn flush(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|file| file.sync_all())
        .at("flush", path)
}

/// Flushes the whole file system that has this file.
#[cfg(target_os = "linux")]
pub fn flush_file_system(on_it: &File) -> nix::Result<()> {
    nix::unistd::syncfs(on_it)
}

/// Flushes every file system.
#[cfg(not(target_os = "linux"))]
pub fn flush_file_system(_: &File) -> nix::Result<()> {
    nix::unistd::sync();
    Ok(())
}
