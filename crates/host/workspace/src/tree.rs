//! The files of one workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::sys::stat::Mode;
use skillhost_shared::Stamp;
use skillhost_shared::confine::walk::WalkStep;
use skillhost_shared::protocol::exec::layout;
use skillhost_shared::{IoContext, Result, SkillFile, SkillName};

use crate::baseline::{Baseline, Note, below};
use crate::folder::{Folder, Owner};
use crate::git::history::PendingHistory;
use crate::listing::Capacity;
use crate::names::Names;
use crate::protected::ProtectedPlaces;
use crate::source::{Mirror, UserSource};
use crate::store::WorkspaceFolder;
use crate::survey::{FileSurvey, list_whole, other_places};
use crate::watch::Watcher;

/// Root's commands run as another user, who must be able to read this whatever root's umask is.
const ROOT_MODE: u32 = 0o755;

/// A workspace's tree, with the user's files that it mirrors. Its paths are from its root.
#[derive(Debug)]
pub struct Tree {
    pub(crate) slot: WorkspaceFolder,
    pub(crate) root: Folder,
    /// The root's path as commands know it.
    pub(crate) seen_root: PathBuf,
    /// Another path by which commands know `$TMPDIR`.
    pub(crate) other_tmp: Option<PathBuf>,
    pub(crate) capacity: Capacity,
    pub(crate) mirrors: Vec<Mirror>,
    pub(crate) names: Names,
    pub(crate) baseline: Baseline,
    /// The files of the folder and the inputs, as they were last reported.
    pub(crate) reported: BTreeMap<PathBuf, Stamp>,
    pub(crate) watcher: Watcher,
    /// Whether `watcher` and `reported` are yet to learn of what was copied in.
    pub(crate) is_watch_due: bool,
    /// The files that are new outside, and wait for a card.
    pub(crate) held_back: BTreeSet<PathBuf>,
    /// Whether the next refresh must check every file.
    pub(crate) is_stale: bool,
}

impl Tree {
    /// Opens the tree of `slot`, making it if it has none. It mirrors nothing yet.
    pub fn open(slot: &WorkspaceFolder, capacity: Capacity) -> Result<Self> {
        let path = slot.root();
        if !path.exists() {
            // Without its tree, a baseline would say that every file was deleted.
            crate::store::remove(&slot.baseline())?;
        }
        Ok(Self {
            root: lay_out(&path).at("create", &path)?,
            baseline: Baseline::open(&slot.baseline())?,
            slot: slot.clone(),
            seen_root: path,
            other_tmp: None,
            mirrors: Vec::new(),
            names: Names::new(&[]),
            reported: BTreeMap::new(),
            watcher: Watcher::default(),
            is_watch_due: false,
            held_back: BTreeSet::new(),
            is_stale: false,
            capacity,
        })
    }

    /// Opens the tree of `slot` to compare it with `sources`, copying nothing in.
    pub fn inspect(
        slot: &WorkspaceFolder,
        sources: &[UserSource],
        around: &ProtectedPlaces,
        capacity: Capacity,
    ) -> Result<Self> {
        let mut tree = Self::open(slot, capacity)?;
        for source in sources {
            tree.mirrors.push(Mirror::open(source.clone(), around)?);
        }
        for at in 0..tree.mirrors.len() {
            let others = other_places(&tree.mirrors, at);
            let mut room = Capacity {
                files: u64::MAX,
                bytes: u64::MAX,
            };
            list_whole(&mut tree.mirrors[at], &others, &mut room)?;
        }
        tree.names = Names::new(&tree.mirrors);
        Ok(tree)
    }

    /// Gives the tree to the user that commands run as, who know its root as `seen_root`, and `$TMPDIR` as `seen_tmp`.
    pub fn hand_to(&mut self, owner: Owner, seen_root: &Path, seen_tmp: &Path) -> Result<()> {
        let has_own_tmp = seen_root != self.slot.root();
        self.other_tmp = Some(if has_own_tmp {
            "/tmp".into()
        } else {
            seen_tmp.to_owned()
        });
        self.seen_root = seen_root.to_owned();
        self.root.make_files_for(owner);
        for area in layout::KEPT_WRITABLE.map(Path::new) {
            let stat = nix::sys::stat::fstatat(&self.root, area, nix::fcntl::AtFlags::empty());
            if stat.at("open", area)?.st_uid != owner.0 {
                self.root.give_away(area, owner).at("hand over", area)?;
            }
        }
        Ok(())
    }

    /// Restores the root's mode, which an ordinary user's command can change in `namespaces`.
    pub fn unlock_root(&self) {
        if Stamp::of(&self.root).is_ok_and(|root| root.permissions() != ROOT_MODE) {
            let _ = fs::set_permissions(self.slot.root(), Permissions::from_mode(ROOT_MODE));
        }
    }

    /// `$SKILLS`, as commands know it.
    pub fn seen_skills(&self) -> PathBuf {
        self.seen_root.join(layout::KEPT_SKILLS)
    }

    /// The folder that commands start in, from the root.
    pub fn start(&self) -> &Path {
        &self.names.start
    }

    /// The folder in which commands start, after undoing anything that an earlier command did to
    /// make it unusable.
    pub fn ready_start(&self) -> Result<PathBuf> {
        let start = self.start();
        let can_enter = |found: Stamp| found.is_folder() && found.is_executable();
        if !matches!(self.root.stamp(start), Ok(Some(found)) if can_enter(found)) {
            let mut above: Vec<_> = start
                .ancestors()
                .filter(|above| above.file_name().is_some())
                .collect();
            while let Some(folder) = above.pop() {
                let unlocked = self.root.walk(folder, |entry, _| {
                    entry.unlock(if entry.is_folder() {
                        Mode::S_IRWXU
                    } else {
                        Mode::empty()
                    });
                    Ok(WalkStep::Stop)
                });
                unlocked.at("open", self.names.show(folder))?;
            }
            self.root
                .make_folder(start)
                .doing("make the workspace's folder again")?;
        }
        Ok(start.to_owned())
    }

    /// Copies in what `survey` found, leaving unsaved work as it is. With `watch`, later changes
    /// are noticed without a walk. The Git histories that it gives are yet to be packed.
    pub fn copy_sources_in(
        &mut self,
        survey: FileSurvey,
        watch: bool,
    ) -> Result<Vec<PendingHistory>> {
        let is_opening = self.mirrors.is_empty();
        self.mirrors = survey.mirrors;
        self.names = Names::new(&self.mirrors);
        self.held_back.clear();
        for (at, listing) in survey.listings.iter().enumerate() {
            let source = self.mirrors[at].source.clone();
            self.make_place(&source).at("create", &source.place)?;
            // The copy of a folder that is gone may be all that is left of it.
            if self.mirrors[at].outside.is_none() {
                continue;
            }
            if is_opening {
                self.withdraw_left_out(at, listing)?;
            }
            self.reconcile(at, &[source.whole().to_owned()], listing, false)?;
        }
        self.is_watch_due = watch;
        self.begin_histories(survey.histories, is_opening)
    }

    fn make_place(&self, source: &UserSource) -> std::io::Result<()> {
        self.root.make_folder(source.inside_top())?;
        match source.link() {
            Some(link) if self.root.stamp(&link)?.is_none() => {
                self.root.link(&link, &Path::new("..").join(&source.place))
            }
            _ => Ok(()),
        }
    }

    /// An editor such as `sed -i` puts a new file in place of the link to an input that lies in
    /// the folder. That file is the input's next version.
    pub(crate) fn restore_input_links(&self) {
        let files = self
            .mirrors
            .iter()
            .map(|mirror| &mirror.source)
            .filter(|source| !source.is_folder);
        for (source, link) in files.filter_map(|source| Some((source, source.link()?))) {
            if matches!(self.root.stamp(&link), Ok(Some(found)) if found.is_file()) {
                // If this fails, the file is listed as unsaved where it is.
                let _ = self
                    .root
                    .rename(&link, &source.place)
                    .and_then(|()| self.make_place(source));
            }
        }
    }

    /// Whether the workspace has ended with nothing unsaved, and its files are going or gone.
    pub(crate) fn was_removed(&self) -> bool {
        let in_its_place = Folder::open_own(&self.slot.root()).and_then(|root| root.identity());
        match in_its_place {
            Ok(found) => self.root.identity().is_ok_and(|own| own != found),
            Err(cause) => cause.kind() == std::io::ErrorKind::NotFound,
        }
    }

    /// Removes the copies of skills, but for what a command made or changed in them.
    pub fn remove_skills(&mut self) -> Result<()> {
        for (path, (stamp, _)) in below(&self.baseline.settled, Path::new(layout::KEPT_SKILLS)) {
            let found = self.root.stamp(path).at("read the metadata of", path)?;
            if found.is_some_and(|found| found.has_content_of(stamp)) {
                self.root.remove_file(path).at("remove", path)?;
            }
        }
        Ok(())
    }

    /// Makes a writable copy of a skill. `fill` writes one file's verified bytes.
    pub fn add_skill(
        &mut self,
        name: &SkillName,
        files: &[SkillFile],
        fill: impl Fn(&SkillFile, &File) -> Result<()>,
    ) -> Result<()> {
        let mut notes = Vec::new();
        let copied = files.iter().try_for_each(|file| {
            let path = Path::new(layout::KEPT_SKILLS)
                .join(name.as_str())
                .join(&file.path);
            let (folder, file_name) = crate::folder::split(&path).at("create", &path)?;
            let folder = self.root.make_folder(folder).at("create", folder)?;
            let mode = if file.executable { 0o755 } else { 0o644 };
            let copy = match folder.create(file_name.as_ref(), mode) {
                Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => return Ok(()),
                made => made.at("create", &path)?,
            };
            fill(file, &copy).inspect_err(|_| drop(folder.remove_file(file_name.as_ref())))?;
            notes.push(Note::Settled(
                path.clone(),
                Stamp::of(&copy).at("read the metadata of", &path)?,
                None,
            ));
            Ok(())
        });
        self.baseline.record(notes).and(copied)
    }
}

/// Makes the folders of a sandbox's root, unless they are there.
pub(crate) fn lay_out(path: &Path) -> std::io::Result<Folder> {
    let launch = path.join(layout::LAUNCH);
    if path.exists() {
        fs::set_permissions(path, Permissions::from_mode(ROOT_MODE))?;
    }
    if !launch.exists() {
        for name in layout::KEPT_WRITABLE.iter().chain([&layout::LAUNCH]) {
            fs::create_dir_all(path.join(name))?;
        }
        for folder in [path, &launch] {
            fs::set_permissions(folder, Permissions::from_mode(ROOT_MODE))?;
        }
    }
    Folder::open_own(path)
}
