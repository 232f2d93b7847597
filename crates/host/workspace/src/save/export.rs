//! Writes the files that a run left into a folder, under a save's rules and in its transaction.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use skillhost_model::files::create_private;
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::Stamp;
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::{EntryPath, Error, IoContext, Result};

use super::guard::{Guard, WriteVerdict};
use super::plan::NEWLY_EXECUTABLE;
use super::transaction::{Cleanup, Transaction};
use super::{FileVersion, NotSaved, SaveStep, SavedFile, bytes_of};
use crate::compare::digest_of;
use crate::folder::Folder;
use crate::protected::ProtectedPlaces;
use crate::scratch::Scratch;
use crate::store::WorkspaceStore;

/// What to export.
#[derive(Debug)]
pub struct ExportRequest<'a> {
    /// The folder of skillhost's own that holds the files, which never change.
    pub from: PathBuf,
    /// The path of each, there and in `to`, and its permissions before the umask.
    pub files: Vec<(&'a EntryPath, u32)>,
    /// The real path of the folder that they go to. It need not exist.
    pub to: &'a Path,
}

/// A planned export, as shown on the card.
pub struct ExportPlan {
    /// The files to write, those with warnings first.
    pub files: Vec<SavedFile>,
    /// What is never written.
    pub not_saved: Vec<NotSaved>,
    steps: Vec<SaveStep>,
    /// The folder with each version's bytes.
    bytes: PathBuf,
    scratch: Scratch,
}

impl ExportRequest<'_> {
    /// The verdict on each file, as things are now. It fails if the place of one is taken.
    fn evaluate(&self, around: &ProtectedPlaces) -> Result<Vec<WriteVerdict>> {
        let machine = Folder::machine().at("open", "/")?;
        let targets = Vec::from_iter(self.files.iter().map(|(path, _)| self.to.join(path)));
        let guard = Guard::new(around, targets.iter().map(PathBuf::as_path));
        let evaluate = |target: &PathBuf| match guard.evaluate(target, self.to) {
            never @ WriteVerdict::Never(_) => Ok(never),
            verdict => check_free(&machine, target).map(|()| verdict),
        };
        targets.iter().map(evaluate).collect()
    }

    /// The current facts that the export's card rests on: the verdicts, and the folder that `to`
    /// leads to.
    pub fn facts(&self, around: &ProtectedPlaces) -> Result<String> {
        let mut folders = self.to.ancestors().flat_map(Folder::open_real);
        let reached = folders.next().and_then(|folder| folder.identity().ok());
        Ok(format!(
            "{:?}",
            (self.to, reached, &self.files, self.evaluate(around)?)
        ))
    }

    /// Plans the export. Nothing outside is written.
    pub fn plan(&self, store: &WorkspaceStore, around: &ProtectedPlaces) -> Result<ExportPlan> {
        let mut not_saved = Vec::new();
        let mut admitted = Vec::new();
        for (&(path, permissions), verdict) in self.files.iter().zip(self.evaluate(around)?) {
            match verdict {
                WriteVerdict::Never(reason) => not_saved.push(NotSaved {
                    path: path.to_string(),
                    reason: reason.to_owned(),
                }),
                WriteVerdict::Warn(warning) => admitted.push((path, permissions, Some(warning))),
                WriteVerdict::Plain => {
                    admitted.push((
                        path,
                        permissions,
                        (permissions & 0o100 != 0).then_some(NEWLY_EXECUTABLE),
                    ));
                }
            }
        }
        admitted.sort_by_key(|(.., warning)| warning.is_none());
        let scratch = Scratch::new(store)?;
        let bytes = scratch.slot.saves().join("export");
        let allowed = make_bytes_folder(&bytes).at("create", &bytes)?;
        let steps = map_in_parallel(&admitted, usable_cores(), |&(path, permissions, _)| {
            let version = self.hold(path, permissions & allowed, &bytes);
            Ok(SaveStep {
                path: self.to.join(path),
                before: None,
                after: Some(version.at("read", self.from.join(path))?),
            })
        })?;
        let files = steps
            .iter()
            .zip(admitted)
            .map(|(step, (path, _, warning))| SavedFile {
                warning,
                ..step.describe(path.to_string(), &bytes)
            });
        Ok(ExportPlan {
            files: files.collect(),
            not_saved,
            steps,
            bytes,
            scratch,
        })
    }

    /// Gives the file a name in `bytes`, which outlasts its run's place in the history.
    fn hold(&self, path: &EntryPath, permissions: u32, bytes: &Path) -> io::Result<FileVersion> {
        let version = FileVersion {
            digest: digest_of(&Folder::open_own(&self.from)?, path.as_ref())?,
            permissions,
        };
        let held = bytes_of(bytes, &version);
        match fs::hard_link(self.from.join(path), &held) {
            Err(_) if !held.exists() => fs::copy(self.from.join(path), held).map(|_| version),
            _ => Ok(version),
        }
    }
}

/// Makes `folder`, and gives the permissions that the user's umask lets a new file have.
fn make_bytes_folder(folder: &Path) -> io::Result<u32> {
    create_private(folder)?;
    let probe = Folder::open_own(folder)?.create(Path::new("umask"), 0o777)?;
    Ok(Stamp::of(probe)?.permissions())
}

/// Fails if something is at `target`, or if a file or a link is where a folder above it belongs.
fn check_free(machine: &Folder, target: &Path) -> Result<()> {
    for path in target.ancestors().filter(|path| path.file_name().is_some()) {
        match machine.stamp(path).at("read the metadata of", path)? {
            None => {}
            Some(found) if found.is_folder() && path != target => break,
            Some(_) => {
                return Err(Error::new(
                    ExecCode::ExportExists,
                    format!("{} already exists", path.display()),
                    "Nothing was exported. Name a new folder, or move that file away.",
                ));
            }
        }
    }
    Ok(())
}

impl ExportPlan {
    /// Writes every file or none, and overwrites nothing.
    pub fn export(&self) -> Result<()> {
        Transaction::prepare(&self.scratch.slot, self.steps.clone(), BTreeSet::new())?
            .run(&self.bytes, Cleanup::Discard)
    }
}
