//! Merging and filtering the logs.

use std::path::Path;

use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::{ApprovalId, CallId, TaskId};
use skillhost_shared::Result;
use strum::IntoEnumIterator;

use super::files::{LogFiles, Part};
use super::record::AuditRecord;

/// Which records are wanted.
#[derive(Debug, Clone, Default)]
pub struct AuditFilter {
    /// Only this actor's log.
    pub actor: Option<ActorName>,
    /// Only this task.
    pub task: Option<TaskId>,
    /// Only this command or tool call.
    pub call: Option<CallId>,
    /// Only this approval.
    pub approval: Option<ApprovalId>,
    /// Only records before this time, such as 2027-01-02T09:00:00Z.
    pub before: Option<jiff::Timestamp>,
}

impl AuditFilter {
    /// Text that every wanted line has, so that the others need not be parsed.
    fn needle(&self) -> &str {
        let ids = [
            self.approval.as_ref().map(ApprovalId::as_str),
            self.call.as_ref().map(CallId::as_str),
            self.task.as_ref().map(TaskId::as_str),
        ];
        ids.into_iter().flatten().next().unwrap_or("\n")
    }

    fn accepts(&self, record: &AuditRecord) -> bool {
        let entry = &record.entry;
        (self.task.is_none() || self.task == entry.task)
            && (self.call.is_none() || self.call == entry.call)
            && (self.approval.is_none() || self.approval == entry.approval)
            && self.before.is_none_or(|before| record.time < before)
    }
}

/// The newest `limit` records that pass `filter`, oldest first. No more of a log is read than they need.
pub fn read_latest(state: &Path, filter: &AuditFilter, limit: usize) -> Result<Vec<AuditRecord>> {
    let mut logs = Vec::new();
    for actor in
        ActorName::iter().filter(|actor| filter.actor.is_none_or(|wanted| wanted == *actor))
    {
        let mut log = Backwards {
            parts: LogFiles::new(state, actor).snapshot()?.1,
            text: Vec::new(),
            filter,
        };
        logs.extend(log.next()?.map(|newest| (newest, log)));
    }
    let mut records = Vec::new();
    while records.len() < limit
        && let Some(latest) = (0..logs.len()).max_by_key(|index| logs[*index].0.time)
    {
        let (record, mut log) = logs.swap_remove(latest);
        records.push(record);
        logs.extend(log.next()?.map(|older| (older, log)));
    }
    records.reverse();
    Ok(records)
}

/// Reads one log backwards from the end.
struct Backwards<'a> {
    parts: Vec<Part>,
    /// What is left of the part being read.
    text: Vec<u8>,
    filter: &'a AuditFilter,
}

impl Backwards<'_> {
    /// A line that is not a record is skipped.
    fn next(&mut self) -> Result<Option<AuditRecord>> {
        let needle = self.filter.needle().as_bytes();
        loop {
            let Some(hit) = memchr::memmem::rfind(&self.text, needle) else {
                let Some(part) = self.parts.pop() else {
                    return Ok(None);
                };
                // Searching forwards is the faster way to learn that a part has nothing.
                self.text = Some(part.read()?)
                    .filter(|text| memchr::memmem::find(text, needle).is_some())
                    .unwrap_or_default();
                continue;
            };
            let start = memchr::memrchr(b'\n', &self.text[..hit]).map_or(0, |end| end + 1);
            let record = serde_json::Deserializer::from_slice(&self.text[start..])
                .into_iter()
                .next();
            let record = record
                .and_then(Result::ok)
                .filter(|record| self.filter.accepts(record));
            self.text.truncate(start);
            if record.is_some() {
                return Ok(record);
            }
        }
    }
}
