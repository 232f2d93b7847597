//! The execution switch of one launch.

use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a model's requests to run a script may be put to the person.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumIter,
    strum::IntoStaticStr,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ExecMode {
    /// No script runs, and running ones are stopped.
    #[default]
    Off,
    /// Scripts run in the sandbox, each after its approval.
    Sandboxed,
    /// Scripts run with all of your rights, each after its approval.
    Unsandboxed,
}

/// The switch at one moment. A plan binds it, so a yes from before a change is worth nothing after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Position {
    /// What it allows.
    pub mode: ExecMode,
    generation: u64,
}

/// The switch itself. Its clones move together.
#[derive(Clone, Default)]
pub struct Switch(Arc<Mutex<Position>>);

impl Switch {
    /// Where it is now.
    pub fn position(&self) -> Position {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves it. A change of mode voids every plan that was made before.
    pub fn set(&self, mode: ExecMode) {
        let mut position = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if position.mode != mode {
            *position = Position {
                mode,
                generation: position.generation + 1,
            };
        }
    }
}
