//! Copies a run's kept files to a folder of the user's.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::stat::fstat;
use schemars::JsonSchema;
use serde::Serialize;
use skillhost_shared::confine::walk::open_file;
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::{EntryPath, Error, IoContext, Result};

use super::collect::KEPT_FILES;
use super::named::{Asker, ClosedFolders, Followed, follow, has_hidden_name};
use super::outcome::KeptFile;
use super::writer::Writer;

/// A folder to export to, held from before the card. It need not exist yet.
pub struct ExportTarget {
    followed: Followed,
    by_model: bool,
    closed: ClosedFolders,
}

/// What an export did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Exported {
    /// The folder.
    pub to: String,
    /// The files that it received.
    pub files: Vec<KeptFile>,
    /// Hidden files, which an export that a model asked for does not write. A person can, with `skillhost runs`.
    pub left_out: Vec<EntryPath>,
}

impl ExportTarget {
    /// Opens `path`, if `asker` may name it. Nothing is made yet.
    pub fn open(path: &Path, asker: Asker<'_>) -> Result<Self> {
        let followed = follow(path, asker, ExecCode::ExportRefused)?;
        if !followed.reached.metadata().at("look at", path)?.is_dir() {
            return Err(Error::new(
                ExecCode::ExportRefused,
                format!("{} is a file", path.display()),
                "Name a folder.",
            ));
        }
        Ok(Self {
            followed,
            by_model: matches!(asker, Asker::Model { .. }),
            closed: asker.closed_folders(),
        })
    }

    /// Its real path.
    pub fn path(&self) -> &Path {
        &self.followed.path
    }

    /// What exporting `files` would do, for the card. It fails if one of them is already there.
    pub fn plan(&self, files: &[KeptFile]) -> Result<Exported> {
        let (hidden, files): (Vec<_>, Vec<_>) = files
            .iter()
            .cloned()
            .partition(|file| self.by_model && has_hidden_name(file.path.as_ref()));
        let flags = nix::fcntl::AtFlags::AT_SYMLINK_NOFOLLOW;
        if let Some(taken) = files.iter().find(|file| {
            nix::sys::stat::fstatat(&self.followed.reached, &self.place(file), flags).is_ok()
        }) {
            return Err(self.exists(taken));
        }
        let left_out = hidden.into_iter().map(|file| file.path).collect();
        Ok(Exported {
            to: self.path().to_string_lossy().into_owned(),
            files,
            left_out,
        })
    }

    /// Copies `files` from a run's folder, each to its path in the working directory: all of them or none.
    pub fn export(&self, run_folder: &Path, files: &[KeptFile]) -> Result<Exported> {
        self.check_unmoved()?;
        let plan = self.plan(files)?;
        let mut writer = Writer::new(self.followed.reached.try_clone().at("open", self.path())?);
        let copied = plan.files.iter().try_for_each(|file| {
            self.copy(run_folder, file, &mut writer)
                .map_err(|cause| match cause.kind() {
                    io::ErrorKind::AlreadyExists => self.exists(file),
                    _ => Error::io(
                        format_args!("export {} to {}", file.path, self.path().display()),
                        &cause,
                    ),
                })
        });
        if copied.is_err() {
            writer.undo();
        }
        copied.map(|()| plan)
    }

    /// The card named a path, which must still lead to the folder that is held.
    fn check_unmoved(&self) -> Result<()> {
        let held_path = self
            .path()
            .ancestors()
            .nth(self.followed.missing.iter().count())
            .unwrap_or(self.path());
        let place = |found: io::Result<std::fs::Metadata>| {
            found.ok().map(|found| (found.dev(), found.ino()))
        };
        if place(std::fs::symlink_metadata(held_path)) == place(self.followed.reached.metadata()) {
            return Ok(());
        }
        let message = format!(
            "{} has been moved or replaced since the export was planned",
            held_path.display()
        );
        Err(Error::new(ExecCode::ExportRefused, message, "Ask again."))
    }

    fn place(&self, file: &KeptFile) -> PathBuf {
        self.followed.missing.join(&file.path)
    }

    fn copy(&self, run_folder: &Path, file: &KeptFile, writer: &mut Writer) -> io::Result<()> {
        let mut from = open_file(File::open(run_folder.join(KEPT_FILES))?, &file.path)?;
        let to = self.place(file);
        // A script chooses its files' paths, and the target may be above skillhost's own folders.
        let mut folder = PathBuf::new();
        for name in to.parent().into_iter().flatten() {
            folder.push(name);
            if self.closed.has(&fstat(writer.folder(&folder)?)?) {
                return Err(io::Error::new(
                    io::ErrorKind::PermissionDenied,
                    "that is inside skillhost's own folders",
                ));
            }
        }
        io::copy(&mut from, &mut writer.file(&to, 0o666)?).map(drop)
    }

    fn exists(&self, file: &KeptFile) -> Error {
        let message = format!("{} already exists", self.path().join(&file.path).display());
        Error::new(
            ExecCode::ExportExists,
            message,
            "Nothing was exported. Name a new folder, or move that file away.",
        )
    }
}
