//! Variables of the host's environment that a run may be granted.

use std::{env, fmt};

use skillhost_model::redact::{Redactable, Redactor};
use skillhost_model::secrets::{SHORTEST_SECRET_BYTES, can_be_redacted};
use skillhost_model::settings::ExecSettings;
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::{Error, Result};

use super::launch::is_reserved;
use super::named::Asker;

/// A variable for a script, whose value is never shown.
#[derive(Clone)]
pub struct SecretVariable {
    name: String,
    pub(super) value: String,
}

impl fmt::Debug for SecretVariable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

fn refused(message: String, hint: &str) -> Error {
    Error::new(ExecCode::GrantRefused, message, hint)
}

/// Whether `name` has the form of a variable's name.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl SecretVariable {
    /// Checks that a script can be given a variable of this name.
    pub fn new(name: &str, value: String) -> Result<Self> {
        if !is_variable_name(name) {
            // What was given may be NAME=value, so it is not repeated.
            return Err(refused(
                "a secret is named by its variable alone".into(),
                "Give a name such as API_KEY.",
            ));
        }
        if is_reserved(name) {
            return Err(refused(
                format!("{name} controls how a script is started"),
                "Put the secret in another variable.",
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            value,
        })
    }

    /// The variable's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Redactable for SecretVariable {
    fn add_to(&self, redactor: &mut Redactor) {
        redactor.add(&self.value);
    }
}

impl SecretVariable {
    /// The variable `name` of this process, if `asker` may ask for it.
    pub fn grant(settings: &ExecSettings, name: &str, asker: Asker<'_>) -> Result<Self> {
        let mut secret = Self::new(name, String::new())?;
        if matches!(asker, Asker::Model { .. })
            && !settings.secrets.iter().any(|listed| listed == name)
        {
            let hint = "Only the owner can add it to `secrets` under [exec] in the config file.";
            return Err(refused(
                format!("{name} is not among the secrets that may be asked for"),
                hint,
            ));
        }
        secret.value = env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .ok_or_else(|| {
                refused(
                    format!("{name} is not set in skillhost's environment"),
                    "Set it where skillhost is started.",
                )
            })?;
        if !can_be_redacted(&secret.value) {
            let message = format!(
                "{name} is under {SHORTEST_SECRET_BYTES} bytes, too short to tell from other text"
            );
            return Err(refused(
                message,
                "Pass a value that is no secret as an argument.",
            ));
        }
        Ok(secret)
    }
}
