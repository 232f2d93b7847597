//! What this worker gives up before it reads a request.

use nix::sys::resource::Resource;
use skillhost_shared::Result;
use skillhost_shared::confine::{self, Confinement};

/// Each is well above what a job at its limits needs.
const RESOURCES: [(Resource, u64); 4] = [
    (Resource::RLIMIT_CPU, 300),
    (Resource::RLIMIT_FSIZE, 4 << 30),
    (Resource::RLIMIT_NOFILE, 16),
    (Resource::RLIMIT_CORE, 0),
];

pub fn apply() -> Result<Confinement> {
    for (resource, most) in RESOURCES {
        confine::limit(resource, most)?;
    }
    let mut confinement = restrict()?;
    confinement.0.push("resource-limits".to_owned());
    Ok(confinement)
}

#[cfg(target_os = "linux")]
fn restrict() -> Result<Confinement> {
    confine::limit(Resource::RLIMIT_DATA, 2 << 30)?;
    confine::linux::confine(&[], confine::linux::AllowedCalls::new(&[]))
}

#[cfg(target_os = "macos")]
fn restrict() -> Result<Confinement> {
    confine::macos::confine(&[], false)
}
