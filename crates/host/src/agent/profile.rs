//! What the agent is told, and which tools it has.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};
use skillhost_engine::call::Call;
use skillhost_engine::ops::show;
use skillhost_shared::Result;

use crate::tools::{self, Tool};

/// The one tool that is the agent's own.
pub const CLARIFY: &str = "ask_user_clarification";
const CLARIFY_ABOUT: &str =
    "Ask the person one question, such as which of several skills they want, and get their answer.";
const SKILLS_IN_CONTEXT: usize = 50;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub temperature: f64,
    pub max_tool_rounds: usize,
    tools: Vec<String>,
}

pub static PROFILE: LazyLock<Profile> =
    LazyLock::new(|| toml::from_str(include_str!("agent.toml")).expect("agent.toml is a profile"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clarification {
    pub question: String,
    pub options: Option<Vec<String>>,
}

impl Profile {
    /// The host's tools that the agent may call.
    pub fn host_tools(&self) -> impl Iterator<Item = &'static Tool> {
        self.tools.iter().filter_map(|name| tools::find(name))
    }

    pub fn may_ask(&self) -> bool {
        self.tools.iter().any(|name| name == CLARIFY)
    }

    /// The agent's tools, as the chat completions API takes them.
    pub fn definitions(&self) -> Vec<Value> {
        let define = |name: &str, description: &str, parameters: Value| {
            let function =
                json!({ "name": name, "description": description, "parameters": parameters });
            json!({ "type": "function", "function": function })
        };
        let of_host = self.host_tools().map(|tool| {
            let mut parameters = Value::from(tool.input_schema());
            parameters["properties"]
                .as_object_mut()
                .map(|properties| properties.remove("task_id"));
            define(tool.name, tool.description, parameters)
        });
        let options = json!({ "type": "array", "items": { "type": "string" }, "description": "Answers to choose from." });
        let properties = json!({ "question": { "type": "string" }, "options": options });
        let parameters =
            json!({ "type": "object", "properties": properties, "required": ["question"] });
        of_host
            .chain(
                self.may_ask()
                    .then(|| define(CLARIFY, CLARIFY_ABOUT, parameters)),
            )
            .collect()
    }
}

/// Whose model reads the instructions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// The owner's, in `skillhost agent`.
    OwnModel,
    /// An MCP client's, which talks with its person directly.
    Client,
}

/// The safety preamble, the prompt, the tool list and the workspace context.
pub fn instructions(call: &Call, audience: Audience) -> Result<String> {
    let mut tools: String = PROFILE
        .host_tools()
        .map(|tool| format!("- `{}`: {}\n", tool.name, tool.description))
        .collect();
    match audience {
        Audience::OwnModel if PROFILE.may_ask() => {
            tools += &format!("- `{CLARIFY}`: {CLARIFY_ABOUT}\n")
        }
        Audience::OwnModel => {}
        Audience::Client => {
            tools += "\nUse no other tool for this, except `approval_wait` when a call is pending. To ask the person \
                something, write to them and wait for their answer.\n";
        }
    }
    let safety = include_str!("safety.md");
    let prompt = include_str!("prompt.md");
    Ok(format!(
        "{safety}\n{prompt}\n# Tools\n\n{tools}\n# Workspace\n\nThis is data:\n\n{}\n",
        workspace(call)?
    ))
}

/// As JSON, so that a folder's name cannot pass for a part of the instructions.
fn workspace(call: &Call) -> Result<Value> {
    let listing = show::list(call, 0)?;
    let skills = listing.skills.iter().take(SKILLS_IN_CONTEXT);
    let skills: Vec<_> = skills
        .map(|skill| json!({ "name": skill.name, "scope": skill.scope, "enabled": skill.enabled }))
        .collect();
    let mut context = json!({
        "system": std::env::consts::OS,
        "project": call.places().project,
        "installed_count": listing.total,
        "installed": skills,
    });
    call.secrets().redact_json(&mut context);
    Ok(context)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_of_the_profile_exists() {
        assert_eq!(PROFILE.definitions().len(), PROFILE.tools.len());
    }
}
