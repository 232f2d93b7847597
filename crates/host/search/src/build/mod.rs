//! Writes an index.

mod standing;
mod vocabulary;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use skillhost_shared::protocol::catalog::{CatalogRow, MAX_ROWS, too_many_rows};
use skillhost_shared::{Error, IoContext, Result, frame};
use tantivy::directory::error::OpenWriteError;
use tantivy::directory::{CompositeWrite, MmapDirectory};
use tantivy::index::SegmentComponent;
use tantivy::postings::InvertedIndexSerializer;
use tantivy::schema::Field;
use tantivy::store::{Compressor, StoreWriter};
use tantivy::{Directory, DocId, IndexSettings, Segment, TantivyError};

use self::standing::Standings;
use self::vocabulary::Vocabulary;
use crate::layout::{self, CATEGORIES, IDS, NAMES, SOURCES};
use crate::text::name_key;

/// Small, because a page of results unpacks one block for each row.
const STORE_BLOCK_BYTES: usize = 2048;

/// What building an index came to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BuildOutcome {
    /// Rows in the index.
    pub rows: u64,
    /// Rows left out because an earlier one had their id.
    pub duplicates: u64,
}

/// Writes a durable index of `rows` into `folder`, which must be empty or absent. Of rows with one id, the first
/// is kept. The first error among `rows` ends the work, and leaves a folder that does not open.
pub fn build(
    folder: &Path,
    rows: impl IntoIterator<Item = Result<CatalogRow>>,
) -> Result<BuildOutcome> {
    std::fs::create_dir_all(folder).at("create", folder)?;
    if folder.read_dir().at("read", folder)?.next().is_some() {
        return Err(io::ErrorKind::DirectoryNotEmpty).at("build a search index in", folder);
    }
    let built = write(
        Box::new(MmapDirectory::open(folder).map_err(unwritable)?),
        rows,
    )?;
    crate::checksums::write(folder).map_err(unwritable)?;
    Ok(built)
}

/// Like [`build`], in any tantivy directory.
pub fn write(
    directory: Box<dyn Directory>,
    rows: impl IntoIterator<Item = Result<CatalogRow>>,
) -> Result<BuildOutcome> {
    let index = tantivy::Index::create(directory, layout::schema(), IndexSettings::default())
        .map_err(unwritable)?;
    let segment = index.new_segment();
    let store = segment
        .open_write(SegmentComponent::Store)
        .map_err(unwritable)?;
    let mut store =
        StoreWriter::new(store, Compressor::Lz4, STORE_BLOCK_BYTES, false).map_err(unwritable)?;
    let mut contents = IndexContents::default();
    let mut seen = HashSet::new();
    let mut duplicates = 0;
    for row in rows {
        let row = row?;
        row.check()?;
        if !seen.insert(row.id.clone()) {
            duplicates += 1;
            continue;
        }
        if seen.len() as u64 > MAX_ROWS {
            return Err(too_many_rows());
        }
        frame::encode(&row)
            .and_then(|frame| store.store_bytes(&frame))
            .map_err(unwritable)?;
        contents.add(row)?;
    }
    let rows = seen.len() as u32;
    drop(seen);
    store.close().map_err(unwritable)?;
    contents
        .write(&segment.with_max_doc(rows))
        .map_err(unwritable)?;
    Ok(BuildOutcome {
        rows: rows.into(),
        duplicates,
    })
}

/// Keeps the kind of an operating system error, so that a full disk is reported as one.
fn unwritable(cause: impl Into<TantivyError>) -> Error {
    const WRITING: &str = "write the search index";
    match cause.into() {
        TantivyError::IoError(cause)
        | TantivyError::OpenWriteError(OpenWriteError::IoError {
            io_error: cause, ..
        }) => Error::io(WRITING, &cause),
        cause => Error::io(WRITING, &io::Error::other(cause)),
    }
}

/// All that is known of the rows so far. Until they are written, rows are numbered as they arrived.
#[derive(Default)]
struct IndexContents {
    vocabulary: Vocabulary,
    standings: Standings,
    ids: Vec<String>,
    names: Vec<String>,
    sources: Facets,
    categories: Facets,
}

impl IndexContents {
    fn add(&mut self, row: CatalogRow) -> Result<()> {
        let at = self.ids.len() as u32;
        let name = name_key(&row.name);
        let wording = self.vocabulary.add(at, &row)?;
        self.standings.add(&row, &name, wording);
        self.sources.add(at, row.source);
        self.categories.add(at, row.category);
        self.ids.push(row.id);
        self.names.push(name);
        Ok(())
    }

    fn write(self, segment: &Segment) -> tantivy::Result<()> {
        let docs = self.standings.write(segment)?;
        let mut fields = InvertedIndexSerializer::open(segment)?;
        self.vocabulary.write(segment, &mut fields, &docs)?;
        for (field, keys) in [(NAMES, &self.names), (IDS, &self.ids)] {
            write_keys(
                &mut fields,
                field,
                keys.iter()
                    .map(String::as_bytes)
                    .zip(docs.iter().copied())
                    .collect(),
            )?;
        }
        self.sources.write(&mut fields, SOURCES, &docs)?;
        self.categories.write(&mut fields, CATEGORIES, &docs)?;
        fields.close()?;
        // Lengths are part of the weights already, but a segment does not open without this file.
        CompositeWrite::wrap(segment.open_write(SegmentComponent::FieldNorms)?).close()?;
        Ok(layout::seal(segment)?)
    }
}

/// For each key of a facet, its first spelling and its rows.
#[derive(Default)]
struct Facets(BTreeMap<Vec<u8>, (String, Vec<u32>)>);

impl Facets {
    fn add(&mut self, at: u32, label: String) {
        self.0
            .entry(layout::facet_key(&label))
            .or_insert((label, Vec::new()))
            .1
            .push(at);
    }

    fn write(
        self,
        fields: &mut InvertedIndexSerializer,
        field: Field,
        docs: &[DocId],
    ) -> io::Result<()> {
        let terms: Vec<_> = self
            .0
            .iter()
            .map(|(key, (label, rows))| ([key, label.as_bytes()].concat(), rows))
            .collect();
        let postings = terms
            .iter()
            .flat_map(|(term, rows)| rows.iter().map(|at| (&term[..], docs[*at as usize])));
        write_keys(fields, field, postings.collect())
    }
}

/// Writes a field whose terms have no weights.
fn write_keys(
    fields: &mut InvertedIndexSerializer,
    field: Field,
    mut postings: Vec<(&[u8], DocId)>,
) -> io::Result<()> {
    postings.sort_unstable();
    let mut field = fields.new_field(field, 0, None)?;
    for term in postings.chunk_by(|left, right| left.0 == right.0) {
        field.new_term(term[0].0, term.len() as u32, false)?;
        term.iter()
            .for_each(|(_, doc)| field.write_doc(*doc, 1, &[]));
        field.close_term()?;
    }
    field.close()
}
