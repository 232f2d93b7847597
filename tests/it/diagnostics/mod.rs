//! What `-v` and `SKILLHOST_LOG` show, and what they never do.

use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::packages::{Tree, noise};
use crate::support::processes::{children, signal};
use crate::support::world::{Ran, World, greeter};

const URL: &str = "https://files.example/pdf.zip";
const SECRET: &str = "sk-0123456789-secret";

/// Asserts that `log` has a line with all the parts of each of `steps`, in this order.
#[track_caller]
fn assert_steps(log: &str, steps: &[&[&str]]) {
    let mut lines = log.lines();
    for step in steps {
        assert!(
            lines.any(|line| step.iter().all(|part| line.contains(part))),
            "no {step:?} in its place in:\n{log}"
        );
    }
}

fn with_secret(world: World) -> World {
    world.configure("[exec]\nsecrets = [\"API_KEY\"]\n");
    world.with_variable("API_KEY", SECRET)
}

/// A world whose unpack worker prints `stderr` and exits.
fn with_failing_worker(stderr: &str) -> World {
    let world = with_secret(World::new().with_workers(&[]));
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/it/diagnostics/failing_worker.sh"
    );
    std::os::unix::fs::symlink(script, world.path("programs/skillhost-unpack-worker")).unwrap();
    world.write("programs/skillhost-unpack-worker.stderr", stderr);
    world.zip("pdf", &Tree::skill("pdf"));
    world
}

fn inspect(world: &World, flags: &[&str]) -> Ran {
    world.run(&[&["inspect", "../files/pdf.zip"], flags].concat())
}

#[test]
fn verbose_explains_a_failed_download_and_shows_no_query() {
    let world = World::new();
    world.net.serve(
        URL,
        Response::redirect("https://cdn.example/pdf.zip?signature=of-the-server"),
    );
    world.net.serve(
        "https://cdn.example/pdf.zip",
        Response::ok(noise(10)).claim_length(1000),
    );
    let source = format!("{URL}?token=of-the-user");
    for flag in ["-v", "-vv"] {
        let log = world.run(&["inspect", &source, flag]).expect(1).stderr;
        println!("{log}");
        assert_steps(
            &log,
            &[
                &[
                    "call{op=inspect id=call_",
                    "request{url=https://files.example/pdf.zip",
                    "GET",
                ],
                &[
                    "skillhost-fetch-worker: asking files.example at",
                    &world.net.address().to_string(),
                ],
                &["https://files.example/pdf.zip", "answered 302"],
                &["https://cdn.example/pdf.zip", "answered 200"],
                &["request{", "failed: ", "cdn.example", "transfer_failed"],
            ],
        );
        assert!(!log.contains("of-the-"), "{log}");
    }
}

#[test]
fn verbose_explains_a_worker_that_was_killed() {
    let world = World::new();
    world.net.serve(URL, Response::silence());
    let host = world
        .command(&["-v", "inspect", URL])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    world.net.server.await_requests(1);
    let worker = children(host.id(), "fetch-worker")[0];
    signal(worker, Signal::SIGKILL);
    let log = Ran::from(host.wait_with_output().unwrap()).expect(1).stderr;
    println!("{log}");
    let pid = format!("pid={worker}");
    assert_steps(
        &log,
        &[
            &["started", "skillhost-fetch-worker", &pid],
            &[
                "request{",
                "skillhost-fetch-worker ended with",
                "SIGKILL",
                &pid,
            ],
            &["error: ", "worker_crashed"],
        ],
    );
}

#[test]
fn a_workers_last_words_are_labelled_harmless_and_free_of_secrets() {
    let world = with_failing_worker(&format!(
        "\nthread 'main' panicked\n\x1b[2J\rerror: forged\u{9b}\u{202e}\n{SECRET} for {URL}?token=abc\nno line end"
    ));
    for flags in [&[][..], &["-v"]] {
        let log = inspect(&world, flags).expect(1).stderr;
        assert_steps(
            &log,
            &[
                &["skillhost-unpack-worker: thread 'main' panicked"],
                &["skillhost-unpack-worker: ", "[2J", "forged"],
                &["skillhost-unpack-worker: [redacted] for https://files.example/pdf.zip"],
                &["skillhost-unpack-worker: no line end"],
                &["error: ", "worker_crashed"],
            ],
        );
        assert!(
            !log.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']),
            "{log:?}"
        );
        assert!(!log.contains(SECRET) && !log.contains("token"), "{log}");
        assert_eq!(
            log.contains("ended with exit status: 101"),
            !flags.is_empty()
        );
    }
}

#[test]
fn a_flood_from_a_worker_is_cut_off_and_no_secret_is_cut_in_half() {
    for flood in [
        "line\n".repeat(100_000),
        SECRET.repeat(100_000),
        format!("x{}\n", SECRET.repeat(150)).repeat(100),
    ] {
        let log = inspect(&with_failing_worker(&flood), &[]).expect(1).stderr;
        assert_steps(&log, &[&["wrote too much"], &["error: "]]);
        assert!(
            log.len() < 40_000 && log.lines().count() < 100 && !log.contains("sk-"),
            "{log}"
        );
    }
}

#[test]
fn the_variable_chooses_levels_and_modules_and_leaves_the_result_alone() {
    let world = World::new();
    world.zip("pdf", &Tree::skill("pdf"));
    let run = |value: &str| {
        let mut command = world.command(&["install", "../files/pdf.zip", "--json"]);
        Ran::from(command.env("SKILLHOST_LOG", value).output().unwrap())
    };
    for (value, has_workers, has_messages) in [
        ("", false, false),
        ("debug", true, false),
        ("trace", true, true),
        ("skillhost_engine=trace", false, true),
    ] {
        let ran = run(value);
        assert_eq!(ran.json()["error"]["code"], "approval_required");
        assert_eq!(ran.stderr.contains("started "), has_workers, "{ran:#?}");
        assert_eq!(
            ran.stderr.contains("the approvals actor handles Open"),
            has_messages,
            "{ran:#?}"
        );
    }
    for value in ["verbose", "rmcp=trace", "skillhost=loud"] {
        assert_eq!(
            run(value).expect(1).json()["error"]["code"],
            "invalid_argument"
        );
    }
}

#[test]
fn a_server_logs_each_call_and_run_but_no_argument_secret_or_query() {
    let world = with_secret(World::new()).with_variable("SKILLHOST_LOG", "trace");
    if !world.has_sandbox() {
        return;
    }
    world.install(&greeter("greeter"));
    world
        .net
        .serve(URL, Response::status(403, "no access for token=in-a-query"));
    let mut client = Client::logging_to(&world, "files/server.log");
    let run = json!({ "skill": "greeter", "script": "scripts/greet.py", "args": ["an-argument"], "secrets": ["API_KEY"] });
    let ran = client.approving("process_run_skill", run);
    client.approving(
        "http_download",
        json!({ "url": format!("{URL}?token=in-a-query") }),
    );
    client.approving(
        "http_download",
        json!({ "url": format!("https://files.example/{SECRET}") }),
    );

    let log = world.read("files/server.log");
    let run = format!("run{{id={}}}", ran["run_id"].as_str().unwrap());
    assert_steps(
        &log,
        &[
            &["call{op=process_run_skill id=call_", "approvals approved"],
            &[
                "call{op=process_run_skill",
                &run,
                "run_done",
                r#""exit_code":0"#,
            ],
            &["call{op=http_download", "request{", "answered 403"],
            &["call{op=http_download", "failed: "],
            &["request{url=https://files.example/[redacted]"],
        ],
    );
    for private in [SECRET, "in-a-query", "an-argument"] {
        assert!(!log.contains(private), "{private} is in:\n{log}");
    }
}
