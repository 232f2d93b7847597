use std::time::Duration;

use skillhost_shared::confine::{Probe, Reach};
use skillhost_shared::protocol::unpack::{UnpackReply, UnpackRequest};

use super::*;
use crate::support::packages::Tree;

#[test]
fn the_worker_can_open_no_file_or_socket() {
    let target = tempfile::NamedTempFile::new().unwrap();
    let probe = Probe {
        file: target.path().into(),
    };
    assert!(probe.attempt().write_file);
    let worker = worker();
    worker.send(&UnpackRequest::Probe(probe), &[]).unwrap();
    let (UnpackReply::Probed(reach), _) = worker.recv(Duration::from_secs(60)).unwrap() else {
        panic!("no answer")
    };
    assert_eq!(reach, Reach::default());
}

#[test]
fn a_killed_worker_fails_its_job_alone() {
    let container = packed(Tree::skill("demo").zip());
    let worker = worker();
    let pid = nix::unistd::Pid::from_raw(worker.pid() as i32);
    let job = UnpackJob::open(
        worker,
        &container,
        &PackageLimits::DEFAULT,
        &std::env::temp_dir(),
    )
    .unwrap();
    nix::sys::signal::kill(pid, nix::sys::signal::SIGKILL).unwrap();
    assert_eq!(
        job.extract(&[".".parse().unwrap()]).unwrap_err().code(),
        "worker_crashed"
    );
    assert_eq!(problems(&skills(&container)), ["none"]);
}
