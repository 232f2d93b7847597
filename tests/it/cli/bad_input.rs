//! Each kind of bad input gets its code, and leaves the registry as it was.

use crate::support::net::Response;
use crate::support::packages::Tree;
use crate::support::world::{World, greeter, text};

#[test]
fn bad_packages_and_servers_change_nothing() {
    let world = World::new();
    world.configure("[limits]\ndownload_idle_seconds = 1");
    world.install(&Tree::skill("pdf"));
    let before = (world.json(&["list"]), world.names("state/store"));
    let zip = greeter("pdf").zip();
    let cases = [
        (Response::ok(&zip[..zip.len() / 2]), "archive_corrupt"),
        (
            Response::ok(Tree::skill("pdf").file("bomb", vec![0; 8 << 20]).zip()),
            "compression_ratio",
        ),
        (
            Response::ok("<!DOCTYPE html><html><body>Sign in</body></html>"),
            "html_page",
        ),
        (
            Response::ok("---\nname: pdf\ndescription: [never closed\n"),
            "frontmatter_unclosed",
        ),
        (
            Response::ok(Tree::new().file("README.md", "x").zip()),
            "no_skills",
        ),
        (
            Response::status(404, "no route for token=hunter2"),
            "http_status",
        ),
        (
            Response::redirect("http://files.example/plain"),
            "url_refused",
        ),
        (Response::silence(), "fetch_timeout"),
    ];
    for (response, code) in cases {
        world.net.serve("https://files.example/pdf", response);
        let error = world.error(&[
            "install",
            "https://files.example/pdf?token=hunter2",
            "--replace",
            "--yes",
        ]);
        assert_eq!(error["code"], code, "{error}");
        assert!(!error.to_string().contains("hunter2"));
    }
    assert_eq!(
        world.error(&["install", "./missing.zip", "--yes"])["code"],
        "not_found"
    );
    assert_eq!((world.json(&["list"]), world.names("state/store")), before);
    world.json(&["verify"]);
}

#[test]
fn a_missing_worker_is_named() {
    let world = World::new().with_workers(&[]);
    let error = world.error(&["install", &world.zip("a", &Tree::skill("a")), "--yes"]);
    assert_eq!(error["code"], "worker_missing");
    assert!(text(&error["message"]).contains("skillhost-unpack-worker"));
    assert!(world.listed("name").is_empty(), "listing needs no worker");
}

#[test]
fn a_missing_interpreter_is_named_before_any_card() {
    let world = World::new();
    world.install(&greeter("greeter"));
    world.configure("[exec]\npython = '/nowhere/python3'");
    let ran = world
        .run(&["run", "greeter", "scripts/greet.py", "--json"])
        .expect(125);
    assert_eq!(
        (text(&ran.json()["error"]["code"]), ran.stderr.as_str()),
        ("interpreter_missing", "")
    );
}

#[test]
fn a_config_file_is_read_as_saved_or_refused_with_its_line() {
    let world = World::new();
    let package = world.zip("two", &Tree::skill("two").file("second.md", ""));
    world.configure("\u{feff}[limits]\r\nskill_files = 1\r\n");
    assert_eq!(
        world.error(&["install", &package, "--yes"])["code"],
        "too_many_files"
    );
    for (config, named) in [
        ("\n[exec]\nsandbox = 'none'", "line 3"),
        ("[netwrk]", "netwrk"),
        ("[exec]\nsecrets\u{a0}= []", r"\u{a0}"),
        ("[limits]\nskill_file = 1", "skill_file"),
    ] {
        world.configure(config);
        let error = world.error(&["list"]);
        assert!(
            error["code"] == "invalid_config" && text(&error["message"]).contains(named),
            "{error}"
        );
    }
}

#[test]
fn a_usage_error_has_status_two_and_is_json_on_request() {
    let world = World::new();
    assert_eq!(
        world.run(&["install", "--json"]).expect(2).json()["error"]["code"],
        "invalid_argument"
    );
    assert_eq!(
        world
            .run(&["approve", "approval_0123456789abcdef", "--yes"])
            .expect(2)
            .stdout,
        ""
    );
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let world = World::new();
    let package = world.zip("b", &Tree::skill("b"));
    world.install(&Tree::skill("a"));
    for file in ["state/approvals.db", "state/registry.db"] {
        rusqlite::Connection::open(world.path(file))
            .unwrap()
            .pragma_update(None, "user_version", 99)
            .unwrap();
        let before = std::fs::read(world.path(file)).unwrap();
        assert_eq!(
            world.error(&["install", &package, "--yes"])["code"],
            "format_too_new"
        );
        assert_eq!(std::fs::read(world.path(file)).unwrap(), before);
    }
    world.write("state/audit/unpack.head", r#"{"v":99}"#);
    assert_eq!(
        world.error(&["inspect", &package])["code"],
        "format_too_new"
    );
    assert_eq!(world.error(&["audit"])["code"], "format_too_new");
}
