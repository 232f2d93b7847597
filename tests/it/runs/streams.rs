//! A script's standard streams, and the processes that it leaves.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::{arguments, assert_has, both_tiers, request, run, world};
use crate::support::mcp::Client;
use crate::support::terminal::Terminal;
use crate::support::world::{Ran, text};

#[test]
fn all_output_reaches_a_pipe_whatever_the_logs_hold() {
    let world = world();
    world.configure("[limits]\nkept_output_bytes = 1000");
    let source = "head -c 17900000 /dev/zero >&2; head -c 24000000 /dev/zero";
    let ran = run(&world, &[], source).expect(0);
    assert_eq!(ran.stdout.len(), 24_000_000);
    assert_eq!(ran.stderr.matches('\0').count(), 17_900_000);
}

#[test]
fn input_and_output_pass_while_the_script_runs() {
    both_tiers(|world| {
        let mut command = world.command(&arguments(&[], "echo ready; cat"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut host = command.stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(host.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "ready");
        writeln!(host.stdin.take().unwrap(), "hi").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "hi");
        assert!(host.wait().unwrap().success());
    });
}

#[test]
fn input_reaches_a_json_run_and_need_not_be_read() {
    let world = world();
    let input = world.write("files/input", "x".repeat(1 << 20));
    for (source, printed) in [("wc -c", "1048576\n"), ("true", "")] {
        let mut command = world.command(&arguments(&["--json"], source));
        let output = command.stdin(std::fs::File::open(&input).unwrap()).output();
        assert_eq!(
            Ran::from(output.unwrap()).expect(0).json()["stdout"],
            printed
        );
    }
}

#[test]
fn a_terminal_sees_output_as_it_comes() {
    let world = world();
    let source = "cat; printf 'early-%s\\n' 42; sleep 600";
    let terminal = Terminal::start(world.command(&arguments(&[], source)));
    assert!(!terminal.see("early-42").contains("timed out"));
}

#[test]
fn a_result_that_is_cut_leads_to_a_whole_log() {
    let world = world();
    let source = "head -c 17900000 /dev/zero >&2; head -c 1600000 /dev/zero";
    let ran = run(&world, &["--json"], source).expect(0).json();
    assert_has(text(&ran["next_steps"][0]), &["--file stdout"]);
    let log = world.run(&["runs", text(&ran["run_id"]), "--file", "stdout"]);
    assert_eq!(log.expect(0).stdout.len(), 1_600_000);
}

#[test]
fn output_that_is_nowhere_fails_the_run_and_each_reader() {
    let world = world();
    world.configure("[limits]\nkept_output_bytes = 1000");
    let source = "yes | head -c 100000";
    assert_eq!(
        run(&world, &["--json"], source).expect(1).json()["status"],
        "failed"
    );
    let mut client = Client::with_forms(&world);
    let ran = client.approving("process_run_skill", request(source, &[]));
    assert_eq!(ran["status"], "failed");
    assert_has(text(&ran["next_steps"][0]), &["99000 bytes"]);

    let id = text(&ran["run_id"]);
    let log = world.run(&["runs", id, "--file", "stdout"]).expect(1);
    assert_eq!(log.stdout.len(), 1000);
    assert_has(&log.stderr, &["last 99000 bytes"]);
    let mut read = |offset| {
        client.call(
            "run_read_output",
            json!({ "run_id": id, "path": "stdout", "offset": offset }),
        )
    };
    assert_eq!(read(0)["next_offset"], 1000);
    assert_eq!(read(1000)["error"]["code"], "incomplete");
}

#[test]
fn a_server_that_is_killed_with_its_script_fails_the_run() {
    both_tiers(|world| {
        assert_has(
            &run(world, &[], "sleep 600 &").expect(1).stderr,
            &["were killed"],
        );
        run(world, &[], "sleep 600 & exit 3").expect(3);
        run(world, &[], "sleep 600 & kill $!; wait").expect(0);
        let ran =
            Client::with_forms(world).approving("process_run_skill", request("sleep 600 &", &[]));
        assert_eq!(
            (&ran["status"], &ran["exit_code"]),
            (&json!("failed"), &json!(0))
        );
    });
}
