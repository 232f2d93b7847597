//! What an index's folder holds, as its writer and its reader both see it.

use std::path::Path;

use skillhost_shared::Error;
use strum::IntoStaticStr;
use tantivy::index::{SegmentComponent, SegmentId};
use tantivy::schema::{FAST, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::termdict::{TermDictionary, TermStreamer};
use tantivy::{Directory, Segment};

/// Raise this with any change to the files, to the row type, or to how text becomes terms and weights.
pub const FORMAT: &str = "skillhost-search-2";
/// Written last, so a folder without it is no index.
const MANIFEST: &str = "manifest";

/// The stem of each word. A posting's frequency is the word's weight in that row, up to 255.
pub const STEMS: Field = Field::from_field_id(0);
/// Each whole name, as [`crate::text::name_key`] gives it.
pub const NAMES: Field = Field::from_field_id(1);
/// Each id.
pub const IDS: Field = Field::from_field_id(2);
/// Each source, as [`facet_key`] gives it, followed by its first spelling.
pub const SOURCES: Field = Field::from_field_id(3);
/// Each category, likewise.
pub const CATEGORIES: Field = Field::from_field_id(4);

/// Documents are numbered by standing, but rows are stored as they arrived. This column says where.
pub const STORED_AT: &str = "stored_at";
/// A number that the copies of one skill share, or 0 for a row that has no copy.
pub const COPY_GROUP: &str = "copy_group";
/// A number that the rows of one name share.
pub const NAME_GROUP: &str = "name_group";
/// What a row's standing multiplies its score by, in hundredths.
pub const PRIOR: &str = "prior";

/// Why an index cannot be used.
#[derive(Debug, Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SearchCode {
    /// The index is missing, damaged or in another format. Building it again fixes that.
    IndexUnusable,
}

/// The failure to read an index.
pub fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        SearchCode::IndexUnusable,
        format!("the search index cannot be read: {cause}"),
        "Run `skillhost refresh` to build it again.",
    )
}

/// The fields above, in the order of their ids, and the columns.
pub fn schema() -> Schema {
    let indexed = |option| {
        let indexing = TextFieldIndexing::default()
            .set_index_option(option)
            .set_fieldnorms(false);
        TextOptions::default().set_indexing_options(indexing)
    };
    let mut schema = Schema::builder();
    schema.add_text_field("stems", indexed(IndexRecordOption::WithFreqs));
    for name in ["names", "ids", "sources", "categories"] {
        schema.add_text_field(name, indexed(IndexRecordOption::Basic));
    }
    for name in [STORED_AT, COPY_GROUP, NAME_GROUP, PRIOR] {
        schema.add_i64_field(name, FAST);
    }
    schema.build()
}

/// A dictionary of the words as they were written, with how often each was used, for typos and prefixes.
pub fn spellings() -> SegmentComponent {
    SegmentComponent::Custom("spellings".into())
}

/// Ends a facet's key. No UTF-8 text has this byte.
pub const FACET_KEY_END: u8 = 0xff;

/// What every spelling of a source or category shares.
pub fn facet_key(label: &str) -> Vec<u8> {
    let mut key = label.trim().to_lowercase().into_bytes();
    key.push(FACET_KEY_END);
    key
}

/// The terms that are `start` and then some more text.
pub fn starting_with(
    terms: &TermDictionary,
    start: impl AsRef<[u8]>,
) -> std::io::Result<TermStreamer<'_>> {
    let start = start.as_ref();
    terms
        .range()
        .gt(start)
        .lt([start, &[FACET_KEY_END]].concat())
        .into_stream()
}

/// Declares the folder a finished index of this segment.
pub fn seal(segment: &Segment) -> std::io::Result<()> {
    let manifest = format!(
        "{FORMAT} {} {}\n",
        segment.id().uuid_string(),
        segment.meta().max_doc()
    );
    let directory = segment.index().directory();
    directory.atomic_write(Path::new(MANIFEST), manifest.as_bytes())?;
    directory.sync_directory()
}

/// The segment that [`seal`] declared.
pub fn sealed_segment(directory: Box<dyn Directory>) -> Result<Segment, Error> {
    let manifest = directory
        .atomic_read(Path::new(MANIFEST))
        .map_err(unusable)?;
    let manifest = String::from_utf8_lossy(&manifest);
    let [FORMAT, id, rows] = manifest.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(unusable(
            "it is in another format than this version of skillhost reads",
        ));
    };
    let index = tantivy::Index::open(directory).map_err(unusable)?;
    let id = SegmentId::from_uuid_string(id).map_err(unusable)?;
    Ok(index.segment(index.new_segment_meta(id, rows.parse().map_err(unusable)?)))
}
