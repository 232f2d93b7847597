//! Which system calls a script may not make, and which the keeper answers for it.

use libc::*;
use nix::errno::Errno;
use skillhost_shared::protocol::exec::{Blueprint, Tier};

use super::bpf::FilterAction::{Allow, Ask, Fail, Pretend};
use super::bpf::{FilterRules, Test};
use super::sys::NAMESPACES;

/// Calls into other processes, or into parts of the kernel that no script needs.
#[rustfmt::skip]
const FORBIDDEN: &[i64] = &[
    SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_process_madvise, SYS_pidfd_getfd, SYS_kcmp,
    SYS_migrate_pages, SYS_move_pages, SYS_keyctl, SYS_add_key, SYS_request_key, SYS_bpf, SYS_perf_event_open,
    SYS_userfaultfd, SYS_fanotify_init, SYS_syslog, SYS_unshare, SYS_setns, SYS_mount, SYS_umount2, SYS_pivot_root,
    SYS_chroot, SYS_open_tree, SYS_move_mount, SYS_fsopen, SYS_fspick, SYS_mount_setattr, SYS_open_by_handle_at,
    SYS_quotactl, SYS_quotactl_fd, SYS_init_module, SYS_finit_module, SYS_kexec_load,
];

/// Calls that a filter cannot see into, or that hold memory which no limit counts. Libraries do without them.
#[rustfmt::skip]
const ABSENT: &[i64] = &[
    SYS_clone3, SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_memfd_create, SYS_memfd_secret,
    SYS_shmget, SYS_shmat, SYS_shmctl, SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_semget, SYS_semop,
    SYS_semtimedop, SYS_semctl, SYS_mq_open, SYS_mq_unlink,
];

#[rustfmt::skip]
const EXTENDED_ATTRIBUTES: &[i64] = &[
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, SYS_getxattr,
    SYS_lgetxattr, SYS_listxattr, SYS_llistxattr,
];

/// Requests that concern only the terminal that the caller holds. None types into it or changes its discipline.
#[rustfmt::skip]
const TERMINAL_REQUESTS: &[Ioctl] = &[
    TCGETS, TCSETS, TCSETSW, TCSETSF, TCGETS2, TCSETS2, TCSETSW2, TCSETSF2, TCFLSH, TCSBRK, TCXONC, TIOCGWINSZ,
    TIOCSWINSZ, TIOCGPGRP, TIOCGSID, TIOCGPTN, TIOCSPTLCK, TIOCPKT,
];

/// The first version of Landlock that keeps signals inside.
const SCOPES_SIGNALS: u32 = 6;
const SOCKET_TYPE: i32 = 0xf;
const F_SETOWN_EX: i32 = 15;

/// The rules for a script.
pub fn rules(blueprint: &Blueprint, landlock_abi: u32) -> FilterRules {
    let mut rules = FilterRules::default();
    rules.always(FORBIDDEN, Fail(Errno::EPERM));
    rules.always(ABSENT, Fail(Errno::ENOSYS));
    rules.when(
        SYS_clone,
        &[Test::has_any(0, NAMESPACES)],
        Fail(Errno::EPERM),
    );
    rules.when(
        SYS_seccomp,
        &[Test::has_any(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as i32)],
        Fail(Errno::EPERM),
    );
    protect_other_processes(&mut rules);
    if blueprint.tier == Tier::Namespaces {
        for family in [AF_UNIX, AF_INET, AF_INET6] {
            rules.when(SYS_socket, &[Test::is(0, family)], Allow);
        }
        rules.when(
            SYS_socket,
            &[Test::is(0, AF_NETLINK), Test::is(2, NETLINK_ROUTE)],
            Allow,
        );
        rules.when(SYS_socketpair, &[Test::is(0, AF_UNIX)], Allow);
        rules.always(&[SYS_socket, SYS_socketpair], Fail(Errno::EAFNOSUPPORT));
        for request in [TIOCSTI, TIOCLINUX] {
            rules.when(
                SYS_ioctl,
                &[Test::is(1, request as i32)],
                Fail(Errno::EPERM),
            );
        }
        // It would fill a disk between two measurements.
        if blueprint.root.is_kept() {
            rules.always(&[SYS_fallocate], Fail(Errno::EOPNOTSUPP));
        }
    } else {
        guard_sockets(&mut rules);
        allow_terminals(&mut rules);
        guard_files(&mut rules);
        guard_signals(&mut rules, landlock_abi);
    }
    rules
}

/// Blocks changes to other processes' limits and priority, the keeper's included, which their
/// common user would allow.
fn protect_other_processes(rules: &mut FilterRules) {
    let names_a_process = [Test::has_any(0, -1)];
    rules.when(SYS_prlimit64, &names_a_process, Fail(Errno::EPERM));
    // Thread libraries name their own threads by id, and give up if that fails.
    for call in [
        SYS_sched_setaffinity,
        SYS_sched_setscheduler,
        SYS_sched_setparam,
        SYS_sched_setattr,
    ] {
        rules.when(call, &names_a_process, Pretend);
    }
    rules.when(
        SYS_setpriority,
        &[Test::is(0, PRIO_PROCESS as i32), Test::is(1, 0)],
        Allow,
    );
    rules.always(&[SYS_setpriority, SYS_ioprio_set], Pretend);
}

/// Leaves connected pairs, and stream sockets that only the keeper can bind and connect.
fn guard_sockets(rules: &mut FilterRules) {
    let of_kind = |family, kind| [Test::is(0, family), Test::masked(1, SOCKET_TYPE, kind)];
    // A datagram socket could send to any address, without a call that the keeper sees.
    for kind in [SOCK_STREAM, SOCK_SEQPACKET] {
        rules.when(SYS_socketpair, &of_kind(AF_UNIX, kind), Allow);
        rules.when(SYS_socket, &of_kind(AF_UNIX, kind), Ask);
    }
    for family in [AF_INET, AF_INET6] {
        rules.when(SYS_socket, &of_kind(family, SOCK_STREAM), Ask);
    }
    rules.always(&[SYS_socket, SYS_socketpair], Fail(Errno::EACCES));
    rules.always(&[SYS_bind, SYS_listen, SYS_connect, SYS_getsockname], Ask);
    // With this flag, sending connects.
    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        rules.when(
            call,
            &[Test::has_any(flags, MSG_FASTOPEN)],
            Fail(Errno::EOPNOTSUPP),
        );
    }
    // These would take the keeper's key off a socket.
    for option in [TCP_MD5SIG, TCP_MD5SIG_EXT] {
        rules.when(
            SYS_setsockopt,
            &[Test::is(1, IPPROTO_TCP), Test::is(2, option)],
            Fail(Errno::EPERM),
        );
    }
}

/// Lets a process use the terminals that it was given or has made, though its sessions and groups are only noted.
fn allow_terminals(rules: &mut FilterRules) {
    let groups: [(&[Ioctl], _); 3] = [
        (TERMINAL_REQUESTS, Allow),
        (&[TIOCGPTPEER, TIOCSCTTY], Ask),
        (&[TIOCSPGRP], Pretend),
    ];
    for (requests, verdict) in groups {
        for request in requests {
            rules.when(SYS_ioctl, &[Test::is(1, *request as i32)], verdict);
        }
    }
}

/// Covers what Landlock lets a process do to files that it cannot open.
fn guard_files(rules: &mut FilterRules) {
    rules.always(
        &[
            SYS_fchmod,
            SYS_fchmodat,
            SYS_utimensat,
            SYS_inotify_add_watch,
        ],
        Ask,
    );
    rules.always(&[SYS_fchown, SYS_fchownat], Pretend);
    rules.always(EXTENDED_ATTRIBUTES, Fail(Errno::EOPNOTSUPP));
    // It would fill a disk between two measurements.
    rules.always(&[SYS_fallocate], Fail(Errno::EOPNOTSUPP));
    for request in [FIONREAD, FIONBIO, FIOCLEX, FIONCLEX] {
        rules.when(SYS_ioctl, &[Test::is(1, request as i32)], Allow);
    }
    rules.always(&[SYS_ioctl], Fail(Errno::ENOTTY));

    // The calls with which sem_open(3) and shm_open(3) use /dev/shm.
    let opens_shared_memory = |flags| {
        [
            Test::masked(flags, O_ACCMODE, O_RDWR),
            Test::has_any(flags, O_EXCL | O_NOFOLLOW),
        ]
    };
    rules.when(SYS_openat, &opens_shared_memory(2), Ask);
    #[cfg(not(target_arch = "x86_64"))]
    for call in [SYS_linkat, SYS_unlinkat] {
        rules.when(call, &[Test::is(0, AT_FDCWD)], Ask);
    }
    #[cfg(target_arch = "x86_64")]
    {
        rules.when(SYS_open, &opens_shared_memory(1), Ask);
        rules.always(&[SYS_chmod, SYS_link, SYS_unlink], Ask);
        rules.always(
            &[SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat],
            Pretend,
        );
    }
}

/// Keeps every process in one group, and every signal inside it.
fn guard_signals(rules: &mut FilterRules, landlock_abi: u32) {
    rules.always(&[SYS_setsid, SYS_setpgid, SYS_getpgid, SYS_kill], Ask);
    if landlock_abi < SCOPES_SIGNALS {
        rules.always(
            &[
                SYS_tkill,
                SYS_tgkill,
                SYS_rt_sigqueueinfo,
                SYS_rt_tgsigqueueinfo,
            ],
            Ask,
        );
        rules.always(&[SYS_pidfd_send_signal], Fail(Errno::ENOSYS));
        // These have the kernel signal a process when a descriptor is ready.
        for command in [F_SETOWN, F_SETOWN_EX] {
            rules.when(SYS_fcntl, &[Test::is(1, command)], Fail(Errno::EPERM));
        }
    }
}
