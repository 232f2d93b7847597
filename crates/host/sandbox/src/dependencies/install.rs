//! Puts a plan's packages into the store, and links them into environments.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use skillhost_model::durable::flush_file_system;
use skillhost_model::files::{Locked, create_private};
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_model::settings::NetworkSettings;
use skillhost_shared::confine::walk::open_folder;
use skillhost_shared::protocol::exec::{ExecCode, Tier};
use skillhost_shared::protocol::fetch::Fetch;
use skillhost_shared::worker::Worker;
use skillhost_shared::{Digest, Error, IoContext, Result};

use super::environment::{Environment, Package};
use super::fetch::{FolderName, Resolved, fetch};
use super::files::{create_readable, is_intact, link_tree, seal, seal_file};
use super::plan::{DependencyPlan, Installer};
use super::programs::NPM_RECORD;
use super::store::{
    FILES, KEPT_FOR, PackageStore, RECORD, Record, SharedEnvironment, read_json, remove_recorded,
};
use super::{bytecode, fetch};
use crate::engine::PreparedSandbox;
use crate::imports::NODE_PACKAGES;
use crate::interpreter::Runtime;
use crate::run::SandboxResult;

/// An approved installation.
pub struct DependencyJob<'a> {
    /// What to install.
    pub plan: &'a DependencyPlan,
    /// Starts a configured fetch worker, once for each installer. It becomes the proxy and is then dropped.
    pub start_proxy: &'a dyn Fn() -> Result<Worker<Fetch>>,
    /// The network settings of the proxy's workers.
    pub network: &'a NetworkSettings,
    /// Takes a line about each step.
    pub progress: &'a dyn Fn(&str),
}

/// What is left of an installation once its environments can be used. It holds the store's write lock.
#[must_use]
pub struct Installation {
    store: PackageStore,
    /// The records to write once the files are on the disk, by their paths.
    records: Vec<(PathBuf, Value)>,
    /// Opened before the writes, because a flush through it reports only the errors that came after.
    on_the_disk: File,
    writing: Locked<File>,
}

/// Gives a workspace the plan's packages: an environment of the store for each installer.
pub fn install_shared(
    mut prepared: PreparedSandbox,
    job: &DependencyJob<'_>,
) -> SandboxResult<(Vec<SharedEnvironment>, Installation)> {
    let store = prepared.engine.packages();
    let outcome = install(&mut prepared, job, |installer| store.resolved(installer));
    SandboxResult::new(prepared, outcome, false)
}

/// Gives a skill the newest versions of the plan's packages, with their bytecode, in the new folder `into`.
/// That folder appears whole or not at all.
pub fn install_dependencies(
    mut prepared: PreparedSandbox,
    job: &DependencyJob<'_>,
    into: &Path,
) -> SandboxResult<Environment> {
    let mut attempt = || {
        let (environments, installation) = install(&mut prepared, job, |_| None)?;
        installation.finish()?;
        for environment in environments.iter().filter(|one| one.lacks_bytecode()) {
            (job.progress)("Compiling Python's modules");
            bytecode::compile(&mut prepared, environment)?;
        }
        Environment::create(job.plan, &environments, into)
    };
    let outcome = attempt();
    SandboxResult::new(prepared, outcome, false)
}

fn install(
    prepared: &mut PreparedSandbox,
    job: &DependencyJob<'_>,
    reuse: impl Fn(&Installer) -> Option<SharedEnvironment>,
) -> Result<(Vec<SharedEnvironment>, Installation)> {
    if prepared.tier() == Tier::None {
        return Err(Error::new(
            ExecCode::SandboxUnavailable,
            "packages are installed only in a sandbox",
            "Run `skillhost doctor` to see what this machine needs.",
        ));
    }
    let store = prepared.engine.packages();
    let has_said_so = Cell::new(false);
    let keep_waiting = || {
        if !has_said_so.replace(true) {
            (job.progress)("Waiting for another installation of packages");
        }
        prepared.broker.takes_requests()
    };
    let mut installation = Installation {
        writing: store.lock_for_writing(&keep_waiting)?,
        on_the_disk: File::open(store.join(".")).doing("open the store of packages")?,
        records: Vec::new(),
        store,
    };
    let environments = job.plan.installers.iter().map(|installer| {
        reuse(installer).map_or_else(|| installation.add(prepared, installer, job), Ok)
    });
    match environments.collect() {
        Ok(environments) => Ok((environments, installation)),
        // What another installer has fetched is still worth keeping.
        Err(error) => {
            let _ = installation.finish();
            Err(error)
        }
    }
}

impl Installation {
    fn add(
        &mut self,
        prepared: &mut PreparedSandbox,
        installer: &Installer,
        job: &DependencyJob<'_>,
    ) -> Result<SharedEnvironment> {
        let source = PackageStore::source(installer);
        let folder = self.store.join(&source);
        create_readable(&folder).at("create", &folder)?;
        let mut resolved = fetch(prepared, installer, job, &folder)?;
        if !self.take(&resolved, &folder)? {
            // With their records, the packages that have just arrived are not fetched again.
            self.write_records()?;
            resolved = fetch(prepared, installer, job, &folder)?;
            if !self.take(&resolved, &folder)? {
                let message = format!("{} left a package out", installer.name);
                return Err(Error::new(
                    ExecCode::DependencyFailed,
                    message,
                    "Try again.",
                ));
            }
        }
        let contents = Vec::from_iter(resolved.iter().map(|one| (&one.key, &one.place, &one.bin)));
        let name = Digest::of(json!([source, contents]).to_string());
        let environment = match SharedEnvironment::open(self.store.environment(name)) {
            Some(environment) => environment,
            None => self.link(name, installer.interpreter.name, &source, &resolved)?,
        };
        self.records
            .push((self.store.request(installer), json!(name)));
        Ok(environment)
    }

    /// Moves the fetched packages into `source`. False if a stored one was damaged, which is then gone.
    fn take(&mut self, resolved: &[Resolved], source: &Path) -> Result<bool> {
        let work = fetch::work_folder(&self.store);
        let opened = File::open(&work).at("open", &work)?;
        let mut seen = BTreeSet::new();
        let distinct = Vec::from_iter(resolved.iter().filter(|one| seen.insert(&one.key)));
        let counts = map_in_parallel(&distinct, usable_cores(), |package| {
            let folder = source.join(package.key.as_str());
            if package.fetched.is_none()
                && let Some(Record { files, .. }) = read_json(&folder.join(RECORD))
                && is_intact(&folder.join(FILES), files)
            {
                return Ok(Some(files));
            }
            remove_recorded(&folder)?;
            let move_in = |fetched: &FolderName| {
                let files = seal(&open_folder(&opened, fetched.as_str())?.into())?;
                create_readable(&folder)?;
                fs::rename(work.join(fetched.as_str()), folder.join(FILES)).map(|()| files)
            };
            let moved = package.fetched.as_ref().map(move_in).transpose();
            moved.at("store the package", package.key.as_str())
        })?;
        for (package, files) in distinct.iter().zip(&counts) {
            if let Some(files) = files.filter(|_| package.fetched.is_some()) {
                let record = Record {
                    files,
                    ..Record::default()
                };
                let path = source.join(package.key.as_str()).join(RECORD);
                self.records.push((path, json!(record)));
            }
        }
        Ok(counts.iter().all(Option::is_some))
    }

    fn link(
        &mut self,
        name: Digest,
        runtime: Runtime,
        source: &Path,
        resolved: &[Resolved],
    ) -> Result<SharedEnvironment> {
        let folder = self.store.environment(name);
        remove_recorded(&folder)?;
        let top = folder.join(FILES);
        create_readable(&top).at("create", &top)?;
        let mut record = Record::default();
        for package in resolved {
            let stored = source.join(package.key.as_str());
            let files = self.store.join(&stored).join(FILES);
            record.files += link_tree(&files, &top.join(&package.place))
                .at("link the package", package.key.as_str())?;
            record.folders.push(stored);
            record.packages.push(Package {
                runtime,
                name: package.name.clone(),
                version: package.version.clone(),
            });
        }
        if runtime == Runtime::Node {
            write_npm_record(&top, resolved).at("write", top.join(NPM_RECORD))?;
            record.files += 1;
        }
        self.records.push((folder.join(RECORD), json!(record)));
        SharedEnvironment::lease(folder, record)
    }

    /// Flushes what is new, lets later requests find it, and removes what has expired.
    pub fn finish(mut self) -> Result<()> {
        self.write_records()?;
        self.store.collect(&self.writing, KEPT_FOR).map(drop)
    }

    fn write_records(&mut self) -> Result<()> {
        if !self.records.is_empty() {
            flush_file_system(&self.on_the_disk).doing("flush the packages")?;
        }
        // A record that a power cut has torn does not parse, and counts as missing.
        for (path, record) in &std::mem::take(&mut self.records) {
            create_private(path.parent().unwrap_or(path))
                .and_then(|()| fs::write(path, record.to_string()))
                .at("write", path)?;
        }
        Ok(())
    }
}

/// Lists the packages and their programs where npm itself would.
fn write_npm_record(top: &Path, resolved: &[Resolved]) -> std::io::Result<()> {
    let packages = resolved.iter().map(|package| {
        let locked = json!({ "version": package.version, "bin": package.bin });
        (package.place.to_string(), locked)
    });
    let record = json!({ "packages": Value::from_iter(packages) });
    create_readable(&top.join(NODE_PACKAGES))?;
    let mut file = File::create_new(top.join(NPM_RECORD))?;
    file.write_all(record.to_string().as_bytes())?;
    seal_file(&file, false)
}
