//! The commands of a workspace. Each runs on a thread of its own, so that it can outlast a call.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_model::codes::Code;
use skillhost_model::ids::RunId;
use skillhost_sandbox::{
    Advice, Capture, Cause, Command, Ending, FailedCommand, Lifetime, Relay, RunOutcome,
    ShellProgram, Status, Stream, Streams, is_scratch_path,
};
use skillhost_shared::text::shorten;
use skillhost_shared::{CommonCode, Error, HostName, Result};
use skillhost_store::history::{RunSummary, run_folder};
use skillhost_workspace::ChangedFile;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::open::WorkspaceState;
use super::{GrantedSkill, Notice, Workspace, lock};
use crate::call::Call;
use crate::ops::runs::{RecordedEnd, recorded};
use crate::wording::Hint;

/// So many finished commands can still be asked about. All of them are in the history.
const REMEMBERED: usize = 32;
const LISTED_CHANGES: usize = 100;
const AUDITED_CHARS: usize = 1000;

/// A command to run.
pub(crate) struct CommandRequest {
    /// The command's text, or none for an interactive shell.
    pub text: Option<String>,
    pub timeout: Duration,
    /// Connects the command to the person who started it.
    pub relay: Option<Box<dyn Relay>>,
}

/// How far a command has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum CommandStatus {
    /// The command has ended with this status.
    Ended(Status),
    /// The command is still running.
    Unfinished(Unfinished),
}

/// The status of a command that goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unfinished {
    Running,
}

/// Exit code 0 means that the command exited with 0, and nothing more.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CommandResult {
    /// The command's id, in the history too.
    pub run_id: RunId,
    /// Whether the command is still running, or how it ended.
    pub status: CommandStatus,
    /// The exit code if the command `exited`: 128 plus the signal's number if a signal ended it.
    pub exit_code: Option<i32>,
    /// Standard output since the last result: the head and the tail if that is long.
    pub stdout: String,
    /// Standard error since the last result, cut like `stdout`.
    pub stderr: String,
    /// Whether either was cut.
    pub truncated: bool,
    /// The first files of the folder and the inputs that have changed since the last command.
    pub changed: Vec<ChangedFile>,
    /// How many files changed in all.
    pub changed_count: usize,
    /// What to do next, and what else has happened in the workspace.
    pub next_steps: Vec<String>,
}

/// A command's result, without its output.
#[derive(Clone)]
struct FinishedCommand {
    status: Status,
    exit_code: Option<i32>,
    changed: Vec<ChangedFile>,
    changed_count: usize,
    notices: Vec<Notice>,
}

/// A handle to a command that has been started.
pub(crate) struct RunningCommand {
    id: RunId,
    stop: CancellationToken,
    /// What the command has printed since its last result.
    unread: Mutex<Capture>,
    finished: watch::Sender<Option<Result<FinishedCommand>>>,
}

/// The commands of one workspace, oldest first.
#[derive(Default)]
pub(super) struct Commands(VecDeque<Arc<RunningCommand>>);

impl RunningCommand {
    fn is_finished(&self) -> bool {
        self.finished.borrow().is_some()
    }

    /// Stops the command, and every process that it has started.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Keeps the output of `command` for its results, and stops it once that is over `max_bytes`.
    fn wait_unread(
        &self,
        command: &mut Command,
        whole: &mut Capture,
        max_bytes: u64,
    ) -> Result<(Ending, Option<Notice>)> {
        let stopper = command.stopper();
        let mut printed = 0;
        let ending = command.wait(&mut |stream: Stream, piece| {
            whole.push(stream as usize, piece);
            if printed <= max_bytes {
                lock(&self.unread).push(stream as usize, piece);
                printed += piece.len() as u64;
            }
            if printed > max_bytes {
                stopper.stop();
            }
        })?;
        Ok((
            ending,
            (printed > max_bytes).then_some(Notice::Flooded(max_bytes)),
        ))
    }

    /// The command's result, after waiting at most `timeout` for its end.
    pub fn result(
        &self,
        call: &Call,
        workspace: &Workspace,
        timeout: Duration,
    ) -> Result<CommandResult> {
        let mut finished = self.finished.subscribe();
        call.wait(async {
            drop(tokio::time::timeout(timeout, finished.wait_for(Option::is_some)).await)
        })?;
        self.result_now(call, workspace)
    }

    /// The command's result once it has ended. Cancelling the call stops it.
    pub fn final_result(&self, call: &Call, workspace: &Workspace) -> Result<CommandResult> {
        let mut finished = self.finished.subscribe();
        if call
            .wait(async { drop(finished.wait_for(Option::is_some).await) })
            .is_err()
        {
            self.stop();
            call.runtime()
                .block_on(async { drop(finished.wait_for(Option::is_some).await) });
        }
        self.result_now(call, workspace)
    }

    fn result_now(&self, call: &Call, workspace: &Workspace) -> Result<CommandResult> {
        let finished = self.finished.borrow().clone().transpose()?;
        let mut unread = lock(&self.unread);
        let mut result = CommandResult {
            run_id: self.id.clone(),
            status: CommandStatus::Unfinished(Unfinished::Running),
            exit_code: None,
            stdout: String::new(),
            stderr: String::new(),
            truncated: false,
            changed: Vec::new(),
            changed_count: 0,
            next_steps: Vec::new(),
        };
        let mut notices = vec![Notice::StillRunning(self.id.clone())];
        notices.extend(workspace.installing.borrow().then_some(Notice::Installing));
        if let Some(finished) = finished {
            result.status = CommandStatus::Ended(finished.status);
            result.exit_code = finished.exit_code;
            result.changed = call.first_that_fit(4, finished.changed);
            result.changed_count = finished.changed_count;
            notices = finished.notices;
            unread.flush();
        }
        // The output gets the room that the rest leaves, with the notice of a cut.
        notices.push(Notice::OutputCut(self.id.clone()));
        result.next_steps = workspace.render_notices(call, &notices);
        let printed = unread.take(call.room_beside(&result));
        if !printed.truncated {
            result.next_steps.pop();
        }
        result.stdout = printed.stdout;
        result.stderr = printed.stderr;
        result.truncated = printed.truncated;
        Ok(result)
    }
}

impl Workspace {
    /// `notices` in the words of the call's interface.
    pub fn render_notices(&self, call: &Call, notices: &[Notice]) -> Vec<String> {
        let word = |notice| call.hint(Hint::Workspace(self.id(), notice));
        let mut steps: Vec<_> = notices.iter().map(word).collect();
        // A refresh that keeps failing says so at each read and write.
        steps.dedup();
        steps
    }

    /// The history's entry for something that is done in it, such as `bash` or `save`.
    pub fn summary(&self, call: &Call, what: &str, args: &[&str]) -> Result<RunSummary> {
        let grants = lock(&self.grants);
        let first = &grants.skills.first().ok_or_else(Error::cancelled)?.skill;
        let skill = (&first.key.name, first.version.digest);
        crate::ops::runs::workspace_summary(call, self.id(), skill, what, args)
    }

    /// The command `id`, which this workspace has started lately.
    pub fn command(&self, id: &RunId) -> Result<Arc<RunningCommand>> {
        let found = lock(&self.commands)
            .0
            .iter()
            .find(|command| command.id == *id)
            .cloned();
        found.ok_or_else(|| {
            Error::new(
                CommonCode::NotFound,
                format!(
                    "{id} is not among the last {REMEMBERED} commands of {}",
                    self.id()
                ),
                "Check the id. The output of an earlier command is in the history.",
            )
        })
    }

    /// Starts a command.
    pub fn start(
        self: &Arc<Self>,
        call: &Call,
        request: CommandRequest,
    ) -> Result<Arc<RunningCommand>> {
        let args = request
            .text
            .as_deref()
            .map_or(vec!["-i"], |text| vec!["-c", text]);
        let summary = self.summary(call, "bash", &args)?;
        let call = call.detached(self.call.cancel.child_token());
        let running = Arc::new(RunningCommand {
            id: summary.run_id.clone(),
            stop: call.cancel.clone(),
            unread: Mutex::new(Capture::new(
                &call.secrets().redactor,
                &call.run_limits(),
                None,
            )),
            finished: watch::Sender::new(None),
        });
        let mut commands = lock(&self.commands);
        let most = call.limits().runs_at_once;
        if commands
            .0
            .iter()
            .filter(|command| !command.is_finished())
            .count() as u64
            >= most
        {
            return Err(Error::new(
                Code::Busy,
                format!(
                    "{most} commands are running in {}, which is the limit (`limits.runs_at_once`)",
                    self.id()
                ),
                "Wait for one, or stop it. A server belongs in the background, with `&`.",
            ));
        }
        let shared = running.clone();
        self.spawn(move |workspace| {
            let run = || workspace.run_recorded(&call, &summary, request, &shared);
            let finished = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
            let finished =
                finished.unwrap_or_else(|_| Err(Error::internal("a command's thread panicked")));
            shared.finished.send_replace(Some(finished));
        })?;
        let oldest = commands.0.iter().position(|command| command.is_finished());
        if let Some(oldest) = oldest.filter(|_| commands.0.len() >= REMEMBERED) {
            commands.0.remove(oldest);
        }
        commands.0.push_back(running.clone());
        Ok(running)
    }

    fn run_recorded(
        &self,
        call: &Call,
        summary: &RunSummary,
        request: CommandRequest,
        running: &RunningCommand,
    ) -> Result<FinishedCommand> {
        let text = summary.args.last().map(|text| shorten(text, AUDITED_CHARS));
        let intent = json!({ "workspace": self.id(), "run": summary.run_id, "command": text });
        let run = || self.run(call, request, running);
        let ended = recorded(
            call,
            "command",
            intent,
            summary,
            run,
            |(outcome, finished)| RecordedEnd {
                detail: json!({
                    "run": summary.run_id, "status": outcome.status, "exit_code": outcome.exit_code,
                    "changed": finished.changed_count, "hosts_reached": outcome.hosts_reached,
                }),
                outcome: Some(outcome),
            },
        );
        ended.map(|(_, finished)| finished)
    }

    fn run(
        &self,
        call: &Call,
        mut request: CommandRequest,
        running: &RunningCommand,
    ) -> Result<(RunOutcome, FinishedCommand)> {
        self.wait_for_packages(call)?;
        let mut command = self.launch(&mut request)?;
        let started = Instant::now();
        let limits = call.limits();
        let redactor = &call.secrets().redactor;
        let folder = run_folder(call.places(), &running.id);
        let mut whole = Capture::new(redactor, &call.run_limits(), Some(&folder));
        let shown = request.relay.as_mut().filter(|relay| relay.shows_output());
        let stopper = command.stopper();
        let wait = || match shown {
            Some(relay) => {
                let (ending, failure) = command.wait_relaying(&mut whole, &mut **relay)?;
                Ok((ending, failure.map(Notice::Failed)))
            }
            None => running.wait_unread(&mut command, &mut whole, limits.command_output_bytes),
        };
        let (ending, stopped_for) = call.on_cancel(move || stopper.stop(), wait).0?;
        request.relay = None;
        command.drain()?;

        let mut outcome = RunOutcome::new(&ending, &whole.finish(), self.tier, started.elapsed());
        let mut state = self.state();
        if let Some(notice) = stopped_for {
            outcome.status = Status::Failed;
            outcome.exit_code = None;
            state.notify(notice);
        }
        let text = request.text.unwrap_or_default();
        let finished = self.inspect_result(&mut state, &text, &ending, &mut outcome);
        Ok((outcome, finished))
    }

    fn launch(&self, request: &mut CommandRequest) -> Result<Command> {
        let mut state = self.open_state()?;
        self.ready(&mut state)?;
        self.refresh(&mut state)?;
        let directory = state.tree.ready_start()?;
        let terminal = request
            .relay
            .as_mut()
            .map(|relay| relay.terminal())
            .transpose()?
            .flatten();
        let (streams, kind) = match terminal {
            Some((slave, kind)) => (Streams::Terminal(slave), kind),
            None => (
                Streams::Pipes {
                    stdin: request
                        .relay
                        .as_ref()
                        .is_some_and(|relay| relay.has_input()),
                },
                "dumb".to_owned(),
            ),
        };
        let interactive = ShellProgram::Interactive { terminal: &kind };
        let program = request
            .text
            .as_deref()
            .map_or(interactive, ShellProgram::Command);
        state.has_run = true;
        state.shell()?.prepare_for(program)?;
        let mut command = state
            .shell()?
            .start(program, &directory, request.timeout, streams)?;
        if let Some((relay, stdin)) = request.relay.as_mut().zip(command.take_stdin()) {
            relay.connect_input(stdin)?;
        }
        Ok(command)
    }

    /// Finds out what a command has changed and what it lacked.
    fn inspect_result(
        &self,
        state: &mut WorkspaceState,
        text: &str,
        ending: &Ending,
        outcome: &mut RunOutcome,
    ) -> FinishedCommand {
        // Only an error's own stream is read if the command succeeded, as it may end in `| tail`.
        let printed = match outcome.exit_code {
            Some(0) => outcome.stderr.clone(),
            _ => format!("{}\n{}", outcome.stderr, outcome.stdout),
        };
        let grants = self.grants();
        if let Some(shell) = &mut state.shell {
            outcome.add_traffic(shell.take_traffic(), &self.call.secrets().redactor);
            let failed = FailedCommand {
                printed: &printed,
                cause: &ending.cause,
                hosts: &grants.hosts,
                keys: &grants.keys,
                refused: &outcome.hosts_refused,
                text,
            };
            outcome.advice = failed.advice(shell.sandbox());
        }
        // Anyone could own the name of a skill's or the folder's own module on the index.
        outcome.advice.retain_mut(|advice| {
            for one in &grants.skills {
                advice.exclude_own_modules(&one.needs, &one.files);
            }
            !advice.is_for_one_of(state.tree.files())
        });
        let mut notices = state.take_notices();
        let has_ended = |shell: &mut skillhost_sandbox::Shell| {
            !ending.cleanup_confirmed || !shell.sandbox().is_ready()
        };
        if let Some(shell) = state.shell.take_if(has_ended) {
            shell.sandbox().end();
            let is_news = self.lifetime == Lifetime::Lasting || matches!(ending.cause, Cause::Lost);
            notices.extend(is_news.then_some(Notice::ProcessesEnded(None)));
        }
        // A client such as curl takes the proxy's refusal for the page, and exits with 0.
        let was_refused = |host: &&HostName| {
            let mut targets = outcome
                .hosts_refused
                .iter()
                .filter_map(|refused| refused.target.rsplit_once(':'));
            targets.any(|(name, _port)| name == host.as_str())
        };
        notices.extend(
            grants
                .hosts
                .iter()
                .filter(was_refused)
                .cloned()
                .map(Notice::NeedsHttps),
        );
        let misplaced =
            misplaced_skill_file(&grants.skills, &state.tree.seen_skills(), text, &printed);
        for advice in &outcome.advice {
            let Advice::UnreadablePath { path } = advice else {
                notices.push(Notice::Lacked(advice.clone()));
                continue;
            };
            if misplaced.is_some() {
                continue;
            }
            notices.extend(match state.tree.name_of_copy(Path::new(path)) {
                Some(copy) => Some(Notice::UsedOriginal(path.clone(), copy)),
                None => (!is_scratch_path(path)).then(|| Notice::Lacked(advice.clone())),
            });
        }
        if let Some(path) = misplaced {
            notices.push(Notice::MisplacedSkillFile(path));
        } else if outcome.exit_code != Some(0) && text.contains("{baseDir}") {
            notices.push(Notice::UsedPlaceholder);
        }
        if !state.has_warned_of_commits && text.contains("git ") && state.tree.has_new_history() {
            state.has_warned_of_commits = true;
            notices.push(Notice::HistoryChanged);
        }
        if outcome.exit_code != Some(0) {
            let missed = state
                .left_out
                .iter()
                .filter(|entry| mentions(&printed, &entry.path));
            notices.extend(missed.take(3).cloned().map(Notice::MissedLeftOut));
        }
        if let Some(reason) = self.reason_ended.get() {
            notices.push(Notice::Failed(self.call.has_ended(self.id(), reason)));
        }
        let changes = match self.lifetime {
            Lifetime::Lasting => state.tree.report_changes(),
            Lifetime::OneCommand => Ok(Vec::new()),
        };
        let mut changed = changes.unwrap_or_else(|error| {
            notices.push(Notice::Failed(error));
            Vec::new()
        });
        let changed_count = changed.len();
        changed.truncate(LISTED_CHANGES);
        FinishedCommand {
            status: outcome.status,
            exit_code: outcome.exit_code,
            changed,
            changed_count,
            notices,
        }
    }
}

/// The right path of a skill's file that `command` names in another folder, if `printed` says that
/// it is not there. Skills give their paths from their own folder, or from an agent's.
fn misplaced_skill_file(
    skills: &[GrantedSkill],
    folder: &Path,
    command: &str,
    printed: &str,
) -> Option<String> {
    const NOT_FOUND: [&str; 4] = ["No such file", "not found", "Cannot find", "ENOENT"];
    let complaints = printed
        .lines()
        .filter(|line| NOT_FOUND.iter().any(|sign| line.contains(sign)));
    let complaints = Vec::from_iter(complaints);
    if complaints.is_empty() {
        return None;
    }
    let mut files = skills.iter().flat_map(|one| {
        let name = &one.skill.key.name;
        one.files
            .iter()
            .map(move |file| (name, file.path.to_string()))
    });
    files.find_map(|(name, path)| {
        let right = format!("$SKILLS/{name}/{path}");
        // A bare name such as README.md is more likely meant for a file of the folder.
        let is_the_skills = path.contains('/') || command.contains(&format!("{name}/{path}"));
        // A script that was found names its own path when it misses something else.
        let was_found = || printed.contains(&format!("{}/{name}/{path}", folder.display()));
        let is_missed = is_the_skills
            && mentions(command, &path)
            && !command.contains(&right)
            && complaints.iter().any(|line| mentions(line, &path))
            && !was_found();
        is_missed.then_some(right)
    })
}

/// Whether `printed` has `path` in it as a whole name, or is Git's complaint about that folder.
fn mentions(printed: &str, path: &str) -> bool {
    if path.ends_with(".git") && printed.contains("ot a git repository") {
        return true;
    }
    let is_in_a_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    printed.match_indices(path).any(|(at, _)| {
        !printed[..at].ends_with(is_in_a_name)
            && !printed[at + path.len()..].starts_with(is_in_a_name)
    })
}
