//! Dependencies, from a tiny index on loopback.

use serde_json::json;
use skillhost_model::settings::RunLimits;
use skillhost_sandbox::{DependencyJob, Environment, ExecCode, Runtime, install_dependencies};
use skillhost_shared::protocol::unpack::Needs;
use skillhost_shared::{Digest, Result};

use super::rig::{Extras, Rig, any_tier, both_tiers, printed};
use crate::support::net::TestNet;
use crate::support::skip;

/// tides needs moon. elsewhere has its file on another host, and unbuilt has no wheel.
fn index(rig: &mut Rig) -> Option<TestNet> {
    if rig.python("import pip", &[]).exit_code != Some(0) {
        skip("pip");
        return None;
    }
    let net = TestNet::start();
    net.serve_wheel("index.test", "tides", "Requires-Dist: moon\n");
    net.serve_wheel("index.test", "moon", "");
    net.serve_wheel("files.test", "elsewhere", "");
    net.serve_listing("unbuilt", "https://index.test/unbuilt-1.2.tar.gz");
    net.serve_node_package();
    rig.settings.python_index = Some("https://index.test/simple/".parse().unwrap());
    rig.settings.node_index = Some("https://index.test/npm/".parse().unwrap());
    Some(net)
}

fn install(rig: &Rig, net: &TestNet, python: &[&str]) -> Result<Environment> {
    let python: Vec<_> = python.iter().map(ToString::to_string).collect();
    let plan =
        &rig.engine()
            .plan_dependencies(rig.skill(), &Needs::default(), &python, &[], None)?;
    let into = &rig.path("state/environments/one");
    install_dependencies(
        rig.prepare(),
        &DependencyJob {
            plan,
            start_proxy: &|| Ok(net.worker()),
            network: &net.settings(),
            progress: &|_| {},
        },
        into,
    )
    .outcome
}

#[test]
fn declared_packages_are_installed_recorded_and_read_only_in_later_runs() {
    both_tiers(|rig| {
        let Some(net) = index(rig).filter(|_| rig.has(Runtime::Node)) else {
            return;
        };
        let source = "# /// script\n# dependencies = ['tides>=1']\n# ///\nimport moon, os, tides\nprint(tides.NAME, moon.NAME)\n\
                      for change in 'os.chmod(moon.__file__, 0o666)', 'open(moon.__file__ + \"x\", \"w\")':\n\
                      \x20try: exec(change); print(change)\n except OSError: pass";
        rig.add("scripts/main.py", source)
            .add("package.json", r#"{"dependencies": {"waves": "^3"}}"#);
        let record = install(rig, &net, &[]).unwrap();
        let versions: Vec<_> = record
            .packages
            .iter()
            .map(|package| format!("{} {}", package.name, package.version))
            .collect();
        assert_eq!(versions, ["moon 1.2", "tides 1.2", "waves 3.0.1"]);
        let folder = rig.path("state/environments/one");
        assert!(!folder.join("node_modules/waves/built").exists());

        let extras = Extras {
            environment: Some(&folder),
            ..Extras::default()
        };
        assert_eq!(
            printed(&rig.try_run("scripts/main.py", &extras).unwrap()),
            "tides moon"
        );
        assert_eq!(
            printed(&rig.run(
                "scripts/main.mjs",
                "import { height } from 'waves'; console.log(height)",
                &extras
            )),
            "2"
        );
        assert_eq!(
            rig.try_run("scripts/main.py", &Extras::default())
                .unwrap()
                .exit_code,
            Some(1)
        );

        let more = rig
            .engine()
            .plan_dependencies(
                rig.skill(),
                &Needs::default(),
                &["Tides<2".into(), "sun".into()],
                &[],
                Some(&record),
            )
            .unwrap();
        let asked: Vec<_> = more
            .installers
            .into_iter()
            .flat_map(|installer| installer.packages)
            .collect();
        assert_eq!(asked, ["Tides<2", "sun", "waves@^3"]);
    });
}

#[test]
fn nothing_is_built_and_nothing_comes_from_another_host() {
    any_tier(|rig| {
        let Some(net) = index(rig) else { return };
        assert!(
            install(rig, &net, &["unbuilt"])
                .unwrap_err()
                .is(ExecCode::DependencyFailed)
        );
        assert!(
            install(rig, &net, &["elsewhere"])
                .unwrap_err()
                .hint()
                .contains("files.test")
        );
        assert!(
            net.urls()
                .iter()
                .all(|url| url.starts_with("https://index.test/simple/")),
            "{:?}",
            net.urls()
        );
        assert!(!rig.path("state/environments").exists());

        rig.settings.index_hosts = vec!["files.test".parse().unwrap()];
        assert_eq!(
            install(rig, &net, &["elsewhere"]).unwrap().packages.len(),
            1
        );
    });
}

#[test]
fn a_script_without_an_extension_declares_packages_and_any_spelling_replaces_one() {
    any_tier(|rig| {
        rig.add(
            "scripts/task",
            "#!/usr/bin/env -S uv run --script\n# /// script\n# dependencies = ['tides']\n# ///\n",
        );
        let planned = |python: &[String], current| {
            rig.engine()
                .plan_dependencies(rig.skill(), &Needs::default(), python, &[], current)
                .unwrap()
                .installers
                .remove(0)
                .packages
        };
        assert_eq!(planned(&[], None), ["tides"]);
        let python = vec!["python-docx==1.0".into()];
        let current = Environment {
            digest: Digest::of(""),
            size: 0,
            python,
            python_minor: None,
            node: Vec::new(),
            packages: Vec::new(),
        };
        assert_eq!(
            planned(&["Python_Docx==1.1".into()], Some(&current)),
            ["Python_Docx==1.1"]
        );
    });
}

#[test]
fn a_lock_file_pins_the_packages_for_which_it_is_current() {
    any_tier(|rig| {
        let lock = json!({ "packages": {
            "": { "dependencies": { "waves": "^3", "tides": "^1" } },
            "node_modules/waves": { "version": "3.0.1" },
            "node_modules/tides": { "version": "1.2.0" },
        } });
        rig.add(
            "scripts/package.json",
            r#"{"dependencies": {"waves": "^3", "tides": "^2"}}"#,
        );
        if rig
            .add("scripts/package-lock.json", &lock.to_string())
            .has(Runtime::Node)
        {
            let plan = rig
                .engine()
                .plan_dependencies(rig.skill(), &Needs::default(), &[], &[], None)
                .unwrap();
            assert_eq!(plan.installers[0].packages, ["tides@^2", "waves@3.0.1"]);
        }
    });
}

#[test]
fn a_plan_is_refused_before_anything_is_fetched() {
    any_tier(|rig| {
        let refusal = |rig: &Rig| {
            let error = rig
                .engine()
                .plan_dependencies(rig.skill(), &Needs::default(), &[], &[], None)
                .unwrap_err();
            assert!(error.is(ExecCode::DependencyRefused));
            error.message().to_owned()
        };
        assert!(
            refusal(rig.add("templates/requirements.txt", "flask"))
                .contains("does not say which packages")
        );
        assert!(
            refusal(rig.add("requirements.txt", "\u{feff}tides\r\n-e .\r\n")).contains("line 2")
        );
        rig.limits = RunLimits::STRICT;
        assert!(refusal(rig.add("requirements.txt", "tides")).contains("strict"));
    });
}
