//! Runs that a model asks for: the switch, leases, paths, outputs and "always allow".

use serde_json::{Value, json};

use super::{code, greet, plus, with_greeter};
use crate::support::mcp::Client;
use crate::support::processes::is_running;
use crate::support::terminal::Terminal;
use crate::support::world::{World, eventually, greeter, marker, text};

fn switch(world: &World, mode: &str) {
    assert_eq!(
        Terminal::start(world.command(&["exec", mode])).status(),
        Some(0)
    );
}

/// Starts a long run, and gives its call once the script is running.
fn start_waiting(world: &World, client: &mut Client) -> u64 {
    let marker = marker(world);
    let call = client.begin(
        "process_run_skill",
        json!({ "skill": "greeter", "script": "scripts/wait.py", "args": [marker], "timeout_s": 60 }),
    );
    let form = client.form();
    client.accept(&form, json!({ "approve": true }));
    eventually("the script", || is_running(&marker).then_some(call))
}

#[test]
fn scripts_are_off_at_every_launch() {
    let world = with_greeter();
    let connect = || Client::connect(&world, &[], "2025-11-25", json!({ "elicitation": {} }));
    let mut client = connect();
    assert_eq!(
        code(&client.call("process_run_skill", greet())),
        "exec_disabled"
    );
    switch(&world, "sandboxed");
    assert_eq!(
        client
            .answering(
                "process_run_skill",
                greet(),
                json!({ "approve": true, "always": true })
            )
            .1["exit_code"],
        0
    );
    drop(client);
    assert_eq!(
        code(&connect().call("process_run_skill", greet())),
        "exec_disabled"
    );
}

#[test]
fn a_yes_does_not_outlast_the_switch() {
    let world = with_greeter();
    let mut client = Client::with_forms(&world);
    let call = client.begin("process_run_skill", greet());
    let form = client.form();
    switch(&world, "off");
    switch(&world, "sandboxed");
    client.accept(&form, json!({ "approve": true }));
    assert_eq!(code(&client.result(call)), "plan_changed");
}

#[test]
fn a_disable_the_switch_a_cancel_and_the_clients_exit_each_stop_a_run() {
    for way in ["disable", "switch", "cancel", "exit"] {
        let world = with_greeter();
        let mut client = Client::with_forms(&world);
        let call = start_waiting(&world, &mut client);
        match way {
            "disable" => drop(world.json(&["disable", "greeter"])),
            "switch" => switch(&world, "off"),
            "cancel" => client.notify("notifications/cancelled", json!({ "requestId": call })),
            _ => drop(client.server.stdin.take()),
        }
        let status = eventually("the run to end", || {
            Some(world.json(&["runs"])["runs"][0]["status"].clone()).filter(Value::is_string)
        });
        assert!(
            status == "cancelled" && !is_running(&marker(&world)),
            "{way}: {status}"
        );
    }
}

#[test]
fn a_running_skill_is_busy_for_a_change_but_not_for_another_run_or_skill() {
    let world = with_greeter();
    let mut client = Client::with_forms(&world);
    start_waiting(&world, &mut client);
    assert_eq!(
        world.error(&["uninstall", "greeter", "--yes"])["code"],
        "busy"
    );
    assert_eq!(
        code(&client.approving("skill_uninstall", json!({ "name": "greeter" }))),
        "busy"
    );
    assert_eq!(
        client.approving("process_run_skill", greet())["exit_code"],
        0
    );
    assert_eq!(
        world.error(&["uninstall", "greeter", "--yes"])["code"],
        "busy",
        "the second run's end left the first one's lease"
    );
    assert_eq!(world.install(&greeter("other"))["name"], "other");
}

#[test]
fn strict_allows_one_operation_and_no_standing_approval() {
    let world = with_greeter();
    world.configure("[limits]\npreset = 'strict'");
    let mut client = Client::with_forms(&world);
    client.answering(
        "process_run_skill",
        greet(),
        json!({ "approve": true, "always": true }),
    );
    assert_eq!(world.json(&["allowed"])["standing"], json!([]));
    start_waiting(&world, &mut client);
    assert_eq!(
        world.error(&["install", &world.zip("other", &greeter("other")), "--yes"])["code"],
        "busy"
    );
    assert_eq!(
        world.error(&["run", "greeter", "scripts/greet.py", "--yes"])["code"],
        "busy"
    );
}

#[test]
fn a_model_names_no_hidden_or_linked_path() {
    let world = with_greeter();
    let key = world.write("home/.ssh/id_ed25519", "canary");
    std::os::unix::fs::symlink(world.path("home/.ssh"), world.path("files/keys")).unwrap();
    let mut client = Client::with_forms(&world);
    let run = client.approving("process_run_skill", greet())["run_id"].clone();
    for path in [
        key.as_str(),
        "~/.ssh",
        ".git",
        "../files/keys",
        "../state",
        "../files/../home/.ssh",
    ] {
        assert_eq!(
            code(&client.call("process_run_skill", plus(greet(), "inputs", [path]))),
            "input_refused",
            "{path}"
        );
        assert_eq!(
            code(&client.call(
                "run_export",
                json!({ "run_id": run, "to": format!("{path}/out") })
            )),
            "export_refused",
            "{path}"
        );
    }
}

#[test]
fn outputs_are_read_freely_and_exported_with_a_yes() {
    let world = with_greeter();
    let mut client = Client::with_forms(&world);
    let run = json!({ "run_id": client.approving("process_run_skill", greet())["run_id"] });
    assert_eq!(
        client.call(
            "run_read_output",
            plus(run.clone(), "path", "output/greeting.txt")
        )["text"],
        "hello"
    );
    assert_eq!(
        client.call("run_read_output", plus(run.clone(), "path", "stdout"))["text"],
        "hello\n"
    );
    assert_eq!(
        code(&client.call(
            "run_read_output",
            plus(run.clone(), "path", "../../registry.db")
        )),
        "invalid_argument"
    );

    let export = plus(run, "to", "results");
    assert_eq!(
        code(
            &client
                .answering("run_export", export.clone(), json!({ "approve": false }))
                .1
        ),
        "approval_denied"
    );
    assert!(!world.path("project/results").exists());
    client.approving("run_export", export.clone());
    assert_eq!(world.read("project/results/output/greeting.txt"), "hello");
    assert_eq!(code(&client.call("run_export", export)), "export_exists");
}

#[test]
fn a_tilde_in_a_models_path_means_the_home() {
    let world = with_greeter();
    let input = world.write("home/data.csv", "a");
    let mut client = Client::with_forms(&world);
    let ran = client.approving("process_run_skill", plus(greet(), "inputs", ["~/data.csv"]));
    assert_eq!(ran["inputs"][0]["path"], input);
    client.approving(
        "run_export",
        json!({ "run_id": ran["run_id"], "to": "~/results" }),
    );
    assert_eq!(world.read("home/results/output/greeting.txt"), "hello");
    assert_eq!(world.names("project"), [".git"]);
}

#[test]
fn always_allow_covers_one_script_of_one_version_and_nothing_more() {
    let world = with_greeter().with_variable("API_TOKEN", "hunter2-hunter2");
    world.configure("[exec]\nsecrets = ['API_TOKEN']");
    let [shown, other] =
        ["shown", "other"].map(|name| world.write(&format!("files/{name}.csv"), name));
    let mut client = Client::with_forms(&world);
    let always = json!({ "approve": true, "always": true });
    client.answering(
        "process_run_skill",
        plus(greet(), "secrets", ["API_TOKEN"]),
        always.clone(),
    );
    assert_eq!(
        world.json(&["allowed"])["standing"],
        json!([]),
        "a card with a secret does not offer it"
    );

    client.answering(
        "process_run_skill",
        plus(greet(), "inputs", [shown.clone()]),
        always,
    );
    assert_eq!(
        client.call("process_run_skill", plus(greet(), "args", ["again"]))["stdout"],
        "hello again\n"
    );
    assert_eq!(
        client.call("process_run_skill", plus(greet(), "inputs", [shown]))["exit_code"],
        0
    );
    let mut asks = |arguments| {
        code(
            &client
                .answering("process_run_skill", arguments, json!({ "approve": false }))
                .1,
        ) == "approval_denied"
    };
    assert!(asks(plus(greet(), "inputs", [other])));
    assert!(asks(plus(greet(), "script", "scripts/wait.py")));
    assert!(asks(plus(greet(), "secrets", ["API_TOKEN"])));
    assert!(asks(plus(greet(), "allow_hosts", ["api.example"])));
    switch(&world, "unsandboxed");
    assert!(asks(greet()));
    switch(&world, "sandboxed");

    world.json(&[
        "install",
        &world.zip("new", &greeter("greeter").file("x", "")),
        "--replace",
        "--enable",
        "--yes",
    ]);
    assert!(asks(greet()));
    assert_eq!(world.json(&["allowed"])["standing"], json!([]));
}

#[test]
fn an_unsandboxed_run_needs_the_switch_and_says_so_plainly() {
    let world = with_greeter();
    let mut client = Client::with_forms(&world);
    assert_eq!(
        code(&client.call("process_run_skill", plus(greet(), "unsandboxed", true))),
        "invalid_argument"
    );
    switch(&world, "unsandboxed");
    let (card, ran) = client.answering("process_run_skill", greet(), json!({ "approve": true }));
    assert!(card.contains("all of your rights"), "{card}");
    assert_eq!(
        (text(&ran["sandbox"]), text(&ran["stdout"])),
        ("none", "hello\n")
    );
}

#[test]
fn always_allow_does_not_cover_what_was_added_to_an_input() {
    let world = with_greeter();
    world.write("project/data/shown.csv", "1");
    let mut client = Client::with_forms(&world);
    let run = plus(greet(), "inputs", ["data"]);
    client.answering(
        "process_run_skill",
        run.clone(),
        json!({ "approve": true, "always": true }),
    );
    assert_eq!(
        client.call("process_run_skill", run.clone())["exit_code"],
        0
    );
    world.write("project/data/payroll.csv", "2");
    assert_eq!(
        code(
            &client
                .answering("process_run_skill", run, json!({ "approve": false }))
                .1
        ),
        "approval_denied"
    );
}

#[test]
fn a_request_that_no_card_could_show_is_refused_at_once() {
    let world = with_greeter();
    let huge = crate::support::packages::Tree::skill("huge").file("main.py", "#".repeat(9 << 20));
    world.json(&[
        "install",
        &world.write("files/huge.zip", huge.stored_zip()),
        "--enable",
        "--yes",
    ]);
    let mut client = Client::with_forms(&world);
    for request in [
        json!({ "skill": "huge", "script": "main.py" }),
        plus(greet(), "inputs", vec!["data"; 65]),
    ] {
        assert_eq!(
            code(&client.call("process_run_skill", request)),
            "invalid_argument"
        );
    }
}

#[test]
fn a_run_with_control_characters_and_many_files_fits_a_page() {
    let world = World::new();
    let script =
        "print('\\0' * 9000)\nfor n in range(200): open(f'output/{n:0200}', 'w').write('x')\n";
    world.install(&greeter("greeter").file("scripts/noisy.py", script));
    let arguments = json!({ "skill": "greeter", "script": "scripts/noisy.py" });
    let ran = Client::with_forms(&world).approving("process_run_skill", arguments);
    assert!(
        ran["truncated"] == true && ran["output_count"] == 200,
        "{ran}"
    );
    assert!(ran.to_string().len() <= 24 << 10);
}
