//! The programs that a sandbox gets beyond the system's: the owner's tool folders, and browsers.

use std::path::{Path, PathBuf};

use skillhost_model::settings::ExecSettings;
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::{Error, Result};

use super::engine::SandboxFactory;
use super::launch::Startup;

/// Folders of browsers that a library has downloaded, by the end of their path. Each library looks in the home
/// folder, which a sandbox has its own of, unless this variable is set.
const BROWSER_FOLDERS: [(&str, &str); 2] = [
    ("ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"),
    (".cache/puppeteer", "PUPPETEER_CACHE_DIR"),
];

/// Where tools are often installed, below the home unless absolute, each with its folder of programs if it has one.
const USUAL_FOLDERS: [(&str, Option<&str>); 8] = [
    (".cache/ms-playwright", None),
    ("Library/Caches/ms-playwright", None),
    (".cache/puppeteer", None),
    ("/opt/google/chrome", None),
    (".bun/bin", Some("")),
    (".deno/bin", Some("")),
    ("/usr/local/go", Some("bin")),
    ("/usr/local/texlive", None),
];

/// The names under which systems install Chromium.
const CHROMIUM: [&str; 2] = ["chromium", "google-chrome"];

/// Chromium's own sandbox cannot be built inside another, and in `landlock` it cannot reopen a file in /dev/shm.
const CHROMIUM_OPTIONS: &str = "--no-sandbox --disable-dev-shm-usage";

/// Tells libraries where among the tool folders their browsers are.
pub fn announce_browsers(settings: &ExecSettings, startup: &mut Startup) {
    for (end, variable) in BROWSER_FOLDERS {
        if let Some(folder) = settings
            .tool_folders
            .iter()
            .find(|folder| folder.ends_with(end))
        {
            startup.set(variable, folder);
        }
    }
}

/// Puts the system's Chromium among the start-up programs, with the options that it needs in a sandbox.
pub fn wrap_chromium(startup: &mut Startup) -> Result<()> {
    for name in CHROMIUM {
        let program = format!("/usr/bin/{name}");
        if Path::new(&program).exists() {
            let script = format!("#!/bin/sh\nexec {program} {CHROMIUM_OPTIONS} \"$@\"\n");
            startup.write_program(&format!("bin/{name}"), script.as_bytes())?;
        }
    }
    Ok(())
}

impl SandboxFactory {
    /// Lines for the `[exec]` table that would add the usual tool folders on this machine to those that it names.
    pub(super) fn suggest_tools(&self, home: &Path) -> Vec<String> {
        let settings = self.settings();
        let mut folders = settings.tool_folders.clone();
        let mut path = settings.path.clone();
        for (place, programs) in USUAL_FOLDERS {
            let Ok(folder) = home.join(place).canonicalize() else {
                continue;
            };
            if settings.tools().any(|known| folder.starts_with(known)) {
                continue;
            }
            path.extend(programs.map(|programs| folder.join(programs).components().collect()));
            folders.extend((programs != Some("")).then_some(folder));
        }
        let line = |key: &str, wanted: &[PathBuf], had: &[PathBuf]| {
            let wanted_text = Vec::from_iter(wanted.iter().filter_map(|folder| folder.to_str()));
            (wanted != had).then(|| format!("{key} = {}", toml::Value::from(wanted_text)))
        };
        let lines = [
            line("tool_folders", &folders, &settings.tool_folders),
            line("path", &path, &settings.path),
        ];
        lines.into_iter().flatten().collect()
    }

    /// An error for each tool folder that is not there. Sandboxes are built without it.
    pub(super) fn missing_tools(&self) -> impl Iterator<Item = Error> {
        let missing = self.settings().tools().filter(|folder| !folder.is_dir());
        missing.map(|folder| {
            Error::new(
                ExecCode::InterpreterMissing,
                format!(
                    "{} is among the tool folders of [exec], and is not a folder",
                    folder.display()
                ),
                "Correct it in `tool_folders` or `path`, or remove it.",
            )
        })
    }
}
