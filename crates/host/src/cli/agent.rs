//! The setup agent on the terminal.

use std::process::ExitCode;

use clap::Subcommand;
use skillhost_shared::Result;

use super::output::Output;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _: &Output) -> Result<ExitCode> {
        match self {}
    }
}
