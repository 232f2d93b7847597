//! `skillhost.lock`: the exact skills of a project. It comes with a cloned repository, so it is untrusted.

mod edit;
mod format;
pub mod npm;

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use skillhost_model::codes::Code;
use skillhost_model::files::names_in;
use skillhost_model::settings::{LOCK_FILE, LOCK_FILE_DRAFT};
use skillhost_shared::confine::walk::open_file;
use skillhost_shared::{Error, IoContext, Result};

pub use self::format::{LockEntry, LockFile};

const LARGEST_BYTES: u64 = 8 << 20;
const DRAFT_SUFFIX_CHARS: usize = 16;

fn is_draft(name: &str) -> bool {
    name.strip_prefix(LOCK_FILE_DRAFT).is_some_and(|suffix| {
        suffix.len() == DRAFT_SUFFIX_CHARS
            && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

fn invalid(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::InvalidLockFile,
        format!("{}: {cause}", path.display()),
        "Fix the file, and save it as UTF-8. It was not changed.",
    )
}

/// The text of a project's own file, if it is there. A link is refused, as it could lead to any file.
fn read_text(path: &Path) -> Result<Option<String>> {
    match skillhost_model::files::if_found(path.symlink_metadata()).at("read", path)? {
        None => return Ok(None),
        Some(found) if !found.is_file() => {
            return Err(invalid(path, "it is a link or a folder, not a file"));
        }
        Some(found) if found.len() > LARGEST_BYTES => {
            return Err(invalid(
                path,
                format_args!("it is over {LARGEST_BYTES} bytes long"),
            ));
        }
        Some(_) => {}
    }
    let mut text = String::new();
    let file = open_file(nix::fcntl::AT_FDCWD, path).at("read", path)?;
    file.take(LARGEST_BYTES)
        .read_to_string(&mut text)
        .map_err(|cause| invalid(path, cause))?;
    Ok(Some(text))
}

impl LockFile {
    /// The lock file of `project`, if it has one.
    pub fn read(project: &Path) -> Result<Option<Self>> {
        let path = project.join(LOCK_FILE);
        read_text(&path)?
            .map(|text| Self::parse(&text, &path))
            .transpose()
    }

    /// Replaces the file in one step, and keeps its comments.
    pub fn write(&self, project: &Path) -> Result<()> {
        let path = project.join(LOCK_FILE);
        let old = read_text(&path)?.unwrap_or_default();
        let text = self
            .edit(&old)
            .map_err(|cause| invalid(&path, cause.message()))?;
        // A killed host may have left one.
        for draft in names_in(project)?.iter().filter(|name| is_draft(name)) {
            let _ = std::fs::remove_file(project.join(draft));
        }
        let replace = || {
            let permissions = std::fs::Permissions::from_mode(0o666);
            let mut file = tempfile::Builder::new()
                .prefix(LOCK_FILE_DRAFT)
                .rand_bytes(DRAFT_SUFFIX_CHARS)
                .permissions(permissions)
                .tempfile_in(project)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(project)?.sync_all()
        };
        replace().at("write", &path)
    }
}
