//! Reads from a failed run what it lacked. A script writes these messages itself, so advice is only ever a guess
//! in a checked form, and grants nothing.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_shared::HostName;
use skillhost_shared::protocol::exec::{Cause, Resource, Tier};
use skillhost_shared::protocol::unpack::python_package;

use super::engine::Prepared;
use super::interpreter::Runtime;
use super::outcome::{Outcome, Status};
use super::run::Job;
use super::secrets::is_variable_name;

const MAX_ADVICE: usize = 8;
const MAX_NAME_BYTES: usize = 200;

#[rustfmt::skip]
const NO_NETWORK: [&str; 8] = [
    "Temporary failure in name resolution", "Name or service not known", "Could not resolve host", "EAI_AGAIN",
    "ENOTFOUND", "Network is unreachable", "ENETUNREACH", "nodename nor servname",
];
const UNREADABLE: [&str; 5] = [
    "No such file",
    "Permission denied",
    "not permitted",
    "ENOENT",
    "EACCES",
];
const SECRET_WORDS: [&str; 4] = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"];
const OUT_OF: [(&str, Resource); 8] = [
    ("MemoryError", Resource::Memory),
    ("Cannot allocate memory", Resource::Memory),
    ("allocation failed", Resource::Memory),
    ("No space left on device", Resource::Disk),
    ("File too large", Resource::Disk),
    ("can't start new thread", Resource::Processes),
    ("fork: retry", Resource::Processes),
    (
        "[Errno 11] Resource temporarily unavailable",
        Resource::Processes,
    ),
];

/// Something that a run lacked. It displays as the cause; the caller words the request that would mend it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Advice {
    /// Mended by preparing dependencies with this package.
    MissingModule {
        /// Whose module it is.
        runtime: Runtime,
        /// What the script imported.
        module: String,
        /// The package that usually has it.
        package: String,
    },
    /// Mended by granting the host.
    RefusedHost {
        /// The host.
        host: HostName,
    },
    /// The script tried the network with no host granted. Mended by granting the ones that it needs.
    NoNetwork {
        /// The hosts that its messages name, or else those that its text does.
        hosts: Vec<HostName>,
    },
    /// Mended by giving the path as an input and passing `input/NAME`, or by writing under `output/`.
    UnreadablePath {
        /// The path as the script had it.
        path: String,
    },
    /// Mended by granting the secret.
    MissingSecret {
        /// The variable.
        name: String,
    },
    /// Mended by installing the program on the system.
    MissingProgram {
        /// Its name.
        name: String,
    },
    /// Mended by having the script write its result elsewhere.
    ReadOnlyInput,
    /// Mended by more time, or by what the script was waiting for.
    OutOfTime {
        /// Whether it could reach any host.
        had_network: bool,
    },
    /// Mended by a smaller job, or by the owner raising the limit.
    LimitReached {
        /// Which limit.
        resource: Resource,
    },
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingModule {
                runtime, module, ..
            } => {
                write!(f, "the {runtime} module `{module}` is not installed")
            }
            Self::RefusedHost { host } => write!(f, "{host} was not among the granted hosts"),
            Self::NoNetwork { .. } => {
                f.write_str("the script tried the network, and no host was granted")
            }
            Self::UnreadablePath { path } => write!(f, "`{path}` is outside the sandbox"),
            Self::MissingSecret { name } => write!(f, "the variable {name} was not granted"),
            Self::MissingProgram { name } => {
                write!(f, "the program `{name}` is not among the system's")
            }
            Self::ReadOnlyInput => {
                f.write_str("the script tried to change an input, and inputs are read-only")
            }
            Self::OutOfTime { .. } => f.write_str("the run reached its time limit"),
            Self::LimitReached { resource } => write!(f, "the run reached its limit on {resource}"),
        }
    }
}

/// The advice for `outcome`.
pub(super) fn explain(
    outcome: &Outcome,
    cause: &Cause,
    job: &Job<'_>,
    prepared: &Prepared,
) -> Vec<Advice> {
    let refused = outcome
        .hosts_refused
        .iter()
        .filter_map(|refused| refused.target.parse().ok());
    let ungranted =
        refused.filter(|host| job.hosts.is_some_and(|grant| !grant.hosts.contains(host)));
    let mut advice: Vec<_> = ungranted.map(|host| Advice::RefusedHost { host }).collect();
    match cause {
        Cause::Exceeded(resource) => advice.push(Advice::LimitReached {
            resource: *resource,
        }),
        Cause::TimedOut => advice.push(Advice::OutOfTime {
            had_network: job.hosts.is_some() || prepared.tier() == Tier::None,
        }),
        Cause::Signalled(signal) if *signal == nix::sys::signal::Signal::SIGXFSZ as i32 => {
            advice.push(Advice::LimitReached {
                resource: Resource::Disk,
            });
        }
        _ => {}
    }
    if outcome.status != Status::Cancelled && outcome.exit_code != Some(0) {
        let printed = format!("{}\n{}", outcome.stderr, outcome.stdout);
        let lines = std::iter::once("")
            .chain(printed.lines())
            .zip(printed.lines());
        advice.extend(lines.filter_map(|(before, line)| {
            missing_module(line).or_else(|| missing_program(before, line))
        }));
        advice.extend(missing_secrets(&printed, job));
        if prepared.tier() != Tier::None {
            advice.extend(sandbox_faults(&printed, job, prepared));
        }
    }
    let mut distinct = Vec::new();
    for one in advice {
        if distinct.len() < MAX_ADVICE && !distinct.contains(&one) {
            distinct.push(one);
        }
    }
    distinct
}

fn sandbox_faults(printed: &str, job: &Job<'_>, prepared: &Prepared) -> Vec<Advice> {
    let out_of = OUT_OF.iter().filter(|(sign, _)| printed.contains(sign));
    let mut advice: Vec<_> = out_of
        .map(|&(_, resource)| Advice::LimitReached { resource })
        .collect();
    if job.hosts.is_none() && NO_NETWORK.iter().any(|sign| printed.contains(sign)) {
        let named = [printed, &job.arguments.join(" "), &job.contents.script.text].map(hosts_in);
        advice.push(Advice::NoNetwork {
            hosts: named
                .into_iter()
                .find(|hosts| !hosts.is_empty())
                .unwrap_or_default(),
        });
    }
    let is_refused_write = |line: &str| {
        line.contains("input/")
            && (line.contains("Read-only file system") || line.contains("EROFS"))
    };
    advice.extend(
        printed
            .lines()
            .any(is_refused_write)
            .then_some(Advice::ReadOnlyInput),
    );
    // The machine's files are not consulted: what a model is told must not depend on what exists out there.
    let is_outside = |path: &&str| {
        let path = Path::new(path);
        path.is_absolute()
            && path.iter().count() > 2
            && !path.starts_with(&prepared.sandbox.built.root)
            && !super::readable::covers(&prepared.blueprint.readable, path)
    };
    let complaints = || {
        printed
            .lines()
            .filter(|line| UNREADABLE.iter().any(|sign| line.contains(sign)))
    };
    let complained = complaints()
        .flat_map(|line| line.split(['\'', '"', '‘', '’', ':']).map(str::trim))
        .filter(is_outside);
    // A script that checks a path itself says so in its own words.
    let passed = job.arguments.iter().map(String::as_str).filter(|argument| {
        let is_bare = argument.contains(['.', '/'])
            && !argument.starts_with("input/")
            && !argument.starts_with("output");
        let is_own = job.contents.skill.files.iter().any(|file| {
            file.path
                .as_str()
                .starts_with(argument.trim_start_matches("./"))
        });
        (is_outside(argument) && printed.contains(argument))
            || (is_bare && !is_own && complaints().any(|line| line.contains(argument)))
    });
    let paths = complained
        .chain(passed)
        .filter(|path| path.len() <= MAX_NAME_BYTES && !path.contains(char::is_control));
    advice.extend(paths.map(|path| Advice::UnreadablePath {
        path: path.to_owned(),
    }));
    advice
}

fn is_plain(name: &str, others: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn missing_module(line: &str) -> Option<Advice> {
    let quoted_after = |sign| Some(line.split_once(sign)?.1.split_once('\'')?.0);
    if let Some(name) = quoted_after("No module named '") {
        let module = name
            .split('.')
            .next()
            .filter(|module| is_plain(module, "_"))?;
        let package = python_package(module);
        return Some(Advice::MissingModule {
            runtime: Runtime::Python,
            module: module.into(),
            package: package.into(),
        });
    }
    let module =
        quoted_after("Cannot find module '").or_else(|| quoted_after("Cannot find package '"))?;
    let package: Vec<_> = module
        .split('/')
        .take(if module.starts_with('@') { 2 } else { 1 })
        .collect();
    is_plain(module, "@/._-").then(|| Advice::MissingModule {
        runtime: Runtime::Node,
        module: module.into(),
        package: package.join("/"),
    })
}

/// In the words of Bash, dash, Node, and Python, whose line `before` tells a program from a file.
fn missing_program(before: &str, line: &str) -> Option<Advice> {
    let of_shell = || {
        let of_dash = || {
            line.strip_suffix(": not found")
                .filter(|start| start.contains("sh: "))
        };
        line.strip_suffix(": command not found")
            .or_else(of_dash)?
            .rsplit(": ")
            .next()
    };
    let of_node = || {
        line.strip_suffix(" ENOENT")?
            .split_once("spawn")?
            .1
            .trim_start_matches("Sync")
            .strip_prefix(' ')
    };
    let of_python = || {
        let name = line
            .strip_suffix('\'')?
            .split_once("No such file or directory: '")?
            .1;
        before
            .contains("raise child_exception_type(")
            .then_some(name)
    };
    let name = of_shell().or_else(of_node).or_else(of_python)?;
    is_plain(name, "._-").then(|| Advice::MissingProgram { name: name.into() })
}

/// Variables named like secrets that the script complains of. A traceback's own lines do not count.
fn missing_secrets(printed: &str, job: &Job<'_>) -> Vec<Advice> {
    let messages = printed.lines().filter(|line| !line.starts_with("    "));
    let words =
        messages.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let is_missing = |word: &&str| {
        SECRET_WORDS.iter().any(|end| word.ends_with(end))
            && word.len() <= MAX_NAME_BYTES
            && is_variable_name(word)
            && !job.secrets.iter().any(|secret| secret.name() == *word)
    };
    words
        .filter(is_missing)
        .map(|name| Advice::MissingSecret { name: name.into() })
        .collect()
}

/// The hosts that `text` names in URLs, or as Python, Node and curl do when they cannot find one.
fn hosts_in(text: &str) -> Vec<HostName> {
    let signs = [
        "https://",
        "host='",
        "resolve host: ",
        "EAI_AGAIN ",
        "ENOTFOUND ",
    ];
    let names = signs.into_iter().flat_map(|sign| text.split(sign).skip(1));
    let names = names.filter_map(|rest| {
        rest.split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c))
            .next()
    });
    let mut hosts: Vec<HostName> = names
        .filter(|name| name.contains('.'))
        .flat_map(str::parse)
        .collect();
    hosts.sort_unstable();
    hosts.dedup();
    hosts.truncate(MAX_ADVICE);
    hosts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_module_is_traced_to_its_package() {
        for (line, expected) in [
            (
                "ModuleNotFoundError: No module named 'PIL.Image'",
                Some("pillow"),
            ),
            (
                "Error: Cannot find module '@scope/name/sub'",
                Some("@scope/name"),
            ),
            (
                "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'left-pad' imported from /x",
                Some("left-pad"),
            ),
            ("Error: Cannot find module './local.js'", None),
        ] {
            let package = missing_module(line)
                .map(|advice| serde_json::to_value(advice).unwrap()["package"].clone());
            assert_eq!(package, expected.map(Into::into), "{line}");
        }
    }

    #[test]
    fn a_missing_program_is_told_from_a_missing_file() {
        let (raised, absent) = (
            "    raise child_exception_type(errno_num, err_msg, err_filename)",
            "FileNotFoundError: [Errno 2] No such file or directory: 'soffice'",
        );
        for (before, line, is_program) in [
            ("", "main.sh: line 1: soffice: command not found", true),
            ("", "/bin/sh: 1: soffice: not found", true),
            ("", "Error: spawnSync soffice ENOENT", true),
            ("", "Error: spawn soffice ENOENT", true),
            (raised, absent, true),
            ("    open('soffice')", absent, false),
        ] {
            let expected = is_program.then(|| Advice::MissingProgram {
                name: "soffice".into(),
            });
            assert_eq!(missing_program(before, line), expected, "{line}");
        }
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn a_suggested_package_is_safe_to_paste(sign in "No module named|Cannot find module", name in "[ -~]{0,12}") {
            if let Some(Advice::MissingModule { package, .. }) = missing_module(&format!("{sign} '{name}'")) {
                let is_inert = |c: char| c.is_ascii_alphanumeric() || "@/._-".contains(c);
                prop_assert!(!package.starts_with('-') && package.chars().all(is_inert));
            }
        }
    }
}
