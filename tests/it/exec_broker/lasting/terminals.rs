//! Pseudo-terminals: those that commands make, and one that the host gives.

use std::fs::File;
use std::io::{Read, Write};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::pty::openpty;
use nix::unistd::ttyname;
use skillhost_sandbox::{Cause, KeptOptions, Lifetime, Streams};

use super::bench::{Bench, LONG, finish, options};
use crate::exec_broker::rig::{each_tier, eventually};

const PYTHON: &str = r#"python3 - <<'END'
import errno, fcntl, os, pty, termios, tty
master, slave = pty.openpty()
tty.setraw(slave)
os.write(master, b"typed")
assert os.isatty(slave) and os.read(slave, 5) == b"typed"
try:
    fcntl.ioctl(slave, termios.TIOCSTI, b"x")
    print("typed into a terminal")
except OSError as error:
    assert error.errno in (errno.EPERM, errno.ENOTTY)
child, master = pty.fork()
if child == 0:
    os.execvp("sh", ["sh", "-c", "[ -t 0 ] && printf forked"])
print(os.read(master, 100).decode(), os.waitpid(child, 0)[1])
END"#;

#[test]
fn a_command_can_make_terminals_and_open_no_other() {
    each_tier(|rig| {
        let bench = Bench::new(rig);
        let outside = openpty(None, None).unwrap();
        let path = ttyname(&outside.slave).unwrap();
        bench.ok(&format!("! (: < {}) && ! (: < /dev/tty)", path.display()));
        assert_eq!(bench.ok(PYTHON), "forked 0");
        assert_eq!(
            bench.ok("script -qec '[ -t 1 ] && echo scripted' /dev/null"),
            "scripted"
        );
    });
}

#[test]
fn ctrl_c_interrupts_a_job_of_an_interactive_shell() {
    each_tier(|rig| {
        let bench = Bench::with(
            rig,
            KeptOptions {
                lifetime: Lifetime::OneCommand,
                ..options(rig)
            },
        );
        let terminal = openpty(None, None).unwrap();
        fcntl(&terminal.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let master = File::from(terminal.master);
        let mut launch = bench.launch("", LONG);
        launch.arguments = vec!["--norc".into(), "-i".into()];
        let shell = bench
            .prepared
            .start(&launch, Streams::Terminal(terminal.slave))
            .unwrap();

        let mut screen = String::new();
        let mut type_until = |keys: &str, shown: &str| {
            let before = screen.len();
            (&master).write_all(keys.as_bytes()).unwrap();
            eventually(shown, || {
                let _ = (&master).read_to_string(&mut screen);
                screen[before..].contains(shown)
            });
        };
        type_until("PS1=$((6 * 7))'> '\n", "42> ");
        type_until(
            "sh -c 'echo $((40 + 3)) > /dev/tty; exec sleep 100'\n",
            "43",
        );
        type_until("\x03", "42> ");
        type_until("echo status $?; exit 7\n", "status 130");
        assert_eq!(finish(shell).0.cause, Cause::Exited(7));
        assert!(!screen.contains("job control"), "{screen}");
    });
}
