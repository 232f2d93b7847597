//! Finding damage in the state folder. Nothing here writes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use skillhost_model::ids::VersionId;
use skillhost_shared::{CommonCode, Error, Result, SkillName};
use skillhost_store::database::{check_integrity, damaged};
use skillhost_store::registry::DATABASE_FILE;

use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::card::count;
use crate::staging::STAGING;

/// The databases that hold only the past.
pub const HISTORIES: [&str; 2] = ["approvals.db", "runs.db"];

/// Fails if the registry is damaged, or has lost what the store holds.
pub fn check_registry(call: &Call) -> Result<()> {
    check_integrity(&call.places().state.join(DATABASE_FILE)).and_then(|()| check_records(call))
}

/// Fails if the registry has lost what the store holds.
pub fn check_records(call: &Call) -> Result<()> {
    let path = call.places().state.join(DATABASE_FILE);
    match unrecorded_folders(call)?.len() {
        0 => Ok(()),
        lost => Err(damaged(format!(
            "{} has no record of {} in the store",
            path.display(),
            count(lost, "folder")
        ))),
    }
}

/// All that is wrong with the state folder, the skills' own files aside.
pub fn problems(call: &Call) -> Vec<Error> {
    let state = &call.places().state;
    let histories = HISTORIES.map(|name| check_integrity(&state.join(name)));
    [
        check_owner(state),
        check_registry(call),
        crate::catalog::check_index(call),
    ]
    .into_iter()
    .chain(histories)
    .filter_map(Result::err)
    .collect()
}

pub fn unrecorded_folders(call: &Call) -> Result<Vec<(SkillName, VersionId)>> {
    let staging = call.places().state.join(STAGING);
    call.registry()
        .call(|reply| RegistryMessage::UnrecordedFolders(staging, reply))
}

/// Fails if another user, such as root, has left something that keeps this one out.
pub fn check_owner(state: &Path) -> Result<()> {
    let entries = |folder: &Path| -> Vec<PathBuf> {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect()
    };
    let user = nix::unistd::geteuid();
    let is_foreign = |path: &PathBuf| {
        let is_others = path
            .symlink_metadata()
            .is_ok_and(|found| found.uid() != user.as_raw());
        let is_config = path
            .extension()
            .is_some_and(|end| end == "toml" || end == "pem");
        is_others
            && !is_config
            && nix::unistd::access(path, nix::unistd::AccessFlags::W_OK).is_err()
    };
    let top = entries(state);
    let Some(foreign) = top
        .iter()
        .cloned()
        .chain(top.iter().flat_map(|inner| entries(inner)))
        .find(is_foreign)
    else {
        return Ok(());
    };
    Err(Error::new(
        CommonCode::PermissionDenied,
        format!("{} belongs to another user", foreign.display()),
        format!(
            "Take it back: sudo chown -R {user} {}",
            crate::card::shell_word(&state.to_string_lossy())
        ),
    ))
}
