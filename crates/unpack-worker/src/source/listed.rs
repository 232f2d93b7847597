//! A package that the host lists: a local folder, or loose files.

use std::fs::File;

use skillhost_shared::Result;
use skillhost_shared::protocol::unpack::{BATCH, Reply, Request, Span};

use super::{Manifests, Source};
use crate::host::{Host, out_of_turn};
use crate::listing::{Entry, Listing};

/// Heads are asked for a few at a time, because the host may keep them in memory.
const HEADS_AT_ONCE: usize = 64;

pub struct Listed<'a>(&'a Host);

impl<'a> Listed<'a> {
    pub fn open(host: &'a Host, listing: &mut Listing, manifests: &mut Manifests) -> Result<Self> {
        // The host reads no reply until it has sent the whole list.
        let mut entries = Vec::new();
        loop {
            match host.recv()?.0 {
                Request::Entries(batch) if batch.is_empty() => break,
                Request::Entries(batch) => entries.extend(batch),
                _ => return Err(out_of_turn()),
            }
        }
        for entry in entries {
            listing.add(&entry.name, entry.kind)?;
        }
        listing.sort()?;

        let listed = Self(host);
        let mut wanted: Vec<_> = listing.entries().iter().filter(|entry| entry.is_manifest()).collect();
        wanted.sort_unstable_by_key(|entry| entry.place);
        for batch in wanted.chunks(HEADS_AT_ONCE) {
            let (heads, file) = listed.ask(batch, listing.limits.head_bytes())?;
            for (entry, head) in batch.iter().zip(heads) {
                manifests.read(&entry.path, head.map(|span| span.reader(&file)));
            }
        }
        Ok(listed)
    }

    fn ask(&self, wanted: &[&Entry], max_bytes: u64) -> Result<(Vec<Result<Span>>, File)> {
        self.0.send(&Reply::Want { entries: wanted.iter().map(|entry| entry.place as u64).collect(), max_bytes })?;
        let (request, mut files) = self.0.recv()?;
        match (request, files.pop()) {
            (Request::Supplied(contents), Some(file)) => Ok((contents, file)),
            _ => Err(out_of_turn()),
        }
    }
}

impl Source for Listed<'_> {
    /// The host writes to the spool itself.
    fn fill(&mut self, wanted: &[&Entry], _spool: &File) -> Result<Vec<Result<Span>>> {
        let mut contents = Vec::with_capacity(wanted.len());
        for batch in wanted.chunks(BATCH) {
            contents.extend(self.ask(batch, u64::MAX)?.0);
        }
        Ok(contents)
    }
}
