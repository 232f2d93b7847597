//! What each file was when it was last the same inside and outside. It is kept as a log on disk,
//! so that another process can tell what is unsaved after this one is gone.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Bound;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillhost_model::files::Locked;
use skillhost_shared::Stamp;
use skillhost_shared::{Digest, IoContext, Result, frame};

/// An entry that has a counterpart outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pair {
    pub outside: Stamp,
    pub inside: Stamp,
    /// The content of both, where a stamp alone may not tell.
    pub digest: Option<Digest>,
}

impl Pair {
    /// Pairs two files that were read a moment ago, while commands could write the one inside.
    pub fn new(outside: Stamp, inside: Stamp, digest: Option<Digest>) -> Self {
        Self {
            inside: if digest.is_some() {
                inside.distrusted_if_recent()
            } else {
                inside
            },
            outside,
            digest,
        }
    }
}

/// One line of the log. Paths are from the workspace's root.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Note {
    Paired(PathBuf, Pair),
    Unpaired(PathBuf),
    /// In this state the file needs no saving: it is a skill's own, or was saved elsewhere.
    Settled(PathBuf, Stamp, Option<Digest>),
    /// A save gave the file with this real path that content.
    Written(PathBuf, Digest),
}

impl Note {
    pub fn path(&self) -> &Path {
        match self {
            Self::Paired(path, _)
            | Self::Unpaired(path)
            | Self::Settled(path, ..)
            | Self::Written(path, _) => path,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Baseline {
    log: File,
    /// How much of the log has been applied.
    length: u64,
    pub pairs: BTreeMap<PathBuf, Pair>,
    pub settled: BTreeMap<PathBuf, (Stamp, Option<Digest>)>,
    pub written: BTreeMap<PathBuf, Digest>,
}

/// The entries of `map` at `path` and below it.
pub(crate) fn below<'a, T>(
    map: &'a BTreeMap<PathBuf, T>,
    path: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    let from_there = map.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
    from_there.take_while(move |(found, _)| found.starts_with(path))
}

impl Baseline {
    pub fn open(path: &Path) -> Result<Self> {
        let mut options = File::options();
        let log = options
            .read(true)
            .write(true)
            .create(true)
            .mode(0o600)
            .open(path);
        let mut baseline = Self {
            log: log.at("open", path)?,
            length: 0,
            pairs: BTreeMap::new(),
            settled: BTreeMap::new(),
            written: BTreeMap::new(),
        };
        baseline.catch_up()?;
        Ok(baseline)
    }

    /// Applies what other processes have added, as a save from the command line does.
    /// True if there was anything.
    pub fn catch_up(&mut self) -> Result<bool> {
        let before = self.length;
        self.read_new().doing("read a workspace's baseline")?;
        Ok(self.length != before)
    }

    fn read_new(&mut self) -> io::Result<()> {
        if self.log.metadata()?.len() == self.length {
            return Ok(());
        }
        self.log.seek(SeekFrom::Start(self.length))?;
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut self.log, &mut bytes)?;
        let mut rest = &bytes[..];
        let mut unread = rest.len();
        // A last note that was cut short is overwritten by the next.
        while let Ok(Some(note)) = frame::read(&mut rest) {
            self.apply(note);
            unread = rest.len();
        }
        self.length += (bytes.len() - unread) as u64;
        Ok(())
    }

    /// Applies `notes`, and adds them to the log.
    pub fn record(&mut self, notes: Vec<Note>) -> Result<()> {
        if notes.is_empty() {
            return Ok(());
        }
        let written = self.append(&notes);
        notes.into_iter().for_each(|note| self.apply(note));
        written.doing("write a workspace's baseline")
    }

    fn append(&mut self, notes: &[Note]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for note in notes {
            bytes.extend(frame::encode(note)?);
        }
        let _locked = Locked::exclusive(self.log.try_clone()?)?;
        self.read_new()?;
        self.log.set_len(self.length)?;
        self.log.seek(SeekFrom::Start(self.length))?;
        self.log.write_all(&bytes)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn apply(&mut self, note: Note) {
        match note {
            Note::Paired(path, pair) => drop(self.pairs.insert(path, pair)),
            Note::Unpaired(path) => drop(self.pairs.remove(&path)),
            Note::Settled(path, stamp, digest) => drop(self.settled.insert(path, (stamp, digest))),
            Note::Written(path, digest) => drop(self.written.insert(path, digest)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_was_cut_anywhere_keeps_its_whole_notes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("baseline");
        let note = |name: &str| Note::Settled(name.into(), Stamp::default(), None);
        Baseline::open(&path)
            .unwrap()
            .record(vec![note("a"), note("b")])
            .unwrap();
        let whole = std::fs::read(&path).unwrap();

        for length in whole.len() / 2..whole.len() {
            std::fs::write(&path, &whole[..length]).unwrap();
            Baseline::open(&path)
                .unwrap()
                .record(vec![note("c")])
                .unwrap();
            let paths = Vec::from_iter(Baseline::open(&path).unwrap().settled.into_keys());
            assert_eq!(paths, ["a", "c"].map(PathBuf::from));
        }
    }
}
