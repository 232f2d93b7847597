//! What each tier does not cover, in words for a person who is deciding.

use skillhost_shared::protocol::exec::Tier;

const SEES_METADATA: &str = "The script can learn whether a path outside exists, with its size, dates and link target, but not its content.";

/// The gaps of `tier` under this version of Landlock.
pub fn of(tier: Tier, landlock_abi: u32) -> Vec<&'static str> {
    match tier {
        Tier::Namespaces if landlock_abi == 0 => {
            vec![
                "This kernel has no usable Landlock, so the namespaces alone keep the script from your files.",
            ]
        }
        Tier::Namespaces => Vec::new(),
        Tier::Landlock => {
            let limits = if nix::unistd::getuid().is_root() {
                "Disk use and processes are measured, not capped, and as root nothing else holds back a burst of processes."
            } else {
                "Disk use and processes are measured, not capped, so a burst can pass the limit before the run is ended."
            };
            vec![SEES_METADATA, limits]
        }
        Tier::Seatbelt => vec![
            SEES_METADATA,
            "Memory and the number of processes are not limited, and disk use is measured, not capped.",
            "A process that leaves the run's process group stays confined, but can outlive the run.",
        ],
        Tier::None => vec![
            "There is NO SANDBOX: the script has all of your rights. It can read, change and delete your files and use the network.",
            "Only its time and its output are limited.",
        ],
    }
}
