//! The files of one actor's log: `NAME.jsonl`, older parts `NAME.<first seq>.jsonl`, and `NAME.head`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_model::files::{Locked, if_found, names_in};
use skillhost_shared::{Digest, Error, IoContext, Result};

use super::record::FORMAT_VERSION;
use crate::database::too_new;

/// A head always fills this much, so that one write within one sector replaces it.
const HEAD_BYTES: usize = 256;

/// Where the log ends. It shows lines removed from either end, which the chain alone cannot.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub v: u64,
    /// The number and hash of the last line.
    pub seq: u64,
    pub hash: Option<Digest>,
    /// The length of the current part after that line.
    pub length: u64,
    /// How many lines came before the current part.
    pub rotated: u64,
    /// How many lines rotation has dropped.
    pub dropped: u64,
}

pub struct LogFiles {
    folder: PathBuf,
    actor: ActorName,
}

impl LogFiles {
    pub fn new(state: &Path, actor: ActorName) -> Self {
        Self {
            folder: state.join("audit"),
            actor,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn current(&self) -> PathBuf {
        self.folder.join(format!("{}.jsonl", self.actor))
    }

    /// The head's file, which is also the log's lock.
    pub fn head(&self) -> PathBuf {
        self.folder.join(format!("{}.head", self.actor))
    }

    pub fn older(&self, first_seq: u64) -> PathBuf {
        self.folder
            .join(format!("{}.{first_seq:012}.jsonl", self.actor))
    }

    /// The first sequence number of each older part, oldest first.
    pub(crate) fn older_starts(&self) -> Result<Vec<u64>> {
        let prefix = format!("{}.", self.actor);
        let start = |name: &str| {
            name.strip_prefix(&prefix)?
                .strip_suffix(".jsonl")?
                .parse()
                .ok()
        };
        let entries = names_in(&self.folder)?;
        let mut starts: Vec<u64> = entries.iter().filter_map(|name| start(name)).collect();
        starts.sort_unstable();
        Ok(starts)
    }

    /// The head and every part, oldest first, as they were at one moment: each part is open, with its length then.
    pub fn snapshot(&self) -> Result<(Option<Head>, Vec<Part>)> {
        let lock = if_found(File::open(self.head())).at("open", self.head())?;
        let _locked = lock
            .as_ref()
            .map(Locked::shared)
            .transpose()
            .at("lock", self.head())?;
        let head = lock
            .as_ref()
            .map_or(Ok(None), |file| self.read_head(file))?;
        let mut parts = Vec::new();
        for path in self
            .older_starts()?
            .into_iter()
            .map(|start| self.older(start))
            .chain([self.current()])
        {
            if let Some(file) = if_found(File::open(&path)).at("open", &path)? {
                parts.push(Part {
                    length: file.metadata().at("read", &path)?.len(),
                    file,
                    path,
                });
            }
        }
        Ok((head, parts))
    }

    /// `None` if nothing has been logged yet.
    pub(crate) fn read_head(&self, file: &File) -> Result<Option<Head>> {
        #[derive(Deserialize)]
        struct Versioned {
            v: u64,
        }
        let mut text = [0; 4 * HEAD_BYTES];
        let text = match file.read_at(&mut text, 0).at("read", self.head())? {
            0 => return Ok(None),
            length => &text[..length],
        };
        let damaged = |cause| {
            let message = format!("{} is damaged: {cause}", self.head().display());
            Error::new(
                Code::AuditUnavailable,
                message,
                "Move the audit folder away, as evidence; a new log then begins.",
            )
        };
        match serde_json::from_slice::<Versioned>(text)
            .map_err(damaged)?
            .v
        {
            found if found > FORMAT_VERSION => Err(too_new(&self.current(), found, FORMAT_VERSION)),
            _ => serde_json::from_slice(text).map_err(damaged),
        }
    }
}

pub(crate) fn write_head(file: &File, head: &Head) -> io::Result<()> {
    let mut bytes = [b' '; HEAD_BYTES];
    serde_json::to_writer(&mut bytes[..HEAD_BYTES - 1], head)?;
    bytes[HEAD_BYTES - 1] = b'\n';
    file.write_all_at(&bytes, 0)
}

/// One file of a log.
pub struct Part {
    pub path: PathBuf,
    file: File,
    length: u64,
}

impl Part {
    /// The file's whole lines. What follows the last line feed is a write that a crash cut short.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut text = Vec::with_capacity(self.length as usize);
        io::Read::read_to_end(&mut io::Read::take(&self.file, self.length), &mut text)
            .at("read", &self.path)?;
        text.truncate(memchr::memrchr(b'\n', &text).map_or(0, |last| last + 1));
        Ok(text)
    }
}
