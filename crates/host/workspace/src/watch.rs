//! Tells which paths of a tree may have changed, so that a command costs no walk of the whole.
//!
//! A notice is only ever a hint: a save checks every file.

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

/// Watches folders. Where the system cannot, it answers that everything may have changed.
#[derive(Debug, Default)]
pub(crate) struct Watcher {
    #[cfg(target_os = "linux")]
    notifier: Option<linux::Notifier>,
}

impl Watcher {
    pub fn start() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            notifier: linux::Notifier::new(),
        }
    }

    /// Watches the entries of `folder`, which is at `path`.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn add(&mut self, folder: BorrowedFd<'_>, path: &Path) {
        #[cfg(target_os = "linux")]
        self.notifier
            .take_if(|notifier| !notifier.add(folder, path));
    }

    /// The paths that may have changed since the last call, none of them below another.
    /// `None` means all of them.
    pub fn take_changes(&mut self) -> Option<Vec<PathBuf>> {
        let mut paths = Vec::from_iter(self.read()?);
        paths.dedup_by(|later, earlier| later.starts_with(earlier));
        Some(paths)
    }

    fn read(&mut self) -> Option<BTreeSet<PathBuf>> {
        #[cfg(target_os = "linux")]
        return self.notifier.as_mut()?.read();
        #[cfg(not(target_os = "linux"))]
        None
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashMap;
    use std::os::fd::AsRawFd;

    use nix::errno::Errno;
    use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
    use nix::sys::statfs::{self, FsType};

    use super::*;

    /// The user's editor and other programs draw on the same allowance of watches.
    const MAX_WATCHES: usize = 30_000;
    /// A process that changes files without a pause must not keep the reader here.
    const MAX_READS: usize = 1024;
    /// File systems on which every change passes through this kernel. The number is ZFS's.
    const LOCAL: [FsType; 7] = [
        statfs::EXT4_SUPER_MAGIC,
        statfs::BTRFS_SUPER_MAGIC,
        statfs::TMPFS_MAGIC,
        statfs::OVERLAYFS_SUPER_MAGIC,
        statfs::F2FS_SUPER_MAGIC,
        statfs::XFS_SUPER_MAGIC,
        FsType(0x2fc1_2fc1),
    ];

    #[derive(Debug)]
    pub struct Notifier {
        inotify: Inotify,
        folders: HashMap<WatchDescriptor, PathBuf>,
    }

    impl Notifier {
        pub fn new() -> Option<Self> {
            Some(Self {
                inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?,
                folders: HashMap::new(),
            })
        }

        /// False if changes in the folder would be missed.
        pub fn add(&mut self, folder: BorrowedFd<'_>, path: &Path) -> bool {
            let is_local = statfs::fstatfs(folder);
            let is_local = is_local.is_ok_and(|found| LOCAL.contains(&found.filesystem_type()));
            if !is_local || self.folders.len() >= MAX_WATCHES {
                return false;
            }
            let events = AddWatchFlags::IN_CREATE
                | AddWatchFlags::IN_DELETE
                | AddWatchFlags::IN_MOVE
                | AddWatchFlags::IN_MODIFY
                | AddWatchFlags::IN_CLOSE_WRITE
                | AddWatchFlags::IN_ATTRIB;
            let held = format!("/proc/self/fd/{}", folder.as_raw_fd());
            let watch = self.inotify.add_watch(&*held, events);
            watch
                .map(|watch| self.folders.insert(watch, path.to_owned()))
                .is_ok()
        }

        pub fn read(&mut self) -> Option<BTreeSet<PathBuf>> {
            let mut paths = BTreeSet::new();
            let mut is_complete = true;
            for _ in 0..MAX_READS {
                let events = match self.inotify.read_events() {
                    Err(Errno::EAGAIN) => return is_complete.then_some(paths),
                    events => events.ok()?,
                };
                for event in events {
                    is_complete &= !event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW);
                    if event.mask.contains(AddWatchFlags::IN_IGNORED) {
                        self.folders.remove(&event.wd);
                    }
                    let named = self.folders.get(&event.wd).zip(event.name);
                    paths.extend(named.map(|(folder, name)| folder.join(name)));
                }
            }
            None
        }
    }
}
