//! What a command tells a person to do next.

use crate::catalog::{self, row};
use crate::support::net::{GitHub, Hub, Response};
use crate::support::packages::Tree;
use crate::support::world::{World, greeter};

#[test]
fn search_offers_no_namesake_of_what_is_installed() {
    let world = catalog::cached(&[
        row("a/r/pdf", "GitHub", "PDF."),
        row("b/r/pdf", "GitHub", "PDF."),
    ]);
    let best = world.json(&["search", "pdf"])["entries"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        world
            .run(&["search", "pdf"])
            .stdout
            .contains(&format!("skillhost install {best}"))
    );
    GitHub::on(&world.net).push(
        best.trim_end_matches("/pdf"),
        "main",
        &Tree::new().with("pdf", &Tree::skill("pdf")),
    );
    world.json(&["install", &best, "--yes"]);
    assert!(
        !world
            .run(&["search", "pdf"])
            .stdout
            .contains("skillhost install")
    );
}

#[test]
fn an_empty_live_search_points_to_the_catalog() {
    let world = World::new();
    catalog::configure(&world, "live_search = true");
    world.net.serve(catalog::URL, Response::not_found());
    Hub::clawhub(&world.net);
    assert!(
        world
            .run(&["search", "tides"])
            .expect(0)
            .stdout
            .contains("skillhost refresh")
    );
}

#[test]
fn a_command_with_nothing_to_do_says_so() {
    let world = World::new();
    world.write("project/skillhost.lock", "version = 1\n");
    assert_eq!(
        world.run(&["update"]).expect(0).stdout,
        "No skill was updated.\n"
    );
    assert_eq!(
        world.run(&["sync"]).expect(0).stdout,
        "No skill was installed.\n"
    );
}

#[test]
fn outdated_leads_to_the_diff() {
    let world = World::new();
    world.json(&[
        "install",
        &world.zip("greeter", &greeter("greeter")),
        "--yes",
    ]);
    assert!(!world.run(&["outdated"]).stdout.contains("skillhost diff"));
    world.zip("greeter", &greeter("greeter").file("new", ""));
    assert!(world.run(&["outdated"]).stdout.contains("skillhost diff"));
}
