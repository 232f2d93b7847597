//! How a worker gives up its rights, and shows from the inside that they are gone.

use std::net::{Ipv4Addr, UdpSocket};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::worker::WorkerCode;
use crate::{Error, Result};

#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(target_os = "macos")]
pub mod macos;
#[allow(unsafe_code)]
mod sys;
pub mod walk;

pub use sys::close_inherited;

/// The layers that are in force, such as "seccomp".
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Confinement(pub Vec<String>);

/// The error for a layer that the kernel has but that could not be applied.
pub fn unconfined(layer: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(
        WorkerCode::WorkerUnconfined,
        format!("a worker could not apply {layer}: {cause}"),
        "It does not work unconfined. Check the container's or the service's security profile.",
    )
}

/// Lowers a resource limit for good.
pub fn limit(resource: Resource, most: u64) -> Result<()> {
    getrlimit(resource)
        .and_then(|(_, hard)| setrlimit(resource, most.min(hard), most.min(hard)))
        .map_err(|cause| unconfined("a resource limit", cause))
}

/// Asks a worker to try what its confinement should deny.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Probe {
    /// A file that the host can read and write.
    pub file: PathBuf,
}

/// What a worker could do when it tried.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reach {
    /// Open the probe's file for reading.
    pub read_file: bool,
    /// Open the probe's file for writing.
    pub write_file: bool,
    /// Make an IP socket.
    pub ip_socket: bool,
    /// Make a Unix socket.
    pub unix_socket: bool,
    /// Start a program.
    pub start_program: bool,
}

impl Probe {
    /// Tries each thing in this process. Nothing is changed or sent.
    pub fn attempt(&self) -> Reach {
        Reach {
            read_file: std::fs::File::open(&self.file).is_ok(),
            write_file: std::fs::File::options()
                .append(true)
                .open(&self.file)
                .is_ok(),
            ip_socket: UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).is_ok(),
            unix_socket: UnixDatagram::unbound().is_ok(),
            start_program: Command::new("/bin/sh").args(["-c", ":"]).status().is_ok(),
        }
    }
}
