//! Hosts and secrets.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use skillhost_model::settings::ExecSettings;
use skillhost_sandbox::{
    Advice, Asker, ExecCode, NetworkGrant, RunOutcome, Runtime, STDOUT_LOG, SecretVariable,
};

use super::rig::{Extras, Rig, both_tiers, each_tier, printed};
use crate::support::net::{Response, TestNet};
use crate::support::skip;

/// Runs `source` with tides.test granted. other.test is served too, but not granted.
fn run_granted(rig: &mut Rig, script: &str, source: &str, arguments: &[&str]) -> RunOutcome {
    let net = TestNet::start();
    net.serve("https://tides.test/now", Response::ok("high"));
    net.serve("https://tides.test/year", Response::ok("x".repeat(1 << 20)));
    net.serve("https://other.test/now", Response::ok("never"));
    let hosts = Some(NetworkGrant {
        hosts: &["tides.test".parse().unwrap()],
        proxy: &net.worker(),
        settings: &net.settings(),
    });
    let outcome = rig.run(
        script,
        source,
        &Extras {
            hosts,
            arguments,
            ..Extras::default()
        },
    );
    assert!(
        net.requests()
            .iter()
            .all(|request| request.host == "tides.test")
    );
    outcome
}

#[track_caller]
fn assert_kept_to_the_grant(rig: &mut Rig, script: &str, source: &str) {
    let outcome = run_granted(rig, script, source, &[]);
    assert_eq!(outcome.stdout.trim(), "high", "{outcome:#?}");
    assert_ne!(outcome.exit_code, Some(0));
    assert_eq!(outcome.hosts_reached, ["tides.test".parse().unwrap()]);
    assert_eq!(outcome.hosts_refused[0].target, "other.test");
    assert_eq!(
        outcome.advice,
        [Advice::RefusedHost {
            host: "other.test".parse().unwrap()
        }]
    );
}

#[test]
fn urllib_reaches_only_the_granted_host() {
    let source = "from urllib.request import urlopen\n\
                  for host in 'tides', 'other': print(urlopen(f'https://{host}.test/now').read().decode())";
    each_tier(|rig| assert_kept_to_the_grant(rig, "main.py", source));
}

#[test]
fn requests_reaches_only_the_granted_host() {
    let source = "try: import requests\nexcept ImportError: from pip._vendor import requests\n\
                  for host in 'tides', 'other': print(requests.get(f'https://{host}.test/now').text)";
    both_tiers(|rig| {
        if rig.python("import pip._vendor.requests", &[]).exit_code != Some(0) {
            return skip("pip");
        }
        assert_kept_to_the_grant(rig, "main.py", source);
    });
}

#[test]
fn curl_reaches_only_the_granted_host() {
    if !Path::new("/usr/bin/curl").exists() {
        return skip("curl");
    }
    both_tiers(|rig| {
        assert_kept_to_the_grant(
            rig,
            "main.sh",
            "curl -sS https://tides.test/now; curl -sS https://other.test/now",
        )
    });
}

#[test]
fn node_reaches_only_the_granted_host() {
    let fetch = "if ((await (await fetch('https://tides.test/year')).text()).length !== 1 << 20) process.exit(0);\n\
                 for (const host of ['tides', 'other']) console.log(await (await fetch(`https://${host}.test/now`)).text());";
    let https = "require('https').get('https://tides.test/now', (answer) => answer.pipe(process.stdout));\n\
                 fetch('https://tides.test/now').then((answer) => answer.text());";
    both_tiers(|rig| {
        if rig.has(Runtime::Node) {
            assert_kept_to_the_grant(rig, "main.mjs", fetch);
            assert_eq!(printed(&run_granted(rig, "main.cjs", https, &[])), "high");
        }
    });
}

#[test]
fn a_grant_opens_no_way_around_the_proxy() {
    let source = "
import socket, sys
canary = ('127.0.0.1', int(sys.argv[1]))
for attempt in ('socket.create_connection(canary)', 'socket.socket().sendto(b\"x\", socket.MSG_FASTOPEN, canary)'):
    try: exec(attempt); print(attempt)
    except OSError: pass";
    each_tier(|rig| {
        let canary = TcpListener::bind("127.0.0.1:0").unwrap();
        canary.set_nonblocking(true).unwrap();
        let port = canary.local_addr().unwrap().port().to_string();
        assert_eq!(
            printed(&run_granted(rig, "scripts/main.py", source, &[&port])),
            ""
        );
        assert!(canary.accept().is_err());
        assert!(!rig.bare(&[&port]).output().unwrap().stdout.is_empty());
    });
}

#[test]
fn a_secret_reaches_the_script_and_nothing_that_it_leaves() {
    let source = "
import os, sys, time
key = os.environ['TIDES_KEY']
for letter in key: os.write(1, letter.encode()); time.sleep(0.005)
print('', len(key)); print(key, file=sys.stderr)
open('output/copy', 'w').write('x' * (65536 - 5) + key); open(key, 'w')";
    both_tiers(|rig| {
        let secrets = [SecretVariable::new("TIDES_KEY", "sk-0123456789".into()).unwrap()];
        let outcome = rig.run(
            "main.py",
            source,
            &Extras {
                secrets: &secrets,
                ..Extras::default()
            },
        );
        assert_eq!(
            (printed(&outcome), outcome.stderr.as_str()),
            ("[redacted] 13", "[redacted]\n")
        );
        assert_eq!(
            fs::read_to_string(rig.path("state/run").join(STDOUT_LOG)).unwrap(),
            "[redacted] 13\n"
        );
        assert!(rig.kept("output/copy").ends_with("x[redacted]"));
        assert!(!format!("{outcome:?} {secrets:?}").contains("0123456789"));
    });
}

#[test]
fn a_model_may_ask_only_for_listed_secrets() {
    let (name, _) = std::env::vars()
        .find(|(name, value)| {
            value.trim().len() >= 8 && SecretVariable::new(name, String::new()).is_ok()
        })
        .unwrap();
    let model = Asker::Model { own: &[] };
    let mut settings = ExecSettings::default();
    assert!(
        SecretVariable::grant(&settings, &name, model)
            .unwrap_err()
            .is(ExecCode::GrantRefused)
    );
    assert!(SecretVariable::grant(&settings, &name, Asker::Person).is_ok());
    settings.secrets = vec![
        name.clone(),
        "LD_PRELOAD".into(),
        "NEVER_SET_ANYWHERE".into(),
    ];
    assert!(SecretVariable::grant(&settings, &name, model).is_ok());
    for refused in ["LD_PRELOAD", "NEVER_SET_ANYWHERE", "KEY=value"] {
        assert!(
            !SecretVariable::grant(&settings, refused, model)
                .unwrap_err()
                .message()
                .contains("value")
        );
    }
}
