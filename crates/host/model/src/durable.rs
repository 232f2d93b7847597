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
const QUIET_KIBIBYTES: u64 = 64 << 10;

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
    let files: usize = folders.iter().map(|folder| folder.files.len()).sum();
    let may_flush_all = files >= MANY_FILES && is_disk_quiet();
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

/// Whether other programs have little waiting to be written. A flush of the file system waits for
/// their data too, however much that is. Only Linux tells.
fn is_disk_quiet() -> bool {
    let Ok(memory) = std::fs::read_to_string("/proc/meminfo") else {
        return false;
    };
    let kibibytes = |line: &str| {
        let (name, amount) = line.split_once(':')?;
        let amount = amount.trim().strip_suffix(" kB")?.parse::<u64>().ok();
        amount.filter(|_| ["Dirty", "Writeback"].contains(&name))
    };
    memory.lines().filter_map(kibibytes).sum::<u64>() <= QUIET_KIBIBYTES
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
