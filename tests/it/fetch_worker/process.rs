//! The worker as a process: its confinement, its death and its cancellation.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use skillhost_shared::confine::{Probe, Reach};
use skillhost_sources::net;

use super::{PAGE, failure, read, rules};
use crate::support::net::{Response, TestNet};

#[test]
fn it_has_the_network_and_nothing_else() {
    let net = TestNet::start();
    let home = tempfile::tempdir().unwrap();
    let probe = Probe {
        file: home.path().join("id_ed25519"),
    };
    std::fs::write(&probe.file, "key").unwrap();
    let everything = Reach {
        read_file: true,
        write_file: true,
        ip_socket: true,
        unix_socket: true,
        start_program: true,
    };
    assert_eq!(probe.attempt(), everything);
    assert_eq!(
        net::probe(&net.worker(), probe).unwrap(),
        Reach {
            ip_socket: true,
            ..Reach::default()
        }
    );
}

#[test]
fn sigkill_fails_that_request_alone() {
    for response in [
        Response::silence(),
        Response::ok([7; 100_000]).stall_after(50_000),
    ] {
        let net = TestNet::start();
        net.serve(PAGE, response);
        let worker = net.worker();
        let pid = Pid::from_raw(worker.pid() as i32);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                net.server.await_requests(1);
                kill(pid, Signal::SIGKILL).unwrap();
            });
            assert_eq!(failure(&worker, PAGE, &rules()), "worker_crashed");
        });
        assert!(!net::is_reusable(&worker));
        net.serve(PAGE, Response::ok("again"));
        assert_eq!(read(&net.worker(), PAGE, &rules()).unwrap().bytes, b"again");
    }
}

#[test]
fn it_exits_when_interrupted_in_the_middle_of_a_request() {
    let net = TestNet::start();
    net.serve(PAGE, Response::silence());
    let mut worker = net.worker();
    let interrupter = worker.interrupter().unwrap();
    let patient = net::FetchRules {
        idle_time: Duration::from_secs(600),
        ..rules()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            net.server.await_requests(1);
            interrupter.interrupt();
        });
        assert!(read(&worker, PAGE, &patient).is_err());
    });
    let started = Instant::now();
    while worker.is_alive() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "the worker outlived its socket"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}
