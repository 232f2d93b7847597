//! The command line, as people and scripts use it.

mod audit;
mod bad_input;
mod formats;
mod grants;
mod install;
mod limits;
mod registry;
mod run;
mod terminal;
