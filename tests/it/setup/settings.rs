//! What a setup writes into the agents' settings, and what its undo puts back.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::world::{Ran, World, each, text};

const ALL: [&str; 6] = [
    "claude-code",
    "claude-desktop",
    "codex",
    "cursor",
    "vscode",
    "gemini-cli",
];

/// Settings as people have them: with comments, tabs, a byte order mark, CRLF and another server's key.
const THEIRS: [(&str, &str); 6] = [
    (
        "home/.claude.json",
        "{\n  \"numStartups\": 3,\n  \"mcpServers\": {\n    \"other\": { \"env\": { \"KEY\": \"hunter2\" } }\n  }\n}",
    ),
    (
        "home/.claude/settings.json",
        "\u{feff}{\r\n\t\"permissions\": {\r\n\t\t\"deny\": [\r\n\t\t\t\"Read(.env)\"\r\n\t\t]\r\n\t}\r\n}\r\n",
    ),
    (
        "home/.codex/config.toml",
        "# mine\r\nmodel = \"m\" # mine too\r\n\r\n[mcp_servers.other]\r\ncommand = \"hunter2\"\r\n",
    ),
    (
        "home/.codex/rules/default.rules",
        "prefix_rule(pattern = [\"ls\"], decision = \"allow\")\n",
    ),
    (
        "home/.gemini/settings.json",
        "{\n  // mine\n  \"theme\": \"dark\" /* mine too */\n}\n",
    ),
    (
        "home/.cursor/mcp.json",
        "{\n  \"mcpServers\": {\n    \"skillhost\": {\n      \"command\": \"/old/skillhost\",\n      \"args\": [\"serve\", \"-v\"]\n    }\n  }\n}\n",
    ),
];

fn setup(world: &World, words: &[&str]) -> Value {
    world.json(&[&["setup", "--yes"], words].concat())
}

fn json_at(world: &World, path: &str) -> Value {
    serde_json::from_str(world.read(path).trim_start_matches('\u{feff}')).unwrap()
}

/// The name and digest of every file below `folder`.
fn files(world: &World, folder: &str) -> String {
    world.shell(
        folder,
        "find . -type f -not -path './.git/*' | sort | xargs -r -d '\\n' sha256sum",
    )
}

fn program() -> String {
    let program = fs::canonicalize(env!("CARGO_BIN_EXE_skillhost")).unwrap();
    program.display().to_string()
}

fn with_their_settings() -> World {
    let world = World::new();
    for (path, content) in THEIRS {
        world.write(path, content);
    }
    world
}

#[test]
fn the_installed_agents_get_the_server_and_the_rules_and_keep_their_own_settings() {
    let world = with_their_settings();
    world.configure("[exec.keys.TIDES_KEY]\nhost = \"api.tides.example\"\n");
    let before = files(&world, "home");
    assert_eq!(world.error(&["setup"])["code"], "approval_required");
    assert_eq!(files(&world, "home"), before);

    let ran = world.run(&["setup", "--yes", "--json"]).expect(0);
    assert_eq!(
        each(&ran.json()["agents"], "agent"),
        ["claude-code", "codex", "cursor", "gemini-cli"]
    );
    assert!(!ran.stderr.contains("hunter2") && !ran.stdout.contains("hunter2"));

    let claude = json_at(&world, "home/.claude.json");
    let server = json!({ "command": program(), "args": ["serve", "--allow-exec"], "env": { "SKILLHOST_HOME": world.path("state") } });
    assert_eq!(
        claude["mcpServers"],
        json!({ "other": { "env": { "KEY": "hunter2" } }, "skillhost": server })
    );
    assert_eq!(
        json_at(&world, "home/.claude/settings.json")["permissions"],
        json!({ "deny": ["Read(.env)", "Bash(skillhost:*)", format!("Bash({}:*)", program())], "allow": ["mcp__skillhost"] })
    );
    for (path, content) in &THEIRS[2..4] {
        assert!(
            world.read(path).starts_with(content),
            "{}",
            world.read(path)
        );
    }
    for (path, _) in &THEIRS[1..3] {
        assert!(!world.read(path).replace("\r\n", "").contains('\n'));
    }
    assert!(
        world
            .read("home/.codex/config.toml")
            .contains("\"TIDES_KEY\"")
    );
    let gemini = world.read("home/.gemini/settings.json");
    assert!(
        gemini.matches("mine").count() == 2 && gemini.contains("\"TIDES_KEY\": \"$TIDES_KEY\"")
    );
    let cursor = json_at(&world, "home/.cursor/mcp.json");
    assert_eq!(
        cursor["mcpServers"]["skillhost"]["args"],
        json!(["serve", "-v", "--allow-exec"])
    );
}

#[test]
fn a_second_setup_changes_nothing_and_an_undo_restores_every_byte() {
    let world = with_their_settings();
    world.install(&super::skill("tides", "Tides.", ""));
    let before = files(&world, "home");
    setup(&world, &ALL);
    let after = files(&world, "home");

    // Without --yes, since there is no card.
    assert_eq!(
        each(&world.json(&["setup"])["agents"], "changed"),
        [false; 6]
    );
    assert_eq!(files(&world, "home"), after);

    assert_eq!(
        each(&setup(&world, &["--undo"])["agents"], "changed"),
        [true; 6]
    );
    for (path, content) in THEIRS {
        assert_eq!(world.read(path), content);
    }
    assert_eq!(files(&world, "home"), before);
    assert_eq!(setup(&world, &["--undo"])["agents"], json!([]));
    assert_eq!(world.listed("name"), ["tides"]);
}

#[test]
fn an_undo_keeps_what_was_there_before_and_what_came_since() {
    let world = with_their_settings();
    world.write(
        "home/.claude/settings.json",
        r#"{"permissions": {"deny": ["Bash(skillhost:*)"]}}"#,
    );
    setup(&world, &[]);
    let edit = |path, old: &str, new: &str| world.write(path, world.read(path).replace(old, new));
    edit(
        "home/.claude/settings.json",
        "\"mcp__skillhost\"",
        "\"mcp__skillhost\", \"Bash(ls)\"",
    );
    edit(
        "home/.codex/config.toml",
        "tool_timeout_sec",
        "startup_timeout_sec = 5\r\ntool_timeout_sec",
    );
    edit("home/.cursor/mcp.json", &program(), "/their/skillhost");

    let undone = setup(&world, &["--undo", "claude", "codex", "cursor"]);
    assert_eq!(
        json_at(&world, "home/.claude/settings.json")["permissions"],
        json!({ "deny": ["Bash(skillhost:*)"], "allow": ["Bash(ls)"] })
    );
    assert!(!world.read("home/.codex/config.toml").contains("skillhost"));
    assert!(
        world
            .read("home/.cursor/mcp.json")
            .contains("/their/skillhost")
    );
    assert_eq!(undone["warnings"].as_array().unwrap().len(), 1);
    assert!(text(&undone["warnings"][0]).starts_with("mcpServers.skillhost.command in "));
    assert!(
        world
            .read("home/.gemini/settings.json")
            .contains("skillhost")
    );
}

#[test]
fn a_file_that_cannot_be_edited_is_named_and_nothing_is_written() {
    let cases: [(&str, &[u8], &str); 7] = [
        (
            "home/.gemini/settings.json",
            b"{\n\"key\": \"hunter2\"\n\"b\": 1 }",
            "line ",
        ),
        ("home/.gemini/settings.json", b"[]", "not a JSON object"),
        ("home/.gemini/settings.json", b"\xff\xfe{\0}\0", "UTF-8"),
        (
            "home/.gemini/settings.json",
            br#"{"mcpServers": []}"#,
            "mcpServers does not hold",
        ),
        (
            "home/.gemini/settings.json",
            br#"{"mcpServers": {}, "mcpServers": {}}"#,
            "more than once",
        ),
        ("home/.codex/config.toml", b"key = hunter2", "line 1"),
        (
            "home/.codex/config.toml",
            b"[mcp_servers.skillhost]\nurl = \"http://localhost/mcp\"",
            "with a URL",
        ),
    ];
    for (path, content, cause) in cases {
        let world = with_their_settings();
        let path = world.write(path, content);
        let before = files(&world, "home");
        let error = world.error(&["setup", "--yes"]);
        let message = text(&error["message"]);
        assert!(
            message.contains(&path) && message.contains(cause) && !message.contains("hunter2"),
            "{message}"
        );
        assert_eq!(files(&world, "home"), before);
    }
    assert_eq!(World::new().error(&["setup", "--yes"])["code"], "not_found");
}

#[test]
fn a_users_linked_file_stays_a_link_with_its_mode_and_a_projects_may_not_lead_out() {
    let world = World::new();
    let real = world.write("files/dotfiles/claude.json", "{}");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, world.path("project/.mcp.json")).unwrap();
    assert!(
        text(&world.error(&["setup", "claude", "--project", "--yes"])["message"])
            .contains("leads to")
    );
    assert_eq!(world.read(&real), "{}");

    symlink(&real, world.path("home/.claude.json")).unwrap();
    setup(&world, &["claude"]);
    assert!(world.path("home/.claude.json").is_symlink() && world.read(&real).contains("serve"));
    let mode = |path: &str| world.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [mode(&real), mode("home/.claude/settings.json")],
        [0o640, 0o600]
    );
}

#[test]
fn a_project_is_set_up_in_its_own_files_and_can_move() {
    let world = World::new();
    let in_project = ["--project", "claude", "codex", "cursor", "vscode", "gemini"];
    setup(&world, &in_project);
    // Gemini CLI reads no rule in a project.
    let in_home = files(&world, "home");
    assert!(in_home.lines().count() == 1 && in_home.contains(".gemini/policies/skillhost-"));
    assert_eq!(
        json_at(&world, "project/.mcp.json")["mcpServers"]["skillhost"]["command"],
        program()
    );
    assert_eq!(
        world.error(&["setup", "--project", "claude-desktop"])["code"],
        "invalid_argument"
    );

    fs::rename(world.path("project"), world.path("moved")).unwrap();
    let mut undo = world.command(&["setup", "--project", "--undo", "--yes"]);
    Ran::from(undo.current_dir(world.path("moved")).output().unwrap()).expect(0);
    assert_eq!(files(&world, "moved") + &files(&world, "home"), "");
}

#[test]
fn relocated_folders_are_used_even_by_a_process_without_the_variables() {
    let world = World::new();
    fs::create_dir_all(world.path("home/.claude/skills")).unwrap();
    let relocated = |words: &[&str]| {
        let mut command = world.command(words);
        for name in [
            "CLAUDE_CONFIG_DIR",
            "CODEX_HOME",
            "GEMINI_CLI_HOME",
            "HERMES_HOME",
            "XDG_CONFIG_HOME",
        ] {
            command.env(name, world.path("files").join(name));
        }
        Ran::from(command.output().unwrap()).expect(0);
    };
    relocated(&["setup", "claude", "codex", "gemini", "--yes"]);
    relocated(&["link", "hermes", "--yes"]);
    relocated(&["link", "goose", "--yes"]);
    world.install(&super::skill("tides", "Tides.", ""));
    for path in [
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CLAUDE_CONFIG_DIR/settings.json",
        "CLAUDE_CONFIG_DIR/skills/tides/SKILL.md",
        "CODEX_HOME/config.toml",
        "CODEX_HOME/rules/default.rules",
        "GEMINI_CLI_HOME/.gemini/settings.json",
        "GEMINI_CLI_HOME/.gemini/skills/tides/SKILL.md",
        "HERMES_HOME/skills/tides/scripts/main.sh",
        "XDG_CONFIG_HOME/goose/skills/tides/scripts/main.sh",
    ] {
        assert!(world.path("files").join(path).is_file(), "{path}");
    }
    assert!(
        files(&world, "home")
            .trim()
            .ends_with("  ./.agents/skills/tides/SKILL.md")
    );
    assert_eq!(files(&world, "home").lines().count(), 1);
    assert_eq!(
        each(
            &world.run(&["doctor", "--json"]).json()["agents"],
            "problem"
        ),
        [Value::Null, Value::Null, Value::Null]
    );
}

#[test]
fn doctor_finds_a_setup_that_was_changed_and_another_setup_fixes_it() {
    let world = with_their_settings();
    let problems = || {
        let codes = each(&world.run(&["doctor", "--json"]).json()["problems"], "code");
        codes
            .iter()
            .filter(|code| *code != "sandbox_unavailable")
            .count()
    };
    assert!(world.run(&["doctor"]).stdout.contains("not set up"));
    world.install(&super::skill("tides", "Tides.", ""));
    setup(&world, &[]);
    assert_eq!(problems(), 0);

    let faults: [&dyn Fn(); 3] = [
        &|| drop(world.write("home/.claude/settings.json", "{}")),
        &|| {
            drop(world.write(
                "home/.claude/skills/tides/SKILL.md",
                "---\nname: tides\n---\n",
            ))
        },
        &|| world.configure("[exec]\nsecrets = [\"NEW_KEY\"]\n"),
    ];
    for fault in faults {
        fault();
        assert!(problems() > 0);
        setup(&world, &[]);
        assert_eq!(problems(), 0);
    }
}

#[test]
fn the_environments_proxy_is_offered_without_showing_its_password() {
    let world = World::new();
    let run = |words: &[&str]| {
        let mut command = world.command(words);
        command
            .env("SKILLHOST_HOME", world.path("files/state"))
            .env("HTTPS_PROXY", "http://me:hunter2@proxy.example:3128");
        Ran::from(command.output().unwrap()).expect(0)
    };
    let theirs = "[catalog]\nrefresh_on_boot = false # mine\n";
    world.write("files/state/config.toml", theirs);
    let ran = run(&["setup", "codex", "--yes"]);
    assert!(
        ran.stderr.contains("proxy.example:3128") && !ran.stderr.contains("hunter2"),
        "{ran:?}"
    );
    assert!(
        world
            .read("files/state/config.toml")
            .contains("proxy = \"http://me:hunter2@proxy.example:3128\"")
    );
    assert!(
        !run(&["setup", "--undo", "--yes"])
            .stderr
            .contains("hunter2")
    );
    assert_eq!(world.read("files/state/config.toml"), theirs);
}

#[test]
fn a_program_in_a_runners_cache_is_copied_to_where_it_lasts() {
    let world = World::new();
    let cache = world.path("home/.npm/_npx/0a1b/bin");
    fs::create_dir_all(&cache).unwrap();
    world.shell(
        "files",
        &format!(
            "cp '{}'{{,-exec-broker,-fetch-worker,-unpack-worker}} '{}'",
            program(),
            cache.display()
        ),
    );
    let run = |program: &std::path::Path, words: &[&str]| {
        let usual = world.command(words);
        let mut command = std::process::Command::new(program);
        command.env_clear().envs(
            usual
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        Ran::from(
            command
                .args(words)
                .arg("--json")
                .current_dir(world.path("project"))
                .output()
                .unwrap(),
        )
    };
    let cached = cache.join("skillhost");
    run(&cached, &["setup", "claude", "--yes"]).expect(0);
    assert_eq!(
        run(&cached, &["setup"]).json()["agents"][0]["changed"],
        false
    );

    let lasting =
        json_at(&world, "home/.claude.json")["mcpServers"]["skillhost"]["command"].clone();
    assert_eq!(lasting, json!(world.path("state/bin/skillhost")));
    world.write("state/bin/skillhost-unpack-worker", "an older one");
    assert_eq!(
        run(&cached, &["doctor"]).json()["agents"][0]["problem"]["code"],
        "setup_outdated"
    );
    run(&cached, &["setup", "--yes"]).expect(0);

    fs::remove_dir_all(world.path("home/.npm")).unwrap();
    let package = world.zip("tides", &super::skill("tides", "Tides.", ""));
    run(text(&lasting).as_ref(), &["install", &package, "--yes"]).expect(0);
}

#[test]
fn a_server_that_the_settings_switch_off_is_switched_on_until_the_undo() {
    let world = World::new();
    let gemini = "home/.gemini/settings.json";
    let codex = "home/.codex/config.toml";
    let lists = || serde_json::from_str::<Value>(&world.read(gemini)).unwrap()["mcp"].clone();
    for (before, after) in [
        (
            json!({ "allowed": ["other"], "excluded": ["skillhost", "old"] }),
            json!({ "allowed": ["other", "skillhost"], "excluded": ["old"] }),
        ),
        (json!({ "allowed": [] }), json!({ "allowed": [] })),
    ] {
        world.write(gemini, json!({ "mcp": before }).to_string());
        world.write(codex, "[mcp_servers.skillhost]\nenabled = false\n");
        world.json(&["setup", "gemini-cli", "codex", "--yes"]);
        assert_eq!(lists(), after);
        assert!(world.read(codex).contains("enabled = true"));
        world.json(&["setup", "--undo", "--yes"]);
        assert_eq!(lists(), before);
        assert!(world.read(codex).contains("enabled = false"));
    }
}

#[test]
fn half_an_emoji_and_a_rule_without_its_list_are_kept() {
    let world = World::new();
    let history = r#""history": ["cut \ud83d", "\ude00\ud83d\ude00", "\\ud83d"]"#;
    world.write("home/.claude.json", format!("{{{history}}}"));
    let rules = r#"{"permissions": {"deny": "Read(.env)"}}"#;
    world.write("home/.claude/settings.json", rules);
    world.json(&["setup", "claude-code", "--yes"]);
    let written = world.read("home/.claude.json");
    assert!(written.contains(history) && written.contains("skillhost"));
    assert!(
        world
            .read("home/.claude/settings.json")
            .contains("Read(.env)")
    );
}

#[test]
fn a_long_history_is_kept_and_a_file_over_the_limit_is_refused() {
    let world = World::new();
    let history = format!("\"projects\": [{}0]", "{\"cost\": 1.50},".repeat(100_000));
    let settings = format!("{{\n  {history}\n}}");
    world.write("home/.claude.json", &settings);
    world.json(&["setup", "claude-code", "--yes"]);
    let written = world.read("home/.claude.json");
    assert!(written.contains(&history) && written.contains("skillhost"));
    world.json(&["setup", "--undo", "--yes"]);
    assert!(world.read("home/.claude.json") == settings);

    world.write("home/.claude.json", " ".repeat((64 << 20) + 1));
    let error = world.error(&["setup", "claude-code", "--yes"]);
    assert!(
        text(&error["message"]).contains("is over 64 MiB"),
        "{error}"
    );

    let nearly_full = format!(
        r#"{{"projects": {{"/p": "{}"}}}}"#,
        "x".repeat((64 << 20) - 30)
    );
    world.write("home/.claude.json", &nearly_full);
    let error = world.error(&["setup", "claude-code", "--yes"]);
    assert!(
        text(&error["message"]).contains("would be over 64 MiB"),
        "{error}"
    );
    assert!(text(&error["hint"]).contains("smaller"), "{error}");
    assert!(world.read("home/.claude.json") == nearly_full);
}
