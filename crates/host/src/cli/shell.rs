//! `skillhost shell`.

use std::io::{self, IsTerminal};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use console::Style;
use serde_json::json;
use skillhost_engine::call::Call;
use skillhost_engine::card::{count, shell_word};
use skillhost_engine::ops::workspace::{
    self, CommandResult, CommandStatus, OpenRequest, SaveRequest,
};
use skillhost_model::ids::WorkspaceId;
use skillhost_sandbox::Status;
use skillhost_shared::{Error, HostName, Result};
use skillhost_workspace::VARIABLES;

use super::output::{Output, remark};
use super::prefix::IdPrefix;
use super::relay::{Mode, StandardStreams};
use super::run::{NOT_STARTED, TIMED_OUT};
use super::{Consent, Session, workspaces};

#[derive(clap::Args)]
pub struct ShellFlags {
    /// Enabled skills; each is at $SKILLS/NAME
    #[arg(value_name = "SKILL", required_unless_present = "resume")]
    skills: Vec<String>,
    /// Work in a copy of this folder [default: an empty one, saved to the current folder]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Copy only this path or glob of the folder
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Include Git history even where it holds more than the copy
    #[arg(long)]
    history: bool,
    /// Another file or folder, copied to $INPUTS/NAME
    #[arg(long = "input", value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// A Python package, such as numpy or 'pandas>=2'
    #[arg(long, value_name = "PKG")]
    python: Vec<String>,
    /// A Node package, such as yaml or yaml@2
    #[arg(long, value_name = "PKG")]
    node: Vec<String>,
    /// Leave out the packages that the skills ask for, as naming any also does
    #[arg(long, conflicts_with_all = ["python", "node"])]
    no_packages: bool,
    /// A host that commands may reach over HTTPS
    #[arg(long = "allow-host", value_name = "H")]
    hosts: Vec<HostName>,
    /// A port of the workspace to open in your browser
    #[arg(long = "port", value_name = "N")]
    ports: Vec<NonZeroU16>,
    /// A key of [exec.keys], with its host; commands see a placeholder
    #[arg(long = "key", value_name = "VAR")]
    keys: Vec<String>,
    /// Go on with an ended workspace's files
    #[arg(long, value_name = "ID")]
    resume: Option<IdPrefix>,
    /// Save the changes to this folder instead
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// The command's time limit in seconds [default: 600]
    #[arg(long, value_name = "S")]
    timeout: Option<u64>,
    #[command(flatten)]
    consent: Consent,
    /// A program with its arguments, or one line for bash [default: an interactive shell]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(arguments: ShellFlags, output: &Output) -> ExitCode {
    work(arguments, output).unwrap_or_else(|error| {
        output.failure(&error);
        NOT_STARTED.into()
    })
}

fn work(arguments: ShellFlags, output: &Output) -> Result<ExitCode> {
    let is_at_a_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let (command, mode) = match (command_line(&arguments.command), output.json) {
        (None, false) if is_at_a_terminal => (None, Mode::Interactive),
        (None, _) if io::stdin().is_terminal() => {
            let hint = "Give a command after --, or leave the output at the terminal.";
            return Err(Error::invalid(
                "an interactive shell needs the terminal for its output",
                hint,
            ));
        }
        (command, json) => (
            Some(command.unwrap_or_else(|| "exec bash".to_owned())),
            if json { Mode::Captured } else { Mode::Streamed },
        ),
    };
    let call = Session::asking(arguments.consent)?;
    workspace::command_timeout(&call, arguments.timeout)?;
    let request = OpenRequest {
        workspace_id: arguments
            .resume
            .map(|typed| workspaces::complete(&call, &typed))
            .transpose()?,
        skills: arguments.skills,
        folder: arguments.folder,
        only: arguments.only,
        history: arguments.history,
        inputs: arguments.inputs,
        takes_offer: !arguments.no_packages
            && arguments.python.is_empty()
            && arguments.node.is_empty(),
        python: arguments.python,
        node: arguments.node,
        hosts: arguments.hosts,
        ports: arguments.ports,
        keys: arguments.keys,
        is_for_one_command: true,
    };
    let relay = Box::new(StandardStreams::new(mode)?);
    let opened = workspace::open(&call, &request)?;
    let id = &opened.workspace_id;
    // The result comes only when the command has ended, and a port's address is needed before that.
    if !output.json || !opened.ports.is_empty() {
        opened
            .next_steps
            .iter()
            .for_each(|step| remark("note", Style::new().yellow(), step));
    }
    if mode == Mode::Interactive {
        remark(
            "workspace",
            Style::new(),
            &format!("{id}. Leave with `exit`, to see what would be saved."),
        );
    }
    let ran = workspace::attach(&call, id, command, arguments.timeout, relay);
    let ran = ran.inspect_err(|_| drop(workspace::close(&call, id)))?;
    let save = SaveRequest {
        paths: Vec::new(),
        to: arguments.to,
    };
    Ok(finish(&call, id, (json!(opened), &ran), &save, output))
}

/// Shows the save card, ends the workspace, and reports. The command has run, so no failure from
/// here on may be told as one to start it.
fn finish(
    call: &Call,
    id: &WorkspaceId,
    (mut object, ran): (serde_json::Value, &CommandResult),
    save: &SaveRequest,
    output: &Output,
) -> ExitCode {
    let CommandStatus::Ended(status) = ran.status else {
        return ExitCode::FAILURE;
    };
    if !output.json {
        if status != Status::Exited {
            remark(
                "ended",
                Style::new().red(),
                &status.to_string().replace('_', " "),
            );
        }
        ran.next_steps
            .iter()
            .for_each(|step| remark("next", Style::new(), step));
    }
    let saved = call
        .check_cancelled()
        .and_then(|()| workspace::save(call, id, save));
    let closed = workspace::close(call, id);
    let error = saved.as_ref().err().or(closed.as_ref().err());
    let mut is_reported = true;
    if output.json {
        for part in [
            json!(closed.as_ref().ok()),
            json!(saved.as_ref().ok()),
            json!(ran),
        ] {
            for (key, value) in part.as_object().into_iter().flatten() {
                object[key] = value.clone();
            }
        }
        if let Some(error) = error {
            object["error"] = json!(error);
        }
        is_reported = output.json(&object).is_ok();
    } else {
        saved.iter().for_each(workspaces::tell_saved);
        error.into_iter().for_each(|error| output.failure(error));
        for closed in closed.iter().filter(|closed| closed.unsaved_count > 0) {
            let unsaved = count(closed.unsaved_count, "file");
            remark(
                "unsaved",
                Style::new().yellow(),
                &format!("{unsaved}. {}", closed.next_steps.join(" ")),
            );
        }
    }
    match (status, ran.exit_code) {
        (Status::TimedOut, _) => TIMED_OUT.into(),
        (Status::Exited, Some(0)) if error.is_some() || !is_reported => ExitCode::FAILURE,
        (Status::Exited, Some(code)) => (code as u8).into(),
        _ => ExitCode::FAILURE,
    }
}

/// One word is a line for bash. Several are a program and its arguments, which stay as they are
/// but for a workspace's variable at the start of a path.
fn command_line(words: &[String]) -> Option<String> {
    let quote = |word: &String| {
        let by_variable = VARIABLES.iter().find_map(|(name, _)| {
            let rest = word.strip_prefix('$')?.strip_prefix(name)?;
            (rest.is_empty() || rest.starts_with('/'))
                .then(|| format!("\"${name}\"{}", shell_word(rest)))
        });
        by_variable.unwrap_or_else(|| shell_word(word))
    };
    match words {
        [] => None,
        [line] => Some(line.clone()),
        _ => Some(Vec::from_iter(words.iter().map(quote)).join(" ")),
    }
}
