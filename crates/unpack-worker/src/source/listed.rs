//! A package that the host lists: a local folder, or loose files.

use std::fs::File;

use skillhost_shared::Result;
use skillhost_shared::protocol::unpack::{BATCH, Span, UnpackReply, UnpackRequest};

use super::{EntrySource, Manifests};
use crate::host::{Host, out_of_turn};
use crate::listing::{PackageEntry, PackageListing};

/// Heads are asked for a few at a time, because the host may keep them in memory.
const HEADS_AT_ONCE: usize = 64;

pub struct ListedSource<'a>(&'a Host);

impl<'a> ListedSource<'a> {
    pub fn open(
        host: &'a Host,
        listing: &mut PackageListing,
        manifests: &mut Manifests,
    ) -> Result<Self> {
        // The host reads no reply until it has sent the whole list.
        let mut entries = Vec::new();
        loop {
            match host.recv()?.0 {
                UnpackRequest::Entries(batch) if batch.is_empty() => break,
                UnpackRequest::Entries(batch) => entries.extend(batch),
                _ => return Err(out_of_turn()),
            }
        }
        for entry in entries {
            listing.add(&entry.name, entry.kind)?;
        }
        listing.sort()?;

        let listed = Self(host);
        let mut wanted = manifests.choose(listing);
        wanted.sort_unstable_by_key(|entry| entry.place);
        let batches = wanted.chunks(HEADS_AT_ONCE);
        listed.ask(
            batches,
            listing.limits.head_bytes(),
            |batch, heads, file| {
                for (entry, head) in batch.iter().zip(heads) {
                    manifests.read(&entry.path, head.map(|span| span.reader(file)));
                }
            },
        )?;
        Ok(listed)
    }

    /// Gives `take` the contents of each batch, while the host is already copying those of the next.
    fn ask<'e>(
        &self,
        batches: impl Iterator<Item = &'e [&'e PackageEntry]>,
        max_bytes: u64,
        mut take: impl FnMut(&[&PackageEntry], Vec<Result<Span>>, &File),
    ) -> Result<()> {
        let want = |batch: &&[&PackageEntry]| {
            self.0.send(&UnpackReply::Want {
                entries: batch.iter().map(|entry| entry.place as u64).collect(),
                max_bytes,
            })
        };
        let mut batches = batches.peekable();
        batches.peek().map_or(Ok(()), want)?;
        while let Some(batch) = batches.next() {
            let (request, files) = self.0.recv()?;
            let (UnpackRequest::Supplied(contents), [file]) = (request, &files[..]) else {
                return Err(out_of_turn());
            };
            batches.peek().map_or(Ok(()), want)?;
            take(batch, contents, file);
        }
        Ok(())
    }
}

impl EntrySource for ListedSource<'_> {
    /// The host writes to the spool itself.
    fn fill(&mut self, wanted: &[&PackageEntry], _spool: &File) -> Result<Vec<Result<Span>>> {
        let mut contents = Vec::with_capacity(wanted.len());
        self.ask(wanted.chunks(BATCH), u64::MAX, |_, batch, _| {
            contents.extend(batch)
        })?;
        Ok(contents)
    }
}
