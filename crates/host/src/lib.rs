//! The skillhost host: actors, operations, command line and MCP server.

mod actors;
mod agent;
mod approvals;
mod audit;
mod backoff;
mod call;
mod card;
mod catalog;
mod cli;
mod codes;
mod console;
mod control;
mod core;
mod database;
mod durable;
mod files;
mod history;
mod ids;
mod lockfile;
mod mcp;
pub mod net;
mod ops;
pub mod package;
mod parallel;
mod registry;
mod reserve;
pub mod sandbox;
mod secrets;
mod settings;
pub mod source;
mod switch;
mod tasks;
mod tools;
mod workers;

pub use cli::main;
#[cfg(fuzzing)]
pub use lockfile::LockFile;
