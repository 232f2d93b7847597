//! The `setup_skills` prompt.

use rmcp::model::{GetPromptRequestParams, GetPromptResult, ListPromptsResult};
use skillhost_shared::{Error, Result};

use crate::call::Call;

pub fn list() -> ListPromptsResult {
    ListPromptsResult::default()
}

pub fn get(_: &Call, request: GetPromptRequestParams) -> Result<GetPromptResult> {
    Err(Error::invalid(format!("there is no prompt called {}", request.name), "Use a name from prompts/list."))
}
