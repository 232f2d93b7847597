//! Decides what goes before what when no query tells rows apart, and which rows are copies.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use skillhost_shared::protocol::catalog::CatalogRow;
use tantivy::columnar::ColumnarWriter;
use tantivy::directory::TerminatingWrite;
use tantivy::index::SegmentComponent;
use tantivy::{DocId, Segment};

use crate::layout::{COPY_GROUP, NAME_GROUP, PRIOR, STORED_AT};

/// The standing of each row, as they arrived.
#[derive(Default)]
pub struct Standings {
    rows: Vec<Reputation>,
    names: Groups,
    copies: Groups,
}

struct Reputation {
    installable: bool,
    verified: bool,
    installs: u64,
    name_group: u32,
    copy_group: Option<u32>,
}

impl Reputation {
    /// Near 100, so that it settles close calls only.
    fn prior(&self) -> u32 {
        let base = if self.installable { 100 } else { 75 };
        let digits = self
            .installs
            .checked_ilog10()
            .map_or(0, |log| log + 1)
            .min(6);
        base + digits + if self.verified { 7 } else { 0 }
    }
}

/// Numbers each distinct value, and counts how often it came.
#[derive(Default)]
struct Groups {
    numbers: HashMap<u64, u32>,
    sizes: Vec<u32>,
}

impl Groups {
    fn join(&mut self, value: impl Hash) -> u32 {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        let group = *self
            .numbers
            .entry(hasher.finish())
            .or_insert(self.sizes.len() as u32);
        self.sizes.resize(self.numbers.len(), 0);
        self.sizes[group as usize] += 1;
        group
    }
}

impl Standings {
    /// Rows are copies if they share `name` and a `wording` that is not empty.
    pub fn add(&mut self, row: &CatalogRow, name: &str, wording: &[u32]) {
        self.rows.push(Reputation {
            installable: row.installable,
            verified: !row.is_unverified(),
            installs: row.installs.unwrap_or(0),
            name_group: self.names.join(name),
            copy_group: (!wording.is_empty()).then(|| self.copies.join((name, wording))),
        });
    }

    /// Writes the columns, and gives each row's document number.
    pub fn write(self, segment: &Segment) -> tantivy::Result<Vec<DocId>> {
        let mut order: Vec<_> = self.rows.iter().enumerate().collect();
        order.sort_by_key(|(_, row)| Reverse((row.installable, row.verified, row.installs)));
        let mut met = vec![false; self.copies.sizes.len()];
        let (repeats, firsts): (Vec<_>, Vec<_>) = order.into_iter().partition(|(_, row)| {
            row.copy_group
                .is_some_and(|group| std::mem::replace(&mut met[group as usize], true))
        });

        let mut docs = vec![0; self.rows.len()];
        let mut columns = ColumnarWriter::default();
        for (doc, (at, row)) in (0..).zip(firsts.into_iter().chain(repeats)) {
            docs[at] = doc;
            let copy_group = row
                .copy_group
                .filter(|group| self.copies.sizes[*group as usize] > 1);
            for (column, value) in [
                (STORED_AT, at as u32),
                (COPY_GROUP, copy_group.map_or(0, |group| group + 1)),
                (NAME_GROUP, row.name_group),
                (PRIOR, row.prior()),
            ] {
                columns.record_numerical(doc, column, i64::from(value));
            }
        }
        let mut file = segment.open_write(SegmentComponent::FastFields)?;
        columns.serialize(docs.len() as u32, None, &mut file)?;
        file.terminate()?;
        Ok(docs)
    }
}
