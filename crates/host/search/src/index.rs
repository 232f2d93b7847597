//! An open index, and what can be asked of it.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use skillhost_shared::protocol::catalog::CatalogRow;
use skillhost_shared::{Result, frame};
use tantivy::directory::{MmapDirectory, RamDirectory};
use tantivy::postings::TermInfo;
use tantivy::store::StoreReader;
use tantivy::termdict::TermDictionary;
use tantivy::{Directory, DocId, InvertedIndexReader, SegmentReader};

use crate::checksums::{self, CheckedDirectory};
use crate::layout::{
    self, CATEGORIES, FACET_KEY_END, IDS, NAMES, SOURCES, STEMS, starting_with, unusable,
};
use crate::order::{self, Columns};
use crate::query::{self, MAX_QUERY_BYTES};
use crate::score::{Scores, for_each_posting};
use crate::text::name_key;

/// The most names that a query may be the start of, and still favour them.
const MAX_LONGER_NAMES: usize = 8;

/// Which of the matching rows to give. A blank source or category is no filter.
#[derive(Debug, Clone, Copy)]
pub struct Selection<'a> {
    /// Only rows of this source, in any case.
    pub source: Option<&'a str>,
    /// Only rows of this category, in any case.
    pub category: Option<&'a str>,
    /// How many rows to pass over.
    pub offset: usize,
    /// The most rows to give.
    pub limit: usize,
}

impl Selection<'_> {
    /// The first `limit` rows of any source and category.
    pub fn first(limit: usize) -> Self {
        Self {
            source: None,
            category: None,
            offset: 0,
            limit,
        }
    }
}

/// Some rows of a longer list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResultPage {
    /// How long the whole list is.
    pub total: usize,
    /// The rows of this page.
    pub rows: Vec<CatalogRow>,
}

/// A source or a category.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Facet {
    /// The facet's name, as spelled in its first row.
    pub name: String,
    /// How many rows have it.
    pub rows: usize,
}

impl Facet {
    /// Whether a filter of `label` selects it.
    pub fn is_called(&self, label: &str) -> bool {
        layout::facet_key(&self.name) == layout::facet_key(label)
    }
}

/// An open index. It maps its files, so it keeps working after its folder is renamed or removed.
pub struct Index {
    rows: usize,
    stems: Arc<InvertedIndexReader>,
    names: Arc<InvertedIndexReader>,
    ids: Arc<InvertedIndexReader>,
    sources: Arc<InvertedIndexReader>,
    categories: Arc<InvertedIndexReader>,
    spellings: TermDictionary,
    columns: Columns,
    store: StoreReader,
}

impl Index {
    /// Opens what [`crate::build`] wrote. It starts no thread, takes no lock and writes nothing.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_in(Box::new(CheckedDirectory(
            MmapDirectory::open(folder).map_err(unusable)?,
        )))
    }

    /// Fails unless the index in `folder` opens and every page of it is as it was written.
    pub fn check(folder: &Path) -> Result<()> {
        checksums::check_all(folder).map_err(unusable)?;
        Self::open(folder).map(drop)
    }

    /// An index of a few rows that touches no file.
    pub fn in_memory(rows: impl IntoIterator<Item = CatalogRow>) -> Result<Self> {
        let directory = RamDirectory::create();
        crate::build::write(Box::new(directory.clone()), rows.into_iter().map(Ok))?;
        Self::open_in(Box::new(directory))
    }

    fn open_in(directory: Box<dyn Directory>) -> Result<Self> {
        let segment = layout::sealed_segment(directory)?;
        let open = || -> tantivy::Result<Self> {
            let reader = SegmentReader::open(&segment)?;
            Ok(Self {
                rows: reader.max_doc() as usize,
                stems: reader.inverted_index(STEMS)?,
                names: reader.inverted_index(NAMES)?,
                ids: reader.inverted_index(IDS)?,
                sources: reader.inverted_index(SOURCES)?,
                categories: reader.inverted_index(CATEGORIES)?,
                spellings: TermDictionary::open(segment.open_read(layout::spellings())?)?,
                columns: Columns::open(&reader)?,
                store: reader.get_store_reader(0)?,
            })
        };
        open().map_err(unusable)
    }

    /// How many rows the index has.
    pub fn row_count(&self) -> usize {
        self.rows
    }

    /// The rows that match `query`, best first. Any text is a valid query, and a blank one browses.
    pub fn search(&self, query: &str, selection: Selection<'_>) -> Result<ResultPage> {
        let query = query.trim();
        if query.is_empty() {
            return self.browse(selection);
        }
        let scores = self
            .score(&query[..query.floor_char_boundary(MAX_QUERY_BYTES)])
            .map_err(unusable)?;
        let scores = self.filter(scores, selection).map_err(unusable)?;
        let total = scores.count();
        let wanted = if selection.offset < total {
            total.min(selection.offset.saturating_add(selection.limit))
        } else {
            0
        };
        self.page(
            total,
            order::best(&scores, &self.columns, wanted).into_iter(),
            selection,
        )
    }

    /// All rows, by standing.
    pub fn browse(&self, selection: Selection<'_>) -> Result<ResultPage> {
        if self.filters(selection).next().is_none() {
            return self.page(self.rows, 0..self.rows as DocId, selection);
        }
        let scores = self
            .filter(Scores::matching_all(self.rows), selection)
            .map_err(unusable)?;
        self.page(scores.count(), scores.docs(), selection)
    }

    /// The row with exactly this id.
    pub fn get(&self, id: &str) -> Result<Option<CatalogRow>> {
        let doc = docs_with(&self.ids, id).map_err(unusable)?.pop();
        doc.map(|doc| self.row(doc)).transpose()
    }

    /// The sources, the largest first.
    pub fn sources(&self) -> Result<Vec<Facet>> {
        facets(&self.sources).map_err(unusable)
    }

    /// The categories, the largest first.
    pub fn categories(&self) -> Result<Vec<Facet>> {
        facets(&self.categories).map_err(unusable)
    }

    fn score(&self, query: &str) -> io::Result<Scores> {
        let slots = query::slots(query, self.stems.terms(), &self.spellings, self.rows)?;
        let mut scores = Scores::of(&slots, &self.stems, self.rows)?;
        if let Some(folder) =
            Some(query.trim_end_matches('/')).filter(|folder| folder.contains('/'))
        {
            let mut ids = starting_with(self.ids.terms(), format!("{folder}/"))?;
            while let Some((_, id)) = ids.next() {
                for_each_posting(&self.ids, id, |doc, _| scores.mark_start_of_id(doc))?;
            }
        }
        let name = name_key(query);
        for longer in longer_names(&self.names, &name)? {
            for_each_posting(&self.names, &longer, |doc, _| {
                scores.mark_start_of_name(doc)
            })?;
        }
        docs_with(&self.names, &name)?
            .into_iter()
            .for_each(|doc| scores.mark_name(doc));
        docs_with(&self.ids, query)?
            .into_iter()
            .for_each(|doc| scores.mark_id(doc));
        Ok(scores)
    }

    fn filter(&self, mut scores: Scores, selection: Selection<'_>) -> io::Result<Scores> {
        for (field, label) in self.filters(selection) {
            scores = scores.within(field, facet_term(field, label)?)?;
        }
        Ok(scores)
    }

    fn filters<'a>(
        &self,
        selection: Selection<'a>,
    ) -> impl Iterator<Item = (&InvertedIndexReader, &'a str)> {
        let filters = [
            (&*self.sources, selection.source),
            (&*self.categories, selection.category),
        ];
        filters.into_iter().filter_map(|(field, label)| {
            Some((field, label.filter(|label| !label.trim().is_empty())?))
        })
    }

    fn page(
        &self,
        total: usize,
        docs: impl Iterator<Item = DocId>,
        selection: Selection<'_>,
    ) -> Result<ResultPage> {
        let rows = docs
            .skip(selection.offset)
            .take(selection.limit)
            .map(|doc| self.row(doc));
        Ok(ResultPage {
            total,
            rows: rows.collect::<Result<_>>()?,
        })
    }

    fn row(&self, doc: DocId) -> Result<CatalogRow> {
        let stored = self
            .store
            .get_document_bytes(self.columns.stored_at(doc))
            .map_err(unusable)?;
        frame::read(&mut stored.as_slice())
            .map_err(unusable)?
            .ok_or_else(|| unusable("a row is empty"))
    }
}

/// Orders a few rows, such as a registry's own results, as a search would, keeping the first of each id.
/// Rows that match no word come last, since a registry may have found them by meaning.
pub fn rank(rows: impl IntoIterator<Item = CatalogRow>, query: &str) -> Result<Vec<CatalogRow>> {
    let index = Index::in_memory(rows)?;
    let all = Selection::first(index.row_count());
    let mut seen = HashSet::new();
    let rows = index
        .search(query, all)?
        .rows
        .into_iter()
        .chain(index.browse(all)?.rows);
    Ok(rows.filter(|row| seen.insert(row.id.clone())).collect())
}

fn docs_with(field: &InvertedIndexReader, key: &str) -> io::Result<Vec<DocId>> {
    let mut docs = Vec::new();
    if let Some(term) = field.terms().get(key)? {
        for_each_posting(field, &term, |doc, _| docs.push(doc))?;
    }
    Ok(docs)
}

/// The names that start with `start`, unless so many do that it tells nothing.
fn longer_names(names: &InvertedIndexReader, start: &str) -> io::Result<Vec<TermInfo>> {
    let mut terms = starting_with(names.terms(), start)?;
    let found: Vec<_> = std::iter::from_fn(|| Some(terms.next()?.1.clone()))
        .take(MAX_LONGER_NAMES + 1)
        .collect();
    Ok(if found.len() > MAX_LONGER_NAMES {
        Vec::new()
    } else {
        found
    })
}

fn facet_term(field: &InvertedIndexReader, label: &str) -> io::Result<Option<TermInfo>> {
    Ok(starting_with(field.terms(), layout::facet_key(label))?
        .next()
        .map(|(_, info)| info.clone()))
}

fn facets(field: &InvertedIndexReader) -> io::Result<Vec<Facet>> {
    let mut facets = Vec::new();
    let mut terms = field.terms().stream()?;
    while let Some((term, info)) = terms.next() {
        let name = term
            .rsplit(|byte| *byte == FACET_KEY_END)
            .next()
            .unwrap_or(term);
        facets.push(Facet {
            name: String::from_utf8_lossy(name).into(),
            rows: info.doc_freq as usize,
        });
    }
    facets.sort_by(|left, right| {
        right
            .rows
            .cmp(&left.rows)
            .then_with(|| left.name.cmp(&right.name))
    });
    Ok(facets)
}
