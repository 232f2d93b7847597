//! The few values of Git's config that decide what is left out and what is never written.

use std::path::{Path, PathBuf};

use skillhost_shared::Error;

use super::read_small;

/// As deep as Git follows includes.
const MAX_DEPTH: usize = 10;
const MAX_INCLUDES: usize = 100;

/// The values of the system's, the user's and a repository's config, in that order.
///
/// A conditional include counts whatever its condition, which can only leave out and protect more.
#[derive(Debug, Default)]
pub(crate) struct Config {
    home: Option<PathBuf>,
    /// Keys such as `core.hookspath`, in lower case. Those with a subsection are not kept.
    values: Vec<(String, String)>,
    /// Every file that is included, whether or not it exists.
    pub included: Vec<PathBuf>,
    /// Why some files were not read, so that `values` may lack some.
    pub incomplete: Option<Error>,
}

/// The folder of the user's own Git files.
pub(super) fn user_folder(home: &Path) -> PathBuf {
    let base = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    let base = base.filter(|base| base.is_absolute());
    base.unwrap_or_else(|| home.join(".config")).join("git")
}

fn too_many_includes(path: &Path) -> Error {
    Error::invalid(
        format!(
            "with {}, Git's config includes over {MAX_INCLUDES} files or is over {MAX_DEPTH} includes deep, \
             so skillhost cannot tell what Git ignores or runs",
            path.display()
        ),
        "Merge or remove some `include` and `includeIf` entries.",
    )
}

fn not_valid(path: &Path) -> Error {
    Error::invalid(
        format!(
            "{} is not a valid Git config, so skillhost cannot tell what Git ignores or runs",
            path.display()
        ),
        "Fix that file. `git config --list` names the line.",
    )
}

impl Config {
    /// Reads the system's and the user's config, and then the `local` files.
    pub fn read(home: Option<&Path>, local: &[PathBuf]) -> Self {
        let mut config = Self {
            home: home.map(Path::to_owned),
            ..Self::default()
        };
        let mut files = vec![PathBuf::from("/etc/gitconfig")];
        if let Some(home) = home {
            files.extend([user_folder(home).join("config"), home.join(".gitconfig")]);
        }
        files.extend(std::env::var_os("GIT_CONFIG_GLOBAL").map(PathBuf::from));
        for file in files.iter().chain(local) {
            config.add(file, 0);
        }
        config
    }

    fn add(&mut self, path: &Path, depth: usize) {
        let Some(bytes) = read_small(path) else {
            return;
        };
        let meta = gix_config::file::Metadata::api();
        let Ok(file) = gix_config::File::from_bytes_no_includes(&bytes, meta, Default::default())
        else {
            self.incomplete.get_or_insert_with(|| not_valid(path));
            return;
        };
        for section in file.sections() {
            let kind = section.header().name().to_string().to_ascii_lowercase();
            if kind == "include" || kind == "includeif" {
                for named in section.values("path") {
                    let included = path
                        .with_file_name("")
                        .join(self.expand(&named.to_string()));
                    self.included.push(included.clone());
                    if depth < MAX_DEPTH && self.included.len() <= MAX_INCLUDES {
                        self.add(&included, depth + 1);
                    } else {
                        self.incomplete
                            .get_or_insert_with(|| too_many_includes(path));
                    }
                }
            } else if kind == "core" || kind == "extensions" {
                for (name, value) in section.body() {
                    let key = format!("{kind}.{name}").to_ascii_lowercase();
                    self.values.push((key, value.to_string()));
                }
            }
        }
    }

    fn expand(&self, value: &str) -> PathBuf {
        match (value.strip_prefix("~/"), &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => value.into(),
        }
    }

    /// The value of `key` that is in force.
    pub fn last(&self, key: &str) -> Option<&str> {
        let found = self.values.iter().rfind(|(known, _)| known == key);
        found.map(|(_, value)| value.as_str())
    }

    /// Every path that `key` is set to anywhere. A relative one starts at `top`.
    pub fn paths(&self, key: &str, top: &Path) -> Vec<PathBuf> {
        let values = self.values.iter();
        let values = values.filter(|(known, value)| known == key && !value.is_empty());
        values
            .map(|(_, value)| top.join(self.expand(value)))
            .collect()
    }
}
