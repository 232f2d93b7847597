//! The paths that a caller may name for a run or a workspace.

use std::path::{Path, PathBuf};

use skillhost_sandbox::{ExecCode, follow};
use skillhost_shared::{Error, Result};
use skillhost_workspace::ProtectedPlaces;

use crate::call::Call;
use crate::caller::Caller;

/// The real path of what the caller has named, if it may name that. It need not exist.
pub(super) fn real_path(
    call: &Call,
    named: &Path,
    around: &ProtectedPlaces,
    code: ExecCode,
) -> Result<PathBuf> {
    if named.as_os_str().is_empty() {
        return Err(Error::invalid(
            "a path is empty",
            "Give the path, or leave that argument out.",
        ));
    }
    let path = follow(&call.places().expand_home(named), call.asker(), code)?;
    match around
        .closed_to_a_model(&path)
        .filter(|_| call.caller == Caller::Model)
    {
        None => Ok(path),
        Some(reason) => Err(Error::new(
            code,
            format!("{} {reason}", path.display()),
            "Name the folder that the job is about, or single files. A person can use other paths \
             with the skillhost command.",
        )),
    }
}

/// Fails for a folder that holds too much that is private to be copied whole, whoever names it.
pub(super) fn refuse_a_home(path: &Path, around: &ProtectedPlaces) -> Result<()> {
    if !around.is_a_home(path) {
        return Ok(());
    }
    Err(Error::new(
        ExecCode::InputRefused,
        format!("{} is a home folder, or a folder above one", path.display()),
        "Name the folder that the job is about. A workspace can narrow this one with `only`.",
    ))
}

/// The real path of a folder that a save or an export is to write to. It need not exist.
pub(super) fn destination(call: &Call, named: &Path, around: &ProtectedPlaces) -> Result<PathBuf> {
    let path = real_path(call, named, around, ExecCode::ExportRefused)?;
    if path.is_file() {
        let message = format!("{} is a file", path.display());
        let hint = "Name a folder. The files keep their own names in it.";
        return Err(Error::new(ExecCode::ExportRefused, message, hint));
    }
    Ok(path)
}
