//! The command line, as people and scripts use it.

mod audit;
mod bad_input;
mod connect;
mod formats;
mod grants;
mod install;
mod limits;
mod next_steps;
mod registry;
mod run;
mod terminal;
