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

/// Installs and enables, for the project, what its folder `pdf` holds now.
fn install_project_pdf(world: &crate::support::world::World) {
    world.json(&[
        "install",
        "./pdf",
        "--project",
        "--replace",
        "--enable",
        "--yes",
    ]);
}
