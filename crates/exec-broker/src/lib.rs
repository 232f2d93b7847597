//! The skillhost process that builds sandboxes, and starts and reaps scripts.

/// The entry point.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
