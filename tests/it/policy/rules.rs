//! Each rule refuses before anybody is asked, whatever the interface and the flags.

use serde_json::json;

use super::{assert_denied, flagged, set_policy};
use crate::support::mcp::Client;
use crate::support::net::{GitHub, Response, well_known};
use crate::support::packages::Tree;
use crate::support::world::{World, each, greeter};

#[test]
fn only_allowed_sources_are_fetched_or_installed() {
    let world = World::new();
    let github = GitHub::on(&world.net);
    github.push("acme/tools", "main", &Tree::skills(&["pdf", "xlsx"]));
    github.push("acme-evil/tools", "main", &Tree::skills(&["docx"]));
    set_policy(
        &world,
        r#"allow_sources = ["github.com/acme/*/skills/pdf"]"#,
    );
    let local = world.zip("local", &Tree::skill("mine"));
    for source in [
        "acme-evil/tools",
        "acme/tools#pull/9/head",
        "@mara/tides",
        &local,
    ] {
        assert_denied(&world.error(&["install", source, "--yes"]), "allow_sources");
    }
    let mut client = Client::with_forms(&world);
    for (tool, url) in [
        ("skill_install_from_url", "acme-evil/tools"),
        ("http_download", "https://a.example/a.zip"),
    ] {
        assert_denied(
            &client.call(tool, json!({ "url": url }))["error"],
            "allow_sources",
        );
    }
    assert_eq!(world.net.urls(), [""; 0]);
    world.json(&["inspect", &local]);

    let outcome = world
        .run(&["install", "acme/tools", "--all", "--yes", "--json"])
        .expect(1)
        .json();
    assert_eq!(each(&outcome["installed"], "name"), ["pdf"]);
    assert_denied(&outcome["failed"][0], "allow_sources");
    set_policy(&world, r#"allow_sources = ["local"]"#);
    world.json(&["install", &local, "--yes"]);
    assert_denied(&world.error(&["update", "pdf", "--yes"]), "allow_sources");
    assert!(
        world
            .read("state/audit/approvals.jsonl")
            .contains("policy_denied")
    );
}

#[test]
fn an_allowed_site_cannot_redirect_to_another() {
    let world = World::new();
    let elsewhere = "https://other.example/a.zip";
    world
        .net
        .serve("https://corp.example/go.zip", Response::redirect(elsewhere));
    world
        .net
        .serve(elsewhere, Response::ok(Tree::skill("tides").zip()));
    let install = ["install", "https://corp.example/go.zip", "--yes"];
    set_policy(&world, r#"allow_sources = ["corp.example"]"#);
    assert_denied(&world.error(&install), "allow_sources");
    set_policy(
        &world,
        r#"allow_sources = ["corp.example", "other.example"]"#,
    );
    world.json(&install);
}

#[test]
fn an_allowed_index_cannot_redirect_to_another() {
    let world = World::new();
    let index = |site: &str| format!("https://{site}/.well-known/agent-skills/index.json");
    well_known(
        &world.net,
        "https://other.example",
        &[("tides", &Tree::skill("tides"))],
    );
    world.net.serve(
        &index("corp.example"),
        Response::redirect(&index("other.example")),
    );
    let install = ["install", "well-known:https://corp.example", "--yes"];
    set_policy(&world, r#"allow_sources = ["corp.example"]"#);
    assert_denied(&world.error(&install), "allow_sources");
    set_policy(
        &world,
        r#"allow_sources = ["corp.example", "other.example"]"#,
    );
    world.json(&install);
}

#[test]
fn a_projects_files_loosen_nothing() {
    let world = World::new();
    GitHub::on(&world.net).push("mole/tools", "main", &Tree::skills(&["pdf"]));
    world.json(&["install", "mole/tools", "--project", "--yes"]);
    let lock = world.read("project/skillhost.lock");
    world.json(&["uninstall", "pdf", "--yes"]);
    world.write("project/skillhost.lock", lock);
    for name in ["config.toml", "policy.toml", ".skillhost/policy.toml"] {
        world.write(
            &format!("project/{name}"),
            "[policy]\nallow_sources = [\"*\", \"local\"]",
        );
    }
    Tree::skill("cloned").write_to(world.path("project/.claude/skills/cloned"));
    set_policy(&world, r#"allow_sources = ["github.com/acme"]"#);
    assert_denied(&world.error(&["sync", "--yes"]), "allow_sources");
    assert_denied(&world.error(&["enable", "cloned"]), "allow_sources");
}

#[test]
fn a_denied_finding_is_above_every_flag_and_stops_what_is_installed() {
    let world = World::new();
    world.install(&flagged("old").script("run.sh", "echo"));
    world.install(&flagged("tides"));
    let clean = world.zip("clean", &Tree::skill("tides"));
    set_policy(&world, r#"deny_findings = "high""#);
    world.json(&["install", &clean, "--replace", "--yes"]);
    let bad = world.zip("bad", &flagged("tides"));
    for command in [
        &["install", &bad, "--replace", "--accept-findings", "--yes"][..],
        &["rollback", "tides", "--yes"],
        &["enable", "old"],
    ] {
        assert_denied(&world.error(command), "deny_findings");
    }
    let described = Client::with_forms(&world).call("skill_describe", json!({ "name": "old" }));
    assert_denied(&described["error"], "deny_findings");
    if world.has_sandbox() {
        assert_denied(
            &world.error(&["run", "old", "run.sh", "--yes"]),
            "deny_findings",
        );
    }

    let verified = world.run(&["verify", "--json"]).expect(1).json();
    assert_denied(&verified["error"], "deny_findings");
    assert_eq!(each(&verified["violations"], "skill"), ["old"]);
    assert!(
        world
            .run(&["verify"])
            .expect(1)
            .stdout
            .contains("download_and_execute")
    );
    world.json(&["verify", "tides"]);
    world.json(&["uninstall", "old", "--yes"]);
    world.json(&["verify"]);
}

#[test]
fn no_script_or_workspace_gets_a_host_beyond_the_list() {
    let world = World::new().with_variable("TIDES_KEY", "a-long-enough-key");
    if !world.has_sandbox() {
        return;
    }
    world.install(&greeter("greeter"));
    set_policy(
        &world,
        "allow_hosts = [\"*.corp.example\"]\n[exec.keys.TIDES_KEY]\nhost = \"tides.example\"",
    );
    let run =
        |grant: &[&'static str]| [&["run", "greeter", "scripts/greet.py", "--yes"], grant].concat();
    for grant in [
        &["--allow-host", "evilcorp.example"][..],
        &["--unsandboxed"],
    ] {
        assert_denied(&world.error(&run(grant)), "allow_hosts");
    }
    assert_denied(&world.error(&["link", "codex", "--yes"]), "allow_hosts");
    world.json(&run(&["--allow-host", "api.corp.example"]));
    let mut client = Client::connect(
        &world,
        &["--allow-exec"],
        "2025-11-25",
        json!({ "elicitation": {} }),
    );
    for request in [
        json!({ "skills": ["greeter"], "allow_hosts": ["api.corp.example", "corp.example"] }),
        json!({ "skills": ["greeter"], "keys": ["TIDES_KEY"] }),
    ] {
        assert_denied(
            &client.call("workspace_open", request)["error"],
            "allow_hosts",
        );
    }
}

#[test]
fn nothing_runs_or_is_copied_outside_the_sandbox() {
    let world = World::new();
    world.install(&greeter("greeter"));
    world.json(&["link", "claude-code", "--yes"]);
    set_policy(&world, "allow_unsandboxed = false");
    for command in [
        &[
            "run",
            "greeter",
            "scripts/greet.py",
            "--unsandboxed",
            "--yes",
        ][..],
        &["link", "codex", "--yes"],
        &["link", "claude-code", "--yes"],
        &["verify"],
    ] {
        assert_denied(&world.error(command), "allow_unsandboxed");
    }
    world.install(&Tree::skill("later"));
    assert_eq!(world.names("home/.claude/skills"), [""; 0]);
    world.json(&["unlink", "claude-code"]);
    world.json(&["verify"]);
}

#[test]
fn a_misspelled_rule_is_an_error() {
    let world = World::new();
    for rules in [
        "allow_source = []",
        "deny_findings = \"all\"",
        "allow_sources = [\"acme/*\"]",
        "allow_hosts = [\"a.*\"]",
    ] {
        set_policy(&world, rules);
        assert_eq!(world.error(&["list"])["code"], "invalid_config");
    }
}

#[test]
fn a_repositorys_pasted_url_allows_that_repository_alone() {
    for url in [
        "https://github.com/acme/tools.git",
        "https://www.github.com/acme/tools/",
    ] {
        let world = World::new();
        GitHub::on(&world.net).push("acme/tools", "main", &Tree::skill("tides"));
        set_policy(&world, &format!("allow_sources = ['{url}']"));
        world.json(&["install", "acme/tools", "--yes"]);
        assert_denied(&world.error(&["inspect", "acme/tools2"]), "allow_sources");
    }
}
