//! Fills a sandbox's working directory with the verified skill and the inputs.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::fcntl::renameat;
use nix::sys::stat::{FileStat, fstat};
use skillhost_shared::confine::walk::{WalkEntry, WalkStep, open_folder, walk_one};
use skillhost_shared::protocol::exec::{ExecCode, layout};
use skillhost_shared::{CommonCode, Digest, Error, IoContext, Result, SkillName, Stamp};
use skillhost_workspace::{Input, PendingHistory};

use super::script::StoredSkill;
use super::writer::Writer;

/// The folder in the working directory that scripts are told to write to.
pub const OUTPUT: &str = "output";
/// Copies are dated this far back, so that a write in the same tick of the clock still changes their time.
const BACKDATE: Duration = Duration::from_secs(2);

/// A working directory as it was before the run.
pub struct WorkingDirectory<'a> {
    writer: Writer,
    /// The directory's path from the sandbox's root.
    pub path: PathBuf,
    /// The places of the inputs' Git folders.
    pub histories: Vec<PathBuf>,
    originals: HashMap<Cow<'a, Path>, OriginalFile>,
}

/// A file or link that was there before the run.
struct OriginalFile {
    stamp: Stamp,
    digest: Option<Digest>,
}

impl OriginalFile {
    fn new(stat: &FileStat, digest: Option<Digest>) -> Self {
        Self {
            stamp: Stamp::from(stat),
            digest,
        }
    }
}

impl WorkingDirectory<'_> {
    /// The working directory.
    pub fn folder(&self) -> &File {
        self.writer.top()
    }

    /// Copies the inputs in, with their Git histories.
    pub fn add_inputs(
        &mut self,
        inputs: &[Input],
        histories: &[PendingHistory],
        skill: &SkillName,
    ) -> Result<()> {
        for input in inputs {
            let place = &input.shown.seen_as;
            if self.originals.keys().any(|path| path.starts_with(place)) {
                return Err(Error::new(
                    ExecCode::InputRefused,
                    format!("{skill} has its own {place}"),
                    "Give the input another name.",
                ));
            }
            input.copy_into(self.folder()).map_err(explain_disk_limit)?;
        }
        for history in histories {
            history
                .copy_into(self.folder())
                .map_err(explain_disk_limit)?;
        }
        if inputs.is_empty() {
            return Ok(());
        }
        self.histories = inputs.iter().filter_map(Input::history_place).collect();
        let noted = walk_one(self.writer.top(), layout::INPUT, |entry| {
            if !entry.is_folder() && !self.originals.contains_key(entry.path) {
                let digest = inputs.iter().find_map(|input| input.digest_at(entry.path));
                self.originals.insert(
                    entry.path.to_owned().into(),
                    OriginalFile::new(&entry.stat, digest),
                );
            }
            Ok(WalkStep::Enter)
        });
        noted.doing("list the inputs")
    }

    /// Whether `entry` is a copy of the skill's or of an input that is as it was.
    pub fn is_unchanged(&self, entry: &WalkEntry<'_>) -> bool {
        self.originals.get(entry.path).is_some_and(|original| {
            let has_bytes = |digest| {
                let hashed = entry.open().and_then(|file| Digest::of_file(&file));
                hashed.is_ok_and(|(found, _)| found == digest)
            };
            original.stamp == Stamp::from(&entry.stat)
                || entry.stat.st_size as u64 == original.stamp.size
                    && Stamp::from(&entry.stat).is_executable() == original.stamp.is_executable()
                    && original.digest.is_some_and(has_bytes)
        })
    }
}

fn explain_disk_limit(error: Error) -> Error {
    if !error.is(CommonCode::DiskFull) {
        return error;
    }
    error.with_hint("The skill and its inputs count towards a run's disk limit. Give less, or raise it under [limits].")
}

/// Copies `skill` into the sandbox whose root is `root`, checking the hash of each file.
pub fn copy_skill<'a>(root: &File, skill: StoredSkill<'a>) -> Result<WorkingDirectory<'a>> {
    copy_in(root, skill).map_err(explain_disk_limit)
}

fn copy_in<'a>(root: &File, skill: StoredSkill<'a>) -> Result<WorkingDirectory<'a>> {
    // Scripts that package or check a skill expect its folder to have its name.
    let path = Path::new(layout::SKILLS).join(skill.name.as_str());
    let opened = || {
        renameat(root, layout::WORK, root, &path)?;
        Writer::for_owner(open_folder(root, &path)?)
    };
    let mut work = opened().doing("open the working directory")?;
    let store = skill.open()?;
    let date = SystemTime::now() - BACKDATE;
    let mut originals = HashMap::with_capacity(skill.files.len());
    for file in skill.files {
        if [layout::INPUT, OUTPUT].contains(&file.path.as_str()) {
            let message = format!(
                "{} has a file named `{}`, where a run has a folder",
                skill.name, file.path
            );
            return Err(Error::new(
                ExecCode::ScriptRefused,
                message,
                "Rename that file and install the skill again.",
            ));
        }
        let copy = work
            .file(
                file.path.as_ref(),
                if file.executable { 0o755 } else { 0o644 },
            )
            .at("create", &file.path)?;
        skill.copy(&store, file, &copy)?;
        let stat = copy
            .set_modified(date)
            .and_then(|()| Ok(fstat(&copy)?))
            .at("date", &file.path)?;
        originals.insert(
            Cow::Borrowed(file.path.as_ref()),
            OriginalFile::new(&stat, Some(file.sha256)),
        );
    }
    work.folder(Path::new(OUTPUT)).at("create", OUTPUT)?;
    Ok(WorkingDirectory {
        writer: work,
        histories: Vec::new(),
        path,
        originals,
    })
}
