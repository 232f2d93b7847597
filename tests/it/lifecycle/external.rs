//! Where external skills are found.

use crate::support::packages::Tree;
use crate::support::world::World;

#[test]
fn a_folder_inside_another_is_searched_to_its_own_depth() {
    let world = World::new();
    Tree::skill("near").write_to(world.path("files/a/b/near"));
    Tree::skill("far").write_to(world.path("files/a/b/c/d/far"));
    world.json(&["external", "add", "../files"]);
    assert_eq!(world.listed("name"), ["near"]);
    world.json(&["external", "add", "../files/a/b"]);
    assert_eq!(world.listed("name"), ["far", "near"]);
}

#[test]
fn a_skill_that_links_lead_to_is_listed_once_by_its_real_path() {
    let world = World::new();
    let real = Tree::skill("pdf").write_to(world.path("files/pdf"));
    for agent in [".claude", ".agents"] {
        let links = Tree::new().link("skills/pdf", real.to_str().unwrap()).link("skills/loop", ".");
        links.write_to(world.path("home").join(agent));
    }
    assert_eq!(world.listed("path"), [real.to_str().unwrap()]);
}
