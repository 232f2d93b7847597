//! Reads a query as a list of slots: one for each word, or each character of Chinese.

mod lexicon;
mod spelling;

use std::io;

use tantivy::postings::TermInfo;
use tantivy::termdict::TermDictionary;

use self::lexicon::WordRole;
use crate::text::{self, Piece, Stemmer};

/// The rest of a longer query is not read.
pub const MAX_QUERY_BYTES: usize = 1024;
/// The most slots that are scored.
pub const MAX_SLOTS: usize = 32;
/// The most words of one query whose spelling is doubted.
const MAX_CORRECTED_WORDS: usize = 6;
/// A word in no more rows than this may be a typo that they share with the query.
const DOUBTFUL_ROWS: u32 = 3;

/// Words in less than this share of the rows count about the same, so one odd word cannot outweigh the subject.
const RAREST_SHARE: f32 = 0.002;

// What a reading is worth, where the word as typed is worth 1.
const LIKELY: f32 = 0.9;
const PLAUSIBLE: f32 = 0.75;
const UNLIKELY: f32 = 0.45;
const ASIDE: f32 = 0.1;

/// The ways to read one part of a query. A row earns the best one that it has.
pub type Slot = Vec<Reading>;

/// A stem that a part of a query may stand for.
#[derive(Clone)]
pub struct Reading {
    pub term: TermInfo,
    /// How rare the stem is, times how likely the reading is.
    pub weight: f32,
}

/// The slots of `query`, in an index of `rows` rows with these stems and spellings.
pub fn slots(
    query: &str,
    stems: &TermDictionary,
    spellings: &TermDictionary,
    rows: usize,
) -> io::Result<Vec<Slot>> {
    let mut pieces = Vec::new();
    text::pieces(query, |piece| {
        pieces.push((piece.text().to_owned(), matches!(piece, Piece::Run(_))))
    });
    let has_subject = pieces
        .iter()
        .any(|(text, _)| lexicon::role(text) != WordRole::Grammar);
    let mut reader = Reader {
        stems,
        spellings,
        rows,
        stemmer: Stemmer::default(),
        corrected: 0,
    };
    let mut slots: Vec<Slot> = Vec::new();
    let mut seen = Vec::new();
    for (at, (text, is_run)) in pieces.iter().enumerate() {
        let stem = reader.stemmer.stem(text);
        let role = lexicon::role(text);
        if slots.len() >= MAX_SLOTS
            || seen.contains(&stem)
            || (role == WordRole::Grammar && has_subject)
        {
            continue;
        }
        seen.push(stem);
        if *is_run {
            slots.extend(reader.run(text)?);
            continue;
        }
        let neighbour = |at: Option<usize>| pieces.get(at?).map(|(text, _)| text.as_str());
        slots.extend(reader.word(
            text,
            role,
            neighbour(at.checked_sub(1)),
            neighbour(Some(at + 1)),
        )?);
    }
    slots.retain(|slot| !slot.is_empty());
    slots.truncate(MAX_SLOTS);
    Ok(slots)
}

struct Reader<'a> {
    stems: &'a TermDictionary,
    spellings: &'a TermDictionary,
    rows: usize,
    stemmer: Stemmer,
    corrected: usize,
}

impl Reader<'_> {
    /// The reading of `word` as itself, if any row has it.
    fn find(&mut self, word: &str) -> io::Result<Option<Reading>> {
        let term = self.stems.get(self.stemmer.stem(word))?;
        let rarity = |rows: u32| (1.0 / (rows as f32 / self.rows as f32 + RAREST_SHARE)).ln_1p();
        Ok(term.map(|term| Reading {
            weight: rarity(term.doc_freq),
            term,
        }))
    }

    /// Adds `word` to a slot. It is taken as no rarer than `ceiling`, so a guess never outweighs what was typed.
    fn offer(
        &mut self,
        slot: &mut Slot,
        word: &str,
        likelihood: f32,
        ceiling: f32,
    ) -> io::Result<()> {
        if let Some(Reading { term, weight }) = self.find(word)? {
            let weight = weight.min(ceiling) * likelihood;
            match slot.iter_mut().find(|reading| reading.term == term) {
                Some(known) => known.weight = known.weight.max(weight),
                None => slot.push(Reading { term, weight }),
            }
        }
        Ok(())
    }

    /// Adds guesses that come commonest first, each less likely as it is less common.
    fn offer_guesses(
        &mut self,
        slot: &mut Slot,
        guesses: &[(String, u32)],
        likelihood: f32,
        ceiling: f32,
    ) -> io::Result<()> {
        let Some((commonest, most_uses)) = guesses.first() else {
            return Ok(());
        };
        let ceiling = self
            .find(commonest)?
            .map_or(ceiling, |reading| reading.weight.min(ceiling));
        guesses.iter().try_for_each(|(word, uses)| {
            self.offer(
                slot,
                word,
                likelihood * (*uses as f32 / *most_uses as f32).powf(0.05),
                ceiling,
            )
        })
    }

    /// One slot for a word, or two if it is two words run together.
    fn word(
        &mut self,
        word: &str,
        role: WordRole,
        before: Option<&str>,
        after: Option<&str>,
    ) -> io::Result<Vec<Slot>> {
        let typed = self.find(word)?;
        let rows = typed.as_ref().map_or(0, |reading| reading.term.doc_freq);
        let ceiling = typed.as_ref().map_or(f32::MAX, |reading| reading.weight);
        let mut slot = Slot::from_iter(typed);
        if role != WordRole::Subject {
            slot.iter_mut().for_each(|reading| reading.weight *= ASIDE);
        }
        let joined = [
            before.map(|before| format!("{before}{word}")),
            after.map(|after| format!("{word}{after}")),
        ];
        for compound in joined.iter().flatten() {
            self.offer(&mut slot, compound, LIKELY, ceiling)?;
        }
        if role != WordRole::Subject {
            return Ok(vec![slot]);
        }
        for synonym in lexicon::equivalents(word)
            .chain(lexicon::equivalents(word.strip_suffix('s').unwrap_or("")))
        {
            self.offer(&mut slot, synonym, PLAUSIBLE, ceiling)?;
        }
        for relative in relatives(word, &self.stemmer.stem(word)) {
            self.offer(&mut slot, &relative, PLAUSIBLE, ceiling)?;
        }
        if word.len() >= if after.is_none() || rows == 0 { 2 } else { 4 } {
            let completions = spelling::completions(self.spellings, word)?;
            let likelihood = if rows <= DOUBTFUL_ROWS {
                LIKELY
            } else {
                UNLIKELY
            };
            self.offer_guesses(&mut slot, &completions, likelihood, ceiling)?;
        }
        if rows > DOUBTFUL_ROWS || self.corrected == MAX_CORRECTED_WORDS {
            return Ok(vec![slot]);
        }
        self.corrected += 1;
        self.doubt(word, slot, rows, ceiling)
    }

    /// Reads a word that is in only `rows` rows as a typo, or as two words.
    fn doubt(
        &mut self,
        word: &str,
        mut slot: Slot,
        rows: u32,
        ceiling: f32,
    ) -> io::Result<Vec<Slot>> {
        let mut corrections = spelling::corrections(self.spellings, word, 1)?;
        corrections.retain(|(_, uses)| *uses > rows * 5);
        self.offer_guesses(
            &mut slot,
            &corrections,
            if rows == 0 { LIKELY } else { PLAUSIBLE },
            ceiling,
        )?;
        // Short halves are found in almost any word, so they are a last resort.
        let halves = spelling::halves(self.spellings, word, if slot.is_empty() { 2 } else { 4 })?;
        if slot.is_empty() {
            self.offer_guesses(
                &mut slot,
                &spelling::corrections(self.spellings, word, 2)?,
                PLAUSIBLE,
                ceiling,
            )?;
        }
        if slot.is_empty() {
            self.offer_guesses(
                &mut slot,
                &spelling::other_endings(self.spellings, word)?,
                PLAUSIBLE,
                ceiling,
            )?;
        }
        let Some(halves) = halves else {
            return Ok(vec![slot]);
        };
        slot.iter_mut()
            .for_each(|reading| reading.weight *= PLAUSIBLE);
        let mut slots = vec![slot; 2];
        for (slot, half) in slots.iter_mut().zip(halves) {
            self.offer(slot, half, PLAUSIBLE, ceiling)?;
        }
        Ok(slots)
    }

    /// A slot for each character. It is read as a part of either pair that it is in, or of a word with a
    /// translation, and has its share of that pair's or word's weight.
    fn run(&mut self, run: &str) -> io::Result<Vec<Slot>> {
        let run = &run[..run
            .char_indices()
            .nth(2 * MAX_SLOTS)
            .map_or(run.len(), |(end, _)| end)];
        let mut slots = vec![Slot::new(); run.chars().count()];
        if let [slot] = &mut slots[..] {
            self.offer(slot, run, UNLIKELY, f32::MAX)?;
        }
        for (at, pair) in text::pairs(run).enumerate() {
            let is_subject = lexicon::role(pair) == WordRole::Subject
                && text::characters(pair).all(|c| lexicon::role(c) == WordRole::Subject);
            for slot in &mut slots[at..at + 2] {
                self.offer(
                    slot,
                    pair,
                    if is_subject { 1.0 } else { ASIDE } / 2.0,
                    f32::MAX,
                )?;
            }
        }
        for (characters, word) in lexicon::words_in(run) {
            let share = 1.0 / characters.len().clamp(2, 4) as f32;
            for slot in &mut slots[characters] {
                lexicon::equivalents(word)
                    .try_for_each(|translation| self.offer(slot, translation, share, f32::MAX))?;
            }
        }
        Ok(slots)
    }
}

/// Skills are named for what they are and asked for by what they do, and stemming keeps `planner` apart from `plan`.
fn relatives(word: &str, stem: &str) -> Vec<String> {
    if stem.len() < 4 || !word.is_ascii() {
        return Vec::new();
    }
    let root = stem.trim_end_matches('e');
    match stem.strip_suffix("er").or(stem.strip_suffix("or")) {
        Some(verb) if verb.len() >= 4 => vec![format!("{verb}ing")],
        _ => vec![
            format!("{root}er"),
            format!("{root}or"),
            format!("{stem}{}er", &stem[stem.len() - 1..]),
        ],
    }
}
