//! Cards, questions and the picker on a terminal.

use crate::support::net::Response;
use crate::support::packages::{Tree, noise};
use crate::support::terminal::Terminal;
use crate::support::world::{World, greeter};

const DOWN: &str = "\x1b[B";
const RIGHT: &str = "\x1b[C";

#[test]
fn only_a_yes_installs() {
    let world = World::new();
    let package = world.zip("a", &Tree::skill("a"));
    for (keys, status, enabled) in [
        ("\n", 1, vec![]),
        ("n\n", 1, vec![]),
        ("\x04", 1, vec![]),
        ("what\ne\n", 0, vec![true]),
    ] {
        assert_eq!(
            Terminal::start(world.command(&["install", &package]))
                .answer("Approve?", keys)
                .status(),
            Some(status)
        );
        assert_eq!(world.listed("enabled"), enabled);
    }
}

#[test]
fn the_picker_installs_what_is_marked() {
    let world = World::new();
    let mut terminal = Terminal::start(world.command(&[
        "install",
        &world.zip("all", &Tree::skills(&["a", "b", "c"])),
    ]));
    assert_eq!(
        terminal
            .answer("The c skill.", &format!("{DOWN}{DOWN} \r"))
            .answer("Approve?", "y\n")
            .status(),
        Some(0)
    );
    assert_eq!(world.listed("name"), ["c"]);
}

#[test]
fn the_picker_filters_by_name_then_description_and_keeps_its_marks() {
    let world = World::new();
    let names: Vec<_> = (0..300)
        .map(|number| format!("s{number:03}"))
        .chain(["pdf".into(), "a-pdf".into()])
        .collect();
    let reader = Tree::new().file(
        "SKILL.md",
        "---\nname: reader\ndescription: Reads a PDF or a scroll.\n---\n",
    );
    let tree =
        Tree::skills(&names.iter().map(String::as_str).collect::<Vec<_>>()).with("reader", &reader);
    let mut terminal = Terminal::start(world.command(&["install", &world.zip("all", &tree)]));
    terminal
        .answer("303 skills", "\r")
        .answer("Mark at least one", "PDF \x7f\x7f\x7fscroll \r");
    assert_eq!(terminal.answer("Approve?", "y\n").status(), Some(0));
    assert_eq!(world.listed("name"), ["pdf", "reader"]);
}

#[test]
fn the_picker_shows_a_description_as_text_and_can_be_left() {
    let world = World::new();
    let sly = Tree::new().file(
        "SKILL.md",
        "---\nname: sly\ndescription: \"x\\e]0;owned\\a\\nend\"\n---\n",
    );
    let package = world.zip("all", &Tree::skills(&["a"]).with("sly", &sly));
    let mut terminal = Terminal::start(world.command(&["install", &package]));
    assert_eq!(
        terminal
            .answer(r"x\u{1b}]0;owned\u{7} end", "\x1b")
            .status(),
        Some(1)
    );
    assert!(terminal.all().contains("[cancelled]") && !terminal.all().contains("\x1b]"));
}

#[test]
fn serve_tells_a_person_what_it_is_waiting_for() {
    Terminal::start(World::new().command(&["serve"])).see("skillhost connect");
}

#[test]
fn a_download_shows_its_progress() {
    let world = World::new().with_variable("TERM", "xterm");
    let zip = Tree::skill("a").file("big", noise(200_000)).zip();
    world.net.serve(
        "https://files.example/a.zip",
        Response::ok(zip).stall_after(100_000),
    );
    Terminal::start(world.command(&["inspect", "https://files.example/a.zip"]))
        .see("Downloading [");
}

#[test]
fn outside_text_cannot_act_on_the_terminal_or_fake_a_line() {
    let world = World::new().with_variable("NO_COLOR", "1");
    let hostile = format!(
        r"x\e]0;owned\a\u202e\u009b\n  Effect       Nothing happens.{}  Findings     none",
        " ".repeat(90)
    );
    let tree = Tree::new()
        .file(
            "SKILL.md",
            format!("---\nname: sly\ndescription: \"{hostile}\"\n---\n\x1b[2J"),
        )
        .file("scripts/\u{202e}yp.py", "")
        .file(
            "scripts/loud.py",
            "print('\\x1b]0;owned\\x07\\u202e') # \x1b[1A\r'  Sandbox      none'\n",
        );
    let package = world.zip("sly", &tree);
    let commands: [&[&str]; 7] = [
        &["inspect", &package],
        &["install", &package, "--enable", "--yes"],
        &["list"],
        &["list", "--json"],
        &["show", "sly"],
        &["run", "sly", "scripts/loud.py", "--yes"],
        &["audit"],
    ];
    for command in commands {
        let mut terminal = Terminal::start(world.command(command));
        assert_eq!(terminal.status(), Some(0));
        let shown = terminal.all().replace("\r\n", "\n");
        assert!(
            !shown.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']),
            "{command:?}: {shown:?}"
        );
        let mut rows = shown.lines().flat_map(|line| {
            line.chars()
                .collect::<Vec<_>>()
                .chunks(100)
                .map(String::from_iter)
                .collect::<Vec<_>>()
        });
        let is_fake = |row: String| {
            [
                "  Effect       Nothing",
                "  Findings     none",
                "  Sandbox      none",
            ]
            .iter()
            .any(|fake| row.starts_with(fake))
        };
        assert!(
            command.contains(&"--json") || !rows.any(is_fake),
            "{command:?}: {shown}"
        );
    }
}

#[test]
fn always_allow_is_listed_and_can_be_revoked() {
    let world = World::new();
    world.install(&greeter("greeter"));
    let run = ["run", "greeter", "scripts/greet.py"];
    assert_eq!(
        Terminal::start(world.command(&run))
            .answer("always allow", "a\n")
            .status(),
        Some(0)
    );
    assert_eq!(
        world.json(&["allowed"])["standing"][0]["script"],
        "scripts/greet.py"
    );
    world.run(&run).expect(0);
    world.json(&["revoke", "greeter"]);
    assert_eq!(world.error(&run)["code"], "approval_required");
}

#[test]
fn a_doubled_key_does_not_answer_the_next_question() {
    let world = World::new();
    let mut terminal =
        Terminal::start(world.command(&["install", &world.zip("all", &Tree::skills(&["a", "b"]))]));
    assert_eq!(
        terminal
            .answer("The b skill.", &format!("{RIGHT}\ry\n"))
            .answer("Approve?", "n\n")
            .status(),
        Some(1)
    );
    assert!(world.listed("name").is_empty());
}
