//! A script's Landlock rules.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};
use skillhost_shared::Result;
use skillhost_shared::protocol::exec::{Blueprint, Tier, layout};

use super::sys;
use crate::{Building, root, unavailable};

/// The devices that a script may read and write.
pub const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];
/// The caller's controlling terminal. A sandbox has a session of its own, so it is never the person's.
pub const OWN_TERMINAL: &str = "/dev/tty";
/// What the `namespaces` tier has copies of. The rest of /proc would show other programs' command lines.
const MACHINE_FILES: [&str; 12] = [
    "/etc/hosts",
    "/etc/passwd",
    "/etc/group",
    "/etc/nsswitch.conf",
    "/proc/self",
    "/proc/cpuinfo",
    "/proc/filesystems",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/uptime",
    "/proc/sys/vm",
];
/// The first version that governs truncation, without which a script could empty any of the user's files.
const OLDEST_ALONE: u32 = 3;
/// The first version that lets a file move between folders at all.
pub const OLDEST_USABLE: u32 = 2;

/// Restricts this process, and gives the version of Landlock that does so, or 0.
pub fn restrict(blueprint: &Blueprint, root: &Path) -> Result<u32> {
    let version = sys::landlock_version();
    if blueprint.tier == Tier::Landlock && version < OLDEST_ALONE {
        let found = if version == 0 {
            "no Landlock".to_owned()
        } else {
            format!("Landlock ABI {version}")
        };
        return Err(unavailable(format!(
            "this kernel has {found}, and ABI {OLDEST_ALONE} (Linux 6.2) is needed"
        )));
    }
    if version < OLDEST_USABLE {
        return Ok(0);
    }
    match apply(blueprint, root, ABI::from(version as i32)).step("apply Landlock")? {
        RulesetStatus::FullyEnforced => Ok(version),
        _ => Err(unavailable(
            "the kernel did not enforce all of the Landlock rules",
        )),
    }
}

fn apply(blueprint: &Blueprint, root: &Path, abi: ABI) -> Result<RulesetStatus, RulesetError> {
    let is_alone = blueprint.tier == Tier::Landlock;
    let read = AccessFs::from_read(abi);
    let all = AccessFs::from_all(abi);
    let mut ruleset = Ruleset::default().handle_access(all)?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    // In a network namespace these would only break the script's own loopback.
    if is_alone && !AccessNet::from_all(abi).is_empty() {
        ruleset = ruleset.handle_access(AccessNet::from_all(abi))?;
    }
    let mut writable = root::writable(&blueprint.root, root);
    let mut readable = vec![root.join(layout::LAUNCH)];
    let mut devices = DEVICES.to_vec();
    if blueprint.root.is_kept() {
        readable.push(root.to_owned());
        devices.extend([OWN_TERMINAL, "/dev/ptmx"]);
        // Only in a namespace are these the sandbox's own.
        if !is_alone {
            devices.push("/dev/pts");
            writable.push("/dev/shm".into());
        }
    }
    let mut use_device = AccessFs::ReadFile | AccessFs::WriteFile;
    // So that asking any device whether it is a terminal gets the usual answer.
    if is_alone || blueprint.root.is_kept() {
        use_device |= all & AccessFs::IoctlDev;
    }
    if is_alone {
        readable.extend(
            blueprint
                .readable
                .iter()
                .cloned()
                .chain(MACHINE_FILES.map(Into::into)),
        );
    } else {
        readable.push("/".into());
        writable.push(root.join(layout::SHM));
    }
    // Chromium stops unless it can list its own threads and descriptors. No file in there can be read.
    let listable = (is_alone && blueprint.root.is_kept()).then_some("/proc");
    let status = ruleset
        .create()?
        .add_rules(path_beneath_rules(readable, read))?
        .add_rules(path_beneath_rules(listable, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(devices, use_device))?
        .add_rules(path_beneath_rules(
            writable,
            all & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?
        .restrict_self()?;
    Ok(status.ruleset)
}
