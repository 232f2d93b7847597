//! What each tier does not cover or cannot do, in words for a person who is deciding.

use skillhost_shared::protocol::exec::{Feature, Tier};

const SEES_METADATA: &str = "The script can learn whether a path outside exists, with its size, dates and link target, but not its content.";

const NO_TMP: &str = "There is no /tmp: scratch files belong in $TMPDIR.";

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
            "A run with a host can have the system check a certificate, which may fetch any address that it names.",
            "A process that leaves the run's process group stays confined, but can outlive the run.",
        ],
        Tier::None => vec![
            "There is NO SANDBOX: the script has all of your rights. It can read, change and delete your files and use the network.",
            "Only its time and its output are limited.",
        ],
    }
}

/// What programs cannot do in `tier`, on a machine that `lacks` these features.
pub fn limitations(tier: Tier, lacks: &[Feature]) -> Vec<&'static str> {
    let of_tier: &[&str] = match tier {
        Tier::Namespaces | Tier::None => return Vec::new(),
        Tier::Landlock => &[
            NO_TMP,
            "UDP, `ps` and programs that read /proc/self do not work.",
        ],
        Tier::Seatbelt => &[NO_TMP, "LibreOffice and browsers are not supported."],
    };
    let of_machine = lacks.iter().map(|feature| match feature {
        Feature::TcpServers => "No server can listen on a TCP port.",
        Feature::FileWatches => {
            "Programs are not told when a file changes, so a server that watches files must poll."
        }
    });
    of_tier.iter().copied().chain(of_machine).collect()
}
