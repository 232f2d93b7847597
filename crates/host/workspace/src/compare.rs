//! Tells whether a file has really changed, where its stamp says only that it was touched.

use std::io;
use std::path::Path;

use skillhost_shared::Digest;
use skillhost_shared::Stamp;

use crate::baseline::{Note, Pair};
use crate::folder::Folder;
use crate::source::{Mirror, mirror_of};
use crate::tree::Tree;

/// The hash of the regular file at `path`, which a process may be making ever longer.
pub(crate) fn digest_of(folder: &Folder, path: &Path) -> io::Result<Digest> {
    Ok(Digest::of_file(&folder.open(path)?)?.0)
}

impl Mirror {
    /// Whether the user's file at `path`, which is `now`, still has the content of `pair`.
    pub(crate) fn is_untouched(&self, path: &Path, pair: &Pair, now: &Stamp) -> bool {
        match pair.digest {
            None => pair.outside == *now,
            Some(known) => self.folder().and_then(|top| digest_of(top, path)).ok() == Some(known),
        }
    }
}

impl Tree {
    /// Whether the entry at `path`, which is `now`, is as it was when it was last paired.
    pub(crate) fn is_untouched(&self, path: &Path, pair: &Pair, now: &Stamp) -> bool {
        let has_same_bytes = |known| {
            now.is_file()
                && now.size == pair.inside.size
                && now.is_executable() == pair.inside.is_executable()
                && digest_of(&self.root, path).ok() == Some(known)
        };
        pair.inside.matches(now) || pair.digest.is_some_and(has_same_bytes)
    }

    /// The note that adds its original's hash to the pair of a file that has changed inside. After
    /// that, an original that is only touched, as by `git stash` and back, is no conflict.
    pub(crate) fn hash_original(&self, path: &Path) -> Option<Note> {
        let pair = self
            .baseline
            .pairs
            .get(path)
            .filter(|pair| pair.digest.is_none())?;
        let mirror = &self.mirrors[mirror_of(&self.mirrors, path)?];
        let file = mirror.folder().ok()?.open(mirror.relative(path)).ok()?;
        let is_as_paired = || Stamp::of(&file).is_ok_and(|now| now == pair.outside);
        let digest = is_as_paired()
            .then(|| Some(Digest::of_file(&file).ok()?.0))?
            .filter(|_| is_as_paired())?;
        let hashed = Pair {
            digest: Some(digest),
            ..*pair
        };
        Some(Note::Paired(path.to_owned(), hashed))
    }

    /// Like [`Self::pair_if_equal`], for a file of the user's that the workspace has had or written.
    /// Comparing with any other would let a command test guesses at its content.
    pub(crate) fn pair_again(&self, path: &Path, inside: &Stamp) -> Option<Note> {
        let is_written = || {
            self.original_of(path)
                .is_some_and(|real| self.baseline.written.contains_key(&real))
        };
        (self.baseline.pairs.contains_key(path) || is_written())
            .then(|| self.pair_if_equal(path, inside))?
    }

    /// The note that pairs the entry at `path` with the user's, if the two are the same now.
    pub(crate) fn pair_if_equal(&self, path: &Path, inside: &Stamp) -> Option<Note> {
        let mirror = &self.mirrors[mirror_of(&self.mirrors, path)?];
        let relative = mirror.relative(path);
        let outside = mirror.stamp(relative).ok()??;
        if mirror.omission(relative).is_some() || !mirror.is_selected(relative) {
            return None;
        }
        let top = mirror.folder().ok()?;
        let digest = if inside.is_link() && outside.is_link() {
            let target = mirror
                .source
                .link_target(relative, &top.read_link(relative).ok()?)?;
            (target == self.root.read_link(path).ok()?).then_some(None)?
        } else {
            let shape = |stamp: &Stamp| (stamp.is_file(), stamp.size, stamp.is_executable());
            (shape(inside) == shape(&outside)).then_some(())?;
            let digest = digest_of(&self.root, path).ok()?;
            (digest == digest_of(top, relative).ok()?).then_some(Some(digest))?
        };
        Some(Note::Paired(
            path.to_owned(),
            Pair::new(outside, *inside, digest),
        ))
    }
}
