//! Copies one entry of the user's into a workspace.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use nix::sys::stat::futimens;
use nix::sys::time::TimeSpec;
use skillhost_model::keys::holds_private_key;
use skillhost_shared::Digest;
use skillhost_shared::Stamp;

use crate::baseline::Pair;
use crate::folder::Folder;
use crate::source::UserSource;

/// An entry of a source, as it was listed.
pub(crate) struct Original<'a> {
    pub source: &'a UserSource,
    /// The folder that holds the entry.
    pub folder: &'a Folder,
    /// The entry's path, relative to the source.
    pub path: &'a Path,
    pub listed: &'a Stamp,
}

impl Original<'_> {
    /// Copies the entry to the unused `name` in `to`. `None` if the entry may no longer be copied
    /// in.
    pub fn copy(&self, to: &Folder, name: &Path) -> io::Result<Option<Pair>> {
        let own_name = Path::new(self.path.file_name().unwrap_or_default());
        if self.listed.is_file() {
            // What has gone or has become a link since it was listed is noticed as a change.
            let Ok(from) = self.folder.open(own_name) else {
                return Ok(None);
            };
            return self.copy_file(&from, to, name);
        }
        if self.listed.is_link() {
            let target = self.folder.read_link(own_name).ok();
            match target.and_then(|target| self.source.link_target(self.path, &target)) {
                Some(target) => to.link(name, &target)?,
                None => return Ok(None),
            }
        } else {
            to.make_folder(name)?;
        }
        Ok(to.stamp(name)?.map(|inside| Pair {
            outside: *self.listed,
            inside,
            digest: None,
        }))
    }

    fn copy_file(&self, from: &File, to: &Folder, name: &Path) -> io::Result<Option<Pair>> {
        let outside = Stamp::of(from)?;
        if outside != *self.listed && holds_private_key(from)? {
            return Ok(None);
        }
        // A private file stays private wherever its copy is saved.
        let mut copy = to.create(name, outside.permissions() & 0o755 | 0o600)?;
        let mut fill = || {
            let mut content = from.take(outside.size);
            let digest = match outside.is_recent() {
                true => Some(Digest::of_copy(content, &copy)?.0),
                false => io::copy(&mut content, &mut copy).map(|_| None)?,
            };
            // Git and make go by this date.
            let modified = TimeSpec::new(outside.modified.0, outside.modified.1);
            futimens(&copy, &TimeSpec::UTIME_OMIT, &modified)?;
            Ok(Some(Pair {
                inside: Stamp::of(&copy)?,
                outside,
                digest,
            }))
        };
        fill().inspect_err(|_: &io::Error| drop(to.remove_file(name)))
    }
}
