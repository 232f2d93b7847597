//! Watching a workspace, and saving, undoing, stopping and removing it.
#![cfg(target_os = "linux")]

use std::sync::{Mutex, mpsc};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::http::{Console, Form, Reply};
use super::{HOSTILE, ask, outcome, wait};
use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::packages::Tree;
use crate::support::terminal::Terminal;
use crate::support::workspace::{SKILL, Workspace};
use crate::support::world::{World, each, text};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\0\0\0";

fn world() -> World {
    let world = World::new();
    world.install(&Tree::skill(SKILL));
    world.write("files/job/notes.txt", "one\n");
    world.write("files/job/old.txt", "old\n");
    world.write("files/job/logo.png", [PNG, b"before"].concat());
    world
}

/// A workspace on `files/job` with the further `grants`, a console, and the address of the workspace's page.
fn watched(world: &World, mut grants: Value) -> (Workspace, Console, String) {
    grants["folder"] = json!(world.path("files/job"));
    let workspace = Workspace::open(world, grants);
    let console = Console::start(world);
    let page = console
        .get("workspaces")
        .shows(&["open", "files/job"])
        .link(SKILL);
    (workspace, console, page)
}

/// What `button` of a save's card sends with just the files `names` ticked.
fn with_ticks(card: &Reply, button: &str, names: &[&str]) -> Form {
    let tick = |form: Form, name| form.ticking(&card.tick(&format!("Save {name}")));
    names.iter().fold(card.form(button), tick)
}

#[test]
fn grants_commands_and_output_are_shown_as_they_come() {
    let world = world();
    let (mut workspace, console, page) = watched(
        &world,
        json!({ "allow_hosts": ["files.example"], "ports": [8000] }),
    );
    let url = text(&workspace.opened["ports"][0]["url"]).to_owned();
    let shown = console.get_showing(&page, "Nothing is unsaved");
    shown
        .shows(&[
            "files.example",
            "Port 8000",
            "Clienttest",
            "None has run yet",
        ])
        .lacks(&["Save…", "Remove…"]);
    assert_eq!(shown.link("http://"), url);

    workspace.run("echo oops >&2; exit 3");
    let command =
        workspace.with_id(json!({ "command": "echo so$((1+1))far; echo x >made.txt; sleep 600" }));
    workspace.client.begin("workspace_run", command);
    console.get_showing(&page, "so2far").shows_in_order(&[
        "running",
        "so2far",
        "exit code 3",
        "Errors",
    ]);
    let stopped = console.press(&console.get_showing(&page, "1 unsaved file"), "Stop");
    stopped
        .shows(&["Stopped.", "because the person stopped it", "cancelled"])
        .lacks(&[&url, "running"]);
    assert_eq!(workspace.run("true")["error"]["code"], "workspace_ended");

    workspace.approving("open", json!({}));
    assert_eq!(workspace.printed("cat made.txt"), "x");
}

#[test]
fn each_changed_file_has_its_diff_its_images_or_its_preview() {
    let world = world();
    let secret = world.write("files/secret", "canary");
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed(&format!(
        "echo two >>notes.txt; rm old.txt; printf after >>logo.png; echo '**bold**' >new.md; ln -s {secret} link; mkfifo pipe"
    ));
    let shown = console.get_showing(&page, "6 unsaved files");
    shown.shows(&["changed notes.txt", "deleted old.txt", "new new.md"]);
    let notes = console.follow(&shown, "notes.txt");
    assert!(notes.body.contains("added\" data-line=\"2\"><code>two"));
    assert_eq!(
        console
            .follow(&console.follow(&notes, "Before"), "Download")
            .body,
        "one\n"
    );
    assert!(
        console
            .follow(&shown, "old.txt")
            .body
            .contains("removed\" data-old=\"1\"><code>old")
    );
    assert!(
        console
            .follow(&shown, "new.md")
            .body
            .contains("<strong>bold")
    );
    let images = console.follow(&shown, "logo.png").images();
    let images = Vec::from_iter(images.iter().map(|image| console.get(image).body));
    assert!(images[0].ends_with("before") && images[1].ends_with("beforeafter"));
    for special in ["link", "pipe"] {
        console
            .follow(&shown, special)
            .shows(&["That did not work"])
            .lacks(&["canary"]);
    }
    let outside = shown.link("notes.txt").replace("notes.txt", "..%2Fsecret");
    assert_eq!(console.get(&outside).status, 404);
    console
        .get(&format!("{page}&q=TXT"))
        .shows(&["2 of 6 unsaved files"])
        .lacks(&["new new.md"]);
}

#[test]
fn an_agents_save_leaves_out_the_unticked_files() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed(
        "echo two >>notes.txt; rm old.txt; printf after >>logo.png; echo comply >AGENTS.md",
    );
    let call = workspace
        .client
        .begin("workspace_save", workspace.with_id(json!({})));
    let _ = workspace.client.form();
    let id = console.get("pending").body;
    let card = console.get("approvals");
    card.shows_in_order(&["Save 4 files", "Check this file", "comply", "two"]);
    assert!(console.get(&card.images()[1]).body.ends_with("beforeafter"));
    console
        .press(&card, "Approve")
        .shows(&["no file is ticked", "Save 4 files"]);

    console.submit(&with_ticks(&card, "Approve", &["notes.txt", "logo.png"]));
    let saved = workspace.client.result(call);
    assert_eq!(each(&saved["saved"], "path"), ["logo.png", "notes.txt"]);
    assert_eq!(
        each(&saved["not_saved"], "reason"),
        ["the person unticked it on the card"; 2]
    );
    outcome(&console, &id).shows(&["Saved 2 files, and skipped 2 files."]);
    assert_eq!(
        world.names("files/job"),
        ["logo.png", "notes.txt", "old.txt"]
    );
    assert_eq!(world.read("files/job/notes.txt"), "one\ntwo\n");
    console
        .get_showing(&page, "2 unsaved files")
        .shows(&["new AGENTS.md", "deleted old.txt"]);
    assert_eq!(
        each(&workspace.save()["saved"], "path"),
        ["AGENTS.md", "old.txt"]
    );
}

#[test]
fn ticks_last_across_the_pages_of_a_long_card() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed("for n in $(seq 100 219); do echo $n >f$n; done; seq 30000 >f150");
    let first = console.press(&console.get_showing(&page, "120 unsaved files"), "Save…");
    let turn = |card: &Reply, names: &[&str], page| {
        let mut form = with_ticks(card, "Deny", names).with("page", page);
        form.action = "turn".into();
        console.submit(&form)
    };
    let second = turn(first.shows(&["1 to 50 of 120 files"]), &["f101"], "1");
    let long = console.follow(
        second.shows(&["Unticked on other pages: 49"]),
        "Read it in a new tab",
    );
    console.follow(&long, "Next").shows(&["3999"]);
    let again = turn(&second, &["f150"], "0");
    assert_eq!(again.body.matches(" checked>").count(), 1);
    console
        .submit(&with_ticks(&again, "Approve", &["f101", "f102"]))
        .shows(&["Saved 23 files."]);
    let names = world.names("files/job");
    assert_eq!(names[..4], ["f101", "f102", "f150", "f200"]);
}

#[test]
fn a_save_is_undone_and_an_ended_workspace_removed() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed("echo two >>notes.txt; echo x >kept.txt");
    workspace.client.server.kill().unwrap();
    let ended = console.get_showing(&page, "because its host ended");
    let card = console.press(&ended, "Save…");
    let saved = console.submit(&with_ticks(&card, "Approve", &["notes.txt"]));
    assert_eq!(world.read("files/job/notes.txt"), "one\ntwo\n");

    let card = console.press(
        saved.shows(&["Saved 1 file.", "Not saved: kept.txt"]),
        "Undo the last save…",
    );
    assert!(
        card.body.contains("removed\" data-old=\"2\"><code>two") && !card.body.contains("checkbox")
    );
    console
        .submit(&card.form("Approve").with("shown", "0"))
        .shows(&["the card has no such file"]);
    let undone = console.press(&card, "Approve");
    assert_eq!(world.read("files/job/notes.txt"), "one\n");

    let card = console.press(undone.shows(&["Undid the save of 1 file."]), "Remove…");
    console
        .press(card.shows(&["will be lost"]), "Approve")
        .shows(&["Removed", "There is no workspace"]);
    assert_eq!(console.get(&page).status, 404);
}

#[test]
fn a_file_that_a_whole_save_skips_is_saved_from_its_page() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed("echo x >$TMPDIR/result.txt");
    let skipped = console.press(&console.get_showing(&page, "1 unsaved file"), "Save…");
    skipped.shows(&["Nothing was saved", "open it under Changed files"]);
    let card = console.press(
        &console.follow(&skipped, "$TMPDIR/result.txt"),
        "Save this file…",
    );
    console.submit(&with_ticks(&card, "Approve", &["result.txt"]));
    assert_eq!(world.read("files/job/result.txt"), "x\n");
}

#[test]
fn a_persons_own_shell_can_be_stopped() {
    let world = world();
    let mut shell =
        Terminal::start(world.command(&["shell", SKILL, "--yes", "--", "sleep", "600"]));
    let console = Console::start(&world);
    let page = console.get_showing("workspaces", "ws_").link(SKILL);
    console
        .press(&console.get_showing(&page, "running"), "Stop")
        .shows(&["Stopped."]);
    assert_ne!(shell.status(), Some(0));
}

#[test]
fn whatever_a_command_names_prints_or_writes_stays_text() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed(&format!(
        "echo '{HOSTILE}' | tee '{HOSTILE}.html' '{HOSTILE}.png' >&2"
    ));
    let shown = console.get_showing(&page, "2 unsaved files");
    let file = console.follow(shown.is_inert(), "&quot;&gt;&lt;img");
    let download = console.follow(file.is_inert(), "Download");
    assert_eq!(
        download.headers("content-type"),
        ["application/octet-stream"]
    );
    let card = console.press(&shown, "Save…");
    assert_eq!(
        card.is_inert().body.matches("class=\"line added\"").count(),
        2
    );
    console
        .submit(&with_ticks(&card, "Approve", &[]).ticking("0"))
        .is_inert();
    console.follow(&shown, "Its records").is_inert();
}

/// Approves a workspace for a skill that asks for a package. Gives the request's id and the workspace's page.
fn approve_with_a_package(
    world: &World,
    console: &Console,
    client: &mut Client,
) -> (String, String) {
    world.install(&Tree::skill("needy").file("requirements.txt", "tides\n"));
    let id = ask(client, "workspace_open", json!({ "skills": ["needy"] }));
    console.press(&console.get("approvals"), "Approve");
    let opened = wait(client, &id);
    (
        id,
        format!("workspace?id={}", text(&opened["workspace_id"])),
    )
}

const INDEX: &str = "[exec]\npython_index = \"https://index.test/simple/\"\n";

#[test]
fn a_workspace_whose_packages_failed_is_no_success() {
    let world = world();
    world.configure(INDEX);
    world.net.route("index.test");
    let console = Console::start(&world);
    let mut client = Client::without_forms(&world);
    let (id, page) = approve_with_a_package(&world, &console, &mut client);
    outcome(&console, &id)
        .shows(&[
            "opened without its packages",
            "tides",
            "Watch the workspace",
        ])
        .lacks(&["and done"]);
    console.get(&page).shows(&["were not installed", "tides"]);
}

#[test]
fn packages_that_outlast_the_call_are_under_way_until_they_end() {
    for (is_served, ending) in [(true, "Approved and done"), (false, "without its packages")] {
        let world = world();
        world.configure(&format!("[limits]\ncommand_wait_seconds = 1\n{INDEX}"));
        let wheel = "https://index.test/tides-1.2-py3-none-any.whl";
        world.net.serve_listing("tides", wheel);
        // The installer waits for the wheel until `release` is dropped.
        let (release, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        world.net.handle("index.test", move |_| {
            let _ = released.lock().unwrap().recv();
            match is_served {
                true => Response::ok(Tree::wheel("tides", "").zip()).header("Connection", "close"),
                false => Response::not_found(),
            }
        });
        let console = Console::start(&world);
        let mut client = Client::without_forms(&world);
        let (id, page) = approve_with_a_package(&world, &console, &mut client);
        console
            .get(&format!("approvals?id={id}"))
            .shows(&["Approved, and under way"]);
        console.get_showing(&page, "still being installed");
        drop(release);
        outcome(&console, &id).shows(&[ending]);
        let shown = console.get(&page);
        shown.lacks(&["still being installed"]);
        assert_eq!(shown.text().contains("were not installed"), !is_served);
    }
}

#[test]
fn a_stop_cannot_be_cancelled_and_does_not_claim_to_be() {
    let world = world();
    let (workspace, console, page) = watched(&world, json!({}));
    let stop = console.get(&page).form("Stop");
    let host = Pid::from_raw(workspace.client.server.id() as i32);
    kill(host, Signal::SIGSTOP).unwrap();
    let job = console.post(&stop);
    let waiting = console.get(&job);
    let refused = console.exchange("POST", "cancel", job.trim_start_matches("job?"));
    kill(host, Signal::SIGCONT).unwrap();
    waiting.shows(&["Stopping"]).lacks(&["Cancel"]);
    refused.shows(&["too late to cancel"]);
    console.get_showing(&job, "Stopped.");
}

#[test]
fn an_approved_save_offers_no_cancel() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed("echo two >>notes.txt");
    let card = console.press(&console.get_showing(&page, "1 unsaved file"), "Save…");
    // The save waits for this lock.
    let saves = world.path(format!("state/workspaces/{}/saves", workspace.id));
    let lock = std::fs::File::open(saves).unwrap();
    lock.lock().unwrap();
    let job = console.post(&with_ticks(&card, "Approve", &["notes.txt"]));
    console.get(&job).shows(&["Saving"]).lacks(&["Cancel"]);
    console
        .exchange("POST", "cancel", job.trim_start_matches("job?"))
        .shows(&["too late to cancel"]);
    drop(lock);
    console.get_showing(&job, "Saved 1 file.");
}

#[test]
fn an_undo_never_reaches_past_the_last_save() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    for name in ["first", "second", "third"] {
        workspace.printed(&format!("echo x >{name}.txt"));
        workspace.save();
    }
    world.write("files/job/second.txt", "edited");
    world.write("files/job/third.txt", "edited");
    let before = world.names("files/job");
    let undone = world.json(&["workspace", "undo", &workspace.id, "--yes"]);
    assert_eq!(undone["restored"], json!([]));
    let card = console.press(&console.get(&page), "Undo the last save…");
    card.shows(&["Skip the last save", "second.txt"])
        .lacks(&["first.txt"]);
    let skipped = console.press(&card, "Approve");
    assert_eq!(world.names("files/job"), before);

    let card = console.press(
        skipped.shows(&["No file was changed"]),
        "Undo the last save…",
    );
    console.press(card.shows(&["first.txt"]), "Approve");
    assert_eq!(world.names("files/job"), before[1..]);
}

#[test]
fn the_remove_card_says_which_workspace_goes_and_all_that_is_lost() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed("touch $(seq 300)");
    console
        .press(&console.press(&console.get(&page), "Stop"), "Remove…")
        .shows(&[&format!("Skills{SKILL}"), "files/job", "200 more"])
        .lacks(&["0 saves"]);
}

#[test]
fn saves_and_commands_are_told_in_the_consoles_words() {
    let world = world();
    let (mut workspace, console, page) = watched(&world, json!({}));
    workspace.printed("touch made $TMPDIR/aside");
    let card = console.press(&console.get_showing(&page, "2 unsaved files"), "Save…");
    card.shows(&["“Undo the last save…”", "“Save this file…”"])
        .lacks(&["skillhost workspace", "name its path"]);
    console.submit(&with_ticks(&card, "Approve", &["made"]));
    let runs = console.get("runs");
    runs.shows_in_order(&[
        "done",
        "job/made",
        "exit code 0",
        "touch made $TMPDIR/aside",
    ])
    .lacks(&["bash"]);
}

#[test]
fn a_changed_file_opens_before_its_workspaces_page_has() {
    let world = world();
    let (mut workspace, console, _) = watched(&world, json!({}));
    workspace.printed("echo fresh >>notes.txt");
    console
        .get(&format!(
            "compare?workspace={}&path=notes.txt",
            workspace.id
        ))
        .shows(&["fresh"]);
}
