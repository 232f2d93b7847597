//! Confinement on macOS: a Seatbelt profile that denies by default.

use std::ffi::CString;
use std::path::Path;

use nix::sys::resource::Resource;

use super::{Confinement, Probe, limit, sys, unconfined};
use crate::Result;

/// A Seatbelt profile that denies whatever has not been added to it.
pub struct Profile(String);

impl Default for Profile {
    fn default() -> Self {
        Self(
            "(version 1)\n(deny default)\n(allow sysctl-read (sysctl-name-prefix \"hw.\"))\n"
                .to_owned(),
        )
    }
}

impl Profile {
    /// Adds rules in the profile language.
    pub fn add(&mut self, rules: &str) {
        self.0.push_str(rules);
        self.0.push('\n');
    }

    /// Allows `operations` on `path` and below it, if it exists.
    pub fn allow_beneath(&mut self, operations: &str, path: &Path) {
        if let Some(beneath) = subpath(path) {
            self.add(&format!("(allow {operations} {beneath})"));
        }
    }

    /// Allows binding and connecting to Unix sockets below `folder`, if it exists.
    pub fn allow_sockets_beneath(&mut self, folder: &Path) {
        if let Some(beneath) = subpath(folder) {
            self.add(&format!(
                "(allow network-bind (local unix-socket {beneath}))"
            ));
            self.add(&format!(
                "(allow network-outbound (remote unix-socket {beneath}))"
            ));
        }
    }

    /// Puts this process under the profile for good.
    pub fn enter(self) -> Result<(), String> {
        sys::enter_seatbelt(&CString::new(self.0).map_err(|cause| cause.to_string())?)
    }
}

/// The filter for `path` and all below it. Seatbelt matches real paths: /etc is /private/etc.
fn subpath(path: &Path) -> Option<String> {
    let real = path.canonicalize().ok()?;
    let quoted = real.to_str()?.replace('\\', "\\\\").replace('"', "\\\"");
    Some(format!("(subpath \"{quoted}\")"))
}

/// Confines this process to reading `readable` and, if `network`, to making TCP and UDP connections.
pub fn confine(readable: &[&str], network: bool) -> Result<Confinement> {
    limit(Resource::RLIMIT_CORE, 0)?;
    let mut profile = Profile::default();
    for path in readable {
        profile.allow_beneath("file-read*", Path::new(path));
    }
    if !readable.is_empty() {
        profile.add("(allow file-read-metadata)");
    }
    if network {
        profile.add("(allow network-outbound (remote ip))\n(allow network-bind network-inbound (local udp))");
        // Where the system keeps its list of name servers.
        profile.add("(allow mach-lookup (global-name \"com.apple.SystemConfiguration.configd\"))");
    }
    profile
        .enter()
        .map_err(|cause| unconfined("Seatbelt", cause))?;
    let reach = Probe { file: "/".into() }.attempt();
    if reach.read_file || reach.start_program || (reach.ip_socket && !network) {
        return Err(unconfined(
            "Seatbelt",
            "the profile was accepted but is not enforced",
        ));
    }
    Ok(Confinement(vec!["seatbelt".to_owned()]))
}
