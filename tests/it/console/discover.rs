//! Searching, previewing and installing.

use super::http::Console;
use super::{HOSTILE, URL};
use crate::catalog::{self, row};
use crate::support::net::{GitHub, Response};
use crate::support::packages::Tree;
use crate::support::world::{World, greeter};

#[test]
fn the_catalog_is_downloaded_when_asked_then_searched_and_filtered() {
    let world = World::new();
    let rows = [row("clawhub/tides", "ClawHub", "查询潮汐时间"), row("o/r/sly", "GitHub", HOSTILE)];
    world.net.serve(catalog::URL, Response::json(&serde_json::json!(rows)));
    catalog::configure(&world, "");
    let console = Console::start(&world);
    let page = console.get("discover");
    assert!(world.net.urls().is_empty());
    console.press(&page, "Download the catalog").shows(&["The catalog has 2 skills.", "ClawHub (1)"]).is_inert();
    console.get("discover?q=%E6%BD%AE%E6%B1%90&source=").shows(&["1 skill,", "clawhub/tides", "unverified"]);
    console.get("discover?q=tides&source=GitHub").shows(&["No skill matches"]);
}

#[test]
fn a_result_is_installed_after_its_card() {
    let world = catalog::cached(&[row("o/r/skills/greeter", "GitHub", "Greets.")]);
    GitHub::on(&world.net).push("o/r", "main", &Tree::new().with("skills/greeter", &greeter("greeter")));
    let console = Console::start(&world);
    let card = console.press(&console.get("discover"), "Install…");
    console.press(card.shows(&["Install greeter?"]), "Approve").shows(&["Installed greeter."]);
    assert_eq!(world.listed("enabled"), [false]);
}

#[test]
fn what_is_installed_is_what_was_previewed() {
    let world = World::new();
    world.install(&Tree::skill("greeter"));
    world.net.serve(URL, Response::ok(Tree::skills(&["other"]).with("skills/greeter", &greeter("greeter")).zip()));
    let console = Console::start(&world);
    let fetch = console.get("discover").form("Preview");
    console.submit(&fetch.clone().with("source", "http://files.example/a.zip")).shows(&["Discover", "https"]);
    let package = console.submit(&fetch.with("source", URL));
    let preview = console.follow(&console.follow(package.shows(&["2 skills in this package"]), "greeter"), "greet.py");
    preview.shows(&["print('hello'", "Nothing is installed yet"]);

    world.net.serve(URL, Response::not_found());
    console.press(&preview, "Install…").shows(&["name_taken"]);
    let card = console.submit(&preview.form("Install…").with("replace", "true"));
    console.press(card.shows(&["Replace greeter?"]), "Approve");
    assert_eq!(world.listed("digest"), [greeter("greeter").digest().to_string()]);

    let card = console.submit(&package.form("Install all…").with("project", "true"));
    console.follow(card.shows(&["Install 2 skills?"]), "Read the files").shows(&["# greeter"]);
    console.press(&card, "Approve").shows(&["Installed 2 skills."]);
    assert_eq!(world.listed("scope"), ["project", "user", "project"]);
}
