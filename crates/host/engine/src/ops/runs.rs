//! Past runs: their results, logs and kept files.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::files::if_found;
use skillhost_model::ids::{RunId, WorkspaceId};
use skillhost_sandbox::Status;
use skillhost_sandbox::{
    ExportTarget, Exported, KEPT_FILES, KeptFile, Outcome, STDERR_LOG, STDOUT_LOG,
};
use skillhost_shared::text::human_size;
use skillhost_shared::{CommonCode, EntryPath, Error, IoContext, Result, SkillRoot};
use skillhost_shared::{Digest, SkillName};
use skillhost_store::audit::without_queries;
use skillhost_store::history::{RunSummary, run_folder};

use super::read::TextPage;
use crate::call::Call;
use crate::caller::Caller;
use crate::card::{Block, Card, Kind, Section, count, shell_word};
use crate::gate::{self, Binding, WriteFiles};

/// A page of the history.
#[derive(Debug, Serialize)]
pub struct Runs {
    /// The runs, newest first.
    pub runs: Vec<RunSummary>,
}

/// At most `limit` past runs, after the newest `offset`.
pub fn list(call: &Call, offset: usize, limit: usize) -> Result<Runs> {
    Ok(Runs {
        runs: call
            .history()
            .call(move |history| history.latest(offset, limit))?,
    })
}

/// At most `limit` ids of past runs that begin with `start`.
pub fn ids_starting_with(call: &Call, start: String, limit: usize) -> Result<Vec<RunId>> {
    call.history()
        .call(move |history| history.ids_starting_with(&start, limit))
}

/// A run in the history.
pub struct PastRun {
    /// What was run, and when.
    pub summary: RunSummary,
    /// `None` while it runs, and if it never started or its host was killed.
    pub outcome: Option<Outcome>,
    folder: PathBuf,
}

/// The past run with this id.
pub fn find(call: &Call, id: &RunId) -> Result<PastRun> {
    let (folder, id) = (run_folder(call.places(), id), id.clone());
    let (summary, outcome) = call.history().call(move |history| history.find(&id))?;
    Ok(PastRun {
        summary,
        outcome,
        folder,
    })
}

/// The script and its arguments, as a shell would need them.
pub fn command_line(run: &RunSummary) -> String {
    let words = [run.script.as_str()]
        .into_iter()
        .chain(run.args.iter().map(String::as_str));
    words.map(shell_word).collect::<Vec<_>>().join(" ")
}

impl PastRun {
    /// The files that it kept.
    pub fn outputs(&self) -> &[KeptFile] {
        self.outcome
            .as_ref()
            .map_or(&[], |outcome| &outcome.outputs)
    }

    /// What a person is shown of it, besides its logs and files.
    pub fn blocks(&self) -> Vec<Block> {
        let run = &self.summary;
        let mut blocks = vec![
            Block::fact("Command", command_line(run)),
            Block::fact("Digest", run.digest),
        ];
        blocks.extend(
            run.workspace_id
                .iter()
                .map(|id| Block::fact("Workspace", id)),
        );
        blocks.extend(self.outcome.iter().flat_map(outcome_blocks));
        if run.status.is_none() {
            blocks.push(Block::fact(
                "State",
                "It is still running, or its host was killed.",
            ));
        }
        blocks
    }

    /// A kept file or else, for `stdout` and `stderr`, a log. A log with nothing in it is `None`.
    pub fn open(&self, path: &EntryPath) -> Result<Option<File>> {
        let on_disk = match path.as_str() {
            _ if self.outputs().iter().any(|file| file.path == *path) => {
                self.folder.join(KEPT_FILES).join(path)
            }
            "stdout" | STDOUT_LOG => return open_log(&self.folder, STDOUT_LOG),
            "stderr" | STDERR_LOG => return open_log(&self.folder, STDERR_LOG),
            _ => {
                let namesake = self
                    .outputs()
                    .iter()
                    .find(|file| file.path.file_name() == path.file_name());
                let hint = namesake.map_or_else(
                    || "Give a path from its outputs, or stdout or stderr.".into(),
                    |file| format!("Did you mean {}?", file.path),
                );
                return Err(Error::new(
                    CommonCode::NotFound,
                    format!("the run kept no file {path}"),
                    hint,
                ));
            }
        };
        File::open(&on_disk).map(Some).at("read", &on_disk)
    }
}

fn outcome_blocks(outcome: &Outcome) -> Vec<Block> {
    let mut blocks = vec![
        Block::fact("Sandbox", outcome.sandbox),
        Block::fact(
            "Took",
            format!("{:.2} s", outcome.duration_ms as f64 / 1000.0),
        ),
    ];
    blocks.extend(Block::list("Reached", &outcome.hosts_reached));
    blocks.extend(Block::list(
        "Refused",
        outcome
            .hosts_refused
            .iter()
            .map(|host| format!("{} ({})", host.target, host.reason)),
    ));
    blocks.extend(Block::list(
        "Not kept",
        outcome
            .not_kept
            .iter()
            .map(|file| format!("{} ({})", file.path, file.reason)),
    ));
    if outcome.stdout.is_empty() && outcome.stderr.is_empty() {
        blocks.push(Block::fact("Output", "It printed nothing."));
    }
    if outcome.cleanup_unconfirmed {
        blocks.push(Block::Warning(
            "A process that it started may still be running.".into(),
        ));
    }
    blocks.extend(
        outcome
            .advice
            .iter()
            .map(|advice| Block::Warning(advice.to_string())),
    );
    blocks
}

/// One of a run's two logs, unless nothing was written to it.
pub fn open_log(run_folder: &Path, log: &str) -> Result<Option<File>> {
    if_found(File::open(run_folder.join(log))).at("read", run_folder.join(log))
}

/// A page of a kept file or a log. Without a path, a page of the list of kept files.
pub fn read_output(
    call: &Call,
    id: &RunId,
    path: Option<&EntryPath>,
    offset: u64,
) -> Result<TextPage> {
    let (run, limits) = (find(call, id)?, call.limits());
    let Some(path) = path else {
        let files = run.outputs().iter().map(|file| (file.size, &file.path));
        return TextPage::listing(&SkillRoot::TOP, files, offset, limits);
    };
    let Some(mut file) = run.open(path)? else {
        return TextPage::cut(path, &[], offset, limits);
    };
    let size = file.metadata().at("read", path)?.len();
    file.seek(SeekFrom::Start(offset.min(size)))
        .at("read", path)?;
    TextPage::read(path, file, offset, size, limits)
}

/// The folder that the caller named for an export.
pub fn export_target(call: &Call, named: &Path) -> Result<ExportTarget> {
    ExportTarget::open(&call.places().expand_home(named), call.asker())
}

/// Copies a run's kept files into `target`, overwriting nothing. A person who typed the path is not asked again.
pub fn export(call: &Call, id: &RunId, target: &ExportTarget) -> Result<Exported> {
    let run = find(call, id)?;
    let plan = target.plan(run.outputs())?;
    if plan.files.is_empty() {
        return Ok(plan);
    }
    let permit = match call.caller {
        Caller::Person => gate::requested_by_person(call, None),
        Caller::Model => gate::ask(
            call,
            &ExportPlan {
                run: &run,
                target,
                shown: &plan,
            },
        ),
    }?;
    let intent = json!({ "run": id, "to": plan.to, "files": plan.files.len() });
    call.audited(
        ActorName::Exec,
        "export",
        vec![intent],
        || permit.write(|writing| writing.export(target, &run.folder, run.outputs())),
        |_| json!({}),
    )
}

struct ExportPlan<'a> {
    run: &'a PastRun,
    target: &'a ExportTarget,
    shown: &'a Exported,
}

impl gate::Plan for ExportPlan<'_> {
    type Effect = WriteFiles;

    fn card(&self, _: &Call) -> Result<Card> {
        Ok(export_card(&self.run.summary, self.shown))
    }

    fn binding(&self) -> Result<Binding> {
        Binding::of(self.shown)
    }

    fn recheck(&self, _: &Call) -> Result<Binding> {
        Binding::of(&self.target.plan(self.run.outputs())?)
    }
}

fn export_card(run: &RunSummary, plan: &Exported) -> Card {
    let mut blocks = vec![
        Block::fact(
            "From",
            format!("{}, {} of {}", run.run_id, run.script, run.skill),
        ),
        Block::fact("Into", &plan.to),
    ];
    blocks.extend(file_blocks("File", &plan.files));
    blocks.extend(Block::list("Hidden, left out", &plan.left_out));
    blocks.push(Block::fact(
        "Effect",
        "A script wrote these files. They are copied, and nothing is overwritten.",
    ));
    let title = format!("Copy {} to {}?", count(plan.files.len(), "file"), plan.to);
    Card::new(Kind::Export, title, vec![Section::of(blocks)])
}

/// A fact for each file, with its size.
pub fn file_blocks(label: &str, files: &[KeptFile]) -> impl Iterator<Item = Block> {
    files
        .iter()
        .map(move |file| Block::fact(label, format!("{} ({})", file.path, human_size(file.size))))
}

/// What is recorded of work that has ended well.
pub(crate) struct Ended<'a> {
    /// For the audit log.
    pub detail: serde_json::Value,
    /// For the history, if a program ran.
    pub outcome: Option<&'a Outcome>,
}

/// Does `work` between its entries in the audit log and in the history, which are written side by side.
pub(crate) fn recorded<T>(
    call: &Call,
    event: &str,
    intent: serde_json::Value,
    run: &RunSummary,
    work: impl FnOnce() -> Result<T>,
    ended: impl Fn(&T) -> Ended<'_>,
) -> Result<T> {
    let history = call.history();
    let noted = run.clone();
    let beginning = history.begin(move |history| history.begin(&noted));
    let mut ending = None;
    let effect = || {
        let result = beginning.wait().and_then(|()| work());
        let outcome = result
            .as_ref()
            .ok()
            .and_then(|value| ended(value).outcome.cloned());
        let (status, exit_code) = match (&result, &outcome) {
            (_, Some(outcome)) => (outcome.status, outcome.exit_code),
            (Ok(_), None) => (Status::Exited, Some(0)),
            (Err(_), None) => (Status::Failed, None),
        };
        let run = RunSummary {
            status: Some(status),
            exit_code,
            ..run.clone()
        };
        ending = Some(history.begin(move |history| history.end(run, outcome.as_ref())));
        result
    };
    let result = call.audited(ActorName::Exec, event, vec![intent], effect, |value| {
        ended(value).detail
    });
    let id = run.run_id.clone();
    let ending = ending.unwrap_or_else(|| history.begin(move |history| history.forget(&id)));
    if let Err(cause) = ending.wait() {
        tracing::warn!("the history does not show how the run ended: {cause}");
    }
    result
}

/// The history's entry for `what` is done in a workspace, listed under one of its skills.
pub(crate) fn workspace_summary(
    call: &Call,
    id: &WorkspaceId,
    (skill, digest): (&SkillName, Digest),
    what: &str,
    args: &[&str],
) -> Result<RunSummary> {
    Ok(RunSummary {
        run_id: RunId::random(),
        skill: skill.clone(),
        script: what.parse()?,
        args: args
            .iter()
            .map(|text| without_queries(&call.secrets().redact(text)))
            .collect(),
        workspace_id: Some(id.clone()),
        task: call.task.id.clone(),
        started_at: jiff::Timestamp::now(),
        status: None,
        exit_code: None,
        digest,
    })
}
