//! The skillhost process that has the network and no files.

/// The entry point.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
