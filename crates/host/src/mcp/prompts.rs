//! The `setup_skills` prompt.

use rmcp::model::{
    GetPromptRequestParams, GetPromptResult, ListPromptsResult, Prompt, PromptArgument,
    PromptMessage, Role,
};
use serde::Deserialize;
use skillhost_engine::call::Call;
use skillhost_shared::{Error, Result};

use crate::agent::{Audience, instructions};

const NAME: &str = "setup_skills";
const ABOUT: &str = "Find, install and remove Agent Skills, with your approval for each change";
const NO_REQUEST: &str = "Ask me what I would like a skill for.";

#[derive(Deserialize)]
struct Arguments {
    request: Option<String>,
}

pub fn list() -> ListPromptsResult {
    let request = PromptArgument::new("request")
        .with_description("What you want a skill for")
        .with_required(false);
    ListPromptsResult::with_all_items(vec![
        Prompt::new(NAME, Some(ABOUT), Some(vec![request])).with_title("Set up skills"),
    ])
}

pub fn get(call: &Call, params: GetPromptRequestParams) -> Result<GetPromptResult> {
    if params.name != NAME {
        return Err(Error::invalid(
            format!("there is no prompt called {}", params.name),
            "Use a name from prompts/list.",
        ));
    }
    let Arguments { request } = crate::tools::parse(NAME, params.arguments.unwrap_or_default())?;
    let request = request
        .as_deref()
        .map(str::trim)
        .filter(|request| !request.is_empty())
        .unwrap_or(NO_REQUEST);
    let text = format!(
        "{}\n# The person's request\n\n{request}\n",
        instructions(call, Audience::Client)?
    );
    Ok(
        GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)])
            .with_description(ABOUT),
    )
}
