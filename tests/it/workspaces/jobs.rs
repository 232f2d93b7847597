//! A whole job, as a model does it.

use serde_json::json;

use super::{code, paths};
use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::packages::Tree;
use crate::support::workspace::Workspace;
use crate::support::world::{World, text};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/expense-report");

/// Follows the example skill's text: clean the data, write code with its library, look at the
/// chart, check the report and save it.
fn write_a_report(world: &World) {
    world.json(&[
        "install",
        &world.write_folder("files/expense-report", EXAMPLE),
        "--enable",
        "--yes",
    ]);
    let rows = "date;category;amount\n2026-01-04;Travel;120,50\n2026-01-09;food;18,20\n2026-02-01;travel;79,50\n";
    world.write("files/job/expenses.csv", rows);
    let arguments = json!({ "skills": ["expense-report"], "folder": world.path("files/job") });
    let mut workspace = Workspace::open(world, arguments);
    let described = workspace
        .client
        .call("skill_describe", json!({ "name": "expense-report" }));
    assert!(text(&described["usage"]).contains("$SKILLS/expense-report"));

    workspace
        .printed("python $SKILLS/expense-report/scripts/clean.py expenses.csv $TMPDIR/clean.json");
    let code = "import os\nfrom reportkit import Report, load\n\
                report = Report('Spending')\nreport.add_totals(load(os.environ['TMPDIR'] + '/clean.json'))\n\
                report.save('report.md')\n";
    workspace.call(
        "write",
        json!({ "path": "$TMPDIR/make.py", "content": code }),
    );
    assert_eq!(
        paths(&workspace.run("python $TMPDIR/make.py")["changed"]),
        ["report.md", "report.png"]
    );
    let read = workspace.client.begin(
        "workspace_read",
        workspace.with_id(json!({ "path": "report.png" })),
    );
    let picture = workspace.client.response(read)["result"]["content"][1].clone();
    assert_eq!(
        (text(&picture["type"]), text(&picture["mimeType"])),
        ("image", "image/png")
    );
    assert!(text(&picture["data"]).starts_with("iVBORw0KGgo"));
    workspace
        .printed("python $SKILLS/expense-report/scripts/check.py report.md $TMPDIR/clean.json");

    assert_eq!(world.names("files/job"), ["expenses.csv"]);
    assert_eq!(
        paths(&workspace.save()["saved"]),
        ["report.md", "report.png"]
    );
    assert!(
        world
            .read("files/job/report.md")
            .contains("| Travel | 200.00 |")
    );
    assert_eq!(
        workspace.call("close", json!({}))["unsaved_count"],
        2,
        "the script in $TMPDIR, and its data"
    );
}

#[test]
fn a_job_of_several_steps_finishes_with_two_cards_in_both_tiers_and_for_each_user() {
    for tier in ["namespaces", "landlock"] {
        for world in World::for_each_user() {
            world.configure(&format!("[exec]\nsandbox = \"{tier}\"\n"));
            if world.has_sandbox() {
                write_a_report(&world);
                let log = world.read("state/audit/approvals.jsonl");
                assert_eq!(
                    log.matches("\"requested\"").count(),
                    3,
                    "the install, the opening and the save"
                );
            }
        }
    }
}

#[test]
fn python_and_node_find_the_packages_and_the_skills_own_modules() {
    super::both_tiers(|world| {
        let tier = text(&world.json(&["doctor"])["sandbox"]["tier"]).to_owned();
        world.configure(&format!(
            "[exec]\nsandbox = \"{tier}\"\npython_index = \"https://index.test/simple/\"\nnode_index = \"https://index.test/npm/\"\n"
        ));
        world.net.serve_wheel("index.test", "tides", "");
        world.net.serve_wheel("index.test", "moon", "");
        world.net.serve_node_package();
        let arguments = json!({ "python": ["tides"], "node": ["waves"] });
        let mut workspace = Workspace::open(world, arguments);
        assert!(
            workspace.card.contains("tides for python")
                && workspace.card.contains("waves@* for node")
        );

        let import = "python -c 'import kit, tides; print(kit.ANSWER, tides.NAME)'";
        assert_eq!(
            workspace.printed(&format!("{import}; PYTHONPATH=/nowhere {import}")),
            "42 tides\n42 tides"
        );
        let node = "echo 'import w from \"waves\"; console.log(w.height)' > a.mjs; node a.mjs; \
                    cd $TMPDIR; node -p 'require(\"waves\").height'; cp $OLDPWD/a.mjs .; node a.mjs";
        assert_eq!(workspace.printed(node), "2\n2\n2");

        assert_eq!(workspace.printed("wave; npx wave"), "waving\nwaving");

        let missing = workspace.run("sleep 300 & echo $! > $HOME/pid; python -c 'import moon'");
        assert!(
            super::advises(&missing, &["workspace_open", "\"python\":[\"moon\"]"]),
            "{missing:#}"
        );
        let (card, _) = workspace.approving("open", json!({ "python": ["moon"] }));
        assert!(card.contains("New packages moon"), "{card}");
        workspace.printed("python -c 'import moon, tides'; kill $(cat $HOME/pid)");

        world
            .net
            .serve("https://index.test/simple/absent/", Response::not_found());
        assert_eq!(
            code(
                &workspace
                    .approving("open", json!({ "python": ["absent"] }))
                    .1
            ),
            "dependency_failed"
        );
        workspace.printed("python -c 'import moon, tides'");
    });
}

#[test]
fn only_granted_hosts_are_reached_and_a_refusal_says_what_to_ask_for() {
    super::both_tiers(|world| {
        for host in ["api.test", "other.test"] {
            world
                .net
                .serve(&format!("https://{host}/"), Response::ok(host));
        }
        let mut workspace = super::open(world);
        let offline = workspace.run("curl -sS https://api.test/");
        assert!(
            super::advises(&offline, &["\"allow_hosts\":[\"api.test\"]"]),
            "{offline:#}"
        );

        let (card, _) = workspace.approving("open", json!({ "allow_hosts": ["api.test"] }));
        assert!(card.contains("files/job can be sent to api.test"), "{card}");
        assert_eq!(workspace.printed("curl -sS https://api.test/"), "api.test");
        let refused = workspace.run("curl -sS https://other.test/");
        assert!(
            super::advises(&refused, &["\"allow_hosts\":[\"other.test\"]"]),
            "{refused:#}"
        );
        assert_eq!(world.net.urls(), ["https://api.test/"]);

        workspace.approving("open", json!({ "allow_hosts": ["other.test"] }));
        assert_eq!(
            workspace.printed("curl -sS https://other.test/ https://api.test/"),
            "other.testapi.test"
        );
    });
}

#[test]
fn a_skill_that_is_added_keeps_the_work_so_far() {
    let world = super::world();
    world.install(&Tree::skill("second").file("extra.py", "VALUE = 7\n"));
    let mut workspace = super::open(&world);
    workspace.printed("echo kept > draft.txt");

    let (card, added) = workspace.approving("open", json!({ "skills": ["second"] }));
    assert!(card.contains("New skills second"), "{card}");
    assert_eq!(added["skills"], json!(["kit", "second"]));
    assert_eq!(
        workspace.printed("cat draft.txt; python -c 'import extra; print(extra.VALUE)'"),
        "kept\n7"
    );
    let instructions = Client::with_forms(&world).call("skill_list", json!({}));
    assert!(
        instructions.get("unsaved_workspaces").is_none(),
        "an open workspace is not offered to others"
    );
}
