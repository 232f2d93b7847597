//! What a workspace never gets, and what a model cannot name.

use serde_json::json;

use super::{CANARY, both_tiers, code, outside, paths, world};
use crate::support::mcp::Client;
use crate::support::packages::Tree;
use crate::support::workspace::{SKILL, Workspace};
use crate::support::world::text;

#[test]
fn no_left_out_file_is_readable_and_each_is_named() {
    both_tiers(|world| {
        let elsewhere = world.write("files/elsewhere.txt", CANARY);
        world.write("home/.config/git/ignore", "*.private\n");
        outside(world, &format!(
            "git init -q; echo build/ > .gitignore; echo local.cfg > .git/info/exclude; mkdir build .cache sub
             git add .; git commit -qm first
             for name in .env build/out local.cfg my.private .cache/x .notes sub/ID_RSA sub/credentials.json; do echo {CANARY} > $name; done
             printf -- '-----BEGIN OPENSSH PRIVATE KEY-----\\n{CANARY}' > deploy
             ln -s {elsewhere} absolute; ln -s ../elsewhere.txt relative; ln -s docs/plan.md inside; ln -s $PWD/notes.txt own; mkfifo pipe
             git init -q --bare backup; git -C backup remote add origin https://me:{CANARY}@example.org/x
             mkdir -p book/_rels; echo kept > book/_rels/.rels"
        ));
        let mut workspace = super::open(world);
        let expected = [
            ".cache",
            ".env",
            ".notes",
            "absolute",
            "backup",
            "build",
            "deploy",
            "local.cfg",
            "my.private",
            "pipe",
            "relative",
            "sub/ID_RSA",
            "sub/credentials.json",
        ];
        assert_eq!(paths(&workspace.opened["left_out"]), expected);
        for name in expected {
            assert!(workspace.card.contains(name), "{name}: {}", workspace.card);
            assert_eq!(
                code(&workspace.call("read", json!({ "path": name }))),
                "not_found"
            );
        }
        assert_eq!(
            workspace.printed("cat inside own book/_rels/.rels .gitignore"),
            "plan\none\nkept\nbuild/"
        );
        let top = world.path("").display().to_string();
        let search = format!(
            "git status >/dev/null; grep -rsl {CANARY} .. {top}/files {top}/state/config.toml; cat {elsewhere}"
        );
        assert_eq!(workspace.run(&search)["stdout"], "");
        assert!(workspace.call("read", json!({ "path": elsewhere }))["text"].is_null());
        for path in ["/etc/hostname", "../../baseline", "../launch/folders"] {
            assert_eq!(
                code(&workspace.call("read", json!({ "path": path }))),
                "path_refused"
            );
        }
    });
}

#[test]
fn one_workspace_cannot_reach_another_or_its_own_records() {
    both_tiers(|world| {
        let mut other = super::open(world);
        other.printed(&format!("echo {CANARY} > secret"));
        let mut workspace = super::open(world);
        let store = world.path("state/workspaces");
        let store = store.display();
        let attempts = [
            format!("cat {store}/{}/root/work/secret", other.id),
            format!("cat {store}/{}/record.json", workspace.id),
            format!(
                "dd if=/dev/null of={store}/{}/baseline conv=nocreat",
                workspace.id
            ),
            "echo x > $SKILLS/../launch/sitecustomize.py".to_owned(),
            "touch $SKILLS/../incoming".to_owned(),
            "mv $SKILLS $TMPDIR/moved".to_owned(),
        ];
        for attempt in attempts {
            assert_ne!(workspace.run(&attempt)["exit_code"], 0, "{attempt}");
        }
    });
}

#[test]
fn a_model_cannot_name_a_closed_place_and_is_told_at_once() {
    let world = world();
    let programs = world.path("home/bin");
    let world = world.with_variable("PATH", programs.to_str().unwrap());
    for file in [
        "bin/tool",
        "dotfiles/ssh/config",
        "Library/Mail/a",
        "snap/a/b",
        ".config/a",
    ] {
        world.write(&format!("home/{file}"), CANARY);
    }
    outside(&world, "ln -s dotfiles/ssh ~/.ssh; ln -s job ../linked");
    let mut workspace = super::open(&world);
    workspace.printed("touch new");
    let closed = [
        "home",
        "",
        "home/bin",
        "home/dotfiles/ssh",
        "home/Library/Mail",
        "home/snap",
        "home/.config",
        "state",
        "files/linked",
        "/",
        "/proc/self",
        "/run",
    ];
    for path in closed.map(|path| world.path(path)) {
        for named in [json!({ "folder": path }), json!({ "inputs": [path] })] {
            let mut arguments = named;
            arguments["skills"] = json!([SKILL]);
            assert_eq!(
                code(&workspace.client.call("workspace_open", arguments)),
                "input_refused",
                "{path:?}"
            );
        }
        assert_eq!(
            code(&workspace.call("save", json!({ "to": path }))),
            "export_refused",
            "{path:?}"
        );
    }

    let dotfiles = Workspace::open(&world, json!({ "folder": "~/dotfiles" }));
    assert_eq!(paths(&dotfiles.opened["left_out"]), ["ssh"]);
    let missing = json!({ "skills": [SKILL], "folder": world.path("files/absent") });
    assert_eq!(
        code(&workspace.client.call("workspace_open", missing)),
        "not_found"
    );
    assert_eq!(
        world.error(&["shell", SKILL, "--folder", "~", "--yes", "--", "true"])["code"],
        "input_refused"
    );
}

#[test]
fn a_folder_over_a_limit_is_refused_and_can_be_narrowed() {
    let world = world();
    let folder = world.path("files/job");
    outside(&world, "touch docs/{1..8}.txt; truncate -s 1G huge");
    for (limit, fits) in [
        ("workspace_files = 46", false),
        ("workspace_files = 47", true),
        ("workspace_disk_bytes = 1000000", false),
    ] {
        world.configure(&format!("[limits]\n{limit}\n"));
        let mut client = Client::without_forms(&world);
        let result = client.call(
            "workspace_open",
            json!({ "skills": [SKILL], "folder": folder }),
        );
        match fits {
            true => assert_eq!(result["status"], "approval_pending"),
            false => assert!(
                code(&result) == "workspace_too_large"
                    && text(&result["error"]["hint"]).contains("`only`")
            ),
        }
    }

    let mut workspace = Workspace::open(&world, json!({ "folder": folder, "only": ["**/*.md"] }));
    assert_eq!(workspace.printed("find . -type f"), "./docs/plan.md");
    assert_eq!(workspace.opened["left_out"], json!([]));
    workspace.printed("echo mine > notes.txt");
    assert_eq!(
        paths(&workspace.call("save", json!({}))["not_saved"]),
        ["notes.txt"]
    );
    assert_eq!(
        code(&workspace.call("open", json!({ "only": ["typo"] }))),
        "not_found"
    );
    workspace.approving("open", json!({ "only": ["docs/1.txt"] }));
    workspace.printed("test -f docs/1.txt -a ! -e docs/2.txt");
}

#[test]
fn an_ignored_folder_that_is_named_as_an_input_is_copied_into_its_place() {
    let world = world();
    outside(&world, "git init -q; echo node_modules > .gitignore; git add .; mkdir -p node_modules/{.bin,a/dist}
                     echo dist > node_modules/a/.gitignore; echo 'exports.a = 1' > node_modules/a/dist/i.js; ln -s ../a/dist/i.js node_modules/.bin/a");
    let arguments = json!({ "folder": world.path("files/job"), "inputs": [world.path("files/job/node_modules")] });
    let mut workspace = Workspace::open(&world, arguments);
    assert_eq!(
        workspace.printed("node -p 'require(\"a/dist/i\").a'; cat $INPUTS/node_modules/.bin/a"),
        "1\nexports.a = 1"
    );
    assert_eq!(workspace.call("close", json!({}))["unsaved"], json!([]));
}

#[test]
fn a_model_gets_no_key_of_a_skill() {
    let world = world();
    let key = format!("-----BEGIN PRIVATE KEY-----\n{CANARY}");
    world.install(
        &Tree::skill("keyed")
            .file(".env", CANARY)
            .file(".npmrc", CANARY)
            .file("deploy", key),
    );
    let mut workspace = Workspace::open(&world, json!({ "skills": ["keyed"] }));
    assert_eq!(workspace.printed("ls -A $SKILLS/keyed"), "SKILL.md");
    assert_eq!(workspace.opened["left_out_count"], 3);
}

#[test]
fn a_key_that_is_named_as_an_input_is_not_promised_on_the_card() {
    let world = super::world();
    if !world.has_sandbox() {
        return;
    }
    for key in ["files/job/.env", "files/id_rsa"] {
        let key = world.write(key, CANARY);
        let words = [
            "shell",
            SKILL,
            "--folder",
            "../files/job",
            "--input",
            &key,
            "--yes",
            "--",
            "true",
        ];
        let card = world.run(&words).expect(0).stderr;
        assert!(
            !card.contains("also gets") && !card.contains("Input ") && card.contains("Left out"),
            "{card}"
        );
    }
}
