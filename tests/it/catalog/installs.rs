//! From each kind of row, or its page, to a whole installed folder.

use serde_json::json;

use super::*;
use crate::support::mcp::Client;
use crate::support::net::{GitHub, Hub, Release, Server, well_known};
use crate::support::packages::Tree;
use crate::support::world::{Ran, greeter};

/// Publishes a skill in every registry. Gives each one's name, row and page.
fn publish_everywhere(world: &World) -> Vec<(&'static str, Value, String)> {
    let github = GitHub::on(&world.net);
    let clawhub = Hub::clawhub(&world.net);
    let under =
        |folder: &str, name: &str| Tree::new().with(&format!("{folder}/{name}"), &greeter(name));
    let tools = ["folder", "listed", "handed", "community"];
    let tools = tools.iter().fold(Tree::new(), |tree, name| {
        tree.with(&format!("skills/{name}"), &greeter(name))
    });
    let commit = github.push("acme/tools", "main", &tools);
    let hermes =
        under("skills/sea", "builtin").with("optional-skills/sea/optional", &greeter("optional"));
    github.push("NousResearch/hermes-agent", "main", &hermes);
    github.push(
        "browserbase/browse.sh",
        "main",
        &under("skills/example.com", "book"),
    );
    clawhub.publish(Release::new("mara", "claw", "1.0.0", &greeter("claw")));
    let on_github = Some(["acme/tools".into(), commit, "skills/handed".into()]);
    clawhub.publish(Release {
        on_github,
        ..Release::new("mara", "handed", "1", &Tree::new())
    });
    Hub::skillhub(&world.net).publish(Release::new("li", "hub", "1.0.0", &greeter("hub")));
    well_known(
        &world.net,
        "https://docs.example",
        &[("known", &greeter("known")), ("other", &greeter("other"))],
    );

    let tree = "https://github.com/acme/tools/tree/main";
    let hermes = "NousResearch/hermes-agent";
    let known = "https://docs.example/.well-known/agent-skills/known";
    let book =
        "https://github.com/browserbase/browse.sh/blob/main/skills/example.com/book/SKILL.md";
    let raw = "https://raw.githubusercontent.com/acme/tools/main/skills/community/SKILL.md";
    let kinds = [
        (
            "folder",
            "acme/tools/skills/folder".to_owned(),
            format!("{tree}/skills/folder"),
        ),
        (
            "builtin",
            format!("{hermes}/skills/sea/builtin"),
            format!("https://github.com/{hermes}/tree/main/skills/sea/builtin"),
        ),
        (
            "optional",
            "official/sea/optional".into(),
            format!("https://github.com/{hermes}/tree/main/optional-skills/sea/optional"),
        ),
        (
            "listed",
            "skills-sh/acme/tools/listed".into(),
            "https://skills.sh/acme/tools/listed".into(),
        ),
        ("book", "browse-sh/example.com/book".into(), book.into()),
        (
            "claw",
            "clawhub/claw".into(),
            "https://clawhub.ai/mara/skills/claw".into(),
        ),
        (
            "handed",
            "clawhub/handed".into(),
            "https://clawhub.ai/mara/skills/handed".into(),
        ),
        (
            "hub",
            "skillhub/hub".into(),
            "https://skillhub.cn/skills/hub".into(),
        ),
        ("known", format!("well-known:{known}"), known.into()),
    ];
    let listed = kinds.into_iter().map(|(name, id, page)| {
        let source_url = if name == "book" { book } else { "" };
        (name, json!({ "name": name, "source": "any", "installIdentifier": id, "sourceUrl": source_url }), page)
    });
    let community = json!({ "id": "community", "name": "community", "download_url": raw });
    let all: Vec<_> = listed
        .chain([("community", community, raw.into())])
        .collect();
    publish(
        world,
        &all.iter()
            .map(|(_, row, _)| row.clone())
            .collect::<Vec<_>>(),
    );
    world.json(&["refresh"]);
    all
}

#[track_caller]
fn assert_installed(world: &World, name: &str, outcome: &Value) {
    assert_eq!(
        outcome["installed"][0]["digest"],
        json!(greeter(name).digest()),
        "{name}: {outcome}"
    );
    let entries = world.json(&["browse"])["entries"]
        .as_array()
        .unwrap()
        .clone();
    let flagged: Vec<_> = entries
        .iter()
        .filter(|entry| entry["installed"] == true)
        .map(|entry| &entry["name"])
        .collect();
    assert_eq!(flagged, [name]);
    world.json(&["uninstall", name, "--yes"]);
}

#[test]
fn a_model_finds_and_installs_every_kind_of_row() {
    let world = serving(&[]);
    let kinds = publish_everywhere(&world);
    let mut client = Client::with_forms(&world);
    for (name, ..) in kinds {
        let id = ids(&client.call("skill_registry_search", json!({ "query": name })))[0].clone();
        let call = client.begin("skill_registry_install", json!({ "entry_id": id }));
        // A site is not among the hosts that need no download card.
        for title in ["Download from docs.example?", "Install"]
            .iter()
            .skip(usize::from(name != "known"))
        {
            let form = client.form();
            assert!(text(&form["params"]["message"]).contains(title), "{form}");
            client.accept(&form, json!({ "approve": true }));
        }
        assert_installed(&world, name, &client.result(call));
    }
    let archives = world
        .net
        .urls()
        .into_iter()
        .filter(|url| url.contains("hermes-agent") && url.contains("zip"));
    assert_eq!(archives.count(), 0);
}

#[test]
fn a_person_installs_by_id_or_by_page() {
    let world = serving(&[]);
    for (name, _, page) in publish_everywhere(&world) {
        for source in [&ids(&world.json(&["search", name]))[0], &page] {
            assert_installed(&world, name, &world.json(&["install", source, "--yes"]));
        }
    }
}

#[test]
fn an_id_that_needs_its_row_brings_the_catalog() {
    let url = "https://files.example/reef.zip";
    let world = serving(&[json!({ "id": "reef", "name": "reef", "download_url": url })]);
    world.net.serve(url, Response::ok(greeter("reef").zip()));
    assert_installed(
        &world,
        "reef",
        &world.json(&["install", "openhuman/reef", "--yes"]),
    );
    assert_eq!(
        world.error(&["install", "openhuman/gone", "--yes"])["code"],
        "catalog_row_needed"
    );

    let mut client = Client::with_forms(&world);
    let (card, declined) = client.answering(
        "skill_inspect_package",
        json!({ "entry_id": "openhuman/reef" }),
        json!({ "approve": false }),
    );
    assert!(
        card.contains("Download from files.example?")
            && declined["error"]["code"] == "approval_denied"
    );
}

#[test]
fn a_bare_name_sends_each_caller_to_its_own_search() {
    let world = cached(&[tides()]);
    let by_tool =
        Client::with_forms(&world).call("skill_registry_install", json!({ "entry_id": "tides" }));
    assert!(
        text(&by_tool["error"]["hint"]).contains("skill_registry_search"),
        "{by_tool}"
    );
    assert!(text(&world.error(&["install", "tides"])["hint"]).contains("skillhost search tides"));
}

#[test]
fn a_removed_catalog_leads_nowhere_while_its_successor_fails() {
    let url = "https://files.example/reef.zip";
    let world = cached(&[json!({ "id": "reef", "name": "reef", "download_url": url })]);
    world.net.serve(url, Response::ok(greeter("reef").zip()));
    world.configure("[catalog]\nurl = 'https://catalog.example/gone.json'\nopenhuman = false");
    for _before_and_after_the_failed_refresh in 0..2 {
        assert_eq!(
            world.error(&["install", "openhuman/reef", "--yes"])["code"],
            "catalog_row_needed"
        );
    }
}

#[test]
fn a_row_does_not_take_over_a_repositorys_name() {
    let url = "https://files.example/reef.zip";
    let mut listed = row("acme/reef", "GitHub", "");
    listed["download_url"] = url.into();
    let world = cached(&[listed]);
    GitHub::on(&world.net).push("acme/reef", "main", &Tree::skill("reef"));
    let error = world.error(&["install", "acme/reef", "--yes"]);
    assert!(
        error["code"] == "source_ambiguous" && text(&error["hint"]).contains(url),
        "{error}"
    );
    assert_eq!(
        world.json(&["install", "github:acme/reef", "--yes"])["installed"][0]["source"],
        "acme/reef"
    );
}

#[test]
fn a_shared_slug_is_ambiguous_unless_the_row_names_its_owner() {
    let mut owned = moons();
    owned["sourceUrl"] = "https://clawhub.ai/mole/skills/moons".into();
    let world = cached(&[tides(), owned]);
    let hub = Hub::clawhub(&world.net);
    for (owner, slug) in [
        ("mara", "tides"),
        ("mole", "tides"),
        ("mara", "moons"),
        ("mole", "moons"),
    ] {
        hub.publish(Release::new(owner, slug, "1.0.0", &Tree::skill(slug)));
    }
    let error = world.error(&["install", "clawhub/tides", "--yes"]);
    assert!(
        error["code"] == "source_ambiguous" && text(&error["hint"]).contains("@mole/tides"),
        "{error}"
    );
    assert_eq!(
        world.json(&["install", "clawhub/moons", "--yes"])["installed"][0]["source"],
        "clawhub/@mole/moons"
    );
}

#[test]
fn a_verdict_is_on_the_card_and_a_short_pause_is_waited_out() {
    let world = cached(&[tides()]);
    let hub = Hub::clawhub(&world.net);
    let moderation = json!({ "verdict": "suspicious", "summary": "reads keys" });
    hub.publish(Release {
        moderation,
        ..Release::new("mara", "tides", "1.0.0", &greeter("tides"))
    });
    hub.fail_next(1, Response::too_many_requests(0));
    let entry = json!({ "entry_id": "clawhub/tides" });
    let yes = json!({ "approve": true });
    let (card, outcome) =
        Client::with_forms(&world).answering("skill_registry_install", entry, yes);
    assert!(
        ["suspicious", "reads keys", "nverified"]
            .iter()
            .all(|word| card.contains(word)),
        "{card}"
    );
    assert_installed(&world, "tides", &outcome);
}

#[test]
fn a_registrys_fault_installs_nothing() {
    let world = cached(&[tides()]);
    let hubs = [
        ("clawhub/tides", Hub::clawhub(&world.net)),
        ("skillhub/tides", Hub::skillhub(&world.net)),
        ("skills-sh/acme/tools/tides", Hub::skills_sh(&world.net)),
    ];
    for (id, hub) in &hubs {
        hub.fail_next(1, Response::too_many_requests(600));
        assert_eq!(
            world.error(&["install", id, "--yes"])["code"],
            "rate_limited",
            "{id}"
        );
        hub.fail_next(1, Response::status(500, "oops"));
        assert_eq!(
            world.error(&["install", id, "--yes"])["code"],
            "http_status",
            "{id}"
        );
        hub.fail_next(1, Response::ok(""));
        assert!(
            text(&world.error(&["install", id, "--yes"])["message"]).contains("empty"),
            "{id}"
        );
    }
    let served = Some(greeter("tides").script("scripts/greet.py", "print('other')"));
    hubs[0].1.publish(Release {
        served,
        ..Release::new("mara", "tides", "1.0.0", &greeter("tides"))
    });
    assert_eq!(
        world.error(&["install", "clawhub/tides", "--yes"])["code"],
        "digest_mismatch"
    );
    well_known(
        &world.net,
        "https://docs.example",
        &[("tides", &greeter("tides"))],
    );
    let swapped = Response::ok(Tree::skill("tides").tar_gz());
    world.net.serve(
        "https://docs.example/.well-known/agent-skills/tides.tar.gz",
        swapped,
    );
    assert_eq!(
        world.error(&["install", "https://docs.example", "--yes"])["code"],
        "digest_mismatch"
    );
    assert!(world.listed("name").is_empty());
}

#[test]
fn a_row_with_no_skill_gives_its_page_and_an_alternative() {
    let mut prompt = row("lobehub/tide-chat", "LobeHub", "");
    prompt["sourceUrl"] = "https://lobehub.com/discover/tide-chat".into();
    let world = cached(&[prompt]);
    let by_tool = Client::with_forms(&world).call(
        "skill_registry_install",
        json!({ "entry_id": "lobehub/tide-chat" }),
    );
    for error in [
        &by_tool["error"],
        &world.error(&["install", "lobehub/tide-chat", "--yes"]),
    ] {
        assert_eq!(error["code"], "not_installable");
        assert!(
            text(&error["message"]).contains("discover/tide-chat")
                && text(&error["hint"]).contains("search")
        );
    }
    assert_eq!(world.net.urls(), [URL]);
}

#[test]
fn the_config_files_proxy_and_fake_ip_ranges_are_used() {
    let world = cached(&[tides()]);
    let proxy = Server::plain(|_| Response::status(403, ""));
    world.net.dns.point_at_loopback("clawhub.ai");
    let install = |settings: &str| {
        let mut command = world.command(&["install", "clawhub/tides", "--yes", "--json"]);
        let network = format!(
            "[network]\nproxy = 'http://{}'\n{settings}\n",
            proxy.address()
        );
        world.write(
            "state/config.toml",
            world
                .read("state/config.toml")
                .replace("[network]\n", &network),
        );
        Ran::from(command.output().unwrap()).json()["error"]["code"].clone()
    };
    assert_eq!(
        (install(""), proxy.requests().len()),
        ("address_refused".into(), 0)
    );
    assert_eq!(install("fake_ip_ranges = ['127.0.0.1/32']"), "proxy_failed");
    assert_eq!(proxy.requests()[0].method, "CONNECT");
}
