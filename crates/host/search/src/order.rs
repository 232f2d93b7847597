//! Puts scored rows in their final order. That order never depends on how many rows are asked for.

use std::cmp::Reverse;
use std::collections::HashMap;

use tantivy::columnar::Column;
use tantivy::{DocId, SegmentReader};

use crate::layout::{COPY_GROUP, NAME_GROUP, PRIOR, STORED_AT};
use crate::score::{EXACT, Scores};

/// How many of the best rows are ordered again by standing and variety.
const WINDOW: usize = 128;
/// How many rows come first for having the query as their name. Any more compete by score.
const PINNED: i32 = 3;
/// Added to a pinned row's score, so that standing counts for more than wording among rows of one name.
const PINNED_BONUS: f32 = 10_000.0;
/// What a row's score is multiplied by for each better row of the same name.
const NAMESAKE_FACTOR: f32 = 0.9;
/// What a copy's score is divided by.
const COPY_DIVISOR: u16 = 4;

/// What the index holds for each document, beside its words.
pub struct Columns {
    stored_at: Column<i64>,
    copy_group: Column<i64>,
    name_group: Column<i64>,
    prior: Column<i64>,
}

impl Columns {
    /// The columns of a segment.
    pub fn open(reader: &SegmentReader) -> tantivy::Result<Self> {
        let open = |name| match reader.max_doc() {
            0 => Ok(Column::build_empty_column(0)),
            _ => reader.fast_fields().i64(name),
        };
        Ok(Self {
            stored_at: open(STORED_AT)?,
            copy_group: open(COPY_GROUP)?,
            name_group: open(NAME_GROUP)?,
            prior: open(PRIOR)?,
        })
    }

    /// Where a document's row is in the store.
    pub fn stored_at(&self, doc: DocId) -> u32 {
        self.stored_at.values.get_val(doc) as u32
    }
}

/// At least the first `wanted` matching documents, if there are as many.
pub fn best(scores: &Scores, columns: &Columns, wanted: usize) -> Vec<DocId> {
    let mut best = highest(scores, columns, wanted.max(WINDOW));
    let window = best.len().min(WINDOW);
    vary(&mut best[..window], columns);
    best.into_iter().map(|(_, doc)| doc).collect()
}

type Scored = (Reverse<u16>, DocId);

/// The `count` highest scores in order, after marking down each copy that matches no better than an earlier one.
fn highest(scores: &Scores, columns: &Columns, count: usize) -> Vec<Scored> {
    let mut kept: Vec<Scored> = Vec::with_capacity(2 * count);
    let mut best_copies = HashMap::new();
    let mut bar = 0;
    // The bar only rises, so the better copy of any row that is visited has been visited too.
    scores.for_each_over_bar(|doc, mut score| {
        let group = columns.copy_group.values.get_val(doc);
        if group != 0 {
            let best = best_copies.entry(group).or_insert(0);
            if score > *best {
                *best = score;
            } else {
                score = ((score & !EXACT) / COPY_DIVISOR).max(1);
            }
        }
        kept.push((Reverse(score), doc));
        if kept.len() == 2 * count {
            bar = kept.select_nth_unstable(count - 1).1.0.0;
            kept.truncate(count);
        }
        bar
    });
    kept.sort_unstable();
    kept.truncate(count);
    kept
}

/// Weighs in each row's standing, then marks down each row by how many better ones have its name.
fn vary(window: &mut [Scored], columns: &Columns) {
    struct Row {
        scored: Scored,
        pinned: bool,
        prior: f32,
    }
    let value = |row: &Row| {
        (f32::from(row.scored.0.0 & !EXACT) + if row.pinned { PINNED_BONUS } else { 0.0 })
            * row.prior
    };
    let sort = |rows: &mut [Row]| {
        rows.sort_by_key(|row| (Reverse((row.pinned, value(row).to_bits())), row.scored.1))
    };

    let mut rows: Vec<_> = (window.iter())
        .map(|&scored| Row {
            scored,
            pinned: scored.0.0 >= EXACT,
            prior: columns.prior.values.get_val(scored.1) as f32,
        })
        .collect();
    sort(&mut rows);
    let mut namesakes = HashMap::with_capacity(rows.len());
    for row in &mut rows {
        let better = *namesakes
            .entry(columns.name_group.values.get_val(row.scored.1))
            .and_modify(|n| *n += 1)
            .or_insert(0);
        row.pinned &= better < PINNED;
        row.prior *= NAMESAKE_FACTOR.powi(better);
    }
    sort(&mut rows);
    window
        .iter_mut()
        .zip(rows)
        .for_each(|(place, row)| *place = row.scored);
}
