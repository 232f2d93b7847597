//! Lists what of a source goes into a workspace, and what is left out.

use std::collections::HashSet;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use nix::fcntl::readlinkat;
use skillhost_model::keys::holds_private_key;
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::Stamp;
use skillhost_shared::confine::walk::{MAX_DEPTH, WalkEntry, WalkStep, open_folder};
use skillhost_shared::text::human_size;
use skillhost_shared::{Error, IoContext, Result};

use crate::code::WorkspaceCode;
use crate::folder::{Folder, if_there};
use crate::git::Ignores;
use crate::only::Fit;
use crate::room::disk_bytes;
use crate::rules::Omission;
use crate::source::Mirror;

/// So many files of one folder are one piece of work for a thread.
const BATCH: usize = 64;

/// How much a workspace may hold.
#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    /// Files and folders.
    pub files: u64,
    /// The total size of the files.
    pub bytes: u64,
}

/// A source's entries, by relative path.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub entries: Vec<(PathBuf, Stamp)>,
    pub left_out: Vec<(PathBuf, Stamp, Omission)>,
}

/// Neighbouring `entries` in groups that have the same folder.
pub(crate) fn batches<T>(entries: &[T], path: impl Fn(&T) -> &Path) -> Vec<&[T]> {
    let folders = entries.chunk_by(|left, right| path(left).parent() == path(right).parent());
    folders.flat_map(|folder| folder.chunks(BATCH)).collect()
}

/// Walks one source.
pub(crate) struct Lister<'a> {
    mirror: &'a mut Mirror,
    /// The places of the other sources, which list themselves.
    other_places: &'a [PathBuf],
    room: &'a mut Capacity,
    /// The ignore files as they are now. Since the opening they can only have left out more.
    pub ignores: Ignores,
    entered: HashSet<PathBuf>,
    /// The folders that are ignored, and entered for the files that Git tracks in them.
    ignored_folders: HashSet<PathBuf>,
    listing: Listing,
    is_over: bool,
}

impl<'a> Lister<'a> {
    pub fn new(
        mirror: &'a mut Mirror,
        other_places: &'a [PathBuf],
        room: &'a mut Capacity,
    ) -> Self {
        Self {
            ignores: mirror.rules.ignores_above(),
            entered: HashSet::new(),
            ignored_folders: HashSet::new(),
            listing: Listing::default(),
            is_over: false,
            mirror,
            other_places,
            room,
        }
    }

    /// Lists each of `paths` and what is below it. A file that `is_known` is not read again.
    pub fn list(
        &mut self,
        paths: &[PathBuf],
        is_known: impl Fn(&Path, &Stamp) -> bool + Sync,
    ) -> Result<Listing> {
        let named = self.mirror.source.path.clone();
        let top = self
            .mirror
            .folder()
            .and_then(|top| top.folder(Path::new("")));
        let top = top.at("open", &named)?;
        for path in paths {
            if self.enter_above(&top, path).at("read", &named)? {
                let walked = top.walk(path, |entry, path| self.visit(entry, path));
                walked.at("read", &named)?;
            }
        }
        if let Some(cause) = self.ignores.incomplete.take() {
            return Err(cause);
        }
        if self.is_over {
            return Err(self.too_large());
        }
        self.leave_out_keys(&top, is_known)?;
        Ok(std::mem::take(&mut self.listing))
    }

    /// Enters the folders on the way to `path`. False if one of them is left out.
    fn enter_above(&mut self, top: &Folder, path: &Path) -> io::Result<bool> {
        if !self.mirror.source.is_folder {
            return Ok(true);
        }
        let mut above: Vec<_> = path.parent().unwrap_or(path).ancestors().collect();
        while let Some(folder) = above.pop() {
            if self.entered.contains(folder) {
                continue;
            }
            let is_top = folder.as_os_str().is_empty();
            let is_admitted =
                is_top || !self.is_anothers(folder) && self.evaluate(folder, true).is_none();
            match if_there(top.folder(folder)) {
                Ok(Some(opened)) if is_admitted => self.enter(folder, &opened),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn enter(&mut self, path: &Path, folder: &Folder) {
        self.mirror.watcher.add(folder.as_fd(), path);
        if !self.entered.insert(path.to_owned()) {
            return;
        }
        if path.file_name().is_some() && self.is_ignored(path, true) {
            self.ignored_folders.insert(path.to_owned());
        }
        if self.mirror.rules.obeys_ignore_files() {
            self.ignores.enter(path, folder);
        }
    }

    fn is_anothers(&self, path: &Path) -> bool {
        !self.other_places.is_empty() && self.other_places.contains(&self.mirror.inside(path))
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        path.parent()
            .is_some_and(|parent| self.ignored_folders.contains(parent))
            || self.ignores.matches(path, is_folder)
            || self.mirror.rules.ignores.matches(path, is_folder)
    }

    fn evaluate(&self, path: &Path, is_folder: bool) -> Option<Omission> {
        if !self.mirror.source.is_folder {
            return self.mirror.omission(path);
        }
        let is_ignored = || self.is_ignored(path, is_folder);
        self.mirror.rules.evaluate(path, is_folder, is_ignored)
    }

    fn visit(&mut self, entry: &WalkEntry<'_>, path: PathBuf) -> io::Result<WalkStep> {
        let stamp = Stamp::from(&entry.stat);
        let fit = self.mirror.source.fit(&path);
        let is_wanted = fit == Fit::Within || fit == Fit::OnTheWay && stamp.is_folder();
        if !is_wanted || self.is_anothers(&path) {
            return Ok(WalkStep::Skip);
        }
        match self.admit(entry, &path, &stamp) {
            // What was not asked for is not named, as its name may be private too.
            Ok(()) if fit == Fit::OnTheWay => Ok(WalkStep::Enter),
            Err(_) if fit == Fit::OnTheWay => Ok(WalkStep::Skip),
            Ok(()) => Ok(self.count(path, stamp)),
            Err(omission) => {
                self.listing.left_out.push((path, stamp, omission));
                Ok(WalkStep::Skip)
            }
        }
    }

    fn admit(&mut self, entry: &WalkEntry<'_>, path: &Path, stamp: &Stamp) -> Result<(), Omission> {
        if let Some(omission) = self.evaluate(path, stamp.is_folder()) {
            return Err(omission);
        }
        entry.name.to_str().ok_or(Omission::NotUtf8)?;
        if stamp.is_link() {
            let target = readlinkat(entry.parent(), entry.name).or(Err(Omission::Unreadable))?;
            let source = &self.mirror.source;
            let inside = source.link_target(path, Path::new(&target));
            return inside
                .filter(|_| source.is_folder)
                .map(drop)
                .ok_or(Omission::LinkOutside);
        }
        if stamp.is_file() {
            return Ok(());
        }
        if !stamp.is_folder() || !self.mirror.source.is_folder {
            return Err(Omission::Special);
        }
        if self.mirror.inside(path).iter().count() >= MAX_DEPTH {
            return Err(Omission::TooDeep);
        }
        let folder = open_folder(entry.parent(), entry.name).map(Folder::from);
        let folder = folder.or(Err(Omission::Unreadable))?;
        // Listing a folder takes one permission, and a stat of its entries another.
        folder
            .stamp(Path::new("HEAD"))
            .or(Err(Omission::Unreadable))?;
        if !self.mirror.rules.is_tracked(path) && folder.is_git_folder() {
            return Err(Omission::GitFolder);
        }
        self.enter(path, &folder);
        Ok(())
    }

    fn count(&mut self, path: PathBuf, stamp: Stamp) -> WalkStep {
        let files = self.room.files.checked_sub(1);
        let bytes = self.room.bytes.checked_sub(disk_bytes(&stamp));
        self.listing.entries.push((path, stamp));
        match files.zip(bytes) {
            Some((files, bytes)) => {
                *self.room = Capacity { files, bytes };
                WalkStep::Enter
            }
            None => {
                self.is_over = true;
                WalkStep::Stop
            }
        }
    }

    fn too_large(&self) -> Error {
        let sizes = self
            .listing
            .entries
            .iter()
            .map(|(_, stamp)| disk_bytes(stamp));
        let (found, setting) = match self.room.files {
            0 => (
                format!("{} entries", self.listing.entries.len()),
                "workspace_files",
            ),
            _ => (
                format!("{} on disk", human_size(sizes.sum())),
                "workspace_disk_bytes",
            ),
        };
        Error::new(
            WorkspaceCode::WorkspaceTooLarge,
            format!(
                "{} has at least {found}, which is more than a workspace has room for beside its own files",
                self.mirror.source.path.display()
            ),
            format!(
                "Narrow the folder with `only` to the paths or globs that the job needs. \
                 The owner can raise `{setting}` under [limits]."
            ),
        )
    }

    fn leave_out_keys(
        &mut self,
        top: &Folder,
        is_known: impl Fn(&Path, &Stamp) -> bool + Sync,
    ) -> Result<()> {
        let entries = std::mem::take(&mut self.listing.entries);
        let mirror = &*self.mirror;
        let (files, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(path, stamp)| {
            stamp.is_file() && stamp.size > 0 && !is_known(&mirror.inside(path), stamp)
        });
        let batches = batches(&files, |(path, _)| path);
        let verdicts = map_in_parallel(&batches, usable_cores(), |batch| {
            let folder = top.folder(batch[0].0.parent().unwrap_or(Path::new("")));
            let evaluate = |(path, _): &(PathBuf, Stamp)| {
                let name = Path::new(path.file_name()?);
                match folder
                    .as_ref()
                    .map(|folder| holds_private_key(&folder.open(name)?))
                {
                    Ok(Ok(is_key)) => is_key.then_some(Omission::Key),
                    _ => Some(Omission::Unreadable),
                }
            };
            Ok(batch.iter().map(evaluate).collect::<Vec<_>>())
        })?;
        self.listing.entries = others;
        for ((path, stamp), verdict) in files.into_iter().zip(verdicts.into_iter().flatten()) {
            match verdict {
                None => self.listing.entries.push((path, stamp)),
                Some(omission) => self.listing.left_out.push((path, stamp, omission)),
            }
        }
        Ok(())
    }
}
