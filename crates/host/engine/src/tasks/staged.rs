//! Packages in flight or staged: how many, whose, and for how long.

use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_model::codes::Code;
use skillhost_model::ids::{ArtifactId, TaskId};
use skillhost_model::settings::Limits;
use skillhost_shared::{Error, Result};
use skillhost_sources::source::Fetched;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Task, Tasks};

/// The right to hold one package. It is taken before the download starts.
pub struct PackageSlot {
    _permit: OwnedSemaphorePermit,
}

/// A package that has arrived. It lives while anything holds it, as a pending approval does.
pub struct Artifact {
    /// The id by which later calls name it.
    pub id: ArtifactId,
    pub(crate) package: Fetched,
    _slot: PackageSlot,
}

impl Artifact {
    /// `package` under a new id, holding `slot`.
    pub fn new(package: Fetched, slot: PackageSlot) -> Arc<Self> {
        Arc::new(Self {
            id: ArtifactId::random(),
            package,
            _slot: slot,
        })
    }
}

struct StagedPackage {
    artifact: Arc<Artifact>,
    owner: TaskId,
    expires: Instant,
}

impl StagedPackage {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.artifact) == 1
    }
}

pub(super) struct StagedPackages {
    /// Oldest first.
    entries: Vec<StagedPackage>,
    slots: Arc<Semaphore>,
    limit: u64,
    life: Duration,
}

impl StagedPackages {
    pub fn new(limits: &Limits) -> Self {
        let slots = Arc::new(Semaphore::new(limits.staged_packages as usize));
        Self {
            entries: Vec::new(),
            slots,
            limit: limits.staged_packages,
            life: Duration::from_secs(limits.staged_seconds),
        }
    }

    pub(crate) fn drop_expired(&mut self) {
        let now = Instant::now();
        self.entries
            .retain(|entry| entry.expires > now || !entry.is_idle());
    }

    pub(crate) fn drop_owned_by(&mut self, task: &TaskId) {
        self.entries.retain(|entry| entry.owner != *task);
    }
}

impl Tasks {
    pub(super) fn reserve(&mut self, task: &TaskId) -> Result<PackageSlot> {
        let staged = &mut self.staged;
        let limit = staged.limit;
        staged.drop_expired();
        if staged.slots.available_permits() == 0
            && let Some(oldest) = staged
                .entries
                .iter()
                .position(|entry| entry.owner == *task && entry.is_idle())
        {
            staged.entries.remove(oldest);
        }
        staged
            .slots
            .clone()
            .try_acquire_owned()
            .map(|permit| PackageSlot { _permit: permit })
            .map_err(|_| {
                Error::new(
                    Code::Busy,
                    format!("{limit} packages are already staged (`limits.staged_packages`)"),
                    "End a finished task, or wait until a download or approval ends.",
                )
            })
    }

    pub(super) fn stage(&mut self, task: &Task, artifact: Arc<Artifact>) {
        if !task.ended.is_cancelled() {
            let expires = Instant::now() + self.staged.life;
            self.staged.entries.push(StagedPackage {
                artifact,
                owner: task.id.clone(),
                expires,
            });
        }
    }

    /// Another task's package gets the same answer as one that never existed.
    pub(super) fn artifact(&mut self, task: &TaskId, id: &ArtifactId) -> Result<Arc<Artifact>> {
        self.staged.drop_expired();
        let usable = |entry: &&StagedPackage| {
            entry.artifact.id == *id && self.lineage(task).any(|above| *above == entry.owner)
        };
        self.staged
            .entries
            .iter()
            .find(usable)
            .map(|entry| entry.artifact.clone())
            .ok_or_else(|| {
                Error::new(
                    Code::ArtifactUnknown,
                    format!("{id} has expired or belongs to another task"),
                    "Download the package again in this task.",
                )
            })
    }
}
