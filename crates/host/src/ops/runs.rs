//! Past runs: their results, logs and kept files.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillhost_shared::text::human_size;
use skillhost_shared::{CommonCode, EntryPath, Error, IoContext, Result};

use super::read::TextPage;
use crate::actors::ActorName;
use crate::approvals::Approval;
use crate::call::{Call, Caller};
use crate::card::{Block, Card, Kind, Section, count};
use crate::files::if_found;
use crate::history::{RunSummary, run_folder};
use crate::ids::RunId;
use crate::sandbox::{ExportTarget, Exported, KEPT_FILES, KeptFile, Outcome, STDERR_LOG, STDOUT_LOG};

#[derive(Debug, Serialize)]
pub struct Runs {
    pub runs: Vec<RunSummary>,
}

pub fn list(call: &Call, offset: usize, limit: usize) -> Result<Runs> {
    Ok(Runs { runs: call.core.history.call(move |history| history.latest(offset, limit))? })
}

pub struct PastRun {
    pub summary: RunSummary,
    /// `None` while it runs, and if it never started or its host was killed.
    pub outcome: Option<Outcome>,
    folder: PathBuf,
}

pub fn find(call: &Call, id: &RunId) -> Result<PastRun> {
    let (folder, id) = (run_folder(&call.core.settings.places, id), id.clone());
    call.core.history.call(move |history| history.find(&id)).map(|(summary, outcome)| PastRun {
        summary,
        outcome,
        folder,
    })
}

impl PastRun {
    pub fn outputs(&self) -> &[KeptFile] {
        self.outcome.as_ref().map_or(&[], |outcome| &outcome.outputs)
    }

    /// A kept file or else, for `stdout` and `stderr`, a log. A log with nothing in it is `None`.
    pub fn open(&self, path: &EntryPath) -> Result<Option<File>> {
        let on_disk = match path.as_str() {
            _ if self.outputs().iter().any(|file| file.path == *path) => self.folder.join(KEPT_FILES).join(path),
            "stdout" | STDOUT_LOG => return open_log(&self.folder, STDOUT_LOG),
            "stderr" | STDERR_LOG => return open_log(&self.folder, STDERR_LOG),
            _ => {
                let namesake = self.outputs().iter().find(|file| file.path.file_name() == path.file_name());
                let hint = namesake.map_or_else(
                    || "Give a path from its outputs, or stdout or stderr.".into(),
                    |file| format!("Did you mean {}?", file.path),
                );
                return Err(Error::new(CommonCode::NotFound, format!("the run kept no file {path}"), hint));
            }
        };
        File::open(&on_disk).map(Some).at("read", &on_disk)
    }
}

/// One of a run's two logs, unless nothing was written to it.
pub fn open_log(run_folder: &Path, log: &str) -> Result<Option<File>> {
    if_found(File::open(run_folder.join(log))).at("read", run_folder.join(log))
}

/// A page of a kept file or a log. Without a path, a page of the list of kept files.
pub fn read_output(call: &Call, id: &RunId, path: Option<&EntryPath>, offset: u64) -> Result<TextPage> {
    let (run, limits) = (find(call, id)?, &call.core.settings.limits);
    let Some(path) = path else {
        let listing: String = run.outputs().iter().map(|file| format!("{}\t{}\n", file.size, file.path)).collect();
        return TextPage::cut(".", listing.as_bytes(), offset, limits);
    };
    let Some(mut file) = run.open(path)? else { return TextPage::cut(path, &[], offset, limits) };
    let size = file.metadata().at("read", path)?.len();
    file.seek(SeekFrom::Start(offset.min(size))).at("read", path)?;
    TextPage::read(path, file, offset, size, limits)
}

/// Copies a run's kept files into `target`, overwriting nothing. A person who typed the path is not asked again.
pub fn export(call: &Call, id: &RunId, target: &ExportTarget) -> Result<Exported> {
    let run = find(call, id)?;
    let plan = target.plan(run.outputs())?;
    if plan.files.is_empty() {
        return Ok(plan);
    }
    if call.caller == Caller::Model {
        let mut blocks = vec![
            Block::fact("From", format!("{id}, {} of {}", run.summary.script, run.summary.skill)),
            Block::fact("Into", &plan.to),
        ];
        blocks.extend(
            plan.files.iter().map(|file| Block::fact("File", format!("{} ({})", file.path, human_size(file.size)))),
        );
        blocks.extend(Block::list("Left out", &plan.left_out));
        blocks.push(Block::fact("Effect", "A script wrote these files. They are copied, and nothing is overwritten."));
        let card = Card::new(
            Kind::Export,
            format!("Copy {} to {}?", count(plan.files.len(), "file"), plan.to),
            vec![Section::of(blocks)],
        );
        Approval::ask(call, &plan, card, Vec::new())?.consume(&target.plan(run.outputs())?)?;
    }
    let intent = json!({ "run": id, "to": plan.to, "files": plan.files.len() });
    call.audited(ActorName::Exec, "export", vec![intent], || target.export(&run.folder, run.outputs()), |_| json!({}))
}
