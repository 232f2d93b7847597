//! Fills a sandbox's working directory with the verified skill and the inputs.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::fcntl::renameat;
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmod, fchmodat, fstat};
use skillhost_shared::confine::walk::{Step, open_folder, walk};
use skillhost_shared::protocol::exec::{ExecCode, Tier, layout};
use skillhost_shared::{CommonCode, Error, IoContext, Result, SkillFile, SkillName};

use super::input::Input;
use super::script::Skill;
use super::writer::Writer;

/// The folder in the working directory that scripts are told to write to.
pub const OUTPUT: &str = "output";
/// Copies are dated this far back, so that a write in the same tick of the clock still changes their time.
const BACKDATE: Duration = Duration::from_secs(2);

/// A working directory as it was before the run.
pub struct Workspace<'a> {
    writer: Writer,
    /// Its path from the sandbox's root.
    pub path: PathBuf,
    pub originals: HashMap<&'a Path, (&'a SkillFile, Stamp)>,
}

/// Differs once a file has been written or replaced.
#[derive(PartialEq, Eq)]
pub struct Stamp(u64, [i64; 5]);

impl From<&FileStat> for Stamp {
    fn from(stat: &FileStat) -> Self {
        Self(
            stat.st_ino,
            [
                stat.st_size,
                stat.st_mtime,
                stat.st_mtime_nsec,
                stat.st_ctime,
                stat.st_ctime_nsec,
            ],
        )
    }
}

impl Workspace<'_> {
    /// The working directory.
    pub fn folder(&self) -> &File {
        self.writer.top()
    }

    /// Copies the inputs in.
    pub fn add_inputs(&mut self, inputs: &[Input], skill: &SkillName, tier: Tier) -> Result<()> {
        for input in inputs {
            let name = Path::new(layout::INPUT).join(&input.identity().name);
            if self.originals.keys().any(|path| path.starts_with(&name)) {
                let message = format!("{skill} has its own {}", name.display());
                return Err(Error::new(
                    ExecCode::InputRefused,
                    message,
                    "Give the input another name.",
                ));
            }
            input.copy(&mut self.writer).map_err(blame_the_limit)?;
        }
        if tier != Tier::Namespaces {
            seal_inputs(self.folder()).doing("make the inputs read-only")?;
        }
        Ok(())
    }
}

fn blame_the_limit(error: Error) -> Error {
    if !error.is(CommonCode::DiskFull) {
        return error;
    }
    error.with_hint("The skill and its inputs count towards a run's disk limit. Give less, or raise it under [limits].")
}

/// Copies `skill` into the sandbox whose root is `root`, checking the hash of each file.
pub fn copy_skill<'a>(root: &File, skill: Skill<'a>) -> Result<Workspace<'a>> {
    copy_in(root, skill).map_err(blame_the_limit)
}

fn copy_in<'a>(root: &File, skill: Skill<'a>) -> Result<Workspace<'a>> {
    // Scripts that package or check a skill expect its folder to have its name.
    let path = Path::new(layout::SKILLS).join(skill.name.as_str());
    let opened = || {
        renameat(root, layout::WORK, root, &path)?;
        Writer::for_owner(open_folder(root, &path)?)
    };
    let mut work = opened().doing("open the working directory")?;
    let (store, date) = (skill.open()?, SystemTime::now() - BACKDATE);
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
        originals.insert(file.path.as_ref(), (file, Stamp::from(&stat)));
    }
    work.folder(Path::new(OUTPUT)).at("create", OUTPUT)?;
    Ok(Workspace {
        writer: work,
        path,
        originals,
    })
}

/// Where no mount makes `input/` read-only, its modes do. A script's own copies then inherit them.
fn seal_inputs(work: &File) -> io::Result<()> {
    let inputs = open_folder(work, layout::INPUT)?;
    let sealed = |stat: &FileStat| Mode::from_bits_truncate(stat.st_mode & 0o555);
    walk(&inputs, |entry| {
        if entry.stat.st_mode & 0o222 != 0 {
            fchmodat(
                &inputs,
                entry.path,
                sealed(&entry.stat),
                FchmodatFlags::FollowSymlink,
            )?;
        }
        Ok(Step::Enter)
    })?;
    Ok(fchmod(&inputs, Mode::from_bits_truncate(0o555))?)
}
