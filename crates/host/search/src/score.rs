//! Adds up what each row earns for a query.

use std::io;

use tantivy::postings::TermInfo;
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, InvertedIndexReader};

use crate::query::{MAX_SLOTS, Slot};

/// The bit of a score that says that the query is the row's name.
pub const EXACT: u16 = 1 << 15;
/// The most that one slot earns.
const MAX_GAIN: u16 = 1023;
const _: () = assert!(MAX_SLOTS * (MAX_GAIN as usize) < EXACT as usize);
/// Scores are compared in chunks, which the compiler turns into vector instructions.
const CHUNK: usize = 32;

/// Each document's score, where 0 is no match.
pub struct Scores(Vec<u16>);

impl Scores {
    /// Scores that are equal for every document.
    pub fn matching_all(rows: usize) -> Self {
        Self(vec![1; rows])
    }

    /// For each document, the sum over the slots of the best reading that it has.
    pub fn of(slots: &[Slot], stems: &InvertedIndexReader, rows: usize) -> io::Result<Self> {
        // One allocation: after two, the allocator gives the pages back, and each search faults them in again.
        let mut both = vec![0u16; 2 * rows];
        // `earned` holds a slot's number above its best gain. An earlier slot's value is less, so it needs no clearing.
        let (scores, earned) = both.split_at_mut(rows);
        for (number, slot) in (0..).zip(slots) {
            let base = number * (MAX_GAIN + 1);
            for reading in slot {
                let factor = (reading.weight * 64.0) as u32;
                let gain = |weight: u32| ((weight * factor) >> 8).clamp(1, MAX_GAIN.into()) as u16;
                if slot.len() == 1 {
                    for_each_posting(stems, &reading.term, |doc, weight| {
                        scores[doc as usize] += gain(weight)
                    })?;
                    continue;
                }
                for_each_posting(stems, &reading.term, |doc, weight| {
                    let before = earned[doc as usize].saturating_sub(base);
                    let now = before.max(gain(weight));
                    earned[doc as usize] = base + now;
                    scores[doc as usize] += now - before;
                })?;
            }
        }
        both.truncate(rows);
        Ok(Self(both))
    }

    /// The query is the start of this document's name.
    pub fn mark_start_of_name(&mut self, doc: DocId) {
        let score = &mut self.0[doc as usize];
        *score = (*score + *score / 4 + MAX_GAIN / 8).min(EXACT - 1);
    }

    /// The query is the repository or folder that this document's id lies in.
    pub fn mark_start_of_id(&mut self, doc: DocId) {
        self.0[doc as usize] = EXACT - 1;
    }

    /// The query is this document's name.
    pub fn mark_name(&mut self, doc: DocId) {
        self.0[doc as usize] |= EXACT;
    }

    /// The query is this document's id.
    pub fn mark_id(&mut self, doc: DocId) {
        self.0[doc as usize] = u16::MAX;
    }

    /// Only the documents that have `term`.
    pub fn within(self, field: &InvertedIndexReader, term: Option<TermInfo>) -> io::Result<Self> {
        let mut kept = vec![0; self.0.len()];
        if let Some(term) = term {
            for_each_posting(field, &term, |doc, _| {
                kept[doc as usize] = self.0[doc as usize]
            })?;
        }
        Ok(Self(kept))
    }

    /// How many documents match.
    pub fn count(&self) -> usize {
        let count = |chunk: &[u16]| {
            chunk
                .iter()
                .map(|score| u16::from(*score != 0))
                .sum::<u16>()
        };
        self.0
            .chunks(u16::MAX.into())
            .map(|chunk| usize::from(count(chunk)))
            .sum()
    }

    /// The matching documents, in order.
    pub fn docs(&self) -> impl Iterator<Item = DocId> {
        (0..)
            .zip(&self.0)
            .filter(|(_, score)| **score != 0)
            .map(|(doc, _)| doc)
    }

    /// Calls `visit`, in order, with each document that scores over a bar: first 0, then what `visit` last gave.
    pub fn for_each_over_bar(&self, mut visit: impl FnMut(DocId, u16) -> u16) {
        let mut bar = 0;
        for (first, chunk) in (0..).step_by(CHUNK).zip(self.0.chunks(CHUNK)) {
            if chunk.iter().fold(false, |any, score| any | (*score > bar)) {
                for (doc, score) in (first..).zip(chunk) {
                    if *score > bar {
                        bar = visit(doc, *score);
                    }
                }
            }
        }
    }
}

/// Calls `visit` with each document that has `term`, and with the term's weight there if the field has weights.
pub fn for_each_posting(
    field: &InvertedIndexReader,
    term: &TermInfo,
    mut visit: impl FnMut(DocId, u32),
) -> io::Result<()> {
    let mut block = field.read_block_postings_from_terminfo(term, IndexRecordOption::WithFreqs)?;
    while !block.docs().is_empty() {
        match block.freqs() {
            [] => block.docs().iter().for_each(|doc| visit(*doc, 1)),
            weights => block
                .docs()
                .iter()
                .zip(weights)
                .for_each(|(doc, weight)| visit(*doc, *weight)),
        }
        block.advance();
    }
    Ok(())
}
