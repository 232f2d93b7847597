//! The workspaces of one state folder, open and ended.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use skillhost_model::codes::Code;
use skillhost_model::durable::flush;
use skillhost_model::files::{Locked, create_private, if_found, names_in};
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::protocol::exec::{Tier, layout};
use skillhost_shared::{Digest, Error, HostName, IoContext, Result, SkillName};

use crate::code::WorkspaceCode;
use crate::folder::Folder;
use crate::source::UserSource;

/// The version of a workspace's record, baseline and saves.
const FORMAT: u32 = 1;
/// How long an ended workspace is kept, with its unsaved files and what its saves replaced.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Another process holds a workspace's lock this briefly when it only asks whether it is open.
const PROBE: Duration = Duration::from_millis(200);
/// Longer than a keeper takes to end the processes of a host that died.
const WIND_DOWN: Duration = Duration::from_secs(10);

/// The folder that holds the workspaces.
#[derive(Debug, Clone)]
pub struct WorkspaceStore(PathBuf);

/// The folder of one workspace.
#[derive(Debug, Clone)]
pub struct WorkspaceFolder {
    /// The workspace.
    pub id: WorkspaceId,
    store: WorkspaceStore,
}

/// The right to run commands in a workspace, or to remove it. One process has it at a time.
pub struct WorkspaceLock {
    /// The workspace's folder.
    pub slot: WorkspaceFolder,
    _lock: Locked<File>,
}

/// What is known of a workspace without reading its files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceRecord {
    /// The project that the workspace was opened in.
    pub project: Option<PathBuf>,
    /// The workspace's skills.
    pub skills: Vec<SkillName>,
    /// The digest of the first of them, under which the history lists its saves.
    pub first_digest: Digest,
    /// The workspace's folder, if any, and then its inputs.
    pub sources: Vec<UserSource>,
    /// The Python packages that were asked for.
    pub python: Vec<String>,
    /// The Node packages that were asked for.
    pub node: Vec<String>,
    /// Why the packages that were approved last are not among those, if they are not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_packages: Option<MissingPackages>,
    /// What the workspace's latest opening was granted, for other processes to show. It grants nothing.
    #[serde(default)]
    pub granted: RecordedGrants,
    /// When the workspace was first opened.
    pub opened_at: Timestamp,
    /// How the workspace ended, unless it is open or its host died unnoticed.
    pub ended: Option<WorkspaceEnd>,
}

/// Why a workspace lacks packages that were approved for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MissingPackages {
    /// An installer is at work.
    Installing,
    /// The installation failed.
    Failed(Error),
}

/// Who opened a workspace, and how its commands could reach beyond it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedGrants {
    /// The name that the client gave itself. A person's own workspace has none.
    pub client: Option<String>,
    /// How commands are confined.
    pub sandbox: Option<Tier>,
    /// The host names that commands may reach.
    pub hosts: Vec<HostName>,
    /// The names of the keys.
    pub keys: Vec<String>,
    /// Each forwarded port, with its URL for the person's browser.
    pub ports: Vec<(u16, String)>,
}

/// The end of a workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceEnd {
    /// When the workspace ended. For a host that died, when that was noticed.
    pub at: Timestamp,
    /// Why the workspace ended.
    pub because: String,
    /// How many files are unsaved.
    pub unsaved: u64,
}

impl WorkspaceRecord {
    /// The real path of the workspace's folder, if any.
    pub fn folder(&self) -> Option<&Path> {
        let folder = self.sources.first().filter(|source| !source.is_input);
        folder.map(|folder| folder.path.as_path())
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Writes a JSON file with its format version, whole or not at all, and makes it durable.
pub(crate) fn write_json(path: &Path, content: &impl Serialize) -> Result<()> {
    write_json_unflushed(path, content, File::sync_all)?;
    flush(path.parent().unwrap_or(path))
}

fn write_json_unflushed(
    path: &Path,
    content: &impl Serialize,
    before_it_appears: impl FnOnce(&File) -> std::io::Result<()>,
) -> Result<()> {
    let versioned = Versioned {
        format: FORMAT,
        content,
    };
    let draft = path.with_extension("draft");
    let written = || {
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&versioned)?)?;
        before_it_appears(&file)?;
        fs::rename(&draft, path)
    };
    written()
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .at("write", path)
}

/// Reads what [`write_json`] wrote, if it is there.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct RecordFormat {
        format: u32,
    }
    let Some(bytes) = if_found(fs::read(path)).at("read", path)? else {
        return Ok(None);
    };
    let damaged = |cause: serde_json::Error| {
        Error::new(
            WorkspaceCode::WorkspaceDamaged,
            format!("{} is damaged: {cause}", path.display()),
            "The workspace's files are in the folder `root` of that workspace. Copy out what you need.",
        )
    };
    let RecordFormat { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if format > FORMAT {
        return Err(Error::new(
            Code::FormatTooNew,
            format!(
                "{} has format {format}, and this skillhost reads up to {FORMAT}",
                path.display()
            ),
            "Upgrade skillhost.",
        ));
    }
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

/// Repeats `attempt` until a value comes back or `timeout` has passed.
pub(crate) fn retry<T>(
    timeout: Duration,
    attempt: impl Fn() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let deadline = Instant::now() + timeout;
    loop {
        match attempt()? {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(5)),
            found => return Ok(found),
        }
    }
}

/// The lock on the file or folder at `path`, unless somebody has it.
pub(crate) fn try_lock(path: &Path) -> Result<Option<Locked<File>>> {
    File::open(path)
        .and_then(Locked::try_exclusive)
        .at("lock", path)
}

impl WorkspaceStore {
    /// The workspaces of the state folder `state`.
    pub fn of(state: &Path) -> Self {
        Self(state.join("workspaces"))
    }

    /// Where the workspace `id` is, if it exists.
    pub fn slot(&self, id: &WorkspaceId) -> WorkspaceFolder {
        WorkspaceFolder {
            id: id.clone(),
            store: self.clone(),
        }
    }

    /// Makes the folder of a new workspace. Until it has a record, it is swept once unclaimed.
    pub fn create(&self) -> Result<WorkspaceLock> {
        create_private(&self.0).at("create", &self.0)?;
        // A sandbox is given real paths.
        let real = Self(self.0.canonicalize().at("resolve", &self.0)?);
        let slot = real.slot(&WorkspaceId::random());
        create_private(&slot.path()).at("create", slot.path())?;
        slot.claim()
    }

    /// Every workspace's folder.
    pub fn slots(&self) -> Result<Vec<WorkspaceFolder>> {
        let ids = names_in(&self.0)?.into_iter().flat_map(|name| name.parse());
        Ok(ids.map(|id| self.slot(&id)).collect())
    }

    /// The folder of the journals of saves that are under way.
    pub(crate) fn journals(&self) -> PathBuf {
        self.0.join("journals")
    }
}

impl WorkspaceFolder {
    fn path(&self) -> PathBuf {
        self.store.0.join(self.id.as_str())
    }

    /// The root of the workspace's sandbox.
    pub fn root(&self) -> PathBuf {
        self.path().join("root")
    }

    /// The folder for the environments of its packages, which its sandbox can read.
    pub fn packages(&self) -> PathBuf {
        self.path().join("packages")
    }

    pub(crate) fn baseline(&self) -> PathBuf {
        self.path().join("baseline")
    }

    /// The folder for what is of no use once the workspace has ended.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.path().join("scratch")
    }

    pub(crate) fn saves(&self) -> PathBuf {
        self.path().join("saves")
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.store.journals().join(format!("{}.json", self.id))
    }

    fn record_path(&self) -> PathBuf {
        self.path().join("record.json")
    }

    /// The workspace's record, unless the workspace does not exist or was never filled.
    pub fn record(&self) -> Result<Option<WorkspaceRecord>> {
        read_json(&self.record_path())
    }

    fn stop_request(&self) -> PathBuf {
        self.path().join("stop")
    }

    /// Asks the process that has the workspace open to end it. The next claim drops the request.
    pub fn request_stop(&self) -> Result<()> {
        fs::write(self.stop_request(), "").at("write", self.stop_request())
    }

    /// Whether [`Self::request_stop`] was called since the workspace was claimed.
    pub fn is_stop_requested(&self) -> bool {
        self.stop_request().exists()
    }

    /// Whether some process has it open.
    pub fn is_open(&self) -> Result<bool> {
        Ok(try_lock(&self.path())?.is_none())
    }

    /// When an ended workspace is removed: seven days after its end, or after a later save.
    pub fn kept_until(&self, record: &WorkspaceRecord) -> Option<Timestamp> {
        let last_save = crate::save::last_save(self).unwrap_or(Timestamp::MIN);
        Some(record.ended.as_ref()?.at.max(last_save) + KEPT_FOR)
    }

    /// The time since the workspace's folder last changed.
    pub fn age(&self) -> Option<Duration> {
        self.path().metadata().ok()?.modified().ok()?.elapsed().ok()
    }

    /// Locks the workspace, unless some process has it open. No command of an earlier opening runs
    /// then.
    pub fn try_claim(&self) -> Result<Option<WorkspaceLock>> {
        let Some(lock) = try_lock(&self.path())? else {
            return Ok(None);
        };
        // A command may have taken the root's mode away.
        let has_root = fs::set_permissions(self.root(), fs::Permissions::from_mode(0o755)).is_ok();
        if has_root && retry(WIND_DOWN, || try_lock(&self.root()))?.is_none() {
            return Ok(None);
        }
        if_found(fs::remove_file(self.stop_request())).at("remove", self.stop_request())?;
        let store = WorkspaceStore(self.store.0.canonicalize().at("resolve", &self.store.0)?);
        Ok(Some(WorkspaceLock {
            slot: store.slot(&self.id),
            _lock: lock,
        }))
    }

    /// Like [`Self::try_claim`], but fails if some process has it open.
    pub fn claim(&self) -> Result<WorkspaceLock> {
        retry(PROBE, || self.try_claim())?.ok_or_else(|| {
            Error::new(
                Code::Busy,
                format!("{} is open in another skillhost process or task", self.id),
                "Close it there, or end that agent or shell, and try again.",
            )
        })
    }
}

impl WorkspaceLock {
    /// Replaces the workspace's record.
    pub fn write(&self, record: &WorkspaceRecord) -> Result<()> {
        let path = self.slot.record_path();
        match path.exists() {
            true => write_json(&path, record),
            // The copy is not flushed either, and waiting would mean waiting for all of it.
            false => write_json_unflushed(&path, record, |_| Ok(())),
        }
    }

    /// Removes what only an open workspace needs.
    pub fn remove_scratch(&self) -> Result<()> {
        remove(&self.slot.scratch())
    }

    /// Removes the workspace's copy of the files, and its packages. The record and the saves stay.
    pub fn remove_files(&self) -> Result<()> {
        // With its baseline, a missing file would read as deleted. So the baseline goes first, and
        // the tree is moved away in one step, which a reader can notice.
        let slot = &self.slot;
        self.remove_tmp_link();
        remove(&slot.baseline())?;
        create_private(&slot.scratch()).at("create", slot.scratch())?;
        for (path, name) in [(slot.root(), "root"), (slot.packages(), "packages")] {
            remove(&slot.scratch().join(name))?;
            if_found(fs::rename(&path, slot.scratch().join(name))).at("remove", &path)?;
        }
        self.remove_scratch()
    }

    /// Removes the whole workspace.
    pub fn remove(self) -> Result<()> {
        crate::save::recover_one(&self.slot)?;
        self.remove_tmp_link();
        remove(&self.slot.record_path()).and_then(|()| remove(&self.slot.path()))
    }

    /// Removes the short link to the workspace's `tmp`, which a keeper leaves behind if it is killed.
    fn remove_tmp_link(&self) {
        let Ok(root) = self.slot.root().canonicalize() else {
            return;
        };
        let tmp = root.join(layout::TMP);
        let link = layout::tmp_link(&tmp);
        if fs::read_link(&link).is_ok_and(|target| target == tmp) {
            let _ = fs::remove_file(link);
        }
    }
}

pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = crate::folder::split(path)
        .and_then(|(folder, name)| Folder::open_own(folder)?.remove_all(name.as_ref()));
    if_found(removed).map(drop).at("remove", path)
}
