//! The messages of the exec broker.
//!
//! The broker is sent a [`Blueprint`], and builds an empty sandbox in place of any earlier one. The host fills that
//! through a descriptor, so the broker reads no skill. Then the host sends the sandbox's keeper one [`Launch`], and
//! gets its [`Ending`]. The end of the broker's input calls the run off.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::Protocol;
use crate::{Error, Result};

/// The protocol of the exec broker.
pub struct Exec;

impl Protocol for Exec {
    const BINARY: &'static str = "skillhost-exec-broker";
    const ANSWERS_INTERRUPT: bool = true;
    type Request = Blueprint;
    type Reply = Reply;
}

/// What the broker sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The answer to a [`Blueprint`]. A sandbox comes with these descriptors: its root folder, the program's
    /// standard output and error, the socket to its keeper, which keeps the folder until that is closed, and the
    /// proxy's listener if one was asked for.
    Prepared(Result<Built>),
    /// The answer to the end of input, once the last sandbox has been emptied of processes.
    Ended(Ending),
}

/// How a script is confined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tier {
    /// Linux namespaces, with Landlock and seccomp.
    Namespaces,
    /// Landlock and seccomp alone.
    Landlock,
    /// The sandbox of macOS.
    Seatbelt,
    /// Not at all.
    None,
}

/// The folders in a sandbox's root.
pub mod layout {
    /// Two levels above the working directory, where skills that expect an agent's workspace make folders.
    pub const WORKSPACE: &str = "workspace";
    /// Holds the working directory, which the host renames after the skill.
    pub const SKILLS: &str = "workspace/skills";
    /// The working directory, as it is first named.
    pub const WORK: &str = "workspace/skills/work";
    /// The name of the read-only folder in the working directory.
    pub const INPUT: &str = "input";
    /// The script's `HOME`.
    pub const HOME: &str = "home";
    /// The script's `TMPDIR`.
    pub const TMP: &str = "tmp";
    /// What the script sees as `/dev/shm`.
    pub const SHM: &str = "shm";
    /// The host's start-up files for interpreters.
    pub const LAUNCH: &str = "launch";
}

/// A sandbox to build.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blueprint {
    /// How to confine the program.
    pub tier: Tier,
    /// The files and folders that it may read, at their own paths. Missing ones are passed over.
    pub readable: Vec<PathBuf>,
    /// The folder in which a tier that mounts nothing makes the sandbox's root.
    pub scratch: PathBuf,
    /// What the program and its descendants may use together.
    pub allowance: Allowance,
    /// Whether it can reach a proxy.
    pub proxy: bool,
}

/// What a run may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    /// Memory.
    pub memory_bytes: u64,
    /// Processes and threads.
    pub processes: u64,
    /// Files, the skill and its inputs included.
    pub disk_bytes: u64,
}

/// A sandbox that has passed its check from the inside.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Built {
    /// Its root folder, as the program sees it.
    pub root: PathBuf,
    /// The version of Landlock that is in force, or 0.
    pub landlock_abi: u32,
    /// The program's process group, where the broker can signal it.
    pub group: Option<i32>,
}

/// A program to start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    /// Its path.
    pub program: PathBuf,
    /// Its arguments, after its name.
    pub arguments: Vec<OsString>,
    /// Its whole environment.
    pub environment: Vec<(String, OsString)>,
    /// Its working directory.
    pub directory: PathBuf,
    /// How long it may run.
    pub timeout: Duration,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// Why.
    pub cause: Cause,
    /// Whether every descendant is known to be gone.
    pub cleanup_confirmed: bool,
}

/// Why a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The program exited with this status.
    Exited(i32),
    /// The program died of this signal.
    Signalled(i32),
    /// Its time was up.
    TimedOut,
    /// The host called it off.
    CalledOff,
    /// It used more than its [`Allowance`].
    Exceeded(Resource),
    /// It could not be started.
    NotStarted(Error),
    /// The process that watched over it died or hung.
    Lost,
}

/// A part of an [`Allowance`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    /// Memory.
    Memory,
    /// Processes and threads.
    Processes,
    /// Files.
    Disk,
}

/// Why a script was not run.
#[derive(Debug, Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ExecCode {
    /// No sandbox works on this machine, or not the one that the config names.
    SandboxUnavailable,
    /// The script's interpreter is not installed, or is not a program.
    InterpreterMissing,
    /// The interpreter is not the file that was approved.
    InterpreterChanged,
    /// The file is not a script that may be run.
    ScriptRefused,
    /// The skill's files are not the ones that were installed.
    SkillModified,
    /// The path may not be an input.
    InputRefused,
    /// An input is not as it was when it was approved.
    InputChanged,
    /// The path may not receive an export.
    ExportRefused,
    /// An export would overwrite something.
    ExportExists,
    /// The hosts or secrets cannot be granted.
    GrantRefused,
    /// The interpreter could not be started in the sandbox.
    LaunchFailed,
    /// A dependency is not a plain package name with a version.
    DependencyRefused,
    /// The installer is missing, or failed.
    DependencyFailed,
}
