//! Which scripts run, with which interpreter, and how a failure explains itself.

use std::fs;
use std::process::Command;

use skillhost_model::settings::RunLimits;
use skillhost_sandbox::{Advice, ExecCode, Runtime, Status};
use skillhost_shared::Digest;

use super::rig::{Extras, any_tier, both_tiers, printed};

#[test]
fn the_status_is_the_scripts_own() {
    both_tiers(|rig| {
        for (source, code) in [("exit 3", 3), ("kill -KILL $$", 137)] {
            let outcome = rig.run("-named-like-an-option.sh", source, &Extras::default());
            assert_eq!(
                (outcome.status, outcome.exit_code, outcome.sandbox),
                (Status::Exited, Some(code), rig.tier)
            );
        }
    });
}

#[test]
fn any_change_to_the_skill_refuses_the_run_and_keeps_the_broker() {
    any_tier(|rig| {
        rig.add("main.py", "print('ran')").add("data", "good");
        for content in ["evil", "good and more", ""] {
            rig.write("state/store/demo/data", content);
            let finished = rig.start(rig.prepare(), "main.py", &Extras::default());
            assert!(
                finished.outcome.unwrap_err().is(ExecCode::SkillModified)
                    && finished.used.is_some()
            );
        }
    });
}

#[test]
fn a_skill_counts_as_it_is_after_the_wait_for_the_person() {
    both_tiers(|rig| {
        rig.add("main.py", "print(open('data').read())")
            .add("data", "good");
        let script = rig
            .engine()
            .script(rig.skill(), &"main.py".parse().unwrap(), rig.tier)
            .unwrap();
        let data = rig.path("state/store/demo/data");
        let write = |content: &str| {
            std::fs::write(data.with_extension("new"), content)
                .and_then(|()| std::fs::rename(data.with_extension("new"), &data))
                .unwrap()
        };
        for (before, after) in [
            ("good", None),
            ("good", Some("good")),
            ("evil", Some("good")),
            ("good", Some("evil")),
        ] {
            write(before);
            let prepared = rig.prepare();
            after.into_iter().for_each(write);
            match rig
                .start_approved(prepared, &script, &Extras::default())
                .outcome
            {
                refused if after == Some("evil") => {
                    assert!(refused.unwrap_err().is(ExecCode::SkillModified))
                }
                ran => assert_eq!(printed(&ran.unwrap()), "good"),
            }
        }
    });
}

#[test]
fn only_scripts_run() {
    any_tier(|rig| {
        rig.add("SKILL.md", "")
            .add("tools/a.py", "")
            .add("scripts/a.py", "")
            .add("windows.sh", "true\r\n");
        let code = |rig: &super::rig::Rig, path: &str| {
            rig.engine()
                .script(rig.skill(), &path.parse().unwrap(), rig.tier)
                .err()
                .map(|error| error.code().to_owned())
        };
        assert_eq!(code(rig, "tools/a.py"), None);
        assert_eq!(code(rig, "absent.py").as_deref(), Some("not_found"));
        assert_eq!(
            [
                code(rig, "SKILL.md").unwrap(),
                code(rig, "windows.sh").unwrap()
            ],
            ["script_refused"; 2]
        );
        rig.limits = RunLimits::STRICT;
        assert_eq!(
            [code(rig, "scripts/a.py"), code(rig, "tools/a.py")],
            [None, Some("script_refused".into())]
        );
    });
}

#[test]
fn a_configured_interpreter_runs_and_must_stay_the_approved_one() {
    both_tiers(|rig| {
        let system = rig.engine().interpreter(Runtime::Bash).unwrap();
        let own = rig.path("home/.manager/5/bin/bash");
        let private = rig.write("home/.manager/5/credentials", "token");
        fs::create_dir(own.parent().unwrap()).unwrap();
        let install = || {
            assert!(
                Command::new("install")
                    .args([&system.path, &own])
                    .status()
                    .unwrap()
                    .success()
            )
        };
        install();
        rig.settings.bash = Some(own.clone());
        let outcome = rig.run(
            "main.sh",
            &format!("command -v bash; cat {private} || true"),
            &Extras::default(),
        );
        assert_eq!(printed(&outcome), own.to_str().unwrap());

        let script = rig
            .engine()
            .script(rig.skill(), &"main.sh".parse().unwrap(), rig.tier)
            .unwrap();
        assert_eq!(
            script.interpreter.sha256,
            Digest::of(fs::read(&own).unwrap())
        );
        fs::write(&own, "\x7fELF").unwrap();
        let error = rig
            .start_approved(rig.prepare(), &script, &Extras::default())
            .outcome
            .unwrap_err();
        assert!(error.is(ExecCode::InterpreterChanged));
        assert_eq!(
            rig.engine().interpreter(Runtime::Bash).unwrap().sha256,
            Digest::of("\x7fELF")
        );

        fs::write(&own, "#!/bin/sh\n").unwrap();
        assert!(
            rig.engine()
                .interpreter(Runtime::Bash)
                .unwrap_err()
                .message()
                .contains("shim")
        );
        rig.settings.bash = Some("bash".into());
        assert!(
            rig.engine()
                .interpreter(Runtime::Bash)
                .unwrap_err()
                .is(ExecCode::InterpreterMissing)
        );
    });
}

#[test]
fn a_virtual_environment_brings_its_packages() {
    both_tiers(|rig| {
        let python = rig.engine().interpreter(Runtime::Python).unwrap().path;
        let folder = rig.path("home/project/.venv");
        assert!(
            Command::new(python)
                .args(["-m", "venv", "--without-pip"])
                .arg(&folder)
                .status()
                .unwrap()
                .success()
        );
        let library = folder
            .join("lib")
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        fs::write(library.join("site-packages/mine.py"), "print('imported')").unwrap();
        rig.settings.python = Some(folder.join("bin/python3"));
        assert_eq!(printed(&rig.python("import mine", &[])), "imported");
    });
}

#[test]
fn typescript_runs_or_is_refused_with_the_version_that_it_needs() {
    any_tier(|rig| {
        // Imports are as Bun and bundlers take them, where Node has the hook for that.
        let source = "import * as loader from 'node:module';\n\
            const paths: string[] = 'registerHooks' in loader ? ['./part', './part.js', './lib'] : ['./part.ts'];\n\
            for (const path of paths) if ((await import(path)).answer !== 42) throw path;\nconsole.log(42);";
        rig.add("part.ts", "export const answer: number = 42;")
            .add("lib/index.ts", "export * from '../part';");
        if !rig.add("main.ts", source).has(Runtime::Node) {
            return;
        }
        match rig
            .engine()
            .script(rig.skill(), &"main.ts".parse().unwrap(), rig.tier)
        {
            Ok(_) => assert_eq!(
                printed(&rig.try_run("main.ts", &Extras::default()).unwrap()),
                "42"
            ),
            Err(error) => assert!(
                error.is(ExecCode::ScriptRefused) && error.hint().contains("22.6"),
                "{error}"
            ),
        }
    });
}

#[test]
fn a_failed_run_says_what_it_lacked() {
    both_tiers(|rig| {
        let outside = rig.write("home/report.csv", "");
        let module = || "absent_module".to_owned();
        for (source, expected) in [
            (
                "import absent_module.part",
                Advice::MissingModule {
                    runtime: Runtime::Python,
                    module: module(),
                    package: module(),
                },
            ),
            (
                "import sys; open(sys.argv[1])",
                Advice::UnreadablePath {
                    path: outside.clone(),
                },
            ),
            (
                "import subprocess; subprocess.run(['absent'])",
                Advice::MissingProgram {
                    name: "absent".into(),
                },
            ),
            (
                "import os; os.environ['TIDES_API_KEY']",
                Advice::MissingSecret {
                    name: "TIDES_API_KEY".into(),
                },
            ),
            (
                // The flag gives the resolver's failure without a query being sent.
                "import socket; socket.getaddrinfo('https://tides.test'[8:], 443, flags=socket.AI_NUMERICHOST)",
                Advice::NoNetwork {
                    hosts: vec!["tides.test".parse().unwrap()],
                },
            ),
        ] {
            let outcome = rig.python(source, &[&outside]);
            assert_eq!(outcome.advice, [expected], "{outcome:#?}");
        }
        let outcome = rig.run("main.sh", "absent-program", &Extras::default());
        assert_eq!(
            outcome.advice,
            [Advice::MissingProgram {
                name: "absent-program".into()
            }]
        );
    });
}
