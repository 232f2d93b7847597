//! The death of a worker, seen through a serving host.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::packages::noise;
use crate::support::processes::{children, is_running, signal};
use crate::support::world::{World, each, eventually, greeter, marker};

const URL: &str = "https://files.example/greeter.zip";

fn approved(client: &mut Client, tool: &str, arguments: serde_json::Value) -> u64 {
    let call = client.begin(tool, arguments);
    let form = client.form();
    client.accept(&form, json!({ "approve": true }));
    call
}

#[test]
fn killing_a_fetch_worker_fails_its_request_alone() {
    let world = World::new();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    world.net.serve(
        "https://files.example/stalls",
        Response::ok(noise(1000)).stall_after(10),
    );
    world.net.handle("files.example", move |_| {
        (
            released.lock().unwrap().recv(),
            Response::ok(greeter("greeter").zip()),
        )
            .1
    });
    let mut client = Client::with_forms(&world);
    let doomed = approved(
        &mut client,
        "http_download",
        json!({ "url": "https://files.example/stalls" }),
    );
    world.net.server.await_requests(1);
    let worker = children(client.server.id(), "fetch-worker")[0];
    let beside = approved(&mut client, "http_download", json!({ "url": URL }));
    world.net.server.await_requests(2);

    signal(worker, Signal::SIGKILL);
    assert_eq!(client.result(doomed)["error"]["code"], "worker_crashed");
    drop(release);
    assert!(client.result(beside)["artifact_id"].is_string());
    assert!(client.approving("http_download", json!({ "url": URL }))["artifact_id"].is_string());
    assert_eq!(
        world.net.requests().len(),
        3,
        "the failed request was not repeated"
    );
    assert_eq!(
        each(
            &world.json(&["audit", "--actor", "supervisor"])["records"],
            "event"
        ),
        ["worker_failed"]
    );
}

#[test]
fn killing_an_unpack_worker_fails_its_request_alone() {
    let world = World::new();
    world.net.serve(URL, Response::ok(greeter("greeter").zip()));
    let mut client = Client::with_forms(&world);
    let inspect = json!({ "artifact_id": client.approving("http_download", json!({ "url": URL }))["artifact_id"] });
    client.call("skill_inspect_package", inspect.clone());
    let reviews = || {
        each(
            &world.json(&["audit", "--actor", "unpack"])["records"],
            "event",
        )
        .len()
    };
    // A worker that is killed before it has the job is only replaced, and then this is tried again.
    let error = eventually("a kill during a job", || {
        // The worker that waits for the next job is stopped, so that the job cannot end before the kill.
        let worker = eventually("a waiting worker", || {
            children(client.server.id(), "unpack-worker").pop()
        });
        signal(worker, Signal::SIGSTOP);
        let before = reviews();
        let doomed = client.begin("skill_inspect_package", inspect.clone());
        eventually("the job to begin", || (reviews() > before).then_some(()));
        signal(worker, Signal::SIGKILL);
        client.result(doomed).get("error").cloned()
    });
    assert_eq!(error["code"], "worker_crashed");
    assert_eq!(
        client.call("skill_inspect_package", inspect)["skills"][0]["name"],
        "greeter"
    );
}

#[test]
fn killing_the_broker_or_the_host_ends_the_script() {
    for victim in ["broker", "host"] {
        let world = World::new();
        world.install(&greeter("greeter"));
        let mut client = Client::with_forms(&world);
        let marker = marker(&world);
        let doomed = approved(
            &mut client,
            "process_run_skill",
            json!({ "skill": "greeter", "script": "scripts/wait.py", "args": [marker] }),
        );
        eventually("the script", || is_running(&marker).then_some(()));
        if victim == "host" {
            client.server.kill().unwrap();
            client = Client::with_forms(&world);
        } else {
            children(client.server.id(), "exec-broker")
                .into_iter()
                .for_each(|broker| signal(broker, Signal::SIGKILL));
            let result = client.result(doomed);
            assert!(
                result["error"]["code"] == "worker_crashed" || result["status"] == "failed",
                "{result}"
            );
        }
        eventually("the script to end", || (!is_running(&marker)).then_some(()));
        assert_eq!(
            client.approving(
                "process_run_skill",
                json!({ "skill": "greeter", "script": "scripts/greet.py" })
            )["exit_code"],
            0
        );
        assert_eq!(
            client.approving("skill_uninstall", json!({ "name": "greeter" }))["removed"][0]["name"],
            "greeter",
            "no lease is left"
        );
    }
}
