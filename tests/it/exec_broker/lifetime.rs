//! Nothing outlives a run.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use skillhost_sandbox::{Advice, PreparedSandbox, SandboxResult, Status};
use skillhost_shared::worker::WorkerCode;

use super::rig::{
    Extras, Rig, any_tier, both_tiers, each_tier, eventually, printed, processes_with,
};

/// Leaves a daemon that ignores SIGTERM and has `argv[1] + "-daemon"` among its arguments, then sleeps for `argv[2]`.
const DAEMON: &str = "
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit('terminated'))
started, start = os.pipe()
for end in (started, start):
    os.set_inheritable(end, True)
if os.fork() == 0:
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.fork() == 0:
        daemon = f'import os, time; os.write({start}, b\"1\"); time.sleep(100)'
        os.execv(sys.executable, [sys.executable, '-c', daemon, sys.argv[1] + '-daemon'])
    os._exit(0)
os.close(start)
print('the daemon runs' if os.read(started, 1) else 'no daemon', flush=True)
# In steps, since Python leaves a signal that comes just before a sleep unhandled until the sleep ends.
for _ in range(int(sys.argv[2]) * 50):
    time.sleep(0.02)
";

fn mark(rig: &Rig) -> String {
    rig.path("mark").to_str().unwrap().to_owned()
}

fn daemons(rig: &Rig) -> Vec<Pid> {
    processes_with(&format!("{}-daemon", mark(rig)))
}

fn keeper_of(prepared: &PreparedSandbox) -> Pid {
    let children = format!("/proc/{0}/task/{0}/children", prepared.broker_pid());
    Pid::from_raw(
        std::fs::read_to_string(children)
            .unwrap()
            .trim()
            .parse()
            .unwrap(),
    )
}

/// Runs [`DAEMON`] for a long time, and does `act` once its daemon is there.
fn during_a_run(rig: &mut Rig, prepared: PreparedSandbox, act: impl FnOnce()) -> SandboxResult {
    let rig = &*rig.add("scripts/main.py", DAEMON);
    thread::scope(|scope| {
        let run = scope.spawn(|| {
            rig.start(
                prepared,
                "scripts/main.py",
                &Extras {
                    arguments: &[&mark(rig), "100"],
                    ..Extras::default()
                },
            )
        });
        eventually("the daemon starts", || !daemons(rig).is_empty());
        act();
        run.join().unwrap()
    })
}

#[test]
fn a_daemon_ends_with_the_script() {
    each_tier(|rig| {
        let arguments = [&mark(rig), "0"];
        assert_eq!(
            printed(&rig.python(DAEMON, &arguments)).trim(),
            "the daemon runs"
        );
        assert_eq!(daemons(rig), []);

        assert!(
            rig.bare(&arguments)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
        eventually("with no sandbox it stays", || !daemons(rig).is_empty());
        kill(daemons(rig)[0], Signal::SIGKILL).unwrap();
    });
}

#[test]
fn calling_off_sends_sigterm_and_then_sigkill() {
    both_tiers(|rig| {
        for prepared in [
            rig.prepare(),
            rig.engine().prepare_unsandboxed(rig.broker()).unwrap(),
        ] {
            let interrupter = prepared.interrupter().unwrap();
            let finished = during_a_run(rig, prepared, || interrupter.interrupt());
            let outcome = finished.outcome.unwrap();
            assert_eq!(
                (outcome.status, outcome.exit_code, outcome.stderr.trim()),
                (Status::Cancelled, None, "terminated")
            );
            assert!(!outcome.cleanup_unconfirmed && finished.used.is_none());
            assert_eq!(daemons(rig), []);
        }
    });
}

#[test]
fn a_run_that_was_called_off_beforehand_never_starts() {
    both_tiers(|rig| {
        let prepared = rig.prepare();
        assert!(prepared.is_ready());
        prepared.interrupter().unwrap().interrupt();
        let outcome = rig
            .add("main.py", "print('ran')")
            .start(prepared, "main.py", &Extras::default())
            .outcome
            .unwrap();
        assert_eq!(
            (outcome.status, outcome.stdout.as_str()),
            (Status::Cancelled, "")
        );

        let prepared = rig.prepare();
        prepared.interrupter().unwrap().interrupt();
        eventually("it is seen to be spent", || !prepared.is_ready());
    });
}

#[test]
fn the_time_limit_ends_everything_and_keeps_the_broker() {
    both_tiers(|rig| {
        let extras = Extras {
            arguments: &[&mark(rig), "100"],
            timeout: Some(Duration::from_millis(500)),
            ..Extras::default()
        };
        rig.add("scripts/main.py", DAEMON);
        let finished = rig.start(rig.prepare(), "scripts/main.py", &extras);
        let outcome = finished.outcome.unwrap();
        assert_eq!(
            (outcome.status, outcome.advice),
            (
                Status::TimedOut,
                vec![Advice::OutOfTime { had_network: false }]
            )
        );
        assert_eq!(daemons(rig), []);
        assert!(
            rig.engine()
                .prepare(finished.used.unwrap().into_broker())
                .is_ok()
        );
    });
}

#[test]
fn killing_the_broker_ends_the_script_and_clears_its_folder() {
    each_tier(|rig| {
        let prepared = rig.prepare();
        let broker = Pid::from_raw(prepared.broker_pid() as i32);
        let finished = during_a_run(rig, prepared, || kill(broker, Signal::SIGKILL).unwrap());
        assert!(
            finished.outcome.unwrap_err().is(WorkerCode::WorkerCrashed) && finished.used.is_none()
        );
        eventually("all of it ends", || {
            daemons(rig).is_empty() && processes_with(&mark(rig)).is_empty()
        });
        eventually("its folder goes", || {
            rig.path("state/sandboxes")
                .read_dir()
                .map_or(0, Iterator::count)
                == 0
        });
    });
}

#[test]
fn losing_the_keeper_is_reported_as_unconfirmed() {
    both_tiers(|rig| {
        let prepared = rig.prepare();
        let keeper = keeper_of(&prepared);
        let outcome = during_a_run(rig, prepared, || kill(keeper, Signal::SIGKILL).unwrap())
            .outcome
            .unwrap();
        assert_eq!(
            (outcome.status, outcome.cleanup_unconfirmed),
            (Status::Failed, true)
        );
        eventually("the daemon ends all the same", || daemons(rig).is_empty());
    });
}

#[test]
fn a_keeper_that_hangs_is_ended_when_the_run_is_called_off() {
    any_tier(|rig| {
        let prepared = rig.prepare();
        let keeper = keeper_of(&prepared);
        let interrupter = prepared.interrupter().unwrap();
        let finished = during_a_run(rig, prepared, || {
            kill(keeper, Signal::SIGSTOP).unwrap();
            interrupter.interrupt();
        });
        assert!(finished.outcome.unwrap().cleanup_unconfirmed && finished.used.is_none());
        eventually("the daemon ends all the same", || daemons(rig).is_empty());
    });
}
