//! Sockets and file watches among a sandbox's own processes. Every canary outside is the test's own.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::Command;

use skillhost_model::settings::SandboxChoice;
use skillhost_sandbox::Tier;

use super::bench::Bench;
use crate::exec_broker::rig::{Kernel, both_tiers, each_tier, eventually, with_rig};

const PRELUDE: &str = "import os, socket, sys, time
from socket import AF_INET, AF_INET6, AF_UNIX
def listening(family, address):
    server = socket.socket(family); server.bind(address); server.listen(); return server
def reaches(family, address):
    client = socket.socket(family); client.settimeout(5); return client.connect_ex(address) == 0
def talk(server, family, address):
    client = socket.socket(family); client.connect(address); client.sendall(b'hello')
    assert server.accept()[0].recv(5) == b'hello', address
";

fn script(source: &str) -> String {
    format!("python3 - <<'END'\n{PRELUDE}{source}\nEND")
}

#[track_caller]
fn python(bench: &Bench, source: &str) -> String {
    bench.ok(&script(source))
}

fn canary() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[test]
fn processes_reach_each_other_by_every_kind_of_address() {
    each_tier(|rig| {
        let source = "
for family, address in [(AF_INET, ('127.0.0.1', 5173)), (AF_INET6, ('::1', 5173, 0, 0)), (AF_INET, ('0.0.0.0', 8000)),
                        (AF_UNIX, 'here.sock'), (AF_UNIX, b'\\0abstract'), (AF_UNIX, '/tmp/fixed.sock')]:
    with listening(family, address) as server:
        assert server.getsockname() == address, server.getsockname()
        talk(server, family, address)
        try: listening(family, address); print('bound twice', address)
        except OSError as error: assert error.errno == 98, error
    assert not reaches(family, address), address
server = listening(AF_INET, ('localhost', 0))
talk(server, AF_INET, ('localhost', server.getsockname()[1]))
os.unlink('here.sock'); server = listening(AF_UNIX, 'here.sock')
os.rename('here.sock', 'moved.sock'); os.symlink('moved.sock', 'link.sock')
talk(server, AF_UNIX, 'link.sock')
for _ in range(1000): listening(AF_INET, ('127.0.0.1', 9000)).close(); socket.socket().close()
print('done')";
        assert_eq!(python(&Bench::new(rig), source), "done");
    });
}

#[test]
fn a_server_that_is_polled_between_binding_and_listening_still_starts() {
    each_tier(|rig| {
        let source = "address = ('127.0.0.1', 8000)
server = socket.socket(); server.bind(address)
for _ in range(600): assert not reaches(AF_INET, address)
server.listen(); talk(server, AF_INET, address); print('done')";
        assert_eq!(python(&Bench::new(rig), source), "done");
    });
}

#[test]
fn a_port_that_is_in_use_outside_is_the_sandboxs_own() {
    each_tier(|rig| {
        let (outside, port) = canary();
        let source = format!(
            "address = ('127.0.0.1', {port})
with listening(AF_INET, address) as server: talk(server, AF_INET, address)
print(reaches(AF_INET, address), reaches(AF_INET6, ('::ffff:127.0.0.1', {port})), reaches(AF_INET, ('0.0.0.0', {port})))"
        );
        assert_eq!(python(&Bench::new(rig), &source), "False False False");
        assert!(outside.accept().is_err());
    });
}

#[test]
fn a_port_that_the_sandbox_used_earlier_does_not_lead_to_its_next_owner() {
    each_tier(|rig| {
        let bench = Bench::new(rig);
        // A listener that is shut down gives up its port, though it stays open.
        for give_up in ["server.close()", "server.shutdown(socket.SHUT_RD)"] {
            let work = bench.root.join("work");
            let source = format!(
                "for name in ('port', 'taken'):
    if os.path.exists(name): os.unlink(name)
server = listening(AF_INET, ('127.0.0.1', 0)); address = server.getsockname()
{give_up}
open('draft', 'w').write(str(address[1])); os.rename('draft', 'port')
while not os.path.exists('taken'): time.sleep(0.01)
print(reaches(AF_INET, address))"
            );
            let (outside, command) = loop {
                let _ = fs::remove_file(work.join("port"));
                let command = bench.start(&script(&source));
                eventually("it has listened", || bench.has("port"));
                let port: u16 = fs::read_to_string(work.join("port"))
                    .unwrap()
                    .parse()
                    .unwrap();
                // Another test may have got that port.
                if let Ok(outside) = TcpListener::bind(("127.0.0.1", port)) {
                    break (outside, command);
                }
            };
            fs::write(work.join("taken"), "").unwrap();
            assert_eq!(super::finish(command).1, "False");
            outside.set_nonblocking(true).unwrap();
            assert!(outside.accept().is_err());
        }
    });
}

#[test]
fn a_unix_socket_outside_is_not_reached_through_a_link_or_a_name_used_earlier() {
    each_tier(|rig| {
        let bench = Bench::new(rig);
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let in_tmp = folder.path().with_extension("sock");
        let deeper = folder.path().join("canary.sock");
        let source = format!(
            "listening(AF_UNIX, {in_tmp:?}).close(); listening(AF_UNIX, 'own.sock').close()"
        );
        python(&bench, &source);
        let outside = [&in_tmp, &deeper].map(|path| UnixListener::bind(path).unwrap());
        let _remove = tempfile::TempPath::try_from_path(&in_tmp).unwrap();
        let source = format!(
            "os.unlink('own.sock'); os.symlink({deeper:?}, 'own.sock'); os.symlink({:?}, 'folder')
print([reaches(AF_UNIX, path) for path in ({in_tmp:?}, {deeper:?}, 'own.sock', 'folder/canary.sock')])
try: listening(AF_UNIX, 'folder/new.sock')
except OSError: pass",
            folder.path()
        );
        assert_eq!(python(&bench, &source), "[False, False, False, False]");
        assert!(!folder.path().join("new.sock").exists());
        for listener in outside {
            listener.set_nonblocking(true).unwrap();
            assert!(listener.accept().is_err());
        }
    });
}

#[test]
fn no_program_outside_reaches_a_server_on_the_machines_loopback() {
    each_tier(|rig| {
        if rig.tier != Tier::Landlock {
            return;
        }
        let bench = Bench::new(rig);
        let source = "server = listening(AF_INET, ('0.0.0.0', 0)); port = server.getsockname()[1]
for option in (14, 32):
    try: server.setsockopt(socket.IPPROTO_TCP, option, bytes(216)); sys.exit('the key can be changed')
    except PermissionError: pass
talk(server, AF_INET, ('127.0.0.1', port))
print(port, flush=True)
if os.fork() == 0: time.sleep(100)";
        let port = python(&bench, source);
        let listed = format!(
            "0100007F:{:04X} 00000000:0000 0A",
            port.parse::<u16>().unwrap()
        );
        assert!(
            fs::read_to_string("/proc/net/tcp")
                .unwrap()
                .contains(&listed)
        );
        let attempt = "import socket, sys
for source in ('127.0.0.1', '127.0.0.2'):
    try: socket.create_connection(('127.0.0.1', int(sys.argv[1])), 0.2, (source, 0)); print('reached')
    except TimeoutError: print('dropped')";
        let outside = Command::new("/usr/bin/python3")
            .args(["-c", attempt, &port])
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8_lossy(&outside.stdout),
            "dropped\ndropped\n"
        );
        assert!(
            bench
                .prepared
                .dialer()
                .dial(port.parse().unwrap())
                .is_some()
        );
    });
}

#[test]
fn a_full_queue_does_not_hold_up_the_keeper() {
    each_tier(|rig| {
        if rig.tier != Tier::Landlock {
            return;
        }
        let source = "server = listening(AF_UNIX, 'full.sock')
while socket.socket(AF_UNIX).connect_ex('full.sock') == 0: pass
print('refused')";
        assert_eq!(python(&Bench::new(rig), source), "refused");
    });
}

const WATCH: &str = "import ctypes
libc = ctypes.CDLL(None); watches = libc.inotify_init()
if libc.inotify_add_watch(watches, b'.', 0x100) > 0: open('made.txt', 'w'); print(b'made.txt' in os.read(watches, 256))";

fn lacks_watches(bench: &Bench) -> bool {
    bench
        .prepared
        .limitations()
        .concat()
        .contains("when a file changes")
}

#[test]
fn a_process_is_told_of_changes_to_its_own_files() {
    both_tiers(|rig| {
        let bench = Bench::new(rig);
        assert_eq!(python(&bench, WATCH), "True");
        assert!(!lacks_watches(&bench));
    });
}

#[test]
fn a_container_that_allows_no_watches_is_said_to() {
    with_rig(SandboxChoice::Auto, Kernel::Older(3), |rig| {
        let bench = Bench::new(rig);
        assert_eq!(python(&bench, WATCH), "");
        assert!(lacks_watches(&bench) && bench.prepared.allows_servers());
    });
}
