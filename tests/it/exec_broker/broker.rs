//! The broker alone, over its socket.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use skillhost_model::settings::SandboxChoice;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{
    Allowance, Blueprint, BrokerReply, Cause, Ending, Exec, ExecCode, KeeperRequest, Launch,
    Lifetime, RootKind, Tier,
};
use skillhost_shared::worker::Worker;

use super::rig::{Extras, Kernel, Rig, both_tiers, eventually, printed, with_rig};
use crate::support::programs;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Gives the keeper of a new sandbox.
fn prepare(broker: &Worker<Exec>, rig: &Rig) -> Channel<KeeperRequest, Ending> {
    prepare_for(Lifetime::OneCommand, broker, rig)
}

pub fn prepare_for(
    lifetime: Lifetime,
    broker: &Worker<Exec>,
    rig: &Rig,
) -> Channel<KeeperRequest, Ending> {
    let blueprint = Blueprint {
        tier: rig.tier,
        readable: ["/usr", "/bin", "/lib", "/lib64"].map(Into::into).into(),
        scratch: rig.path("scratch"),
        root: RootKind::Temporary,
        lifetime,
        own_user: false,
        trust_service: false,
        allowance: Allowance {
            memory_bytes: 1 << 30,
            processes: 16,
            disk_bytes: 1 << 20,
            files: u64::MAX,
        },
        proxy: false,
    };
    broker.send(&blueprint, &[]).unwrap();
    let (reply, mut descriptors) = broker.recv(TIMEOUT).unwrap();
    assert!(matches!(reply, BrokerReply::Prepared(Ok(_))), "{reply:?}");
    Channel::new(descriptors.remove(0).into())
}

/// Gives the cause of the ending, and the standard output.
pub fn launch(
    keeper: &Channel<KeeperRequest, Ending>,
    program: &str,
    command: &str,
) -> (Cause, String) {
    let arguments = vec!["-c".into(), command.into()];
    let launch = Launch {
        program: program.into(),
        arguments,
        environment: Vec::new(),
        directory: "/".into(),
        timeout: TIMEOUT,
    };
    let (control, keepers_end) = UnixStream::pair().unwrap();
    let (stdout, writer) = io::pipe().unwrap();
    let stderr = io::stderr();
    keeper
        .send(
            &KeeperRequest::Launch(launch),
            &[keepers_end.as_fd(), writer.as_fd(), stderr.as_fd()],
        )
        .unwrap();
    drop((keepers_end, writer));
    let (ending, _) = Channel::<(), Ending>::new(control).recv().unwrap().unwrap();
    assert!(ending.cleanup_confirmed, "{ending:?}");
    (ending.cause, io::read_to_string(stdout).unwrap())
}

#[test]
fn one_broker_serves_run_after_run_and_leaves_nothing() {
    both_tiers(|rig| {
        let broker = rig.broker();
        let open = || {
            std::fs::read_dir(format!("/proc/{}/fd", broker.pid()))
                .unwrap()
                .count()
        };
        let idle = open();
        for status in 0..20 {
            let keeper = prepare(&broker, rig);
            assert_eq!(
                launch(&keeper, "/bin/sh", &format!("echo {status}; exit {status}")),
                (Cause::Exited(status), format!("{status}\n"))
            );
        }
        eventually("only the socket to the last keeper is left", || {
            open() == idle + 1
        });
        eventually("the folders are gone", || {
            rig.path("scratch").read_dir().map_or(0, Iterator::count) == 0
        });
    });
}

#[test]
fn a_launch_that_fails_says_why_and_the_next_works() {
    both_tiers(|rig| {
        let broker = rig.broker();
        let failed = launch(&prepare(&broker, rig), "/bin/absent", ":").0;
        assert!(matches!(failed, Cause::NotStarted(error) if error.is(ExecCode::LaunchFailed)));
        assert_eq!(
            launch(&prepare(&broker, rig), "/bin/sh", "kill -s 40 $$").0,
            Cause::Signalled(40)
        );
    });
}

#[test]
fn the_end_of_input_is_answered_and_ends_the_broker() {
    both_tiers(|rig| {
        let mut broker = rig.broker();
        let _held = prepare(&broker, rig);
        broker.interrupter().unwrap().interrupt();
        let called_off = Ending {
            cause: Cause::Cancelled,
            cleanup_confirmed: true,
            left_processes: false,
        };
        assert!(
            matches!(broker.recv(TIMEOUT).unwrap().0, BrokerReply::Ended(ending) if ending == called_off)
        );
        eventually("the broker exits", || !broker.is_alive());
    });
}

#[test]
fn without_user_namespaces_the_landlock_tier_takes_over_and_doctor_says_so() {
    with_rig(SandboxChoice::Auto, Kernel::Older(4), |rig| {
        let diagnosis = rig.engine().diagnose(rig.broker(), programs());
        assert_eq!(
            (diagnosis.tier, diagnosis.landlock_abi),
            (Some(Tier::Landlock), 4)
        );
        assert!(
            diagnosis.unavailable[0].reason.contains("user namespace"),
            "{diagnosis:?}"
        );
        assert!(diagnosis.stronger.is_some() && !diagnosis.gaps.is_empty());
    });
}

#[test]
fn with_no_working_sandbox_only_an_unsandboxed_run_is_possible() {
    let mut rig = Rig::new(SandboxChoice::Auto, Kernel::Older(2));
    let error = rig.engine().prepare(rig.broker()).err().unwrap();
    assert!(
        error.is(ExecCode::SandboxUnavailable) && error.message().contains("ABI 3"),
        "{error}"
    );

    let canary = rig.write("home/canary", "in reach");
    rig.add(
        "scripts/main.py",
        "import sys; print(open(sys.argv[1]).read())",
    )
    .add("scripts/main.sh", ":");
    let prepared = rig.engine().prepare_unsandboxed(rig.broker()).unwrap();
    assert!(prepared.gaps()[0].contains("all of your rights"));
    assert!(
        prepared
            .check_host_grant()
            .unwrap_err()
            .is(ExecCode::GrantRefused)
    );
    let shell = rig
        .engine()
        .script(rig.skill(), &"scripts/main.sh".parse().unwrap(), Tier::None);
    assert!(shell.unwrap_err().is(ExecCode::ScriptRefused));
    let outcome = rig
        .start(
            prepared,
            "scripts/main.py",
            &Extras {
                arguments: &[&canary],
                ..Extras::default()
            },
        )
        .outcome
        .unwrap();
    assert_eq!(
        (printed(&outcome), outcome.sandbox),
        ("in reach", Tier::None)
    );
}
