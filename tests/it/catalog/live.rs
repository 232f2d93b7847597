//! Searching the registries while there is no catalog.

use serde_json::json;

use super::*;
use crate::support::mcp::Client;
use crate::support::net::{Hub, Release};
use crate::support::packages::Tree;

fn registries(world: &World) -> [Hub; 3] {
    configure(world, "live_search = true");
    let hubs = [
        Hub::clawhub(&world.net),
        Hub::skills_sh(&world.net),
        Hub::skillhub(&world.net),
    ];
    for (hub, (owner, slug)) in hubs.iter().zip([
        ("mara", "tides-pro"),
        ("acme/tools", "tides"),
        ("li", "old-tides"),
    ]) {
        hub.publish(Release::new(owner, slug, "1.0.0", &Tree::skill(slug)));
    }
    hubs
}

/// A world whose first refresh is still running.
fn waiting() -> (World, File) {
    let world = serving(&[moons()]);
    world.write("state/locks/catalog", "");
    let running = settle(&world);
    (world, running)
}

#[test]
fn the_first_search_asks_the_registries_and_later_ones_the_catalog() {
    let world = serving(&[moons()]);
    registries(&world);
    let found = world.json(&["search", "tides"]);
    assert_eq!(
        (text(&found["freshness"]), &found["total"]),
        ("live", &json!(3))
    );
    assert_eq!(
        (&*ids(&found)[0], &found["entries"][0]["installs"]),
        ("skills-sh/acme/tools/tides", &json!(7))
    );

    let _idle = settle(&world);
    let asked = world.net.requests().len();
    assert_eq!(ids(&world.json(&["search", "tides"])), ["clawhub/moons"]);
    assert_eq!(
        ids(&world.json(&["search", "tides", "--source", "clawhub"])),
        ["clawhub/moons"]
    );
    assert_eq!(world.net.requests().len(), asked);
    assert_eq!(
        ids(&world.json(&["search", "tides", "--source", "SkillHub"])),
        ["skillhub/@li/old-tides"]
    );
}

#[test]
fn a_live_result_is_filtered_and_installs() {
    let (world, _running) = waiting();
    registries(&world);
    let mut client = Client::with_forms(&world);
    let query = json!({ "query": "tides", "source": "CLAWHUB" });
    let found = client.call("skill_registry_search", query.clone());
    assert_eq!(
        (ids(&found), &found["refreshing"]),
        (vec!["clawhub/@mara/tides-pro".into()], &json!(true))
    );
    assert!(
        world
            .net
            .requests()
            .iter()
            .all(|request| request.host == "clawhub.ai")
    );
    client.approving(
        "skill_registry_install",
        json!({ "entry_id": ids(&found)[0] }),
    );
    assert_eq!(
        client.call("skill_registry_search", query)["entries"][0]["installed"],
        true
    );
}

#[test]
fn a_registry_that_fails_is_named_and_the_others_answer() {
    let (world, _running) = waiting();
    let [clawhub, skills_sh, _] = registries(&world);
    clawhub.fail_next(1, Response::too_many_requests(60));
    skills_sh.fail_next(1, Response::ok(""));
    let found = world.json(&["search", "tides"]);
    assert_eq!(ids(&found), ["skillhub/@li/old-tides"]);
    assert!(
        text(&found["warnings"][0]).starts_with("ClawHub")
            && text(&found["warnings"][1]).starts_with("skills.sh")
    );
}

#[test]
fn if_no_registry_answers_the_search_waits_for_the_catalog() {
    let world = serving(&[moons()]);
    registries(&world)
        .iter()
        .for_each(|hub| hub.fail_next(1, Response::status(503, "")));
    assert_eq!(ids(&world.json(&["search", "tides"])), ["clawhub/moons"]);
}

#[test]
fn a_small_catalog_does_not_stand_in_for_the_main_one() {
    let world = serving(&[]);
    let own = "https://corp.example/skills.json";
    registries(&world);
    world.net.serve(URL, Response::status(500, ""));
    world.net.serve(
        own,
        Response::json(&json!([row("corp/skills/tides", "Corp", "Ours.")])),
    );
    configure(&world, &format!("live_search = true\nextra = ['{own}']"));
    world.error(&["refresh"]);
    let found = world.json(&["search", "tides"]);
    assert!(
        found["total"] == 4 && ids(&found).contains(&"corp/skills/tides".into()),
        "{found}"
    );
}
