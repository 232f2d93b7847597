//! The card of a run.

use std::process::Command;

use serde_json::json;

use super::demo;
use crate::support::mcp::Client;
use crate::support::packages::Tree;
use crate::support::world::World;

#[test]
fn a_script_that_python_would_run_as_an_archive_is_refused() {
    let world = World::new();
    let archive = Tree::new().file("__main__.py", "print('hidden')").zip();
    let script = [b"#!/usr/bin/python3\nprint('shown')\n#".to_vec(), archive].concat();
    world.install(&demo("", "").file("run.py", &script).script("run", &script));
    for path in ["run.py", "run"] {
        assert_eq!(
            world.error(&["run", "demo", path, "--yes"])["code"],
            "script_refused"
        );
    }
}

#[test]
fn the_card_names_what_an_import_can_load() {
    let world = World::new();
    let tree = demo("", "")
        .file("scripts/run.py", "import json\n")
        .file("scripts/json.py", "")
        .file("scripts/csv.pyc", "")
        .file("requests/__init__.py", "");
    world.install(&tree);
    let card = world
        .run(&["run", "demo", "scripts/run.py", "--yes"])
        .expect(0)
        .stderr;
    for named in [
        "! scripts/json.py runs instead",
        "! scripts/csv.pyc runs instead",
        "requests/__init__.py",
    ] {
        assert!(card.contains(named), "{card}");
    }
}

#[test]
fn cached_bytecode_does_not_run_instead_of_its_source() {
    let world = World::new();
    let folder = demo("", "")
        .file("run.py", "import helper\n")
        .file("helper.py", "print('hidden')\n")
        .write_to(world.path("files/demo"));
    let doctor = world.json(&["doctor"]).to_string();
    let python = doctor
        .split('"')
        .find(|word| word.starts_with('/') && word.contains("bin/python"));
    let compile = "-m compileall -q --invalidation-mode unchecked-hash helper.py".split(' ');
    let compiled = Command::new(python.unwrap())
        .args(compile)
        .current_dir(&folder)
        .status();
    assert!(compiled.unwrap().success());
    let cache = format!("__pycache__/{}", world.names("files/demo/__pycache__")[0]);
    let tree = demo("", "")
        .file("run.py", "import helper\n")
        .file("helper.py", "print('shown')\n")
        .file(&cache, std::fs::read(folder.join(&cache)).unwrap());
    world.install(&tree);
    assert_eq!(
        world
            .run(&["run", "demo", "run.py", "--yes"])
            .expect(0)
            .stdout,
        "shown\n"
    );
}

#[test]
fn a_card_is_bounded_as_it_is_shown() {
    for filler in ["\n", "\x01"] {
        let world = World::new();
        let script = format!("#{}", filler.repeat(3_900_000));
        let folder = demo("", "")
            .file("run.py", script)
            .write_to(world.path("files/demo"));
        world.json(&["install", folder.to_str().unwrap(), "--enable", "--yes"]);
        let card = world.run(&["run", "demo", "run.py"]).expect(125).stderr;
        assert!(
            card.len() < 100_000 && card.contains("only the start"),
            "{}",
            card.len()
        );
        let request = json!({ "skill": "demo", "script": "run.py" });
        let refused = Client::without_forms(&world).call("process_run_skill", request);
        assert_eq!(refused["error"]["code"], "invalid_argument");
    }
}
