//! How paths in a workspace are written for people and models, and read back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use skillhost_shared::protocol::exec::layout;
use skillhost_shared::{Error, IoContext, Result};

use crate::code::WorkspaceCode;
use crate::source::Mirror;
use crate::tree::Tree;

/// The variables that commands get, each with the folder that it names.
pub const VARIABLES: [(&str, &str); 4] = [
    ("SKILLS", layout::KEPT_SKILLS),
    ("INPUTS", layout::KEPT_INPUTS),
    ("TMPDIR", layout::TMP),
    ("HOME", layout::HOME),
];

/// The folders that commands can write.
pub(crate) const AREAS: [&str; 5] = [
    layout::KEPT_WORK,
    layout::KEPT_INPUTS,
    layout::KEPT_SKILLS,
    layout::TMP,
    layout::HOME,
];

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

#[derive(Debug, Clone)]
pub(crate) struct Names {
    /// The folder that commands start in, from the root.
    pub start: PathBuf,
}

impl Names {
    pub fn new(mirrors: &[Mirror]) -> Self {
        let folder = mirrors.first().filter(|mirror| !mirror.source.is_input);
        let start = folder.map(|mirror| mirror.source.place.clone());
        Self {
            start: start.unwrap_or_else(|| layout::KEPT_WORK.into()),
        }
    }

    /// `path`, which is from the root, as a command would write it.
    pub fn show(&self, path: &Path) -> String {
        let by_variable = VARIABLES.iter().find_map(|(name, folder)| {
            Some(Path::new(&format!("${name}")).join(path.strip_prefix(folder).ok()?))
        });
        let from_start = || {
            self.start.ancestors().enumerate().find_map(|(up, above)| {
                let up: PathBuf = std::iter::repeat_n("..", up).collect();
                Some(up.join(path.strip_prefix(above).ok()?))
            })
        };
        let shown = by_variable.or_else(from_start).unwrap_or_default();
        match shown.components().as_path().to_string_lossy() {
            text if text.is_empty() => ".".to_owned(),
            text => text.into_owned(),
        }
    }
}

impl Tree {
    /// The path from the root that `text` leads to, with no link in it. Only the names are
    /// followed here: whoever then opens it follows no link, so a later swap leads nowhere.
    pub(crate) fn resolve(&self, text: &str) -> Result<PathBuf> {
        let outside = || {
            Error::new(
                WorkspaceCode::PathRefused,
                format!("`{text}` is outside the workspace"),
                "Give a path from the workspace's folder, or from $INPUTS, $SKILLS, $TMPDIR or \
                 $HOME. To bring a file in, open the workspace again with it as an input.",
            )
        };
        let reversed =
            |path: &Path| -> Vec<OsString> { path.iter().rev().map(Into::into).collect() };
        let mut pending = reversed(&self.expand(text).ok_or_else(outside)?);
        let mut reached = PathBuf::new();
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                reached.pop().then_some(()).ok_or_else(outside)?;
                continue;
            }
            if name == "." {
                continue;
            }
            reached.push(name);
            if self
                .root
                .stamp(&reached)
                .at("open", text)?
                .is_some_and(|found| found.is_link())
            {
                links += 1;
                let mut target = self.root.read_link(&reached).at("open", text)?;
                reached.pop();
                if target.is_absolute() {
                    target = self.seen_path(&target).ok_or_else(outside)?;
                    reached.clear();
                }
                pending.extend(reversed(&target));
            }
            if links > MAX_LINKS {
                return Err(nix::errno::Errno::ELOOP).at("open", text);
            }
        }
        let is_in_an_area = AREAS.iter().any(|area| reached.starts_with(area));
        is_in_an_area.then_some(reached).ok_or_else(outside)
    }

    /// The name by which commands reach the copy of the user's real `path`, if the workspace covers
    /// that path.
    pub fn name_of_copy(&self, path: &Path) -> Option<String> {
        self.place_of_original(path)
            .map(|inside| self.names.show(&inside))
    }

    fn place_of_original(&self, path: &Path) -> Option<PathBuf> {
        let mut sources = self.mirrors.iter().rev().map(|mirror| &mirror.source);
        sources.find_map(|source| Some(source.place.join(path.strip_prefix(&source.path).ok()?)))
    }

    fn expand(&self, text: &str) -> Option<PathBuf> {
        let path = Path::new(text);
        let first = path.iter().next().unwrap_or_default();
        let by_variable = VARIABLES.iter().find(|(name, _)| {
            let is_home = *name == "HOME" && first == "~";
            is_home || *first == *format!("${name}") || *first == *format!("${{{name}}}")
        });
        if let Some((_, folder)) = by_variable {
            return Some(Path::new(folder).join(path.strip_prefix(first).ok()?));
        }
        if path.is_relative() {
            return Some(self.names.start.join(path));
        }
        let own = path
            .starts_with(&self.seen_root)
            .then(|| self.seen_path(path));
        own.flatten()
            .or_else(|| self.place_of_original(path))
            .or_else(|| self.seen_path(path))
    }

    /// The path from the root of what a command knows by the absolute `path`.
    fn seen_path(&self, path: &Path) -> Option<PathBuf> {
        let in_tmp =
            || Some(Path::new(layout::TMP).join(path.strip_prefix(self.other_tmp.as_ref()?).ok()?));
        match path.strip_prefix(&self.seen_root) {
            Ok(from_root) => Some(from_root.to_owned()),
            Err(_) => in_tmp(),
        }
    }
}
