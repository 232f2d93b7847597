//! The file system that a script sees in the `namespaces` tier.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{chown, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

use nix::fcntl::{OFlag, open};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, umask};
use nix::unistd::pivot_root;
use skillhost_shared::protocol::exec::{Blueprint, RootKind, User, layout};
use skillhost_shared::{IoContext, Result};

use super::files::{DEVICES, OWN_TERMINAL};
use super::namespaces::HOST_NAME;
use super::{kept_mounts, sys};
use crate::Building;
use crate::disk::ENTRY_BYTES;
use crate::root::{Root, lay_out};

/// Where the script finds its private folders.
pub const ROOT: &str = "/sandbox";
/// The new root is put together on top of this folder, which every system has.
const STAGE: &str = "/dev";
const NO_TEXT: Option<&str> = None;
pub const INERT: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);

/// Something of the machine's that the script may read.
enum Shared {
    /// A link at the top, such as /bin to usr/bin.
    Link(PathBuf),
    Opened(OwnedFd),
}

/// Replaces this process's root with a new one.
pub fn build(blueprint: &Blueprint, user: User) -> Result<Root> {
    umask(Mode::S_IWGRP | Mode::S_IWOTH);
    mount(
        NO_TEXT,
        "/",
        NO_TEXT,
        MsFlags::MS_REC | MsFlags::MS_PRIVATE,
        NO_TEXT,
    )
    .step("make the mounts private")?;
    let shared = open_shared(blueprint);
    let kept = match &blueprint.root {
        RootKind::Temporary => None,
        RootKind::Kept(path) => Some(File::open(path).at("open", path)?),
    };
    mount(Some("tmpfs"), STAGE, Some("tmpfs"), INERT, Some("mode=755")).step("mount a new root")?;
    env::set_current_dir(STAGE).step("enter the new root")?;
    write_skeleton(user).step("fill the new root")?;
    let root = match &kept {
        None => Root::mounted(Path::new(ROOT), mount_private(blueprint, user)?),
        Some(folder) => kept_mounts::mount_root(folder, blueprint.allowance)?,
    };
    for (path, shared) in shared {
        let mounted = match &shared {
            Shared::Opened(source) if kept.is_some() && kept_mounts::covers(path) => {
                kept_mounts::share(source, inside(path), user)
            }
            _ => share(&shared, inside(path)),
        };
        mounted.step(&format!("mount {}", path.display()))?;
    }
    let flags = INERT | MsFlags::MS_NOEXEC | MsFlags::MS_RDONLY;
    mount(Some("proc"), "proc", Some("proc"), flags, NO_TEXT).step("mount /proc")?;
    sys::make_read_only(Path::new("."), false).step("make the root read-only")?;
    // The old root ends up on top of the new one, from where it is taken off.
    pivot_root(".", ".")
        .and_then(|()| umount2(".", MntFlags::MNT_DETACH))
        .step("change the root")?;
    env::set_current_dir("/").step("enter the new root")?;
    Ok(root)
}

/// `path` in the new root, which is the working directory while it is being built.
pub fn inside(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Opens each path before the stage covers it. One that lies in another comes with that.
fn open_shared(blueprint: &Blueprint) -> Vec<(&Path, Shared)> {
    let mut paths: Vec<&Path> = blueprint
        .readable
        .iter()
        .map(AsRef::as_ref)
        .chain(DEVICES.map(Path::new))
        .chain(blueprint.root.is_kept().then_some(Path::new(OWN_TERMINAL)))
        .collect();
    paths.sort_unstable();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    let opened = paths.into_iter().filter_map(|path| {
        let link = fs::read_link(path)
            .ok()
            .filter(|_| path.parent() == Some(Path::new("/")));
        let opened = || {
            open(path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
                .ok()
                .map(Shared::Opened)
        };
        Some((path, link.map(Shared::Link).or_else(opened)?))
    });
    opened.collect()
}

fn write_skeleton(User { uid, gid }: User) -> io::Result<()> {
    for folder in [ROOT, "/dev", "/dev/shm", "/etc", "/proc", "/tmp"] {
        fs::create_dir(inside(Path::new(folder)))?;
    }
    for (name, target) in [
        ("fd", ""),
        ("stdin", "/0"),
        ("stdout", "/1"),
        ("stderr", "/2"),
    ] {
        symlink(format!("/proc/self/fd{target}"), format!("dev/{name}"))?;
    }
    fs::write(
        "etc/passwd",
        format!("skill:x:{uid}:{gid}::{ROOT}/{}:/bin/sh\n", layout::HOME),
    )?;
    fs::write("etc/group", format!("skill:x:{gid}:\n"))?;
    fs::write(
        "etc/hosts",
        format!("127.0.0.1 localhost {HOST_NAME}\n::1 localhost\n"),
    )?;
    fs::write(
        "etc/nsswitch.conf",
        "passwd: files\ngroup: files\nhosts: files\n",
    )
}

/// Mounts the one file system that the script can write, and opens it for the host.
fn mount_private(blueprint: &Blueprint, user: User) -> Result<File> {
    let root = inside(Path::new(ROOT));
    // To tmpfs, zero means no limit.
    let bytes = blueprint.allowance.disk_bytes.max(ENTRY_BYTES);
    let options = format!(
        "mode=755,size={bytes},nr_inodes={}",
        (bytes / ENTRY_BYTES).min(blueprint.allowance.files) + 16
    );
    mount(
        Some("tmpfs"),
        root,
        Some("tmpfs"),
        INERT,
        Some(options.as_str()),
    )
    .step("mount the working directory")?;
    for folder in lay_out(root)? {
        chown(folder, Some(user.uid), Some(user.gid)).step("hand over the working directory")?;
    }
    let folder = File::open(root).step("open the working directory")?;
    let mount_views = || {
        bind(&root.join(layout::TMP), Path::new("tmp"))?;
        bind(&root.join(layout::SHM), Path::new("dev/shm"))
    };
    mount_views().step("mount the private folders")?;
    Ok(folder)
}

fn share(shared: &Shared, at: &Path) -> io::Result<()> {
    let source = match shared {
        Shared::Link(target) => return symlink(target, at),
        Shared::Opened(opened) => PathBuf::from(format!("/proc/self/fd/{}", opened.as_raw_fd())),
    };
    if source.is_dir() {
        fs::create_dir_all(at)?;
    } else if !at.exists() {
        fs::create_dir_all(at.parent().unwrap_or(at))?;
        File::create_new(at)?;
    }
    bind(&source, at)?;
    sys::make_read_only(at, true)
}

pub fn bind(source: &Path, at: &Path) -> io::Result<()> {
    Ok(mount(
        Some(source),
        at,
        NO_TEXT,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        NO_TEXT,
    )?)
}
