//! A short path to a kept root's `tmp`. A Unix socket's path holds about 100 bytes, and programs put theirs in `TMPDIR`.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use skillhost_shared::protocol::exec::layout;

/// macOS allows 103 bytes, of which Chromium takes 45 and fails without them.
const LONGEST: usize = 58;

/// A link in the machine's /tmp to the folder `tmp`, if its own path is too long and a link can be made.
pub fn link_to(tmp: &Path) -> Option<PathBuf> {
    if tmp.as_os_str().len() <= LONGEST {
        return None;
    }
    let link = layout::tmp_link(tmp);
    // A keeper that was killed has left its link. Another user's could be made to lead elsewhere later.
    let is_left_over = || {
        link.symlink_metadata()
            .is_ok_and(|found| found.uid() == geteuid().as_raw())
            && fs::read_link(&link).is_ok_and(|target| target == tmp)
    };
    (symlink(tmp, &link).is_ok() || is_left_over()).then_some(link)
}
