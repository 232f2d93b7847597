//! What skillhost reads of a Git repository. It never runs `git` there, since a repository's
//! config can name programs.

mod config;
pub(crate) mod history;
mod ignore;

use std::collections::HashSet;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use skillhost_shared::confine::walk::open_file;
use skillhost_shared::{Error, Result};

pub(crate) use self::config::Config;
pub(crate) use self::ignore::Ignores;
use crate::folder::Folder;

/// The name of Git's own folder.
pub(crate) const GIT: &str = ".git";

/// The size above which Git skips an ignore file.
const MAX_TEXT_BYTES: u64 = 100 << 20;

/// A repository with a working tree.
#[derive(Debug)]
pub(crate) struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The folder with this working tree's `HEAD` and index.
    pub own: PathBuf,
    /// The folder with the objects, the branches and the config.
    pub common: PathBuf,
    pub config: Config,
}

/// The content of a regular file, or nothing.
fn read_small(path: &Path) -> Option<Vec<u8>> {
    let file = open_file(nix::fcntl::AT_FDCWD, path.canonicalize().ok()?).ok()?;
    read_bounded(file)
}

fn read_bounded(file: std::fs::File) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(std::ffi::OsStr::from_bytes(bytes))
}

/// The real path that the one line of `file` names, after `label`.
fn pointer(file: &Path, label: &str) -> Option<PathBuf> {
    let text = read_small(file)?;
    let named = path_of(text.strip_prefix(label.as_bytes())?.trim_ascii());
    file.parent()?.join(named).canonicalize().ok()
}

impl Repository {
    /// The repository whose working tree has the real path `folder` in it.
    pub fn around(folder: &Path, home: Option<&Path>) -> Option<Self> {
        folder.ancestors().find_map(|top| Self::at(top, home))
    }

    /// The repository whose working tree begins at `top`.
    pub fn at(top: &Path, home: Option<&Path>) -> Option<Self> {
        let marker = top.join(GIT);
        let own = match marker.metadata().ok()?.is_dir() {
            true => marker.canonicalize().ok()?,
            false => pointer(&marker, "gitdir:")?,
        };
        own.join("HEAD").symlink_metadata().ok()?;
        let common = pointer(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
        let files = [common.join("config"), own.join("config.worktree")];
        Some(Self {
            config: Config::read(home, &files),
            top: top.to_owned(),
            own,
            common,
        })
    }

    /// Whether the Git folders are really this working tree's. A `.git` file from a stranger can
    /// point at any repository on the machine, but cannot make that one point back.
    pub fn owns_its_history(&self) -> bool {
        let marker = self.top.join(GIT);
        let is_plain = self.own == self.common;
        let named_top = self.config.last("core.worktree");
        let named_top = named_top.and_then(|top| self.own.join(top).canonicalize().ok());
        let is_worktree = self.own.starts_with(self.common.join("worktrees"))
            && pointer(&self.own.join("gitdir"), "") == Some(marker.clone());
        is_worktree || is_plain && (self.own == marker || named_top.as_ref() == Some(&self.top))
    }

    pub fn uses_sha256(&self) -> bool {
        self.config.last("extensions.objectformat") == Some("sha256")
    }

    /// The paths in the index, from the top of the working tree.
    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        let path = self.own.join("index");
        if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
            return Ok(Vec::new());
        }
        let hash = match self.uses_sha256() {
            true => gix_index::hash::Kind::Sha256,
            false => gix_index::hash::Kind::Sha1,
        };
        // The parser indexes into the file, and a damaged one must not take the operation down.
        let read = std::panic::catch_unwind(|| {
            let index = gix_index::File::at(&path, hash, true, Default::default()).ok()?;
            let paths = index.entries().iter().map(|entry| entry.path(&index));
            Some(paths.map(|path| path_of(path).to_owned()).collect())
        });
        read.ok().flatten().ok_or_else(|| {
            Error::invalid(
                format!("{} is not an index that Git wrote", path.display()),
                "Run `git status` there. If Git cannot read it either, remove it and run `git reset`.",
            )
        })
    }
}

/// The files of an index that lie in one folder, and the folders above them.
#[derive(Debug, Default)]
pub(crate) struct Tracked(HashSet<Box<[u8]>>);

impl Tracked {
    /// `files` and `folder` are both from the top of the working tree.
    pub fn within(files: &[PathBuf], folder: &Path) -> Self {
        let mut paths = HashSet::with_capacity(files.len());
        for file in files.iter().flat_map(|file| file.strip_prefix(folder)) {
            for path in file.ancestors() {
                if !paths.insert(path.as_os_str().as_bytes().into()) {
                    break;
                }
            }
        }
        Self(paths)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.contains(path.as_os_str().as_bytes())
    }
}

/// Whether Git would take a folder for a repository, given which names it `has`.
pub(crate) fn is_git_folder(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

impl Folder {
    pub(crate) fn is_git_folder(&self) -> bool {
        is_git_folder(|name| {
            self.stamp(Path::new(name))
                .is_ok_and(|found| found.is_some())
        })
    }
}
