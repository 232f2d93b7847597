//! The `[exec]` table of the config file, and the limits of a run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use skillhost_shared::protocol::exec::{Allowance, Tier};
use skillhost_shared::{Error, Result};

use super::{IndexUrl, KeySettings};

use super::Places;

/// The `[exec]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExecSettings {
    /// Which tier to use.
    pub sandbox: SandboxChoice,
    /// Python, if not the system's.
    pub python: Option<PathBuf>,
    /// Node, if not the system's.
    pub node: Option<PathBuf>,
    /// Bash, if not the system's.
    pub bash: Option<PathBuf>,
    /// The path of uv, if not a usual one. Without uv, pip installs Python packages.
    pub uv: Option<PathBuf>,
    /// Further folders that every sandbox can read.
    pub tool_folders: Vec<PathBuf>,
    /// Further readable folders that are also on the PATH, after the system's.
    pub path: Vec<PathBuf>,
    /// The variables that a model may ask for.
    pub secrets: Vec<String>,
    /// The keys that a workspace may be granted, by the names of their variables.
    pub keys: BTreeMap<String, KeySettings>,
    /// The index of Python packages, if not PyPI.
    pub python_index: Option<IndexUrl>,
    /// The registry of Node packages, if not npm's.
    pub node_index: Option<IndexUrl>,
    /// Other host names from which the two indexes serve their files.
    pub index_hosts: Vec<skillhost_shared::HostName>,
}

impl ExecSettings {
    /// The folders of `tool_folders` and `path`.
    pub fn tools(&self) -> impl Iterator<Item = &PathBuf> {
        self.tool_folders.iter().chain(&self.path)
    }

    /// Replaces each tool folder by its real path. Fails for one that would open the home or
    /// skillhost's own files.
    pub fn resolve_tools(&mut self, places: &Places) -> Result<(), String> {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        for (key, folders) in [
            ("tool_folders", &mut self.tool_folders),
            ("path", &mut self.path),
        ] {
            for folder in folders {
                let named = places.expand_home(folder);
                *folder = real(&named);
                let meets = |own: PathBuf| own.starts_with(&*folder) || folder.starts_with(own);
                let fault = if !named.is_absolute() {
                    "is not a full path"
                } else if places
                    .user_home
                    .iter()
                    .any(|home| real(home).starts_with(&*folder))
                {
                    "would let every script read your whole home folder"
                } else if places.own.iter().map(real).any(meets) {
                    "would let every script read skillhost's own files"
                } else if ["/proc", "/dev", "/sys", "/run"]
                    .iter()
                    .any(|kernels| folder.starts_with(kernels))
                {
                    "holds the running system's state, and no tools"
                } else if key == "path" && folder.to_string_lossy().contains(':') {
                    "has a colon in it, which no folder on a PATH can have"
                } else {
                    continue;
                };
                return Err(format!("exec.{key} has {}, which {fault}", named.display()));
            }
        }
        Ok(())
    }
}

/// The values of `exec.sandbox`. No setting turns the sandbox off.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxChoice {
    /// The strongest that works.
    #[default]
    Auto,
    /// Only [`Tier::Namespaces`].
    Namespaces,
    /// Only [`Tier::Landlock`].
    Landlock,
    /// Only [`Tier::Seatbelt`].
    Seatbelt,
}

impl SandboxChoice {
    /// The tiers to try, strongest first.
    pub fn tiers(self) -> &'static [Tier] {
        match self {
            Self::Auto if cfg!(target_os = "linux") => &[Tier::Namespaces, Tier::Landlock],
            Self::Namespaces => &[Tier::Namespaces],
            Self::Landlock => &[Tier::Landlock],
            Self::Auto | Self::Seatbelt => &[Tier::Seatbelt],
        }
    }
}

/// What a run may use and leave behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RunLimits {
    /// The time limit when none is asked for.
    pub default_time: Duration,
    /// The longest that can be asked for.
    pub max_time: Duration,
    /// The time limit of each installer of dependencies.
    pub dependency_time: Duration,
    /// Standard output and error together, as returned.
    pub returned_output_bytes: u64,
    /// Whether the returned output is measured as JSON, which is what a model reads.
    pub counts_escapes: bool,
    /// Standard output and error together, as kept in the log files.
    pub kept_output_bytes: u64,
    /// How many files are kept.
    pub kept_files: u64,
    /// The size of each.
    pub kept_file_bytes: u64,
    /// The total size of the kept files.
    pub kept_bytes: u64,
    /// The memory of all of its processes.
    pub memory_bytes: u64,
    /// The number of a run's processes and threads.
    pub processes: u64,
    /// The size of a run's files, the skill and the inputs included.
    pub disk_bytes: u64,
    /// Runs only `scripts/*.{py,js,cjs,mjs}`, keeps only `.txt` and `.md` under `output/`, and refuses dependencies.
    pub strict: bool,
}

impl RunLimits {
    /// The `default` preset.
    pub const DEFAULT: Self = Self {
        default_time: Duration::from_secs(30),
        max_time: Duration::from_secs(60),
        dependency_time: Duration::from_secs(600),
        returned_output_bytes: 64 << 10,
        counts_escapes: false,
        kept_output_bytes: 256 << 20,
        kept_files: 100_000,
        kept_file_bytes: 1 << 30,
        kept_bytes: 1 << 30,
        memory_bytes: 2 << 30,
        processes: 256,
        disk_bytes: 1 << 30,
        strict: false,
    };

    /// The `strict` preset.
    pub const STRICT: Self = Self {
        kept_output_bytes: 64 << 10,
        kept_files: 4,
        kept_file_bytes: 32 << 10,
        kept_bytes: 64 << 10,
        strict: true,
        ..Self::DEFAULT
    };

    /// The time limit of a run that asks for `seconds`.
    pub fn timeout(&self, seconds: Option<u64>) -> Result<Duration> {
        match seconds.map(Duration::from_secs) {
            None => Ok(self.default_time.min(self.max_time)),
            Some(asked) if !asked.is_zero() && asked <= self.max_time => Ok(asked),
            Some(asked) => Err(Error::invalid(
                format!(
                    "a time limit of {} s is not between 1 and {} s",
                    asked.as_secs(),
                    self.max_time.as_secs()
                ),
                "Ask for one in that range. The owner can raise the limit under [limits] in the config file.",
            )),
        }
    }

    /// What the broker enforces.
    pub fn allowance(&self) -> Allowance {
        Allowance {
            memory_bytes: self.memory_bytes,
            processes: self.processes,
            disk_bytes: self.disk_bytes,
            // The disk limit bounds them, as each takes a block.
            files: u64::MAX,
        }
    }
}
