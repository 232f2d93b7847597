//! A workspace that a client has open.

use serde_json::{Value, json};

use super::mcp::Client;
use super::world::{World, text};

/// The skill that a workspace gets unless others are named.
pub const SKILL: &str = "kit";

pub struct Workspace {
    pub client: Client,
    pub id: String,
    /// The card that opened it, with its lines joined, and the result.
    pub card: String,
    pub opened: Value,
}

/// A card's text on one line, whatever its width.
pub fn unfolded(card: &str) -> String {
    card.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Workspace {
    /// Opens one in a new server, approving its card.
    #[track_caller]
    pub fn open(world: &World, mut arguments: Value) -> Self {
        let mut client = Client::with_forms(world);
        arguments
            .as_object_mut()
            .unwrap()
            .entry("skills")
            .or_insert(json!([SKILL]));
        let (card, opened) =
            client.answering("workspace_open", arguments, json!({ "approve": true }));
        assert!(opened.get("error").is_none(), "{opened:#}");
        Self {
            id: text(&opened["workspace_id"]).to_owned(),
            card: unfolded(&card),
            client,
            opened,
        }
    }

    /// `arguments` with the workspace's id added.
    pub fn with_id(&self, mut arguments: Value) -> Value {
        arguments["workspace_id"] = json!(self.id);
        arguments
    }

    /// Calls `workspace_<tool>`, which must show no card.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.client
            .call(&format!("workspace_{tool}"), self.with_id(arguments))
    }

    /// Calls `workspace_<tool>`, which must show a card, and approves. Gives the card and the result.
    #[track_caller]
    pub fn approving(&mut self, tool: &str, arguments: Value) -> (String, Value) {
        let arguments = self.with_id(arguments);
        let (card, result) = self.client.answering(
            &format!("workspace_{tool}"),
            arguments,
            json!({ "approve": true }),
        );
        (unfolded(&card), result)
    }

    #[track_caller]
    pub fn run(&mut self, command: &str) -> Value {
        self.call("run", json!({ "command": command }))
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn printed(&mut self, command: &str) -> String {
        let result = self.run(command);
        assert_eq!(result["exit_code"], 0, "{result:#}");
        text(&result["stdout"]).trim_end().to_owned()
    }

    /// Saves every change.
    #[track_caller]
    pub fn save(&mut self) -> Value {
        self.approving("save", json!({})).1
    }
}
