//! The card that opens a workspace, and "always allow".

use serde_json::{Value, json};

use super::{code, exists, open, world};
use crate::support::mcp::Client;
use crate::support::packages::Tree;
use crate::support::workspace::SKILL;
use crate::support::world::{World, text};

fn on(world: &World, folder: &str) -> Value {
    json!({ "skills": [SKILL], "folder": world.path(folder) })
}

#[test]
fn the_card_says_what_the_model_gets_and_a_no_copies_nothing() {
    let world = world();
    let card = open(&world).card.clone();
    for words in [
        "files/job (9 B in 2 files)",
        "Network none",
        "The model can read all of this and run any command on it",
        "Sandbox",
    ] {
        assert!(card.contains(words), "{words}: {card}");
    }
    let world = super::world();
    let (_, denied) = Client::with_forms(&world).answering(
        "workspace_open",
        on(&world, "files/job"),
        json!({ "approve": false }),
    );
    assert_eq!(code(&denied), "approval_denied");
    assert!(!exists(&world, "state/workspaces"));
}

#[test]
fn it_needs_the_switch_an_enabled_skill_and_room_and_is_refused_under_strict() {
    let world = world();
    let refusal = |flags: &[&str]| {
        let mut client = Client::connect(&world, flags, "2025-11-25", json!({}));
        code(&client.call("workspace_open", on(&world, "files/job"))).to_owned()
    };
    assert_eq!(refusal(&[]), "exec_disabled");
    world.configure("[limits]\npreset = \"strict\"\n");
    assert_eq!(refusal(&["--allow-exec"]), "workspace_refused");
    world.configure("[limits]\nworkspaces_at_once = 1\n");
    assert_eq!(
        code(
            &open(&world)
                .client
                .call("workspace_open", on(&world, "files/job"))
        ),
        "busy"
    );
    world.json(&["disable", SKILL]);
    assert_eq!(refusal(&["--allow-exec"]), "skill_disabled");
}

#[test]
fn always_allow_covers_those_skills_and_that_folder_but_never_a_host_or_a_save() {
    let world = world();
    world.install(&Tree::skill("second"));
    let mut client = Client::with_forms(&world);
    client.answering(
        "workspace_open",
        on(&world, "files/job"),
        json!({ "approve": true, "always": true }),
    );
    let id = client.call("workspace_open", on(&world, "files/job"))["workspace_id"].clone();
    assert!(world.run(&["allowed"]).stdout.contains("(a workspace)"));

    // Gives whether the card offered "always allow".
    let mut asks = |tool: &str, arguments: Value, approve: bool| {
        let call = client.begin(tool, arguments);
        let form = client.form();
        client.accept(&form, json!({ "approve": approve, "always": true }));
        client.result(call);
        form["params"]["requestedSchema"]["properties"]
            .get("always")
            .is_some()
    };
    let with = |key: &str, value: Value| {
        let mut arguments = on(&world, "files/job");
        arguments[key] = value;
        arguments
    };
    assert!(asks("workspace_open", on(&world, "files/job/docs"), false));
    assert!(asks(
        "workspace_open",
        with("skills", json!([SKILL, "second"])),
        false
    ));
    assert!(asks(
        "workspace_open",
        with("python", json!(["tides"])),
        false
    ));
    assert!(!asks(
        "workspace_open",
        with("inputs", json!([world.write("files/x", "")])),
        false
    ));
    assert!(!asks(
        "workspace_open",
        with("allow_hosts", json!(["api.test"])),
        false
    ));
    assert!(!asks(
        "workspace_open",
        json!({ "workspace_id": id, "allow_hosts": ["api.test"] }),
        true
    ));
    assert!(!asks(
        "workspace_open",
        with("workspace_id", id.clone()),
        false
    ));
    assert!(!asks(
        "workspace_save",
        json!({ "workspace_id": id, "paths": ["notes.txt"], "to": world.path("files/to") }),
        false
    ));
    world.json(&[
        "install",
        &world.zip("new", &Tree::skill(SKILL)),
        "--replace",
        "--enable",
        "--yes",
    ]);
    assert!(asks("workspace_open", on(&world, "files/job"), false));
}

#[test]
fn two_additions_cannot_pass_on_cards_that_did_not_show_each_other() {
    let world = world();
    let mut workspace = open(&world);
    let additions = [
        json!({ "allow_hosts": ["api.test"] }),
        json!({ "inputs": [world.write("files/tax.pdf", "")] }),
    ];
    let pending = additions.map(|arguments| {
        (
            workspace
                .client
                .begin("workspace_open", workspace.with_id(arguments)),
            workspace.client.form(),
        )
    });
    let [first, second] = pending.map(|(call, form)| {
        workspace.client.accept(&form, json!({ "approve": true }));
        workspace.client.result(call)
    });
    assert_eq!(
        (text(&first["allow_hosts"][0]), code(&second)),
        ("api.test", "plan_changed")
    );
}
