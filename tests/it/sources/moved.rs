//! A skill that has moved to another folder of its repository.

use super::{assert_installed, install, release, tide};
use crate::support::net::GitHub;
use crate::support::packages::Tree;
use crate::support::world::World;

fn moved(notes: &str) -> Tree {
    Tree::skills(&["other"]).with("sea/tables", &tide(notes))
}

#[test]
fn an_update_finds_it_by_name_and_records_its_new_folder() {
    for (source, locator) in [
        (&["acme/tools/skills/tide"][..], "acme/tools/sea/tables"),
        (
            &["acme/tools/skills/tide/SKILL.md", "--as", "mine"],
            "acme/tools/sea/tables/SKILL.md",
        ),
        (
            &["acme/tools/skills", "--skill", "tide"],
            "acme/tools/sea/tables",
        ),
        (&["acme/tools@tide"], "acme/tools"),
    ] {
        for (notes, api_requests) in [("one", 60), ("two", 0)] {
            let world = World::new();
            let github = GitHub::on(&world.net);
            github.push("acme/tools", "main", &release("one"));
            install(&world, &[source, &["--enable"]].concat());
            github.push("acme/tools", "main", &moved(notes));
            github.limit_api(api_requests);
            assert_eq!(world.json(&["outdated"])["skills"][0]["status"], "outdated");
            let card = world.run(&["update", "--yes"]).expect(0).stderr;
            assert!(
                card.contains("moved from skills/tide to sea/tables"),
                "{card}"
            );
            assert_eq!(world.listed("enabled"), [true]);
            assert_eq!(world.json(&["outdated"])["skills"][0]["status"], "current");
            let lock = world.read("project/skillhost.lock");
            assert!(
                lock.contains(&format!("source = \"{locator}\""))
                    && lock.contains("path = \"sea/tables\""),
                "{lock}"
            );
            std::fs::remove_dir_all(world.path("state")).unwrap();
            world.json(&["sync", "--yes"]);
            assert_installed(&world, &tide(notes));
        }
    }
}

#[test]
fn of_skills_that_share_a_download_one_moves_and_one_is_gone() {
    let world = World::new();
    let github = GitHub::on(&world.net);
    github.push(
        "acme/tools",
        "main",
        &release("one").with("skills/old", &Tree::skill("old")),
    );
    for name in ["tide", "other", "old"] {
        install(&world, &[&format!("acme/tools/skills/{name}")]);
    }
    github.push(
        "acme/tools",
        "main",
        &moved("two").with("docs/old", &Tree::skill("stranger")),
    );
    let outcome = world.run(&["update", "--yes", "--json"]).expect(1).json();
    for (list, name) in [
        ("installed", "tide"),
        ("unchanged", "other"),
        ("failed", "old"),
    ] {
        assert_eq!(
            crate::support::world::each(&outcome[list], "name"),
            [name],
            "{outcome}"
        );
    }
    assert!(
        world
            .read("project/skillhost.lock")
            .contains("source = \"acme/tools/sea/tables\"")
    );
}

#[test]
fn an_update_does_not_guess_among_the_namesakes_of_a_moved_skill() {
    for (notes, status) in [("two", 0), ("six", 1), ("seven", 1)] {
        let world = World::new();
        let github = GitHub::on(&world.net);
        github.push("acme/tools", "main", &release("one"));
        install(&world, &["acme/tools@tide"]);
        let copies = Tree::new()
            .with("a/tide", &tide("two"))
            .with("b/tide", &tide(notes));
        github.push("acme/tools", "main", &copies);
        let outcome = world.run(&["update", "--yes", "--json"]).expect(status);
        assert_eq!(outcome.stdout.contains("skill_ambiguous"), status == 1);
        assert_installed(&world, &tide(if status == 0 { "two" } else { "one" }));
    }
}
