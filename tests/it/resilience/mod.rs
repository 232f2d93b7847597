//! Kills, races and failing disks lose nothing.

mod crashes;
#[cfg(target_os = "linux")]
mod disks;
mod races;
mod workers;
