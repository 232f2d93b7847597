//! The format of one line.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillhost_shared::Digest;

use crate::actors::ActorName;
use crate::ids::{ApprovalId, CallId, TaskId};

pub const FORMAT_VERSION: u64 = 1;
const HASH_OPENS: &str = r#","hash":""#;
const HASH_CLOSES: &str = "\"}";

/// What happened, as an operation tells it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuditEntry {
    pub actor: ActorName,
    pub event: String,
    pub task: Option<TaskId>,
    pub call: Option<CallId>,
    pub approval: Option<ApprovalId>,
    pub detail: Value,
}

impl AuditEntry {
    /// The detail on one line, for people.
    pub fn summary(&self) -> String {
        let field = |(key, value): (&String, &Value)| match value {
            Value::Null | Value::Bool(false) => None,
            Value::Array(items) if items.is_empty() => None,
            Value::String(text) => Some(format!("{key}={text}")),
            other => Some(format!("{key}={other}")),
        };
        self.detail.as_object().into_iter().flatten().filter_map(field).collect::<Vec<_>>().join("  ")
    }
}

/// An entry with its place in the log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuditRecord {
    /// The format version.
    pub v: u64,
    /// Counts from 1 in each actor's log.
    pub seq: u64,
    pub time: Timestamp,
    /// The process that wrote it.
    pub pid: u32,
    #[serde(flatten)]
    pub entry: AuditEntry,
    /// The hash of the line before.
    pub prev: Option<Digest>,
}

impl AuditRecord {
    /// The line, with its line feed, and its hash: SHA-256 of the text before `,"hash":`.
    pub fn seal(&self) -> serde_json::Result<(String, Digest)> {
        let mut line = serde_json::to_string(self)?;
        line.pop();
        let hash = Digest::of(&line);
        Ok((format!("{line}{HASH_OPENS}{hash}{HASH_CLOSES}\n"), hash))
    }

    /// The record and hash of a line that is exactly as it was sealed.
    pub fn unseal(line: &[u8]) -> Option<(Self, Digest)> {
        let line = str::from_utf8(line).ok()?;
        let (body, stated) = line.strip_suffix(HASH_CLOSES)?.rsplit_once(HASH_OPENS)?;
        let hash = Digest::of(body);
        (hash.to_string() == stated).then_some((serde_json::from_str(line).ok()?, hash))
    }
}

/// `text` with the query of every URL in it left out.
pub fn without_queries(text: &str) -> String {
    let word_without_query = |word: &str| match word.find("://").and_then(|url| Some(url + word[url..].find('?')?)) {
        Some(query) => format!("{}{}", &word[..query], &word[word.trim_end().len()..]),
        None => word.to_owned(),
    };
    text.split_inclusive(char::is_whitespace).map(word_without_query).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn queries_go_and_the_rest_stays() {
        assert_eq!(
            without_queries("why? see https://a.example/x?token=1 and b://c?d"),
            "why? see https://a.example/x and b://c"
        );
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn any_changed_byte_breaks_the_seal(detail: String, at: prop::sample::Index, flip in 1..=255_u8) {
            let entry = AuditEntry { actor: ActorName::Exec, event: "run".into(), task: None, call: None, approval: None, detail: detail.into() };
            let record = AuditRecord { v: FORMAT_VERSION, seq: 1, time: Timestamp::UNIX_EPOCH, pid: 1, entry, prev: None };
            let (line, hash) = record.seal().unwrap();
            let mut line = line.trim_end().as_bytes().to_vec();
            prop_assert_eq!(AuditRecord::unseal(&line).unwrap().1, hash);
            *at.get_mut(&mut line) ^= flip;
            prop_assert!(AuditRecord::unseal(&line).is_none());
        }
    }
}
