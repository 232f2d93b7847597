//! The environment that a program gets in a sandbox, with the start-up files that it points to.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use nix::sys::stat::{Mode, fchmod, mode_t};
use nix::unistd::{UnlinkatFlags, unlinkat};
use skillhost_shared::confine::walk::open_folder;
use skillhost_shared::protocol::exec::{Tier, layout};
use skillhost_shared::{IoContext, Result};

use super::engine::PreparedSandbox;
use super::writer::Writer;

#[cfg(target_os = "linux")]
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// The developer tools come before their stand-ins in /usr/bin, which keep a cache outside the sandbox.
#[cfg(not(target_os = "linux"))]
const SYSTEM_PATH: [&str; 6] = [
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/Library/Developer/CommandLineTools/usr/bin",
    "/Applications/Xcode.app/Contents/Developer/usr/bin",
    "/usr/bin",
    "/bin",
];
const GIT_CONFIGS: &[&str] = if cfg!(target_os = "linux") {
    &["/etc/gitconfig"]
} else {
    &[
        "/etc/gitconfig",
        "/opt/homebrew/etc/gitconfig",
        "/usr/local/etc/gitconfig",
    ]
};
const LANGUAGE: &str = if cfg!(target_os = "linux") {
    "C.UTF-8"
} else {
    "en_US.UTF-8"
};

/// Whether a variable of this name would change how a script is started.
pub fn is_reserved(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    [
        "PATH",
        "HOME",
        "TMPDIR",
        "LANG",
        "ENV",
        "BASH_ENV",
        "NODE_OPTIONS",
        "NODE_PATH",
        "NODE_EXTRA_CA_CERTS",
    ]
    .contains(&&*name)
        || ["LD_", "DYLD_", "SSL_CERT_"]
            .iter()
            .any(|start| name.starts_with(start))
        || ["_PROXY", "_CA_BUNDLE"]
            .iter()
            .any(|end| name.ends_with(end))
        || name.starts_with("PYTHON") && !name.contains('_')
}

/// A PATH on which a script finds the same interpreters as would run it, and then the owner's `tools`.
pub fn search_path(interpreters: &[PathBuf], tools: &[PathBuf]) -> OsString {
    let system = SYSTEM_PATH.map(Path::new);
    let own = interpreters
        .iter()
        .filter_map(|program| program.parent())
        .filter(|folder| !system.contains(folder));
    let tools = tools.iter().map(PathBuf::as_path);
    std::env::join_paths(own.chain(system).chain(tools))
        .unwrap_or_else(|_| SYSTEM_PATH.join(":").into())
}

/// An environment under construction.
pub struct Startup {
    /// The sandbox's root, as the program sees it.
    root: PathBuf,
    files: Writer,
    pub variables: Vec<(String, OsString)>,
}

impl Startup {
    /// What every program gets.
    pub fn new(prepared: &PreparedSandbox) -> Result<Self> {
        let folder = open_folder(&prepared.sandbox.root, layout::LAUNCH).map_err(Into::into);
        let files = folder
            .and_then(Writer::for_owner)
            .doing("open the sandbox's start-up folder")?;
        let root = &prepared.sandbox.built.root;
        let mut startup = Self {
            root: root.clone(),
            files,
            variables: Vec::new(),
        };
        startup.set("PATH", &prepared.path);
        startup.set("HOME", root.join(layout::HOME));
        startup.set("TMPDIR", prepared.tmp_seen());
        startup.set("LANG", LANGUAGE);
        // Without it bash looks the user up, through a socket that in `landlock` only the keeper can make.
        startup.set("SHELL", "/bin/sh");
        super::tools::announce_browsers(prepared.engine.settings(), &mut startup);
        // Git stops at a config file that it can see but not open, and this one may hold credentials.
        if matches!(prepared.tier(), Tier::Landlock | Tier::Seatbelt)
            && GIT_CONFIGS.iter().any(|file| Path::new(file).exists())
        {
            startup.set("GIT_CONFIG_NOSYSTEM", "1");
        }
        Ok(startup)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.retain(|(known, _)| known != name);
        self.variables.push((name.to_owned(), value.into()));
    }

    /// Writes a start-up file, and gives the path at which the program finds it.
    pub fn write(&mut self, name: &str, content: &[u8]) -> Result<PathBuf> {
        self.write_with_mode(name, content, 0o444)
    }

    /// Like [`Self::write`], for a file that can be run.
    pub fn write_program(&mut self, name: &str, content: &[u8]) -> Result<PathBuf> {
        self.write_with_mode(name, content, 0o555)
    }

    /// The folder of the start-up files, as the program sees it.
    pub fn folder(&self) -> PathBuf {
        self.root.join(layout::LAUNCH)
    }

    fn write_with_mode(&mut self, name: &str, content: &[u8], mode: mode_t) -> Result<PathBuf> {
        let path = Path::new(name);
        // A kept root has the files of its last set-up. Only the host can write this folder.
        let _ = unlinkat(self.files.top(), path, UnlinkatFlags::NoRemoveDir);
        let mut write = || -> std::io::Result<()> {
            let mut file = self.files.file(path, mode)?;
            // Root's programs run as another user, whatever root's umask is.
            fchmod(&file, Mode::from_bits_truncate(mode))?;
            for folder in path
                .ancestors()
                .skip(1)
                .filter(|folder| folder.file_name().is_some())
            {
                fchmod(self.files.folder(folder)?, Mode::from_bits_truncate(0o755))?;
            }
            file.write_all(content)
        };
        write().at("write", name)?;
        Ok(self.folder().join(name))
    }

    /// Has every Node process load a start-up file before its script.
    pub fn preload_in_node(&mut self, name: &str, content: &[u8]) -> Result<()> {
        let option = format!(
            " --require {}",
            serde_json::Value::from(self.write(name, content)?.to_string_lossy())
        );
        match self
            .variables
            .iter_mut()
            .find(|(variable, _)| variable == "NODE_OPTIONS")
        {
            Some((_, options)) => options.push(option),
            None => self.set("NODE_OPTIONS", option.trim_start()),
        }
        Ok(())
    }
}
