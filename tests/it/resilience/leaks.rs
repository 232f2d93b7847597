//! What a server holds after many calls.

use serde_json::json;

use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::processes::children;
use crate::support::world::{World, eventually, greeter};

#[test]
fn mixed_calls_leave_descriptors_and_children_flat() {
    let world = World::new();
    world.net.serve(
        "https://files.example/greeter.zip",
        Response::ok(greeter("greeter").zip()),
    );
    let mut client = Client::with_forms(&world);
    let host = client.server.id();
    let mut round = || {
        let task = client.call("task_begin", json!({}))["task_id"].clone();
        let artifact = client.approving(
            "http_download",
            json!({ "url": "https://files.example/greeter.zip", "task_id": task }),
        )["artifact_id"]
            .clone();
        let install = json!({ "artifact_id": artifact, "root": ".", "task_id": task });
        client.answering(
            "skill_install_package",
            install,
            json!({ "approve": true, "enable": true }),
        );
        let run = json!({ "skill": "greeter", "script": "scripts/greet.py" });
        assert_eq!(
            client.approving("process_run_skill", run.clone())["exit_code"],
            0
        );
        client.answering("process_run_skill", run, json!({ "approve": false }));
        client.approving("skill_uninstall", json!({ "name": "greeter" }));
        client.call("task_end", json!({ "task_id": task }));
    };
    let held = || {
        (
            std::fs::read_dir(format!("/proc/{host}/fd"))
                .unwrap()
                .count(),
            children(host, "").len(),
        )
    };
    (0..3).for_each(|_| round());
    let (descriptors, _) = eventually("one idle worker of each kind", || {
        Some(held()).filter(|(_, children)| *children == 3)
    });
    (0..20).for_each(|_| round());
    // A sandbox that was still being built at the first count has a few descriptors; a leak has twenty.
    eventually("no more than at first", || {
        Some(held()).filter(|now| now.0 <= descriptors + 10 && now.1 == 3)
    });
}
