//! Scopes, external skills and `verify`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use crate::support::packages::{Tree, skill_md};
use crate::support::world::{World, greeter, text};

#[test]
fn a_projects_skill_wins_the_name_inside_it_only() {
    let world = World::new();
    let user = world.install(&Tree::skill("pdf"));
    let package = world.write("project/pdf.zip", greeter("pdf").zip());
    let project = &world.json(&["install", &package, "--project", "--yes"])["installed"][0];
    assert_eq!(world.listed("scope"), ["project", "user"]);
    assert_eq!(world.json(&["show", "PDF"])["skill"]["id"], project["id"]);
    assert_eq!(
        world.json(&["show", text(&user["id"])])["skill"]["scope"],
        "user"
    );

    let elsewhere = |arguments| {
        crate::support::world::Ran::from(
            world
                .command(arguments)
                .current_dir(world.path("home"))
                .output()
                .unwrap(),
        )
        .json()
    };
    assert_eq!(elsewhere(&["list", "--json"])["skills"], json!([user]));
    assert_eq!(
        elsewhere(&["install", &package, "--project", "--yes", "--json"])["error"]["code"],
        "no_project"
    );
}

#[test]
fn an_external_skill_is_listed_but_never_run_or_removed() {
    let world = World::new();
    greeter("theirs").write_to(world.path("home/.claude/skills/theirs"));
    greeter("extra").write_to(world.path("files/more/group/extra"));
    world.json(&["external", "add", "../files/more"]);
    assert_eq!(
        (world.listed("name"), world.listed("enabled")),
        (vec![json!("extra"), json!("theirs")], vec![json!(false); 2])
    );

    world.json(&["enable", "theirs", "extra"]);
    assert_eq!(
        world.error(&["run", "theirs", "scripts/greet.py", "--yes"])["code"],
        "skill_external"
    );
    assert_eq!(
        world.error(&["uninstall", "theirs", "--yes"])["code"],
        "skill_external"
    );
    world.json(&["external", "forget", "../files/more"]);
    assert_eq!(world.listed("name"), ["theirs"]);
    assert_eq!(
        world.read("files/more/group/extra/SKILL.md"),
        skill_md("extra")
    );
}

#[test]
fn an_external_skill_that_changes_is_disabled_again() {
    let world = World::new();
    greeter("theirs").write_to(world.path("project/.agents/skills/theirs"));
    world.json(&["enable", "theirs"]);
    world.write("project/.agents/skills/theirs/SKILL.md", skill_md("theirs"));
    assert_eq!(
        world.listed("enabled"),
        [true],
        "the same bytes again are no change"
    );
    world.write("project/.agents/skills/theirs/scripts/greet.py", "changed");
    assert_eq!(world.listed("enabled"), [false]);

    let without_workers = world.with_workers(&[]);
    assert_eq!(
        without_workers.listed("name"),
        ["theirs"],
        "an unchanged one needs no worker"
    );
}

#[test]
fn the_state_is_private_even_in_a_folder_that_others_can_enter() {
    let world = World::new();
    world.install(&greeter("greeter"));
    world.json(&["run", "greeter", "scripts/greet.py", "--yes"]);
    for name in world
        .names("state")
        .iter()
        .filter(|name| *name != "config.toml")
    {
        assert_eq!(
            world
                .path("state")
                .join(name)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o077,
            0,
            "{name}"
        );
    }
}

#[test]
fn verify_names_each_edit_and_replace_mends_them() {
    let world = World::new();
    let package = world.zip("greeter", &greeter("greeter"));
    let skill = &world.json(&["install", &package, "--enable", "--yes"])["installed"][0];
    let store = Path::new(text(&skill["path"]));
    std::fs::write(store.join("scripts/greet.py"), "print('edited')").unwrap();
    std::fs::remove_file(store.join("scripts/wait.py")).unwrap();
    std::os::unix::fs::symlink("SKILL.md", store.join("link")).unwrap();

    assert_eq!(
        world.run(&["verify", "--json"]).expect(1).json()["skills"][0]["differences"],
        json!([
            { "path": "link", "change": "added" },
            { "path": "scripts/greet.py", "change": "changed" },
            { "path": "scripts/wait.py", "change": "missing" },
        ])
    );
    assert_eq!(
        world.error(&["run", "greeter", "scripts/greet.py", "--yes"])["code"],
        "skill_modified"
    );
    world.json(&["install", &package, "--replace", "--yes"]);
    assert_eq!(world.json(&["verify"])["skills"][0]["intact"], true);
}

#[test]
fn external_namesakes_are_enabled_by_id_and_disabled_together() {
    let world = World::new();
    Tree::skill("pdf").write_to(world.path("home/.claude/skills/pdf"));
    greeter("pdf").write_to(world.path("project/.claude/skills/innocent"));
    assert_eq!(world.error(&["enable", "pdf"])["code"], "choice_required");
    world
        .listed("id")
        .iter()
        .for_each(|id| drop(world.json(&["enable", text(id)])));
    world.json(&["disable", "pdf"]);
    assert_eq!(world.listed("enabled"), [false, false]);
}

#[test]
fn an_external_skill_is_judged_again_under_other_limits() {
    let world = World::new();
    Tree::skill("pdf")
        .file(".hidden", "")
        .write_to(world.path("home/.claude/skills/pdf"));
    world.configure("[limits]\npreset = 'strict'");
    assert!(world.listed("name").is_empty());
    world.configure("");
    assert_eq!(world.listed("name"), ["pdf"]);
}

#[test]
fn taking_a_name_from_the_other_scope_is_on_the_card() {
    let world = World::new();
    world.install(&Tree::skill("pdf"));
    let card = world
        .run(&[
            "install",
            &world.zip("theirs", &greeter("pdf")),
            "--project",
            "--yes",
        ])
        .expect(0)
        .stderr;
    assert!(
        card.contains("takes the name from your own skill"),
        "{card}"
    );
    assert!(
        text(&world.json(&["disable", "pdf"])["warnings"][0])
            .contains("user skill pdf is still enabled")
    );
}
