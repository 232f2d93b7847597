//! Hosts, dependencies, unsandboxed runs and `doctor`, from the request to the result.

use serde_json::json;

use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::packages::Tree;
use crate::support::world::{World, each, greeter, text};

/// Runs `test` in each sandbox tier of this system, with `exec` as the rest of that table.
fn in_each_tier(exec: &str, test: impl Fn(&World, &str)) {
    let tiers: &[&str] = if cfg!(target_os = "linux") {
        &["namespaces", "landlock"]
    } else {
        &["seatbelt"]
    };
    for tier in tiers {
        let world = World::new();
        world.configure(&format!("[exec]\nsandbox = '{tier}'\n{exec}"));
        match world.run(&["doctor", "--json"]).json()["sandbox"]["tier"].as_str() {
            Some(_) => test(&world, tier),
            None => crate::support::skip(&format!("the {tier} sandbox")),
        }
    }
}

#[test]
fn a_script_reaches_its_granted_host_only_and_says_what_it_lacked() {
    in_each_tier("", |world, tier| {
        ["https://api.example/", "https://other.example/"]
            .iter()
            .for_each(|url| world.net.serve(url, Response::ok("tide")));
        let script = "import sys, urllib.request\n\
            for host in sys.argv[1:]: print(urllib.request.urlopen(f'https://{host}/').read())";
        world.install(&Tree::skill("tides").file("get.py", script));
        let ran = world.run(&[
            "run",
            "tides",
            "get.py",
            "--allow-host",
            "api.example",
            "--yes",
            "--json",
            "--",
            "api.example",
            "other.example",
        ]);
        let result = ran.json();
        assert!(
            ran.stderr.contains("HTTPS to     api.example"),
            "{}",
            ran.stderr
        );
        assert_eq!(
            (text(&result["stdout"]), text(&result["sandbox"])),
            ("b'tide'\n", tier)
        );
        assert_eq!(
            (
                &result["hosts_reached"],
                each(&result["hosts_refused"], "target")
            ),
            (&json!(["api.example"]), vec![json!("other.example")])
        );
        assert!(text(&result["next_steps"][0]).contains("--allow-host other.example"));
        assert_eq!(world.net.urls(), ["https://api.example/"]);
    });
}

#[test]
fn a_missing_module_leads_to_its_own_approval_and_then_works() {
    in_each_tier("python_index = 'https://index.test/simple/'", |world, _| {
        world.net.serve_wheel("index.test", "tides", "");
        world.install(&Tree::skill("sea").file("main.py", "import tides\nprint(tides.NAME)"));
        let mut client = Client::with_forms(world);
        let run = json!({ "skill": "sea", "script": "main.py" });
        let failed = client
            .answering(
                "process_run_skill",
                run.clone(),
                json!({ "approve": true, "always": true }),
            )
            .1;
        let request = json!({ "skill": "sea", "python": ["tides"] });
        assert!(
            text(&failed["next_steps"][0])
                .contains(&format!("process_prepare_dependencies with {request}")),
            "{failed}"
        );
        client.answering(
            "process_prepare_dependencies",
            request.clone(),
            json!({ "approve": false }),
        );
        assert!(
            world.net.requests().is_empty(),
            "nothing is installed unasked"
        );

        let (card, provided) = client.answering(
            "process_prepare_dependencies",
            request,
            json!({ "approve": true }),
        );
        assert!(
            card.contains("index.test") && provided["packages"][0]["version"] == "1.2",
            "{provided}"
        );
        let (card, ran) =
            client.answering("process_run_skill", run.clone(), json!({ "approve": true }));
        assert!(
            card.contains("tides 1.2") && ran["stdout"] == "tides\n",
            "{ran}"
        );

        let call = client.begin("process_run_skill", run);
        let form = client.form();
        world.json(&["deps", "sea", "--python", "tides==1.2", "--yes"]);
        client.accept(&form, json!({ "approve": true }));
        assert_eq!(client.result(call)["error"]["code"], "plan_changed");

        let unnamed = world.error(&["deps", "sea", "--yes"]);
        assert!(
            ["has: tides 1.2", "--python PKG"]
                .iter()
                .all(|words| text(&unnamed["hint"]).contains(words))
        );
        assert_eq!(
            world.error(&["deps", "sea", "--python", "absent", "--yes"])["code"],
            "dependency_failed"
        );
        assert_eq!(
            (
                world.json(&["show", "sea"])["dependencies"]["python"].clone(),
                world.names("state/store").len()
            ),
            (json!(["tides==1.2"]), 2)
        );
        world.json(&["verify"]);
        let packages = world
            .names("state/store")
            .into_iter()
            .find(|folder| !text(&world.listed("path")[0]).ends_with(folder))
            .unwrap();
        world.write(&format!("state/store/{packages}/planted.py"), "");
        assert_eq!(world.error(&["verify"])["code"], "skill_modified");
        world.json(&[
            "install",
            &world.zip("other", &greeter("sea")),
            "--replace",
            "--yes",
        ]);
        assert!(
            world.json(&["show", "sea"])["dependencies"].is_null(),
            "another source's skill inherits no package"
        );
        world.json(&["uninstall", "sea", "--yes"]);
        assert!(world.names("state/store").is_empty() && world.names("state/staging").is_empty());
    });
}

#[test]
fn packages_for_another_python_are_refused_until_they_are_installed_again() {
    let world = World::new();
    let index = "[exec]\npython_index = 'https://index.test/simple/'";
    world.configure(index);
    world.net.serve_wheel("index.test", "tides", "");
    world.install(&Tree::skill("sea").file("main.py", "import tides\nprint(tides.NAME)"));
    world.json(&["deps", "sea", "--python", "tides", "--yes"]);

    std::fs::create_dir_all(world.path("home/tool/bin")).unwrap();
    std::fs::copy("/usr/bin/python3", world.path("home/tool/bin/python3.99")).unwrap();
    world.configure(&format!("{index}\npython = '~/tool/bin/python3.99'"));
    let run = ["run", "sea", "main.py", "--yes"];
    let refused = world.error(&run);
    assert!(
        refused["code"] == "interpreter_changed"
            && text(&refused["hint"]).ends_with("skillhost deps sea"),
        "{refused}"
    );
    assert_eq!(
        world.json(&["deps", "sea", "--yes"])["python"],
        json!(["tides"])
    );
    assert_eq!(world.json(&run)["stdout"], "tides\n");
}

#[test]
fn doctor_counts_a_named_program_that_cannot_be_used_as_a_problem() {
    let world = World::new();
    world.configure("[exec]\npython = 'python3'\nuv = '~/absent'");
    let problems = world.run(&["doctor", "--json"]).expect(1).json()["problems"].clone();
    assert_eq!(each(&problems, "code"), ["interpreter_missing"; 2]);
}

#[test]
fn an_unsandboxed_run_takes_plain_scripts_only_and_no_hosts() {
    let world = World::new();
    world.install(&greeter("greeter").file("scripts/tool.sh", "true"));
    let run = |script| ["run", "greeter", script, "--unsandboxed", "--yes"];
    assert_eq!(world.json(&run("scripts/greet.py"))["sandbox"], "none");
    assert_eq!(
        world.error(&run("scripts/tool.sh"))["code"],
        "script_refused"
    );
    assert_eq!(
        world.error(
            &[
                &run("scripts/greet.py")[..],
                &["--allow-host", "api.example"]
            ]
            .concat()
        )["code"],
        "grant_refused"
    );
}

#[test]
fn doctor_reports_what_each_worker_could_really_do() {
    let world = World::new();
    let python = world.write("home/.pyenv/versions/3.13.1/bin/python3", "");
    let health = world.json(&["doctor"]);
    let reach = |ip_socket| {
        json!({
            "read_file": false,
            "write_file": false,
            "ip_socket": ip_socket,
            "unix_socket": false,
            "start_program": false,
        })
    };
    assert_eq!(
        each(&health["workers"], "reach"),
        [reach(true), reach(false)]
    );
    assert!(
        health["sandbox"]["suggestions"]
            .as_array()
            .unwrap()
            .contains(&json!(format!("python = \"{python}\"")))
    );
    assert_eq!(
        each(
            &world
                .with_workers(&[])
                .run(&["doctor", "--json"])
                .expect(1)
                .json()["problems"],
            "code"
        ),
        ["worker_missing"; 3]
    );
}
