//! What a failed run lacked, as the request that would fix it.

use serde_json::json;
use skillhost_engine::caller::Caller;
use skillhost_engine::card::shell_word;
use skillhost_model::ids::RunId;
use skillhost_sandbox::{Advice, Runtime};
use skillhost_shared::{HostName, SkillName};

pub const OWN_MODULE: &str = "Do not install a package of that name, which anyone could own. Put the module's \
    folder on the import path, or give it as an input if it lies outside the skill.";

/// How to get a browser for Playwright or Puppeteer.
pub const BROWSER: &str = "In a workspace, launch the system's by its path, as in \
    executable_path=shutil.which(\"chromium\"). Or a person can add the library's browsers to `tool_folders` under \
    [exec]; `skillhost doctor` gives the line.";

/// Where to find the output that a result has no room for.
pub fn output_cut(run: &RunId, caller: Caller) -> String {
    match caller {
        Caller::Person => {
            format!("The middle of the output is left out here: skillhost runs {run} --file stdout")
        }
        Caller::Model => format!(
            "The middle of the output is left out here. Send long output to a file, or read it with \
             run_read_output and {}.",
            json!({ "run_id": run, "path": "stdout" })
        ),
    }
}

/// A script chooses what it prints, so this is only ever a suggestion, and each request has its own card.
pub fn next_step(advice: &Advice, caller: Caller, skill: &SkillName, inputs: &[String]) -> String {
    let again = |flag: &str, argument: &str, values: &[&str]| match caller {
        Caller::Person => format!(
            "Run it again with {}.",
            values
                .iter()
                .map(|value| format!("{flag} {}", shell_word(value)))
                .collect::<Vec<_>>()
                .join(" ")
        ),
        Caller::Model => format!(
            "Call process_run_skill again with \"{argument}\": {}.",
            json!(values)
        ),
    };
    let allow = |hosts: &[HostName]| match hosts {
        [] => again("--allow-host", "allow_hosts", &["HOST"]),
        _ => again(
            "--allow-host",
            "allow_hosts",
            &hosts.iter().map(HostName::as_str).collect::<Vec<_>>(),
        ),
    };
    let fix = match advice {
        Advice::MissingModule { runtime, package, .. } => {
            let kind = if *runtime == Runtime::Node { "node" } else { "python" };
            match caller {
                Caller::Person => format!("Install it with: skillhost deps {skill} --{kind} {}", shell_word(package)),
                Caller::Model => {
                    format!("Call process_prepare_dependencies with {}.", json!({ "skill": skill, kind: [package] }))
                }
            }
        }
        Advice::OwnModule { .. } => OWN_MODULE.into(),
        Advice::InstallRefused { .. } => "Ask for the packages as the skill's dependencies.".into(),
        Advice::RefusedHost { host } => allow(std::slice::from_ref(host)),
        Advice::NoNetwork { hosts } => allow(hosts),
        Advice::UnreadablePath { path } => {
            let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            let seen = format!("input/{name}");
            match inputs.contains(&seen) {
                true => format!("Give the script `{seen}` in place of that path."),
                false => format!(
                    "{} Give the script `{seen}` in place of that path. Results go under output/.",
                    again("--input", "inputs", &[path])
                ),
            }
        }
        Advice::MissingSecret { name } if caller == Caller::Model => {
            format!("{} The person must list it in exec.secrets.", again("--secret", "secrets", &[name]))
        }
        Advice::MissingSecret { name } => again("--secret", "secrets", &[name]),
        Advice::NoTmp => "Have the script put scratch files in $TMPDIR, and results under output/.".into(),
        Advice::MissingBrowser => BROWSER.into(),
        Advice::ReadOnlyInput | Advice::OutputNotDelivered { .. } => "Run it again.".into(),
        Advice::FilesNotKept { .. } => "Have it pack them into an archive, or have a person raise the limit that is named.".into(),
        Advice::OutputNotKept { .. } => {
            "Have it write to a file under output/, or have a person raise `kept_output_bytes` under [limits].".into()
        }
        Advice::ProcessesKilled => {
            let workspace = if caller == Caller::Person { "`skillhost shell`" } else { "workspace_open" };
            format!("Nothing outlasts a run. For a job that needs a server, use {workspace}.")
        }
        Advice::MissingProgram { .. } => "A person can install it with the system's package manager.".into(),
        Advice::OutOfTime { had_network } => {
            let (time, packages) = match caller {
                Caller::Person => ("--timeout", format!("`skillhost deps {skill}`")),
                Caller::Model => ("timeout_s", "process_prepare_dependencies".to_owned()),
            };
            let offline = format!(" It had no network: if it was waiting to install packages, use {packages} instead.");
            format!("Give it less work, or more time with {time}.{}", if *had_network { "" } else { &offline })
        }
        Advice::LimitReached { .. } => {
            "Give it less work, or have a person raise that limit under [limits] in the config file.".into()
        }
    };
    format!("{}. {fix}", advice.to_string().trim_end_matches('.'))
}
