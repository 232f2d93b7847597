//! An id of which a person typed only the start, as git allows for a commit.

use std::fmt::{self, Display};
use std::str::FromStr;

use skillhost_model::codes::Code;
use skillhost_shared::{Error, Result};

/// Fewer would too often fit another id than the one that was meant, once that one has gone.
const LEAST_DIGITS: usize = 4;
pub const IDS_IN_A_MESSAGE: usize = 5;

/// The first digits of an id, with or without its kind: `run_1cf0` or `1cf0`.
#[derive(Debug, Clone)]
pub struct IdPrefix(String);

fn digits_of(id: &str) -> &str {
    id.split_once('_').map_or(id, |(_, digits)| digits)
}

impl FromStr for IdPrefix {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = digits_of(text);
        if digits.len() < LEAST_DIGITS || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(format!(
                "give an id, or at least its first {LEAST_DIGITS} digits"
            ));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl IdPrefix {
    /// How a whole id would start, if it is of `kind` unless another was typed.
    pub fn with_kind(&self, kind: &str) -> String {
        if self.0.contains('_') {
            self.0.clone()
        } else {
            format!("{kind}_{}", self.0)
        }
    }

    /// The one of `ids` that it stands for, if any. Several are an error.
    pub fn choose<Id: Display>(&self, ids: impl IntoIterator<Item = Id>) -> Result<Option<Id>> {
        let fits = |id: &Id| {
            let id = id.to_string();
            id.starts_with(&self.0) || digits_of(&id).starts_with(&self.0)
        };
        let mut fitting: Vec<_> = ids
            .into_iter()
            .filter(fits)
            .take(IDS_IN_A_MESSAGE)
            .collect();
        if fitting.len() < 2 {
            return Ok(fitting.pop());
        }
        let ids: Vec<_> = fitting.iter().map(Id::to_string).collect();
        let message = format!("several ids start with {self}, such as {}", ids.join(", "));
        Err(Error::new(
            Code::ChoiceRequired,
            message,
            "Give more of its digits.",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_stands_for_one_id_or_none() {
        let choose = |typed: &str| {
            typed
                .parse::<IdPrefix>()
                .unwrap()
                .choose(["run_abcd01", "run_abcd12"])
        };
        for typed in ["abcd1", "ABCD1", "run_abcd1", "run_abcd12"] {
            assert_eq!(choose(typed), Ok(Some("run_abcd12")));
        }
        for typed in ["bcd1", "task_abcd1", "abcd123"] {
            assert_eq!(choose(typed), Ok(None));
        }
        assert!(choose("abcd").unwrap_err().is(Code::ChoiceRequired));
        assert!(
            ["", "abc", "run_", "run_abc", "abcg"]
                .iter()
                .all(|typed| typed.parse::<IdPrefix>().is_err())
        );
    }
}
