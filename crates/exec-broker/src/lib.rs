//! The skillhost process that builds sandboxes, and starts and reaps scripts.
//!
//! Every process is single-threaded. A sandbox for one command has three:
//!
//! ```text
//! broker          starts one keeper after another, and ends one that is lost
//! '- keeper       builds the sandbox, takes the launches, watches the limits, ends and reaps every descendant
//!    '- starter   confines itself, checks that, waits, then becomes the program
//! ```
//!
//! In a lasting sandbox the starter stays, so that all commands inherit one confinement and can signal each other:
//!
//! ```text
//!    '- starter          forks monitors ahead of need, and exits if any is killed or stopped
//!       '- monitor       starts one command, reports its exit, and adopts its orphans until none is left
//!          '- program
//! ```

mod broker;
mod commands;
mod disk;
mod family;
mod keeper;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod monitor;
mod program;
mod root;
mod short_tmp;
mod starter;
#[allow(unsafe_code)]
mod sys;

#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(target_os = "macos")]
use macos as platform;
use skillhost_shared::protocol::exec::{Exec, ExecCode, User};
use skillhost_shared::{Error, Result, worker};

/// The entry point.
pub fn main() -> std::process::ExitCode {
    worker::main::<Exec, ()>(
        || Ok((platform::confine_broker()?, ())),
        |host, ()| broker::serve(&host),
    )
}

fn own_user() -> User {
    User {
        uid: nix::unistd::geteuid().as_raw(),
        gid: nix::unistd::getegid().as_raw(),
    }
}

/// Names the step of building a sandbox that failed.
trait Building<T> {
    /// Fails with "cannot `action`: cause".
    fn step(self, action: &str) -> Result<T>;
}

impl<T, E: std::fmt::Display> Building<T> for Result<T, E> {
    fn step(self, action: &str) -> Result<T> {
        self.map_err(|cause| unavailable(format!("cannot {action}: {cause}")))
    }
}

fn unavailable(reason: impl AsRef<str>) -> Error {
    Error::new(
        ExecCode::SandboxUnavailable,
        reason,
        "Run `skillhost doctor` to see what this machine needs.",
    )
}
