//! The socket addresses in a process's calls.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::socket::AddressFamily;
use nix::sys::stat::stat;

use super::listeners::Name;
use crate::linux::mediator::call::SystemCall;

const FAMILY_BYTES: usize = size_of::<libc::sa_family_t>();

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Ip(SocketAddr),
    Path(PathBuf),
    /// The name of an abstract Unix socket, with its leading NUL.
    Abstract(Vec<u8>),
}

/// Whether `address` is on this machine's loopback.
pub fn is_local(address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
}

/// The address that a socket gets if it listens without having been bound.
pub fn any_port(family: AddressFamily) -> nix::Result<SocketAddr> {
    match family {
        AddressFamily::Inet => Ok((Ipv4Addr::UNSPECIFIED, 0).into()),
        AddressFamily::Inet6 => Ok((Ipv6Addr::UNSPECIFIED, 0).into()),
        _ => Err(Errno::EINVAL),
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> nix::Result<[u8; N]> {
    let found = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    found.copied().ok_or(Errno::EINVAL)
}

impl Address {
    /// The address in a call of bind(2) or connect(2) on a socket of `family`.
    pub fn read(call: &SystemCall, family: AddressFamily) -> nix::Result<Self> {
        let mut storage = [0; size_of::<libc::sockaddr_storage>()];
        let bytes = storage.get_mut(..call.int(2) as usize);
        let bytes = bytes.ok_or(Errno::EINVAL)?;
        call.read_exact(1, bytes)?;
        Self::parse(bytes, family)
    }

    fn parse(bytes: &[u8], family: AddressFamily) -> nix::Result<Self> {
        if i32::from(u16::from_ne_bytes(field(bytes, 0)?)) != family as i32 {
            return Err(Errno::EAFNOSUPPORT);
        }
        let port = || field(bytes, FAMILY_BYTES).map(u16::from_be_bytes);
        match (family, &bytes[FAMILY_BYTES..]) {
            (AddressFamily::Inet, _) => Ok(Self::Ip((field::<4>(bytes, 4)?, port()?).into())),
            (AddressFamily::Inet6, _) => Ok(Self::Ip((field::<16>(bytes, 8)?, port()?).into())),
            (_, name @ [0, ..]) => Ok(Self::Abstract(name.to_vec())),
            (_, []) => Err(Errno::EINVAL),
            (_, padded) => {
                let path = padded.split(|byte| *byte == 0).next().unwrap_or(padded);
                Ok(Self::Path(OsStr::from_bytes(path).into()))
            }
        }
    }

    /// The address as the kernel would give it to a process.
    pub fn to_bytes(&self) -> Vec<u8> {
        let with_family = |family: i32, fields: &[&[u8]]| {
            [&(family as u16).to_ne_bytes()[..], &fields.concat()].concat()
        };
        match self {
            Self::Ip(SocketAddr::V4(address)) => with_family(
                libc::AF_INET,
                &[
                    &address.port().to_be_bytes(),
                    &address.ip().octets(),
                    &[0; 8],
                ],
            ),
            Self::Ip(SocketAddr::V6(address)) => with_family(
                libc::AF_INET6,
                &[
                    &address.port().to_be_bytes(),
                    &[0; 4],
                    &address.ip().octets(),
                    &[0; 4],
                ],
            ),
            Self::Path(path) => with_family(libc::AF_UNIX, &[path.as_os_str().as_bytes(), &[0]]),
            Self::Abstract(name) => with_family(libc::AF_UNIX, &[name]),
        }
    }

    /// The address's name in the table, unless a file stands for it.
    pub fn name_without_a_file(&self) -> Option<Name> {
        match self {
            Self::Ip(address) => Some(Name::of_ip(*address)),
            Self::Abstract(name) => Some(Name::Text(name.clone())),
            // LibreOffice puts its socket in /tmp whatever TMPDIR says, and the sandbox can make no file there.
            Self::Path(path) if path.parent() == Some(Path::new("/tmp")) => {
                Some(Name::Text(path.as_os_str().as_bytes().to_vec()))
            }
            Self::Path(_) => None,
        }
    }

    /// The name of what the caller would connect to.
    pub fn name(&self, call: &SystemCall) -> nix::Result<Name> {
        match (self.name_without_a_file(), self) {
            (Some(name), _) => Ok(name),
            (None, Self::Path(path)) => {
                stat(&call.resolve(libc::AT_FDCWD, path)).map(Name::of_file)
            }
            (None, _) => Err(Errno::EINVAL),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn any_bytes_are_refused_or_survive_a_round_trip(
            family in prop::sample::select(&[AddressFamily::Unix, AddressFamily::Inet, AddressFamily::Inet6]),
            rest in prop::collection::vec(prop_oneof![Just(0), any::<u8>()], 0..40),
        ) {
            let bytes = [&(family as u16).to_ne_bytes()[..], &rest].concat();
            if let Ok(address) = Address::parse(&bytes, family) {
                prop_assert_eq!(Address::parse(&address.to_bytes(), family), Ok(address));
            }
        }
    }

    #[test]
    fn only_loopback_is_local() {
        for local in [
            "127.0.0.1:1",
            "127.9.9.9:1",
            "0.0.0.0:1",
            "[::1]:1",
            "[::]:1",
            "[::ffff:127.0.0.1]:1",
        ] {
            assert!(is_local(local.parse().unwrap()), "{local}");
        }
        for remote in ["192.0.2.1:1", "[2001:db8::1]:1", "[::ffff:192.0.2.1]:1"] {
            assert!(!is_local(remote.parse().unwrap()), "{remote}");
        }
    }
}
