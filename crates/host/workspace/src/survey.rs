//! Surveys a workspace's folder and inputs before the card is shown. Nothing is copied yet.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_shared::protocol::exec::layout;
use skillhost_shared::{CommonCode, EntryPath, Error, IoContext, Result, SkillName};

use crate::folder::Folder;
use crate::git::GIT;
use crate::git::history::GitHistory;
use crate::listing::{Capacity, Lister, Listing};
use crate::names::Names;
use crate::only::{Fit, Pattern};
use crate::protected::ProtectedPlaces;
use crate::rules::{LeftOut, Omission, OmissionRules, has_hidden_name};
use crate::source::{Mirror, UserSource};
use crate::tree::Tree;
use crate::watch::Watcher;

/// What is asked for, by real paths.
#[derive(Debug, Default)]
pub struct WantedFiles {
    /// The folder that commands run in.
    pub folder: Option<PathBuf>,
    /// Paths or globs that it is narrowed to.
    pub only: Vec<String>,
    /// Whether Git history is wanted even where it holds more than the copy.
    pub history: bool,
    /// Other files and folders.
    pub inputs: Vec<PathBuf>,
}

/// One source, as a card and a result show it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Surveyed {
    /// The source's real path.
    pub path: PathBuf,
    /// Where commands find the copy.
    pub seen_as: String,
    /// How many files are copied.
    pub files: u64,
    /// The total size of the copied files.
    pub size: u64,
    /// Whether the Git history is copied too.
    pub history: bool,
}

/// Everything that a workspace would hold of the user's files.
#[derive(Debug)]
pub struct FileSurvey {
    pub(crate) mirrors: Vec<Mirror>,
    pub(crate) listings: Vec<Listing>,
    pub(crate) histories: Vec<GitHistory>,
    /// The folder.
    pub folder: Option<Surveyed>,
    /// The inputs.
    pub inputs: Vec<Surveyed>,
    /// What is left out of them, keys first.
    pub left_out: Vec<LeftOut>,
}

/// What the workspace has already.
#[derive(Debug, Default)]
pub struct Present(Vec<(UserSource, Option<Arc<OmissionRules>>)>);

impl Present {
    /// The sources of a workspace that has ended, whose rules are read anew.
    pub fn ended(sources: &[UserSource]) -> Self {
        Self(
            sources
                .iter()
                .map(|source| (source.clone(), None))
                .collect(),
        )
    }

    /// The sources of an open workspace, whose rules stay as they are.
    pub fn open(tree: &Tree) -> Self {
        let fixed = |mirror: &Mirror| (mirror.source.clone(), Some(mirror.rules.clone()));
        Self(tree.mirrors.iter().map(fixed).collect())
    }
}

impl FileSurvey {
    /// Surveys what is `present` together with what is `wanted`. With `watch`, changes from now
    /// on are noticed without another walk.
    pub fn take(
        present: Present,
        wanted: &WantedFiles,
        around: &ProtectedPlaces,
        mut room: Capacity,
        watch: bool,
    ) -> Result<Self> {
        let mut mirrors = Vec::new();
        for (source, rules) in present.0 {
            mirrors.push(match rules {
                Some(rules) => Mirror::with_rules(source, rules)?,
                None => Mirror::open(source, around)?,
            });
        }
        let patterns = add_folder(&mut mirrors, wanted, around)?;
        for input in &wanted.inputs {
            add_input(&mut mirrors, input, around)?;
        }
        let mut listings = Vec::new();
        for at in 0..mirrors.len() {
            let others = other_places(&mirrors, at);
            let mirror = &mut mirrors[at];
            mirror.source.history |= wanted.history;
            if watch && mirror.source.is_folder {
                mirror.watcher = Watcher::start();
            }
            listings.push(list_whole(mirror, &others, &mut room)?);
        }
        if let Some(listing) = listings.first() {
            check_each_matches(&patterns, listing, &mirrors[0].source)?;
        }
        Ok(Self::sum_up(mirrors, listings))
    }

    /// Names the key files of a skill among what is left out.
    pub fn leave_out_keys_of(&mut self, skill: &SkillName, keys: &[EntryPath]) {
        let named = keys.iter().map(|path| LeftOut {
            path: format!("$SKILLS/{skill}/{path}"),
            reason: Omission::Key.to_string(),
        });
        self.left_out.splice(..0, named);
    }

    /// The sources, for the workspace's record.
    pub fn recorded_sources(&self) -> Vec<UserSource> {
        self.mirrors
            .iter()
            .map(|mirror| mirror.source.clone())
            .collect()
    }

    fn sum_up(mirrors: Vec<Mirror>, listings: Vec<Listing>) -> Self {
        let names = Names::new(&mirrors);
        let mut omitted = Vec::new();
        let mut histories = Vec::new();
        let mut sources = Vec::new();
        for (mirror, listing) in mirrors.iter().zip(&listings) {
            let history = GitHistory::plan(mirror, &mirrors, &listings);
            let is_own_git = |path: &Path| history.is_some() && path == Path::new(GIT);
            let left_out = listing
                .left_out
                .iter()
                .filter(|(path, ..)| !is_own_git(path));
            omitted.extend(left_out.map(|(path, _, omission)| (*omission, mirror.inside(path))));
            let files = listing.entries.iter().filter(|(_, stamp)| stamp.is_file());
            sources.push(Surveyed {
                path: mirror.source.path.clone(),
                seen_as: names.show(&mirror.source.place),
                files: files.clone().count() as u64,
                size: files.map(|(_, stamp)| stamp.size).sum(),
                history: matches!(history, Some(Ok(_))),
            });
            match history {
                Some(Ok(history)) => histories.push(history),
                Some(Err(omission)) => omitted.push((omission, mirror.inside(Path::new(GIT)))),
                None => {}
            }
        }
        omitted.sort_unstable();
        let left_out = omitted.into_iter().map(|(omission, path)| LeftOut {
            path: names.show(&path),
            reason: omission.to_string(),
        });
        let has_folder = mirrors
            .first()
            .is_some_and(|mirror| !mirror.source.is_input);
        Self {
            left_out: left_out.collect(),
            folder: has_folder.then(|| sources.remove(0)),
            inputs: sources,
            mirrors,
            listings,
            histories,
        }
    }
}

/// The places of the sources that lie in the one at `at`.
pub(crate) fn other_places(mirrors: &[Mirror], at: usize) -> Vec<PathBuf> {
    let own = &mirrors[at].source.place;
    let places = mirrors.iter().map(|mirror| &mirror.source.place);
    places
        .filter(|place| *place != own && place.starts_with(own))
        .cloned()
        .collect()
}

/// Lists all of a source. The first listing fixes its rules.
pub(crate) fn list_whole(
    mirror: &mut Mirror,
    other_places: &[PathBuf],
    room: &mut Capacity,
) -> Result<Listing> {
    if mirror.outside.is_none() {
        return Ok(Listing::default());
    }
    let whole = [mirror.source.whole().to_owned()];
    let mut lister = Lister::new(mirror, other_places, room);
    let listing = lister.list(&whole, |_, _| false)?;
    let ignores = lister.ignores;
    if let Some(rules) = Arc::get_mut(&mut mirror.rules) {
        let keys = listing
            .left_out
            .iter()
            .filter(|(.., why)| *why == Omission::Key);
        rules.keys = keys.map(|(path, ..)| path.clone()).collect();
        let hidden = listing.left_out.iter().filter(|(path, stamp, _)| {
            stamp.is_link() || stamp.is_folder() && has_hidden_name(path)
        });
        rules.hidden = hidden.map(|(path, ..)| path.clone()).collect();
        rules.ignores = ignores;
    }
    Ok(listing)
}

/// Puts the folder first among `mirrors`, and gives the patterns that were asked for.
fn add_folder(
    mirrors: &mut Vec<Mirror>,
    wanted: &WantedFiles,
    around: &ProtectedPlaces,
) -> Result<Vec<Pattern>> {
    let present = mirrors.first_mut().filter(|mirror| !mirror.source.is_input);
    let present_path = present.as_ref().map(|mirror| &mirror.source.path);
    let Some(path) = wanted.folder.as_ref().or(present_path).cloned() else {
        return match wanted.only.is_empty() {
            true => Ok(Vec::new()),
            false => Err(Error::invalid(
                "`only` narrows a folder, and no folder is named",
                "Name the folder too, or name the files as inputs.",
            )),
        };
    };
    let patterns = wanted.only.iter().map(|text| Pattern::new(text, &path));
    let patterns = patterns.collect::<Result<Vec<_>>>()?;
    match present {
        Some(mirror) if mirror.source.path != path => {
            return Err(Error::invalid(
                format!("the workspace's folder is {}", mirror.source.path.display()),
                "A workspace has one folder. Name the other as an input, or open a new workspace.",
            ));
        }
        Some(Mirror { source, .. }) if !source.only.is_empty() => {
            let added = patterns
                .iter()
                .filter(|pattern| !source.only.contains(pattern));
            source.only.extend(added.cloned().collect::<Vec<_>>());
            if wanted.folder.is_some() && patterns.is_empty() {
                source.only.push(Pattern::new(".", &path)?);
            }
        }
        Some(_) => {}
        None => {
            let mut mirror = Mirror::open(named(&path, layout::KEPT_WORK.as_ref())?, around)?;
            if !mirror.source.is_folder {
                return Err(Error::invalid(
                    format!("{} is a file, not a folder", path.display()),
                    "Name it as an input, or name its folder and narrow that with `only`.",
                ));
            }
            // Git finds the history above a subfolder, so the copy lies as deep as the original.
            mirror.source.place = mirror.inside(mirror.rules.prefix());
            mirror.source.only = patterns.clone();
            mirrors.insert(0, mirror);
        }
    }
    Ok(patterns)
}

fn named(path: &Path, place: &Path) -> Result<UserSource> {
    if path.to_str().is_none() {
        let message = format!("{} is not a path in UTF-8", path.display());
        return Err(Error::invalid(message, "Rename it, or name another."));
    }
    let is_git_folder =
        |folder: &&Path| Folder::open_real(folder).is_ok_and(|folder| folder.is_git_folder());
    if let Some(git) = path.ancestors().find(is_git_folder) {
        return Err(Error::invalid(
            format!(
                "{} is a Git folder, whose config can hold passwords",
                git.display()
            ),
            "Name a working tree of the repository instead.",
        ));
    }
    Ok(UserSource {
        is_folder: path.symlink_metadata().at("open", path)?.is_dir(),
        path: path.to_owned(),
        place: place.to_owned(),
        is_input: false,
        only: Vec::new(),
        history: false,
    })
}

fn add_input(mirrors: &mut Vec<Mirror>, path: &Path, around: &ProtectedPlaces) -> Result<()> {
    if mirrors.iter().any(|mirror| mirror.source.path == path) {
        return Ok(());
    }
    let name = path.file_name().unwrap_or_default();
    let mut inputs = mirrors.iter().filter(|mirror| mirror.source.is_input);
    if let Some(other) = inputs.find(|mirror| mirror.source.path.file_name() == Some(name)) {
        return Err(Error::invalid(
            format!(
                "{} and {} would both be $INPUTS/{}",
                other.source.path.display(),
                path.display(),
                name.display()
            ),
            "Rename one, or name a folder that holds both.",
        ));
    }
    let folder = mirrors.first().filter(|mirror| !mirror.source.is_input);
    let in_place =
        folder.and_then(|folder| Some(folder.inside(path.strip_prefix(&folder.source.path).ok()?)));
    let place = in_place.unwrap_or_else(|| Path::new(layout::KEPT_INPUTS).join(name));
    let source = UserSource {
        is_input: true,
        ..named(path, &place)?
    };
    mirrors.push(Mirror::open(source, around)?);
    Ok(())
}

fn check_each_matches(patterns: &[Pattern], listing: &Listing, folder: &UserSource) -> Result<()> {
    let copied = listing.entries.iter().map(|(path, _)| path);
    let found = copied.chain(listing.left_out.iter().map(|(path, ..)| path));
    let matches = |pattern: &Pattern| found.clone().any(|path| pattern.fit(path) == Fit::Within);
    match patterns.iter().find(|pattern| !matches(pattern)) {
        None => Ok(()),
        Some(pattern) => Err(Error::new(
            CommonCode::NotFound,
            format!("`{pattern}` matches nothing in {}", folder.path.display()),
            "A pattern starts at the top of the folder, and **/ stands for any folders. \
             Name what lies in an ignored folder as an input.",
        )),
    }
}
