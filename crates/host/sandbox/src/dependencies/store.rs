//! The one store of packages, for all skills and workspaces. Only the host writes to it.
//!
//! ```text
//! packages/stored/SOURCE/KEY/files      one package, as it came from one index for one interpreter
//! packages/environments/DIGEST/files    hard links to a set of packages, which a sandbox reads
//! packages/requests/DIGEST              the environment that a request last resolved to
//! ```
//!
//! A package or an environment counts once its `record.json` exists, which is written after its files are flushed.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillhost_model::files::{Locked, create_private, if_found, names_in, remove_tree};
use skillhost_model::locks::require_running_holder;
use skillhost_shared::{Digest, Error, IoContext, Result};

use super::environment::Package;
use super::files::{disk_bytes, is_intact, is_linked, link_tree};
use super::plan::{DependencyPlan, Installer};
use crate::interpreter::{Runtime, python_minor};

pub const FILES: &str = "files";
pub const RECORD: &str = "record.json";
/// How long a workspace's request gets the same versions without asking the index.
const RESOLVED_FOR: Duration = Duration::from_secs(24 * 3600);
/// How long an environment that nothing uses is kept.
pub const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// The folder that holds every package.
#[derive(Debug, Clone)]
pub struct PackageStore(PathBuf);

/// The record of a stored package, or of an environment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The number of files, bytecode aside.
    pub files: u64,
    /// An environment's packages.
    pub packages: Vec<Package>,
    /// The packages' folders, relative to the store.
    pub folders: Vec<PathBuf>,
}

/// An environment of the store, which is not collected while this value lasts.
#[derive(Debug)]
pub struct SharedEnvironment {
    pub(super) folder: PathBuf,
    pub(super) record: Record,
    lease: File,
}

/// What a collection removed.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Collected {
    /// The number of packages.
    pub packages: u64,
    /// The disk space of the packages.
    pub bytes: u64,
}

impl SharedEnvironment {
    pub(super) fn lease(folder: PathBuf, record: Record) -> Result<Self> {
        let lease = File::open(&folder).at("open", &folder)?;
        lease.lock_shared().at("lock", &folder)?;
        Ok(Self {
            folder,
            record,
            lease,
        })
    }

    /// The environment in `folder`, unless it is missing, unfinished or damaged.
    pub(super) fn open(folder: PathBuf) -> Option<Self> {
        let mut found = Self::lease(folder, Record::default()).ok()?;
        found.record = read_json(&found.folder.join(RECORD))?;
        is_intact(&found.path(), found.record.files).then_some(found)
    }

    /// The real path of the folder that a sandbox reads.
    pub fn path(&self) -> PathBuf {
        self.folder.join(FILES)
    }

    /// Every package in the environment.
    pub fn packages(&self) -> &[Package] {
        &self.record.packages
    }

    /// A name that only this set of packages has.
    pub fn name(&self) -> &std::ffi::OsStr {
        self.folder.file_name().unwrap_or_default()
    }

    /// Gives `folder` a hard link to each file that it lacks.
    pub fn link_into(&self, folder: &Path) -> Result<()> {
        link_tree(&self.path(), folder)
            .map(drop)
            .at("link packages into", folder)
    }
}

impl Drop for SharedEnvironment {
    fn drop(&mut self) {
        // The folder's date is that of its last use.
        let _ = self.lease.set_modified(SystemTime::now());
        let _ = self.lease.unlock();
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn age(path: &Path) -> Option<Duration> {
    let modified = path.metadata().ok()?.modified().ok()?;
    Some(modified.elapsed().unwrap_or_default())
}

impl PackageStore {
    /// The store in the state folder whose real path is `state`.
    pub fn of(state: &Path) -> Self {
        Self(state.join("packages"))
    }

    /// Whether a package has ever been installed.
    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub(super) fn join(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.0.join(relative)
    }

    /// The folder of what `installer` fetches, relative to the store. Two indexes never share a package.
    pub(super) fn source(installer: &Installer) -> PathBuf {
        let interpreter = &installer.interpreter;
        // A Python package's programs name their interpreter, and its binaries fit one minor version.
        let platform = match (interpreter.name, python_minor(&interpreter.path)) {
            (Runtime::Python, Some(minor)) => json!([interpreter.path, minor]),
            (Runtime::Python, None) => json!([interpreter.path, interpreter.sha256]),
            _ => json!(interpreter.name),
        };
        let source = Digest::of(json!([installer.index, platform]).to_string());
        Path::new("stored").join(format!("{}-{}", interpreter.name, source.short()))
    }

    pub(super) fn environment(&self, name: Digest) -> PathBuf {
        self.join("environments").join(name.to_string())
    }

    pub(super) fn request(&self, installer: &Installer) -> PathBuf {
        let request = json!([Self::source(installer), installer.packages]);
        self.join("requests")
            .join(Digest::of(request.to_string()).to_string())
    }

    /// The environment that the same request resolved to within the last day.
    pub(super) fn resolved(&self, installer: &Installer) -> Option<SharedEnvironment> {
        let request = self.request(installer);
        age(&request).filter(|age| *age < RESOLVED_FOR)?;
        SharedEnvironment::open(self.environment(read_json(&request)?))
    }

    /// An environment for each installer of `plan`, if none has to run.
    pub fn find(&self, plan: &DependencyPlan) -> Option<Vec<SharedEnvironment>> {
        let installers = plan.installers.iter();
        installers.map(|one| self.resolved(one)).collect()
    }

    /// Waits for the lock file `name`, for as long as `keep_waiting` says to.
    pub(super) fn lock(&self, name: &str, keep_waiting: &dyn Fn() -> bool) -> Result<Locked<File>> {
        let path = self.join(name);
        create_private(&self.0).at("create", &self.0)?;
        let file = File::create(&path).at("create", &path)?;
        while let Err(failure) = file.try_lock() {
            match failure {
                TryLockError::Error(cause) => return Err(cause).at("lock", &path),
                TryLockError::WouldBlock if !keep_waiting() => return Err(Error::cancelled()),
                TryLockError::WouldBlock => require_running_holder(&file).at("lock", &path)?,
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        Locked::exclusive(file).at("lock", &path)
    }

    /// The right to add packages and to remove them.
    pub(super) fn lock_for_writing(&self, keep_waiting: &dyn Fn() -> bool) -> Result<Locked<File>> {
        self.lock("install.lock", keep_waiting)
    }

    /// Removes every package that no skill and no open workspace has.
    pub fn prune(&self, keep_waiting: &dyn Fn() -> bool) -> Result<Collected> {
        let lock = self.lock_for_writing(keep_waiting)?;
        self.collect(&lock, Duration::ZERO)
    }

    /// Removes what has not been used for a week, unless packages are being installed.
    pub fn collect_expired(&self) -> Result<Collected> {
        self.collect(&self.lock_for_writing(&|| false)?, KEPT_FOR)
    }

    pub(super) fn collect(&self, _writing: &Locked<File>, kept_for: Duration) -> Result<Collected> {
        remove_tree(&self.draft())?;
        for request in self.entries("requests")? {
            if age(&request).is_some_and(|age| age >= RESOLVED_FOR) {
                fs::remove_file(&request).at("remove", &request)?;
            }
        }
        let mut needed = std::collections::HashSet::new();
        for folder in self.entries("environments")? {
            let unused = File::open(&folder).and_then(Locked::try_exclusive);
            let unused = unused.at("lock", &folder)?;
            if unused.is_some() && age(&folder).is_some_and(|age| age >= kept_for) {
                remove_recorded(&folder)?;
            } else if let Some(record) = read_json::<Record>(&folder.join(RECORD)) {
                needed.extend(record.folders.iter().map(|package| self.join(package)));
            }
        }
        let mut collected = Collected::default();
        for source in self.entries("stored")? {
            for package in self.entries(source)? {
                // A skill's packages are links too, in the skill's own folder.
                if !needed.contains(&package) && !is_linked(&package).at("read", &package)? {
                    collected.packages += 1;
                    collected.bytes += disk_bytes(&package).at("read", &package)?;
                    remove_recorded(&package)?;
                }
            }
        }
        Ok(collected)
    }

    /// The root of the installer's sandbox, which the holder of the write lock owns.
    pub(super) fn draft(&self) -> PathBuf {
        self.join("draft")
    }

    pub(super) fn entries(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let folder = self.join(folder);
        let names = names_in(&folder)?;
        Ok(names.iter().map(|name| folder.join(name)).collect())
    }
}

/// Removes a package or an environment, which need not exist. The record goes first, so that no half of it counts.
pub fn remove_recorded(folder: &Path) -> Result<()> {
    if_found(fs::remove_file(folder.join(RECORD))).at("remove", folder)?;
    remove_tree(folder)
}
