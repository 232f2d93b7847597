//! Lets a sandbox's processes reach each other and their proxy, and nothing else.
//!
//! Landlock's rules name a port on any address, and cover few Unix sockets. So the keeper makes each socket, and binds,
//! listens and connects on its own copy. Docker forbids `pidfd_getfd`, so that copy is kept from the start.
//!
//! The addresses that a process asks for are only names in a table. Each sandbox therefore has all ports to itself, and
//! no name can lead to a socket outside.

mod address;
mod listeners;
mod tcp;
mod unix;

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, Backlog, SockFlag, SockType, listen, socket};
use nix::sys::stat::{fstat, stat};

use self::address::Address;
use self::listeners::{Binding, Endpoint, Listeners, Name};
pub use self::tcp::has_signatures;
use super::attributes::OwnFolders;
use super::call::{CallOutcome, SystemCall};
use crate::linux::sys::Deadline;

/// The keeper is not told when a process closes an unused socket, so past this many it forgets an old one.
const MAX_UNUSED: usize = 256;
/// A process shares each socket's flags with the keeper, and could make a call on it wait for good.
const TIMEOUT: Duration = Duration::from_millis(50);

/// The inode of a socket.
type SocketId = u64;

/// A socket that neither listens nor has connected yet.
struct Unused {
    id: SocketId,
    socket: OwnedFd,
    family: AddressFamily,
    binding: Option<Binding>,
}

pub struct Sockets {
    proxy: Option<SocketAddr>,
    unused: VecDeque<Unused>,
    listeners: Listeners,
    key: tcp::Key,
}

/// The socket that is a call's first argument.
fn socket_id(call: &SystemCall) -> nix::Result<SocketId> {
    let found = stat(&call.descriptor(0)).or(Err(Errno::EBADF))?;
    match found.st_mode & libc::S_IFMT {
        libc::S_IFSOCK => Ok(found.st_ino),
        _ => Err(Errno::ENOTSOCK),
    }
}

impl Sockets {
    pub fn new(proxy: Option<SocketAddr>) -> Self {
        Self {
            proxy,
            unused: VecDeque::new(),
            listeners: Listeners::default(),
            key: tcp::Key::default(),
        }
    }

    /// socket(2), for the kinds that the filter passes on.
    pub fn create(&mut self, call: &SystemCall) -> nix::Result<CallOutcome> {
        let family = AddressFamily::from_i32(call.int(0)).ok_or(Errno::EAFNOSUPPORT)?;
        let asked = SockFlag::from_bits_truncate(call.int(1));
        let kind = SockType::try_from(call.int(1) & !asked.bits())?;
        let flags = asked | SockFlag::SOCK_CLOEXEC;
        let socket = match (family, call.int(2)) {
            (AddressFamily::Unix, _) => socket(family, kind, flags, None)?,
            (_, 0 | libc::IPPROTO_TCP) => tcp::new_socket(family, flags)?,
            _ => return Err(Errno::EPROTONOSUPPORT),
        };
        let descriptor = socket.try_clone().or(Err(Errno::ENFILE))?;
        if self.unused.len() == MAX_UNUSED {
            // A server that has bound its port may still be starting, while a client's attempts pile up.
            let mut older = self.unused.iter().take(MAX_UNUSED / 2);
            let unbound = older.position(|unused| unused.binding.is_none());
            self.unused.remove(unbound.unwrap_or(0));
        }
        self.unused.push_back(Unused {
            id: fstat(&socket)?.st_ino,
            socket,
            family,
            binding: None,
        });
        Ok(CallOutcome::Lend {
            descriptor,
            close_on_exec: asked.contains(SockFlag::SOCK_CLOEXEC),
        })
    }

    /// Closes the keeper's copies and empties the table.
    pub fn forget_all(&mut self) {
        self.unused.clear();
        self.listeners = Listeners::default();
    }

    fn position(&self, id: SocketId) -> Option<usize> {
        self.unused.iter().rposition(|unused| unused.id == id)
    }

    /// bind(2). Only the keeper can make anything in `private_folder`.
    pub fn bind(
        &mut self,
        own: &OwnFolders,
        private_folder: &OwnedFd,
        call: &SystemCall,
    ) -> nix::Result<CallOutcome> {
        let index = self.position(socket_id(call)?).ok_or(Errno::EINVAL)?;
        let unused = &mut self.unused[index];
        let address = Address::read(call, unused.family)?;
        self.listeners.forget_closed()?;
        if let Some(name) = address.name_without_a_file() {
            self.listeners.check_free(&name)?;
        }
        unused.binding = Some(match address {
            Address::Ip(asked) => tcp::bind(&unused.socket, asked)?,
            _ => unix::bind(&unused.socket, address, private_folder, own, call)?,
        });
        Ok(CallOutcome::Return(0))
    }

    /// listen(2).
    pub fn listen(&mut self, call: &SystemCall) -> nix::Result<CallOutcome> {
        let _deadline = Deadline::after(TIMEOUT)?;
        let id = socket_id(call)?;
        self.listeners.forget_closed()?;
        let Some(index) = self.position(id) else {
            let listening = self.listeners.binding_of(id);
            return listening
                .map(|_| CallOutcome::Return(0))
                .ok_or(Errno::EINVAL);
        };
        let mut unused = self.unused.remove(index).ok_or(Errno::EINVAL)?;
        let binding = match unused.binding.take() {
            Some(binding) => binding,
            None => tcp::bind(&unused.socket, address::any_port(unused.family)?)?,
        };
        self.listeners.check_free(&binding.name)?;
        if matches!(binding.endpoint, Endpoint::Port(_)) {
            self.key.require_on(&unused.socket, unused.family)?;
        }
        // The keeper cannot wait for room in the queue, so the queue is as long as it can be.
        listen(&unused.socket, Backlog::MAXCONN)?;
        self.listeners.add(id, &unused.socket, binding)?;
        Ok(CallOutcome::Return(0))
    }

    /// connect(2).
    pub fn connect(&mut self, call: &SystemCall) -> nix::Result<CallOutcome> {
        let _deadline = Deadline::after(TIMEOUT)?;
        let index = self.position(socket_id(call)?).ok_or(Errno::EISCONN)?;
        let Unused { socket, family, .. } = &self.unused[index];
        let connected = match Address::read(call, *family)? {
            Address::Ip(asked) if !address::is_local(asked) => return Err(Errno::ENETUNREACH),
            Address::Ip(asked) if self.proxy.is_some_and(|proxy| proxy.port() == asked.port()) => {
                tcp::connect(socket, *family, asked.port())
            }
            address => {
                let name = address.name(call)?;
                self.listeners.forget_closed()?;
                match self.listeners.find(&name)? {
                    Endpoint::File(file) => unix::connect(socket, file),
                    Endpoint::Port(port) => {
                        self.key.require_on(socket, *family)?;
                        tcp::connect(socket, *family, *port)
                    }
                }
            }
        };
        if connected != Err(Errno::EAGAIN) {
            self.unused.remove(index);
        }
        match connected {
            Err(Errno::EINTR) => Err(Errno::ETIMEDOUT),
            other => other.map(|()| CallOutcome::Return(0)),
        }
    }

    /// getsockname(2), which gives a bound socket the address that it asked for.
    pub fn local_address(&self, call: &SystemCall) -> nix::Result<CallOutcome> {
        let binding = socket_id(call).ok().and_then(|id| match self.position(id) {
            Some(index) => self.unused[index].binding.as_ref(),
            None => self.listeners.binding_of(id),
        });
        let Some(binding) = binding else {
            return Ok(CallOutcome::Proceed);
        };
        let address = binding.asked.to_bytes();
        let room = u32::from_ne_bytes(call.bytes(2)?) as usize;
        call.write(1, &address[..room.min(address.len())])?;
        call.write(2, &(address.len() as u32).to_ne_bytes())?;
        Ok(CallOutcome::Return(0))
    }

    /// A connection for the host to what listens on the sandbox's `port`.
    pub fn dial(&mut self, port: u16) -> nix::Result<OwnedFd> {
        let _deadline = Deadline::after(TIMEOUT)?;
        self.listeners.forget_closed()?;
        let name = Name::of_ip((Ipv4Addr::LOCALHOST, port).into());
        let Endpoint::Port(real_port) = self.listeners.find(&name)? else {
            return Err(Errno::ECONNREFUSED);
        };
        let socket = tcp::new_socket(AddressFamily::Inet, SockFlag::SOCK_CLOEXEC)?;
        self.key.require_on(&socket, AddressFamily::Inet)?;
        tcp::connect(&socket, AddressFamily::Inet, *real_port).map(|()| socket)
    }
}
