//! Gives a workspace a new Git folder, with the index and what `HEAD`, branches and tags reach.
//!
//! Packing the objects takes longer than copying the files, and most commands never run `git`. So
//! it goes on after the opening. Until it is done, the new config includes a pipe that the host
//! holds open, and any `git` waits there as it reads its config.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::{Mode, fchmod};
use skillhost_model::files::exists;
use skillhost_model::files::names_in;
use skillhost_model::ids::random_hex;
use skillhost_shared::Stamp;
use skillhost_shared::confine::walk::WalkStep;
use skillhost_shared::protocol::exec::layout;
use skillhost_shared::{Digest, Error, Hasher, IoContext, Result};

use super::{GIT, path_of, read_small};
use crate::baseline::Note;
use crate::changes::cache_of;
use crate::code::WorkspaceCode;
use crate::compare::digest_of;
use crate::folder::Folder;
use crate::listing::Listing;
use crate::rules::Omission;
use crate::source::Mirror;
use crate::store::WorkspaceFolder;
use crate::tree::{Tree, lay_out};

/// The script that packs a history, for bash in the folder `work` of [`PendingHistory::root`].
pub const PACK_SCRIPT: &str = include_str!("pack.sh");

const GATE: &str = "pending";
/// The settings that decide how Git compares files, and name no program and no secret.
const COPIED_SETTINGS: [&str; 5] = [
    "autocrlf",
    "eol",
    "filemode",
    "ignorecase",
    "precomposeunicode",
];
/// The files that name the other side of a merge, a pick or a rebase that is under way.
const OTHER_HEADS: [&str; 4] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
];
const MAX_ALTERNATES: usize = 16;

/// The history that a source gets.
#[derive(Debug)]
pub(crate) struct GitHistory {
    /// The path of the Git folder in the workspace.
    place: PathBuf,
    /// The repository's working tree, and its two Git folders.
    top: PathBuf,
    own: PathBuf,
    common: PathBuf,
    /// What the new config says, and what the packer's says beyond that.
    config: String,
    packer_config: &'static str,
    /// The tracked files that have no copy, which `git status` should not call deleted.
    absent: Vec<PathBuf>,
    /// What is left out. The history may have no file that is there now.
    withheld: Vec<PathBuf>,
}

impl GitHistory {
    /// The history of `mirror`, or why it gets none. `None` if there is none to speak of.
    pub fn plan(
        mirror: &Mirror,
        mirrors: &[Mirror],
        listings: &[Listing],
    ) -> Option<Result<Self, Omission>> {
        let source = &mirror.source;
        let repository = mirror.rules.repository.as_ref()?;
        let prefix = mirror.rules.prefix();
        let is_subfolder = !prefix.as_os_str().is_empty();
        if is_subfolder && source.is_input {
            return None;
        }
        if !repository.owns_its_history() {
            return Some(Err(Omission::HistoryOfAnother));
        }
        let top = source.place.ancestors().nth(prefix.iter().count())?;
        let parts = || {
            mirrors
                .iter()
                .zip(listings)
                .filter(|(part, _)| part.source.place.starts_with(top))
        };
        let from_top =
            |part: &Mirror, path: &Path| Some(part.inside(path).strip_prefix(top).ok()?.to_owned());
        let left_out = parts().flat_map(|(part, listing)| {
            let placed = listing.left_out.iter();
            placed.filter_map(move |(path, stamp, why)| Some((from_top(part, path)?, stamp, *why)))
        });
        let left_out: Vec<_> = left_out.collect();
        let is_tracked = |path: &Path| {
            path.strip_prefix(prefix)
                .is_ok_and(|path| mirror.rules.is_tracked(path))
        };
        let omission = if is_subfolder || !source.is_whole() {
            Some(Omission::HistoryOfMore)
        } else {
            let holds_left_out = left_out.iter().any(|(path, ..)| is_tracked(path));
            holds_left_out.then_some(Omission::HistoryOfLeftOut)
        };
        let mut absent = Vec::new();
        match omission {
            Some(omission) if !source.history => return Some(Err(omission)),
            Some(_) => {
                let copied = parts().flat_map(|(part, listing)| {
                    listing
                        .entries
                        .iter()
                        .filter_map(move |(path, _)| from_top(part, path))
                });
                let copied: HashSet<_> = copied.collect();
                let is_absent =
                    |path: &&PathBuf| !copied.contains(*path) && exists(&repository.top.join(path));
                absent.extend(mirror.rules.indexed.iter().filter(is_absent).cloned());
            }
            None => {}
        }
        let withheld = left_out.into_iter().filter(|(path, ..)| {
            let is_litter =
                path.ends_with(GIT) || path.ends_with(".DS_Store") || cache_of(path).is_some();
            let has_a_line_end = path.as_os_str().as_bytes().contains(&b'\n');
            !source.history && !is_litter && !has_a_line_end
        });
        let mut config = format!(
            "[core]\nrepositoryformatversion = 1\nbare = false\ncheckstat = minimal\ntrustctime = false\n{}",
            String::from_iter(COPIED_SETTINGS.iter().filter_map(|name| {
                let value = repository.config.last(&format!("core.{name}"))?;
                value
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric())
                    .then(|| format!("{name} = {value}\n"))
            }))
        );
        if repository.uses_sha256() {
            config += "[extensions]\nobjectformat = sha256\n";
        }
        Some(Ok(Self {
            place: top.join(GIT),
            top: repository.top.clone(),
            own: repository.own.clone(),
            common: repository.common.clone(),
            packer_config: match repository.config.last("extensions.refstorage") {
                Some("reftable") => "[extensions]\nrefstorage = reftable\n",
                _ => "",
            },
            withheld: withheld.map(|(path, ..)| path).collect(),
            config,
            absent,
        }))
    }

    /// A hash over the files that decide what it holds.
    pub fn fingerprint(&self) -> Digest {
        let mut hasher = Hasher::default();
        let own = ["HEAD", "index"]
            .into_iter()
            .chain(OTHER_HEADS)
            .map(|name| (&self.own, name));
        let common =
            ["packed-refs", "refs", "reftable", "shallow"].map(|name| (&self.common, name));
        for (path, name) in own.chain(common) {
            let walked = Folder::open_real(path).and_then(|folder| {
                folder.walk(Path::new(name), |_, path| {
                    hasher.update(format!("{path:?} {:?}\n", digest_of(&folder, &path).ok()));
                    Ok(WalkStep::Enter)
                })
            });
            hasher.update(format!("{}\n", walked.is_ok()));
        }
        hasher.finish()
    }

    /// Lays out the packer's root in `slot`, for a Git folder at `place`.
    pub fn pending(&self, slot: &WorkspaceFolder, place: PathBuf) -> io::Result<PendingHistory> {
        const REST: &str =
            "[user]\nname = skillhost\nemail = skillhost@localhost\n[gc]\nauto = 0\n";
        let mut pending = PendingHistory {
            root: slot.scratch().join(format!("{GATE}-{}", random_hex(8))),
            readable: Vec::new(),
            config: format!("{}{REST}", self.config),
            top: self.top.clone(),
            room: None,
            gate: None,
            place,
        };
        lay_out(&pending.root)?;
        pending.readable = self.prepare_packer(&pending.root.join(layout::KEPT_WORK))?;
        Ok(pending)
    }

    /// Makes the packer's own files in `work`, and gives what else it must read.
    fn prepare_packer(&self, work: &Path) -> io::Result<Vec<PathBuf>> {
        let git = work.join("git");
        fs::create_dir_all(git.join("objects/info"))?;
        fs::create_dir(git.join("objects/pack"))?;
        fs::write(
            git.join("config"),
            [&self.config, self.packer_config].concat(),
        )?;
        let own = Folder::open_real(&self.own)?;
        let common = Folder::open_real(&self.common)?;
        let mut names = names_in(&self.own).unwrap_or_default();
        names.retain(|name| {
            name.starts_with("sharedindex.")
                || name == "HEAD"
                || name == "index"
                || OTHER_HEADS.contains(&name.as_str())
        });
        let files = names.iter().map(|name| (&own, name.as_str()));
        for (folder, name) in files.chain([(&common, "packed-refs"), (&common, "shallow")]) {
            if let Ok(mut file) = folder.open(Path::new(name)) {
                let mut copy = File::create(git.join(name))?;
                io::copy(&mut file, &mut copy)?;
                // Git distrusts the entries of an index that are not older than the index.
                copy.set_modified(file.metadata()?.modified()?)?;
            }
        }
        let objects = self.common.join("objects");
        fs::write(
            git.join("objects/info/alternates"),
            objects.as_os_str().as_bytes(),
        )?;
        let mut readable = with_alternates(objects);
        for name in ["refs", "reftable"] {
            if common.folder(Path::new(name)).is_ok() {
                std::os::unix::fs::symlink(self.common.join(name), git.join(name))?;
                readable.push(self.common.join(name));
            }
        }
        for (name, paths, end) in [
            ("absent", &self.absent, 0),
            ("withheld", &self.withheld, b'\n'),
        ] {
            let lines = paths
                .iter()
                .map(|path| [path.as_os_str().as_bytes(), &[end]].concat());
            fs::write(work.join(name), lines.flatten().collect::<Vec<_>>())?;
        }
        Ok(readable)
    }
}

/// A folder of objects, and those that it borrows from.
fn with_alternates(objects: PathBuf) -> Vec<PathBuf> {
    let mut folders = vec![objects];
    for at in 0..MAX_ALTERNATES {
        let Some(folder) = folders.get(at).cloned() else {
            break;
        };
        let listed = read_small(&folder.join("info/alternates")).unwrap_or_default();
        let named = listed
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.is_empty());
        let real = named.flat_map(|line| folder.join(path_of(line)).canonicalize());
        folders.extend(real.filter(|path| path.ends_with("objects")));
    }
    folders
}

/// A history that is yet to be packed. Any `git` in the workspace waits until this is dropped.
#[derive(Debug)]
pub struct PendingHistory {
    /// The root for the packer's sandbox.
    pub root: PathBuf,
    /// The folders of the repository that the packer reads.
    pub readable: Vec<PathBuf>,
    /// The bytes that its workspace has left for it. A run's history has no workspace.
    pub room: Option<u64>,
    place: PathBuf,
    top: PathBuf,
    config: String,
    gate: Option<File>,
}

impl PendingHistory {
    /// Makes the Git folder in `root`, with no objects yet and `more` at the end of its config.
    fn make_git_folder(&self, root: &Folder, more: &str) -> io::Result<Folder> {
        let git = root.make_folder(&self.place)?;
        git.make_folder(Path::new("objects/pack"))?;
        git.make_folder(Path::new("refs"))?;
        git.create(Path::new("config"), 0o644)?
            .write_all([&self.config, more].concat().as_bytes())?;
        Ok(git)
    }

    /// The packer's folder, and each file that it has made with its path in the Git folder.
    fn packed_files(&self) -> io::Result<(Folder, Vec<(PathBuf, PathBuf)>)> {
        let made = Folder::open_own(&self.root)?.folder(Path::new(layout::KEPT_WORK))?;
        let mut moves = Vec::new();
        made.walk(Path::new(""), |entry, path| {
            let name = Path::new(entry.name);
            let is_wanted = path.starts_with("out")
                || path == Path::new("git/index")
                || path == Path::new("git/shallow");
            if entry.is_file() && path.starts_with("git/objects/pack") {
                moves.push((path, Path::new("objects/pack").join(name)));
            } else if entry.is_file() && is_wanted {
                moves.push((path, name.to_owned()));
            }
            Ok(WalkStep::Enter)
        })?;
        Ok((made, moves))
    }

    /// Copies the packed history into the working directory `work` of a run.
    pub fn copy_into(&self, work: &File) -> Result<()> {
        let copy = || -> io::Result<()> {
            let git = self.make_git_folder(&Folder::of_its_owner(work)?, "")?;
            let (made, files) = self.packed_files()?;
            for (from, to) in files {
                let mut original = made.open(&from)?;
                let mut copy = git.create(&to, 0o644)?;
                io::copy(&mut original, &mut copy)?;
                copy.set_modified(original.metadata()?.modified()?)?;
            }
            Ok(())
        };
        copy().at("copy", &self.place)
    }

    /// The left-out files that the packer has found in the history. If there are any, it may not be used.
    pub fn left_out_files(&self) -> Vec<String> {
        let found =
            read_small(&self.root.join(layout::KEPT_WORK).join("committed")).unwrap_or_default();
        let paths: BTreeSet<_> = found
            .split(|byte| *byte == 0)
            .map(|path| path_of(path.trim_ascii_start()))
            .collect();
        let is_there = |path: &&Path| path.file_name().is_some() && exists(&self.top.join(path));
        paths
            .into_iter()
            .filter(is_there)
            .map(|path| path.display().to_string())
            .collect()
    }
}

impl Drop for PendingHistory {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.root);
    }
}

impl Tree {
    /// Whether a command has changed the history that the folder came with.
    pub fn has_new_history(&self) -> bool {
        let mut places = self.start().ancestors().map(|folder| folder.join(GIT));
        let place = places.find(|place| self.baseline.settled.contains_key(&place.join("config")));
        place.is_some_and(|place| self.has_changed_history(&place))
    }

    /// Begins each of `histories` that the tree lacks. An opening replaces those of an earlier
    /// one, unless a command has changed them.
    pub(crate) fn begin_histories(
        &mut self,
        histories: Vec<GitHistory>,
        is_opening: bool,
    ) -> Result<Vec<PendingHistory>> {
        let configs = self
            .baseline
            .settled
            .keys()
            .filter(|path| path.ends_with(".git/config"));
        let earlier: Vec<_> = configs.filter_map(|path| path.parent()).collect();
        for place in earlier.into_iter().filter(|_| is_opening) {
            let is_granted = histories.iter().any(|history| history.place == place);
            let is_unfinished = matches!(self.root.stamp(&place.join(GATE)), Ok(Some(_)));
            if is_unfinished || !self.has_changed_history(place) {
                self.root.remove_all(place).at("remove", place)?;
            } else if !is_granted {
                return Err(Error::new(
                    WorkspaceCode::WorkspaceRefused,
                    "the workspace's Git folder has unsaved work, and that history is left out by now",
                    "Nothing is lost. Open it again, and ask for `history`.",
                ));
            }
        }
        let mut pending = Vec::new();
        for history in histories {
            if self
                .root
                .stamp(&history.place)
                .at("read the metadata of", GIT)?
                .is_none()
            {
                pending.push(self.begin_history(&history).at("copy", &history.own)?);
                self.settle_history(&history.place, &["HEAD", "config", GATE])?;
            }
        }
        Ok(pending)
    }

    fn begin_history(&self, history: &GitHistory) -> io::Result<PendingHistory> {
        let mut pending = history.pending(&self.slot, history.place.clone())?;
        pending.room = Some(self.room_left());
        let git = pending.make_git_folder(&self.root, &format!("[include]\npath = {GATE}\n"))?;
        git.create(Path::new("HEAD"), 0o644)?
            .write_all(b"ref: refs/heads/main\n")?;
        // It is made and opened where no command can reach it.
        let name = format!("{GATE}-{}", random_hex(8));
        nix::unistd::mkfifo(&self.slot.root().join(&name), Mode::S_IRUSR | Mode::S_IWUSR)?;
        let gate = openat(
            &self.root,
            &*name,
            OFlag::O_RDWR | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?;
        fchmod(&gate, Mode::from_bits_truncate(0o444))?;
        self.root
            .rename(Path::new(&name), &history.place.join(GATE))?;
        pending.gate = Some(gate.into());
        Ok(pending)
    }

    /// Moves in what the packer has made, and lets `git` go on.
    pub fn finish_history(&mut self, pending: PendingHistory) -> Result<()> {
        let moved = self.move_history_in(&pending);
        if moved.is_err() {
            self.abandon_history(pending);
            return moved.doing("move the Git history into the workspace");
        }
        let names = [&["HEAD", "packed-refs", "shallow"][..], &OTHER_HEADS].concat();
        self.settle_history(&pending.place, &names)
    }

    /// Takes away a Git folder that will never be filled.
    pub fn abandon_history(&mut self, pending: PendingHistory) {
        let _ = self.root.remove_file(&pending.place.join("HEAD"));
        let _ = self.root.remove_all(&pending.place);
    }

    fn move_history_in(&self, pending: &PendingHistory) -> io::Result<()> {
        let git = self.root.folder(&pending.place)?;
        let (made, moves) = pending.packed_files()?;
        for (from, to) in moves {
            fchmod(made.open(&from)?, Mode::from_bits_truncate(0o644))?;
            made.at(&from, |old_folder, old_name| {
                git.at(&to, |folder, name| {
                    Ok(renameat(old_folder, old_name, folder, name)?)
                })
            })?;
        }
        git.remove_file(Path::new(GATE))
    }

    fn settle_history(&mut self, place: &Path, names: &[&str]) -> Result<()> {
        let paths = names.iter().map(|name| place.join(name));
        let notes = paths.filter_map(|path| {
            let stamp = self.root.stamp(&path).ok()??;
            Some(Note::Settled(path, stamp, None))
        });
        self.baseline.record(notes.collect())
    }

    /// Whether a command has made or changed the Git folder at `place`, as a commit does.
    pub(crate) fn has_changed_history(&self, place: &Path) -> bool {
        let mut has_changed = false;
        let walked = self.root.walk(place, |entry, path| {
            if path == place.join("objects") || path == place.join("index") {
                return Ok(WalkStep::Skip);
            }
            has_changed = !entry.is_folder() && !self.is_settled(&path, &Stamp::from(&entry.stat));
            Ok(if has_changed {
                WalkStep::Stop
            } else {
                WalkStep::Enter
            })
        });
        has_changed || walked.is_err()
    }
}
