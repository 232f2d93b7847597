//! Finds many fixed words in a text in one pass.
//!
//! Each step of an automaton waits for the memory read of the step before, so one walk leaves the processor mostly
//! idle. Walking several stretches of the text in step with each other fills that time, which saves a fifth of
//! `skillhost inspect` on anthropics/skills.

use std::ops::Range;

use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::{Anchored, dfa::DFA};

/// More would not fit in the registers.
const LANES: usize = 4;
/// Bounds the memory for the finds that wait to be put in order.
const BLOCK_BYTES: usize = 48 << 10;

pub struct Triggers(DFA);

/// A word in a text.
#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    /// The trigger's index in the list of words.
    pub word: usize,
    pub start: usize,
}

impl Triggers {
    pub fn new(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self(
            DFA::builder()
                .prefilter(false)
                .build(words)
                .expect("the triggers are few"),
        )
    }

    /// Every word in `text`, overlapping or not, in the order in which they end.
    pub fn find_in<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Found> {
        let blocks = (0..text.len())
            .step_by(BLOCK_BYTES)
            .map(|start| start..text.len().min(start + BLOCK_BYTES));
        blocks
            .flat_map(|block| self.endings(text, block))
            .flat_map(move |(end, state)| {
                let words = (0..self.0.match_len(state))
                    .map(move |index| self.0.match_pattern(state, index));
                words.map(move |word| Found {
                    word: word.as_usize(),
                    start: end - self.0.pattern_len(word),
                })
            })
    }

    /// The end of each word whose last byte is in `block`, with the automaton's state there.
    fn endings(&self, text: &[u8], block: Range<usize>) -> Vec<(usize, StateID)> {
        // A lane starts early enough to see the whole of a word that ends in its own share of the block.
        let share = block.len().div_ceil(LANES);
        let lead_in = self.0.max_pattern_len();
        let steps = text.len().min(share + lead_in);
        let own = |lane: usize| {
            block.start + lane * share..block.end.min(block.start + (lane + 1) * share)
        };
        let starts: [_; LANES] = std::array::from_fn(|lane| {
            own(lane)
                .start
                .saturating_sub(lead_in)
                .min(text.len() - steps)
        });
        let lanes = starts.map(|start| &text[start..][..steps]);

        let mut states = [self
            .0
            .start_state(Anchored::No)
            .expect("it is built for unanchored searches"); LANES];
        let mut endings = Vec::new();
        let mut next = 0;
        while let Some(step) = self.walk(lanes, &mut states, next) {
            let reached = (0..LANES).map(|lane| (lane, starts[lane] + step, states[lane]));
            let matched = reached
                .filter(|(lane, at, state)| self.0.is_match(*state) && own(*lane).contains(at));
            endings.extend(matched.map(|(_, at, state)| (at + 1, state)));
            next = step + 1;
        }
        endings.sort_unstable();
        endings
    }

    /// Goes on `from` a step until a lane may have ended a word, and gives that step.
    #[inline(never)]
    fn walk(
        &self,
        lanes: [&[u8]; LANES],
        states: &mut [StateID; LANES],
        from: usize,
    ) -> Option<usize> {
        // Lanes that are known to be equally long need no bounds checks.
        let steps = lanes[0].len();
        let lanes = lanes.map(|lane| &lane[..steps]);
        let mut now = *states;
        for step in from..steps {
            for (state, lane) in now.iter_mut().zip(lanes) {
                *state = self.0.next_state(Anchored::No, *state, lane[step]);
            }
            if now.iter().any(|state| self.0.is_special(*state)) {
                *states = now;
                return Some(step);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use aho_corasick::AhoCorasick;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn the_lanes_find_what_one_walk_finds(
            words in prop::collection::vec("[ab]{1,7}", 1..6),
            text in "[abc]{0,120}",
            blank in prop_oneof![9 => Just(0), 1 => BLOCK_BYTES - 100..BLOCK_BYTES],
        ) {
            let text = " ".repeat(blank) + &text;
            let one_walk = AhoCorasick::new(&words).unwrap();
            let found = |found: aho_corasick::Match| Found { word: found.pattern().as_usize(), start: found.start() };
            let expected: Vec<_> = one_walk.find_overlapping_iter(&text).map(found).collect();
            prop_assert_eq!(Triggers::new(&words).find_in(text.as_bytes()).collect::<Vec<_>>(), expected);
        }
    }
}
