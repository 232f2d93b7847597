//! Many hosts on one home, and many calls on one host.

use std::process::Stdio;

use serde_json::json;

use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::packages::Tree;
use crate::support::processes::children;
use crate::support::world::{Ran, World, eventually, greeter, text};

fn install_at_once(world: &World, packages: &[String]) -> Vec<Ran> {
    let start = |package: &String| {
        world
            .command(&["install", package, "--yes", "--json"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let hosts: Vec<_> = packages.iter().map(start).collect();
    hosts.into_iter().map(|host| host.wait_with_output().unwrap().into()).collect()
}

#[test]
fn sixteen_installs_into_a_new_home_lose_no_record() {
    let world = World::new();
    let names: Vec<_> = (10..26).map(|number| format!("skill-{number}")).collect();
    let packages: Vec<_> = names.iter().map(|name| world.zip(name, &greeter(name))).collect();
    install_at_once(&world, &packages).into_iter().for_each(|ran| drop(ran.expect(0)));
    assert_eq!(world.listed("name"), names);
    world.json(&["verify"]);
    assert_eq!(world.json(&["audit", "--verify", "--actor", "registry"])["records"], 32);
}

#[test]
fn of_rivals_for_one_name_exactly_one_wins() {
    let world = World::new();
    let packages: Vec<_> = (0..8)
        .map(|rival| world.zip(&format!("rival-{rival}"), &Tree::skill("pdf").file("who", rival.to_string())))
        .collect();
    let (won, lost): (Vec<_>, Vec<_>) = install_at_once(&world, &packages).into_iter().partition(|ran| ran.status == 0);
    assert_eq!(
        won.iter().map(|ran| ran.json()["installed"][0]["digest"].clone()).collect::<Vec<_>>(),
        world.listed("digest")
    );
    assert_eq!((won.len(), world.names("state/store").len()), (1, 1));
    assert!(
        lost.iter().all(|ran| ["name_taken", "busy", "plan_changed"].contains(&text(&ran.json()["error"]["code"]))),
        "{lost:#?}"
    );
}

#[test]
fn pipelined_calls_are_all_answered() {
    let world = World::new();
    world.install(&greeter("greeter"));
    let mut client = Client::with_forms(&world);
    let calls: Vec<_> = (0..500).map(|_| client.begin("skill_list", json!({}))).collect();
    assert!(calls.into_iter().all(|call| client.result(call)["total"] == 1));
}

#[cfg(target_os = "linux")]
#[test]
fn mixed_calls_leave_descriptors_and_children_flat() {
    let world = World::new();
    world.net.serve("https://files.example/greeter.zip", Response::ok(greeter("greeter").zip()));
    let mut client = Client::with_forms(&world);
    let host = client.server.id();
    let mut round = || {
        let task = client.call("task_begin", json!({}))["task_id"].clone();
        let artifact = client.approving("http_download", json!({ "url": "https://files.example/greeter.zip", "task_id": task }))["artifact_id"].clone();
        let install = json!({ "artifact_id": artifact, "root": ".", "task_id": task });
        client.answering("skill_install_package", install, json!({ "approve": true, "enable": true }));
        let run = json!({ "skill": "greeter", "script": "scripts/greet.py" });
        assert_eq!(client.approving("process_run_skill", run.clone())["exit_code"], 0);
        client.answering("process_run_skill", run, json!({ "approve": false }));
        client.approving("skill_uninstall", json!({ "name": "greeter" }));
        client.call("task_end", json!({ "task_id": task }));
    };
    let held = || (std::fs::read_dir(format!("/proc/{host}/fd")).unwrap().count(), children(host, "").len());
    (0..3).for_each(|_| round());
    let (descriptors, _) =
        eventually("one idle worker of each kind", || Some(held()).filter(|(_, children)| *children == 3));
    (0..20).for_each(|_| round());
    // A sandbox that was still being built at the first count has a few descriptors; a leak has twenty.
    eventually("no more than at first", || Some(held()).filter(|now| now.0 <= descriptors + 10 && now.1 == 3));
}
