//! The fetch worker, which the host starts.

fn main() -> std::process::ExitCode {
    skillhost_fetch_worker::main()
}
