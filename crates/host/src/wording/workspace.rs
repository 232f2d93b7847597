//! What a workspace has to say, with the request that would fix it.

use serde_json::{Value, json};
use skillhost_engine::caller::Caller;
use skillhost_engine::card::shell_word;
use skillhost_engine::workspaces::{ForwardedPort, Notice};
use skillhost_model::ids::WorkspaceId;
use skillhost_sandbox::{Advice, Key, Resource, Runtime};
use skillhost_shared::protocol::unpack::{Basis, NeededPackage};
use skillhost_shared::text::{human_size, shorten};
use skillhost_shared::{HostName, SkillName};

const NAMED_PATHS: usize = 10;
const PATH_CHARS: usize = 200;
const NAMED_PACKAGES: usize = 20;

pub fn resume(id: &WorkspaceId, caller: Caller) -> String {
    match caller {
        Caller::Model => format!(
            "Its unsaved files are kept for seven days. If any of them is wanted, call workspace_open with {}.",
            json!({ "workspace_id": id })
        ),
        Caller::Person => format!(
            "Its unsaved files are kept for seven days: `skillhost workspace save {id}` saves them, \
             and `skillhost shell --resume {id}` goes on."
        ),
    }
}

pub fn usage(skill: &SkillName) -> String {
    format!(
        "Run this skill's commands and code in a workspace (workspace_open). There its folder is \
         $SKILLS/{skill}: write that for {{baseDir}}, ${{SKILL_DIR}} or an agent's skills/{skill}, and before \
         paths such as scripts/x.py. A save writes files only: make commits, branches and worktrees outside, \
         with your own shell."
    )
}

/// A command chooses what it prints, so this is only ever a suggestion, and each request has its own card.
pub fn notice(id: &WorkspaceId, notice: &Notice, caller: Caller) -> String {
    let asking = Asking { id, caller };
    match notice {
        Notice::Opened => {
            "Follow the skill's instructions with workspace_run, then call workspace_save. \
                           Use relative paths for the folder's files."
                .into()
        }
        Notice::Installing => {
            "The packages are still being installed. A command waits for them.".into()
        }
        Notice::MayNeed(packages) => may_need(packages),
        Notice::OfferFailed(error) => format!(
            "The workspace is open without the packages that its skills ask for, because {error}. {} \
             To name the ones that the job needs: {}",
            error.hint(),
            asking.packages(Runtime::Python, &[])
        ),
        Notice::KeyGranted(key) => format!(
            "The key {key}. Use its variable as usual: it holds a placeholder, which becomes the key there."
        ),
        Notice::StillRunning(run) => format!(
            "The command is still running. Call workspace_wait with {}.",
            json!({ "workspace_id": id, "run_id": run })
        ),
        Notice::OutputCut(run) => super::advice::output_cut(run, caller),
        Notice::Flooded(bytes) => format!(
            "The command was stopped, because it printed over {} (`limits.command_output_bytes`). \
             Have it print less, or send its output to a file.",
            human_size(*bytes)
        ),
        Notice::Lacked(advice) => asking.fix(advice),
        Notice::UsedOriginal(path, copy) => {
            format!("Commands see only copies. That of `{path}` is at `{copy}`.")
        }
        Notice::UsedPlaceholder => {
            "Write $SKILLS/NAME, with the skill's name, in place of {baseDir}.".into()
        }
        Notice::MisplacedSkillFile(path) => format!("The skill's file is at {path}."),
        Notice::NeedsHttps(host) => format!(
            "A request to {host} was refused, so any answer that the command kept is only that refusal. \
             Write https://{host}/ in the URL, with no port."
        ),
        Notice::HistoryChanged => {
            "Commits, branches and worktrees made here never reach the real repository. \
            Save the changed files, and then repeat the Git commands outside the workspace."
                .into()
        }
        Notice::Limitations(sentences) => sentences.join(" "),
        Notice::Forwarded(ForwardedPort { port, url }) => match caller {
            Caller::Person => format!("A server on port {port} will be at {url}"),
            Caller::Model => format!(
                "Start the server on port {port}, in the background. Give the person {url} in place of \
                 http://localhost:{port}/, with the same path and query. Commands keep using localhost."
            ),
        },
        Notice::MissedLeftOut(entry) if entry.path.ends_with(".git") => format!(
            "There is no Git history here: {}. {}",
            entry.reason,
            asking.add("--history", "history", json!(true))
        ),
        Notice::MissedLeftOut(entry) => format!(
            "`{}` was left out of the workspace: {}. What Git ignores can be named as an input.",
            entry.path, entry.reason
        ),
        Notice::ProcessesEnded(cause) => format!(
            "Every process of the workspace has ended{}. Its files stay, but one that was being \
             written may be cut short. Start any server again.",
            cause.map_or(String::new(), |resource| format!(
                ", at its limit on {resource}"
            ))
        ),
        Notice::Rebuilt => {
            "Background processes were ended, to take in the new skill's packages.".into()
        }
        Notice::Conflicts(paths) => format!(
            "Changed both outside and in the workspace: {}. The workspace keeps its own version, and a \
             save puts that beside the person's.",
            some_of(paths)
        ),
        Notice::HeldBack(paths) => format!(
            "New outside, and not copied in because this workspace has a host or a port: {}. To ask for \
             them, call workspace_open with {}.",
            some_of(paths),
            json!({ "workspace_id": id })
        ),
        Notice::HistoryWithheld(paths) => format!(
            "There is no Git history here after all, because it holds files that are left out: {}. {}",
            some_of(paths),
            asking.add("--history", "history", json!(true))
        ),
        Notice::Failed(error) => format!("{error}. {}", error.hint()),
    }
}

fn may_need(packages: &[NeededPackage]) -> String {
    let named = &packages[..packages.len().min(NAMED_PACKAGES)];
    let names = Vec::from_iter(named.iter().map(ToString::to_string)).join(", ");
    let warning = match named.iter().any(|one| one.basis == Basis::Guessed) {
        true => " Anyone could own a guessed name.",
        false => "",
    };
    let (more, installer) = match packages.len() - named.len() {
        0 => (String::new(), ""),
        more => (
            format!(" and {more} more"),
            " A script that installs that many by itself needs its index in allow_hosts instead: \
             registry.npmjs.org, or pypi.org and files.pythonhosted.org.",
        ),
    };
    format!(
        "The skills' files also suggest these packages, which are not installed: {names}{more}.{warning} \
         If the job needs one, add it with workspace_open.{installer}"
    )
}

fn some_of(paths: &[String]) -> String {
    let named = Vec::from_iter(
        paths
            .iter()
            .take(NAMED_PATHS)
            .map(|path| shell_word(&shorten(path, PATH_CHARS))),
    )
    .join(", ");
    match paths.len().saturating_sub(NAMED_PATHS) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

struct Asking<'a> {
    id: &'a WorkspaceId,
    caller: Caller,
}

impl Asking<'_> {
    /// The request that adds `value` to the workspace.
    fn add(&self, flag: &str, argument: &str, value: Value) -> String {
        if self.caller == Caller::Model {
            let arguments = json!({ "workspace_id": self.id, argument: value });
            return format!("Call workspace_open with {arguments}.");
        }
        let values = value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let flags: Vec<_> = values
            .map(|value| format!("{flag} {}", shell_word(value)))
            .collect();
        format!(
            "Run it again with {}.",
            if flags.is_empty() {
                flag.to_owned()
            } else {
                flags.join(" ")
            }
        )
    }

    fn packages(&self, runtime: Runtime, packages: &[String]) -> String {
        let kind = if runtime == Runtime::Node {
            "node"
        } else {
            "python"
        };
        let packages = if packages.is_empty() {
            json!(["PACKAGE"])
        } else {
            json!(packages)
        };
        self.add(&format!("--{kind}"), kind, packages)
    }

    fn hosts(&self, hosts: &[HostName]) -> String {
        let hosts = if hosts.is_empty() {
            json!(["HOST"])
        } else {
            json!(hosts)
        };
        self.add("--allow-host", "allow_hosts", hosts)
    }

    fn fix(&self, advice: &Advice) -> String {
        let fix = match advice {
            Advice::MissingModule {
                runtime, package, ..
            } => self.packages(*runtime, std::slice::from_ref(package)),
            Advice::OwnModule { .. } => super::advice::OWN_MODULE.into(),
            Advice::InstallRefused { runtime, packages } => self.packages(*runtime, packages),
            Advice::RefusedHost { host } => self.hosts(std::slice::from_ref(host)),
            Advice::NoNetwork { hosts } => self.hosts(hosts),
            Advice::UnreadablePath { path } => format!(
                "The folder's files are at relative paths, inputs in $INPUTS, and scratch files belong in \
                 $TMPDIR. For a file from outside: {}",
                self.add("--input", "inputs", json!([path]))
            ),
            Advice::NoTmp => {
                "Write $TMPDIR in its place, also in a skill's script: $SKILLS is a writable copy."
                    .into()
            }
            Advice::MissingBrowser => super::advice::BROWSER.into(),
            Advice::MissingProgram { .. } => format!(
                "If a Python or Node package has it, add that with {}. Otherwise a person can install it with the \
                 system's package manager.",
                match self.caller {
                    Caller::Model => "workspace_open",
                    _ => "--python or --node",
                }
            ),
            Advice::OutOfTime { .. } => {
                let time = if self.caller == Caller::Model {
                    "timeout_s"
                } else {
                    "--timeout"
                };
                format!(
                    "Give it less work, or more time with {time}. Start a server in the background, with `&`."
                )
            }
            Advice::LimitReached { resource } => {
                let (relief, setting) = match resource {
                    Resource::Memory => ("Give it less work", "workspace_memory_bytes"),
                    Resource::Processes => ("Start fewer at once", "workspace_processes"),
                    Resource::Disk => (
                        "A file that was being written may be cut short. Delete files, and check that \
                         the disk is not full",
                        "workspace_disk_bytes",
                    ),
                    Resource::Files => ("Delete files", "workspace_files"),
                };
                format!(
                    "{relief}, or have a person raise `{setting}` under [limits] in the config file."
                )
            }
            Advice::MissingSecret { name } => format!(
                "{} If the config file lacks it: {}",
                self.add("--key", "keys", json!([name])),
                Key::how_to_add(name)
            ),
            Advice::ReadOnlyInput
            | Advice::FilesNotKept { .. }
            | Advice::OutputNotKept { .. }
            | Advice::OutputNotDelivered { .. }
            | Advice::ProcessesKilled => String::new(),
        };
        format!("{}. {fix}", advice.to_string().trim_end_matches('.'))
    }
}
