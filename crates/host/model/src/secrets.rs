//! The values that must reach no result and no log.

use serde_json::Value;

use crate::redact::Redactor;

/// The length from which a value is redacted.
pub const SHORTEST_SECRET_BYTES: usize = 8;

/// A short value, such as `eu` or the key `ollama`, turns up by chance: redacting it would damage texts and files.
pub fn can_be_redacted(value: &str) -> bool {
    value.trim().len() >= SHORTEST_SECRET_BYTES
}

/// The known secrets of one launch.
pub struct Secrets {
    /// Removes the secrets from text.
    pub redactor: Redactor,
    any: bool,
}

impl Secrets {
    /// The secrets among `values`. A value that is too short is skipped.
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut secrets = Self {
            redactor: Redactor::default(),
            any: false,
        };
        for value in values.into_iter().filter(|value| can_be_redacted(value)) {
            secrets.redactor.add(&value);
            secrets.any = true;
        }
        secrets
    }

    /// `text` without the secrets.
    pub fn redact(&self, text: &str) -> String {
        self.redactor.text(text).into_owned()
    }

    /// Takes the secrets out of every string in `value`.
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
