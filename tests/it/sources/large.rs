//! Skills of a large repository come without its archive, and are the same skills that the archive holds.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{assert_installed, install, release, tide};
use crate::support::net::{GitHub, Response};
use crate::support::packages::{Tree, noise};
use crate::support::world::{World, each, text};

const ARCHIVE: &str = "https://codeload.github.com/acme/tools/zip/HEAD";

/// A world whose `acme/tools` holds `skills` and 3 MiB of something else.
fn large(skills: Tree) -> (World, GitHub) {
    let world = World::new();
    let github = GitHub::on(&world.net);
    github.push(
        "acme/tools",
        "main",
        &skills.file("assets/film.mp4", noise(3 << 20)),
    );
    (world, github)
}

fn archives(world: &World) -> usize {
    world
        .net
        .urls()
        .iter()
        .filter(|url| url.contains("codeload"))
        .count()
}

#[test]
fn every_way_to_name_one_skill_fetches_that_skill_alone() {
    for source in [
        &["acme/tools", "--skill", "tide"][..],
        &["acme/tools", "--skill", "skills/tide"],
        &["acme/tools/skills", "--skill", "Tide"],
        &["acme/tools@tide"],
        &["acme/tools@tide#main"],
        &["skills-sh/acme/tools/tide"],
        &["https://clawhub.ai/skills-sh/acme/tools/tide"],
    ] {
        let (world, _) = large(release("one"));
        install(&world, source);
        assert_installed(&world, &tide("one"));
        assert!(
            world
                .read("project/skillhost.lock")
                .contains("path = \"skills/tide\"")
        );
        world.json(&["outdated"]);
        let urls = world.net.urls();
        assert!(
            !urls
                .iter()
                .any(|url| url.contains("codeload") || url.contains("other")),
            "{source:?}: {urls:?}"
        );
    }
}

#[test]
fn a_name_comes_before_a_folder_as_in_the_archive() {
    let skills = Tree::new()
        .with("skills/tide", &Tree::skill("impostor"))
        .with("skills/sea", &tide("one"));
    let (world, github) = large(skills);
    for api_requests in [60, 0] {
        github.limit_api(api_requests);
        install(&world, &["acme/tools@tide"]);
        assert_installed(&world, &tide("one"));
        let error = world.error(&["inspect", "acme/tools@v2"]);
        assert!(
            error["code"] == "skill_not_found"
                && text(&error["message"]).contains("impostor")
                && text(&error["hint"]).contains("#REF"),
            "{error}"
        );
        assert_eq!(archives(&world) > 0, api_requests == 0);
    }
}

#[test]
fn attributes_that_change_a_skill_in_the_archive_call_for_the_archive() {
    for (attributes, expected) in [
        ("/docs export-ignore\n*.bat eol=crlf", 0),
        ("notes.md export-ignore", 1),
    ] {
        let (world, _) = large(release("one").file(".gitattributes", attributes));
        install(&world, &["acme/tools@tide"]);
        assert_eq!(archives(&world), expected, "{attributes}");
    }
}

#[test]
fn a_listing_that_is_cut_or_older_than_the_commit_loses_no_file() {
    let (world, github) = large(Tree::new().with("a/tide", &tide("one")).empty_files(9));
    github.limit_listings(3);
    install(&world, &["acme/tools@tide"]);
    assert_installed(&world, &tide("one"));

    let (world, _) = large(release("one"));
    let entry = serde_json::json!({ "path": "skills/tide/SKILL.md", "type": "blob" });
    let older = serde_json::json!({ "sha": "0".repeat(40), "tree": [entry] });
    world.net.serve(
        "https://api.github.com/repos/acme/tools/git/trees/HEAD",
        Response::json(&older),
    );
    install(&world, &["acme/tools@tide"]);
    assert_installed(&world, &tide("one"));
}

#[test]
fn all_skills_do_not_wait_for_an_archive_that_is_mostly_something_else() {
    let (world, _) = large(release("one"));
    world
        .net
        .serve(ARCHIVE, Response::ok(noise(3 << 20)).stall_after(2 << 20));
    let installed = world.json(&["install", "acme/tools", "--all", "--yes"])["installed"].clone();
    assert_eq!(each(&installed, "name"), ["other", "tide"]);
    assert_eq!(
        text(&installed[1]["digest"]),
        tide("one").digest().to_string()
    );

    let (world, _) = large(release("one"));
    world.net.handle("api.github.com", |_| Response::silence());
    world.configure("[limits]\ndownload_idle_seconds = 600\ntext_read_seconds = 600");
    assert_eq!(
        world.json(&["inspect", "acme/tools"])["total"],
        2,
        "nor does the archive wait for the API"
    );
}

#[test]
fn an_archive_that_gave_way_to_the_files_starts_again_if_they_will_not_do() {
    let attributes = release("one").file(".gitattributes", "notes.md export-ignore");
    let (needs_archive, _) = large(attributes);
    let (lacks_a_file, github) = large(release("one"));
    let commit = github.push(
        "acme/tools",
        "main",
        &release("one").file("assets/film.mp4", noise(3 << 20)),
    );
    lacks_a_file.net.serve(
        &format!("https://raw.githubusercontent.com/acme/tools/{commit}/skills/tide/SKILL.md"),
        Response::status(500, "Internal Server Error"),
    );
    for world in [needs_archive, lacks_a_file] {
        let archive = Tree::new().with("tools-main", &release("one")).stored_zip();
        let is_first = AtomicBool::new(true);
        world.net.handle("codeload.github.com", move |_| {
            match is_first.swap(false, Ordering::Relaxed) {
                true => Response::ok(noise(3 << 20)).stall_after(2 << 20),
                false => Response::ok(&archive),
            }
        });
        world.configure("[limits]\ndownload_idle_seconds = 600");
        let installed = world.json(&["install", "acme/tools", "--all", "--yes"]);
        assert_eq!(each(&installed["installed"], "name"), ["other", "tide"]);
        assert_eq!(archives(&world), 2);
    }
}

#[test]
fn links_and_namesakes_are_settled_as_in_the_archive() {
    let linked = Tree::skill("tide")
        .link("scripts", "../../src")
        .link("other.md", "../other/SKILL.md")
        .link("key", "/etc/hostname");
    let marketplace = r#"{ "plugins": [{ "source": "./", "skills": ["./sea/moon"] }] }"#;
    let skills = Tree::skills(&["other", "moon"])
        .with("skills/tide", &linked)
        .with("lib", &Tree::new().script("run.py", "print(1)"))
        .link("src", "lib")
        .with("sea/moon", &Tree::skill("moon").file("marked", ""))
        .with("a/star", &Tree::skill("star"))
        .with(".claude/skills/star", &Tree::skill("star"))
        .file(".claude-plugin/marketplace.json", marketplace);
    let (world, github) = large(skills);
    let [by_files, by_archive] = [60, 0].map(|api_requests| {
        github.limit_api(api_requests);
        let found = [
            "acme/tools/skills/tide",
            "acme/tools@tide",
            "acme/tools@moon",
            "acme/tools@star",
        ]
        .map(|source| {
            let skills = &world.json(&["inspect", source])["skills"];
            assert_eq!(each(skills, "digest").len(), 1, "{source}");
            (
                skills[0]["digest"].clone(),
                each(&skills[0]["files"], "path"),
            )
        });
        assert_eq!(archives(&world) > 0, api_requests == 0);
        found
    });
    assert_eq!(by_files, by_archive);
    assert_eq!(by_files[0].1, ["SKILL.md", "other.md", "scripts/run.py"]);
    assert_eq!(by_files[2].1, ["SKILL.md", "marked"]);
}

#[test]
fn every_way_to_name_a_skill_chooses_the_same_namesake() {
    let marketplace = r#"{ "plugins": [{ "source": "./plugins/sea" }] }"#;
    for (winner, loser) in [
        ("plugins/sea/skills/tide", "skills/tide"),
        ("plugins/sea/skills/tide-v2", "skills/tide"),
        ("skills/tide", "a/tide"),
        ("skills/sea", ".claude/skills/tide"),
        ("skills/tide", "skills/sea"),
    ] {
        let skills = Tree::skills(&["other"])
            .with(winner, &Tree::skill("tide").file("chosen", ""))
            .with(loser, &Tree::skill("tide"))
            .file(".claude-plugin/marketplace.json", marketplace);
        let (world, github) = large(skills);
        for api_requests in [60, 0] {
            github.limit_api(api_requests);
            for source in [
                &["acme/tools", "--skill", "tide"][..],
                &["acme/tools@tide"],
                &["skills-sh/acme/tools/tide"],
            ] {
                let skills = &world.json(&[&["inspect"], source].concat())["skills"];
                assert_eq!(
                    each(&skills[0]["files"], "path"),
                    ["SKILL.md", "chosen"],
                    "{source:?} with {api_requests} requests: {winner} before {loser}"
                );
            }
            assert_eq!(archives(&world) > 0, api_requests == 0);
        }
    }
}

#[test]
fn files_with_the_same_content_take_one_request() {
    let skill = Tree::skill("tide")
        .file("a.txt", "shared")
        .script("b/b.txt", "shared")
        .file("c.txt", "unique");
    let (world, _) = large(Tree::new().with("skills/tide", &skill));
    install(&world, &["acme/tools@tide"]);
    assert_installed(&world, &skill);
    let urls = world.net.urls();
    assert_eq!(
        urls.iter().filter(|url| url.ends_with(".txt")).count(),
        2,
        "{urls:?}"
    );
}
