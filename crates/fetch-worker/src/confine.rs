//! What the worker keeps: TCP and UDP. The CA roots and the resolver's files are read beforehand, so it opens no file.

use skillhost_shared::{Result, confine::Confinement};

#[cfg(target_os = "linux")]
pub fn confine() -> Result<Confinement> {
    use skillhost_shared::confine::linux::{self, AllowedCalls};

    const ALL: u32 = u32::MAX;
    /// Leaves out `SOCK_CLOEXEC` and `SOCK_NONBLOCK`.
    const SOCKET_TYPE: u32 = 0xf;

    let mut calls = AllowedCalls::new(&[
        libc::SYS_accept4,
        libc::SYS_bind,
        libc::SYS_connect,
        libc::SYS_epoll_ctl,
        libc::SYS_epoll_pwait,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait,
        libc::SYS_getpeername,
        libc::SYS_getsockname,
        libc::SYS_getsockopt,
        libc::SYS_setsockopt,
        libc::SYS_shutdown,
    ])
    .when(libc::SYS_ioctl, &[(1, ALL, libc::FIONBIO as u32)])
    .when(libc::SYS_fcntl, &[(1, ALL, libc::F_GETFL as u32)])
    .when(
        libc::SYS_fcntl,
        &[(1, ALL, libc::F_SETFL as u32), (2, libc::O_ASYNC as u32, 0)],
    )
    .when(libc::SYS_fcntl, &[(1, ALL, libc::F_DUPFD_CLOEXEC as u32)]);
    for family in [libc::AF_INET, libc::AF_INET6] {
        for (kind, named) in [
            (libc::SOCK_STREAM, libc::IPPROTO_TCP),
            (libc::SOCK_DGRAM, libc::IPPROTO_UDP),
        ] {
            for protocol in [0, named] {
                let arguments = [
                    (0, ALL, family as u32),
                    (1, SOCKET_TYPE, kind as u32),
                    (2, ALL, protocol as u32),
                ];
                calls = calls.when(libc::SYS_socket, &arguments);
            }
        }
    }
    linux::confine(&[], calls)
}

#[cfg(target_os = "macos")]
pub fn confine() -> Result<Confinement> {
    skillhost_shared::confine::macos::confine(&[], true)
}
