//! A file or folder that a single run gets a copy of, under a workspace's rules.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhost_model::parallel::{in_parallel, map_in_parallel, usable_cores};
use skillhost_shared::Stamp;
use skillhost_shared::protocol::exec::{ExecCode, layout};
use skillhost_shared::{Digest, Error, Hasher, IoContext, Result};

use crate::compare::digest_of;
use crate::copy::Original;
use crate::folder::Folder;
use crate::git::GIT;
use crate::git::history::PendingHistory;
use crate::listing::{Capacity, batches};
use crate::protected::ProtectedPlaces;
use crate::rules::{LeftOut, Omission};
use crate::scratch::Scratch;
use crate::source::{Mirror, UserSource};
use crate::survey::{FileSurvey, Present, Surveyed, WantedFiles};

const HISTORY_ABOVE: &str =
    "Git history covers more than this folder; name the repository's top folder to get it";

/// What is asked for as an input.
#[derive(Debug)]
pub struct WantedInput<'a> {
    /// The input's real path.
    pub path: &'a Path,
    /// The input's name under `input/`.
    pub name: &'a str,
    /// Whether the input's Git history is wanted even where that holds more than the copy.
    pub history: bool,
    /// Whether the input itself may be a key. Keys in a folder are still left out.
    pub may_be_a_key: bool,
}

/// An input, as the card shows it and the plan binds it.
#[derive(Debug, Serialize)]
pub struct Input {
    /// The input's path, and how much of it is copied.
    pub shown: Surveyed,
    /// What the run does not get of it, keys first.
    pub left_out: Vec<LeftOut>,
    /// A hash over the name, the kind and the content of all that the run gets.
    pub fingerprint: Digest,
    /// The hash of each file, by its path from the source.
    #[serde(skip)]
    digests: BTreeMap<PathBuf, Digest>,
    #[serde(skip)]
    survey: FileSurvey,
}

impl Input {
    /// Lists and hashes what is `wanted`. Nothing is copied yet.
    pub fn survey(
        wanted: &WantedInput<'_>,
        around: &ProtectedPlaces,
        room: Capacity,
    ) -> Result<Self> {
        let alone = WantedFiles {
            inputs: vec![wanted.path.to_owned()],
            history: wanted.history,
            ..WantedFiles::default()
        };
        let mut survey = FileSurvey::take(Present::default(), &alone, around, room, false)?;
        if !survey.mirrors[0].source.is_folder {
            admit_named_file(&mut survey, wanted)?;
        }
        let seen_as = format!("{}/{}", layout::INPUT, wanted.name);
        let in_a_workspace = &survey.inputs[0].seen_as;
        let left_out = survey.left_out.iter().map(|entry| LeftOut {
            path: entry.path.replacen(in_a_workspace, &seen_as, 1),
            reason: entry.reason.clone(),
        });
        let rules = &survey.mirrors[0].rules;
        let has_history_above =
            rules.prefix().file_name().is_some() && rules.is_tracked(Path::new(""));
        let history_above = has_history_above.then(|| LeftOut {
            path: format!("{seen_as}/{GIT}"),
            reason: HISTORY_ABOVE.to_owned(),
        });
        let mut input = Self {
            left_out: left_out.chain(history_above).collect(),
            shown: Surveyed {
                seen_as,
                ..survey.inputs[0].clone()
            },
            fingerprint: Digest::of(""),
            digests: BTreeMap::new(),
            survey,
        };
        input.hash()?;
        Ok(input)
    }

    /// The user's file or folder that the input is copied from.
    pub fn source(&self) -> &UserSource {
        &self.mirror().source
    }

    fn mirror(&self) -> &Mirror {
        &self.survey.mirrors[0]
    }

    fn entries(&self) -> &[(PathBuf, Stamp)] {
        &self.survey.listings[0].entries
    }

    /// Sizes and times prove nothing: whoever rewrites a file can restore them.
    fn hash(&mut self) -> Result<()> {
        let top = self.mirror().folder().at("open", &self.shown.path)?;
        let digests = map_in_parallel(self.entries(), usable_cores(), |(path, stamp)| {
            let digest = match stamp {
                _ if stamp.is_file() => digest_of(top, path),
                _ if stamp.is_link() => top
                    .read_link(path)
                    .map(|target| Digest::of(target.as_os_str().as_encoded_bytes())),
                _ => Ok(Digest::of("")),
            };
            digest.at("read", self.source().outside_top().join(path))
        })?;
        let hashed: BTreeMap<_, _> = std::iter::zip(self.entries(), digests)
            .map(|((path, stamp), digest)| (path, (stamp, digest)))
            .collect();
        let mut fingerprint = Hasher::default();
        for (path, (stamp, digest)) in &hashed {
            let kind = [stamp.is_file(), stamp.is_link(), stamp.is_executable()];
            fingerprint.update(format!("{path:?} {kind:?} {digest}\n"));
        }
        for history in &self.survey.histories {
            fingerprint.update(format!(
                "{} {}",
                self.source().history,
                history.fingerprint()
            ));
        }
        let files = hashed.into_iter().filter(|(_, (stamp, _))| stamp.is_file());
        self.digests = files
            .map(|(path, (_, digest))| (path.clone(), digest))
            .collect();
        self.fingerprint = fingerprint.finish();
        Ok(())
    }

    /// The path in the working directory of the entry at `path` in the source.
    fn place_of(&self, path: &Path) -> PathBuf {
        let top = Path::new(&self.shown.seen_as);
        match self.source().is_folder {
            true => top.join(path),
            false => top.to_owned(),
        }
    }

    /// The hash that the file at `place` in the working directory began with, if it is of this input.
    pub fn digest_at(&self, place: &Path) -> Option<Digest> {
        let below = place.strip_prefix(&self.shown.seen_as).ok()?;
        let path = if self.source().is_folder {
            below
        } else {
            self.source().whole()
        };
        self.digests.get(path).copied()
    }

    /// Copies what was listed into the working directory `work`. It fails if any of that has changed.
    pub fn copy_into(&self, work: &File) -> Result<()> {
        let work = Folder::of_its_owner(work).doing("open the working directory")?;
        let top = self.mirror().folder().at("open", &self.shown.path)?;
        if self.source().is_folder {
            let place = Path::new(&self.shown.seen_as);
            work.make_folder(place).at("create", place)?;
        }
        let batches = batches(self.entries(), |(path, _)| path);
        in_parallel(&batches, usable_cores(), |batch| {
            let first = &batch[0].0;
            let from = top.folder(first.parent().unwrap_or(first));
            let from = from.map_err(|_| self.changed(first))?;
            let place = self.place_of(first);
            let to = work.make_folder(place.parent().unwrap_or(&place));
            let to = to.at("create", &place)?;
            batch.iter().try_for_each(|(path, listed)| {
                let original = Original {
                    source: self.source(),
                    folder: &from,
                    path,
                    listed,
                };
                self.copy_one(&original, &to)
            })
        })
    }

    fn copy_one(&self, original: &Original<'_>, to: &Folder) -> Result<()> {
        let place = self.place_of(original.path);
        let name = Path::new(place.file_name().unwrap_or_default());
        let copied = original.copy(to, name).at("copy", &place)?;
        let is_as_shown = |shown: &Digest| digest_of(to, name).ok() == Some(*shown);
        match copied.is_some() && self.digests.get(original.path).is_none_or(is_as_shown) {
            true => Ok(()),
            false => Err(self.changed(original.path)),
        }
    }

    fn changed(&self, path: &Path) -> Error {
        let real = self.source().outside_top().join(path);
        Error::new(
            ExecCode::InputChanged,
            format!("{} has changed since the run was planned", real.display()),
            "Ask again, to approve it as it is now.",
        )
    }

    /// The path of the input's Git folder in the working directory, if it gets one.
    pub fn history_place(&self) -> Option<PathBuf> {
        self.shown.history.then(|| self.place_of(Path::new(GIT)))
    }

    /// The input's Git history, ready to be packed in `scratch`, if it gets one.
    pub fn begin_history(&self, scratch: &Scratch) -> Result<Option<PendingHistory>> {
        let history = self.survey.histories.first().zip(self.history_place());
        let begun = history.map(|(history, place)| history.pending(&scratch.slot, place));
        begun
            .transpose()
            .at("copy the Git history of", &self.shown.path)
    }
}

/// A run without the one file that was named for it could only go wrong, so it is given or refused.
fn admit_named_file(survey: &mut FileSurvey, wanted: &WantedInput<'_>) -> Result<()> {
    let listing = &mut survey.listings[0];
    match listing.left_out.pop() {
        None => Ok(()),
        Some((path, stamp, Omission::Key)) if wanted.may_be_a_key => {
            listing.entries.push((path, stamp));
            survey.left_out.clear();
            survey.inputs[0].files = 1;
            survey.inputs[0].size = stamp.size;
            Ok(())
        }
        Some((.., omission)) => Err(Error::new(
            ExecCode::InputRefused,
            format!("{} cannot be an input: {omission}", wanted.path.display()),
            "Name another file. Only a person can name a key, with the skillhost command.",
        )),
    }
}
