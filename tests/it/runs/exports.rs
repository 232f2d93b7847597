//! Copying a run's files out.

use serde_json::{Value, json};

use super::{assert_has, run, world};
use crate::support::mcp::Client;
use crate::support::packages::Tree;
use crate::support::world::{World, text};

/// The id of a run that has made each of `paths`.
fn made(world: &World, paths: &str) -> String {
    let source =
        format!("for path in {paths}; do mkdir -p $(dirname $path); echo made > $path; done");
    text(&run(world, &["--json"], &source).expect(0).json()["run_id"]).to_owned()
}

fn export(id: &str, to: &str) -> Value {
    json!({ "run_id": id, "to": to })
}

#[test]
fn an_export_never_writes_what_a_save_never_writes() {
    let world = world();
    world.install(&Tree::skill("linked"));
    world.shell(
        "project",
        "mkdir -p kit dotfiles/ssh ../home/.claude; ln -s ../../project/kit ../home/.claude/skills; ln -s ../project/dotfiles/ssh ../home/.ssh",
    );
    world.json(&["link", "claude-code", "--yes"]);
    assert!(world.path("project/kit/linked/SKILL.md").exists());
    let never = [
        ".claude/skills/new/SKILL.md",
        ".git/hooks/pre-commit",
        "dotfiles/ssh/authorized_keys",
        "kit/linked/json.py",
        "kit/new/SKILL.md",
        "skillhost.lock",
    ];
    let id = made(&world, &format!("plain {}", never.join(" ")));
    let mut client = Client::with_forms(&world);
    let (card, exported) =
        client.answering("run_export", export(&id, "."), json!({ "approve": true }));
    assert_has(&card, &never);
    assert_eq!(exported["left_out"], json!(never));
    assert_eq!(exported["error"]["code"], "incomplete");
    world.shell("project", "rm plain");
    assert_has(
        &world.run(&["runs", &id, "--out", "."]).expect(1).stderr,
        &never,
    );
    for path in never {
        assert!(!world.path("project").join(path).exists(), "{path}");
    }

    let id = made(&world, "json.py state/new");
    world.write("project/file", "");
    for to in [
        "kit/linked",
        "dotfiles/ssh",
        "~",
        "~/.config/new",
        "~/.ssh",
        "file",
        world.path("state/new").to_str().unwrap(),
    ] {
        assert_eq!(
            client.call("run_export", export(&id, to))["error"]["code"],
            "export_refused",
            "{to}"
        );
    }
    world.run(&["runs", &id, "--out", "kit/linked"]).expect(1);
    assert!(!world.path("project/kit/linked/json.py").exists());
    world.run(&["runs", &id, "--out", ".."]).expect(1);
    assert!(!world.path("state/new").exists());
}

#[test]
fn an_export_warns_of_what_a_save_warns_of() {
    let world = world();
    let id = made(&world, "a.txt AGENTS.md .profile doc/_rels/.rels");
    let (card, exported) = Client::with_forms(&world).answering(
        "run_export",
        export(&id, "one"),
        json!({ "approve": true }),
    );
    assert_has(
        &card,
        &[
            "AGENTS.md (5 B): an agent obeys this file",
            "it is hidden",
            "+made",
        ],
    );
    assert!(card.find("AGENTS.md") < card.find("a.txt"));
    assert_eq!(exported["warnings"].as_array().unwrap().len(), 2);
    assert_eq!(world.read("project/one/doc/_rels/.rels"), "made\n");
    let typed = world.run(&["runs", &id, "--out", "two"]).expect(0);
    assert_has(&typed.stderr, &["AGENTS.md: an agent obeys this file"]);
}

#[test]
fn an_export_overwrites_nothing_and_follows_no_link() {
    let world = world();
    let id = made(&world, "a output/b");
    world.shell("project", "mkdir -p taken/output linked elsewhere; echo mine > taken/output/b; ln -s ../elsewhere linked/output");
    let before = world.shell("project", "find . | sort; cat taken/output/b");
    for to in ["taken", "linked"] {
        assert_eq!(
            world.error(&["runs", &id, "--out", to])["code"],
            "export_exists"
        );
    }
    assert_eq!(
        world.shell("project", "find . | sort; cat taken/output/b"),
        before
    );
}

#[test]
fn an_export_is_judged_again_after_its_card() {
    let world = world();
    let id = made(&world, "a");
    let mut client = Client::with_forms(&world);
    for change in ["mv out moved; mkdir out", "ln -s out/a CLAUDE.md"] {
        world.shell("project", "mkdir -p out");
        let call = client.begin("run_export", export(&id, "out"));
        let form = client.form();
        world.shell("project", change);
        client.accept(&form, json!({ "approve": true }));
        assert_eq!(
            client.result(call)["error"]["code"],
            "plan_changed",
            "{change}"
        );
        assert_eq!(world.shell("project", "find . -name a"), "");
    }
}
