//! A small file system of a test's own.

use std::process::Command;

use nix::mount::{MsFlags, mount, umount};

use super::world::World;

const INSIDE: &str = "SKILLHOST_TEST_OWN_MOUNTS";

/// Runs the calling test again in a mount namespace of its own, where `test` gets a world whose `folder` has 2 MiB.
pub fn with_small_disk(folder: &str, test: fn(&World)) {
    if std::env::var_os(INSIDE).is_some() {
        let world = World::new();
        mount(
            Some("tmpfs"),
            &world.path(folder),
            Some("tmpfs"),
            MsFlags::empty(),
            Some("size=2m"),
        )
        .unwrap();
        test(&world);
        return umount(&world.path(folder)).unwrap();
    }
    let unshared = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount"]);
        command
    };
    if !unshared()
        .args(["mount", "-t", "tmpfs", "tmpfs", "/tmp"])
        .output()
        .is_ok_and(|output| output.status.success())
    {
        return super::skip("user namespaces that may mount");
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let inner = unshared()
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", &name])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&inner.stdout);
    assert!(
        inner.status.success() && report.contains("1 passed"),
        "{report}"
    );
}
