//! Merging and filtering the logs.

use std::path::Path;

use skillhost_shared::Result;
use strum::IntoEnumIterator;

use super::files::LogFiles;
use super::record::AuditRecord;
use crate::actors::ActorName;
use crate::ids::{ApprovalId, CallId, TaskId};

/// Which records are wanted.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct AuditFilter {
    /// Only this actor's log
    #[arg(long)]
    pub actor: Option<ActorName>,
    /// Only this task
    #[arg(long, value_name = "ID")]
    pub task: Option<TaskId>,
    /// Only this command or tool call
    #[arg(long, value_name = "ID")]
    pub call: Option<CallId>,
    /// Only this approval
    #[arg(long, value_name = "ID")]
    pub approval: Option<ApprovalId>,
    /// Only records before this time, such as 2027-01-02T09:00:00Z
    #[arg(long, value_name = "TIME")]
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

/// The newest `limit` records that pass `filter`, oldest first. A line that is not a record is passed over.
pub fn read_latest(state: &Path, filter: &AuditFilter, limit: usize) -> Result<Vec<AuditRecord>> {
    let needle = memchr::memmem::Finder::new(filter.needle());
    let mut records = Vec::new();
    for actor in ActorName::iter().filter(|actor| filter.actor.is_none_or(|wanted| wanted == *actor)) {
        let mut wanted = limit;
        for part in LogFiles::new(state, actor).snapshot()?.1.iter().rev() {
            if wanted == 0 {
                break;
            }
            let text = part.read()?;
            let mut hits: Vec<_> = needle
                .find_iter(&text)
                .map(|at| memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1))
                .collect();
            hits.dedup();
            let parse = |start: &usize| serde_json::Deserializer::from_slice(&text[*start..]).into_iter().next()?.ok();
            let found = hits.iter().rev().filter_map(parse).filter(|record| filter.accepts(record)).take(wanted);
            let before = records.len();
            records.extend(found);
            wanted -= records.len() - before;
        }
    }
    records.sort_by_key(|record| (record.time, record.seq));
    records.drain(..records.len().saturating_sub(limit));
    Ok(records)
}
