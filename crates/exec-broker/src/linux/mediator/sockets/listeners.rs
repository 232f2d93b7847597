//! The table of the sockets on which a sandbox's processes are listening.

use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::stat::FileStat;

use super::SocketId;
use super::address::Address;

/// A Unix listener takes one of the keeper's descriptors.
const MAX_LISTENERS: usize = 128;

/// What a process finds a listener by.
#[derive(PartialEq, Eq)]
pub enum Name {
    /// A TCP port. Servers often listen once for each version of IP.
    Port { port: u16, is_v6: bool },
    /// A socket file.
    File { device: u64, inode: u64 },
    /// The address of a Unix socket that has no file.
    Text(Vec<u8>),
}

impl Name {
    pub fn of_ip(address: SocketAddr) -> Self {
        Self::Port {
            port: address.port(),
            is_v6: address.is_ipv6(),
        }
    }

    pub fn of_file(file: FileStat) -> Self {
        Self::File {
            device: file.st_dev,
            inode: file.st_ino,
        }
    }
}

/// Where a socket is really bound.
pub enum Endpoint {
    /// At this port of the machine's 127.0.0.1.
    Port(u16),
    /// At this socket file, which may have no path.
    File(OwnedFd),
}

pub struct Binding {
    pub asked: Address,
    pub name: Name,
    pub endpoint: Endpoint,
}

#[derive(Default)]
pub struct Listeners {
    bindings: HashMap<SocketId, Binding>,
    /// A copy of a listener would keep it open. An epoll set does not, and lists the socket until it is closed.
    open: Option<Epoll>,
}

impl Listeners {
    pub fn add(&mut self, id: SocketId, socket: &OwnedFd, binding: Binding) -> nix::Result<()> {
        let open = match &mut self.open {
            Some(open) => open,
            none => none.insert(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?),
        };
        // The only event is then the hang-up of a listener that is shut down.
        open.add(socket, EpollEvent::new(EpollFlags::EPOLLONESHOT, id))?;
        self.bindings.insert(id, binding);
        Ok(())
    }

    /// Removes the listeners that have been closed or shut down.
    pub fn forget_closed(&mut self) -> nix::Result<()> {
        let Some(open) = self.open.as_ref().filter(|_| !self.bindings.is_empty()) else {
            return Ok(());
        };
        let mut events = [EpollEvent::empty(); MAX_LISTENERS];
        let count = open.wait(&mut events, EpollTimeout::ZERO)?;
        for shut_down in &events[..count] {
            self.bindings.remove(&shut_down.data());
        }
        let listing = fs::read_to_string(format!("/proc/self/fdinfo/{}", open.0.as_raw_fd()));
        let listing = listing.or(Err(Errno::ENOBUFS))?;
        let id_in = |line: &str| {
            let data = line.split_once("data:")?.1.split_whitespace().next()?;
            SocketId::from_str_radix(data, 16).ok()
        };
        let still_open: Vec<_> = listing.lines().filter_map(id_in).collect();
        self.bindings.retain(|id, _| still_open.contains(id));
        Ok(())
    }

    /// Fails unless one more socket can listen, under `name`.
    pub fn check_free(&self, name: &Name) -> nix::Result<()> {
        match self.bindings.values().any(|binding| binding.name == *name) {
            true => Err(Errno::EADDRINUSE),
            false if self.bindings.len() >= MAX_LISTENERS => Err(Errno::ENOBUFS),
            false => Ok(()),
        }
    }

    pub fn binding_of(&self, id: SocketId) -> Option<&Binding> {
        self.bindings.get(&id)
    }

    /// Where the listener of that name is. A port is found under either version of IP, and by its real number too,
    /// which an accepted socket shows.
    pub fn find(&self, name: &Name) -> nix::Result<&Endpoint> {
        let has_port = |binding: &&Binding| match (name, &binding.name, &binding.endpoint) {
            (Name::Port { port, .. }, Name::Port { port: asked, .. }, Endpoint::Port(real)) => {
                port == asked || port == real
            }
            _ => false,
        };
        let exact = self.bindings.values().find(|binding| binding.name == *name);
        let found = exact.or_else(|| self.bindings.values().find(has_port));
        found
            .map(|binding| &binding.endpoint)
            .ok_or(Errno::ECONNREFUSED)
    }
}
