//! Lets a script reach its proxy and nothing else.
//!
//! Landlock's rules name a port on any address. Instead, each socket that the script gets is already connected
//! to the proxy, and its connect(2) is never carried out.

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use nix::errno::Errno;

use super::call::{Answer, Call};

/// Only a full backlog makes a connection on loopback wait.
const PATIENCE: Duration = Duration::from_millis(100);

/// socket(2), for TCP over IPv4.
pub fn socket(proxy: SocketAddr, call: &Call) -> nix::Result<Answer> {
    let stream = TcpStream::connect_timeout(&proxy, PATIENCE).or(Err(Errno::ENOBUFS))?;
    stream
        .set_nonblocking(call.int(1) & libc::SOCK_NONBLOCK != 0)
        .or(Err(Errno::ENOBUFS))?;
    Ok(Answer::Lend {
        descriptor: stream.into(),
        close_on_exec: call.int(1) & libc::SOCK_CLOEXEC != 0,
    })
}

/// connect(2), which only tells the script whether it is where it meant to be.
pub fn connect(proxy: SocketAddr, call: &Call) -> nix::Result<Answer> {
    let [family @ .., port_high, port_low, a, b, c, d] = call.bytes::<8>(1)?;
    let asked = SocketAddr::from(([a, b, c, d], u16::from_be_bytes([port_high, port_low])));
    let is_proxy = i32::from(u16::from_ne_bytes(family)) == libc::AF_INET && asked == proxy;
    if is_proxy {
        Ok(Answer::Return(0))
    } else {
        Err(Errno::ENETUNREACH)
    }
}
