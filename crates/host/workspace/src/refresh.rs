//! Brings what has changed outside into a workspace, except where it has changed inside too.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::Stamp;
use skillhost_shared::{Error, FileId, IoContext, Result};

use crate::baseline::{Note, Pair, below};
use crate::code::WorkspaceCode;
use crate::copy::Original;
use crate::folder::{Folder, if_there};
use crate::listing::{Lister, Listing, batches};
use crate::source::{Mirror, mirror_of};
use crate::survey::other_places;
use crate::tree::Tree;
use crate::watch::Watcher;

/// Where the next version of a file is written before it is moved into place. Commands cannot write
/// the root, so none of them can touch it there.
pub(crate) const INCOMING: &str = "incoming";

/// What a refresh could not bring in.
#[derive(Debug, Default)]
pub struct Refreshed {
    /// Files that have changed on both sides, so that the copy stays as it is.
    pub conflicts: Vec<String>,
    /// Files that are new outside, and need a card first.
    pub held_back: Vec<String>,
    /// Why a source could not be brought up to date.
    pub failures: Vec<Error>,
}

/// `cause`, with what it means for the copy of `mirror`.
fn not_refreshed(mirror: &Mirror, cause: &Error) -> Error {
    let message = format!(
        "changes to {} are no longer copied in, so its copy may be out of date: {cause}",
        mirror.source.path.display()
    );
    let hint = match cause.is(WorkspaceCode::WorkspaceTooLarge) {
        true => {
            "Move away what has grown or have Git ignore it, or save and open a new workspace, narrowed with `only`."
        }
        false => cause.hint(),
    };
    cause.rewritten(|_| message.clone()).with_hint(hint)
}

impl Tree {
    /// Makes the copies current. With `hold_back_new`, a file that is new outside stays there.
    pub fn refresh(&mut self, hold_back_new: bool) -> Result<Refreshed> {
        self.watch()?;
        let is_stale = self.baseline.catch_up()? | std::mem::take(&mut self.is_stale);
        let held_before = self.held_back.clone();
        let mut refreshed = Refreshed::default();
        for at in 0..self.mirrors.len() {
            match self.refresh_one(at, is_stale, hold_back_new) {
                Ok(conflicts) => refreshed.conflicts.extend(conflicts),
                Err(failure) => {
                    self.is_stale = true;
                    refreshed
                        .failures
                        .push(not_refreshed(&self.mirrors[at], &failure));
                }
            }
        }
        let newly_held = self.held_back.difference(&held_before);
        refreshed.held_back = newly_held.map(|path| self.names.show(path)).collect();
        Ok(refreshed)
    }

    /// The files that are new outside and wait for a card.
    pub fn held_back(&self) -> Vec<String> {
        self.held_back
            .iter()
            .map(|path| self.names.show(path))
            .collect()
    }

    fn refresh_one(
        &mut self,
        at: usize,
        is_stale: bool,
        hold_back_new: bool,
    ) -> Result<Vec<String>> {
        let others = other_places(&self.mirrors, at);
        let mirror = &mut self.mirrors[at];
        let was_replaced = mirror.follow_path()?;
        let paths = match mirror.watcher.take_changes() {
            Some(paths) if !is_stale && !was_replaced => paths,
            _ => vec![mirror.source.whole().to_owned()],
        };
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let pairs = &self.baseline.pairs;
        let is_known =
            |path: &Path, stamp: &Stamp| pairs.get(path).is_some_and(|pair| pair.outside == *stamp);
        let mut room = self.capacity.for_copies();
        let listing = Lister::new(mirror, &others, &mut room).list(&paths, is_known)?;
        let (conflicts, touched) = self.reconcile(at, &paths, &listing, hold_back_new)?;
        self.note_own_changes(&touched);
        Ok(conflicts.iter().map(|path| self.names.show(path)).collect())
    }

    /// Makes the copies of `paths` and what is below them agree with `listing`. Gives the
    /// conflicts, and the paths that it changed.
    pub(crate) fn reconcile(
        &mut self,
        at: usize,
        paths: &[PathBuf],
        listing: &Listing,
        hold_back_new: bool,
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let mut notes = Vec::new();
        let mut conflicts = Vec::new();
        let mut new = Vec::new();
        let mut update = || -> Result<()> {
            self.remove_vanished(at, paths, listing, &mut notes)?;
            let mirror = &self.mirrors[at];
            for entry @ (path, listed) in &listing.entries {
                let inside = mirror.inside(path);
                match self.baseline.pairs.get(&inside) {
                    Some(pair) if pair.outside.matches(listed) => {}
                    Some(pair) if pair.outside.is_folder() == listed.is_folder() => {
                        match self.replace(mirror, path, listed, pair).at("copy", path)? {
                            Some(note) => notes.push(note),
                            None => conflicts.push(inside),
                        }
                    }
                    _ if hold_back_new && listed.is_folder() => {}
                    _ if hold_back_new => drop(self.held_back.insert(inside)),
                    _ => new.push(entry),
                }
            }
            Ok(())
        };
        let updated = update().and_then(|()| self.copy_new(at, &new, &mut notes, &mut conflicts));
        let touched = notes.iter().map(|note| note.path().to_owned()).collect();
        self.baseline.record(notes)?;
        updated.map(|()| (conflicts, touched))
    }

    /// Removes the untouched copies of what is gone outside.
    fn remove_vanished(
        &self,
        at: usize,
        paths: &[PathBuf],
        listing: &Listing,
        notes: &mut Vec<Note>,
    ) -> Result<()> {
        if self.baseline.pairs.is_empty() {
            return Ok(());
        }
        let mirror = &self.mirrors[at];
        let listed = listing.entries.iter();
        let listed: HashSet<_> = listed
            .map(|(path, stamp)| (&**path, stamp.is_folder()))
            .collect();
        for top in paths.iter().map(|path| mirror.inside(path)) {
            let pairs: Vec<_> = below(&self.baseline.pairs, &top).collect();
            for (inside, pair) in pairs.into_iter().rev() {
                let path = mirror.relative(inside);
                let was_folder = pair.outside.is_folder();
                if listed.contains(&(path, was_folder))
                    || mirror_of(&self.mirrors, inside) != Some(at)
                {
                    continue;
                }
                let now = mirror.stamp(path);
                if now.is_ok_and(|now| now.is_none_or(|now| now.is_folder() != was_folder)) {
                    self.remove_untouched(inside, pair).at("remove", path)?;
                    notes.push(Note::Unpaired(inside.clone()));
                }
            }
        }
        Ok(())
    }

    /// True if the copy is gone afterwards.
    fn remove_untouched(&self, inside: &Path, pair: &Pair) -> io::Result<bool> {
        match self.root.stamp(inside)? {
            Some(now) if now.is_folder() => Ok(self.root.remove_if_empty(inside)),
            Some(now) if self.is_untouched(inside, pair, &now) => {
                self.root.remove_file(inside).map(|()| true)
            }
            now => Ok(now.is_none()),
        }
    }

    /// Removes the untouched copies that a resumed workspace has of what is left out by now.
    pub(crate) fn withdraw_left_out(&mut self, at: usize, listing: &Listing) -> Result<()> {
        let mut notes = Vec::new();
        for (path, ..) in &listing.left_out {
            let top = self.mirrors[at].inside(path);
            let pairs: Vec<_> = below(&self.baseline.pairs, &top).collect();
            for (inside, pair) in pairs.into_iter().rev() {
                let is_own = mirror_of(&self.mirrors, inside) == Some(at);
                if is_own && self.remove_untouched(inside, pair).at("remove", path)? {
                    notes.push(Note::Unpaired(inside.clone()));
                }
            }
        }
        self.baseline.record(notes)
    }

    /// Replaces the copy of a file that has changed outside. `None` if the copy has changed too.
    fn replace(
        &self,
        mirror: &Mirror,
        path: &Path,
        listed: &Stamp,
        pair: &Pair,
    ) -> io::Result<Option<Note>> {
        let inside = mirror.inside(path);
        let is_untouched = || {
            let now = self.root.stamp(&inside);
            now.is_ok_and(|now| now.is_some_and(|now| self.is_untouched(&inside, pair, &now)))
        };
        if !is_untouched() {
            let now = self.root.stamp(&inside).ok().flatten();
            let same_content = Pair {
                outside: *listed,
                ..*pair
            };
            let was_only_touched = mirror.is_untouched(path, pair, listed);
            let equal = now.and_then(|now| self.pair_if_equal(&inside, &now));
            return Ok(equal.or(was_only_touched.then_some(Note::Paired(inside, same_content))));
        }
        let incoming = Path::new(INCOMING);
        self.root.remove_file(incoming)?;
        let copied = if_there(mirror.folder()?.at(path, |folder, _| {
            let original = Original {
                source: &mirror.source,
                folder,
                path,
                listed,
            };
            original.copy(&self.root, incoming)
        }))?;
        let Some(copied) = copied.flatten().filter(|_| is_untouched()) else {
            return Ok(None);
        };
        self.root.rename(incoming, &inside)?;
        // Renaming changes the stamp. A command that has written since leaves another date.
        let now = self.root.stamp(&inside)?;
        let now = now.filter(|now| now.has_content_of(&copied.inside));
        let pair = Pair {
            inside: now.unwrap_or(copied.inside),
            ..copied
        };
        Ok(Some(Note::Paired(inside, pair)))
    }

    /// Copies in entries that have no copy yet, on several threads.
    fn copy_new(
        &self,
        at: usize,
        entries: &[&(PathBuf, Stamp)],
        notes: &mut Vec<Note>,
        conflicts: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let mirror = &self.mirrors[at];
        let batches = batches(entries, |(path, _)| path);
        let copied = map_in_parallel(&batches, usable_cores(), |batch| {
            let parent = batch[0].0.parent().unwrap_or(Path::new(""));
            let from = mirror.folder().and_then(|top| top.folder(parent));
            let Some(from) = if_there(from).at("open", parent)? else {
                return Ok(Vec::new());
            };
            let to = if_there(self.root.make_folder(&mirror.inside(parent))).at("copy", parent)?;
            let copy = |(path, listed): &&(PathBuf, Stamp)| {
                let original = Original {
                    source: &mirror.source,
                    folder: &from,
                    path,
                    listed,
                };
                self.copy_one(&original, to.as_ref(), mirror.inside(path))
                    .at("copy", path)
                    .transpose()
            };
            batch.iter().filter_map(copy).collect()
        })?;
        for outcome in copied.into_iter().flatten() {
            match outcome {
                Ok(note) => notes.push(note),
                Err(conflict) => conflicts.push(conflict),
            }
        }
        Ok(())
    }

    /// Gives the path as a conflict if a command has made something else there.
    fn copy_one(
        &self,
        original: &Original<'_>,
        to: Option<&Folder>,
        inside: PathBuf,
    ) -> io::Result<Option<Result<Note, PathBuf>>> {
        let name = Path::new(inside.file_name().unwrap_or_default());
        match to.map(|to| if_there(original.copy(to, name))) {
            Some(Ok(Some(pair))) => Ok(pair.map(|pair| Ok(Note::Paired(inside, pair)))),
            Some(Err(cause)) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
            _ => {
                let now = self.root.stamp(&inside)?;
                Ok(Some(
                    now.and_then(|now| self.pair_if_equal(&inside, &now))
                        .ok_or(inside),
                ))
            }
        }
    }
}

impl Mirror {
    /// Holds the folder that the source's path leads to now. True if that is another than before.
    pub(crate) fn follow_path(&mut self) -> Result<bool> {
        let top = self.source.outside_top();
        let held = self.folder().and_then(Folder::identity).ok();
        let named = nix::sys::stat::lstat(top).ok().as_ref().map(FileId::from);
        if held.is_some() && held == named {
            return Ok(false);
        }
        self.outside = None;
        self.watcher = Watcher::default();
        self.outside = Some(Folder::open_real(top).at("open", top)?);
        Ok(true)
    }
}
