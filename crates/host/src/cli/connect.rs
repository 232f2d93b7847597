//! `skillhost connect`: the set-up for each MCP client. It only prints.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};
use skillhost_engine::card::shell_word;
use skillhost_model::settings::Places;
use skillhost_shared::Result;

use super::output::Output;
use crate::config::find_places;

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(name = "vscode", alias = "vs-code")]
    #[serde(rename = "vscode")]
    VsCode,
    #[value(alias = "gemini")]
    GeminiCli,
}

#[derive(clap::Args)]
pub struct ConnectFlags {
    #[arg(ignore_case = true)]
    client: Client,
    /// Include --allow-exec in the printed set-up
    #[arg(long)]
    allow_exec: bool,
}

/// Something to type or paste, and where.
#[derive(Serialize)]
struct SetupStep {
    instruction: &'static str,
    text: String,
}

#[derive(Serialize)]
struct SetUp {
    client: Client,
    server: SetupStep,
    shell_rule: Option<SetupStep>,
    notes: Vec<&'static str>,
}

const ABOUT_EXEC: &str = "Scripts are off unless `serve` has --allow-exec. With it, the agent may ask to run an \
    enabled skill's script; each run still needs your approval and is sandboxed. `skillhost exec sandboxed` switches \
    it on for one launch.";
const ABOUT_SHELL_RULE: &str = "An agent's shell could run `skillhost install --yes` as you. The rule stops the plain \
    attempt, but not a command in disguise.";
const ABOUT_NO_DIALOG: &str = "This client may have no approval dialog. Keep `skillhost console` open, or use `skillhost approve ID`.";

pub fn run(
    &ConnectFlags { client, allow_exec }: &ConnectFlags,
    output: &Output,
) -> Result<ExitCode> {
    let launch = LaunchConfig::new(&find_places()?, allow_exec);
    let shell_rule = shell_rule(client, &launch.command);
    let mut notes = vec![ABOUT_EXEC];
    notes.extend(shell_rule.is_some().then_some(ABOUT_SHELL_RULE));
    notes.extend(
        matches!(client, Client::ClaudeDesktop | Client::GeminiCli).then_some(ABOUT_NO_DIALOG),
    );
    output.show(
        &SetUp {
            client,
            server: server(client, &launch),
            shell_rule,
            notes,
        },
        |set_up, look| {
            let step =
                |step: &SetupStep| format!("{}\n\n{}\n\n", step.instruction, step.text.trim_end());
            let notes = set_up
                .notes
                .iter()
                .map(|note| look.hang("  - ", note, &console::Style::new()));
            std::iter::once(&set_up.server)
                .chain(&set_up.shell_rule)
                .map(step)
                .chain(notes)
                .collect()
        },
    )
}

/// How a client starts the server, under the names that most clients' settings use.
#[derive(Serialize)]
struct LaunchConfig {
    command: String,
    args: &'static [&'static str],
    /// The server's environment. A client hands its servers few of the user's variables. Without
    /// these, the server would keep its state elsewhere, and neither see the skills of the command
    /// line nor be found by the console.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<&'static str, String>,
}

impl LaunchConfig {
    fn new(places: &Places, allow_exec: bool) -> Self {
        let set = |name| {
            Some((
                name,
                std::env::var(name).ok().filter(|value| !value.is_empty())?,
            ))
        };
        let env = match set("SKILLHOST_HOME") {
            // Its value may be relative.
            Some((name, _)) => [(name, places.state.display().to_string())].into(),
            None => ["XDG_CONFIG_HOME", "XDG_DATA_HOME"]
                .into_iter()
                .filter_map(set)
                .collect(),
        };
        let args: &[&str] = if allow_exec {
            &["serve", "--allow-exec"]
        } else {
            &["serve"]
        };
        Self {
            command: places.programs.join("skillhost").display().to_string(),
            args,
            env,
        }
    }

    fn claude_command(&self) -> String {
        let option = |(name, value)| format!(" --env {}", shell_word(&format!("{name}={value}")));
        let env: String = self.env.iter().map(option).collect();
        // `--env` takes any number of words, so another option stands between it and the server's name.
        format!(
            "claude mcp add{env} --scope user skillhost -- {} {}",
            shell_word(&self.command),
            self.args.join(" ")
        )
    }

    fn codex_table(&self) -> String {
        let env: String = self
            .env
            .iter()
            .map(|(name, value)| format!("env.{name} = {}\n", json!(value)))
            .collect();
        let command = json!(self.command);
        let args = json!(self.args);
        format!(
            "[mcp_servers.skillhost]\ncommand = {command}\nargs = {args}\n{env}tool_timeout_sec = 900"
        )
    }
}

fn pasted(instruction: &'static str, value: &Value) -> SetupStep {
    SetupStep {
        instruction,
        text: format!("{value:#}"),
    }
}

fn server(client: Client, launch: &LaunchConfig) -> SetupStep {
    let servers = json!({ "mcpServers": { "skillhost": launch } });
    match client {
        Client::ClaudeCode => SetupStep {
            instruction: "Run:",
            text: launch.claude_command(),
        },
        Client::ClaudeDesktop => pasted(
            "Add to claude_desktop_config.json (Settings > Developer > Edit Config), and restart:",
            &servers,
        ),
        Client::Codex => SetupStep {
            instruction: "Add to ~/.codex/config.toml (the long timeout leaves you time to read a card):",
            text: launch.codex_table(),
        },
        Client::Cursor => pasted("Add to ~/.cursor/mcp.json:", &servers),
        Client::VsCode => {
            let mut servers = json!({ "servers": { "skillhost": launch } });
            servers["servers"]["skillhost"]["type"] = "stdio".into();
            pasted(
                "Add to the file that the command \"MCP: Open User Configuration\" opens:",
                &servers,
            )
        }
        Client::GeminiCli => pasted("Add to ~/.gemini/settings.json:", &servers),
    }
}

/// What keeps the client's own shell from running `program`, if it has a shell.
fn shell_rule(client: Client, program: &str) -> Option<SetupStep> {
    let spellings = json!(["skillhost", program]);
    Some(match client {
        Client::ClaudeCode => pasted(
            "Deny its shell the skillhost command, in ~/.claude/settings.json:",
            &json!({ "permissions": { "deny": ["Bash(skillhost:*)", format!("Bash({program}:*)")] } }),
        ),
        Client::ClaudeDesktop => return None,
        Client::Codex => SetupStep {
            instruction: "Deny its shell the skillhost command, in ~/.codex/rules/default.rules:",
            text: format!("prefix_rule(pattern = [{spellings}], decision = \"forbidden\")"),
        },
        Client::Cursor => pasted(
            "Deny the Cursor CLI's shell the skillhost command, in ~/.cursor/cli-config.json:",
            &json!({ "permissions": { "deny": ["Shell(skillhost)"] } }),
        ),
        Client::VsCode => pasted(
            "VS Code cannot deny a command, but this in settings.json makes it always ask you first:",
            &json!({ "chat.tools.terminal.autoApprove": { "skillhost": false } }),
        ),
        Client::GeminiCli => SetupStep {
            instruction: "Deny its shell the skillhost command, in ~/.gemini/policies/skillhost.toml:",
            text: format!(
                "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {spellings}\n\
                 decision = \"deny\"\npriority = 900"
            ),
        },
    })
}
