//! Keeps the files that a run made or changed.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use nix::sys::stat::{Mode, fchmod};
use skillhost_model::files::create_private;
use skillhost_model::redact::Redactor;
use skillhost_model::settings::RunLimits;
use skillhost_shared::confine::walk::{Entry, Step, walk, walk_one};
use skillhost_shared::protocol::exec::layout;
use skillhost_shared::text::{human_size, shorten};
use skillhost_shared::{Digest, EntryPath};

use super::fill::{OUTPUT, Stamp, Workspace};
use super::outcome::{KeptFile, NotKept};
use super::writer::Writer;

/// The folder, in a run's folder, that has its kept files at their paths. There is none if nothing was kept.
pub const KEPT_FILES: &str = "files";
const CACHES: [&str; 5] = [
    "__pycache__",
    ".cache",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
];
const MAX_LISTED: usize = 50;
const MAX_SHOWN_PATH_CHARS: usize = 200;

/// Copies files out of a working directory, within the limits.
pub struct Collector<'a> {
    limits: &'a RunLimits,
    redactor: &'a Redactor,
    run_folder: &'a Path,
    writer: Option<Writer>,
    kept_bytes: u64,
    pub kept: Vec<KeptFile>,
    pub not_kept: Vec<NotKept>,
    pub not_kept_count: u64,
}

impl<'a> Collector<'a> {
    pub fn new(limits: &'a RunLimits, redactor: &'a Redactor, run_folder: &'a Path) -> Self {
        let (kept, not_kept) = (Vec::new(), Vec::new());
        Self {
            limits,
            redactor,
            run_folder,
            writer: None,
            kept_bytes: 0,
            kept,
            not_kept,
            not_kept_count: 0,
        }
    }

    pub fn collect(&mut self, workspace: &Workspace<'_>) {
        let _ = fchmod(workspace.folder(), Mode::S_IRWXU);
        // `output/` goes first, so that litter elsewhere cannot use up the limits.
        let output = walk_one(workspace.folder(), OUTPUT, |entry| {
            Ok(self.visit(entry, workspace))
        });
        let rest = walk(workspace.folder(), |entry| {
            let is_wanted = ![OUTPUT, layout::INPUT]
                .iter()
                .any(|folder| entry.path.as_os_str() == *folder);
            Ok(if is_wanted {
                self.visit(entry, workspace)
            } else {
                Step::Skip
            })
        });
        for cause in [output, rest].into_iter().filter_map(Result::err) {
            self.pass_over(
                Path::new("."),
                &format!("it could not be read to the end: {cause}"),
            );
        }
        self.kept
            .sort_unstable_by(|left, right| left.path.cmp(&right.path));
    }

    /// Reports the files that were left beside the working directory or in the temporary folder, where a
    /// script that was given such a path says that it saved them.
    pub fn report_strays(&mut self, root: &File, workspace: &Workspace<'_>) {
        let mut report = |entry: &Entry<'_>| {
            if entry.path == workspace.path || entry.is_too_deep() {
                return Ok(Step::Skip);
            }
            if entry.is_file() {
                let above = [(layout::SKILLS, ".."), (layout::WORKSPACE, "../..")].into_iter();
                let mut from_work = above.flat_map(|(top, up)| {
                    entry
                        .path
                        .strip_prefix(top)
                        .map(|rest| Path::new(up).join(rest))
                });
                let seen = from_work
                    .next()
                    .unwrap_or_else(|| Path::new("/").join(entry.path));
                self.pass_over(
                    &seen,
                    "it is outside the working directory; have the script write under output/",
                );
            }
            Ok(if self.not_kept.len() < MAX_LISTED {
                Step::Enter
            } else {
                Step::Stop
            })
        };
        for folder in [layout::TMP, layout::WORKSPACE] {
            let _ = walk_one(root, folder, &mut report);
        }
    }

    /// Reports that `path` is not kept.
    pub fn pass_over(&mut self, path: &Path, reason: &str) {
        self.not_kept_count += 1;
        if self.not_kept.len() < MAX_LISTED {
            let path = shorten(
                &self.redactor.text(&path.to_string_lossy()),
                MAX_SHOWN_PATH_CHARS,
            )
            .into_owned();
            self.not_kept.push(NotKept {
                path,
                reason: reason.to_owned(),
            });
        }
    }

    fn visit(&mut self, entry: &Entry<'_>, workspace: &Workspace<'_>) -> Step {
        let result = if entry.is_too_deep() {
            Err("it is too many folders deep".to_owned())
        } else if entry.is_folder() {
            entry.unlock(Mode::S_IRUSR | Mode::S_IXUSR);
            return if CACHES.iter().any(|cache| entry.name == *cache) {
                Step::Skip
            } else {
                Step::Enter
            };
        } else if !entry.is_file() {
            Err("it is a link or a special file".to_owned())
        } else if is_original(entry, workspace) {
            Ok(())
        } else {
            self.admit(entry).and_then(|path| self.keep(entry, path))
        };
        if let Err(reason) = result {
            self.pass_over(entry.path, &reason);
        }
        Step::Skip
    }

    fn admit(&self, entry: &Entry<'_>) -> Result<EntryPath, String> {
        let text = entry.path.to_str().ok_or("its name is not UTF-8")?;
        let path = EntryPath::new(text).map_err(|fault| format!("its path {fault}"))?;
        if path.as_str() != text {
            return Err("its name has a backslash".into());
        }
        if self.redactor.text(text) != text {
            return Err("its name has a secret in it".into());
        }
        if self.limits.strict
            && !(entry.path.starts_with(OUTPUT) && matches!(&*path.extension(), "txt" | "md"))
        {
            return Err("the strict limits keep only .txt and .md files under output/".into());
        }
        if self.kept.len() as u64 >= self.limits.kept_files {
            return Err(format!("only {} files are kept", self.limits.kept_files));
        }
        // By its length, so that a sparse file counts in full and a hard-linked one each time.
        self.check_size(entry.stat.st_size as u64).map(|()| path)
    }

    fn check_size(&self, size: u64) -> Result<(), String> {
        if size > self.limits.kept_file_bytes {
            return Err(format!(
                "it is over {}",
                human_size(self.limits.kept_file_bytes)
            ));
        }
        if size > self.limits.kept_bytes - self.kept_bytes {
            return Err(format!(
                "only {} are kept in all",
                human_size(self.limits.kept_bytes)
            ));
        }
        Ok(())
    }

    fn keep(&mut self, entry: &Entry<'_>, path: EntryPath) -> Result<(), String> {
        let copied = self.copy(entry);
        let clashes = copied
            .as_ref()
            .is_err_and(|cause| cause.kind() == io::ErrorKind::AlreadyExists);
        let checked = copied.map_err(|cause| format!("it could not be copied: {cause}"));
        let size = checked
            .and_then(|size| self.check_size(size).map(|()| size))
            .inspect_err(|_| {
                // Where names ignore case, the one that is there is another's.
                if !clashes {
                    let _ = fs::remove_file(self.run_folder.join(KEPT_FILES).join(&path));
                }
            })?;
        self.kept_bytes += size;
        self.kept.push(KeptFile { path, size });
        Ok(())
    }

    /// Gives the size of the copy. Redacting can make it longer, so it stops soon after the limit.
    fn copy(&mut self, entry: &Entry<'_>) -> io::Result<u64> {
        entry.unlock(Mode::S_IRUSR);
        let mut from = entry.open()?.take(entry.stat.st_size as u64);
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                let folder = self.run_folder.join(KEPT_FILES);
                create_private(&folder)?;
                none.insert(Writer::new(File::open(folder)?))
            }
        };
        let (mut to, mut redacting) = (writer.file(entry.path, 0o400)?, self.redactor.stream());
        let (mut piece, mut size) = (vec![0; 64 << 10], 0);
        loop {
            let length = from.read(&mut piece)?;
            let clean = if length == 0 {
                redacting.finish().into()
            } else {
                redacting.push(&piece[..length])
            };
            to.write_all(&clean)?;
            size += clean.len() as u64;
            if length == 0 || size > self.limits.kept_file_bytes {
                return Ok(size);
            }
        }
    }
}

/// Whether it is a file of the skill that still has its bytes.
fn is_original(entry: &Entry<'_>, workspace: &Workspace<'_>) -> bool {
    workspace
        .originals
        .get(entry.path)
        .is_some_and(|(file, stamp)| {
            let hash = || {
                entry
                    .open()
                    .and_then(|opened| Digest::of_copy(opened.take(file.size), io::sink()))
            };
            *stamp == Stamp::from(&entry.stat)
                || (entry.stat.st_size as u64 == file.size
                    && hash().is_ok_and(|(found, _)| found == file.sha256))
        })
}
