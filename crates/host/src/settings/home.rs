//! Where the config file, the state and the current project are.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use skillhost_shared::{Error, IoContext, Result};

use crate::codes::Code;

/// The name of a project's lock file, which also marks its root.
pub const LOCK_FILE: &str = "skillhost.lock";

/// The places that one launch works with. All are absolute.
#[derive(Debug, Clone)]
pub struct Places {
    /// The folder that holds all state.
    pub state: PathBuf,
    pub config_file: PathBuf,
    /// The state folder and the config file's, which a model may not name.
    pub own: [PathBuf; 2],
    /// The folder that holds the four programs.
    pub programs: PathBuf,
    /// The user's home directory.
    pub user_home: Option<PathBuf>,
    /// The nearest folder upward with `.git` or a lock file.
    pub project: Option<PathBuf>,
}

impl Places {
    pub fn from_environment() -> Result<Self> {
        let unusable = |cause: String| {
            Error::new(
                Code::InvalidConfig,
                cause,
                "Set SKILLHOST_HOME to a folder for skillhost's state.",
            )
        };
        let (state, config_folder) =
            match std::env::var_os("SKILLHOST_HOME").filter(|home| !home.is_empty()) {
                Some(home) => {
                    let home = std::path::absolute(&home).at("resolve", &home)?;
                    (home.clone(), home)
                }
                None => {
                    let base = etcetera::base_strategy::choose_native_strategy()
                        .map_err(|cause| unusable(cause.to_string()))?;
                    (
                        base.data_dir().join("skillhost"),
                        base.config_dir().join("skillhost"),
                    )
                }
            };
        if state.to_str().is_none() {
            return Err(unusable(format!(
                "the path {} is not UTF-8",
                state.display()
            )));
        }
        // Some systems give the link that was started, and the workers are beside its target.
        let program = std::env::current_exe()
            .and_then(|program| program.canonicalize())
            .doing("find the skillhost program")?;
        Ok(Self {
            config_file: config_folder.join("config.toml"),
            own: [state.clone(), config_folder],
            state,
            programs: program.parent().unwrap_or(&program).to_owned(),
            user_home: std::env::home_dir().filter(|home| home.is_absolute()),
            project: std::env::current_dir()
                .ok()
                .and_then(|here| find_project(&here)),
        })
    }

    /// A folder inside the state folder, made if it is not there.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.state.join(name);
        create_private_folder(&folder).map(|()| folder)
    }

    /// The folder for unlinked files, on the store's own file system.
    pub fn scratch(&self) -> Result<PathBuf> {
        self.folder("tmp")
    }

    /// `path` with a leading `~` as the user's home, for a path that no shell has expanded.
    pub fn expand_home(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.to_owned(),
        }
    }

    /// The current project, for work that needs one.
    pub fn require_project(&self) -> Result<&Path> {
        self.project.as_deref().ok_or_else(|| {
            Error::new(
                Code::NoProject,
                format!("no folder at or above this one has .git or {LOCK_FILE}"),
                "Start from inside a project, or make this folder one with `git init`.",
            )
        })
    }
}

fn find_project(here: &Path) -> Option<PathBuf> {
    let is_root = |folder: &&Path| {
        [".git", LOCK_FILE]
            .iter()
            .any(|marker| folder.join(marker).exists())
    };
    here.ancestors()
        .find(is_root)
        .filter(|root| root.to_str().is_some())
        .map(Path::to_owned)
}

/// Makes a folder and its parents, for the owner only.
pub fn create_private_folder(folder: &Path) -> Result<()> {
    crate::files::create_private(folder).at("create", folder)
}
