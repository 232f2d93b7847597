//! A sandbox's private folder.

use std::fs::{self, DirBuilder, File, Permissions};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::stat::Mode;
use skillhost_shared::confine::walk::{WalkStep, walk};
use skillhost_shared::protocol::exec::{Blueprint, RootKind, layout};
use skillhost_shared::{IoContext, Result};

const PREFIX: &str = "sandbox-";
/// A younger folder may be one whose keeper has not locked it yet.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// The folder that holds all that a script can write.
pub struct Root {
    path: PathBuf,
    folder: File,
    disposal: Disposal,
    /// A shorter path to its `tmp`.
    tmp_link: Option<PathBuf>,
}

/// What becomes of a root when its sandbox has ended.
#[derive(PartialEq)]
enum Disposal {
    #[cfg(target_os = "linux")]
    Unmount,
    Remove,
    Keep,
}

impl Root {
    /// A file system that goes when its last descriptor does. The script sees it at `path`.
    #[cfg(target_os = "linux")]
    pub fn mounted(path: &Path, folder: File) -> Self {
        Self {
            path: path.to_owned(),
            folder,
            disposal: Disposal::Unmount,
            tmp_link: None,
        }
    }

    /// The host's `folder`, locked until [`Self::release`]. The script sees it at `path`.
    pub fn kept(path: &Path, folder: File) -> Result<Self> {
        folder.lock_shared().at("lock", path)?;
        Ok(Self {
            path: path.to_owned(),
            folder,
            disposal: Disposal::Keep,
            tmp_link: None,
        })
    }

    /// The root in a tier that mounts nothing.
    pub fn on_disk(blueprint: &Blueprint) -> Result<Self> {
        match &blueprint.root {
            RootKind::Temporary => Self::temporary(&blueprint.scratch),
            RootKind::Kept(path) => {
                let path = path.canonicalize().at("resolve", path)?;
                let mut root = Self::kept(&path, File::open(&path).at("open", &path)?)?;
                root.tmp_link = crate::short_tmp::link_to(&path.join(layout::TMP));
                Ok(root)
            }
        }
    }

    /// A new folder in `scratch`, locked while it is in use and removed when this is dropped.
    fn temporary(scratch: &Path) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(scratch)
            .at("create", scratch)?;
        let scratch = scratch.canonicalize().at("resolve", scratch)?;
        let made = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&scratch);
        let path = made.at("create a folder in", &scratch)?.keep();
        let root = Self {
            folder: File::open(&path).at("open", &path)?,
            path,
            disposal: Disposal::Remove,
            tmp_link: None,
        };
        root.folder.lock().at("lock", &root.path)?;
        lay_out(&root.path)?;
        Ok(root)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The sandbox's `TMPDIR`.
    pub fn tmp(&self) -> PathBuf {
        self.tmp_link
            .clone()
            .unwrap_or_else(|| self.path.join(layout::TMP))
    }

    pub fn folder(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }

    /// Tells whoever waits for a kept root that the sandbox's processes are gone.
    pub fn release(&mut self) {
        self.remove_tmp_link();
        if self.disposal == Disposal::Keep {
            let _ = self.folder.unlock();
        }
    }

    fn remove_tmp_link(&mut self) {
        if let Some(link) = self.tmp_link.take() {
            let _ = fs::remove_file(link);
        }
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        self.remove_tmp_link();
        if self.disposal == Disposal::Remove
            && let Some(scratch) = self.path.parent()
        {
            remove(&self.path, &self.folder);
            sweep(scratch);
        }
    }
}

/// The folders that a sandbox writes by their own paths. Only the keeper makes anything in [`layout::SHM`], unless
/// the tier has mounts.
pub fn writable(kind: &RootKind, root: &Path) -> Vec<PathBuf> {
    let names: &[&str] = match kind {
        RootKind::Temporary => &[layout::WORKSPACE, layout::HOME, layout::TMP],
        RootKind::Kept(_) => &layout::KEPT_WRITABLE,
    };
    let names = names.iter().filter(|name| **name != layout::SHM);
    names.map(|name| root.join(name)).collect()
}

/// Makes the folders of [`layout`] in `root`, and lists them.
pub fn lay_out(root: &Path) -> Result<[PathBuf; 8]> {
    let input = &format!("{}/{}", layout::WORK, layout::INPUT);
    use layout::{HOME, LAUNCH, SHM, SKILLS, TMP, WORK, WORKSPACE};
    let names = [WORKSPACE, SKILLS, WORK, input, HOME, TMP, SHM, LAUNCH];
    let folders = names.map(|name| root.join(name));
    for folder in &folders {
        fs::create_dir(folder).at("create", folder)?;
    }
    Ok(folders)
}

fn remove(path: &Path, folder: &File) {
    let _ = walk(folder, |entry| {
        if entry.is_folder() {
            entry.unlock(Mode::S_IRWXU);
        }
        Ok(WalkStep::Enter)
    });
    let _ = fs::remove_dir_all(path);
}

/// Removes what keepers left when they were killed, or when the power failed.
fn sweep(scratch: &Path) {
    for entry in fs::read_dir(scratch).into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .ok()
            .filter(fs::Metadata::is_dir)
            .and_then(|found| found.modified().ok()?.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && age.is_some_and(|age| age > ABANDONED_AFTER)
            && let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            remove(&entry.path(), &folder);
        }
    }
}
