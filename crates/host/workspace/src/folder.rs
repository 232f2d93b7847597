//! A folder that is held open. Every path is resolved beneath it one name at a time, through no
//! link, so that a process which changes the tree meanwhile cannot lead an access anywhere else.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, fchownat, geteuid, symlinkat, unlinkat};
use skillhost_shared::confine::walk::{
    WalkEntry, WalkStep, open_file, open_folder, walk, walk_one,
};
use skillhost_shared::{FileId, Stamp};

/// A user and a group.
pub type Owner = (u32, u32);

/// An open folder.
#[derive(Debug)]
pub(crate) struct Folder {
    file: File,
    /// Who gets what is made in it, if not this process's user.
    owner: Option<Owner>,
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl From<OwnedFd> for Folder {
    fn from(folder: OwnedFd) -> Self {
        Self {
            file: folder.into(),
            owner: None,
        }
    }
}

/// Turns "there is nothing of that kind at that path" into `None`.
pub(crate) fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if is_absence(&cause) => Ok(None),
        result => result.map(Some),
    }
}

fn is_absence(cause: &io::Error) -> bool {
    let errno = cause.raw_os_error().map(Errno::from_raw);
    matches!(errno, Some(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP))
}

/// The folder of `path` and its last name.
pub(crate) fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    let parts = path.parent().zip(path.file_name());
    parts.ok_or_else(|| io::ErrorKind::InvalidFilename.into())
}

fn names(path: &Path) -> io::Result<Vec<&OsStr>> {
    let names = path.components().filter_map(|part| match part {
        Component::Normal(name) => Some(Ok(name)),
        Component::RootDir | Component::CurDir => None,
        _ => Some(Err(io::ErrorKind::InvalidFilename.into())),
    });
    names.collect()
}

/// Opens a folder on the way to another, which need not be readable.
fn pass_through(parent: BorrowedFd<'_>, name: &OsStr) -> nix::Result<OwnedFd> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    #[cfg(target_os = "linux")]
    let flags = flags | OFlag::O_PATH;
    openat(parent, name, flags, Mode::empty())
}

impl Folder {
    /// Opens a folder of skillhost's own, whose path may have links in it.
    pub fn open_own(path: &Path) -> io::Result<Self> {
        Ok(OwnedFd::from(File::open(path)?).into())
    }

    /// The machine's top folder, beneath which an absolute path is opened through no link.
    pub fn machine() -> io::Result<Self> {
        Self::open_own(Path::new("/"))
    }

    /// Opens the folder with this real path.
    pub fn open_real(path: &Path) -> io::Result<Self> {
        Self::machine()?.folder(path)
    }

    /// The open folder `file`, in which what is made belongs to its owner.
    pub fn of_its_owner(file: &File) -> io::Result<Self> {
        let mut folder = Self::from(OwnedFd::from(file.try_clone()?));
        folder.make_files_for(folder.owner()?);
        Ok(folder)
    }

    /// From now on, what is made in it belongs to `owner`.
    pub fn make_files_for(&mut self, owner: Owner) {
        self.owner = Some(owner).filter(|(user, _)| *user != geteuid().as_raw());
    }

    /// The user and group that own the folder.
    pub fn owner(&self) -> io::Result<Owner> {
        self.file.metadata().map(|found| (found.uid(), found.gid()))
    }

    /// The folder's device and inode.
    pub fn identity(&self) -> io::Result<FileId> {
        FileId::of(&self.file)
    }

    fn child(&self, folder: OwnedFd) -> Self {
        Self {
            file: folder.into(),
            owner: self.owner,
        }
    }

    /// Opens the folder at `path`.
    pub fn folder(&self, path: &Path) -> io::Result<Self> {
        let mut names = names(path)?;
        let last = names.pop().unwrap_or(".".as_ref());
        let mut reached: Option<OwnedFd> = None;
        for name in names {
            let parent = reached.as_ref().map_or(self.as_fd(), AsFd::as_fd);
            reached = Some(pass_through(parent, name)?);
        }
        let parent = reached.as_ref().map_or(self.as_fd(), AsFd::as_fd);
        Ok(self.child(open_folder(parent, last)?))
    }

    /// Opens the folder at `path`, making what is missing of it.
    pub fn make_folder(&self, path: &Path) -> io::Result<Self> {
        match self.folder(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            opened => return opened,
        }
        let (parent, name) = split(path)?;
        let parent = self.make_folder(parent)?;
        match mkdirat(&parent, name, Mode::from_bits_truncate(0o777)) {
            Err(Errno::EEXIST) => {}
            made => made.map_err(Into::into).and_then(|()| parent.adopt(name))?,
        }
        Ok(self.child(open_folder(&parent, name)?))
    }

    /// Does `action` with the folder that holds `path`, and the last name of `path`.
    pub fn at<T>(
        &self,
        path: &Path,
        action: impl FnOnce(&Self, &OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        match split(path)? {
            (parent, name) if parent.as_os_str().is_empty() => action(self, name),
            (parent, name) => action(&self.folder(parent)?, name),
        }
    }

    /// What is at `path`. For a link, the link itself.
    pub fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        let stat = self.at(path, |folder, name| {
            Ok(fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?)
        });
        Ok(if_there(stat)?.as_ref().map(Stamp::from))
    }

    /// Opens the regular file at `path` for reading.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        self.at(path, |folder, name| open_file(folder, name))
    }

    pub fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.at(path, |folder, name| Ok(readlinkat(folder, name)?.into()))
    }

    /// Makes a file where nothing is. The user's umask applies to `mode`.
    pub fn create(&self, path: &Path, mode: u32) -> io::Result<File> {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mode = Mode::from_bits_truncate(mode as _);
        let file = self.at(path, |folder, name| Ok(openat(folder, name, flags, mode)?))?;
        if let Some((user, group)) = self.owner {
            fchown(&file, Some(user), Some(group))?;
        }
        Ok(file.into())
    }

    /// Makes a link where nothing is.
    pub fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        self.at(path, |folder, name| {
            symlinkat(target, folder, name)?;
            folder.adopt(name)
        })
    }

    fn adopt(&self, name: &OsStr) -> io::Result<()> {
        self.owner
            .map_or(Ok(()), |owner| give(self.as_fd(), name, owner))
    }

    /// Moves the entry at `from` to `to`, in place of any file there.
    pub fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.at(from, |old_folder, old_name| {
            self.at(to, |new_folder, new_name| {
                Ok(renameat(old_folder, old_name, new_folder, new_name)?)
            })
        })
    }

    /// Removes the file or link at `path`, if there is one.
    pub fn remove_file(&self, path: &Path) -> io::Result<()> {
        if_there(self.unlink(path, UnlinkatFlags::NoRemoveDir)).map(drop)
    }

    /// Removes the folder at `path` if it is empty, and tells whether it did.
    pub fn remove_if_empty(&self, path: &Path) -> bool {
        self.unlink(path, UnlinkatFlags::RemoveDir).is_ok()
    }

    fn unlink(&self, path: &Path, kind: UnlinkatFlags) -> io::Result<()> {
        self.at(path, |folder, name| Ok(unlinkat(folder, name, kind)?))
    }

    /// Makes the names in it durable.
    pub fn flush(&self) -> io::Result<()> {
        self.file.sync_all()
    }

    /// Shows `visit` the entry at `path` and what is below it, each with its path from this
    /// folder. With an empty path it begins with this folder's entries.
    pub fn walk(
        &self,
        path: &Path,
        mut visit: impl FnMut(&WalkEntry<'_>, PathBuf) -> io::Result<WalkStep>,
    ) -> io::Result<()> {
        let Ok((parent, name)) = split(path) else {
            return walk(self, |entry| visit(entry, entry.path.to_owned()));
        };
        let Some(folder) = if_there(self.folder(parent))? else {
            return Ok(());
        };
        walk_one(folder, name, |entry| visit(entry, parent.join(entry.path)))
    }

    /// Gives `owner` the entry at `path` and all that is below it.
    pub fn give_away(&self, path: &Path, owner: Owner) -> io::Result<()> {
        self.walk(path, |entry, _| {
            give(entry.parent(), entry.name, owner).map(|()| WalkStep::Enter)
        })
    }

    /// Removes whatever is at `path`, however deep it is and whatever modes it has.
    pub fn remove_all(&self, path: &Path) -> io::Result<()> {
        if self.stamp(path)?.is_none_or(|found| !found.is_folder()) {
            return self.remove_file(path);
        }
        let mut lifted = 0_u64;
        loop {
            let lifted_before = lifted;
            let mut folders = Vec::new();
            self.walk(path, |entry, found| {
                if !entry.is_folder() {
                    let removed = unlinkat(entry.parent(), entry.name, UnlinkatFlags::NoRemoveDir);
                    return if_there(removed.map_err(Into::into)).map(|_| WalkStep::Skip);
                }
                entry.unlock(Mode::S_IRWXU);
                if entry.is_too_deep() {
                    // The walk holds a descriptor for each level, so the next pass takes this.
                    lifted += 1;
                    let name = format!("lifted-{}", entry.stat.st_ino);
                    renameat(entry.parent(), entry.name, self.folder(path)?, &*name)?;
                    return Ok(WalkStep::Skip);
                }
                folders.push(found);
                Ok(WalkStep::Enter)
            })?;
            for folder in folders.iter().skip(1).rev() {
                self.remove_if_empty(folder);
            }
            if lifted == lifted_before {
                return self.unlink(path, UnlinkatFlags::RemoveDir);
            }
        }
    }
}

fn give(folder: BorrowedFd<'_>, name: &OsStr, (user, group): Owner) -> io::Result<()> {
    let user = Some(user.into());
    let group = Some(group.into());
    Ok(fchownat(
        folder,
        name,
        user,
        group,
        AtFlags::AT_SYMLINK_NOFOLLOW,
    )?)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn no_access_follows_a_link() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("inside")).unwrap();
        fs::create_dir_all(top.path().join("outside")).unwrap();
        fs::write(top.path().join("outside/canary"), "x").unwrap();
        symlink("../outside", top.path().join("inside/link")).unwrap();
        let inside = Folder::open_own(&top.path().join("inside")).unwrap();

        for path in ["link/canary", "../outside/canary"].map(Path::new) {
            assert!(inside.open(path).is_err());
            assert!(inside.create(&path.with_extension("new"), 0o644).is_err());
            assert!(inside.make_folder(&path.with_extension("d")).is_err());
            let _ = inside.remove_all(path);
        }
        inside.remove_all(Path::new("link")).unwrap();
        assert_eq!(fs::read_dir(top.path().join("outside")).unwrap().count(), 1);
    }

    #[test]
    fn a_deep_and_locked_tree_is_removed() {
        let top = tempfile::tempdir().unwrap();
        let root = Folder::open_own(top.path()).unwrap();
        let mut folder = root.make_folder(Path::new("tree")).unwrap();
        for _ in 0..3000 {
            folder.create(Path::new("file"), 0).unwrap();
            folder = folder.make_folder(Path::new("d")).unwrap();
        }
        fs::set_permissions(top.path().join("tree/d"), fs::Permissions::from_mode(0o0)).unwrap();

        root.remove_all(Path::new("tree")).unwrap();
        assert_eq!(fs::read_dir(top.path()).unwrap().count(), 0);
    }
}
