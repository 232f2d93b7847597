//! What a search shows. The ranking has its tests in the search crate.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::*;
use crate::support::mcp::Client;
use crate::support::net::{Hub, Release};
use crate::support::packages::Tree;

#[test]
fn the_command_and_the_tool_give_the_same_entries() {
    let pdf = json!({ "name": "pdf", "description": "Fill PDF forms.", "source": "Anthropic", "category": "Documents",
        "installIdentifier": "anthropics/skills/skills/pdf", "author": "Anthropic", "tags": ["forms"], "installs": 9,
        "envVars": ["PDF_KEY"], "sourceUrl": "https://github.com/anthropics/skills" });
    let world = cached(&[
        tides(),
        row("lobehub/pdf-chat", "LobeHub", "Chat about PDFs."),
        pdf,
    ]);
    let entries =
        world.json(&["search", "find", "me", "something", "for", "PDFs"])["entries"].clone();
    let expected = json!({ "id": "anthropics/skills/skills/pdf", "name": "pdf", "description": "Fill PDF forms.",
        "source": "Anthropic", "category": "Documents", "installable": true, "unverified": false, "installed": false,
        "installs": 9, "author": "Anthropic", "tags": ["forms"], "env_vars": ["PDF_KEY"],
        "source_url": "https://github.com/anthropics/skills" });
    assert_eq!(entries[0], expected);
    assert_eq!(
        [&entries[1]["installable"], &entries[1]["unverified"]],
        [false, true]
    );
    let query = json!({ "query": "find me something for PDFs" });
    assert_eq!(
        Client::with_forms(&world).call("skill_registry_search", query)["entries"],
        entries
    );

    assert_eq!(
        ids(&world.json(&["search", "pdf", "--source", "lobehub"])),
        ["lobehub/pdf-chat"]
    );
    assert_eq!(
        ids(&world.json(&["browse", "--category", "DOCUMENTS"])),
        ["anthropics/skills/skills/pdf"]
    );
    let counts = json!([{ "name": "other", "count": 2 }, { "name": "Documents", "count": 1 }]);
    assert_eq!(world.json(&["sources"])["categories"], counts);
}

#[test]
fn a_filter_that_is_no_label_is_named() {
    let world = cached(&[tides()]);
    let warnings = |source| {
        world
            .json(&["search", "zebra", "--source", source])
            .get("warnings")
            .cloned()
    };
    assert_eq!(
        warnings("nope"),
        Some(json!([
            "No source is called `nope`. The largest are: ClawHub."
        ]))
    );
    assert_eq!(warnings("clawhub"), None);
}

#[test]
fn pages_cover_every_row_once_and_are_bounded() {
    let rows: Vec<_> = (0..130)
        .map(|number| row(&format!("clawhub/tides-{number}"), "ClawHub", ""))
        .collect();
    let world = cached(&rows);
    let mut client = Client::with_forms(&world);
    let mut page = |page| {
        client.call(
            "skill_registry_search",
            json!({ "query": "tides", "limit": 5000, "page": page }),
        )
    };
    let first = page(1);
    let second = page(2);
    let beyond = page(u64::MAX);
    assert_eq!(
        (
            ids(&first).len(),
            &first["next_page"],
            second.get("next_page")
        ),
        (100, &json!(2), None)
    );
    assert_eq!(
        [ids(&first), ids(&second)].concat(),
        ids(&world.json(&["search", "tides", "--limit", "500"]))
    );
    assert_eq!((ids(&beyond).len(), &beyond["total"]), (0, &json!(130)));
    assert_eq!(page(0)["error"]["code"], "invalid_argument");
}

#[test]
fn a_row_cannot_act_on_the_terminal() {
    let mut hostile = row(
        "clawhub/x; rm -r ~",
        "\u{1b}[2J",
        "tides\u{1b}]0;title\u{7}\nerror: \u{202e}",
    );
    (hostile["name"], hostile["category"]) = ("a\u{9b}b".into(), "\u{1b}c".into());
    let world = cached(&[hostile]);
    for command in [
        &["search", "tides"][..],
        &["sources"],
        &["--json", "browse"],
    ] {
        let shown = world.run(command).expect(0).stdout;
        assert!(
            !shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}'])
                && !shown.contains("\nerror"),
            "{shown}"
        );
    }
    assert!(
        world
            .run(&["browse"])
            .stdout
            .contains("skillhost install 'clawhub/x; rm -r ~'")
    );
}

#[test]
fn installed_follows_the_source_and_other_processes() {
    let world = cached(&[tides(), row("acme/tools/tides", "GitHub", "Another.")]);
    Hub::clawhub(&world.net).publish(Release::new(
        "mara",
        "tides",
        "1.0.0",
        &Tree::skill("tides"),
    ));
    let mut client = Client::with_forms(&world);
    let mut installed = || {
        each(
            &client.call("skill_registry_browse", json!({}))["entries"],
            "installed",
        )
    };
    assert_eq!(installed(), [false, false]);
    world.json(&["install", "clawhub/tides", "--as", "sea", "--yes"]);
    assert_eq!(installed(), [true, false]);

    // Only an answer from a registry that has been quiet for a while is remembered.
    let registry = File::open(world.path("state/registry.db")).unwrap();
    registry
        .set_modified(SystemTime::now() - Duration::from_secs(60))
        .unwrap();
    assert_eq!(installed(), [true, false]);
    world.json(&["uninstall", "sea", "--yes"]);
    assert_eq!(installed(), [false, false]);
}
