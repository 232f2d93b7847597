//! `skillhost repair`.

use std::process::ExitCode;

use skillhost_engine::card::CardStyle;
use skillhost_engine::ops::repair::{self, Repaired};
use skillhost_shared::Result;
use skillhost_shared::text::one_line;

use super::output::{Output, warn_each};
use super::{Consent, Session};

#[derive(clap::Args)]
pub struct RepairFlags {
    /// Also uninstall the skills of projects that are no longer where they were
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(arguments: &RepairFlags, output: &Output) -> Result<ExitCode> {
    let repaired = repair::repair(&Session::asking(arguments.consent)?, arguments.prune)?;
    output.show_partial(&repaired, repaired.error.as_ref(), text)
}

fn text(repaired: &Repaired, _: CardStyle) -> String {
    warn_each(&repaired.warnings);
    let rebuilt = repaired
        .rebuilt
        .iter()
        .map(|part| format!("Rebuilt {part}"));
    let recovered = repaired.recovered.iter().map(|skill| match &skill.project {
        Some(project) => format!(
            "Recovered {} for {}, disabled",
            skill.name,
            project.display()
        ),
        None => format!("Recovered {}, disabled", skill.name),
    });
    let set_aside = repaired
        .not_recovered
        .iter()
        .map(|folder| format!("Set aside {}", folder.display()));
    let removed = repaired
        .removed
        .iter()
        .map(|skill| format!("Uninstalled {}", skill.name));
    let verdict = repaired
        .error
        .is_none()
        .then(|| "Nothing is broken now.".to_owned());
    let lines = rebuilt
        .chain(recovered)
        .chain(set_aside)
        .chain(removed)
        .chain(verdict);
    lines.map(|line| format!("{}\n", one_line(&line))).collect()
}
