//! `skillhost connect`: the set-up for each MCP client. It only prints.

use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};
use skillhost_shared::Result;

use super::output::Output;
use crate::card::shell_word;
use crate::settings::Places;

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
pub struct Arguments {
    #[arg(ignore_case = true)]
    client: Client,
    /// Include --allow-exec in the printed set-up
    #[arg(long)]
    allow_exec: bool,
}

/// Something to type or paste, and where.
#[derive(Serialize)]
struct Step {
    instruction: &'static str,
    text: String,
}

#[derive(Serialize)]
struct SetUp {
    client: Client,
    server: Step,
    shell_rule: Option<Step>,
    notes: Vec<&'static str>,
}

const ABOUT_EXEC: &str = "Scripts are off unless `serve` has --allow-exec. With it, the agent may ask to run an enabled \
    skill's script; each run still needs your approval and is sandboxed. `skillhost exec sandboxed` switches it on for one launch.";
const ABOUT_SHELL_RULE: &str = "An agent's shell could run `skillhost install --yes` as you. The rule stops the plain attempt, \
    but not a command in disguise.";
const ABOUT_NO_DIALOG: &str =
    "This client may have no approval dialog. Keep `skillhost console` open, or use `skillhost approve ID`.";

pub fn run(arguments: &Arguments, output: &Output) -> Result<ExitCode> {
    let program = Places::from_environment()?.programs.join("skillhost").display().to_string();
    output.show(&set_up(arguments, &program), |set_up, look| {
        let step = |step: &Step| format!("{}\n\n{}\n\n", step.instruction, step.text.trim_end());
        let notes = set_up.notes.iter().map(|note| look.hang("  - ", note, &console::Style::new()));
        std::iter::once(&set_up.server).chain(&set_up.shell_rule).map(step).chain(notes).collect()
    })
}

fn set_up(&Arguments { client, allow_exec }: &Arguments, program: &str) -> SetUp {
    let args: &[&str] = if allow_exec { &["serve", "--allow-exec"] } else { &["serve"] };
    let pasted = |instruction, value: Value| Step { instruction, text: format!("{value:#}") };
    let servers = json!({ "mcpServers": { "skillhost": { "command": program, "args": args } } });
    let (server, shell_rule) = match client {
        Client::ClaudeCode => (
            Step {
                instruction: "Run:",
                text: format!("claude mcp add --scope user skillhost -- {} {}", shell_word(program), args.join(" ")),
            },
            Some(pasted(
                "Deny its shell the skillhost command, in ~/.claude/settings.json:",
                json!({ "permissions": { "deny": ["Bash(skillhost:*)", format!("Bash({program}:*)")] } }),
            )),
        ),
        Client::ClaudeDesktop => (
            pasted("Add to claude_desktop_config.json (Settings > Developer > Edit Config), and restart:", servers),
            None,
        ),
        Client::Codex => (
            Step {
                instruction: "Add to ~/.codex/config.toml (the long timeout leaves you time to read a card):",
                text: format!(
                    "[mcp_servers.skillhost]\ncommand = {}\nargs = {}\ntool_timeout_sec = 900",
                    json!(program),
                    json!(args)
                ),
            },
            Some(Step {
                instruction: "Deny its shell the skillhost command, in ~/.codex/rules/default.rules:",
                text: format!("prefix_rule(pattern = [{}], decision = \"forbidden\")", json!(["skillhost", program])),
            }),
        ),
        Client::Cursor => (
            pasted("Add to ~/.cursor/mcp.json:", servers),
            Some(pasted(
                "Deny the Cursor CLI's shell the skillhost command, in ~/.cursor/cli-config.json:",
                json!({ "permissions": { "deny": ["Shell(skillhost)"] } }),
            )),
        ),
        Client::VsCode => (
            pasted(
                "Add to the file that the command \"MCP: Open User Configuration\" opens:",
                json!({ "servers": { "skillhost": { "type": "stdio", "command": program, "args": args } } }),
            ),
            Some(pasted(
                "VS Code cannot deny a command, but this in settings.json makes it always ask you first:",
                json!({ "chat.tools.terminal.autoApprove": { "skillhost": false } }),
            )),
        ),
        Client::GeminiCli => (
            pasted("Add to ~/.gemini/settings.json:", servers),
            Some(Step {
                instruction: "Deny its shell the skillhost command, in ~/.gemini/policies/skillhost.toml:",
                text: format!(
                    "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {}\ndecision = \"deny\"\npriority = 900",
                    json!(["skillhost", program])
                ),
            }),
        ),
    };
    let mut notes = vec![ABOUT_EXEC];
    notes.extend(shell_rule.is_some().then_some(ABOUT_SHELL_RULE));
    notes.extend(matches!(client, Client::ClaudeDesktop | Client::GeminiCli).then_some(ABOUT_NO_DIALOG));
    SetUp { client, server, shell_rule, notes }
}
