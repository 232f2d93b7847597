//! `run` and `runs`.

use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::packages::Tree;
use crate::support::processes::{is_running, signal};
use crate::support::world::{Ran, World, each, eventually, greeter, marker, text};

#[test]
fn the_example_profiles_a_csv_file() {
    let world = World::new();
    world.json(&[
        "install",
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples/csv-profile"),
        "--enable",
        "--yes",
    ]);
    let data = world.write(
        "files/data.csv",
        "\u{feff}city,price\r\nQuito,2\r\nQuito,\r\nOsaka,5\r\n",
    );
    let ran = world
        .run(&[
            "run",
            "csv-profile",
            "scripts/profile_csv.py",
            "--input",
            &data,
            "--out",
            "out",
            "--yes",
            "--",
            "input/data.csv",
        ])
        .expect(0);
    assert!(
        ran.stdout
            .contains("| price  | number | 1    | 2        | 2 to 5, mean 3.5 "),
        "{}",
        ran.stdout
    );
    assert_eq!(world.read("project/out/output/profile.md"), ran.stdout);
}

#[test]
fn the_exit_status_is_the_scripts_own() {
    let world = World::new();
    world.install(
        &greeter("many")
            .file("a.js", "process.exit(3)")
            .script("tools/b", "#!/bin/sh\necho oops >&2\nexit 4"),
    );
    let run =
        |script, more: &[&str]| world.run(&[&["run", "many", script, "--yes"], more].concat());
    run("a.js", &[]).expect(3);
    assert!(run("tools/b", &[]).expect(4).stderr.contains("oops"));
    assert_eq!(
        run("scripts/wait.py", &["--timeout", "1", "--json"])
            .expect(124)
            .json()["status"],
        "timed_out"
    );
    for refused in [
        run("SKILL.md", &[]),
        run("scripts/absent.py", &[]),
        run("a.js", &["--timeout", "61"]),
    ] {
        refused.expect(125);
    }
}

#[test]
fn piped_output_is_whole_while_a_result_is_bounded() {
    let world = World::new();
    world.install(&Tree::skill("loud").file("loud.py", "print('start' + 'x' * 200_000 + 'end')"));
    assert_eq!(
        world
            .run(&["run", "loud", "loud.py", "--yes"])
            .expect(0)
            .stdout
            .len(),
        200_009
    );
    let ran = world.json(&["run", "loud", "loud.py", "--yes"]);
    let stdout = text(&ran["stdout"]);
    assert!(
        ran["truncated"] == true
            && stdout.len() <= 64 << 10
            && stdout.starts_with("start")
            && stdout.ends_with("end\n")
    );
}

#[test]
fn out_overwrites_nothing_and_history_keeps_the_files() {
    let world = World::new();
    world.install(&greeter("greeter"));
    world.write("project/out/output/greeting.txt", "mine");
    let ran = world
        .run(&[
            "run",
            "greeter",
            "scripts/greet.py",
            "--out",
            "out",
            "--yes",
            "--json",
        ])
        .expect(1)
        .json();
    assert_eq!(
        (
            text(&ran["error"]["code"]),
            world.read("project/out/output/greeting.txt").as_str()
        ),
        ("export_exists", "mine")
    );

    let id = text(&ran["run_id"]);
    assert_eq!(each(&world.json(&["runs"])["runs"], "run_id"), [id]);
    assert_eq!(world.json(&["runs", id])["stdout"], "hello\n");
    assert_eq!(
        world
            .run(&["runs", id, "--file", "output/greeting.txt"])
            .expect(0)
            .stdout,
        "hello"
    );
    world.json(&["runs", id, "--out", "elsewhere"]);
    assert_eq!(world.read("project/elsewhere/output/greeting.txt"), "hello");
}

#[test]
fn the_oldest_runs_go_past_the_history_limit() {
    let world = World::new();
    world.configure("[limits]\nhistory_bytes = 250000");
    world.install(
        &Tree::skill("big").file("big.py", "open('output/big', 'w').write('x' * 100_000)"),
    );
    let ids: Vec<_> = (0..4)
        .map(|_| world.json(&["run", "big", "big.py", "--yes"])["run_id"].clone())
        .collect();
    assert_eq!(
        each(&world.json(&["runs"])["runs"], "run_id"),
        [ids[3].clone(), ids[2].clone()]
    );
    assert_eq!(world.names("state/runs").len(), 2);
}

#[test]
fn an_interrupt_stops_the_script() {
    let world = World::new();
    world.install(&greeter("greeter"));
    let marker = marker(&world);
    let mut command = world.command(&[
        "run",
        "greeter",
        "scripts/wait.py",
        "--yes",
        "--json",
        "--",
        &marker,
    ]);
    let host = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let script = format!("wait.py {marker}");
    eventually("the script", || is_running(&script).then_some(()));
    signal(host.id(), Signal::SIGINT);
    assert_eq!(
        Ran::from(host.wait_with_output().unwrap()).json()["status"],
        "cancelled"
    );
    assert!(!is_running(&script));
}

#[test]
fn a_secret_reaches_the_script_and_nothing_else() {
    let world = World::new()
        .with_variable("API_TOKEN", "hunter2-hunter2")
        .with_variable("OTHER", "other-value");
    world.configure("[exec]\nsecrets = ['API_TOKEN']\n[agent]\nkey_env = 'OTHER'");
    world.install(&Tree::skill("env").file(
        "env.py",
        "import os\nt = os.environ.get('API_TOKEN', '')\nprint(len(t), t, os.environ.get('OTHER'))",
    ));
    assert_eq!(
        world.json(&["run", "env", "env.py", "--yes"])["stdout"],
        "0  None\n"
    );
    let ran = world
        .run(&["run", "env", "env.py", "--secret", "API_TOKEN", "--yes"])
        .expect(0);
    assert!(ran.stdout.starts_with("15 ") && ran.stderr.contains("API_TOKEN"));
    assert!(!format!("{ran:?}{}", world.json(&["audit"])).contains("hunter2"));
    for unset_or_the_agents_key in ["UNSET", "OTHER"] {
        assert_eq!(
            world.error(&[
                "run",
                "env",
                "env.py",
                "--secret",
                unset_or_the_agents_key,
                "--yes"
            ])["code"],
            json!("grant_refused")
        );
    }
}

#[test]
fn a_value_too_short_to_redact_is_neither_granted_nor_cut_out_of_results() {
    let world = World::new().with_variable("REGION", "eu");
    world.configure("[exec]\nsecrets = ['REGION']");
    world.install(&Tree::skill("queue").file("main.py", "print('queued')"));
    assert_eq!(
        world.error(&["run", "queue", "main.py", "--secret", "REGION", "--yes"])["code"],
        "grant_refused"
    );
    assert_eq!(
        world.json(&["run", "queue", "main.py", "--yes"])["stdout"],
        "queued\n"
    );
}

#[test]
fn python_that_would_not_run_as_it_reads_is_refused() {
    let world = World::new();
    let coded =
        |first_lines: &str| format!("{first_lines}\nprint('shown')  # +AAo-print('hidden')\n");
    let disguised = [
        "# -*- coding: utf-7 -*-",
        "#!/usr/bin/python3\r\n# vim: fileencoding=unicode_escape",
        "\r#coding:utf_7",
    ];
    for (index, first_lines) in disguised
        .iter()
        .chain(&["# coding: UTF-8", "\n\n# coding: utf-7"])
        .enumerate()
    {
        let name = format!("skill-{index}");
        world.install(&Tree::skill(&name).file("main.py", coded(first_lines)));
        let result = world
            .run(&["run", &name, "main.py", "--yes", "--json"])
            .json();
        let (field, expected) = if index < disguised.len() {
            ("/error/code", "script_refused")
        } else {
            ("/stdout", "shown\n")
        };
        assert_eq!(
            result.pointer(field),
            Some(&json!(expected)),
            "{first_lines:?}"
        );
    }
}

#[test]
fn a_secret_among_the_arguments_stays_out_of_the_history() {
    let world = World::new().with_variable("TOKEN", "hunter2-hunter2");
    world.install(&greeter("greeter"));
    world.json(&[
        "run",
        "greeter",
        "scripts/greet.py",
        "--secret",
        "TOKEN",
        "--yes",
        "--",
        "hunter2-hunter2",
        "https://a.example/?key=1",
    ]);
    assert_eq!(
        world.json(&["runs"])["runs"][0]["args"],
        json!(["[redacted]", "https://a.example/"])
    );
}

#[test]
fn an_unpacked_office_file_arrives_whole_and_a_wrong_argument_is_corrected() {
    let world = World::new();
    ["_rels/.rels", ".env"]
        .iter()
        .for_each(|file| drop(world.write(&format!("project/data/doc/{file}"), "x")));
    world.install(
        &Tree::skill("office").file("read.py", "import sys\nprint(open(sys.argv[1]).read())"),
    );
    let run = |argument| {
        world
            .run(&[
                "run", "office", "read.py", "--input", "data/doc", "--yes", "--json", "--",
                argument,
            ])
            .json()
    };
    let ran = run("input/doc/_rels/.rels");
    assert_eq!(
        (
            text(&ran["stdout"]),
            text(&ran["inputs"][0]["seen_as"]),
            &ran["inputs"][0]["left_out"]
        ),
        ("x\n", "input/doc", &json!(1))
    );
    assert!(
        text(&run("data/doc")["next_steps"][0])
            .ends_with(". Give the script `input/doc` in place of that path.")
    );
}

#[test]
fn a_run_goes_by_the_start_of_its_id() {
    let world = World::new();
    world.install(&greeter("greeter"));
    let ids = [(); 2].map(|()| {
        text(&world.json(&["run", "greeter", "scripts/greet.py", "--yes"])["run_id"]).to_owned()
    });
    for typed in [&ids[0], &ids[0][..12], &ids[0][4..12]] {
        assert_eq!(world.json(&["runs", typed])["run_id"], ids[0]);
    }
    assert_eq!(
        world.error(&["runs", &ids[0].replace("run", "task")])["code"],
        "not_found"
    );
    world.run(&["runs", &ids[0][4..7]]).expect(2);
    assert!(
        world
            .run(&["runs", "--limit", "1"])
            .stderr
            .contains("older runs")
    );
    assert_eq!(world.run(&["runs", "--limit", "2"]).stderr, "");

    let twin = format!(
        "{}{}",
        &ids[0][..19],
        if ids[0].ends_with('0') { 1 } else { 0 }
    );
    let history = rusqlite::Connection::open(world.path("state/runs.db")).unwrap();
    history
        .execute("UPDATE runs SET id = ? WHERE id = ?", [&twin, &ids[1]])
        .unwrap();
    let error = world.error(&["runs", &ids[0][..12]]);
    assert!(
        error["code"] == "choice_required" && text(&error["message"]).contains(&twin),
        "{error}"
    );
}

#[test]
fn a_kept_file_reaches_a_pipe_whole_and_unchanged() {
    let world = World::new();
    let script = r"open('output/a.csv', 'wb').write(b'\xef\xbb\xbf\0\xff\x1b\r' * 20_000)";
    world.install(&Tree::skill("writer").file("write.py", script));
    let ran = world.json(&["run", "writer", "write.py", "--yes"]);
    let printed = world
        .command(&["runs", text(&ran["run_id"]), "--file", "output/a.csv"])
        .output()
        .unwrap();
    assert!(
        printed.status.success() && printed.stdout == b"\xef\xbb\xbf\0\xff\x1b\r".repeat(20_000)
    );
    world.run(&["runs", "--file", "output/a.csv"]).expect(2);
}

#[test]
fn a_tilde_that_the_shell_left_alone_means_the_home() {
    let world = World::new();
    world.install(&greeter("greeter"));
    let input = world.write("home/data.csv", "a");
    let ran = world.json(&[
        "run",
        "greeter",
        "scripts/greet.py",
        "--input=~/data.csv",
        "--out=~/first",
        "--yes",
    ]);
    world.json(&["runs", text(&ran["run_id"]), "--out=~/second"]);
    assert_eq!(ran["inputs"][0]["path"], input);
    assert_eq!(world.names("home"), ["data.csv", "first", "second"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_script_whose_output_cannot_be_written_is_not_said_to_be_unstarted() {
    let world = World::new();
    world.install(&greeter("greeter"));
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let ran = world
        .command(&["run", "greeter", "scripts/greet.py", "--yes"])
        .stdout(full)
        .output()
        .unwrap();
    assert!(Ran::from(ran).expect(1).stderr.contains("disk_full"));
}
