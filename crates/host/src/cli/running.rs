//! The commands that run scripts, and those over what runs are given.

use std::process::ExitCode;

use clap::Subcommand;
use skillhost_engine::card::{CardStyle, count};
use skillhost_engine::ops::deps::{self, InstalledDependencies};
use skillhost_engine::ops::standing;
use skillhost_shared::Result;
use skillhost_shared::text::human_size;
use skillhost_store::registry::StandingApproval;

use super::output::{Output, warn_each};
use super::table::table;
use super::{Consent, Session, history, run, shell, workspaces};

#[derive(Subcommand)]
pub enum RunningCommand {
    /// Run a script of an enabled skill in the sandbox
    #[command(
        after_help = "Exit status: the script's own, 124 after a timeout, 125 if it did not start"
    )]
    Run(run::RunFlags),
    /// Work in a sandboxed copy of a folder, with skills, and then save the changes
    #[command(
        after_help = "Exit status: the command's own, 124 after a timeout, 125 if it did not start"
    )]
    Shell(shell::ShellFlags),
    /// List workspaces, and save, undo or remove their changes
    #[command(subcommand)]
    Workspace(workspaces::WorkspacesCommand),
    /// List past runs, or show one
    Runs(history::HistoryFlags),
    /// Install the packages that a skill asks for, or named ones, for its runs
    Deps {
        #[arg(required_unless_present = "prune")]
        name: Option<String>,
        /// A Python package, such as numpy or 'pandas>=2'
        #[arg(long, value_name = "PKG")]
        python: Vec<String>,
        /// A Node package, such as yaml or yaml@2
        #[arg(long, value_name = "PKG")]
        node: Vec<String>,
        /// Delete its packages instead
        #[arg(long, conflicts_with_all = ["python", "node"])]
        remove: bool,
        /// Instead, delete the stored packages that no skill and no open workspace has
        #[arg(long, conflicts_with_all = ["name", "python", "node", "remove"])]
        prune: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// List the scripts and workspaces that you chose to always allow
    Allowed,
    /// Take back an "always allow"
    Revoke {
        /// Its id, or a skill's name for all of that skill's
        #[arg(value_name = "ID|NAME")]
        which: String,
    },
}

impl RunningCommand {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        match self {
            Self::Run(arguments) => Ok(run::run(arguments, output)),
            Self::Shell(arguments) => Ok(shell::run(arguments, output)),
            Self::Workspace(command) => command.run(output),
            Self::Runs(arguments) => history::run(arguments, output),
            Self::Deps { name: None, .. } => {
                output.show(&deps::prune(&Session::call()?)?, |removed, _| {
                    let packages = count(removed.packages as usize, "unused package");
                    format!("Removed {packages} ({}).\n", human_size(removed.bytes))
                })
            }
            Self::Deps {
                name: Some(name),
                remove: true,
                ..
            } => output.show(&deps::remove(&Session::call()?, &name)?, packages),
            Self::Deps {
                name: Some(name),
                python,
                node,
                consent,
                ..
            } => output.show(
                &deps::prepare(&Session::asking(consent)?, &name, &python, &node)?,
                packages,
            ),
            Self::Allowed => output.show(&standing::list(&Session::call()?)?, |result, look| {
                allowed(&result.standing, look)
            }),
            Self::Revoke { which } => output.show(
                &standing::revoke(&Session::call()?, &which)?,
                |result, _| {
                    format!(
                        "Revoked {}.\n",
                        count(result.revoked.len(), "standing approval")
                    )
                },
            ),
        }
    }
}

fn packages(provided: &InstalledDependencies, look: CardStyle) -> String {
    warn_each(&provided.warnings);
    let Some(environment) = &provided.environment else {
        return format!("{} has no packages.\n", provided.skill);
    };
    let rows = environment.packages.iter().map(|package| {
        [
            package.name.clone(),
            package.version.clone(),
            package.runtime.to_string(),
        ]
    });
    table(look, ["PACKAGE", "VERSION", "FOR"], rows)
}

fn allowed(standing: &[StandingApproval], look: CardStyle) -> String {
    let row = |standing: &StandingApproval| {
        if let Some(scope) = &standing.workspace {
            return [
                standing.id.to_string(),
                scope.skill_names(),
                "(a workspace)".into(),
                scope.contents(),
            ];
        }
        let inputs: Vec<_> = standing
            .inputs
            .iter()
            .map(|input| input.display().to_string())
            .collect();
        [
            standing.id.to_string(),
            standing.skill.to_string(),
            standing.script.to_string(),
            if inputs.is_empty() {
                "none".into()
            } else {
                inputs.join(", ")
            },
        ]
    };
    if standing.is_empty() {
        "Every run asks you first.\n".into()
    } else {
        table(
            look,
            ["ID", "SKILL", "SCRIPT", "INPUTS"],
            standing.iter().map(row),
        )
    }
}
