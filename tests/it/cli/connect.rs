//! `connect`.

use serde_json::{Value, json};

use crate::support::world::{Ran, World, text};

#[test]
fn connect_prints_each_clients_set_up() {
    let program = std::fs::canonicalize(env!("CARGO_BIN_EXE_skillhost")).unwrap();
    let world = World::new();
    for client in [
        "claude-code",
        "claude-desktop",
        "codex",
        "cursor",
        "vscode",
        "gemini-cli",
    ] {
        let set_up = world.json(&["connect", client]);
        assert!(
            text(&set_up["server"]["text"]).contains(program.to_str().unwrap())
                && !text(&set_up["server"]["text"]).contains("allow-exec")
        );
        assert_eq!(set_up["shell_rule"].is_null(), client == "claude-desktop");
        assert!(
            world
                .run(&["connect", client])
                .expect(0)
                .stdout
                .contains("--allow-exec")
        );
    }
}

#[test]
fn the_server_is_led_to_the_state_that_the_command_line_uses() {
    let world = World::new();
    let set_up = |client, variables: &[(&str, &str)]| {
        let mut command = world.command(&["connect", client, "--json"]);
        command
            .env_remove("SKILLHOST_HOME")
            .envs(variables.iter().copied());
        text(&Ran::from(command.output().unwrap()).json()["server"]["text"]).to_owned()
    };
    let env = |variables: &[_]| {
        serde_json::from_str::<Value>(&set_up("cursor", variables)).unwrap()["mcpServers"]["skillhost"]["env"].clone()
    };
    let own = ("SKILLHOST_HOME", "my state");
    let data = ("XDG_DATA_HOME", "/data");
    let state = world.path("project/my state").display().to_string();
    assert_eq!(env(&[]), Value::Null);
    assert_eq!(env(&[data]), json!({ "XDG_DATA_HOME": "/data" }));
    assert_eq!(env(&[own, data]), json!({ "SKILLHOST_HOME": state }));
    assert!(
        set_up("claude-code", &[own])
            .contains(&format!(" --env 'SKILLHOST_HOME={state}' --scope user "))
    );
    assert!(set_up("codex", &[own]).contains(&format!("\nenv.SKILLHOST_HOME = \"{state}\"\n")));
}
