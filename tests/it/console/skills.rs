//! Managing installed skills.

use super::URL;
use super::http::{Console, between};
use crate::support::net::{GitHub, Response};
use crate::support::packages::Tree;
use crate::support::world::{World, greeter, text};

#[test]
fn a_skill_is_updated_rolled_back_and_uninstalled_each_after_its_card() {
    let world = World::new();
    let [old, new] =
        ["old line\n", "new line\n"].map(|line| greeter("greeter").file("notes.txt", line));
    world.net.serve(URL, Response::ok(old.zip()));
    world.json(&["install", URL, "--enable", "--yes"]);
    let console = Console::start(&world);
    let page = console.follow(
        console.get("skills").shows(&["enabled", "user", URL]),
        "greeter",
    );
    console
        .press(&page, "Update…")
        .shows(&["Nothing is new for greeter."]);

    world.net.serve(URL, Response::ok(new.zip()));
    let card = console.press(&page, "Update…");
    assert!(
        card.shows(&["Update greeter?", "you, in this console"])
            .body
            .contains(r#"removed" data-old="1"><code>old line"#)
    );
    assert_eq!(world.listed("digest"), [old.digest().to_string()]);
    let page = console.press(&card, "Approve");
    assert_eq!(world.listed("digest"), [new.digest().to_string()]);

    let page = console.press(
        &console.press(page.shows(&["Updated greeter."]), "Roll back…"),
        "Approve",
    );
    assert_eq!(world.listed("digest"), [old.digest().to_string()]);
    console
        .press(&console.press(&page, "Uninstall…"), "Deny")
        .shows(&["Nothing was changed."]);
    console
        .press(&console.press(&page, "Uninstall…"), "Approve")
        .shows(&["Uninstalled greeter.", "No skill is installed"]);
}

#[test]
fn only_the_version_on_the_screen_is_enabled() {
    let world = World::new();
    world.install(&greeter("greeter"));
    let console = Console::start(&world);
    let page = console.press(&console.get("skills"), "Disable");
    world.json(&[
        "install",
        &world.zip("new", &greeter("greeter").file("x", "")),
        "--replace",
        "--yes",
    ]);
    let page = console.press(&page, "Enable");
    page.shows(&["plan_changed"]);
    assert_eq!(world.listed("enabled"), [false]);
    console
        .press(&page, "Enable")
        .shows(&["greeter is enabled."]);
    assert_eq!(world.listed("enabled"), [true]);
}

#[test]
fn a_skills_page_lists_the_packages_that_its_runs_get() {
    let world = World::new();
    world.configure("[exec]\npython_index = 'https://index.test/simple/'");
    world.net.serve_wheel("index.test", "tides", "");
    world.install(&greeter("greeter"));
    world.json(&["deps", "greeter", "--python", "tides", "--yes"]);
    let console = Console::start(&world);
    console
        .follow(&console.get("skills"), "greeter")
        .shows(&["tides 1.2"]);
}

#[test]
fn an_edited_file_is_not_shown_as_the_approved_one() {
    let world = World::new();
    let path = format!(
        "{}/SKILL.md",
        text(&world.install(&greeter("greeter"))["path"])
    );
    std::fs::remove_file(&path).unwrap();
    world.write(&path, "edited");
    let console = Console::start(&world);
    console
        .follow(&console.get("skills"), "greeter")
        .shows(&["skill_modified", "greet.py"]);
}

#[test]
fn an_external_folder_is_added_paged_filtered_and_forgotten() {
    let world = World::new();
    let names: Vec<_> = (0..51).map(|number| format!("skill-{number:02}")).collect();
    Tree::skills(&names.iter().map(String::as_str).collect::<Vec<_>>())
        .write_to(world.path("home/mine"));
    let console = Console::start(&world);
    let add = console.get("permissions").form("Add the folder");
    console
        .submit(&add.clone().with("path", "/no/such/folder"))
        .shows(&["not_found"]);
    let added = console.submit(&add.with("path", " ~/mine "));

    let listed = |page: &str| {
        between(&console.get(page).text(), "The skill-", " ")
            .map(String::from)
            .collect::<Vec<_>>()
    };
    assert_eq!(listed("skills").len(), 50);
    assert_eq!(listed(&console.get("skills").link("Next")), ["50"]);
    assert_eq!(listed("skills?q=SKILL-07+the&only=external"), ["07"]);
    console
        .get("skills?only=enabled")
        .shows(&["No skill matches"]);
    console.press(&added, "Forget");
    assert!(listed("skills").is_empty() && world.names("home/mine/skills").len() == 51);
}

#[test]
fn a_description_that_was_given_is_not_called_the_skills_own() {
    const OWN: &str = "In its own words";
    let world = World::new();
    let bare = |text: &str| {
        Response::ok(
            Tree::new()
                .file("SKILL.md", format!("---\nname: bare\n---\n{text}"))
                .zip(),
        )
    };
    world.net.serve(URL, bare("one"));
    world.json(&["install", URL, "--description", "Reads the tides.", "--yes"]);
    world.install(&greeter("greeter"));
    let console = Console::start(&world);
    console
        .follow(&console.get("skills"), "greeter")
        .shows(&[OWN]);
    let page = console.follow(&console.get("skills"), "bare");
    world.net.serve(URL, bare("two"));
    for page in [&page, &console.press(&page, "Update…")] {
        assert!(
            !page
                .shows(&["Reads the tides.", "has no description of its own"])
                .text()
                .contains(OWN)
        );
    }
}

#[test]
fn the_filter_puts_names_first_and_counts_its_matches() {
    let world = World::new();
    let manifest = "---\nname: about\ndescription: Mentions pdf.\n---\n";
    world.install(&Tree::new().file("SKILL.md", manifest));
    for name in ["a-pdf-tool", "other", "pdf"] {
        world.install(&Tree::skill(name));
    }
    let page = Console::start(&world).get("skills?q=pdf");
    page.shows_in_order(&[
        "3 of 4 skills",
        "The pdf ",
        "The a-pdf-tool ",
        "Mentions pdf",
    ]);
}

#[test]
fn several_skills_are_changed_at_once() {
    let world = World::new();
    world.json(&[
        "install",
        &world.zip("all", &Tree::skills(&["a", "b", "c"])),
        "--all",
        "--yes",
    ]);
    let console = Console::start(&world);
    let press = |button, names: [&str; 2]| {
        let page = console.get("skills");
        let ticks = names.map(|name| page.tick(&format!("Tick {name}")));
        console.submit(&page.form(button).ticking(&ticks[0]).ticking(&ticks[1]))
    };
    press("Enable ticked", ["a", "c"]).shows(&["2 skills are enabled."]);
    assert_eq!(world.listed("enabled"), [true, false, true]);
    press("Disable ticked", ["b", "c"]);
    assert_eq!(world.listed("enabled"), [true, false, false]);
    press("Update ticked…", ["a", "b"]).shows(&["Nothing is new for 2 skills."]);
    console
        .press(&console.get("skills"), "Update ticked…")
        .shows(&["no skill is ticked"]);
    console
        .press(&press("Uninstall ticked…", ["a", "b"]), "Approve")
        .shows(&["Uninstalled 2 skills."]);
    assert_eq!(world.listed("name"), ["c"]);
}

#[test]
fn an_outage_of_one_source_is_one_notice() {
    let world = World::new();
    let names = Vec::from_iter((0..12).map(|number| format!("s{number}")));
    world.net.serve(
        URL,
        Response::ok(Tree::skills(&Vec::from_iter(names.iter().map(String::as_str))).zip()),
    );
    world.json(&["install", URL, "--all", "--yes"]);
    world.net.serve(URL, Response::not_found());
    let console = Console::start(&world);
    let page = console.press(&console.get("skills"), "Check all for updates");
    page.shows(&["12 skills failed", "11 more", "s9: "]);
    assert_eq!(page.body.matches("<div class=\"notice bad\">").count(), 1);
}

#[test]
fn a_pinned_skills_notice_names_a_button_and_no_flag() {
    let world = World::new();
    let commit = GitHub::on(&world.net).push("o/r", "main", &greeter("greeter"));
    world.json(&[
        "install",
        &format!("https://github.com/o/r/tree/{commit}"),
        "--yes",
    ]);
    let console = Console::start(&world);
    console
        .press(&console.get("skills"), "Check all for updates")
        .shows(&["is pinned", "“Replace” ticked"]);
}

#[test]
fn a_form_that_is_too_large_gets_a_page() {
    let world = World::new();
    let reply = Console::start(&world).exchange("POST", "change", &"x".repeat((2 << 20) + 1));
    assert_eq!(reply.shows(&["too large", "tick fewer"]).status, 413);
}
