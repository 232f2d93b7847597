//! The messages of the exec broker.
//!
//! The broker is sent a [`Blueprint`], and builds an empty sandbox in place of any earlier one. The host fills that
//! through a descriptor, so the broker reads no skill. Then the host sends the sandbox's keeper a [`KeeperRequest`] for each
//! command, and gets its [`Ending`]. The end of the broker's input ends the sandbox.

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
    type Reply = BrokerReply;
}

/// What the broker sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum BrokerReply {
    /// The answer to a [`Blueprint`]. A sandbox comes with these descriptors: the socket to its keeper, its root
    /// folder if that is temporary, and the proxy's listener if one was asked for.
    Prepared(Result<BuiltSandbox>),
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
    /// The name of the folder of inputs in the working directory.
    pub const INPUT: &str = "input";
    /// The script's `HOME`.
    pub const HOME: &str = "home";
    /// The script's `TMPDIR`.
    pub const TMP: &str = "tmp";
    /// What the script sees as `/dev/shm`.
    pub const SHM: &str = "shm";
    /// The host's start-up files for interpreters.
    pub const LAUNCH: &str = "launch";

    /// The working directory in a kept root.
    pub const KEPT_WORK: &str = "work";
    /// The copies of the skills in a kept root.
    pub const KEPT_SKILLS: &str = "skills";
    /// The copies of the inputs in a kept root.
    pub const KEPT_INPUTS: &str = "inputs";
    /// The link to Node's packages in a kept root.
    pub const NODE_MODULES: &str = "node_modules";
    /// The folders of a kept root that belong to the sandbox's user. It also has [`LAUNCH`] and [`NODE_MODULES`].
    pub const KEPT_WRITABLE: [&str; 6] = [KEPT_WORK, KEPT_SKILLS, KEPT_INPUTS, HOME, TMP, SHM];

    /// The link that stands for a kept root's [`TMP`], whose real path is `tmp`, if that is too long.
    ///
    /// The name depends only on `tmp`, so the paths that one sandbox has written down still hold in the next.
    pub fn tmp_link(tmp: &std::path::Path) -> std::path::PathBuf {
        let digest = crate::Digest::of(tmp.as_os_str().as_encoded_bytes());
        format!("/tmp/skillhost-{}", digest.short()).into()
    }
}

/// A sandbox to build.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blueprint {
    /// How to confine the program.
    pub tier: Tier,
    /// The files and folders that it may read, at their own paths. Missing ones are skipped.
    pub readable: Vec<PathBuf>,
    /// The folder in which a tier that mounts nothing makes a temporary root.
    pub scratch: PathBuf,
    /// Where the sandbox's files are.
    pub root: RootKind,
    /// How many commands the sandbox runs.
    pub lifetime: Lifetime,
    /// Whether root's commands stay root, without capabilities, where they would run as `nobody`.
    pub own_user: bool,
    /// What the program and its descendants may use together.
    pub allowance: Allowance,
    /// Whether the sandbox can reach a proxy.
    pub proxy: bool,
    /// Whether macOS checks certificates for it. That service fetches the addresses in a certificate past any proxy,
    /// so it is only for a sandbox that is certain to have hosts.
    pub trust_service: bool,
}

/// The folder that holds all that a sandbox can write.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum RootKind {
    /// The broker makes one, and removes it when the socket to the keeper is closed.
    Temporary,
    /// The host has laid this one out. The keeper holds a shared `flock` on it until its processes are gone.
    Kept(PathBuf),
}

impl RootKind {
    /// Whether the root outlasts the sandbox.
    pub fn is_kept(&self) -> bool {
        matches!(self, Self::Kept(_))
    }
}

/// How long a sandbox lasts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lifetime {
    /// The sandbox ends with its first command.
    OneCommand,
    /// The sandbox runs any number of commands, whose background processes outlive them.
    Lasting,
}

/// Who a sandbox's commands run as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// The user's id.
    pub uid: u32,
    /// The group's id.
    pub gid: u32,
}

/// What a run may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    /// The memory of all processes together.
    pub memory_bytes: u64,
    /// Processes and threads.
    pub processes: u64,
    /// Files, the skill and its inputs included.
    pub disk_bytes: u64,
    /// How many files, folders and links.
    pub files: u64,
}

/// A sandbox that has passed its check from the inside.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BuiltSandbox {
    /// The sandbox's root folder, as the program sees it.
    pub root: PathBuf,
    /// The program's `TMPDIR`: the root's `tmp`, or a short link to it.
    pub tmp: PathBuf,
    /// What the sandbox's tier would provide, if this machine allowed it.
    pub lacks: Vec<Feature>,
    /// The version of Landlock that is in force, or 0.
    pub landlock_abi: u32,
    /// The program's process group, where the broker can signal it.
    pub group: Option<i32>,
    /// The user that commands run as.
    pub user: User,
}

/// Something that a tier provides only on some machines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feature {
    /// Listening on a TCP port.
    TcpServers,
    /// Being told when a file changes.
    FileWatches,
}

/// What the host sends a keeper. On the same socket the keeper sends one [`Ending`], that of the whole sandbox,
/// ahead of those of the commands that end with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum KeeperRequest {
    /// Starts a command. It comes with these descriptors: a socket for the command's [`Ending`], which the host
    /// shuts down to stop it, then standard output, standard error and, unless it is empty, standard input.
    Launch(Launch),
    /// Connects to this TCP port of the sandbox. It comes with a socket, on which the keeper sends the connection
    /// with an empty frame, or which it closes if nothing listens.
    Dial(u16),
    /// Ends every process.
    End,
}

/// A program to start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    /// The program's path.
    pub program: PathBuf,
    /// The program's arguments, after its name.
    pub arguments: Vec<OsString>,
    /// The program's whole environment.
    pub environment: Vec<(String, OsString)>,
    /// The program's working directory.
    pub directory: PathBuf,
    /// How long the program may run.
    pub timeout: Duration,
}

/// How a command, or a whole sandbox, ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// Why the command ended.
    pub cause: Cause,
    /// Whether every process that had to end is known to be gone.
    pub cleanup_confirmed: bool,
    /// Whether processes outlived the program. After a command of a lasting sandbox they still run; when a sandbox
    /// ends, they had to be killed.
    pub left_processes: bool,
}

impl Ending {
    /// The ending of a sandbox whose keeper died or hung.
    pub const LOST: Self = Self {
        cause: Cause::Lost,
        cleanup_confirmed: false,
        left_processes: false,
    };

    /// An ending that left nothing behind.
    pub fn clean(cause: Cause) -> Self {
        Self {
            cause,
            cleanup_confirmed: true,
            left_processes: false,
        }
    }
}

/// Why a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The program exited with this status.
    Exited(i32),
    /// The program died of this signal.
    Signalled(i32),
    /// The command timed out.
    TimedOut,
    /// The host cancelled the command.
    Cancelled,
    /// The command used more than its [`Allowance`].
    Exceeded(Resource),
    /// The command could not be started.
    NotStarted(Error),
    /// A process that watched over it died or hung, or another command could not be stopped alone.
    Lost,
}

/// A part of an [`Allowance`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    /// The memory in use.
    Memory,
    /// Processes and threads.
    Processes,
    /// The size of the files.
    Disk,
    /// The number of files.
    Files,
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
    /// The host names or secrets cannot be granted.
    GrantRefused,
    /// The interpreter could not be started in the sandbox.
    LaunchFailed,
    /// A dependency is not a plain package name with a version.
    DependencyRefused,
    /// The installer is missing, or failed.
    DependencyFailed,
}
