//! A package that the host lists for the worker, and whose contents it gives only when asked.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use skillhost_shared::protocol::unpack::{
    BATCH, CopyFault, EntryKind, ListedEntry, PackageLimits, Span, SpoolWriter, Unpack,
    UnpackRequest,
};
use skillhost_shared::worker::Worker;
use skillhost_shared::{Error, FileId, Result};

use super::container::{Content, LooseEntries};
use super::folder;

#[derive(Clone)]
enum ListedPackage {
    Folder(Arc<OwnedFd>, Arc<[(ListedEntry, FileId)]>),
    Loose(Arc<LooseEntries>),
}

#[derive(Clone)]
pub struct Supplier {
    listed: ListedPackage,
    /// Entries are asked for in rising order, so that a worker cannot keep the host copying.
    next: u64,
}

impl Supplier {
    /// `None` for a package that the worker lists itself.
    pub fn of(content: &Content, limits: &PackageLimits) -> Result<Option<Self>> {
        let listed = match content {
            Content::File(_) => return Ok(None),
            Content::Folder(top, selection) => ListedPackage::Folder(
                top.clone(),
                folder::list(top.as_fd(), selection, limits.archive_entries)?.into(),
            ),
            Content::Loose(loose) => ListedPackage::Loose(loose.clone()),
        };
        Ok(Some(Self { listed, next: 0 }))
    }

    fn entry(&self, place: usize) -> Option<&ListedEntry> {
        match &self.listed {
            ListedPackage::Folder(_, entries) => entries.get(place).map(|(entry, _)| entry),
            ListedPackage::Loose(loose) => loose.entries.get(place).map(|(entry, _)| entry),
        }
    }

    pub fn send_list(&self, worker: &Worker<Unpack>) -> Result<()> {
        let mut entries = (0..).map_while(|place| self.entry(place)).cloned();
        loop {
            let batch: Vec<_> = entries.by_ref().take(BATCH).collect();
            let is_last = batch.is_empty();
            worker.send(&UnpackRequest::Entries(batch), &[])?;
            if is_last {
                return Ok(());
            }
        }
    }

    /// The length of all the files.
    pub fn size(&self) -> u64 {
        let size = |entry: &ListedEntry| {
            if let EntryKind::File { size, .. } = entry.kind {
                size
            } else {
                0
            }
        };
        (0..)
            .map_while(|place| self.entry(place))
            .map(size)
            .fold(0, u64::saturating_add)
    }

    /// Lets every entry be asked for once more.
    pub fn rewind(&mut self) {
        self.next = 0;
    }

    /// Answers a worker that wants at most `max_bytes` of the entries at `places`.
    pub fn supply(
        &mut self,
        worker: &Worker<Unpack>,
        (places, max_bytes): (&[u64], u64),
        (writer, spool): (&mut SpoolWriter, &File),
    ) -> Result<()> {
        let wrong = || worker.misbehaved("asked for the wrong entries");
        if !(1..=BATCH).contains(&places.len()) {
            return Err(wrong());
        }
        let mut contents = Vec::with_capacity(places.len());
        for &place in places {
            let entry = self
                .entry(place as usize)
                .filter(|_| place >= self.next)
                .ok_or_else(wrong)?;
            let EntryKind::File { size, .. } = entry.kind else {
                return Err(wrong());
            };
            let mut append = |file, offset| {
                writer.append(
                    spool,
                    Span {
                        offset,
                        size: size.min(max_bytes),
                    }
                    .reader(file),
                )
            };
            let opened;
            let copied = match &self.listed {
                ListedPackage::Loose(loose) => {
                    Ok(append(&loose.spool, loose.entries[place as usize].1))
                }
                ListedPackage::Folder(top, entries) => {
                    opened = folder::open(top.as_fd(), entry, entries[place as usize].1);
                    opened
                        .as_ref()
                        .map(|file| append(file, 0))
                        .map_err(Error::clone)
                }
            };
            contents.push(match copied {
                Ok(Ok(span)) => Ok(span),
                Ok(Err(CopyFault::Write(cause))) => {
                    return Err(Error::io("stage the folder's files", &cause));
                }
                Ok(Err(CopyFault::Read(cause))) => Err(folder::unreadable(entry, &cause)),
                Err(problem) => Err(problem),
            });
            self.next = place + 1;
        }
        worker.send(&UnpackRequest::Supplied(contents), &[spool.as_fd()])
    }
}
