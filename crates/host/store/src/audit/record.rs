//! The format of one line.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::{ApprovalId, CallId, TaskId};
use skillhost_shared::Digest;

pub(crate) const FORMAT_VERSION: u64 = 1;
const HASH_OPENS: &str = r#","hash":""#;
const HASH_CLOSES: &str = "\"}";

/// What happened, as an operation tells it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuditEntry {
    /// The actor whose log gets the entry.
    pub actor: ActorName,
    /// What happened, in snake case.
    pub event: String,
    /// The task in which the event happened.
    pub task: Option<TaskId>,
    /// The command or tool call.
    pub call: Option<CallId>,
    /// The approval under which the event happened.
    pub approval: Option<ApprovalId>,
    /// The event's own facts.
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
        self.detail
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(field)
            .collect::<Vec<_>>()
            .join("  ")
    }
}

/// An entry and its position in the log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuditRecord {
    /// The format version.
    pub v: u64,
    /// Counts from 1 in each actor's log.
    pub seq: u64,
    /// When the record was written.
    pub time: Timestamp,
    /// The process that wrote the record.
    pub pid: u32,
    /// The recorded entry.
    #[serde(flatten)]
    pub entry: AuditEntry,
    /// The hash of the line before.
    pub prev: Option<Digest>,
    /// Whether the line that the record was read from does not match its own hash.
    #[serde(skip)]
    pub is_edited: bool,
}

impl AuditRecord {
    /// The record's line, with the line feed, and its hash: SHA-256 of the text before `,"hash":`.
    pub(crate) fn seal(&self) -> serde_json::Result<(String, Digest)> {
        let mut line = serde_json::to_string(self)?;
        line.pop();
        let hash = Digest::of(&line);
        Ok((format!("{line}{HASH_OPENS}{hash}{HASH_CLOSES}\n"), hash))
    }

    /// The record and hash of a line that is exactly as it was sealed.
    pub(crate) fn unseal(line: &[u8]) -> Option<(Self, Digest)> {
        let hash = sealed_hash(line)?;
        Some((serde_json::from_slice(line).ok()?, hash))
    }

    /// The record of a line, edited or not.
    pub(crate) fn read(line: &[u8]) -> Option<Self> {
        let mut records = serde_json::Deserializer::from_slice(line).into_iter();
        Some(Self {
            is_edited: sealed_hash(line).is_none(),
            ..records.next()?.ok()?
        })
    }
}

/// The hash of a line, if that is the one that the line states.
fn sealed_hash(line: &[u8]) -> Option<Digest> {
    let line = str::from_utf8(line).ok()?;
    let (body, stated) = line.strip_suffix(HASH_CLOSES)?.rsplit_once(HASH_OPENS)?;
    Some(Digest::of(body)).filter(|hash| hash.to_string() == stated)
}

/// `text` with the query, the user and the password of every URL in it left out.
pub fn without_queries(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    for spaced in text.split_inclusive(char::is_whitespace) {
        let word = spaced.trim_end();
        let mut parts = word.split("://");
        let before = parts.next().unwrap_or_default();
        clean.push_str(before);
        for after_scheme in parts {
            let authority = authority(after_scheme, before.contains('"'));
            let host_at = authority.rfind('@').map_or(0, |at| at + 1);
            let query_at = after_scheme.find('?');
            // A `?` before the `@` may be in a password or begin a query, so nothing is kept.
            let kept = after_scheme.get(host_at..query_at.unwrap_or(after_scheme.len()));
            clean.extend([
                if host_at > 0 { "://…@" } else { "://" },
                kept.unwrap_or_default(),
            ]);
            if query_at.is_some() {
                break;
            }
        }
        clean.push_str(&spaced[word.len()..]);
    }
    clean
}

/// A quote ends the authority only of a URL that is inside quotes, and only if it is not escaped.
/// Any other may be part of a password.
fn authority(after_scheme: &str, is_quoted: bool) -> &str {
    let authority = after_scheme.split('/').next().unwrap_or_default();
    let closes = |at: &usize| is_quoted && !authority[..*at].ends_with('\\');
    &authority[..authority
        .match_indices('"')
        .map(|(at, _)| at)
        .find(closes)
        .unwrap_or(authority.len())]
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

    #[test]
    fn users_and_passwords_go() {
        for (text, kept) in [
            (
                "--db=postgres://me:p@ss@db/x@y?q\n",
                "--db=postgres://…@db/x@y\n",
            ),
            ("a://u:p@h/,b://u:p@i me@h", "a://…@h/,b://…@i me@h"),
            ("a://u:p?q@h/x", "a://…@"),
            (r#"a://u:p"q@h/x"#, "a://…@h/x"),
            (r#"{"url":"a://u:p\"q@h"}"#, r#"{"url":"a://…@h"}"#),
            (
                r#"{"url":"a://h","to":"me@i"}"#,
                r#"{"url":"a://h","to":"me@i"}"#,
            ),
        ] {
            assert_eq!(without_queries(text), kept);
        }
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn any_changed_byte_breaks_the_seal(detail: String, at: prop::sample::Index, flip in 1..=255_u8) {
            let actor = ActorName::Exec;
            let event = "run".into();
            let detail = detail.into();
            let entry = AuditEntry { actor, event, task: None, call: None, approval: None, detail };
            let time = Timestamp::UNIX_EPOCH;
            let record = AuditRecord { v: FORMAT_VERSION, seq: 1, time, pid: 1, entry, prev: None, is_edited: false };
            let (line, hash) = record.seal().unwrap();
            let mut line = line.trim_end().as_bytes().to_vec();
            prop_assert_eq!(AuditRecord::unseal(&line).unwrap().1, hash);
            *at.get_mut(&mut line) ^= flip;
            prop_assert!(AuditRecord::unseal(&line).is_none());
        }
    }
}
