//! The values that must reach no result and no log.

use serde_json::Value;

use crate::sandbox::Redactor;

pub const SHORTEST_SECRET_BYTES: usize = 8;

/// A short value, such as `eu` or the key `ollama`, turns up by chance: redacting it would damage texts and files.
pub fn can_be_redacted(value: &str) -> bool {
    value.trim().len() >= SHORTEST_SECRET_BYTES
}

pub struct Secrets {
    pub redactor: Redactor,
    any: bool,
}

impl Secrets {
    /// The values of those of `variables` that are set, and long enough.
    pub fn from_environment<'a>(variables: impl IntoIterator<Item = &'a String>) -> Self {
        let mut secrets = Self {
            redactor: Redactor::default(),
            any: false,
        };
        for value in variables
            .into_iter()
            .flat_map(std::env::var)
            .filter(|value| can_be_redacted(value))
        {
            secrets.redactor.add(&value);
            secrets.any = true;
        }
        secrets
    }

    pub fn redact(&self, text: &str) -> String {
        self.redactor.text(text).into_owned()
    }

    pub fn redact_json(&self, value: &mut Value) {
        if self.any {
            rewrite_strings(value, &|text| self.redact(text));
        }
    }
}

/// Rewrites every string in `value`, keys aside.
pub fn rewrite_strings(value: &mut Value, rewrite: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| rewrite_strings(item, rewrite)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| rewrite_strings(field, rewrite)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
