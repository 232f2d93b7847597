//! Finds and identifies interpreters, without running them and without the caller's PATH.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_model::settings::ExecSettings;
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::{Digest, Error, IoContext, Result};
use strum::Display;

/// Where programs are looked for, in order.
#[cfg(target_os = "linux")]
const SYSTEM_PLACES: &[&str] = &[
    "/usr/local/bin",
    "/usr/bin",
    "/bin",
    "/run/current-system/sw/bin",
];
/// The python3 in /usr/bin only starts the one of the developer tools.
#[cfg(not(target_os = "linux"))]
const SYSTEM_PLACES: &[&str] = &[
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/Library/Developer/CommandLineTools/usr/bin",
    "/private/var/db/xcode_select_link/usr/bin",
    "/Applications/Xcode.app/Contents/Developer/usr/bin",
    "/bin",
];

/// A kind of interpreter. Its name is also its key in the `[exec]` table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Runtime {
    /// Python 3.
    Python,
    /// Node, for JavaScript and TypeScript.
    Node,
    /// Bash, for shell scripts.
    Bash,
}

impl Runtime {
    /// The interpreter that `settings` names for it.
    pub(super) fn configured(self, settings: &ExecSettings) -> Option<&Path> {
        match self {
            Self::Python => settings.python.as_deref(),
            Self::Node => settings.node.as_deref(),
            Self::Bash => settings.bash.as_deref(),
        }
    }

    /// Every runtime.
    pub const ALL: [Self; 3] = [Self::Python, Self::Node, Self::Bash];

    pub(super) fn program_name(self) -> &'static str {
        match self {
            Self::Python => "python3",
            Self::Node => "node",
            Self::Bash => "bash",
        }
    }
}

/// What tells one state of a file from another without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileIdentity {
    /// The device of the file's file system.
    pub device: u64,
    /// The file's inode number.
    pub inode: u64,
    /// The file's length in bytes.
    pub size: u64,
    /// When the file's content last changed, in seconds and nanoseconds.
    pub modified: (i64, i64),
    /// When the file's content or metadata last changed.
    pub changed: (i64, i64),
}

impl From<&Metadata> for FileIdentity {
    fn from(found: &Metadata) -> Self {
        Self {
            device: found.dev(),
            inode: found.ino(),
            size: found.size(),
            modified: (found.mtime(), found.mtime_nsec()),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }
}

/// An interpreter as the card shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Interpreter {
    /// The interpreter's runtime.
    pub name: Runtime,
    /// The program that is started: the real file, or a virtual environment's link to it.
    pub path: PathBuf,
    /// The file's identity.
    pub identity: FileIdentity,
    /// The hash of the interpreter's file.
    pub sha256: Digest,
}

/// The interpreters that have been hashed: by this host, and by any host in a folder of notes.
#[derive(Debug)]
pub(super) struct Interpreters {
    notes: PathBuf,
    known: Mutex<HashMap<Runtime, Interpreter>>,
}

impl Interpreters {
    pub fn remembered_in(notes: PathBuf) -> Self {
        Self {
            notes,
            known: Mutex::default(),
        }
    }

    /// Identifies the program at `path`, which is read again only if it has changed.
    pub fn identify(&self, name: Runtime, path: PathBuf) -> Result<Interpreter> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(same) = known
            .get(&name)
            .filter(|known| known.path == path && known.recheck().is_ok())
        {
            return Ok(same.clone());
        }
        Interpreter::identify(name, path, &self.notes)
            .inspect(|found| drop(known.insert(name, found.clone())))
    }
}

impl Interpreter {
    fn identify(name: Runtime, path: PathBuf, cache: &Path) -> Result<Self> {
        let file = File::open(&path).at("open", &path)?;
        let mut start = [0; 2];
        if file.read_exact_at(&mut start, 0).is_ok() && start == *b"#!" {
            return Err(missing(
                &name.to_string(),
                format!("{} is a wrapper script, such as a shim", path.display()),
            ));
        }
        let identity = FileIdentity::from(&file.metadata().at("read the metadata of", &path)?);
        let note = cache.join(Digest::of(path.as_os_str().as_encoded_bytes()).to_string());
        let remembered = fs::read(&note)
            .ok()
            .and_then(|text| serde_json::from_slice::<Self>(&text).ok());
        if let Some(known) = remembered.filter(|known| known.identity == identity) {
            return Ok(Self {
                name,
                path,
                identity,
                sha256: known.sha256,
            });
        }
        let (sha256, _) = Digest::of_file(&file).at("read", &path)?;
        let interpreter = Self {
            name,
            path,
            identity,
            sha256,
        };
        interpreter.recheck()?;
        // Without the note it is only slower.
        let _ = interpreter.remember(cache, &note);
        Ok(interpreter)
    }

    fn remember(&self, cache: &Path, note: &Path) -> io::Result<()> {
        skillhost_model::files::create_private(cache)?;
        let mut draft = tempfile::NamedTempFile::new_in(cache)?;
        draft.write_all(&serde_json::to_vec(self)?)?;
        Ok(draft.persist(note).map(drop)?)
    }

    /// Fails unless the path still leads to the same, unchanged file.
    pub fn recheck(&self) -> Result<()> {
        if fs::metadata(&self.path).is_ok_and(|found| FileIdentity::from(&found) == self.identity) {
            return Ok(());
        }
        Err(Error::new(
            ExecCode::InterpreterChanged,
            format!(
                "{} has changed since the run was planned",
                self.path.display()
            ),
            "Ask again, to approve the interpreter as it is now.",
        ))
    }

    /// The major and minor version of a Node whose headers are installed beside it.
    pub(super) fn node_version(&self) -> Option<(u32, u32)> {
        let header = fs::read_to_string(
            self.path
                .ancestors()
                .nth(2)?
                .join("include/node/node_version.h"),
        )
        .ok()?;
        let number = |name| {
            header
                .lines()
                .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
        };
        Some((
            number("#define NODE_MAJOR_VERSION")?,
            number("#define NODE_MINOR_VERSION")?,
        ))
    }
}

/// The 12 of Python 3.12, where the real file is named `python3.12`, as in every usual installation.
pub(super) fn python_minor(program: &Path) -> Option<u32> {
    program
        .canonicalize()
        .ok()?
        .file_name()?
        .to_str()?
        .strip_prefix("python3.")?
        .trim_end_matches('t')
        .parse()
        .ok()
}

/// The path by which to start the program that the config names under `key`, or else the system's `program`.
pub(super) fn locate(key: &str, program: &str, configured: Option<&Path>) -> Result<PathBuf> {
    let is_program = |path: &Path| {
        fs::metadata(path).is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
    };
    let path = match configured {
        Some(path) if path.is_absolute() && is_program(path) => path.to_owned(),
        Some(path) => {
            let message = format!(
                "exec.{key} is {}, which is not the full path of a program",
                path.display()
            );
            let hint = format!(
                "Give the program's own file, such as /opt/tool/bin/{program}, or remove that line."
            );
            return Err(Error::new(ExecCode::InterpreterMissing, message, hint));
        }
        None => {
            let found = SYSTEM_PLACES
                .iter()
                .map(|place| Path::new(place).join(program))
                .find(|path| is_program(path));
            found.ok_or_else(|| {
                missing(
                    key,
                    format!("there is no {program} in {}", SYSTEM_PLACES.join(", ")),
                )
            })?
        }
    };
    // Python finds a virtual environment by the path that it was started with.
    match path.parent().zip(path.file_name()) {
        Some((bin, name)) if bin.with_file_name("pyvenv.cfg").exists() => {
            bin.canonicalize().map(|bin| bin.join(name))
        }
        _ => path.canonicalize(),
    }
    .at("resolve", &path)
}

fn missing(key: &str, message: String) -> Error {
    let hint = format!(
        "Install it, or set `{key}` under [exec] to the real program. `skillhost doctor` lists any that it finds."
    );
    Error::new(ExecCode::InterpreterMissing, message, hint)
}
