//! TCP between a sandbox's processes. All of it runs over IPv4 on the machine's loopback, at ports that the kernel picks.

use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::sockopt::{BindToDevice, Ipv6V6Only, ReusePort};
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrStorage, setsockopt};

use super::address::{Address, is_local};
use super::listeners::{Binding, Endpoint, Name};
use crate::linux::sys;

/// The sandbox's key for TCP signatures (RFC 2385), made when it is first needed.
///
/// The kernel connects a socket that has the key only to another that has it. So no other program on the machine can
/// reach a listener, and a listener that takes over a closed one's port cannot be reached.
#[derive(Default)]
pub struct Key(Option<[u8; 32]>);

impl Key {
    pub fn require_on(&mut self, socket: &OwnedFd, family: AddressFamily) -> nix::Result<()> {
        let key = match &mut self.0 {
            Some(key) => key,
            none => {
                let mut key = [0; 32];
                let read =
                    File::open("/dev/urandom").and_then(|mut random| random.read_exact(&mut key));
                read.or(Err(Errno::ENOBUFS))?;
                none.insert(key)
            }
        };
        let peers = Address::Ip(loopback(family, 0)).to_bytes();
        // A kernel without signatures allows no server.
        sys::sign_tcp(socket.as_fd(), &peers, key).or(Err(Errno::EACCES))
    }
}

/// Whether the kernel has TCP signatures. It is asked to remove a key that is not there, which sets nothing up.
pub fn has_signatures() -> bool {
    let peers = Address::Ip(loopback(AddressFamily::Inet, 0)).to_bytes();
    let socket = new_socket(AddressFamily::Inet, SockFlag::SOCK_CLOEXEC);
    socket.and_then(|socket| sys::sign_tcp(socket.as_fd(), &peers, &[])) == Err(Errno::ENOENT)
}

fn loopback(family: AddressFamily, port: u16) -> SocketAddr {
    let ip: IpAddr = match family {
        AddressFamily::Inet6 => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    };
    SocketAddr::new(ip, port)
}

pub fn new_socket(family: AddressFamily, flags: SockFlag) -> nix::Result<OwnedFd> {
    let socket = socket::socket(family, SockType::Stream, flags, None)?;
    // Once a socket has a device, only a privileged process can give it another.
    setsockopt(&socket, BindToDevice, &"lo".into())?;
    Ok(socket)
}

/// Lets an IPv6 socket use 127.0.0.1. That fails only for one that is already bound, and so can.
fn allow_ipv4(socket: &OwnedFd, family: AddressFamily) {
    if family == AddressFamily::Inet6 {
        let _ = setsockopt(socket, Ipv6V6Only, &false);
    }
}

pub fn bind(socket: &OwnedFd, mut asked: SocketAddr) -> nix::Result<Binding> {
    if !is_local(asked) {
        return Err(Errno::EADDRNOTAVAIL);
    }
    let family = match asked {
        SocketAddr::V4(_) => AddressFamily::Inet,
        SocketAddr::V6(_) => AddressFamily::Inet6,
    };
    allow_ipv4(socket, family);
    setsockopt(socket, ReusePort, &false)?;
    socket::bind(
        socket.as_raw_fd(),
        &SockaddrStorage::from(loopback(family, 0)),
    )?;
    let real: SockaddrStorage = socket::getsockname(socket.as_raw_fd())?;
    let real_port = (real.as_sockaddr_in().map(|real| real.port()))
        .or(real.as_sockaddr_in6().map(|real| real.port()))
        .ok_or(Errno::EINVAL)?;
    if asked.port() == 0 {
        asked.set_port(real_port);
    }
    Ok(Binding {
        asked: Address::Ip(asked),
        name: Name::of_ip(asked),
        endpoint: Endpoint::Port(real_port),
    })
}

pub fn connect(socket: &OwnedFd, family: AddressFamily, real_port: u16) -> nix::Result<()> {
    allow_ipv4(socket, family);
    socket::connect(
        socket.as_raw_fd(),
        &SockaddrStorage::from(loopback(family, real_port)),
    )
}
