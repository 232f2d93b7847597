//! Where new versions are written before a commit, and old ones are deleted after it.

use std::fs::File;
use std::path::PathBuf;

use skillhost_model::files::Locked;
use skillhost_model::ids::{SkillId, VersionId, random_hex};
use skillhost_shared::{IoContext, Result, SkillName};
use skillhost_store::registry::{Change, Managed, Registry, folder_name, open_lock};

use super::Permitted;
use crate::actors::{Handle, PendingReply, RegistryMessage};
use crate::call::Call;
use crate::staging::{STAGING, clear};

/// A folder of this process's own under `staging`. If the process is killed, the next start clears it.
pub struct Batch<'a> {
    registry: &'a Handle<Registry>,
    path: PathBuf,
    cleared: bool,
    /// Keeps any sweep away while this host is writing.
    _in_use: Locked<File>,
}

/// The note, which may still be being written, by which a change is undone or finished after a crash.
#[must_use]
pub struct Declared(PendingReply<()>);

/// Changes whose new folders are in the store, but not in its database.
#[must_use]
pub struct MovedIn(Vec<Change>);

impl<'a> Batch<'a> {
    /// An empty batch.
    pub(crate) fn begin(call: &'a Call) -> Result<Self> {
        let registry = call.registry();
        let places = call.places();
        let in_use =
            Locked::shared(open_lock(places, STAGING)?).doing("lock the staging folder")?;
        let path = places.folder(STAGING)?.join(random_hex(8));
        std::fs::create_dir(&path).at("create", &path)?;
        Ok(Self {
            registry,
            path,
            cleared: false,
            _in_use: in_use,
        })
    }

    /// Where the folder of a new version is to be written.
    pub(crate) fn slot(&self, name: &SkillName, version: &VersionId) -> PathBuf {
        self.path.join(folder_name(name, version))
    }

    /// Makes `changes`, whose new folders are durable, ready for their commit.
    pub(crate) fn stage(self, changes: Vec<Change>) -> Result<(Self, MovedIn)> {
        let skills = changes
            .iter()
            .map(|change| change.skill().clone())
            .collect();
        let declared = self.declare_folders(
            skills,
            changes.iter().filter_map(Change::incoming).collect(),
        );
        let moved = self.move_in(declared, changes)?;
        Ok((self, moved))
    }

    /// Makes `changes`, whose folders are in the store already, ready for their commit.
    pub(crate) fn in_place(self, changes: Vec<Change>) -> (Self, MovedIn) {
        (self, MovedIn(changes))
    }

    /// The first step of [`Self::stage`], for skills that get these versions. It goes on while they are written.
    pub(crate) fn declare(&self, skills: &[Managed]) -> Declared {
        let incoming = skills
            .iter()
            .map(|skill| folder_name(&skill.key.name, &skill.version.id))
            .collect();
        self.declare_folders(
            skills.iter().map(|skill| skill.id.clone()).collect(),
            incoming,
        )
    }

    fn declare_folders(&self, skills: Vec<SkillId>, incoming: Vec<String>) -> Declared {
        let (reply, declared) = self.registry.reply_channel();
        self.registry.send(RegistryMessage::Declare(
            self.path.clone(),
            skills,
            incoming,
            reply,
        ));
        Declared(declared)
    }

    /// The second step, for which the folders need not be durable yet.
    pub(crate) fn move_in(&self, declared: Declared, changes: Vec<Change>) -> Result<MovedIn> {
        declared.0.wait()?;
        self.registry
            .call(|reply| RegistryMessage::MoveIn(self.path.clone(), changes, reply))
            .map(MovedIn)
    }

    /// The commit, which only a permit reaches. A warning comes back if an old version could not be deleted.
    pub(super) fn commit(mut self, MovedIn(changes): MovedIn) -> Result<Option<String>> {
        self.registry
            .call(|reply| RegistryMessage::Commit(Permitted(()), changes, reply))?;
        self.cleared = true;
        let leftover = clear(self.registry, self.path.clone()).err();
        Ok(leftover.map(|cause| {
            format!("An old version is still on the disk, and the next start tries again to delete it: {cause}")
        }))
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if !self.cleared
            && let Err(cause) = clear(self.registry, self.path.clone())
        {
            tracing::warn!("an unfinished change is left for the next start to clear: {cause}");
        }
    }
}
