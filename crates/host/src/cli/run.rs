//! `skillhost run`.

use std::path::PathBuf;
use std::process::ExitCode;

use console::Style;
use serde_json::json;
use skillhost_engine::card::count;
use skillhost_engine::ops::export::{self, Exported};
use skillhost_engine::ops::run::{self, RunRequest, RunResult};
use skillhost_engine::ops::workspace::left_out_lines;
use skillhost_sandbox::Status;
use skillhost_shared::{EntryPath, HostName, Result};

use super::history::copied;
use super::output::{Output, remark, warn_each};
use super::relay::{Mode, StandardStreams};
use super::{Consent, Session};

pub const TIMED_OUT: u8 = 124;
pub const NOT_STARTED: u8 = 125;

#[derive(clap::Args)]
pub struct RunFlags {
    name: String,
    /// Its path in the skill, such as scripts/main.py
    script: EntryPath,
    /// A file or folder that it gets a copy of, as input/NAME
    #[arg(long = "input", value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// Include an input's Git history even where it holds files that are left out
    #[arg(long, requires = "inputs")]
    history: bool,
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

pub fn run(arguments: RunFlags, output: &Output) -> ExitCode {
    run_script(arguments, output).unwrap_or_else(|error| {
        output.failure(&error);
        NOT_STARTED.into()
    })
}

fn run_script(arguments: RunFlags, output: &Output) -> Result<ExitCode> {
    let RunFlags {
        name,
        script,
        inputs,
        history,
        out,
        timeout,
        hosts,
        secrets,
        unsandboxed,
        consent,
        args,
    } = arguments;
    let call = Session::asking(consent)?;
    let target = out.map(|out| export::target(&call, &out)).transpose()?;
    let request = RunRequest {
        skill: name,
        script,
        args,
        inputs,
        history,
        timeout_s: timeout,
        hosts,
        secrets,
        unsandboxed,
    };
    let mode = if output.json {
        Mode::Captured
    } else {
        Mode::Streamed
    };
    let mut relay = StandardStreams::new(mode)?.without_typed_input();
    let result = run::run(&call, &request, Some(&mut relay))?;
    drop(relay);

    let kept = format!(
        "The files are kept: skillhost runs {} --out DIR",
        result.run_id
    );
    let exported = target
        .map(|target| export::export(&call, &result.run_id, &target))
        .transpose();
    let exported = exported.map_err(|error| error.with_hint(kept));
    // The script has run, so no failure from here on may be told as one to start it.
    let reported = report(&result, &exported, output).inspect_err(|error| output.failure(error));
    let is_exported = exported.is_ok_and(|done| done.is_none_or(|done| done.error.is_none()));
    Ok(match (result.outcome.status, result.outcome.exit_code) {
        (Status::TimedOut, _) => TIMED_OUT.into(),
        (Status::Exited, Some(0)) if !is_exported || reported.is_err() => ExitCode::FAILURE,
        (Status::Exited, Some(code)) => (code as u8).into(),
        _ => ExitCode::FAILURE,
    })
}

fn report(result: &RunResult, exported: &Result<Option<Exported>>, output: &Output) -> Result<()> {
    if output.json {
        let mut object = json!(result);
        match exported {
            Ok(None) => {}
            Ok(Some(exported)) => {
                object["exported"] = json!(exported);
                if let Some(error) = &exported.error {
                    object["error"] = json!(error);
                }
            }
            Err(error) => object["error"] = json!(error),
        }
        return output.json(&object).map(drop);
    }
    epilogue(result);
    match exported {
        Ok(Some(exported)) => {
            warn_each(&exported.warnings);
            remark("copied", Style::new(), &copied(exported));
            exported
                .error
                .iter()
                .for_each(|error| output.failure(error));
        }
        Ok(None) if result.outcome.outputs.is_empty() => {}
        Ok(None) => {
            let files = count(result.outcome.outputs.len(), "file");
            remark(
                "kept",
                Style::new(),
                &format!(
                    "{files}; copy with: skillhost runs {} --out DIR",
                    result.run_id
                ),
            );
        }
        Err(error) => output.failure(error),
    }
    Ok(())
}

/// What a person should know besides the script's own output.
fn epilogue(result: &RunResult) {
    let outcome = &result.outcome;
    if outcome.status != Status::Exited {
        let unconfirmed = if outcome.cleanup_unconfirmed {
            "; a process that it started may still be running"
        } else {
            ""
        };
        remark(
            "ended",
            Style::new().red(),
            &format!(
                "{}{unconfirmed}",
                outcome.status.to_string().replace('_', " ")
            ),
        );
    }
    for host in &outcome.hosts_reached {
        remark("reached", Style::new(), host.as_str());
    }
    for host in &outcome.hosts_refused {
        remark(
            "refused",
            Style::new().yellow(),
            &format!("{}: {}", host.target, host.reason),
        );
    }
    for file in &outcome.not_kept {
        remark(
            "not kept",
            Style::new().yellow(),
            &format!("{}: {}", file.path, file.reason),
        );
    }
    for file in &outcome.discarded {
        remark(
            "discarded",
            Style::new(),
            &format!("{}: {}", file.path, file.reason),
        );
    }
    for input in &result.inputs {
        left_out_lines(&input.left_out_entries)
            .for_each(|line| remark("left out", Style::new().yellow(), &line));
    }
    for input in result
        .inputs
        .iter()
        .filter(|_| outcome.exit_code != Some(0))
    {
        remark(
            "input",
            Style::new(),
            &format!("{} was at {}", input.path, input.seen_as),
        );
    }
    for step in &result.next_steps {
        remark("next", Style::new(), step);
    }
}
