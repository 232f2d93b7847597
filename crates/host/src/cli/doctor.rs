//! `skillhost doctor`.

use std::process::ExitCode;

use skillhost_shared::{Error, Result};

use super::Session;
use super::output::Output;
use crate::card::{Block, Look, Section, render_sections};
use crate::ops::doctor::{self, Health};

pub fn run(output: &Output) -> Result<ExitCode> {
    let health = doctor::doctor(&Session::call()?);
    output.show(&health, text)?;
    Ok(if health.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn text(health: &Health, look: Look) -> String {
    let explained = |error: &Error| format!("{error}. {}", error.hint());
    let absent = if health.config_file.exists() { "" } else { " (not there; the defaults apply)" };
    let mut places = vec![
        Block::fact("State", health.state.display()),
        Block::fact("Config", format!("{}{absent}", health.config_file.display())),
    ];
    places.extend(Block::list("Project", health.project.iter().map(|project| project.display())));

    let workers = health.workers.iter().map(|worker| {
        let denied = if worker.reach.ip_socket { "a file of yours" } else { "a file or a socket" };
        Block::fact(
            worker.name,
            format!("{}; it cannot open {denied}, or start a program", worker.confinement.0.join(", ")),
        )
    });
    let mut sandbox = vec![Block::fact(
        "Tier",
        health.sandbox.map_or_else(|| "none works, so scripts are refused".into(), |tier| tier.to_string()),
    )];
    sandbox.extend(health.not_covered.iter().map(|gap| Block::fact("Not covered", gap)));
    let found = health.runtimes.iter().map(|runtime| Block::fact(&runtime.name.to_string(), runtime.path.display()));
    let runtimes = found.chain(health.missing.iter().map(|error| Block::fact("Missing", explained(error))));

    let verdict = match health.problems.as_slice() {
        [] => Section::headed("No problem found", Vec::new()),
        problems => {
            Section::headed("Problems", problems.iter().map(|problem| Block::Warning(explained(problem))).collect())
        }
    };
    let sections = [
        Section::headed(format!("skillhost {}", health.version), places),
        Section::headed("Workers, checked from the inside", workers.collect()),
        Section::headed("Sandbox, checked from the inside", sandbox),
        Section::headed("Interpreters", runtimes.collect()),
        verdict,
    ];
    render_sections(&sections, look)
}
