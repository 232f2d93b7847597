//! The values that must reach no result and no log.

use serde_json::Value;

use crate::sandbox::Redactor;

pub struct Secrets {
    pub redactor: Redactor,
    any: bool,
}

impl Secrets {
    /// The values of those of `variables` that are set.
    pub fn from_environment<'a>(variables: impl IntoIterator<Item = &'a String>) -> Self {
        let mut secrets = Self { redactor: Redactor::default(), any: false };
        for value in variables.into_iter().flat_map(std::env::var) {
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
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_strings(item, rewrite)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite_strings(field, rewrite)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
