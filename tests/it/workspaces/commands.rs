//! What lasts between commands, and what happens to one that misbehaves.

use serde_json::json;

use super::{advises, both_tiers, code, open, paths, world};
use crate::support::processes::is_running;
use crate::support::workspace::Workspace;
use crate::support::world::{each, eventually, marker, text};

#[test]
fn files_and_background_processes_last_and_there_are_terminals() {
    both_tiers(|world| {
        let input = world.write("files/data.csv", "1,2\n");
        let mut workspace = Workspace::open(
            world,
            json!({ "folder": world.path("files/job"), "inputs": [input] }),
        );
        let first = workspace.run(
            "echo two >> notes.txt; rm docs/plan.md; mkdir -p a/b; echo x > a/b/c; echo 3,4 >> $INPUTS/data.csv; \
             echo t > $TMPDIR/t; echo h > ~/h; echo s > $SKILLS/kit/s; \
             (while sleep 0.05; do echo tick; done) & echo $! > ~/pid",
        );
        let changes = first["changed"].as_array().unwrap().iter();
        let mut changes: Vec<_> = changes
            .map(|file| format!("{} {}", text(&file["path"]), text(&file["change"])))
            .collect();
        changes.sort();
        assert_eq!(
            changes,
            [
                "$INPUTS/data.csv changed",
                "a/b/c new",
                "docs/plan.md deleted",
                "notes.txt changed"
            ]
        );

        let second = workspace.run(
            "sleep 0.3; kill $(cat ~/pid) && cat $TMPDIR/t ~/h $SKILLS/kit/s; touch a/b/c; mv a z",
        );
        assert_eq!(second["stdout"], "t\nh\ns\n", "{second:#}");
        assert_eq!(paths(&second["changed"]), ["a/b/c", "z/b/c"]);
        assert_eq!(
            paths(&workspace.run("echo y > z/b/d")["changed"]),
            ["z/b/d"]
        );
        let terminal = "python -c 'import os, pty; print(os.isatty(pty.openpty()[1]))'";
        assert_eq!(workspace.printed(terminal), "True");
    });
}

#[test]
fn a_long_command_is_collected_in_pieces_or_stopped() {
    let world = world();
    world.configure("[limits]\ncommand_wait_seconds = 1\n");
    let mut workspace = open(&world);
    let mut result =
        workspace.run("echo early; until [ -e go ]; do sleep 0.05; done; echo late; exit 3");
    assert!(
        result["status"] == "running" && advises(&result, &["workspace_wait"]),
        "{result:#}"
    );
    workspace.call("write", json!({ "path": "go", "content": "" }));
    let mut printed = text(&result["stdout"]).to_owned();
    while result["status"] == "running" {
        result = workspace.call("wait", json!({ "run_id": result["run_id"] }));
        printed += text(&result["stdout"]);
    }
    assert_eq!(
        (&*printed, &result["exit_code"]),
        ("early\nlate\n", &json!(3))
    );

    let marker = marker(&world);
    let endless = workspace.run(&format!(
        "setsid bash -c 'sleep 600; : {marker}' & sleep 600"
    ));
    eventually("the command to start", || is_running(&marker).then_some(()));
    eventually("the command to stop", || {
        let result = workspace.call("wait", json!({ "run_id": endless["run_id"], "stop": true }));
        (result["status"] == "cancelled").then_some(())
    });
    assert!(!is_running(&marker));
}

#[test]
fn a_command_that_never_ends_or_floods_is_stopped_and_the_work_stays() {
    both_tiers(|world| {
        let tier = text(&world.json(&["doctor"])["sandbox"]["tier"]).to_owned();
        world.configure(&format!(
            "[exec]\nsandbox = \"{tier}\"\n[limits]\ncommand_output_bytes = 1000000\nworkspace_disk_bytes = 20000000\n"
        ));
        let mut workspace = open(world);
        workspace.printed("echo work > draft.txt; sleep 600 & echo $! > ~/pid");

        let endless = workspace.call(
            "run",
            json!({ "command": "trap '' TERM; while :; do :; done", "timeout_s": 1 }),
        );
        assert!(
            endless["status"] == "timed_out" && advises(&endless, &["timeout_s"]),
            "{endless:#}"
        );
        let flood = workspace.run("yes");
        assert!(
            flood["status"] == "failed" && advises(&flood, &["command_output_bytes"]),
            "{flood:#}"
        );
        assert!(text(&flood["stdout"]).len() <= 64 << 10 && flood["truncated"] == true);
        workspace.printed("kill -0 $(cat ~/pid)");

        let full = workspace
            .run("for n in $(seq 1000); do head -c 1000000 /dev/zero > big$n; sleep 0.01; done");
        assert!(
            full["status"] == "failed" && advises(&full, &["workspace_disk_bytes"]),
            "{full:#}"
        );
        workspace.printed("rm big*");
        workspace.run("chmod 0 . ..; kill -9 -1");
        assert_eq!(workspace.printed("cat draft.txt"), "work");
    });
}

#[test]
fn a_failure_says_what_to_ask_for() {
    let world = world();
    world.write("files/job/.gitignore", "data\n");
    world.write("files/job/data", "");
    let elsewhere = world.write("files/elsewhere/report.pdf", "");
    let mut workspace = open(&world);
    for (command, words) in [
        (format!("cat {elsewhere}"), vec!["\"inputs\"", &elsewhere]),
        (
            format!("cat {}", world.path("files/job/notes.txt").display()),
            vec!["is at `notes.txt`"],
        ),
        ("python {baseDir}/kit.py".to_owned(), vec!["$SKILLS/NAME"]),
        (
            "cat data".to_owned(),
            vec!["`data` was left out", "Git ignores it"],
        ),
        (
            "node -e 'require(\"left-pad\")'".to_owned(),
            vec!["\"node\":[\"left-pad\"]"],
        ),
        (
            "python -m pip install -q tides moon".to_owned(),
            vec!["\"python\":[\"tides\",\"moon\"]"],
        ),
        (
            "no-such-program | cat".to_owned(),
            vec!["no-such-program", "package manager"],
        ),
    ] {
        let result = workspace.run(&command);
        assert!(advises(&result, &words), "{command}: {result:#}");
    }
    workspace.printed("touch docs/calc.py");
    assert_eq!(
        workspace.run("python -c 'import calc'")["next_steps"],
        json!([]),
        "it is the folder's own"
    );
    for arguments in [
        json!({ "command": " " }),
        json!({ "command": "a\0" }),
        json!({ "command": "true", "timeout_s": 3601 }),
    ] {
        assert_eq!(code(&workspace.call("run", arguments)), "invalid_argument");
    }
}

#[test]
fn files_are_read_written_and_edited_by_any_spelling_of_their_path() {
    let world = world();
    let mut workspace = open(&world);
    workspace.call(
        "write",
        json!({ "path": "new/deep/a.txt", "content": "alpha beta beta" }),
    );
    let edit = |old: &str| json!({ "path": "new/deep/a.txt", "old": old, "new": "gamma" });
    assert_eq!(
        code(&workspace.call("write", edit("beta"))),
        "edit_mismatch"
    );
    assert_eq!(workspace.call("write", edit("alpha"))["size"], 15);
    let inside = workspace.printed("ln -s new/deep link; mkfifo pipe; echo $PWD/link/a.txt");

    let original = world.path("files/job/new/deep/a.txt");
    for path in [
        "./link/a.txt",
        "$SKILLS/../work/new/deep/a.txt",
        &inside,
        original.to_str().unwrap(),
    ] {
        assert_eq!(
            workspace.call("read", json!({ "path": path }))["text"],
            "gamma beta beta",
            "{path}"
        );
    }
    let listed = workspace.call("read", json!({ "path": "." }));
    assert_eq!(
        each(&listed["entries"], "kind"),
        ["folder", "link", "folder", "file", "special"]
    );
    assert_eq!(
        code(&workspace.call("read", json!({ "path": "pipe" }))),
        "path_refused"
    );
    assert_eq!(
        code(&workspace.call("read", json!({ "path": "absent" }))),
        "not_found"
    );
}

#[test]
fn commands_saves_and_undos_are_in_the_history_and_the_audit_log() {
    let world = world();
    let mut workspace = open(&world);
    let ran = workspace.run("echo two | tee notes.txt");
    workspace.save();
    world.json(&["workspace", "undo", &workspace.id, "--yes"]);
    workspace.call("close", json!({}));

    let runs = world.json(&["runs"])["runs"].clone();
    assert_eq!(each(&runs, "script"), ["undo", "save", "bash"]);
    assert_eq!(each(&runs, "workspace_id"), [&*workspace.id; 3]);
    assert_eq!(runs[2]["args"], json!(["-c", "echo two | tee notes.txt"]));
    assert_eq!(
        world.json(&["runs", text(&ran["run_id"]), "--file", "stdout"])["text"],
        "two\n"
    );
    let log = world.read("state/audit/exec.jsonl");
    for event in [
        "workspace_open",
        "command",
        "workspace_save_done",
        "workspace_undo_done",
        "workspace_end",
    ] {
        assert!(log.contains(&format!("\"event\":\"{event}\"")), "{event}");
    }
    assert_eq!(world.json(&["audit", "--verify"])["intact"], true);
}

#[test]
fn memory_can_be_reserved_past_the_limit_but_not_used() {
    let world = world();
    world.configure("[limits]\nworkspace_memory_bytes = 200000000\n");
    let mut workspace = open(&world);
    let reserve = "import mmap, time; m = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)";
    workspace.printed(&format!("python -c '{reserve}; time.sleep(0.1)'"));
    let used = workspace.run(&format!(
        "python -c '{reserve}; [m.write(bytes(4096)) for _ in range(99999)]; time.sleep(50)'"
    ));
    assert!(
        used["status"] == "failed" && advises(&used, &["workspace_memory_bytes"]),
        "{used:#}"
    );
}

#[test]
fn a_skills_file_is_found_from_the_paths_that_skills_give() {
    let world = world();
    let skill = crate::support::packages::Tree::skill("finder");
    let skill = skill.file("scripts/run.sh", "absent");
    world.install(&skill.file("scripts/find.py", "open('absent')"));
    let mut workspace = Workspace::open(&world, json!({ "skills": ["finder"] }));
    for command in [
        "python scripts/find.py",
        "python .claude/skills/finder/scripts/find.py | tail",
        "uv run ~/.codex/skills/finder/scripts/find.py",
        "bash /mnt/skills/user/finder/scripts/find.py",
        "node {baseDir}/scripts/find.py",
    ] {
        assert_eq!(
            workspace.run(command)["next_steps"],
            json!(["The skill's file is at $SKILLS/finder/scripts/find.py."]),
            "{command}"
        );
    }
    let found = workspace.run("python ${SKILL_DIR}/scripts/find.py");
    assert!(text(&found["stderr"]).contains("'absent'"), "{found:#}");
    assert_eq!(found["next_steps"], json!([]));
    let steps = workspace.run("bash $SKILL_ROOT/scripts/run.sh")["next_steps"].to_string();
    assert!(
        steps.contains("If a Python or Node package has it") && !steps.contains("file is at"),
        "{steps}"
    );
}

#[test]
fn python_imports_from_a_skills_scripts() {
    let world = world();
    let skill = crate::support::packages::Tree::skill("styles");
    world.install(&skill.file("scripts/presets.py", "WIDTH = 89"));
    let mut workspace = Workspace::open(&world, json!({ "skills": ["styles"] }));
    assert_eq!(
        workspace.printed("python -c 'import presets; print(presets.WIDTH)'"),
        "89"
    );
}

#[test]
fn plain_http_to_a_granted_host_is_reported_though_curl_succeeds() {
    let world = world();
    let mut workspace = Workspace::open(&world, json!({ "allow_hosts": ["api.test"] }));
    let fetched = workspace.run("curl -s api.test/today > today.txt");
    assert_eq!(fetched["exit_code"], 0);
    assert!(
        advises(&fetched, &["refused", "https://api.test/"]),
        "{fetched:#}"
    );
}
