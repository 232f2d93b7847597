//! The skillhost process that parses archives and YAML, with no network and no paths.

/// The entry point.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
