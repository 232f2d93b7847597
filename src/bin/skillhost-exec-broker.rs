//! The exec broker, which the host starts.

fn main() -> std::process::ExitCode {
    skillhost_exec_broker::main()
}
