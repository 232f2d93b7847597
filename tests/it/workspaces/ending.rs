//! What ends a workspace, and what is kept of it.

use serde_json::json;

use super::{code, exists, open, paths, world};
use crate::support::packages::Tree;
use crate::support::processes::is_running;
use crate::support::terminal::Terminal;
use crate::support::workspace::{SKILL, Workspace};
use crate::support::world::{World, each, eventually, marker, text};

/// Asserts that `end` ends the processes and keeps the work, and that the next call is told `why`.
fn assert_ends(
    world: &World,
    mut workspace: Workspace,
    why: &str,
    end: impl FnOnce(&mut Workspace),
) {
    let marker = marker(world);
    workspace.printed(&format!(
        "echo work > draft.txt; setsid bash -c 'sleep 600; : {marker}' &"
    ));
    end(&mut workspace);
    let listed = eventually("the workspace to end", || {
        Some(world.json(&["workspace", "list"])["workspaces"][0].clone())
            .filter(|one| one["state"] == "ended")
    });
    assert!(!is_running(&marker));
    assert_eq!(listed["unsaved"], 1);
    let refused = workspace.run("true");
    assert!(
        code(&refused) == "workspace_ended" && text(&refused["error"]["message"]).contains(why),
        "{refused:#}"
    );
    assert_eq!(code(&workspace.call("save", json!({}))), "workspace_ended");
    world.json(&["workspace", "save", &workspace.id, "--yes"]);
    assert_eq!(world.read("files/job/draft.txt"), "work\n");
    assert!(
        !exists(world, &format!("state/workspaces/{}/root", workspace.id)),
        "its space is freed"
    );
}

#[test]
fn closing_ends_it() {
    let world = world();
    assert_ends(&world, open(&world), "closed", |workspace| {
        assert_eq!(
            paths(&workspace.call("close", json!({}))["unsaved"]),
            ["draft.txt"]
        );
    });
}

#[test]
fn disabling_or_replacing_a_skill_ends_it() {
    let disabled = world();
    assert_ends(&disabled, open(&disabled), "kit was disabled", |_| {
        drop(disabled.json(&["disable", SKILL]))
    });
    let replaced = world();
    let package = replaced.zip("new", &Tree::skill(SKILL));
    assert_ends(&replaced, open(&replaced), "replaced", |_| {
        replaced.json(&["install", &package, "--replace", "--enable", "--yes"]);
    });
}

#[test]
fn switching_off_ends_it() {
    let world = world();
    assert_ends(&world, open(&world), "switch", |_| {
        assert_eq!(
            Terminal::start(world.command(&["exec", "off"])).status(),
            Some(0)
        );
    });
}

#[test]
fn a_long_silence_ends_it() {
    let world = world();
    world.configure("[limits]\nworkspace_idle_seconds = 3\n");
    assert_ends(&world, open(&world), "no call for 3 s", |_| {});
}

#[test]
fn it_belongs_to_its_task_and_ends_with_it() {
    let world = world();
    let mut other = open(&world);
    let task = other.client.call("task_begin", json!({}))["task_id"].clone();
    let arguments = json!({ "skills": [SKILL], "task_id": task });
    let id = other.client.approving("workspace_open", arguments)["workspace_id"].clone();
    let run = |task: serde_json::Value| json!({ "workspace_id": id, "command": "touch a", "task_id": task });
    let child = other.client.call("task_begin", json!({ "parent": task }))["task_id"].clone();
    let stranger = other.client.call("task_begin", json!({}))["task_id"].clone();

    assert_eq!(
        other.client.call("workspace_run", run(child))["exit_code"],
        0
    );
    assert_eq!(
        code(&other.client.call("workspace_run", run(stranger.clone()))),
        "workspace_unknown"
    );
    assert_eq!(
        code(
            &open(&world)
                .client
                .call("workspace_open", json!({ "workspace_id": id }))
        ),
        "busy"
    );
    other.client.call("task_end", json!({ "task_id": task }));
    eventually("the workspace to end", || {
        (code(&other.client.call("workspace_run", run(stranger.clone()))) == "workspace_ended")
            .then_some(())
    });
}

#[test]
fn it_is_kept_for_seven_days_or_until_it_is_removed() {
    let world = world();
    let ids = [0, 6, 8].map(|days_ago| {
        let mut workspace = open(&world);
        workspace.printed("touch draft.txt; mkdir -p locked/in; chmod 0 locked");
        assert_eq!(
            world.error(&["workspace", "remove", &workspace.id, "--yes"])["code"],
            "busy"
        );
        workspace.call("close", json!({}));
        let path = format!("state/workspaces/{}/record.json", workspace.id);
        let mut record: serde_json::Value = serde_json::from_str(&world.read(&path)).unwrap();
        let then = super::outside(&world, &format!("date -ud '{days_ago} days ago' +%FT%TZ"));
        record["ended"]["at"] = json!(then.trim());
        world.write(&path, record.to_string());
        workspace.id.clone()
    });
    assert_eq!(
        each(
            &world.json(&["workspace", "list"])["workspaces"],
            "workspace_id"
        ),
        [&*ids[1], &*ids[0]]
    );

    let card = world
        .run(&["workspace", "remove", &ids[0]])
        .expect(1)
        .stderr;
    assert!(
        card.contains("1 unsaved file will be lost") && card.contains("draft.txt"),
        "{card}"
    );
    world.json(&["workspace", "remove", &ids[0][3..9], "--yes"]);
    assert_eq!(world.names("state/workspaces"), [&*ids[1]]);

    let path = format!("state/workspaces/{}/record.json", ids[1]);
    world.write(
        &path,
        world.read(&path).replace("\"format\":1", "\"format\":2"),
    );
    assert_eq!(
        world.error(&["workspace", "diff", &ids[1]])["code"],
        "format_too_new"
    );
}
