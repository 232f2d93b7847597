//! The `[agent]` table of the config file.

use std::num::NonZeroU32;

use serde::Deserialize;
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::{Error, Result};

use super::AgentCode;
use crate::net::{EndpointUrl, Secret};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    pub(super) url: Option<EndpointUrl>,
    pub(super) model: Option<String>,
    key_env: Option<String>,
    pub(super) timeout_s: Option<NonZeroU32>,
}

impl AgentSettings {
    /// `script_secrets` is `exec.secrets`. A wrong `key_env` is not quoted, since it may be the key itself.
    pub fn check(&self, script_secrets: &[String]) -> Result<(), String> {
        match &self.key_env {
            Some(name) if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') => {
                Err("agent.key_env must be the name of a variable, such as OPENAI_API_KEY, and not the key".into())
            }
            Some(name) if script_secrets.contains(name) => {
                Err(format!("exec.secrets lists {name}, which is agent.key_env and is never given to a script"))
            }
            _ => Ok(()),
        }
    }

    /// The variable that holds the key.
    pub fn secret_variable(&self) -> Option<&String> {
        self.key_env.as_ref()
    }

    /// Refuses to give the variable `name` to a script if it holds the model's key, whoever asks.
    pub fn keep_key_from_script(&self, name: &str) -> Result<()> {
        if self.key_env.as_deref() != Some(name) {
            return Ok(());
        }
        let message = format!("{name} is the setup agent's key, which is never given to a script");
        Err(Error::new(
            ExecCode::GrantRefused,
            message,
            "Give the script a key of its own, in another variable.",
        ))
    }

    pub(super) fn key(&self) -> Result<Option<Secret>> {
        let unset = |_| {
            let hint = "Set it where skillhost is started, or take key_env out if the server needs no key.";
            Error::new(
                AgentCode::AgentNotConfigured,
                "the variable that agent.key_env names is not set",
                hint,
            )
        };
        self.key_env
            .as_ref()
            .map(|name| std::env::var(name).map(Secret::from).map_err(unset))
            .transpose()
    }
}
