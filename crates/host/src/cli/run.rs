//! `skillhost run`.

use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use console::Style;
use serde_json::json;
use skillhost_engine::call::Call;
use skillhost_engine::card::count;
use skillhost_engine::ops::run::{self, Request, RunResult};
use skillhost_engine::ops::runs;
use skillhost_sandbox::{Exported, STDERR_LOG, STDOUT_LOG, Status};
use skillhost_shared::text::multi_line;
use skillhost_shared::{EntryPath, HostName, IoContext, Result};
use skillhost_store::history::run_folder;

use super::history::copied;
use super::output::{Output, pass_on, remark};
use super::{Consent, Session};

pub const TIMED_OUT: u8 = 124;
pub const NOT_STARTED: u8 = 125;

#[derive(clap::Args)]
pub struct Arguments {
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

pub fn run(arguments: Arguments, output: &Output) -> ExitCode {
    run_script(arguments, output).unwrap_or_else(|error| {
        output.failure(&error);
        NOT_STARTED.into()
    })
}

fn run_script(arguments: Arguments, output: &Output) -> Result<ExitCode> {
    let Arguments {
        name,
        script,
        inputs,
        out,
        timeout,
        hosts,
        secrets,
        unsandboxed,
        consent,
        args,
    } = arguments;
    let call = Session::asking(consent)?;
    let target = out
        .map(|out| runs::export_target(&call, &out))
        .transpose()?;
    let request = Request {
        skill: name,
        script,
        args,
        inputs,
        timeout_s: timeout,
        hosts,
        secrets,
        unsandboxed,
    };
    let result = run::run(&call, &request)?;

    let kept = format!(
        "The files are kept: skillhost runs {} --out DIR",
        result.run_id
    );
    let exported = target
        .map(|target| runs::export(&call, &result.run_id, &target))
        .transpose();
    let exported = exported.map_err(|error| error.with_hint(kept));
    // The script has run, so no failure from here on may be told as one to start it.
    let reported =
        report(&call, &result, &exported, output).inspect_err(|error| output.failure(error));
    Ok(match (result.outcome.status, result.outcome.exit_code) {
        (Status::TimedOut, _) => TIMED_OUT.into(),
        (Status::Exited, Some(0)) if exported.is_err() || reported.is_err() => ExitCode::FAILURE,
        (Status::Exited, Some(code)) => (code as u8).into(),
        _ => ExitCode::FAILURE,
    })
}

fn report(
    call: &Call,
    result: &RunResult,
    exported: &Result<Option<Exported>>,
    output: &Output,
) -> Result<()> {
    if output.json {
        let mut object = json!(result);
        match exported {
            Ok(None) => {}
            Ok(Some(exported)) => object["exported"] = json!(exported),
            Err(error) => object["error"] = json!(error),
        }
        return output.json(&object).map(drop);
    }
    relay(
        call,
        result,
        STDOUT_LOG,
        &result.outcome.stdout,
        io::stdout(),
    )?;
    relay(
        call,
        result,
        STDERR_LOG,
        &result.outcome.stderr,
        io::stderr(),
    )?;
    epilogue(result);
    match exported {
        Ok(Some(exported)) => remark("copied", Style::new(), &copied(exported)),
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

/// Passes on all that was kept of one stream: escaped for a terminal, and byte for byte otherwise.
fn relay(
    call: &Call,
    result: &RunResult,
    log: &str,
    returned: &str,
    to: impl Write + IsTerminal,
) -> Result<()> {
    let mut printed = Vec::new();
    match runs::open_log(&run_folder(call.places(), &result.run_id), log)? {
        Some(mut file) => drop(file.read_to_end(&mut printed).at("read", log)?),
        None => printed.extend_from_slice(returned.as_bytes()),
    }
    if to.is_terminal() {
        printed = multi_line(&String::from_utf8_lossy(&printed))
            .into_owned()
            .into_bytes();
    }
    pass_on(printed.as_slice(), to)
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
