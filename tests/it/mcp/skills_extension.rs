//! Installed skills under the MCP Skills extension.

use serde_json::json;
use skillhost_shared::Digest;

use crate::support::mcp::{Client, STATELESS};
use crate::support::packages::{Tree, skill_md};
use crate::support::world::{World, each, text};

#[test]
fn enabled_skills_are_served_with_their_digests() {
    let world = World::new();
    world.install(
        &Tree::skill("pdf")
            .file("my notes#1.md", "notes")
            .file("logo.png", b"\xff\0"),
    );
    world.install(&Tree::new().file(
        "SKILL.md",
        "---\nname: odd\ndescription: Use when: odd\n---\n",
    ));
    world.install(&Tree::skill("off"));
    world.json(&["disable", "off"]);
    let mut client = Client::connect(&world, &[], STATELESS, json!({}));
    let capabilities = &client.request("server/discover", json!({}))["result"]["capabilities"];
    assert!(
        capabilities["extensions"]["io.modelcontextprotocol/skills"].is_object()
            && capabilities["resources"].is_object()
    );

    let listed = client.request("skills/list", json!({}))["result"].clone();
    assert_eq!(
        (each(&listed["skills"], "uri"), &listed["cacheScope"]),
        (vec![json!("skill://pdf/SKILL.md")], &json!("private"))
    );
    let skill =
        client.request("skills/get", json!({ "uri": "skill://pdf/SKILL.md" }))["result"]["skill"]
            .clone();
    assert_eq!(
        (&skill, &skill["frontmatter"]),
        (
            &listed["skills"][0],
            &json!({ "name": "pdf", "description": "The pdf skill." })
        )
    );
    assert_eq!(
        skill["resources"][0]["digest"],
        format!("sha256:{}", Digest::of(skill_md("pdf")))
    );

    let mut read = |uri: &str| client.request("resources/read", json!({ "uri": uri }));
    assert_eq!(
        read(text(&skill["resources"][1]["uri"]))["result"]["contents"][0]["blob"],
        "/wA="
    );
    assert_eq!(
        read(text(&skill["resources"][2]["uri"]))["result"]["contents"][0]["text"],
        "notes"
    );
    for uri in [
        "skill://off/SKILL.md",
        "skill://none/SKILL.md",
        "skill://pdf/../../registry.db",
        "file:///etc/hostname",
    ] {
        assert_eq!(read(uri)["error"]["code"], -32602, "{uri}");
    }
}
