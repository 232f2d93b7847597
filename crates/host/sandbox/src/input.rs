//! A file or folder that a run gets a read-only copy of.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use nix::sys::stat::{FileStat, fstat};
use serde::Serialize;
use skillhost_model::settings::RunLimits;
use skillhost_shared::confine::walk::{MAX_DEPTH, Step, open_file, walk};
use skillhost_shared::protocol::exec::{ExecCode, layout};
use skillhost_shared::text::human_size;
use skillhost_shared::{Digest, Error, Hasher, IoContext, Result};

use super::named::{Asker, follow, has_hidden_name, place};
use super::writer::Writer;

/// The files and folders in one input.
const MAX_ENTRIES: usize = 100_000;

/// An input as the card shows it and the plan binds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct InputIdentity {
    /// Its real path.
    pub path: String,
    /// Its name under `input/`.
    pub name: String,
    /// Whether it is a folder.
    pub is_folder: bool,
    /// How many files the run gets.
    pub files: u64,
    /// Their size together.
    pub size: u64,
    /// How many hidden entries, links and special files of a folder it does not get.
    pub left_out: u64,
    /// A hash over the device, inode, size and time of each file.
    pub fingerprint: Digest,
}

/// An input, held open from before the card until the run.
#[derive(Debug)]
pub struct Input {
    identity: InputIdentity,
    /// Copying moves its offset.
    held: Mutex<File>,
    /// What a folder had in it, or for a file one entry with an empty path.
    entries: Vec<(PathBuf, Option<Version>)>,
}

/// One state of a file. Moving or linking the file does not make another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Version {
    place: (u64, u64),
    size: u64,
    modified: (i64, i64),
}

impl From<&FileStat> for Version {
    fn from(stat: &FileStat) -> Self {
        Self {
            place: place(stat),
            size: stat.st_size as u64,
            modified: (stat.st_mtime, stat.st_mtime_nsec),
        }
    }
}

fn refused(message: String, hint: &str) -> Error {
    Error::new(ExecCode::InputRefused, message, hint)
}

fn too_large(what: impl std::fmt::Display, limits: &RunLimits) -> Error {
    let message = format!(
        "{what} would not fit in the {} that a run has for files",
        human_size(limits.disk_bytes)
    );
    refused(
        message,
        "Give less, or have the owner raise the limit under [limits] in the config file.",
    )
}

impl Input {
    /// Opens `path`, if `asker` may name it.
    pub fn open(path: &Path, asker: Asker<'_>, limits: &RunLimits) -> Result<Self> {
        let followed = follow(path, asker, ExecCode::InputRefused)?;
        if !followed.missing.as_os_str().is_empty() {
            return Err(nix::errno::Errno::ENOENT).at("open", path);
        }
        // A person who names a link expects the script to find it by that name.
        let name = path
            .file_name()
            .or(followed.path.file_name())
            .and_then(|name| name.to_str());
        let name = name.ok_or_else(|| {
            refused(
                format!("{} has no name in UTF-8", path.display()),
                "Name a file or folder that has.",
            )
        })?;
        let held = followed.reached;
        let is_folder = held.metadata().at("look at", path)?.is_dir();
        let (entries, left_out) = if is_folder {
            list(&held, asker).at("read", path)?
        } else {
            (
                vec![(
                    PathBuf::new(),
                    Some(Version::from(&fstat(&held).at("look at", path)?)),
                )],
                0,
            )
        };
        if entries.len() > MAX_ENTRIES {
            let message = format!("{} has over {MAX_ENTRIES} entries", path.display());
            return Err(refused(message, "Name a smaller folder."));
        }
        let versions = || entries.iter().filter_map(|(_, version)| *version);
        let size = versions().fold(0_u64, |sum, version| sum.saturating_add(version.size));
        if size > limits.disk_bytes {
            return Err(too_large(
                format_args!("{} ({})", path.display(), human_size(size)),
                limits,
            ));
        }
        let mut fingerprint = Hasher::default();
        entries
            .iter()
            .for_each(|entry| fingerprint.update(format!("{entry:?}\n")));
        let identity = InputIdentity {
            path: followed.path.to_string_lossy().into_owned(),
            name: name.to_owned(),
            is_folder,
            files: versions().count() as u64,
            size,
            left_out,
            fingerprint: fingerprint.finish(),
        };
        Ok(Self {
            identity,
            held: Mutex::new(held),
            entries,
        })
    }

    /// Opens the inputs of one run, which must have different names and fit in it together.
    pub fn open_all(
        paths: &[impl AsRef<Path>],
        asker: Asker<'_>,
        limits: &RunLimits,
    ) -> Result<Vec<Self>> {
        let inputs = paths
            .iter()
            .map(|path| Self::open(path.as_ref(), asker, limits))
            .collect::<Result<Vec<_>>>()?;
        let mut names = HashSet::new();
        if let Some(again) = inputs
            .iter()
            .find(|input| !names.insert(&input.identity.name))
        {
            let message = format!("two inputs would both be input/{}", again.identity.name);
            return Err(refused(
                message,
                "Rename one, or give a folder that holds both.",
            ));
        }
        if inputs.iter().map(|input| input.identity.size).sum::<u64>() > limits.disk_bytes {
            return Err(too_large("the inputs together", limits));
        }
        Ok(inputs)
    }

    /// What it is.
    pub fn identity(&self) -> &InputIdentity {
        &self.identity
    }

    /// Copies what was listed, and only that, into the working directory. It fails if any of it has changed.
    pub(super) fn copy(&self, work: &mut Writer) -> Result<()> {
        let held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let top = Path::new(layout::INPUT).join(&self.identity.name);
        if !self.identity.is_folder {
            return self
                .entries
                .iter()
                .flat_map(|(_, version)| version)
                .try_for_each(|version| self.copy_file(&held, *version, work, &top));
        }
        work.folder(&top).at("create", &top)?;
        for (path, version) in &self.entries {
            let to = top.join(path);
            match version {
                None => work.folder(&to).map(drop).at("create", &to)?,
                Some(version) => self.copy_file(
                    &open_file(&*held, path).map_err(|_| self.changed())?,
                    *version,
                    work,
                    &to,
                )?,
            }
        }
        Ok(())
    }

    fn copy_file(
        &self,
        mut from: &File,
        version: Version,
        work: &mut Writer,
        to: &Path,
    ) -> Result<()> {
        let check = |file: &File| match fstat(file) {
            Ok(found) if Version::from(&found) == version => Ok(()),
            _ => Err(self.changed()),
        };
        check(from)?;
        let mut copy = || {
            from.rewind()?;
            let mut copy = work.file(to, 0o644)?;
            io::copy(&mut from.take(version.size), &mut copy)?;
            copy.set_modified(from.metadata()?.modified()?)
        };
        copy().at("copy", to)?;
        check(from)
    }

    fn changed(&self) -> Error {
        let message = format!(
            "{} has changed since the run was planned",
            self.identity.path
        );
        Error::new(
            ExecCode::InputChanged,
            message,
            "Ask again, to approve it as it is now.",
        )
    }
}

type Listing = (Vec<(PathBuf, Option<Version>)>, u64);

/// A folder's entries and the number left out. It stops at one more than [`MAX_ENTRIES`].
fn list(folder: &File, asker: Asker<'_>) -> io::Result<Listing> {
    let (closed, mut entries, mut left_out) = (asker.closed_folders(), Vec::new(), 0);
    walk(folder, |entry| {
        if has_hidden_name(entry.path)
            || closed.has(&entry.stat)
            || !(entry.is_file() || entry.is_folder())
        {
            left_out += 1;
            return Ok(Step::Skip);
        }
        if entry.is_too_deep() {
            return Err(io::Error::other(format!(
                "it is over {MAX_DEPTH} folders deep"
            )));
        }
        entries.push((
            entry.path.to_owned(),
            entry.is_file().then(|| Version::from(&entry.stat)),
        ));
        Ok(if entries.len() > MAX_ENTRIES {
            Step::Stop
        } else {
            Step::Enter
        })
    })?;
    Ok((entries, left_out))
}
