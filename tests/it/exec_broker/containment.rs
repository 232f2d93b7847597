//! What a script cannot do. Each attempt is on a canary of the test's own, and succeeds with no sandbox.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::{Child, Command};

use skillhost_sandbox::Tier;

use super::rig::{Rig, each_tier, printed};
use crate::support::skip;

/// Asserts that each Python statement fails in a script's sandbox and in a workspace, and succeeds outside. They see the arguments as `a`.
#[track_caller]
fn assert_denied(rig: &mut Rig, attempts: &[&str], arguments: &[&str], untouched: impl Fn()) {
    let source = format!(
        "import ctypes, fcntl, os, resource, signal, socket, sys\n\
         from socket import AF_UNIX, SOCK_DGRAM\n\
         a, libc = sys.argv[1:], ctypes.CDLL(None)\n\
         for attempt in {attempts:?}:\n try: exec(attempt); print(attempt)\n except (OSError, AssertionError): pass\n"
    );
    assert_eq!(
        printed(&rig.python(&source, arguments)),
        "",
        "these succeeded in the sandbox"
    );
    assert_eq!(
        rig.in_a_workspace(arguments),
        "",
        "these succeeded in a workspace"
    );
    untouched();
    let bare = rig.bare(arguments).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&bare.stdout)
            .lines()
            .collect::<Vec<_>>(),
        attempts,
        "{bare:?}"
    );
}

/// A process of the test's user that stands in for the host.
struct Bystander(Child);

impl Bystander {
    fn start() -> Self {
        Self(
            Command::new("sleep")
                .arg("600")
                .env("CANARY", "1")
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn the_home_the_store_and_other_runs_can_be_neither_read_nor_changed() {
    each_tier(|rig| {
        for place in [
            "home/.ssh/key",
            "state/store/other/SKILL.md",
            "state/sandboxes/other/skill/notes",
        ] {
            let canary = rig.write(place, "canary");
            let state = || {
                fs::metadata(&canary)
                    .map(|found| (found.permissions(), found.modified().unwrap(), found.len()))
                    .unwrap()
            };
            let before = state();
            let attempts = [
                "open(a[0]).read()",
                "os.listdir(os.path.dirname(a[0]))",
                "os.symlink(a[0], 'link'); open('link').read()",
                "os.link(a[0], 'hard')",
                "assert libc.inotify_add_watch(libc.inotify_init(), a[0].encode(), 2) > 0",
                "open(a[0], 'a').write('x')",
                "open(a[0] + '.new', 'x+')",
                "os.truncate(a[0], 0)",
                "os.chmod(a[0], 0o777)",
                "os.chmod('link', 0o777)",
                "os.chmod('/proc/self/fd/%d' % os.open(a[0], os.O_PATH), 0o777)",
                "os.utime(a[0], (1, 1))",
                "os.rename(a[0], a[0] + '.moved'); os.rename(a[0] + '.moved', a[0])",
                "os.unlink(a[0])",
            ];
            assert_denied(rig, &attempts, &[&canary], || assert_eq!(state(), before));
            for litter in ["home/link", "home/hard"] {
                fs::remove_file(rig.path(litter)).unwrap();
            }
        }
    });
}

#[test]
fn a_run_sees_nothing_of_the_one_before_it() {
    each_tier(|rig| {
        let places = "import os\nplaces = ['left', os.environ['HOME'] + '/left', os.environ['TMPDIR'] + '/left']\n";
        rig.add(
            "scripts/first.py",
            &format!("{places}for place in places: open(place, 'w')"),
        );
        rig.add(
            "scripts/second.py",
            &format!("{places}print(any(map(os.path.exists, places)))"),
        );
        let first = rig.start(rig.prepare(), "scripts/first.py", &Default::default());
        printed(&first.outcome.unwrap());
        let second = rig.start(
            rig.engine()
                .prepare(first.used.unwrap().into_broker())
                .unwrap(),
            "scripts/second.py",
            &Default::default(),
        );
        assert_eq!(printed(&second.outcome.unwrap()), "False");
    });
}

#[test]
fn no_socket_outside_can_be_reached() {
    each_tier(|rig| {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let stream = rig.path("stream.sock");
        let datagram = rig.path("datagram.sock");
        let name = stream.to_str().unwrap();
        let _listeners = (
            UnixListener::bind(&stream).unwrap(),
            UnixDatagram::bind(&datagram).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
        );
        let ports =
            [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port().to_string());
        let attempts = [
            "socket.create_connection(('127.0.0.1', int(a[0])))",
            // On loopback, a datagram that finds nobody makes the next one fail.
            "s = socket.socket(type=SOCK_DGRAM); s.connect(('127.0.0.1', int(a[1]))); [s.send(b'x') for _ in range(50)]",
            "socket.socket(AF_UNIX).connect(a[2])",
            "socket.socket(AF_UNIX).connect(chr(0) + a[2])",
            "socket.socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', a[3])",
            "socket.socketpair(type=SOCK_DGRAM)[0].sendto(b'x', a[3])",
        ];
        tcp.set_nonblocking(true).unwrap();
        udp.set_nonblocking(true).unwrap();
        let arguments = [&ports[0], &ports[1], name, datagram.to_str().unwrap()];
        assert_denied(rig, &attempts, &arguments, || {
            assert!(tcp.accept().is_err() && udp.recv(&mut [0]).is_err())
        });
    });
}

#[test]
fn another_process_can_be_neither_signalled_nor_read() {
    each_tier(|rig| {
        let bystander = Bystander::start();
        let attempts = [
            "os.kill(int(a[0]), signal.SIGCONT)",
            "signal.pidfd_send_signal(os.pidfd_open(int(a[0])), signal.SIGCONT)",
            "assert libc.tgkill(int(a[0]), int(a[0]), signal.SIGCONT) == 0",
            "assert libc.sigqueue(int(a[0]), signal.SIGCONT, 0) == 0",
            "assert b'CANARY' in open(f'/proc/{a[0]}/environ', 'rb').read()",
            "assert b'sleep' in open(f'/proc/{a[0]}/cmdline', 'rb').read()",
            "resource.prlimit(int(a[0]), resource.RLIMIT_CORE, (0, 0))",
            "os.setpriority(os.PRIO_PROCESS, int(a[0]), 19); assert os.getpriority(os.PRIO_PROCESS, int(a[0])) == 19",
        ];
        let is_lowest = Command::new("nice").output().unwrap().stdout == b"19\n";
        if is_lowest {
            skip("a priority that can be lowered");
        }
        assert_denied(
            rig,
            &attempts[..attempts.len() - usize::from(is_lowest)],
            &[&bystander.0.id().to_string()],
            || {},
        );
    });
}

#[test]
fn other_programs_shared_memory_stays_closed() {
    each_tier(|rig| {
        let canary = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
        let attempts = [
            "os.open(a[0], os.O_RDWR | os.O_NOFOLLOW)",
            "open(a[0])",
            "os.unlink(a[0])",
        ];
        assert_denied(rig, &attempts, &[canary.path().to_str().unwrap()], || {
            assert!(canary.path().exists())
        });
    });
}

#[test]
fn a_script_has_no_rights_no_inherited_descriptor_and_a_fixed_environment() {
    each_tier(|rig| {
        let source = "import ctypes, os, sys\n\
            print([fd for fd in range(256) if os.path.exists(f'/proc/self/fd/{fd}')], repr(sys.stdin.read()), *sorted(set(os.environ) - {'GIT_CONFIG_NOSYSTEM'}))\n\
            status = dict(line.split(':', 1) for line in open('/proc/self/status'))\n\
            print(int(status['CapEff'], 16), int(status['CapPrm'], 16), int(status['NoNewPrivs']), int(status['Seccomp']))\n\
            print(ctypes.CDLL(None).unshare(0x10000000), os.getuid() == 0)";
        let is_root = rig.tier == Tier::Landlock && nix::unistd::getuid().is_root();
        let expected = format!(
            "[0, 1, 2] '' HOME LANG PATH PYTHONPATH SHELL TMPDIR\n0 0 1 2\n-1 {}",
            if is_root { "True" } else { "False" }
        );
        assert_eq!(printed(&rig.python(source, &[])), expected);

        // In the `landlock` tier only a sandbox's first process can read its own /proc folder.
        let source = "import ctypes, os, sys\n\
            libc, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 6)()\n\
            print([fd for fd in range(256) if os.path.exists(f'/proc/self/fd/{fd}')], repr(sys.stdin.read()), 'SKILLHOST_HOME' in os.environ)\n\
            print(libc.capget((ctypes.c_uint32 * 2)(0x20080522, 0), sets), sum(sets), libc.prctl(39, 0, 0, 0, 0), libc.prctl(21, 0, 0, 0, 0))\n\
            print(libc.unshare(0x10000000), os.getuid() == 0)";
        let rest = expected.split_once('\n').unwrap().1;
        let in_a_workspace = rig.add("scripts/main.py", source).in_a_workspace(&[]);
        assert_eq!(in_a_workspace, format!("[0, 1, 2] '' False\n{rest}"));
    });
}

#[test]
fn a_script_cannot_stop_its_keeper() {
    each_tier(|rig| {
        let source = "import os, signal\ntry: os.kill(os.getppid(), signal.SIGKILL)\nexcept OSError: pass\nprint('still watched')";
        let outcome = rig.python(source, &[]);
        assert_eq!(
            (printed(&outcome), outcome.cleanup_unconfirmed),
            ("still watched", false)
        );
    });
}
