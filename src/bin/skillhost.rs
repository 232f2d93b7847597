//! The host: command line and MCP server.

fn main() -> std::process::ExitCode {
    skillhost_host::main()
}
