//! `skillhost shell`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{both_tiers, exists, paths, world};
use crate::support::terminal::Terminal;
use crate::support::world::{Ran, World};

fn shell(world: &World, rest: &[&str]) -> std::process::Command {
    let folder = world.path("files/job");
    world.command(
        &[
            &["shell", "kit", "--folder", folder.to_str().unwrap()],
            rest,
        ]
        .concat(),
    )
}

#[test]
fn a_command_gets_the_input_passes_on_all_its_output_and_its_status() {
    both_tiers(|world| {
        let mut command = shell(
            world,
            &[
                "--yes",
                "--",
                "cat > got.txt; head -c 24000000 /dev/zero; exit 7",
            ],
        );
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(b"typed").unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(7), 24_000_000)
        );
        assert_eq!(world.read("files/job/got.txt"), "typed");
    });
}

#[test]
fn several_words_stay_words_and_json_has_the_whole_result() {
    let world = world();
    let ran: Ran = shell(
        &world,
        &[
            "--json",
            "--yes",
            "--",
            "cp",
            "-v",
            "$SKILLS/kit/kit.py",
            "a b;$HOME",
        ],
    )
    .output()
    .unwrap()
    .into();
    let result = ran.expect(0).json();
    assert_eq!(paths(&result["saved"]), ["a b;$HOME"]);
    assert!(
        result["stdout"].as_str().unwrap().contains("kit.py") && result["unsaved"] == json!([]),
        "{result:#}"
    );

    world
        .run(&["shell", "kit", "--yes", "--", "touch here.txt"])
        .expect(0);
    assert!(exists(&world, "project/here.txt"));
    world
        .run(&["shell", "kit", "--timeout", "1", "--yes", "--", "sleep 600"])
        .expect(124);
    world.run(&["shell", "kit", "--", "true"]).expect(125);
}

#[test]
fn an_interactive_shell_ends_with_the_save_card_and_a_no_keeps_the_work() {
    both_tiers(|world| {
        let mut terminal = Terminal::start(shell(world, &[]));
        terminal.answer("Approve?", "y\n");
        terminal.answer(
            "workspace:",
            "stty size; echo started-$((1+1)); sleep 600\n",
        );
        terminal.answer("40 100", "").answer("started-2", "\x03");
        terminal.answer("workspace:", "echo two > notes.txt; exit\n");
        terminal.answer("+two", "").answer("Approve?", "n\n");
        assert_eq!(terminal.status(), Some(1));
        assert!(terminal.all().contains("skillhost workspace save"));
        assert_eq!(world.read("files/job/notes.txt"), "one\n");

        let id = world.json(&["workspace", "list"])["workspaces"][0]["workspace_id"].clone();
        world
            .run(&[
                "shell",
                "--resume",
                id.as_str().unwrap(),
                "--yes",
                "--",
                "echo three >> notes.txt",
            ])
            .expect(0);
        assert_eq!(world.read("files/job/notes.txt"), "two\nthree\n");
    });
}

#[test]
fn a_commands_output_and_file_names_stay_text_on_a_terminal() {
    let world = world();
    let mut terminal = Terminal::start(shell(
        &world,
        &["--yes", "--", r"printf '\033]0;a\007' | tee $'\033[2Jname'"],
    ));
    assert_eq!(terminal.status(), Some(0));
    let shown = terminal.all();
    assert!(
        shown.contains(r"\u{1b}]0;a") && !shown.contains("\x1b]") && !shown.contains("\x1b[2J"),
        "{shown}"
    );
}
