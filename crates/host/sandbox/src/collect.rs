//! Keeps the files that a run made or changed.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use nix::sys::stat::{FileStat, Mode, fchmod, fstat};
use skillhost_model::files::create_private;
use skillhost_model::redact::Redactor;
use skillhost_model::settings::RunLimits;
use skillhost_shared::EntryPath;
use skillhost_shared::Stamp;
use skillhost_shared::confine::walk::{WalkEntry, WalkStep, walk, walk_one};
use skillhost_shared::protocol::exec::layout;
use skillhost_shared::text::{human_size, shorten};

use super::fill::{OUTPUT, WorkingDirectory};
use super::outcome::{KeptFile, NotKept};
use super::writer::Writer;

/// The folder, in a run's folder, that has its kept files at their paths. There is none if nothing was kept.
pub const KEPT_FILES: &str = "files";
/// The folder, among the kept files, for those from outside the working directory.
const OUTSIDE: &str = "outside";
/// Python's own, which nearly every run makes. Under `output/` they are results like any other.
const PYTHON_CACHES: [&str; 4] = ["__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"];
/// What common programs set up for themselves in a new home or temporary folder.
const PROGRAM_CACHES: [&str; 9] = [
    "home/.cache",
    "home/.config/libreoffice",
    "home/.config/matplotlib",
    "home/.dbus",
    "home/.fontconfig",
    "home/.npm",
    "home/.pki",
    "home/Library/Caches",
    "tmp/node-compile-cache",
];
const NOT_A_FILE: &str = "it is a link or a special file";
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
    pub discarded: Vec<NotKept>,
}

impl<'a> Collector<'a> {
    pub fn new(limits: &'a RunLimits, redactor: &'a Redactor, run_folder: &'a Path) -> Self {
        Self {
            limits,
            redactor,
            run_folder,
            writer: None,
            kept_bytes: 0,
            kept: Vec::new(),
            not_kept: Vec::new(),
            discarded: Vec::new(),
            not_kept_count: 0,
        }
    }

    /// Keeps what is new or changed in the sandbox whose root is `root`.
    pub fn collect(&mut self, root: &File, workspace: &WorkingDirectory<'_>) {
        let work = workspace.folder();
        let _ = fchmod(work, Mode::S_IRWXU);
        // `output/` goes first, so that litter elsewhere cannot use up the limits.
        let output = walk_one(work, OUTPUT, |entry| Ok(self.visit(entry, workspace)));
        let rest = walk(work, |entry| match entry.path == Path::new(OUTPUT) {
            true => Ok(WalkStep::Skip),
            false => Ok(self.visit(entry, workspace)),
        });
        // A script that is given a path such as `~/result.txt` says that it saved its result there.
        let outside = [layout::HOME, layout::WORKSPACE, layout::TMP]
            .map(|top| walk_one(root, top, |entry| Ok(self.visit_outside(entry, workspace))));
        for cause in [output, rest]
            .into_iter()
            .chain(outside)
            .filter_map(Result::err)
        {
            self.skip(
                Path::new("."),
                &format!("it could not be read to the end: {cause}"),
            );
        }
        self.kept
            .sort_unstable_by(|left, right| left.path.cmp(&right.path));
    }

    /// Reports that `path` is not kept.
    pub fn skip(&mut self, path: &Path, reason: &str) {
        self.not_kept_count += 1;
        if self.not_kept.len() < MAX_LISTED {
            self.not_kept.push(self.describe(path, reason));
        }
    }

    fn discard(&mut self, path: &Path, reason: &str) -> WalkStep {
        if self.discarded.len() < MAX_LISTED {
            self.discarded.push(self.describe(path, reason));
        }
        WalkStep::Skip
    }

    fn describe(&self, path: &Path, reason: &str) -> NotKept {
        let path = path.to_string_lossy();
        NotKept {
            path: shorten(&self.redactor.text(&path), MAX_SHOWN_PATH_CHARS).into_owned(),
            reason: reason.to_owned(),
        }
    }

    fn visit(&mut self, entry: &WalkEntry<'_>, workspace: &WorkingDirectory<'_>) -> WalkStep {
        if is_python_cache(entry) && !entry.path.starts_with(OUTPUT)
            || workspace.is_unchanged(entry)
        {
            return WalkStep::Skip;
        }
        let history = workspace
            .histories
            .iter()
            .find(|git| entry.path.starts_with(git));
        match history.filter(|_| !entry.is_folder()) {
            None => self.take(entry, entry.path),
            Some(git) => {
                // Even `git status` rewrites the index, and objects count only once a branch has them.
                let name = entry.path.strip_prefix(git).unwrap_or(entry.path);
                if ["HEAD", "packed-refs", "refs"]
                    .iter()
                    .any(|part| name.starts_with(part))
                {
                    self.skip(entry.path, "changes to an input's Git history are not kept");
                }
                WalkStep::Skip
            }
        }
    }

    fn visit_outside(
        &mut self,
        entry: &WalkEntry<'_>,
        workspace: &WorkingDirectory<'_>,
    ) -> WalkStep {
        let path = Path::new(OUTSIDE).join(entry.path);
        // The script may have renamed its working directory, which has been walked already.
        let is_work = |work: FileStat| work.st_ino == entry.stat.st_ino;
        if entry.is_folder() && fstat(workspace.folder()).is_ok_and(is_work)
            || is_python_cache(entry)
        {
            WalkStep::Skip
        } else if PROGRAM_CACHES
            .iter()
            .any(|cache| entry.path == Path::new(cache))
        {
            self.discard(&path, "it is a program's cache")
        } else if !entry.is_file() && !entry.is_folder() {
            self.discard(&path, NOT_A_FILE)
        } else {
            self.take(entry, &path)
        }
    }

    /// Keeps a file as `path`, or enters a folder.
    fn take(&mut self, entry: &WalkEntry<'_>, path: &Path) -> WalkStep {
        let result = if entry.is_too_deep() {
            Err("it is too many folders deep".to_owned())
        } else if entry.is_folder() {
            entry.unlock(Mode::S_IRUSR | Mode::S_IXUSR);
            return WalkStep::Enter;
        } else if !entry.is_file() {
            Err(NOT_A_FILE.to_owned())
        } else {
            self.admit(entry, path)
                .and_then(|path| self.keep(entry, path))
        };
        if let Err(reason) = result {
            self.skip(path, &reason);
        }
        WalkStep::Skip
    }

    fn admit(&self, entry: &WalkEntry<'_>, place: &Path) -> Result<EntryPath, String> {
        let text = place.to_str().ok_or("its name is not UTF-8")?;
        let path = EntryPath::new(text).map_err(|fault| format!("its path {fault}"))?;
        if path.as_str() != text {
            return Err("its name has a backslash".into());
        }
        if self.redactor.text(text) != text {
            return Err("its name has a secret in it".into());
        }
        if self.limits.strict
            && !(place.starts_with(OUTPUT) && matches!(&*path.extension(), "txt" | "md"))
        {
            return Err("the strict limits keep only .txt and .md files under output/".into());
        }
        if self.kept.len() as u64 >= self.limits.kept_files {
            return Err(format!(
                "only {} files are kept (`limits.kept_files`)",
                self.limits.kept_files
            ));
        }
        // By its length, so that a sparse file counts in full and a hard-linked one each time.
        self.check_size(entry.stat.st_size as u64).map(|()| path)
    }

    fn check_size(&self, size: u64) -> Result<(), String> {
        if size > self.limits.kept_file_bytes {
            return Err(format!(
                "it is over {} (`limits.kept_file_bytes`)",
                human_size(self.limits.kept_file_bytes)
            ));
        }
        if size > self.limits.kept_bytes - self.kept_bytes {
            return Err(format!(
                "only {} are kept in all (`limits.kept_bytes`)",
                human_size(self.limits.kept_bytes)
            ));
        }
        Ok(())
    }

    fn keep(&mut self, entry: &WalkEntry<'_>, path: EntryPath) -> Result<(), String> {
        let copied = self.copy(entry, path.as_ref());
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
        self.kept.push(KeptFile {
            executable: Stamp::from(&entry.stat).is_executable(),
            private: entry.stat.st_mode & 0o044 == 0,
            path,
            size,
        });
        Ok(())
    }

    /// Gives the size of the copy. Redacting can make it longer, so it stops soon after the limit.
    fn copy(&mut self, entry: &WalkEntry<'_>, path: &Path) -> io::Result<u64> {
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
        let mut to = writer.file(path, 0o400)?;
        let mut redacting = self.redactor.stream();
        let mut piece = vec![0; 64 << 10];
        let mut size = 0;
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

fn is_python_cache(entry: &WalkEntry<'_>) -> bool {
    entry.is_folder() && PYTHON_CACHES.iter().any(|cache| entry.name == *cache)
}
