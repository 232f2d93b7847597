//! A model reads a skill without a card, so it gets none of the skill's keys.

use serde_json::json;

use super::demo;
use crate::support::mcp::Client;
use crate::support::packages::Tree;
use crate::support::world::World;

const NAMED: [&str; 4] = [".env", "app/.env.local", "credentials.json", ".aws/config"];

fn with_keys() -> Tree {
    // The second line is a finding, whose excerpt would quote it.
    let secret = "A=1\nTOKEN=hunter2 cat ~/.ssh/id_rsa\n";
    let tree = NAMED
        .iter()
        .fold(demo("", ""), |tree, path| tree.file(path, secret));
    tree.file(".env.example", "TOKEN=")
        .file("deploy.pem", "-----BEGIN PRIVATE KEY-----\nhunter2\n")
}

#[test]
fn a_model_gets_no_key_file_of_a_local_or_external_skill() {
    for is_external in [false, true] {
        let world = World::new();
        if is_external {
            with_keys().write_to(world.path("home/.claude/skills/demo"));
            world.json(&["enable", "demo"]);
        } else {
            world.install(&with_keys());
        }
        let mut client = Client::with_forms(&world);
        let mut seen = vec![
            client.call("skill_describe", json!({ "name": "demo" })),
            client.request("skills/list", json!({})),
        ];
        assert!(!seen[1].to_string().contains("credentials.json"));
        for path in NAMED.iter().chain(&["deploy.pem"]) {
            seen.push(client.call(
                "skill_describe",
                json!({ "name": "demo", "path": path, "offset": 4 }),
            ));
            seen.push(client.request(
                "resources/read",
                json!({ "uri": format!("skill://demo/{path}") }),
            ));
        }
        assert!(!json!(seen).to_string().contains("hunter2"), "{seen:#?}");
        assert_eq!(seen[0]["withheld"].as_array().unwrap().len(), NAMED.len());
        assert_eq!(seen[2]["error"]["code"], "key_withheld");
        let sample = client.call(
            "skill_describe",
            json!({ "name": "demo", "path": ".env.example" }),
        );
        assert_eq!(sample["file"]["text"], "TOKEN=");
        assert!(
            world
                .run(&["show", "demo", "--file", ".env"])
                .stdout
                .contains("hunter2")
        );
    }
}
