//! The mounts of a kept root in the `namespaces` tier. Earlier commands have written to its folders.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat};
use nix::mount::{MsFlags, mount};
use nix::sys::stat::{Mode, SFlag, fstat, mkdirat, mknodat};
use nix::unistd::fchownat;
use skillhost_shared::Result;
use skillhost_shared::confine::walk::{kind, open_folder};
use skillhost_shared::protocol::exec::{Allowance, User, layout};

use super::files::OLDEST_USABLE;
use super::mounts::{INERT, ROOT, bind, inside};
use super::sys;
use crate::Building;
use crate::disk::ENTRY_BYTES;
use crate::root::Root;

/// Every sandbox draws on the machine's one supply of pseudo-terminals.
const MAX_TERMINALS: u32 = 64;

/// Mounts `folder` in the new root, with what only a kept root has.
pub fn mount_root(folder: &File, allowance: Allowance) -> Result<Root> {
    let path = inside(Path::new(ROOT));
    let source = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    bind(&source, path)
        .and_then(|()| sys::make_inert(path))
        .step("mount the working directory")?;
    let folder = File::open(path).step("open the working directory")?;
    let root = Root::kept(Path::new(ROOT), folder)?;
    mount_views(path).step("mount the private folders")?;
    mount_shared_memory(allowance).step("mount /dev/shm")?;
    mount_terminals().step("mount /dev/pts")?;
    // Node looks in each folder above a module, and /tmp is not below the root.
    let packages = Path::new(ROOT).join(layout::NODE_MODULES);
    symlink(packages, layout::NODE_MODULES).step("link /node_modules")?;
    Ok(root)
}

fn mount_views(root: &Path) -> io::Result<()> {
    bind(&root.join(layout::TMP), Path::new("tmp"))?;
    let launch = root.join(layout::LAUNCH);
    bind(&launch, &launch)?;
    sys::make_read_only(&launch, true)?;
    // No file can be renamed from one mount to another, so the root is left to Landlock where there is one.
    if sys::landlock_version() < OLDEST_USABLE {
        for folder in layout::KEPT_WRITABLE.map(|name| root.join(name)) {
            bind(&folder, &folder)?;
        }
        sys::make_read_only(root, false)?;
    }
    Ok(())
}

fn mount_shared_memory(allowance: Allowance) -> nix::Result<()> {
    // To tmpfs, zero means no limit.
    let bytes = allowance
        .memory_bytes
        .min(allowance.disk_bytes)
        .max(ENTRY_BYTES);
    let options = format!(
        "mode=1777,size={bytes},nr_inodes={}",
        bytes / ENTRY_BYTES + 1
    );
    mount(
        Some("tmpfs"),
        "dev/shm",
        Some("tmpfs"),
        INERT,
        Some(options.as_str()),
    )
}

fn mount_terminals() -> io::Result<()> {
    fs::create_dir("dev/pts")?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
    let options = format!("newinstance,ptmxmode=0666,mode=0600,max={MAX_TERMINALS}");
    mount(
        Some("devpts"),
        "dev/pts",
        Some("devpts"),
        flags,
        Some(options.as_str()),
    )?;
    symlink("pts/ptmx", "dev/ptmx")
}

/// Whether `path`, as the sandbox sees it, lies in the kept root.
pub fn covers(path: &Path) -> bool {
    path.starts_with("/tmp") || path.starts_with(ROOT)
}

/// Mounts `source` at a path that [`covers`] is true of, following no link.
pub fn share(source: &OwnedFd, at: &Path, user: User) -> io::Result<()> {
    // A command that has put something in the way only loses the path. Failing would let it choose a weaker tier.
    match mount_point(at, kind(&fstat(source)?) == SFlag::S_IFDIR, user) {
        Some(target) => sys::bind_read_only(source.as_fd(), target.as_fd()),
        None => Ok(()),
    }
}

fn mount_point(at: &Path, is_folder: bool, user: User) -> Option<OwnedFd> {
    let mut reached = open_folder(AT_FDCWD, ".").ok()?;
    for name in at.parent()? {
        reached = open_or_make(&reached, name, true, user)?;
    }
    open_or_make(&reached, at.file_name()?, is_folder, user)
}

fn open_or_make(parent: &OwnedFd, name: &OsStr, is_folder: bool, user: User) -> Option<OwnedFd> {
    let mode = Mode::from_bits_truncate(0o755);
    let wanted = if is_folder {
        SFlag::S_IFDIR
    } else {
        SFlag::S_IFREG
    };
    let made = if is_folder {
        mkdirat(parent, name, mode)
    } else {
        mknodat(parent, name, wanted, mode, 0)
    };
    let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let opened = openat(parent, name, flags, Mode::empty()).ok()?;
    if kind(&fstat(&opened).ok()?) != wanted {
        return None;
    }
    if made.is_ok() {
        // It stays in the kept root, where a later sandbox must be able to remove it.
        let _ = fchownat(
            &opened,
            "",
            Some(user.uid.into()),
            Some(user.gid.into()),
            AtFlags::AT_EMPTY_PATH,
        );
    }
    Some(opened)
}
