//! The setup agent: a model that finds and installs skills through the same tools, and cards, as an MCP client.

mod attempts;
mod conversation;
mod model;
mod profile;

pub use self::conversation::{Action, Conversation, Person, Turn};
pub use self::profile::{Audience, instructions};

/// Why the agent stopped, or refused one of its model's calls.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum AgentCode {
    /// The config file names no model, or its key is not set.
    AgentNotConfigured,
    /// The endpoint's answer is not a chat completion.
    ModelInvalid,
    /// The model was still calling tools after its last round.
    RoundLimit,
    /// The agent has no such tool.
    ToolUnknown,
    /// This tool call was declined or failed a moment ago.
    RetryRefused,
    /// Nobody answered the model's question.
    NoAnswer,
}
