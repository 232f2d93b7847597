//! What a run is given.

use serde_json::json;

use super::{assert_has, both_tiers, request, run, world};
use crate::support::mcp::Client;
use crate::support::world::{each, text};

const REPOSITORY: &str =
    "git init -q repo; cd repo; mkdir src; echo one > src/a; git add .; git commit -qm first";

#[test]
fn inputs_are_writable_copies_and_those_that_change_are_kept() {
    both_tiers(|world| {
        world.shell("project", "echo old > b.xlsx; ln -s b.xlsx alias; mkdir -p d/empty; cd d; touch same edited; ln -s same link");
        let source = "test -d input/d/empty; test -L input/d/link; cat input/alias; touch input/d/same; chmod g+w input/alias
            echo new > input/next; mv input/next input/b.xlsx; echo more >> input/d/edited; touch input/d/new";
        let options = [
            "--input", "b.xlsx", "--input", "alias", "--input", "d", "--out", "out", "--json",
        ];
        let ran = run(world, &options, source).expect(0).json();
        assert_eq!(ran["stdout"], "old\n");
        assert_eq!(
            each(&ran["outputs"], "path"),
            ["input/b.xlsx", "input/d/edited", "input/d/new"]
        );
        assert_eq!(world.read("project/out/input/b.xlsx"), "new\n");
        assert_eq!(world.read("project/b.xlsx"), "old\n");
    });
}

#[test]
fn a_git_project_comes_with_its_history_and_not_its_config() {
    both_tiers(|world| {
        world.shell("project", &format!("{REPOSITORY}; git config a.token canary; git worktree add -q ../tree; echo two >> src/a"));
        for (name, status) in [("repo", " M src/a\n"), ("tree", "")] {
            let source =
                "cd input/*; git log --format=%s; git status --short; ! grep -r canary .git";
            let ran = run(world, &["--input", name, "--json"], source)
                .expect(0)
                .json();
            assert_eq!(ran["stdout"], format!("first\n{status}"));
            assert_eq!(
                (&ran["inputs"][0]["left_out"], &ran["outputs"]),
                (&json!(0), &json!([]))
            );
        }
        let committed = run(
            world,
            &["--input", "repo"],
            "git -C input/repo commit -qam second",
        );
        assert_has(&committed.expect(1).stderr, &["Git history are not kept"]);
        assert_eq!(world.names("state/workspaces"), [""; 0]);
    });
}

#[test]
fn history_that_is_left_out_is_named_and_can_be_asked_for() {
    let world = world();
    let once_tracked = "echo KEY=1 > .env; git add .env; git commit -qm key; git rm -q --cached .env; git commit -qm gone";
    world.shell("project", &format!("{REPOSITORY}; {once_tracked}"));
    let source = "test ! -e input/*/.git";
    let whole = run(&world, &["--input", "repo"], source).expect(0);
    assert_has(
        &whole.stderr,
        &["left out: input/repo/.git (Git history holds .env"],
    );
    let part = run(&world, &["--input", "repo/src"], source).expect(0);
    assert_has(
        &part.stderr,
        &["left out: input/src/.git (Git history covers more"],
    );
    let asked = run(
        &world,
        &["--input", "repo", "--history"],
        "git -C input/repo log -1 --format=%s",
    );
    assert_eq!(asked.expect(0).stdout, "gone\n");
}

#[test]
fn keys_in_a_folder_are_left_out_and_named() {
    let world = world();
    world.shell(
        "project",
        "touch id_rsa credentials.json .hidden data; ln -s /etc/hosts link; echo '-----BEGIN PRIVATE KEY-----' > notes",
    );
    let mut client = Client::with_forms(&world);
    let (card, ran) = client.answering(
        "process_run_skill",
        request("ls -A input/project", &["."]),
        json!({ "approve": true }),
    );
    assert_eq!(ran["stdout"], "data\n");
    let left_out = [
        "credentials.json",
        "id_rsa",
        "notes",
        ".git",
        "link",
        ".hidden",
    ]
    .map(|name| format!("input/project/{name}"));
    assert_eq!(
        each(&ran["inputs"][0]["left_out_entries"], "path"),
        left_out
    );
    assert_has(&card, &left_out.each_ref().map(String::as_str));
    assert_eq!(
        run(&world, &["--input", "."], "ls -A input/project").stdout,
        "data\n"
    );
}

#[test]
fn a_model_can_name_less_than_a_person_and_nobody_a_home() {
    let world = world();
    world.shell(
        "home",
        "mkdir -p docs dotfiles/ssh; touch .env id_rsa docs/plain dotfiles/ssh/config
         ln -s docs/plain link; ln -s docs linked; ln -s dotfiles/ssh .ssh",
    );
    let mut client = Client::with_forms(&world);
    let closed = [
        "~/.env",
        "~/id_rsa",
        "~/link",
        "~/linked/plain",
        "~/docs/../docs",
        "~/dotfiles/ssh",
        "../state/config.toml",
    ];
    let state = world.path("state/config.toml");
    for path in closed
        .into_iter()
        .chain([state.to_str().unwrap(), "~", "/", "/proc/self/stat"])
    {
        let refused = client.call("process_run_skill", request("true", &[path]));
        assert_eq!(refused["error"]["code"], "input_refused", "{path}");
    }
    for path in closed {
        run(&world, &["--input", path], "ls -A input | grep .").expect(0);
    }
    assert_has(
        &run(&world, &["--input", "~"], "true").expect(125).stderr,
        &["is a home folder"],
    );
}

#[test]
fn what_cannot_be_an_input_is_refused_at_once() {
    let world = world();
    world.configure("[limits]\nrun_disk_bytes = 1000000");
    world.shell("project", "mkfifo fifo; mkdir a b; touch a/x b/x; truncate -s 600000 half other; truncate -s 1000001 over");
    for (first, second, code) in [
        ("a/x", "absent", "not_found"),
        ("a/x", "fifo", "input_refused"),
        ("a/x", "over", "input_refused"),
        ("a/x", "b/x", "input_refused"),
        ("half", "other", "input_refused"),
    ] {
        let refused = run(
            &world,
            &["--input", first, "--input", second, "--json"],
            "true",
        );
        assert_eq!(
            refused.expect(125).json()["error"]["code"],
            code,
            "{second}"
        );
    }
}

/// Rewrites `data/a` in place, with its size and its date.
const REWRITE: &str = "touch -r data/a date; echo evil > data/a; touch -r date data/a";

#[test]
fn a_run_gets_the_very_bytes_that_were_shown_or_is_refused() {
    let world = world();
    world.write("project/data/a", "good\n");
    let mut client = Client::with_forms(&world);
    let mut run_after = |change| {
        let id = client.begin("process_run_skill", request("cat input/data/*", &["data"]));
        let form = client.form();
        world.shell("project", change);
        client.accept(&form, json!({ "approve": true }));
        client.result(id)
    };
    assert_eq!(run_after("echo later > data/b")["stdout"], "good\n");
    assert_eq!(run_after(REWRITE)["error"]["code"], "input_changed");
}

#[test]
fn always_allow_covers_any_arguments_but_no_rewritten_input() {
    for (input, change) in [
        ("data/a", REWRITE),
        ("data", REWRITE),
        ("repo", "git -C repo tag new"),
    ] {
        let world = world();
        world.write("project/data/a", "good\n");
        world.shell("project", REPOSITORY);
        let mut client = Client::with_forms(&world);
        let always = json!({ "approve": true, "always": true });
        let (card, _) = client.answering("process_run_skill", request("true", &[input]), always);
        assert_has(&card, &["Always allow", "any arguments"]);
        let other = request("echo other", &[input]);
        assert_eq!(
            text(&client.call("process_run_skill", other.clone())["stdout"]),
            "other\n"
        );
        world.shell("project", change);
        client.approving("process_run_skill", other);
    }
}
