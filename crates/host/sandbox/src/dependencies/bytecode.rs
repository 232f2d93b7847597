//! Compiles stored Python packages, once each.
//!
//! Each package is compiled in a sandbox of its own that reads no other, so it can spoil only its own bytecode.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use skillhost_model::durable::flush_file_system;
use skillhost_model::files::remove_tree;
use skillhost_shared::confine::walk::{WalkStep, open_folder, walk};
use skillhost_shared::protocol::exec::{Cause, Launch, layout};
use skillhost_shared::{EntryPath, Error, IoContext, Result};

use super::files::{BYTECODE_FOLDER, create_readable, link_tree, seal_file};
use super::store::{FILES, SharedEnvironment};
use crate::engine::PreparedSandbox;
use crate::imports::PYTHON_PACKAGES;
use crate::interpreter::Runtime;
use crate::launch::Startup;
use crate::run::SandboxResult;
use crate::session;

/// The file that marks a package or an environment as compiled.
const COMPILED: &str = "compiled";

impl SharedEnvironment {
    /// Whether [`compile_bytecode`] has anything to do for it.
    pub fn lacks_bytecode(&self) -> bool {
        let first = self.record.packages.first();
        first.is_some_and(|package| package.runtime == Runtime::Python)
            && !self.folder.join(COMPILED).exists()
    }
}

/// Compiles the bytecode of `environment`, while commands may be using it. If the sandbox is
/// interrupted, what has been compiled so far is kept, and the next call goes on from there.
pub fn compile_bytecode(
    mut prepared: PreparedSandbox,
    environment: &SharedEnvironment,
) -> SandboxResult<()> {
    let outcome = compile(&mut prepared, environment);
    SandboxResult::new(prepared, outcome, false)
}

pub(super) fn compile(
    prepared: &mut PreparedSandbox,
    environment: &SharedEnvironment,
) -> Result<()> {
    let store = prepared.engine.packages();
    let _compiling = store.lock("compile.lock", &|| prepared.broker.takes_requests())?;
    if !environment.lacks_bytecode() {
        return Ok(());
    }
    let modules = environment.path().join(PYTHON_PACKAGES);
    for package in &environment.record.folders {
        let package = store.join(package);
        let compiled = match package.join(COMPILED).exists() {
            true => Ok(()),
            false => compile_package(prepared, &package),
        };
        link_tree(&package.join(FILES), &modules).at("link bytecode into", &modules)?;
        compiled?;
    }
    mark_compiled(&environment.folder)
}

fn mark_compiled(folder: &Path) -> Result<()> {
    fs::write(folder.join(COMPILED), "").at("write in", folder)
}

fn compile_package(prepared: &mut PreparedSandbox, package: &Path) -> Result<()> {
    let engine = prepared.engine.clone();
    let files = package.join(FILES);
    let mut blueprint = engine.blueprint(prepared.tier(), &engine.programs());
    blueprint.readable.push(files.clone());
    prepared.rebuild(blueprint)?;
    let mut startup = Startup::new(prepared)?;
    let script = startup.write("compile.py", include_bytes!("scripts/compile.py"))?;
    let launch = Launch {
        program: engine.locate(Runtime::Python)?,
        arguments: vec!["-IS".into(), script.into(), files.into()],
        environment: startup.variables,
        directory: prepared.root_seen().join(layout::WORK),
        timeout: engine.limits().dependency_time,
    };
    let ending = session::execute_into(prepared, &launch, &mut |_, _| {})?;
    let staging = package.join("staging");
    remove_tree(&staging)?;
    keep_bytecode(prepared, &staging, &package.join(FILES)).at("keep bytecode in", package)?;
    remove_tree(&staging)?;
    match ending.cause {
        Cause::Cancelled => Err(Error::cancelled()),
        // A package that breaks the compiler still works, as Python then compiles what it imports.
        _ => mark_compiled(package),
    }
}

/// Copies what the sandbox has compiled to `staging`, and moves it into `files` once it is on the disk.
fn keep_bytecode(prepared: &PreparedSandbox, staging: &Path, files: &Path) -> io::Result<()> {
    fs::create_dir(staging)?;
    let on_the_disk = File::open(staging)?;
    let mut room = prepared.blueprint.allowance.disk_bytes;
    let mut moves: Vec<(PathBuf, PathBuf)> = Vec::new();
    walk(
        open_folder(&prepared.sandbox.root, layout::WORK)?,
        |entry| {
            let path = entry
                .path
                .to_str()
                .and_then(|path| EntryPath::new(path).ok());
            let is_bytecode = path.is_some_and(|path| path.extension() == "pyc")
                && (entry.path.parent()).is_some_and(|folder| folder.ends_with(BYTECODE_FOLDER));
            if entry.is_file() && is_bytecode {
                let staged = staging.join(moves.len().to_string());
                let mut copy = File::create_new(&staged)?;
                room -= io::copy(&mut entry.open()?.take(room), &mut copy)?;
                seal_file(&copy, false)?;
                moves.push((staged, files.join(entry.path)));
            }
            Ok(if room > 0 {
                WalkStep::Enter
            } else {
                WalkStep::Stop
            })
        },
    )?;
    if moves.is_empty() || room == 0 {
        return Ok(());
    }
    flush_file_system(&on_the_disk)?;
    moves.iter().try_for_each(|(staged, path)| {
        create_readable(path.parent().unwrap_or(path))?;
        fs::rename(staged, path)
    })
}
