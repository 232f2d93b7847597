//! The unpack worker, which the host starts.

fn main() -> std::process::ExitCode {
    skillhost_unpack_worker::main()
}
