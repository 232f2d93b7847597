//! The interfaces of the skillhost host: command line, MCP server, console and setup agent.

mod agent;
mod cli;
mod config;
mod console;
mod control;
mod mcp;
mod owner;
mod tools;
mod wording;

pub use cli::main;
