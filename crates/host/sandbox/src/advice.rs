//! Reads from a failed run what it lacked. A script writes these messages itself, so advice is only ever a guess
//! in a checked form, and grants nothing.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_shared::protocol::exec::{Cause, Resource, Tier};
use skillhost_shared::protocol::unpack::{Needs, python_package};
use skillhost_shared::{HostName, SkillFile};

use super::engine::PreparedSandbox;
use super::installers::refused_packages;
use super::interpreter::Runtime;
use super::keys::Key;
use super::outcome::{RefusedHost, RunOutcome, SIGNALLED, Status};
use super::run::RunSpec;
use super::secrets::is_variable_name;

/// The signal for a write past the limit on one file, which is the limit on disk.
const FILE_TOO_LARGE: i32 = nix::sys::signal::Signal::SIGXFSZ as i32;
const MAX_ADVICE: usize = 8;
const MAX_PACKAGES_NAMED: usize = 50;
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
/// In the words of Playwright and Puppeteer.
const NO_BROWSER: [&str; 2] = ["Executable doesn't exist at", "Could not find Chrome"];
const SECRET_WORDS: [&str; 4] = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"];
const OUT_OF: [(&str, Resource); 9] = [
    ("MemoryError", Resource::Memory),
    ("Cannot allocate memory", Resource::Memory),
    ("allocation failed", Resource::Memory),
    ("No space left on device", Resource::Disk),
    ("File too large", Resource::Disk),
    ("File size limit exceeded", Resource::Disk),
    ("can't start new thread", Resource::Processes),
    ("fork: retry", Resource::Processes),
    (
        "[Errno 11] Resource temporarily unavailable",
        Resource::Processes,
    ),
];

/// Something that a run lacked. It displays as the cause; the caller words the request that would fix it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Advice {
    /// Fixed by preparing dependencies with this package.
    MissingModule {
        /// The module's runtime.
        runtime: Runtime,
        /// What the script imported.
        module: String,
        /// The package that usually provides the module.
        package: String,
    },
    /// A module that the skill's own package ships. Anyone could own its name on an index.
    OwnModule {
        /// What the script imported.
        module: String,
    },
    /// A command ran an installer, which has no index. Fixed by asking for the packages.
    InstallRefused {
        /// The installer's runtime.
        runtime: Runtime,
        /// The packages that the command names.
        packages: Vec<String>,
    },
    /// Fixed by granting the host name.
    RefusedHost {
        /// The host.
        host: HostName,
    },
    /// The script tried the network with no host name granted. Fixed by granting the ones that it
    /// needs.
    NoNetwork {
        /// The host names in the script's messages, or else in its text.
        hosts: Vec<HostName>,
    },
    /// Fixed by giving the path as an input and passing `input/NAME`, or by writing under `output/`.
    UnreadablePath {
        /// The path as the script gave it.
        path: String,
    },
    /// The script named a path in /tmp, in a tier that has none. Fixed by using `$TMPDIR`.
    NoTmp,
    /// Playwright or Puppeteer has no browser of its own. Fixed by the system's Chromium, or by a tool folder.
    MissingBrowser,
    /// Fixed by granting the secret.
    MissingSecret {
        /// The variable.
        name: String,
    },
    /// Fixed by installing the program on the system.
    MissingProgram {
        /// The program's name.
        name: String,
    },
    /// Only in the history, from when inputs were read-only.
    ReadOnlyInput,
    /// Fixed by more time, or by what the script was waiting for.
    OutOfTime {
        /// Whether the script was granted any host name.
        had_network: bool,
    },
    /// Fixed by a smaller job, or by the owner raising the limit.
    LimitReached {
        /// Which limit.
        resource: Resource,
    },
    /// Files that the script made are lost. `not_kept` names them.
    FilesNotKept {
        /// How many.
        count: u64,
    },
    /// A part of what it printed is neither in the result nor in a log.
    OutputNotKept {
        /// How much.
        bytes: u64,
    },
    /// The script's output could not be delivered.
    OutputNotDelivered {
        /// Why not.
        reason: String,
    },
    /// The script left processes running, which ended with its sandbox.
    ProcessesKilled,
}

impl Advice {
    /// Whether the advice names a package for a Python module that is one of `files`.
    pub fn is_for_one_of<'a>(&self, mut files: impl Iterator<Item = &'a Path>) -> bool {
        let Self::MissingModule {
            runtime: Runtime::Python,
            module,
            ..
        } = self
        else {
            return false;
        };
        files.any(|path| {
            path.extension().is_some_and(|extension| extension == "py")
                && path.with_extension("").iter().any(|name| name == &**module)
        })
    }

    /// Keeps the advice from naming a package for a module that came with the skill that has
    /// `needs` and `files`.
    pub fn exclude_own_modules(&mut self, needs: &Needs, files: &[SkillFile]) {
        let is_in_skill = self.is_for_one_of(files.iter().map(|file| file.path.as_ref()));
        if let Self::MissingModule {
            module, package, ..
        } = self
            && (is_in_skill
                || (needs.outside_modules.iter()).any(|name| name == module || name == package))
        {
            let module = std::mem::take(module);
            *self = Self::OwnModule { module };
        }
    }

    /// Whether the advice reports a missing part of the result. Such advice is a fact, where the
    /// rest is a guess.
    pub fn is_a_loss(&self) -> bool {
        matches!(
            self,
            Self::FilesNotKept { .. }
                | Self::OutputNotKept { .. }
                | Self::OutputNotDelivered { .. }
                | Self::ProcessesKilled
        )
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingModule {
                runtime, module, ..
            } => {
                write!(f, "the {runtime} module `{module}` is not installed")
            }
            Self::OwnModule { module } => {
                write!(f, "`{module}` is a module of the skill's own package, and not of an index")
            }
            Self::InstallRefused { runtime, .. } => {
                write!(f, "a command cannot install further {runtime} packages")
            }
            Self::RefusedHost { host } => write!(f, "{host} was not among the granted hosts"),
            Self::NoNetwork { .. } => {
                f.write_str("the script tried the network, and no host was granted")
            }
            Self::UnreadablePath { path } => write!(f, "`{path}` is outside the sandbox"),
            Self::NoTmp => f.write_str("this sandbox tier has no /tmp"),
            Self::MissingBrowser => f.write_str("the library's own browser is not in the sandbox, and cannot be downloaded there"),
            Self::MissingSecret { name } => write!(f, "the variable {name} was not granted"),
            Self::MissingProgram { name } => {
                write!(f, "the program `{name}` is not among the system's")
            }
            Self::ReadOnlyInput => {
                f.write_str("the script tried to change an input, which was read-only")
            }
            Self::OutOfTime { .. } => f.write_str("the run reached its time limit"),
            Self::LimitReached { resource } => write!(f, "the run reached its limit on {resource}"),
            Self::FilesNotKept { count } => write!(f, "{count} of the files that the script made could not be kept"),
            Self::OutputNotKept { bytes } => write!(f, "{bytes} bytes of the script's output are missing from its logs"),
            Self::OutputNotDelivered { reason } => write!(f, "the script's output could not be passed on: {reason}"),
            Self::ProcessesKilled => f.write_str("the script left processes running, such as a server, and they were killed when it exited"),
        }
    }
}

/// The advice for `outcome`.
pub(super) fn explain(
    outcome: &RunOutcome,
    cause: &Cause,
    job: &RunSpec<'_>,
    prepared: &PreparedSandbox,
) -> Vec<Advice> {
    let refused = outcome
        .hosts_refused
        .iter()
        .filter_map(|refused| refused.target.parse().ok());
    let ungranted =
        refused.filter(|host| job.hosts.is_some_and(|grant| !grant.hosts.contains(host)));
    let mut advice: Vec<_> = ungranted.map(|host| Advice::RefusedHost { host }).collect();
    advice.extend(of_cause(
        cause,
        job.hosts.is_some() || prepared.tier() == Tier::None,
    ));
    if outcome.status != Status::Cancelled && outcome.exit_code != Some(0) {
        let printed = format!("{}\n{}", outcome.stderr, outcome.stdout);
        advice.extend(missing_code(&printed));
        let is_granted = |name: &str| job.secrets.iter().any(|secret| secret.name() == name);
        advice.extend(missing_secrets(&printed, is_granted));
        if prepared.tier() != Tier::None {
            advice.extend(sandbox_faults(&printed, job, prepared));
        }
    }
    distinct(advice)
}

/// A workspace's command that may have lacked something.
pub struct FailedCommand<'a> {
    /// The command's text.
    pub text: &'a str,
    /// The part of the command's output that reports failures.
    pub printed: &'a str,
    /// How the command ended.
    pub cause: &'a Cause,
    /// The host names that the command may reach.
    pub hosts: &'a [HostName],
    /// The targets that the proxy refused.
    pub refused: &'a [RefusedHost],
    /// The keys that the command was granted.
    pub keys: &'a [Key],
}

impl FailedCommand<'_> {
    /// The advice for this command, which ran in `prepared`.
    pub fn advice(&self, prepared: &PreparedSandbox) -> Vec<Advice> {
        let mut advice = self.tried_to_install();
        if advice.is_empty() {
            let refused = self
                .refused
                .iter()
                .filter_map(|refused| refused.target.parse().ok());
            let ungranted = refused.filter(|host| !self.hosts.contains(host));
            advice.extend(ungranted.map(|host| Advice::RefusedHost { host }));
            advice.extend(no_network(self.printed, &[self.text]).filter(|_| self.hosts.is_empty()));
        }
        advice.extend(of_cause(self.cause, !self.hosts.is_empty()));
        advice.extend(missing_code(self.printed));
        if *self.cause != Cause::Exited(0) {
            let is_granted = |name: &str| self.keys.iter().any(|key| key.name == name);
            advice.extend(missing_secrets(self.printed, is_granted));
        }
        advice.extend(limits_named(self.printed));
        let words = self
            .text
            .split(|c: char| c.is_whitespace() || "'\"=;|&<>()".contains(c));
        let passed = words.filter(|word| is_outside(word, prepared) && self.printed.contains(word));
        let passed = passed.filter(|_| *self.cause != Cause::Exited(0));
        let paths = outside_paths(self.printed, prepared).chain(passed);
        let paths = Vec::from_iter(paths);
        advice.extend(no_tmp(&paths, prepared));
        advice.extend(paths.into_iter().filter_map(unreadable));
        distinct(advice)
    }

    /// The packages that the command tried and failed to install.
    fn tried_to_install(&self) -> Vec<Advice> {
        let refusals = refused_packages(self.text, self.printed).into_iter();
        let advice = refusals.map(|(runtime, mut packages)| {
            packages.retain(|package| is_plain(package, "@/._-[],=<>!^~*| "));
            packages.truncate(MAX_PACKAGES_NAMED);
            Advice::InstallRefused { runtime, packages }
        });
        advice.collect()
    }
}

/// The limit that a command reached, judging by how it ended and by what it `printed`.
pub fn limit_reached(cause: &Cause, printed: &str) -> Option<Resource> {
    let mut advice = of_cause(cause, false)
        .into_iter()
        .chain(limits_named(printed));
    advice.find_map(|advice| match advice {
        Advice::LimitReached { resource } => Some(resource),
        _ => None,
    })
}

fn distinct(advice: Vec<Advice>) -> Vec<Advice> {
    let mut distinct = Vec::new();
    for one in advice {
        if distinct.len() < MAX_ADVICE && !distinct.contains(&one) {
            distinct.push(one);
        }
    }
    distinct
}

fn of_cause(cause: &Cause, had_network: bool) -> Option<Advice> {
    let resource = match cause {
        Cause::Exceeded(resource) => *resource,
        Cause::Signalled(signal) if *signal == FILE_TOO_LARGE => Resource::Disk,
        Cause::Exited(code) if *code == SIGNALLED + FILE_TOO_LARGE => Resource::Disk,
        Cause::TimedOut => return Some(Advice::OutOfTime { had_network }),
        _ => return None,
    };
    Some(Advice::LimitReached { resource })
}

fn missing_code(printed: &str) -> impl Iterator<Item = Advice> {
    let lines = std::iter::once("")
        .chain(printed.lines())
        .zip(printed.lines());
    let browser = NO_BROWSER
        .iter()
        .any(|sign| printed.contains(sign))
        .then_some(Advice::MissingBrowser);
    lines
        .filter_map(|(before, line)| missing_module(line).or_else(|| missing_program(before, line)))
        .chain(browser)
}

fn limits_named(printed: &str) -> impl Iterator<Item = Advice> {
    let out_of = OUT_OF.iter().filter(|(sign, _)| printed.contains(sign));
    out_of.map(|&(_, resource)| Advice::LimitReached { resource })
}

/// The advice for a network failure. The host names come from what was `printed`, or else from the
/// first of `texts` that names any.
fn no_network(printed: &str, texts: &[&str]) -> Option<Advice> {
    NO_NETWORK.iter().find(|sign| printed.contains(*sign))?;
    let mut named = std::iter::once(&printed)
        .chain(texts)
        .map(|text| hosts_in(text));
    let hosts = named.find(|hosts| !hosts.is_empty()).unwrap_or_default();
    Some(Advice::NoNetwork { hosts })
}

/// The machine's files are not consulted: what a model is told must not depend on what exists out there.
fn is_outside(path: &str, prepared: &PreparedSandbox) -> bool {
    let path = Path::new(path);
    path.is_absolute()
        && path.iter().count() > 2
        && !["/dev", "/proc", "/sys"]
            .iter()
            .any(|kernels| path.starts_with(kernels))
        && !path.starts_with(prepared.root_seen())
        && !path.starts_with(prepared.tmp_seen())
        && !super::readable::covers(&prepared.blueprint.readable, path)
}

fn complaints(printed: &str) -> impl Iterator<Item = &str> {
    printed
        .lines()
        .filter(|line| UNREADABLE.iter().any(|sign| line.contains(sign)))
}

fn outside_paths<'a>(
    printed: &'a str,
    prepared: &'a PreparedSandbox,
) -> impl Iterator<Item = &'a str> {
    let parts = complaints(printed).flat_map(|line| line.split(['\'', '"', '‘', '’', ':']));
    parts
        .map(str::trim)
        .filter(|path| is_outside(path, prepared))
}

fn unreadable(path: &str) -> Option<Advice> {
    let is_fit_to_show = path.len() <= MAX_NAME_BYTES && !path.contains(char::is_control);
    is_fit_to_show.then(|| Advice::UnreadablePath {
        path: path.to_owned(),
    })
}

fn sandbox_faults(printed: &str, job: &RunSpec<'_>, prepared: &PreparedSandbox) -> Vec<Advice> {
    let mut advice: Vec<_> = limits_named(printed).collect();
    if job.hosts.is_none() {
        advice.extend(no_network(
            printed,
            &[&job.arguments.join(" "), &job.contents.script.text],
        ));
    }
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
        (is_outside(argument, prepared) && printed.contains(argument))
            || (is_bare && !is_own && complaints(printed).any(|line| line.contains(argument)))
    });
    let paths = Vec::from_iter(outside_paths(printed, prepared).chain(passed));
    advice.extend(no_tmp(&paths, prepared));
    // A file in /tmp that the caller named may well be the person's own.
    let may_be_input = |path: &&str| {
        !is_scratch_path(path) || job.arguments.iter().any(|argument| argument == path)
    };
    advice.extend(
        paths
            .into_iter()
            .filter(may_be_input)
            .filter_map(unreadable),
    );
    advice
}

/// Whether `path` looks like a program's scratch file. One that lies deeper in /tmp is more likely the person's own.
pub fn is_scratch_path(path: &str) -> bool {
    let below = |tmp| Path::new(path).strip_prefix(tmp).ok();
    below("/tmp")
        .or_else(|| below("/var/tmp"))
        .is_some_and(|rest| rest.iter().count() == 1)
}

fn no_tmp(outside: &[&str], prepared: &PreparedSandbox) -> Option<Advice> {
    let names_tmp = outside.iter().any(|path| is_scratch_path(path));
    (names_tmp && prepared.tier() != Tier::Namespaces).then_some(Advice::NoTmp)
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
fn missing_secrets(printed: &str, is_granted: impl Fn(&str) -> bool) -> Vec<Advice> {
    let messages = printed.lines().filter(|line| !line.starts_with("    "));
    let words =
        messages.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let is_missing = |word: &&str| {
        SECRET_WORDS.iter().any(|end| word.ends_with(end))
            && word.len() <= MAX_NAME_BYTES
            && is_variable_name(word)
            && !is_granted(word)
    };
    words
        .filter(is_missing)
        .map(|name| Advice::MissingSecret { name: name.into() })
        .collect()
}

/// The host names in `text`: in URLs, or in the lookup errors of Python, Node and curl.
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
        let raised = "    raise child_exception_type(errno_num, err_msg, err_filename)";
        let absent = "FileNotFoundError: [Errno 2] No such file or directory: 'soffice'";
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
