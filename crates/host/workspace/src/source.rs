//! The folder or one input of a workspace, and where its copy lies.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillhost_model::keys::has_key_name;
use skillhost_shared::Stamp;
use skillhost_shared::protocol::exec::layout;
use skillhost_shared::{IoContext, Result};

use crate::folder::{Folder, if_there};
use crate::only::{Fit, Pattern};
use crate::protected::ProtectedPlaces;
use crate::rules::{Omission, OmissionRules};
use crate::watch::Watcher;

/// A file or folder of the user's that a workspace has a copy of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserSource {
    /// The source's real path.
    pub path: PathBuf,
    /// The path of the source's copy, from the workspace's root.
    pub(crate) place: PathBuf,
    /// Whether the source is a folder.
    pub is_folder: bool,
    /// False for the folder that commands run in.
    pub is_input: bool,
    /// The patterns that the copy is limited to. Empty means the whole source.
    pub only: Vec<Pattern>,
    /// Whether the source's Git history was asked for, even where that holds more than the copy.
    pub history: bool,
}

/// A source and the rules for copying it. Paths are relative to the source, or to a file's folder.
#[derive(Debug)]
pub(crate) struct Mirror {
    pub source: UserSource,
    pub rules: Arc<OmissionRules>,
    /// The user's folder, unless it is gone.
    pub outside: Option<Folder>,
    pub watcher: Watcher,
}

impl UserSource {
    /// The real folder that the source's paths start from.
    pub(crate) fn outside_top(&self) -> &Path {
        self.top_of(&self.path)
    }

    /// The workspace's counterpart of [`Self::outside_top`].
    pub(crate) fn inside_top(&self) -> &Path {
        self.top_of(&self.place)
    }

    fn top_of<'a>(&self, path: &'a Path) -> &'a Path {
        path.parent().filter(|_| !self.is_folder).unwrap_or(path)
    }

    /// The relative path that stands for all of it.
    pub(crate) fn whole(&self) -> &Path {
        let name = self.path.file_name().filter(|_| !self.is_folder);
        Path::new(name.unwrap_or(OsStr::new("")))
    }

    pub(crate) fn fit(&self, path: &Path) -> Fit {
        let fits = self.only.iter().map(|pattern| pattern.fit(path));
        fits.max().unwrap_or(Fit::Within)
    }

    /// For an input whose copy lies in the folder, the path of the link to it among the inputs.
    pub(crate) fn link(&self) -> Option<PathBuf> {
        let link = Path::new(layout::KEPT_INPUTS).join(self.path.file_name()?);
        (self.is_input && link != self.place).then_some(link)
    }

    /// Whether `only` leaves nothing out.
    pub fn is_whole(&self) -> bool {
        self.fit(Path::new("")) == Fit::Within
    }

    /// Whether the entry at `inside` is its copy or lies in that.
    pub(crate) fn has_place_for(&self, inside: &Path) -> bool {
        inside == self.place || self.is_folder && inside.starts_with(&self.place)
    }

    /// The target for the copy of the link at `path`, unless it leads out of the folder.
    pub(crate) fn link_target(&self, path: &Path, target: &Path) -> Option<PathBuf> {
        let depth = path.iter().count() - 1;
        if target.is_absolute() {
            let from_top = target.strip_prefix(self.outside_top()).ok()?;
            let up: PathBuf = std::iter::repeat_n("..", depth).collect();
            return self.link_target(path, &Path::new(".").join(up).join(from_top));
        }
        let step = |depth: usize, part| match part {
            Component::ParentDir => depth.checked_sub(1),
            Component::Normal(_) => Some(depth + 1),
            _ => Some(depth),
        };
        target
            .components()
            .try_fold(depth, step)
            .map(|_| target.to_owned())
    }
}

impl Mirror {
    /// Opens `source` under the rules that hold there now.
    pub fn open(source: UserSource, around: &ProtectedPlaces) -> Result<Self> {
        let rules = match source.is_folder {
            true => OmissionRules::new(&source.path, around)?,
            false => OmissionRules::default(),
        };
        Self::with_rules(source, Arc::new(rules))
    }

    pub fn with_rules(source: UserSource, rules: Arc<OmissionRules>) -> Result<Self> {
        let top = source.outside_top();
        Ok(Self {
            outside: if_there(Folder::open_real(top)).at("open", top)?,
            watcher: Watcher::default(),
            source,
            rules,
        })
    }

    /// The path inside of the relative `path`.
    pub fn inside(&self, path: &Path) -> PathBuf {
        self.source.inside_top().join(path).components().collect()
    }

    /// The relative path of `inside`, which this mirror must cover.
    pub fn relative<'a>(&self, inside: &'a Path) -> &'a Path {
        inside
            .strip_prefix(self.source.inside_top())
            .unwrap_or(inside)
    }

    pub fn folder(&self) -> io::Result<&Folder> {
        self.outside
            .as_ref()
            .ok_or(nix::errno::Errno::ENOENT.into())
    }

    pub fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        self.outside
            .as_ref()
            .map_or(Ok(None), |folder| folder.stamp(path))
    }

    /// Whether `only` lets `path` in.
    pub fn is_selected(&self, path: &Path) -> bool {
        self.source.fit(path) == Fit::Within
    }

    /// Why a file at `path` would not be copied in, by its name.
    pub fn omission(&self, path: &Path) -> Option<Omission> {
        match self.source.is_folder {
            true => self.rules.check_whole_path(path),
            false => has_key_name(path, false).then_some(Omission::Key),
        }
    }
}

/// The index of the source that the entry at `inside` belongs to. An input in the folder wins.
pub(crate) fn mirror_of(mirrors: &[Mirror], inside: &Path) -> Option<usize> {
    let fitting = (0..mirrors.len()).filter(|at| mirrors[*at].source.has_place_for(inside));
    fitting.max_by_key(|at| mirrors[*at].source.place.as_os_str().len())
}
