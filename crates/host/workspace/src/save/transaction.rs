//! Changes several of the user's files, all or none, whenever the process or the machine stops.
//!
//! 1. `Staging`: each new version is written under a temporary name beside its target.
//! 2. `Moving`: each takes its target's place, and what was there takes a temporary name.
//! 3. `Done`: what was displaced is removed.
//!
//! A journal in skillhost's state says which of these is under way. Until `Done`, renames alone
//! bring everything back, so that is what a failure does, and what the next command does after a
//! crash. It needs no free space.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{RenameFlags, renameat, renameat_with};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use skillhost_model::codes::Code;
use skillhost_model::durable::flush;
use skillhost_model::files::{Locked, create_private, if_found, names_in};
use skillhost_model::ids::random_hex;
use skillhost_model::parallel::{in_parallel, map_in_parallel};
use skillhost_shared::{Digest, Error, IoContext, Result};

use super::{FileVersion, SaveStep, bytes_of};
use crate::compare::digest_of;
use crate::folder::{Folder, if_there};
use crate::store::{
    WorkspaceFolder, WorkspaceStore, read_json, remove, retry, try_lock, write_json,
};

/// Flushes that wait side by side share the disk's commits.
const THREADS: usize = 8;
const OTHER_SAVE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    Staging,
    Moving,
    Done,
}

/// What becomes of the folder that has the versions' bytes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum Cleanup {
    /// The transaction's folder becomes the workspace's newest save.
    KeepForUndo,
    /// The transaction's folder is removed: it is an export's, or its save has been undone.
    Discard,
}

#[derive(Debug, Serialize, Deserialize)]
struct Journal {
    phase: Phase,
    /// Makes the temporary names unique.
    token: String,
    steps: Vec<SaveStep>,
    /// The inode of each staged file, which tells it from a displaced one.
    staged: Vec<Option<u64>>,
    /// Parents first.
    made_folders: Vec<PathBuf>,
    /// Folders to remove at the end, if they are empty then.
    emptied: BTreeSet<PathBuf>,
    /// The name of the folder with the bytes, among the workspace's saves.
    bytes: PathBuf,
    ending: Cleanup,
}

/// One save or undo, with the lock that keeps a workspace to one at a time.
pub(super) struct Transaction {
    slot: WorkspaceFolder,
    machine: Folder,
    journal: Journal,
    _lock: Locked<File>,
}

pub(super) fn changed_meanwhile(path: &Path) -> Error {
    Error::new(
        Code::PlanChanged,
        format!("{} has changed since the card was made", path.display()),
        "Nothing was written. Ask again, to see what would happen now.",
    )
}

/// Takes back, or finishes, each save whose process has died.
pub fn recover(store: &WorkspaceStore) -> Result<()> {
    let names = names_in(&store.journals())?;
    let ids = names
        .iter()
        .filter_map(|name| name.strip_suffix(".json")?.parse().ok());
    ids.map(|id| recover_one(&store.slot(&id)))
        .fold(Ok(()), Result::and)
}

pub(crate) fn recover_one(slot: &WorkspaceFolder) -> Result<()> {
    if !slot.journal().exists() {
        return Ok(());
    }
    create_private(&slot.saves()).at("create", slot.saves())?;
    try_lock(&slot.saves())?.map_or(Ok(()), |lock| recover_under(slot, lock).map(drop))
}

fn recover_under(slot: &WorkspaceFolder, lock: Locked<File>) -> Result<Locked<File>> {
    let Some(journal) = read_json::<Journal>(&slot.journal())? else {
        return Ok(lock);
    };
    let transaction = Transaction {
        slot: slot.clone(),
        machine: Folder::machine().at("open", "/")?,
        journal,
        _lock: lock,
    };
    match transaction.journal.phase {
        Phase::Done => transaction.finish()?,
        _ => transaction.roll_back()?,
    }
    Ok(transaction._lock)
}

impl Transaction {
    /// Takes the lock, and finds the folders that `steps` need.
    pub fn prepare(
        slot: &WorkspaceFolder,
        steps: Vec<SaveStep>,
        emptied: BTreeSet<PathBuf>,
    ) -> Result<Self> {
        let lock = retry(OTHER_SAVE, || try_lock(&slot.saves()))?.ok_or_else(|| {
            let message = format!("{} is being saved by another call", slot.id);
            Error::new(Code::Busy, message, "Ask again when that has ended.")
        })?;
        let lock = recover_under(slot, lock)?;
        let machine = Folder::machine().at("open", "/")?;
        let mut made_folders = BTreeSet::new();
        let parents: BTreeSet<_> = steps.iter().filter_map(|step| step.path.parent()).collect();
        for folder in parents.into_iter().flat_map(Path::ancestors) {
            if folder.file_name().is_some() && machine.stamp(folder).at("open", folder)?.is_none() {
                made_folders.insert(folder.to_owned());
            }
        }
        let journal = Journal {
            phase: Phase::Staging,
            token: random_hex(6),
            staged: Vec::new(),
            made_folders: made_folders.into_iter().collect(),
            bytes: PathBuf::new(),
            ending: Cleanup::Discard,
            steps,
            emptied,
        };
        Ok(Self {
            slot: slot.clone(),
            machine,
            journal,
            _lock: lock,
        })
    }

    pub fn made_folders(&self) -> &[PathBuf] {
        &self.journal.made_folders
    }

    /// Does every step or none. `bytes` is the folder, among the saves, that has each version.
    pub fn run(mut self, bytes: &Path, ending: Cleanup) -> Result<()> {
        self.journal.bytes = bytes.file_name().unwrap_or_default().into();
        self.journal.ending = ending;
        let journals = self.slot.journal().with_file_name("");
        create_private(&journals).at("create", &journals)?;
        self.enter(Phase::Staging)?;
        if let Err(cause) = self.stage_and_move(bytes) {
            return Err(match self.roll_back() {
                Ok(()) if cause.is(Code::PlanChanged) => cause,
                Ok(()) => cause
                    .clone()
                    .with_hint(format!("Nothing was written. {}", cause.hint())),
                Err(stuck) => cause.with_hint(format!(
                    "Some files are not back as they were yet ({stuck}). \
                     Fix that, and the next skillhost command puts them back."
                )),
            });
        }
        // Every file is in its place, and the next command finishes what is left.
        if let Err(cause) = self.finish() {
            tracing::warn!("a save's temporary files are not all removed yet: {cause}");
        }
        Ok(())
    }

    fn enter(&mut self, phase: Phase) -> Result<()> {
        let before = std::mem::replace(&mut self.journal.phase, phase);
        write_json(&self.slot.journal(), &self.journal).inspect_err(|_| self.journal.phase = before)
    }

    fn stage_and_move(&mut self, bytes: &Path) -> Result<()> {
        for folder in &self.journal.made_folders {
            let made = self.machine.at(folder, |parent, name| {
                as_its_owner(parent)?.make_folder(name.as_ref())
            });
            made.at("create", folder)?;
        }
        let numbered: Vec<_> = self.journal.steps.iter().enumerate().collect();
        let staged = map_in_parallel(&numbered, THREADS, |(at, step)| {
            if let Some(before) = &step.before {
                flush(&bytes_of(bytes, before))?;
            }
            let stage = |after| self.stage(*at, after, bytes).at("write", &step.path);
            step.after.as_ref().map(stage).transpose()
        });
        self.journal.staged = staged?;
        flush(bytes).and_then(|()| self.flush_folders())?;
        self.enter(Phase::Moving)?;
        for (at, step) in self.journal.steps.iter().enumerate() {
            match self.machine.at(&step.path, |folder, name| {
                self.move_in(at, folder, name.as_ref())
            }) {
                Ok(true) => {}
                Err(cause)
                    if cause.kind() != io::ErrorKind::AlreadyExists
                        && cause.kind() != io::ErrorKind::NotFound =>
                {
                    return Err(cause).at("write", &step.path);
                }
                _ => return Err(changed_meanwhile(&step.path)),
            }
        }
        self.flush_folders()?;
        self.enter(Phase::Done)
    }

    /// The two temporary names of a step: the staged file's, and the one for what it displaces
    /// where two files cannot be swapped.
    fn temporary(&self, at: usize) -> [PathBuf; 2] {
        ["new", "old"].map(|kind| format!(".skillhost-{}-{at}.{kind}", self.journal.token).into())
    }

    /// Writes a new version beside its target, and gives its inode.
    fn stage(&self, at: usize, after: &FileVersion, bytes: &Path) -> io::Result<u64> {
        let [new, _] = self.temporary(at);
        self.machine
            .at(&self.journal.steps[at].path, |folder, name| {
                let file = as_its_owner(folder)?.create(&new, 0o600)?;
                let (digest, _) = Digest::of_copy(File::open(bytes_of(bytes, after))?, &file)?;
                if digest != after.digest {
                    return Err(io::Error::other("skillhost's copy of it is damaged"));
                }
                if let Ok(old) =
                    nix::sys::stat::fstatat(folder, name, nix::fcntl::AtFlags::AT_SYMLINK_NOFOLLOW)
                {
                    // Only root can keep another user's ownership, and anyone else at most the group.
                    let _ = fchown(&file, Some(old.st_uid), Some(old.st_gid))
                        .or_else(|_| fchown(&file, None, Some(old.st_gid)));
                }
                file.set_permissions(Permissions::from_mode(after.permissions))?;
                file.sync_all()?;
                Ok(skillhost_shared::Stamp::of(&file)?.inode)
            })
    }

    /// False if what was there is not what the card showed. That is checked once it has been
    /// moved aside, so that no edit can slip in between the check and the move.
    fn move_in(&self, at: usize, folder: &Folder, name: &Path) -> io::Result<bool> {
        let step = &self.journal.steps[at];
        let [new, old] = self.temporary(at);
        let Some(before) = step.before else {
            return rename_to_free_name(folder, &new, name).map(|()| true);
        };
        if folder.stamp(name)?.is_none_or(|found| !found.is_file()) {
            return Ok(false);
        }
        let is_swapped = step.after.is_some()
            && renameat_with(folder, &new, folder, name, RenameFlags::EXCHANGE).is_ok();
        if !is_swapped {
            renameat(folder, name, folder, &old)?;
            if step.after.is_some() {
                rename_to_free_name(folder, &new, name)?;
            }
        }
        let displaced = if is_swapped { new } else { old };
        let permissions = folder.stamp(&displaced)?.map(|found| found.permissions());
        Ok(permissions == Some(before.permissions)
            && digest_of(folder, &displaced).ok() == Some(before.digest))
    }

    fn flush_folders(&self) -> Result<()> {
        let paths = self.journal.steps.iter().map(|step| &step.path);
        let folders = paths
            .chain(&self.journal.made_folders)
            .filter_map(|path| path.parent());
        let folders = Vec::from_iter(folders.collect::<BTreeSet<_>>());
        in_parallel(&folders, THREADS, |path| {
            let folder = if_there(self.machine.folder(path)).at("open", path)?;
            folder.map_or(Ok(()), |folder| folder.flush().at("flush", path))
        })
    }

    fn roll_back(&self) -> Result<()> {
        let steps = self.journal.steps.iter().enumerate();
        let taken_back = steps.map(|(at, step)| {
            let undone = self.machine.at(&step.path, |folder, name| {
                self.take_back(at, folder, name.as_ref())
            });
            if_there(undone).map(drop).at("restore", &step.path)
        });
        taken_back.fold(Ok(()), Result::and)?;
        for folder in self.journal.made_folders.iter().rev() {
            self.machine.remove_if_empty(folder);
        }
        self.flush_folders()?;
        if matches!(self.journal.ending, Cleanup::KeepForUndo) {
            remove(&self.slot.saves().join(&self.journal.bytes))?;
        }
        remove(&self.slot.journal())
    }

    /// Puts one target back as it was, from whatever point its step had reached. What the user
    /// has written there since stays.
    fn take_back(&self, at: usize, folder: &Folder, name: &Path) -> io::Result<()> {
        let [new, old] = self.temporary(at);
        if self.journal.phase == Phase::Staging {
            return folder.remove_file(&new);
        }
        let staged = self.journal.staged[at];
        let inode = |path: &Path| {
            folder
                .stamp(path)
                .map(|found| found.map(|found| found.inode))
        };
        let is_ours = |path: &Path| {
            let after = self.journal.steps[at].after.map(|after| after.digest);
            let has_our_bytes = || digest_of(folder, path).ok() == after;
            inode(path).map(|found| staged.is_some() && found == staged && has_our_bytes())
        };
        if is_ours(&new)? {
            folder.remove_file(&new)?;
        }
        let mut displaced = None;
        for path in [&new, &old] {
            displaced = inode(path)?.map(|_| path).or(displaced);
        }
        match (displaced, is_ours(name)?) {
            (None, true) => folder.remove_file(name),
            (None, false) => Ok(()),
            (Some(displaced), true) => folder.rename(displaced, name),
            (Some(displaced), false) => {
                rename_to_free_name(folder, displaced, name).or_else(|_| {
                    let aside =
                        format!("{}.before-skillhost-{}", name.display(), self.journal.token);
                    folder.rename(displaced, aside.as_ref())
                })
            }
        }
    }

    fn finish(&self) -> Result<()> {
        for (at, step) in self.journal.steps.iter().enumerate() {
            for name in self.temporary(at).iter().filter(|_| step.before.is_some()) {
                let path = step.path.with_file_name(name);
                self.machine.remove_file(&path).at("remove", &path)?;
            }
        }
        for folder in self.journal.emptied.iter().rev() {
            self.machine.remove_if_empty(folder);
        }
        let saves = self.slot.saves();
        let bytes = saves.join(&self.journal.bytes);
        match self.journal.ending {
            Cleanup::Discard => {
                remove(&bytes.join(super::MANIFEST)).and_then(|()| remove(&bytes))?
            }
            Cleanup::KeepForUndo => {
                let number = super::undo::numbers(&self.slot)?
                    .last()
                    .map_or(1, |last| last + 1);
                if_found(fs::rename(&bytes, saves.join(number.to_string()))).at("keep", &bytes)?;
            }
        }
        flush(&saves).and_then(|()| remove(&self.slot.journal()))
    }
}

/// `folder`, in which root makes files for the folder's owner.
fn as_its_owner(folder: &Folder) -> io::Result<Folder> {
    let mut same = folder.folder(Path::new(""))?;
    if nix::unistd::geteuid().is_root() {
        same.make_files_for(folder.owner()?);
    }
    Ok(same)
}

/// Renames `from`, unless something has the name `to`.
fn rename_to_free_name(folder: &Folder, from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(folder, from, folder, to, RenameFlags::NOREPLACE) {
        // Network and FUSE file systems lack the flag.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match folder.stamp(to)? {
            None => Ok(renameat(folder, from, folder, to)?),
            Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
        },
        renamed => Ok(renamed?),
    }
}
