//! The commands that run scripts and look back on runs.

use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Subcommand;
use console::Style;
use serde_json::json;
use skillhost_shared::text::{human_size, multi_line, one_line};
use skillhost_shared::{EntryPath, HostName, IoContext, Result};

use super::output::{Output, remark, warn_each};
use super::skills::{Page, note_rest};
use super::table::table;
use super::{Consent, Session};
use crate::call::Call;
use crate::card::{Block, Look, Section, count, render_sections, shell_word};
use crate::history::{RunSummary, run_folder};
use crate::ids::RunId;
use crate::ops::deps::{self, Provided};
use crate::ops::run::{self, RunResult};
use crate::ops::runs::{self, PastRun};
use crate::ops::standing;
use crate::registry::Standing;
use crate::sandbox::{ExportTarget, Exported, STDERR_LOG, STDOUT_LOG, Status};

const TIMED_OUT: u8 = 124;
const NOT_STARTED: u8 = 125;

#[derive(Subcommand)]
pub enum Command {
    /// Run a script of an enabled skill in the sandbox
    #[command(after_help = "Exit status: the script's own, 124 after a timeout, 125 if it did not start")]
    Run(RunArguments),
    /// List past runs, or show one
    Runs {
        id: Option<RunId>,
        #[command(flatten)]
        page: Page,
        /// Copy the run's kept files here, overwriting nothing
        #[arg(long, value_name = "DIR", requires = "id", conflicts_with = "file")]
        out: Option<PathBuf>,
        /// List at most this many
        #[arg(long, default_value_t = 50, value_name = "N")]
        limit: usize,
    },
    /// Install the packages that a skill declares, or named ones, for its runs
    Deps {
        name: String,
        /// A Python package, such as numpy or 'pandas>=2'
        #[arg(long, value_name = "PKG")]
        python: Vec<String>,
        /// A Node package, such as yaml or yaml@2
        #[arg(long, value_name = "PKG")]
        node: Vec<String>,
        /// Delete its packages instead
        #[arg(long, conflicts_with_all = ["python", "node"])]
        remove: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// List the scripts that you chose to always allow
    Allowed,
    /// Take back an "always allow"
    Revoke {
        /// Its id, or a skill's name for all of that skill's
        #[arg(value_name = "ID|NAME")]
        which: String,
    },
}

#[derive(clap::Args)]
pub struct RunArguments {
    name: String,
    /// Its path in the skill, such as scripts/main.py
    script: EntryPath,
    /// A file or folder that it may read, as input/NAME
    #[arg(long = "input", value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// Copy the files that it makes here, overwriting nothing
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The time limit in seconds [default: 30]
    #[arg(long, value_name = "S")]
    timeout: Option<u64>,
    /// A host that it may reach over HTTPS
    #[arg(long = "allow-host", value_name = "H")]
    hosts: Vec<HostName>,
    /// A variable of your environment that it gets; its value is redacted
    #[arg(long = "secret", value_name = "VAR")]
    secrets: Vec<String>,
    /// Run it with all of your rights
    #[arg(long)]
    unsandboxed: bool,
    #[command(flatten)]
    consent: Consent,
    /// The script's arguments
    #[arg(last = true, value_name = "ARG")]
    args: Vec<String>,
}

impl Command {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        match self {
            Self::Run(arguments) => run_script(arguments, output).or_else(|error| {
                output.failure(&error);
                Ok(NOT_STARTED.into())
            }),
            Self::Runs { id: None, limit, .. } => {
                output.show(&runs::list(&Session::call()?, 0, limit)?, |result, look| history(&result.runs, look))
            }
            Self::Runs { id: Some(id), page, out, .. } => look_back(&Session::call()?, &id, page, out, output),
            Self::Deps { name, python, node, remove, consent } => {
                let call = Session::asking(consent)?;
                output.show(
                    &if remove { deps::remove(&call, &name) } else { deps::prepare(&call, &name, &python, &node) }?,
                    packages,
                )
            }
            Self::Allowed => {
                output.show(&standing::list(&Session::call()?)?, |result, look| allowed(&result.standing, look))
            }
            Self::Revoke { which } => output.show(&standing::revoke(&Session::call()?, &which)?, |result, _| {
                format!("Revoked {}.\n", count(result.revoked.len(), "standing approval"))
            }),
        }
    }
}

fn run_script(arguments: RunArguments, output: &Output) -> Result<ExitCode> {
    let RunArguments { name, script, inputs, out, timeout, hosts, secrets, unsandboxed, consent, args } = arguments;
    let call = Session::asking(consent)?;
    let target = out.map(|out| ExportTarget::open(&out, call.asker())).transpose()?;
    let result = run::run(
        &call,
        &run::Request { skill: name, script, args, inputs, timeout_s: timeout, hosts, secrets, unsandboxed },
    )?;
    let kept = format!("The files are kept: skillhost runs {} --out DIR", result.run_id);
    let exported = target
        .map(|target| runs::export(&call, &result.run_id, &target).map_err(|error| error.with_hint(kept)))
        .transpose();

    if output.json {
        let mut object = json!(result);
        match &exported {
            Ok(exported) => exported.iter().for_each(|exported| object["exported"] = json!(exported)),
            Err(error) => object["error"] = json!(error),
        }
        output.json(&object)?;
    } else {
        relay(&call, &result, STDOUT_LOG, &result.outcome.stdout, std::io::stdout())?;
        relay(&call, &result, STDERR_LOG, &result.outcome.stderr, std::io::stderr())?;
        epilogue(&result, exported.as_ref().ok().and_then(Option::as_ref));
        exported.as_ref().err().inspect(|error| output.failure(error));
    }
    Ok(match (result.outcome.status, result.outcome.exit_code) {
        (Status::TimedOut, _) => TIMED_OUT.into(),
        (Status::Exited, Some(code)) if code != 0 || exported.is_ok() => (code as u8).into(),
        _ => ExitCode::FAILURE,
    })
}

/// Passes on all that was kept of one stream: escaped for a terminal, and byte for byte otherwise.
fn relay(call: &Call, result: &RunResult, log: &str, returned: &str, mut to: impl Write + IsTerminal) -> Result<()> {
    let mut printed = Vec::new();
    match runs::open_log(&run_folder(&call.core.settings.places, &result.run_id), log)? {
        Some(mut file) => drop(file.read_to_end(&mut printed).at("read", log)?),
        None => printed.extend_from_slice(returned.as_bytes()),
    }
    if to.is_terminal() {
        printed = multi_line(&String::from_utf8_lossy(&printed)).into_owned().into_bytes();
    }
    super::output::write_all(&mut to, &printed)
}

fn epilogue(result: &RunResult, exported: Option<&Exported>) {
    let (outcome, plain) = (&result.outcome, Style::new);
    if outcome.status != Status::Exited {
        let unconfirmed =
            if outcome.cleanup_unconfirmed { "; a process that it started may still be running" } else { "" };
        remark("ended", Style::new().red(), &format!("{}{unconfirmed}", outcome.status.to_string().replace('_', " ")));
    }
    outcome.hosts_reached.iter().for_each(|host| remark("reached", plain(), host.as_str()));
    outcome
        .hosts_refused
        .iter()
        .for_each(|host| remark("refused", Style::new().yellow(), &format!("{}: {}", host.target, host.reason)));
    outcome
        .not_kept
        .iter()
        .for_each(|file| remark("not kept", Style::new().yellow(), &format!("{}: {}", file.path, file.reason)));
    for input in result.inputs.iter().filter(|_| outcome.exit_code != Some(0)) {
        remark("input", plain(), &format!("{} was at {}", input.path, input.seen_as));
    }
    result.next_steps.iter().for_each(|step| remark("next", plain(), step));
    match exported {
        Some(exported) => remark("copied", plain(), &copied(exported)),
        None if outcome.outputs.is_empty() => {}
        None => remark(
            "kept",
            plain(),
            &format!("{}; copy with: skillhost runs {} --out DIR", count(outcome.outputs.len(), "file"), result.run_id),
        ),
    }
}

fn copied(exported: &Exported) -> String {
    match exported.files.as_slice() {
        [] => "no file".into(),
        [only] => format!("{}/{}", exported.to, only.path),
        [first, rest @ ..] => format!("{}/{} and {} more", exported.to, first.path, rest.len()),
    }
}

fn look_back(call: &Call, id: &RunId, page: Page, out: Option<PathBuf>, output: &Output) -> Result<ExitCode> {
    if let Some(out) = out {
        let exported = runs::export(call, id, &ExportTarget::open(&out, call.asker())?)?;
        return output.show(&exported, |exported, _| format!("Copied {}\n", one_line(&copied(exported))));
    }
    if let Some(path) = page.file {
        let page = runs::read_output(call, id, Some(&path), page.offset)?;
        return output.show(&page, |page, _| multi_line(&page.text).into_owned()).inspect(|_| note_rest(output, &page));
    }
    let run = runs::find(call, id)?;
    let mut object = json!(run.summary);
    json!(run.outcome).as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
    output.show(&object, |_, look| past_run(&run, look))
}

fn packages(provided: &Provided, look: Look) -> String {
    warn_each(&provided.warnings);
    let Some(environment) = &provided.environment else { return format!("{} has no packages.\n", provided.skill) };
    let rows = environment
        .packages
        .iter()
        .map(|package| [package.name.clone(), package.version.clone(), package.runtime.to_string()]);
    table(look, ["PACKAGE", "VERSION", "FOR"], rows)
}

fn history(runs: &[RunSummary], look: Look) -> String {
    let row = |run: &RunSummary| {
        [
            run.run_id.to_string(),
            format!("{:.0}", run.started_at),
            run.ending(),
            run.skill.to_string(),
            run.script.to_string(),
        ]
    };
    if runs.is_empty() {
        "No script has been run.\n".into()
    } else {
        table(look, ["RUN", "STARTED", "ENDED", "SKILL", "SCRIPT"], runs.iter().map(row))
    }
}

fn past_run(PastRun { summary, outcome, .. }: &PastRun, look: Look) -> String {
    let words = [summary.script.as_str()].into_iter().chain(summary.args.iter().map(String::as_str));
    let mut blocks = vec![
        Block::fact("Skill", format!("{}, digest {}", summary.skill, summary.digest.short())),
        Block::fact("Command", words.map(shell_word).collect::<Vec<_>>().join(" ")),
        Block::fact("Started", format!("{:.0}", summary.started_at)),
        Block::fact("Ended", summary.ending()),
    ];
    if let Some(outcome) = outcome {
        blocks.extend([
            Block::fact("Took", format!("{} ms", outcome.duration_ms)),
            Block::fact("Sandbox", outcome.sandbox),
        ]);
        blocks.extend(Block::list("Reached", &outcome.hosts_reached));
        blocks.extend(
            outcome
                .outputs
                .iter()
                .map(|file| Block::fact("Kept", format!("{} ({})", file.path, human_size(file.size)))),
        );
        let logs =
            [("stdout", &outcome.stdout), ("stderr", &outcome.stderr)].into_iter().filter(|(_, text)| !text.is_empty());
        blocks.extend(logs.map(|(path, text)| Block::Code { path: path.into(), text: text.clone() }));
    }
    render_sections(&[Section::headed(&summary.run_id, blocks)], look)
}

fn allowed(standing: &[Standing], look: Look) -> String {
    let row = |standing: &Standing| {
        let inputs: Vec<_> = standing.inputs.iter().map(|input| input.display().to_string()).collect();
        [
            standing.id.to_string(),
            standing.skill.to_string(),
            standing.script.to_string(),
            if inputs.is_empty() { "none".into() } else { inputs.join(", ") },
        ]
    };
    if standing.is_empty() {
        "Every run asks you first.\n".into()
    } else {
        table(look, ["ID", "SKILL", "SCRIPT", "INPUTS"], standing.iter().map(row))
    }
}
