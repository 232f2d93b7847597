//! Makes new files below a folder, following no link and overwriting nothing.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::geteuid;
use skillhost_shared::confine::walk::open_folder;

pub struct Writer {
    top: File,
    /// Who gets what is made, if not this process's user.
    owner: Option<(u32, u32)>,
    /// The folder that was last used, since files come sorted.
    last: Option<(PathBuf, OwnedFd)>,
}

impl Writer {
    pub fn new(top: impl Into<File>) -> Self {
        Self {
            top: top.into(),
            owner: None,
            last: None,
        }
    }

    /// A writer whose files belong to the owner of `top`: a script that root starts has another user.
    pub fn for_owner(top: impl Into<File>) -> io::Result<Self> {
        let top = top.into();
        let found = top.metadata()?;
        Ok(Self {
            owner: (found.uid() != geteuid().as_raw()).then(|| (found.uid(), found.gid())),
            ..Self::new(top)
        })
    }

    pub fn top(&self) -> &File {
        &self.top
    }

    /// Opens the folder at `path`, making what is missing of it.
    pub fn folder(&mut self, path: &Path) -> io::Result<BorrowedFd<'_>> {
        if self.last.as_ref().is_none_or(|(last, _)| last != path) {
            self.last = None;
            let mut reached = PathBuf::new();
            for name in path {
                reached.push(name);
                let is_new = match mkdirat(self.current(), name, Mode::from_bits_truncate(0o777)) {
                    Err(Errno::EEXIST) => false,
                    made => made.map(|()| true)?,
                };
                let folder = open_folder(self.current(), name)?;
                if is_new {
                    self.adopt(&folder)?;
                }
                self.last = Some((reached.clone(), folder));
            }
        }
        Ok(self.current())
    }

    /// Makes the file at `path`, with the folders above it.
    pub fn file(&mut self, path: &Path, mode: nix::sys::stat::mode_t) -> io::Result<File> {
        let (folder, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(io::ErrorKind::InvalidFilename)?;
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let file = openat(
            self.folder(folder)?,
            name,
            flags,
            Mode::from_bits_truncate(mode),
        )?;
        self.adopt(&file)?;
        Ok(file.into())
    }

    fn current(&self) -> BorrowedFd<'_> {
        self.last
            .as_ref()
            .map_or(self.top.as_fd(), |(_, folder)| folder.as_fd())
    }

    fn adopt(&self, made: &OwnedFd) -> io::Result<()> {
        self.owner
            .map_or(Ok(()), |(uid, gid)| fchown(made, Some(uid), Some(gid)))
    }
}
