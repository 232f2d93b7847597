//! Guesses what a word was meant to be, from the words that the catalog has.

use std::cmp::Reverse;
use std::io;

use tantivy::termdict::{TermDictionary, TermStreamer};
use tantivy_fst::Automaton;

use crate::layout::starting_with;

/// The most guesses of one kind for one word.
const MAX_GUESSES: usize = 5;
/// The most words that are examined to find guesses.
const MAX_CANDIDATES: usize = 256;
/// The shortest word, in bytes, that may have one and two typos. A shorter one is that close to too many others.
const MIN_BYTES_FOR_EDITS: [usize; 2] = [4, 7];
/// How much of a word must be right for its ending to be guessed.
const MIN_BEGINNING_BYTES: usize = 6;

/// The commonest longer words that start with `prefix`, each with how often it is used.
pub fn completions(spellings: &TermDictionary, prefix: &str) -> io::Result<Vec<(String, u32)>> {
    Ok(commonest(starting_with(spellings, prefix)?))
}

/// The commonest words within one or two `edits` of `word`. With two, the first letter must be right:
/// it nearly always is, and that leaves little of the dictionary to walk.
pub fn corrections(
    spellings: &TermDictionary,
    word: &str,
    edits: usize,
) -> io::Result<Vec<(String, u32)>> {
    // A number that is one digit off is another number.
    if word.len() < MIN_BYTES_FOR_EDITS[edits - 1] || word.bytes().all(|byte| byte.is_ascii_digit())
    {
        return Ok(Vec::new());
    }
    let mut near = spellings.search(EditAutomaton::new(word, edits));
    if edits > 1 {
        let first = word.as_bytes()[0];
        near = near.ge([first]).lt([first + 1]);
    }
    Ok(commonest(near.into_stream()?))
}

/// The commonest words that begin as the first three quarters of `word` do, for an ending spelled by ear.
pub fn other_endings(spellings: &TermDictionary, word: &str) -> io::Result<Vec<(String, u32)>> {
    match word.floor_char_boundary((word.len() * 3).div_ceil(4)) {
        end @ MIN_BEGINNING_BYTES.. => completions(spellings, &word[..end]),
        _ => Ok(Vec::new()),
    }
}

/// The two words, of at least `min_bytes` each, that `word` most likely joins.
pub fn halves<'a>(
    spellings: &TermDictionary,
    word: &'a str,
    min_bytes: usize,
) -> io::Result<Option<[&'a str; 2]>> {
    let uses = |half| {
        spellings
            .get(half)
            .map(|info| info.map_or(0, |info| info.doc_freq))
    };
    let mut best = (0, None);
    for at in min_bytes..=word.len().saturating_sub(min_bytes) {
        if let Some((left, right)) = word.split_at_checked(at) {
            best = best.max((uses(left)?.min(uses(right)?), Some([left, right])));
        }
    }
    Ok(best.1.filter(|_| best.0 > 0))
}

fn commonest<A: Automaton>(mut candidates: TermStreamer<'_, A>) -> Vec<(String, u32)> {
    let mut found = Vec::new();
    while found.len() < MAX_CANDIDATES
        && let Some((word, info)) = candidates.next()
    {
        found.push((String::from_utf8_lossy(word).into_owned(), info.doc_freq));
    }
    found.sort_by_key(|(_, uses)| Reverse(*uses));
    found.truncate(MAX_GUESSES);
    found
}

/// Accepts what a few insertions, deletions, substitutions or swaps of bytes turn a word into.
///
/// tantivy's automaton builds tables that cost more than a whole search. This one is the bit-parallel
/// kind (Wu and Manber), which needs none: bit `i` says that the word's first `i` bytes are accounted for.
struct EditAutomaton {
    /// For each byte, the bits of the places where the word has it.
    places: [u64; 256],
    whole: u64,
    edits: usize,
}

#[derive(Clone, Copy)]
struct EditProgress {
    /// With at most 0, 1 and 2 edits.
    reached: [u64; 3],
    /// The states as in `reached`, if the next byte completes a swap.
    swapping: [u64; 3],
}

impl EditAutomaton {
    /// `word` has under 62 bytes.
    fn new(word: &str, edits: usize) -> Self {
        let mut places = [0; 256];
        word.bytes()
            .zip(1..)
            .for_each(|(byte, place)| places[usize::from(byte)] |= 1 << place);
        Self {
            places,
            whole: 1 << word.len(),
            edits,
        }
    }
}

impl Automaton for EditAutomaton {
    type State = EditProgress;

    fn start(&self) -> EditProgress {
        EditProgress {
            reached: [0b1, 0b11, 0b111],
            swapping: [0; 3],
        }
    }

    fn is_match(&self, state: &EditProgress) -> bool {
        state.reached[self.edits] & self.whole != 0
    }

    fn can_match(&self, state: &EditProgress) -> bool {
        state.reached[self.edits] & (2 * self.whole - 1) != 0
    }

    fn accept(&self, before: &EditProgress, byte: u8) -> EditProgress {
        let places = self.places[usize::from(byte)];
        let mut now = EditProgress {
            reached: before.reached.map(|reached| reached << 1 & places),
            swapping: [0; 3],
        };
        for edits in 1..=2 {
            let inserted = before.reached[edits - 1];
            let substituted = inserted << 1;
            let deleted = now.reached[edits - 1] << 1;
            now.reached[edits] |=
                inserted | substituted | deleted | before.swapping[edits] & places << 1;
            now.swapping[edits] = inserted << 2 & places;
        }
        now
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn distance(left: &[u8], right: &[u8]) -> usize {
        let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) else {
            return left.len() + right.len();
        };
        let swapped = match (left_rest, right_rest) {
            ([c, left @ ..], [d, right @ ..]) if (a, c) == (d, b) => 1 + distance(left, right),
            _ => usize::MAX,
        };
        let dropped = 1 + distance(left_rest, right).min(distance(left, right_rest));
        (usize::from(a != b) + distance(left_rest, right_rest))
            .min(dropped)
            .min(swapped)
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn near_agrees_with_the_edit_distance(word in "[abc]{1,5}", other in "[abc]{0,6}", edits in 1..=2usize) {
            let near = EditAutomaton::new(&word, edits);
            let end = other.bytes().try_fold(near.start(), |state, byte| {
                near.can_match(&state).then(|| near.accept(&state, byte))
            });
            let accepted = end.is_some_and(|state| near.is_match(&state));
            prop_assert_eq!(accepted, distance(word.as_bytes(), other.as_bytes()) <= edits);
        }
    }
}
