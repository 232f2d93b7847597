//! Turns text into words and stems, the same way for rows and for queries.

use std::sync::LazyLock;

use tantivy::tokenizer::{RawTokenizer, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A longer word is cut: it is a hash or a blob, not language.
const MAX_WORD_BYTES: usize = 40;

/// A stretch of text with case, accents, width and Traditional Chinese folded away.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    /// One word.
    Word(&'a str),
    /// A run of a script that puts no spaces between its words.
    Run(&'a str),
}

impl<'a> Piece<'a> {
    /// The folded text.
    pub fn text(self) -> &'a str {
        let (Self::Word(text) | Self::Run(text)) = self;
        text
    }
}

/// Calls `visit` with each piece of `text`, in order.
pub fn pieces(text: &str, mut visit: impl FnMut(Piece<'_>)) {
    let folded = fold(text);
    let mut rest = folded.as_str();
    while let Some((start, first)) = rest.char_indices().find(|(_, c)| c.is_alphanumeric()) {
        let unspaced = is_unspaced(first);
        let continues = |c: char| match c {
            '\0'..='\x7f' => !unspaced && c.is_ascii_alphanumeric(),
            _ => (c.is_alphanumeric() || is_combining_mark(c)) && is_unspaced(c) == unspaced,
        };
        let piece;
        (piece, rest) = rest[start..].split_at(
            rest[start..]
                .find(|c| !continues(c))
                .unwrap_or(rest.len() - start),
        );
        visit(match piece {
            _ if unspaced => Piece::Run(piece),
            "c" if rest.starts_with("++") => Piece::Word("cpp"),
            "c" if rest.starts_with('#') => Piece::Word("csharp"),
            "f" if rest.starts_with('#') => Piece::Word("fsharp"),
            _ => Piece::Word(&piece[..piece.floor_char_boundary(MAX_WORD_BYTES)]),
        });
    }
}

/// Each two neighbouring characters of a run.
pub fn pairs(run: &str) -> impl Iterator<Item = &str> {
    run.char_indices()
        .zip(run.char_indices().skip(1))
        .map(|((start, _), (at, c))| &run[start..at + c.len_utf8()])
}

/// Each character of a run.
pub fn characters(run: &str) -> impl Iterator<Item = &str> {
    run.split_inclusive(|_| true)
}

/// A name stripped of case and punctuation, so that `PDF_Tools`, `pdf-tools` and `pdftools` are one
/// name.
pub fn name_key(name: &str) -> String {
    let mut key = String::with_capacity(name.len());
    pieces(name, |piece| key.push_str(piece.text()));
    if key.is_empty() {
        name.trim().into()
    } else {
        key
    }
}

/// Whether a character is Chinese, Japanese, Korean or Thai.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{20000}'..='\u{323af}')
}

fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut rest = text;
    // Normalising is slow, and most text is ASCII apart from a dash or an ellipsis.
    while let Some(start) = rest.bytes().position(|byte| !byte.is_ascii()) {
        let end = rest
            .bytes()
            .skip(start)
            .position(|byte| byte.is_ascii())
            .map_or(rest.len(), |length| start + length);
        folded.push_str(&rest[..start]);
        let plain = rest[start..end].replace(['™', '℠'], " ");
        let unaccented = plain
            .nfkd()
            .filter(|c| !matches!(c, '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}'));
        folded.extend(
            unaccented
                .nfc()
                .flat_map(char::to_lowercase)
                .map(simplified),
        );
        rest = &rest[end..];
    }
    folded.push_str(rest);
    folded.make_ascii_lowercase();
    folded
}

fn simplified(c: char) -> char {
    // A constant, so that the library's other dictionaries stay out of the binary.
    const TABLE: &str = hanconv::RawDictionary::TSCharacters.text();
    static FORMS: LazyLock<Vec<(char, char)>> = LazyLock::new(|| {
        let entries = TABLE
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(str::chars);
        let mut forms: Vec<_> = entries
            .filter_map(|mut entry| Some((entry.next()?, entry.nth(1)?)))
            .collect();
        forms.sort();
        forms
    });
    if !is_unspaced(c) {
        return c;
    }
    FORMS
        .binary_search_by_key(&c, |(traditional, _)| *traditional)
        .map_or(c, |at| FORMS[at].1)
}

/// Reduces English words to what their inflections share.
pub struct Stemmer(TextAnalyzer);

impl Default for Stemmer {
    fn default() -> Self {
        Self(
            TextAnalyzer::builder(RawTokenizer::default())
                .filter(tantivy::tokenizer::Stemmer::default())
                .build(),
        )
    }
}

impl Stemmer {
    /// The stem of a folded word.
    pub fn stem(&mut self, word: &str) -> String {
        if !word.is_ascii() {
            return word.into();
        }
        let american = american(word);
        let word = american
            .as_deref()
            .or(singular_abbreviation(word))
            .unwrap_or(word);
        self.0
            .token_stream(word)
            .next()
            .map_or(word, |token| &token.text)
            .into()
    }
}

/// The stemmer leaves the `s` on a word with no early vowel, such as `pdfs` or `gpus`.
fn singular_abbreviation(word: &str) -> Option<&str> {
    let singular = word
        .strip_suffix('s')
        .filter(|singular| singular.len() >= 3 && !singular.ends_with('s'))?;
    (!singular[..singular.len() - 1].contains(['a', 'e', 'i', 'o', 'u', 'y'])).then_some(singular)
}

/// The stemmer knows `optimize` but not `optimise`, and keeps `analysis` apart from `analyze`.
fn american(word: &str) -> Option<String> {
    const ENDINGS: [&str; 9] = ["e", "es", "ed", "er", "ers", "ing", "is", "ation", "ations"];
    ENDINGS.iter().find_map(|ending| {
        let root = word.strip_suffix(ending)?.strip_suffix('s')?;
        (root.len() >= 5 && root.ends_with(['i', 'y'])).then(|| format!("{root}ze"))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(text: &str) -> Vec<String> {
        let mut found = Vec::new();
        pieces(text, |piece| found.push(piece.text().to_owned()));
        found
    }

    #[test]
    fn text_is_folded_and_split() {
        assert_eq!(
            split("Résumé_2 in C++/C#, Re\u{301}sume\u{301}™…"),
            ["resume", "2", "in", "cpp", "csharp", "resume"]
        );
        assert_eq!(
            split("ＰＤＦ轉換，ガイド Привет ⚠\u{fe0f}"),
            ["pdf", "转换", "ガイド", "привет"]
        );
        assert_eq!(pairs("多引擎").collect::<Vec<_>>(), ["多引", "引擎"]);
    }

    #[test]
    fn an_abbreviation_has_a_plural() {
        let stems = ["pdfs", "llms", "gpus", "apis", "css", "dns", "scss", "news"]
            .map(|word| Stemmer::default().stem(word));
        assert_eq!(
            stems,
            ["pdf", "llm", "gpu", "api", "css", "dns", "scss", "news"]
        );
    }

    #[test]
    fn spellings_of_one_word_share_a_stem() {
        let mut stemmer = Stemmer::default();
        for (left, right) in [
            ("optimisation", "optimizing"),
            ("analysis", "analyzer"),
            ("queries", "query"),
        ] {
            assert_eq!(stemmer.stem(left), stemmer.stem(right));
        }
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn no_piece_is_empty_or_holds_punctuation(text: String) {
            for piece in split(&text) {
                prop_assert!(!piece.is_empty() && !piece.contains(|c: char| c.is_ascii_punctuation() || c == ' '));
            }
        }
    }
}
