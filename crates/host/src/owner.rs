//! Keeping root from leaving files in another user's state folder, which would lock that user out.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Gid, Uid, User, geteuid, setgid, setuid};
use skillhost_shared::{CommonCode, Error, Result};

/// If root is using a state folder that is, or would be made, in another user's folder, becomes that user for good.
pub fn become_owner_of(state: &Path) -> Result<()> {
    if !geteuid().is_root() {
        return Ok(());
    }
    let existing = state
        .ancestors()
        .find_map(|path| Some((path, path.metadata().ok()?)));
    // A folder that anybody may write in, such as /tmp, is nobody's home.
    let owned = existing
        .filter(|(path, found)| found.uid() != 0 && (*path == state || found.mode() & 0o002 == 0));
    let Some((folder, found)) = owned else {
        return Ok(());
    };
    let owner = Uid::from_raw(found.uid());
    let account = User::from_uid(owner).ok().flatten();
    let group = account.map_or(Gid::from_raw(found.gid()), |account| account.gid);
    keep_only_group(group)
        .and_then(|()| setgid(group))
        .and_then(|()| setuid(owner))
        .map_err(|cause| {
            Error::new(
                CommonCode::PermissionDenied,
                format!(
                    "{} belongs to user {owner}, and root cannot become that user: {cause}",
                    folder.display()
                ),
                "Run skillhost as that user, or set SKILLHOST_HOME to a folder of root's own.",
            )
        })
}

#[cfg(target_os = "linux")]
fn keep_only_group(group: Gid) -> nix::Result<()> {
    nix::unistd::setgroups(&[group])
}

/// Root's other groups would stay, so the command is refused.
#[cfg(not(target_os = "linux"))]
fn keep_only_group(_: Gid) -> nix::Result<()> {
    Err(nix::errno::Errno::ENOTSUP)
}
