//! What Git ignores in one folder.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use skillhost_shared::Error;

use super::config::{Config, user_folder};
use super::{GIT, Repository, read_bounded, read_small};
use crate::folder::Folder;

const IGNORE_FILE: &str = ".gitignore";

/// The ignore files that apply to a folder. Paths are relative to that folder.
#[derive(Debug, Default)]
pub(crate) struct Ignores {
    /// The folder's path from the top of its repository.
    prefix: PathBuf,
    /// The patterns of each folder that has any, by its path from that top, weakest first.
    patterns: HashMap<PathBuf, Search>,
    case: Case,
    /// The folder's real path.
    folder: PathBuf,
    home: Option<PathBuf>,
    /// Why some patterns may be missing.
    pub incomplete: Option<Error>,
}

impl Ignores {
    /// The user's and the repository's own patterns, and those of the folders above `folder`.
    pub fn above(folder: &Path, repository: Option<&Repository>, home: Option<&Path>) -> Self {
        let mut ignores = Self {
            folder: folder.to_owned(),
            home: home.map(Path::to_owned),
            ..Self::default()
        };
        let Some(repository) = repository else {
            return ignores;
        };
        let prefix = folder
            .strip_prefix(&repository.top)
            .unwrap_or(Path::new(""));
        ignores.prefix = prefix.to_owned();
        if repository.config.last("core.ignorecase") == Some("true") {
            ignores.case = Case::Fold;
        }
        ignores.add_repository(Path::new(""), repository);
        for above in prefix.ancestors().skip(1) {
            let file = repository.top.join(above).join(IGNORE_FILE);
            ignores.add(above, read_small(&file));
        }
        ignores
    }

    /// Reads the patterns of `folder`, which is at `path`. It may be a repository of its own.
    pub fn enter(&mut self, path: &Path, folder: &Folder) {
        let from_top = self.prefix.join(path);
        let from_top = from_top.components().as_path();
        let has_git = || matches!(folder.stamp(Path::new(GIT)), Ok(Some(_)));
        if path.file_name().is_some()
            && has_git()
            && let Some(nested) = Repository::at(&self.folder.join(path), self.home.as_deref())
        {
            self.add_repository(from_top, &nested);
        }
        self.add(
            from_top,
            folder
                .open(Path::new(IGNORE_FILE))
                .ok()
                .and_then(read_bounded),
        );
    }

    fn add_repository(&mut self, top: &Path, repository: &Repository) {
        if let Some(cause) = &repository.config.incomplete {
            self.incomplete = Some(cause.clone());
        }
        let mut files = user_files(&repository.config, &repository.top, self.home.as_deref());
        files.push(repository.common.join("info/exclude"));
        for file in files {
            self.add(top, read_small(&file));
        }
    }

    fn add(&mut self, folder: &Path, text: Option<Vec<u8>>) {
        if let Some(text) = text {
            let patterns = self.patterns.entry(folder.to_owned()).or_default();
            // This can fail only for patterns that are given a root.
            let _ = patterns.add_patterns_buffer(&text, IGNORE_FILE, None, Default::default());
        }
    }

    /// Whether `path` is ignored, regardless of the folders above it.
    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        !self.patterns.is_empty() && self.matches_from_top(&self.prefix.join(path), is_folder)
    }

    /// Whether `path` or a folder above it is ignored.
    pub fn covers(&self, path: &Path, is_folder: bool) -> bool {
        let from_top = self.prefix.join(path);
        let mut paths = from_top.components().as_path().ancestors().enumerate();
        paths.any(|(up, path)| self.matches_from_top(path, is_folder || up > 0))
    }

    fn matches_from_top(&self, path: &Path, is_folder: bool) -> bool {
        let last = path.ancestors().skip(1).find_map(|folder| {
            let patterns = self.patterns.get(folder)?;
            let rest = path.strip_prefix(folder).ok()?.as_os_str().as_bytes();
            patterns.pattern_matching_relative_path(rest.into(), Some(is_folder), self.case)
        });
        last.is_some_and(|found| !found.pattern.is_negative())
    }
}

fn user_files(config: &Config, top: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let mut files = config.paths("core.excludesfile", top);
    if files.is_empty() {
        files.extend(home.map(|home| user_folder(home).join("ignore")));
    }
    files
}
