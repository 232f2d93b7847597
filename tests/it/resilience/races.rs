//! Many hosts on one home, and many calls on one host.

use std::process::Stdio;

use serde_json::json;

use crate::support::mcp::Client;
use crate::support::packages::Tree;
use crate::support::world::{Ran, World, greeter, text};

fn install_at_once(world: &World, packages: &[String]) -> Vec<Ran> {
    let start = |package: &String| {
        world
            .command(&["install", package, "--yes", "--json"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let hosts: Vec<_> = packages.iter().map(start).collect();
    hosts
        .into_iter()
        .map(|host| host.wait_with_output().unwrap().into())
        .collect()
}

#[test]
fn sixteen_installs_into_a_new_home_lose_no_record() {
    let world = World::new();
    let names: Vec<_> = (10..26).map(|number| format!("skill-{number}")).collect();
    let packages: Vec<_> = names
        .iter()
        .map(|name| world.zip(name, &greeter(name)))
        .collect();
    install_at_once(&world, &packages)
        .into_iter()
        .for_each(|ran| drop(ran.expect(0)));
    assert_eq!(world.listed("name"), names);
    world.json(&["verify"]);
    assert_eq!(
        world.json(&["audit", "--verify", "--actor", "registry"])["records"],
        32
    );
}

#[test]
fn of_rivals_for_one_name_exactly_one_wins() {
    let world = World::new();
    let packages: Vec<_> = (0..8)
        .map(|rival| {
            world.zip(
                &format!("rival-{rival}"),
                &Tree::skill("pdf").file("who", rival.to_string()),
            )
        })
        .collect();
    let (won, lost): (Vec<_>, Vec<_>) = install_at_once(&world, &packages)
        .into_iter()
        .partition(|ran| ran.status == 0);
    assert_eq!(
        won.iter()
            .map(|ran| ran.json()["installed"][0]["digest"].clone())
            .collect::<Vec<_>>(),
        world.listed("digest")
    );
    assert_eq!((won.len(), world.names("state/store").len()), (1, 1));
    assert!(
        lost.iter().all(|ran| ["name_taken", "busy", "plan_changed"]
            .contains(&text(&ran.json()["error"]["code"]))),
        "{lost:#?}"
    );
}

#[test]
fn pipelined_calls_are_all_answered() {
    let world = World::new();
    world.install(&greeter("greeter"));
    let mut client = Client::with_forms(&world);
    let calls: Vec<_> = (0..500)
        .map(|_| client.begin("skill_list", json!({})))
        .collect();
    assert!(
        calls
            .into_iter()
            .all(|call| client.result(call)["total"] == 1)
    );
}
