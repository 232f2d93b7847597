//! The folder that an installation leaves, and its record.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::sys::stat::{Mode, fchmod};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_model::durable::{flush, flush_file_system};
use skillhost_model::files::create_private;
use skillhost_shared::confine::walk::{Entry, Step, open_file, walk};
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::text::shorten;
use skillhost_shared::{
    Digest, EntryPath, Error, IoContext, Result, SkillFile, SkillName, skill_digest,
};
use tempfile::TempDir;

use super::plan::Installer;
use crate::engine::Engine;
use crate::imports::{NODE_PACKAGES, PYTHON_PACKAGES};
use crate::interpreter::{Runtime, python_minor};
use crate::writer::Writer;

const MAX_LOCK_BYTES: u64 = 16 << 20;
const MAX_NAME_CHARS: usize = 214;
/// A script that root starts has another user, so every user may read an environment. The folder above it is private.
const FOLDER_MODE: u32 = 0o755;

/// The record of a dependency environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    /// A digest over its files, made like a skill's.
    pub digest: Digest,
    /// Their size together.
    pub size: u64,
    /// The Python packages that were asked for.
    pub python: Vec<String>,
    /// The minor version of Python 3 that they were chosen for, if that is known.
    pub python_minor: Option<u32>,
    /// The Node packages that were asked for.
    pub node: Vec<String>,
    /// Every package that is in it.
    pub packages: Vec<Package>,
}

impl Engine {
    /// Fails if `environment` has packages for another version of Python than runs now get. Compiled ones would
    /// not load, and would hide that Python's own.
    pub fn check_environment(&self, environment: &Environment, skill: &SkillName) -> Result<()> {
        let Some((then, now)) = self.python_change(environment) else {
            return Ok(());
        };
        let message = format!(
            "the packages of {skill} are for Python 3.{then}, and scripts now get Python 3.{now}"
        );
        Err(Error::new(
            ExecCode::InterpreterChanged,
            message,
            "Install them again.",
        ))
    }

    /// The minor versions then and now, if they differ.
    pub fn python_change(&self, environment: &Environment) -> Option<(u32, u32)> {
        let (then, now) = (
            environment.python_minor?,
            python_minor(&self.locate(Runtime::Python).ok()?)?,
        );
        (then != now).then_some((then, now))
    }
}

/// An installed package.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Package {
    /// Whose it is.
    pub runtime: Runtime,
    /// Its name.
    pub name: String,
    /// The version that was resolved.
    pub version: String,
}

/// An environment that is not in its place yet. It is removed if dropped.
pub struct Draft {
    folder: TempDir,
    writer: Writer,
    room: u64,
    files: Vec<SkillFile>,
    record: Environment,
}

impl Draft {
    /// Begins beside `into`, with `room` for that many bytes.
    pub fn begin(into: &Path, room: u64) -> Result<Self> {
        let parent = into.parent().unwrap_or(into);
        let begun = || -> io::Result<_> {
            create_private(parent)?;
            let folder = TempDir::with_prefix_in(".draft-", parent)?;
            fs::set_permissions(folder.path(), Permissions::from_mode(FOLDER_MODE))?;
            Ok((Writer::new(File::open(folder.path())?), folder))
        };
        let (writer, folder) = begun().at("create a folder in", parent)?;
        let record = Environment {
            digest: Digest::of(""),
            size: 0,
            python: Vec::new(),
            python_minor: None,
            node: Vec::new(),
            packages: Vec::new(),
        };
        Ok(Self {
            folder,
            writer,
            room,
            files: Vec::new(),
            record,
        })
    }

    /// Copies the regular files that `installer` left in `work`.
    pub fn take(&mut self, work: &File, installer: &Installer) -> Result<()> {
        let runtime = installer.interpreter.name;
        let (top, asked) = match runtime {
            Runtime::Node => (NODE_PACKAGES, &mut self.record.node),
            _ => {
                self.record.python_minor = python_minor(&installer.interpreter.path);
                (PYTHON_PACKAGES, &mut self.record.python)
            }
        };
        asked.clone_from(&installer.packages);
        let walked = walk(work, |entry| {
            if !entry.path.starts_with(top) {
                return Ok(Step::Skip);
            }
            self.copy(entry).map(|()| Step::Enter)
        });
        walked.doing("keep the installed packages")?;
        let found = if runtime == Runtime::Node {
            node_packages(work).doing("read npm's record")?
        } else {
            self.python_packages()
        };
        let bounded = |text: &str| shorten(text, MAX_NAME_CHARS).into_owned();
        let packages = found.iter().map(|(name, version)| Package {
            runtime,
            name: bounded(name),
            version: bounded(version),
        });
        self.record.packages.extend(packages);
        Ok(())
    }

    fn copy(&mut self, entry: &Entry<'_>) -> io::Result<()> {
        if entry.is_folder() {
            return Ok(fchmod(
                self.writer.folder(entry.path)?,
                Mode::from_bits_truncate(FOLDER_MODE as _),
            )?);
        }
        if !entry.is_file() {
            return Ok(());
        }
        let path = entry
            .path
            .to_str()
            .and_then(|text| EntryPath::new(text).ok())
            .ok_or(io::ErrorKind::InvalidFilename)?;
        let length = entry.stat.st_size as u64;
        self.room = self
            .room
            .checked_sub(length)
            .ok_or(io::ErrorKind::FileTooLarge)?;
        let (from, to, executable) = (
            entry.open()?,
            self.writer.file(entry.path, 0o400)?,
            entry.stat.st_mode & 0o100 != 0,
        );
        let (sha256, size) = Digest::of_copy((&from).take(length), &to)?;
        // Python trusts a compiled module only while its source has the same date.
        to.set_modified(from.metadata()?.modified()?)?;
        to.set_permissions(Permissions::from_mode(if executable {
            0o555
        } else {
            0o444
        }))?;
        self.files.push(SkillFile {
            path,
            size,
            sha256,
            executable,
        });
        Ok(())
    }

    /// Each wheel leaves `NAME-VERSION.dist-info/METADATA`.
    fn python_packages(&self) -> Vec<(String, String)> {
        let folders = self
            .files
            .iter()
            .filter_map(|file| file.path.as_str().strip_suffix(".dist-info/METADATA"));
        let own = folders.filter_map(|path| {
            path.split_once('/')
                .map(|(_, rest)| rest)
                .filter(|rest| !rest.contains('/'))
        });
        own.filter_map(|folder| folder.rsplit_once('-'))
            .map(|(name, version)| (name.to_owned(), version.to_owned()))
            .collect()
    }

    /// Makes it durable, and moves it to `into`.
    pub fn commit(self, into: &Path) -> Result<Environment> {
        flush_file_system(self.writer.top()).at("sync", into)?;
        fs::rename(self.folder.path(), into).at("create", into)?;
        let _ = self.folder.keep();
        flush(&into.join(".."))?;
        Ok(Environment {
            digest: skill_digest(&self.files),
            size: self.files.iter().map(|file| file.size).sum(),
            ..self.record
        })
    }
}

/// One package in the lock file that npm keeps of what is really there.
#[derive(Deserialize)]
struct Locked {
    version: Option<String>,
    /// Its programs: each name, with a path in the package.
    #[serde(default)]
    bin: BTreeMap<String, String>,
}

/// Each package by its folder.
fn npm_lock(top: &File) -> io::Result<BTreeMap<String, Locked>> {
    #[derive(Deserialize)]
    struct Lock {
        packages: BTreeMap<String, Locked>,
    }
    let file = open_file(top, Path::new(NODE_PACKAGES).join(".package-lock.json"))?;
    let lock: Lock = serde_json::from_reader(io::BufReader::new(file.take(MAX_LOCK_BYTES)))?;
    Ok(lock.packages)
}

fn node_packages(work: &File) -> io::Result<Vec<(String, String)>> {
    let named = |(path, locked): (String, Locked)| {
        Some((
            path.rsplit_once("node_modules/")?.1.to_owned(),
            locked.version?,
        ))
    };
    Ok(npm_lock(work)?.into_iter().filter_map(named).collect())
}

/// The name and the script of each program that the Node packages of `environment` bring.
pub fn node_programs(environment: &Path) -> Vec<(String, PathBuf)> {
    let lock = File::open(environment)
        .and_then(|top| npm_lock(&top))
        .unwrap_or_default();
    let at_the_top = lock
        .into_iter()
        .filter(|(folder, _)| folder.matches("node_modules/").count() == 1);
    let programs = at_the_top.flat_map(|(folder, locked)| {
        locked
            .bin
            .into_iter()
            .map(move |(name, script)| (name, environment.join(&folder).join(script)))
    });
    // A package chooses the name, which must stay one name.
    let is_plain = |name: &str| {
        !name.starts_with('.')
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    programs
        .filter(|(name, _)| !name.is_empty() && is_plain(name))
        .collect()
}
