//! Kills, races and failing disks lose nothing.

mod crashes;
mod descriptors;
#[cfg(target_os = "linux")]
mod disks;
#[cfg(target_os = "linux")]
mod flushes;
#[cfg(target_os = "linux")]
mod leaks;
mod races;
mod repair;
mod workers;
