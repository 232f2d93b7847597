//! The skillhost host: actors, operations, command line and MCP server.

pub mod net;
pub mod package;
pub mod sandbox;
pub mod source;

/// The entry point.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
