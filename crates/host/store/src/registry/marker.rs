//! The file with a random id by which a project is known wherever it lies.
//!
//! It is kept in Git's own folder, so a move or a backup takes it along and a clone does not.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use skillhost_model::files::{git_folder, read_small_text};
use skillhost_model::ids::ProjectId;
use skillhost_model::settings::PROJECT_MARKER;

/// The id of the project at `root`, if it has one.
pub(super) fn read(root: &Path) -> Option<ProjectId> {
    // A project may have become a repository since it was marked.
    folders(root).find_map(|folder| {
        read_small_text(&folder.join(PROJECT_MARKER))?
            .trim()
            .parse()
            .ok()
    })
}

/// Like [`read`], but gives the project an id if it can. One that is there stays: other homes know it too.
pub(super) fn read_or_create(root: &Path) -> Option<ProjectId> {
    read(root).or_else(|| {
        let _ = create(&folders(root).next()?);
        read(root)
    })
}

fn folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    git_folder(root).into_iter().chain([root.to_owned()])
}

fn create(folder: &Path) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .prefix(PROJECT_MARKER)
        .tempfile_in(folder)?;
    writeln!(file, "{}", ProjectId::random())?;
    file.as_file()
        .set_permissions(Permissions::from_mode(0o644))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(folder.join(PROJECT_MARKER))?;
    std::fs::File::open(folder)?.sync_all()
}
