//! Gathers the words of all rows, and weighs each word in each row.

use std::collections::HashMap;

use skillhost_shared::protocol::catalog::{CatalogCode, CatalogRow};
use skillhost_shared::{Error, Result};
use tantivy::directory::TerminatingWrite;
use tantivy::postings::{InvertedIndexSerializer, TermInfo};
use tantivy::termdict::TermDictionaryBuilder;
use tantivy::{DocId, Segment};

use crate::layout::{self, STEMS};
use crate::text::{self, Piece, Stemmer};

/// Far more than any language needs. It bounds the memory that a catalog of random letters can take.
const MAX_WORDS: usize = 4_000_000;
/// How many words of a description copies must share. Catalogs cut descriptions at different lengths.
const WORDING_WORDS: usize = 12;

// How much it speaks for a word to be in each field, before the field's length is allowed for.
const IN_NAME: f32 = 3.0;
const IN_TAGS: f32 = 1.5;
const IN_DESCRIPTION: f32 = 0.5;
const IN_AUTHOR_OR_CATEGORY: f32 = 0.3;
const USUAL_DESCRIPTION_WORDS: f32 = 25.0;

/// The words of the rows so far.
#[derive(Default)]
pub struct Vocabulary {
    stemmer: Stemmer,
    words: HashMap<Box<str>, Word>,
    stem_numbers: HashMap<Box<str>, u32>,
    stems: Vec<Stem>,
    /// The stems of the field that is being read.
    field: Vec<u32>,
    /// The distinct stems of the row that is being read.
    row: Vec<u32>,
}

struct Word {
    stem: u32,
    uses: u32,
}

#[derive(Default)]
struct Stem {
    /// A row's number above eight bits of weight.
    postings: Vec<u32>,
    /// The stem's weight so far in the row that is being read.
    evidence: f32,
}

impl Vocabulary {
    /// Adds the row numbered `at`, and gives the first stems of its description.
    pub fn add(&mut self, at: u32, row: &CatalogRow) -> Result<&[u32]> {
        let length = self.read([&row.name]);
        if let Some(parts) = camel_case_parts(&row.name) {
            self.read_more(&parts);
        }
        self.credit_new(IN_NAME / length.sqrt());

        // Tags often repeat the name, which says nothing new.
        let length = self.read(&row.tags);
        self.credit_new(IN_TAGS / length.max(3.0).sqrt());
        self.read(
            row.author
                .iter()
                .chain(Some(&row.category).filter(|category| *category != "other")),
        );
        self.credit_new(IN_AUTHOR_OR_CATEGORY);

        // A description says first what the skill is, and later when else it may help.
        let length = self.read([&row.description]);
        let dilution = 0.7 + 0.3 * length / USUAL_DESCRIPTION_WORDS;
        let words_each = length / self.field.len().max(1) as f32;
        for (position, stem) in self.field.iter().enumerate() {
            let earliness = 1.0 + 1.5 / (1.0 + position as f32 * words_each / 6.0);
            let evidence = &mut self.stems[*stem as usize].evidence;
            if *evidence == 0.0 {
                self.row.push(*stem);
            }
            *evidence += IN_DESCRIPTION * earliness / dilution;
        }

        for stem in self.row.drain(..) {
            let stem = &mut self.stems[stem as usize];
            stem.postings
                .push(at << 8 | weight(std::mem::take(&mut stem.evidence)));
        }
        if self.words.len() > MAX_WORDS {
            let message = format!("the catalog has over {MAX_WORDS} different words");
            return Err(Error::new(
                CatalogCode::CatalogTooLarge,
                message,
                "Check that it is a catalog of skills.",
            ));
        }
        Ok(&self.field[..self
            .field
            .len()
            .min((WORDING_WORDS as f32 / words_each) as usize)])
    }

    /// Makes `texts` the current field, and gives its length in words, which is at least 1.
    fn read<'a>(&mut self, texts: impl IntoIterator<Item = &'a String>) -> f32 {
        self.field.clear();
        texts
            .into_iter()
            .map(|text| self.read_more(text))
            .sum::<f32>()
            .max(1.0)
    }

    fn read_more(&mut self, text: &str) -> f32 {
        let mut length = 0.0;
        text::pieces(text, |piece| match piece {
            Piece::Word(word) => {
                self.push(word);
                length += 1.0;
            }
            Piece::Run(run) => {
                let mut pairs = text::pairs(run);
                for character in text::characters(run) {
                    self.push(character);
                    pairs.next().inspect(|pair| self.push(pair));
                    length += 0.5;
                }
            }
        });
        length
    }

    fn push(&mut self, word: &str) {
        if let Some(known) = self.words.get_mut(word) {
            known.uses = known.uses.saturating_add(1);
            return self.field.push(known.stem);
        }
        let stem = *self
            .stem_numbers
            .entry(self.stemmer.stem(word).into())
            .or_insert(self.stems.len() as u32);
        self.stems
            .resize_with(self.stem_numbers.len(), Stem::default);
        self.words.insert(word.into(), Word { stem, uses: 1 });
        self.field.push(stem);
    }

    /// Gives `evidence` to each stem of the current field that the row does not have yet.
    fn credit_new(&mut self, evidence: f32) {
        for number in &self.field {
            let stem = &mut self.stems[*number as usize];
            if stem.evidence == 0.0 {
                stem.evidence = evidence;
                self.row.push(*number);
            }
        }
    }

    /// Writes the stems and the spellings. `docs` gives each row's document number.
    pub fn write(
        mut self,
        segment: &Segment,
        fields: &mut InvertedIndexSerializer,
        docs: &[DocId],
    ) -> tantivy::Result<()> {
        let mut field = fields.new_field(STEMS, 0, None)?;
        for (text, number) in sorted(self.stem_numbers) {
            let mut postings = std::mem::take(&mut self.stems[number as usize].postings);
            postings
                .iter_mut()
                .for_each(|posting| *posting = docs[*posting as usize >> 8] << 8 | *posting & 0xff);
            postings.sort_unstable();
            field.new_term(text.as_bytes(), postings.len() as u32, true)?;
            for posting in postings {
                field.write_doc(posting >> 8, posting & 0xff, &[]);
            }
            field.close_term()?;
        }
        field.close()?;

        let mut spellings =
            TermDictionaryBuilder::create(segment.open_write(layout::spellings())?)?;
        for (text, word) in sorted(
            self.words
                .into_iter()
                .filter(|(text, _)| !text.starts_with(text::is_unspaced)),
        ) {
            spellings.insert(
                text.as_bytes(),
                &TermInfo {
                    doc_freq: word.uses,
                    ..TermInfo::default()
                },
            )?;
        }
        Ok(spellings.finish()?.terminate()?)
    }
}

/// A word's weight in a row, up to 255. Being there at all earns a part of it and repeats soon add nothing,
/// so a row with more of a query's words beats a row that insists on one.
fn weight(evidence: f32) -> u32 {
    (100.0 + 155.0 * evidence / (evidence + 1.0)) as u32
}

/// `TideTables` as `Tide Tables`, if the name has such a step.
fn camel_case_parts(name: &str) -> Option<String> {
    let steps = name.as_bytes().windows(2).enumerate();
    let mut steps = steps
        .filter(|(_, pair)| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        .rev()
        .peekable();
    steps.peek()?;
    let mut parts = name.to_owned();
    steps.for_each(|(at, _)| parts.insert(at + 1, ' '));
    Some(parts)
}

fn sorted<T>(entries: impl IntoIterator<Item = (Box<str>, T)>) -> Vec<(Box<str>, T)> {
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    entries
}
