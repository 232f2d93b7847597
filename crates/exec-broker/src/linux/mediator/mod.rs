//! In the `landlock` tier, the keeper answers the system calls that can be neither allowed nor refused outright.
//!
//! A script can change its memory while a call waits. So a call goes ahead only on the strength of
//! its registers, or where Landlock will check it anyway. Otherwise the keeper acts itself, on its
//! own copy.

mod attributes;
mod call;
mod shared_memory;
mod signals;
mod sockets;
mod terminals;
mod watches;

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use attributes::OwnFolders;
use call::{CallOutcome, SystemCall};
use nix::errno::Errno;
use nix::unistd::Pid;
use shared_memory::SharedMemory;
use signals::Groups;
use skillhost_shared::Result;
use skillhost_shared::confine::walk::open_folder;
use skillhost_shared::protocol::exec::{Blueprint, Feature, layout};
use sockets::Sockets;

use super::sys;
use crate::Building;
use crate::root::Root;

/// What the kernel, or a container's own filter, keeps the keeper from doing.
pub fn lacking_features() -> Vec<Feature> {
    let servers = (!sockets::has_signatures()).then_some(Feature::TcpServers);
    let watches = (!watches::are_possible()).then_some(Feature::FileWatches);
    servers.into_iter().chain(watches).collect()
}

pub struct Mediator {
    listener: OwnedFd,
    handlers: Handlers,
}

/// What the answers depend on.
struct Handlers {
    root: OwnFolders,
    shared_memory: SharedMemory,
    groups: Groups,
    sockets: Sockets,
}

impl AsFd for Mediator {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Mediator {
    pub fn new(
        listener: OwnedFd,
        blueprint: &Blueprint,
        root: &Root,
        leader: Pid,
        proxy: Option<SocketAddr>,
    ) -> Result<Self> {
        let private_folder =
            open_folder(root.folder(), layout::SHM).step("open the shared memory")?;
        let handlers = Handlers {
            root: OwnFolders {
                root: root.path().to_owned(),
                is_kept: blueprint.root.is_kept(),
            },
            shared_memory: SharedMemory(private_folder),
            groups: Groups::new(leader, blueprint.lifetime),
            sockets: Sockets::new(proxy),
        };
        Ok(Self { listener, handlers })
    }

    pub fn forget_sockets(&mut self) {
        self.handlers.sockets.forget_all();
    }

    /// A connection to what listens on the sandbox's `port`.
    pub fn dial(&mut self, port: u16) -> nix::Result<OwnedFd> {
        self.handlers.sockets.dial(port)
    }

    /// Answers the call that is waiting, unless its process has died meanwhile.
    pub fn answer_one(&mut self) {
        let Ok(received) = sys::receive_call(self.listener.as_fd()) else {
            return;
        };
        let call = SystemCall::new(self.listener.as_fd(), &received);
        let mut reply = libc::seccomp_notif_resp {
            id: received.id,
            val: 0,
            error: 0,
            flags: 0,
        };
        let answered = self
            .handlers
            .decide(received.data.nr.into(), &call)
            .and_then(|answer| {
                match answer {
                    CallOutcome::Proceed => {
                        reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32
                    }
                    CallOutcome::Return(value) => reply.val = value.into(),
                    CallOutcome::Lend {
                        descriptor,
                        close_on_exec,
                    } => {
                        reply.val = sys::lend(
                            self.listener.as_fd(),
                            received.id,
                            &descriptor,
                            close_on_exec,
                        )?
                        .into();
                    }
                }
                Ok(())
            });
        reply.error = answered.map_or_else(|errno| -(errno as i32), |()| 0);
        let _ = sys::answer_call(self.listener.as_fd(), &reply);
    }
}

impl Handlers {
    fn decide(&mut self, number: i64, call: &SystemCall) -> nix::Result<CallOutcome> {
        let root = &self.root;
        let shared_memory = &self.shared_memory;
        match number {
            libc::SYS_fchmod => attributes::set_mode(root, call.descriptor(0), call.int(1)),
            libc::SYS_fchmodat => {
                attributes::set_mode(root, call.path_from(call.int(0), 1)?, call.int(2))
            }
            libc::SYS_utimensat => attributes::set_times(root, call),
            libc::SYS_openat => shared_memory.open(call, 1),
            libc::SYS_linkat => shared_memory.link(call, 1, 3),
            libc::SYS_unlinkat => shared_memory.unlink(call, 1),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => {
                attributes::set_mode(root, call.path_from(libc::AT_FDCWD, 0)?, call.int(1))
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => shared_memory.open(call, 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => shared_memory.link(call, 0, 1),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_unlink => shared_memory.unlink(call, 0),
            libc::SYS_inotify_add_watch => watches::add(root, call),
            libc::SYS_socket => self.sockets.create(call),
            libc::SYS_bind => self.sockets.bind(root, &shared_memory.0, call),
            libc::SYS_listen => self.sockets.listen(call),
            libc::SYS_connect => self.sockets.connect(call),
            libc::SYS_getsockname => self.sockets.local_address(call),
            libc::SYS_ioctl if call.int(1) == libc::TIOCGPTPEER as i32 => {
                terminals::open_peer(call)
            }
            // The other request is TIOCSCTTY, which the kernel refuses to all but a real session's leader.
            libc::SYS_ioctl if self.groups.is_real_leader(call.thread) => Ok(CallOutcome::Proceed),
            libc::SYS_ioctl => Ok(CallOutcome::Return(0)),
            libc::SYS_setsid => Ok(CallOutcome::Return(self.groups.found(call.thread).as_raw())),
            libc::SYS_setpgid => Ok(self.groups.set(call)),
            libc::SYS_getpgid => Ok(self.groups.get(call)),
            libc::SYS_kill => self.groups.kill(call),
            libc::SYS_tkill
            | libc::SYS_tgkill
            | libc::SYS_rt_sigqueueinfo
            | libc::SYS_rt_tgsigqueueinfo => self
                .groups
                .check_member(call.process(0))
                .map(|()| CallOutcome::Proceed),
            _ => Err(Errno::ENOSYS),
        }
    }
}
