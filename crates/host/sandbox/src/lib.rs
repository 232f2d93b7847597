//! Running a skill's script through an exec broker. Every function blocks.
//!
//! Before the card: [`SandboxFactory::script`], [`SecretVariable::grant`] and [`SandboxFactory::prepare`].
//! After the approval: [`run`], which checks all of it again.
//!
//! A sandbox for many commands comes from [`PreparedSandbox::rebuild_kept`]. [`PreparedSandbox::start`] launches each.

mod advice;
mod capture;
mod collect;
mod command;
mod dependencies;
mod doctor;
mod engine;
mod fill;
mod gaps;
mod imports;
mod installers;
mod interpreter;
mod keeper;
mod kept;
mod keys;
mod launch;
mod named;
mod network;
mod outcome;
mod pipes;
mod readable;
mod relay;
mod run;
mod script;
mod secrets;
mod session;
mod shell;
mod stage;
mod tools;
mod writer;

pub use advice::{Advice, FailedCommand, is_scratch_path, limit_reached};
pub use capture::{Capture, Captured, STDERR_LOG, STDOUT_LOG};
pub use collect::KEPT_FILES;
pub use command::{Command, Stopper, Streams};
pub use dependencies::{
    Collected, DependencyJob, DependencyPlan, Environment, Installation, Installer, Package,
    PackageStore, SharedEnvironment, WantedPackages, compile_bytecode, install_dependencies,
    install_shared, is_among,
};
pub use doctor::{Diagnosis, Unavailable};
pub use engine::{PreparedSandbox, SandboxFactory};
pub use interpreter::{FileIdentity, Interpreter, Runtime};
pub use keeper::Dialer;
pub use kept::KeptOptions;
pub use keys::Key;
pub use named::{Asker, follow};
pub use network::NetworkGrant;
pub use outcome::{KeptFile, NotKept, RefusedHost, RunOutcome, Status};
pub use pipes::{Sink, Stream};
pub use relay::Relay;
pub use run::{RunSpec, SandboxResult, UsedSandbox, run};
pub use script::{Script, StoredSkill};
pub use secrets::SecretVariable;
pub use shell::{Shell, ShellProgram, ShellResources, check_command};
pub use skillhost_shared::protocol::exec::{
    Allowance, Cause, Ending, ExecCode, Launch, Lifetime, Resource, Tier, User,
};
pub use stage::RunContents;
