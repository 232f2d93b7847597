//! The top-level help, with the commands under headings. Clap itself has one heading for all.

use clap::{Command, Subcommand};

use super::{catalog, hosts, lifecycle, packages, running, skills};

/// Whether the command with this name belongs to a group.
type Membership = fn(&str) -> bool;

/// A command is listed in the first group that takes it.
const GROUPS: [(&str, Membership); 7] = [
    ("Find skills", catalog::CatalogCommand::has_subcommand),
    ("Install skills", packages::PackagesCommand::has_subcommand),
    (
        "Manage installed skills",
        skills::SkillsCommand::has_subcommand,
    ),
    ("Run skills", running::RunningCommand::has_subcommand),
    (
        "Update and share skills",
        lifecycle::LifecycleCommand::has_subcommand,
    ),
    ("Serve agents", hosts::HostsCommand::has_subcommand),
    ("Set up and diagnose", |_| true),
];

/// `program`, with a help that groups its commands.
pub fn with_groups(program: Command) -> Command {
    let style = *program.get_styles().get_header();
    let mut built = program.clone();
    built.build();
    let mut rest: Vec<_> = built
        .get_subcommands()
        .enumerate()
        .map(|(order, command)| command.clone().display_order(order))
        .collect();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n\n");
    for (heading, belongs) in GROUPS {
        let list = Command::new("group")
            .subcommands(rest.extract_if(.., |command| belongs(command.get_name())))
            .disable_help_subcommand(true)
            .max_term_width(super::HELP_COLUMNS)
            .help_template("{subcommands}")
            .render_help();
        template += &format!("{style}{heading}:{style:#}\n{}\n", list.ansi());
    }
    program.help_template(format!(
        "{template}{style}Options:{style:#}\n{{options}}{{after-help}}"
    ))
}
