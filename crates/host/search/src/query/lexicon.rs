//! What is known of words apart from any catalog.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

/// Words that only hold a sentence together.
const GRAMMAR: &str = "\
    a about after again all also am an and any anyone anything are aren as at be because been before \
    being between both but by can cannot could couldn d did didn do does doesn doing don down each else every for from \
    had has have haven having he her here him his how i if in into is isn it its just ll m may me might mine more most \
    much must my myself no nobody nor not of off on once only onto or other our ours out over own please re s same \
    shall she should so some somebody someone something such t than that the their them then there these they this \
    those through to too until up us ve very via was wasn we were what when where whether which while who whose why \
    will with within without won would you your \
    的 了 我 你 们 吗 呢 吧 把 请 帮 给 和 与 或 是 在 这 那 个 些 一 想 怎 么";
/// Words that people ask with, which are seldom what they ask for.
const FILLER: &str = "\
    able best better few find get give go going good got help keep keeps know last less let lets like look looking \
    lot make making many need needs new next one put quick quickly really see set several show skill skills take \
    tell thing things tool tools try trying turn use used uses using want wants way work working \
    如何 需要 可以 技能 工具 使用 进行 支持";
/// The most characters in a Chinese word of the glossary.
const MAX_WORD_CHARS: usize = 5;

/// What a word does in a query.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WordRole {
    Grammar,
    Filler,
    Subject,
}

/// What a folded word does in a query.
pub fn role(word: &str) -> WordRole {
    static ROLES: LazyLock<HashMap<&str, WordRole>> = LazyLock::new(|| {
        let lists = [(GRAMMAR, WordRole::Grammar), (FILLER, WordRole::Filler)];
        lists
            .into_iter()
            .flat_map(|(words, role)| words.split(' ').map(move |word| (word, role)))
            .collect()
    });
    ROLES.get(word).copied().unwrap_or(WordRole::Subject)
}

/// Each word of a table, with all the words of its line.
fn by_word(table: &'static str) -> HashMap<&'static str, &'static str> {
    let lines = table.lines().filter(|line| !line.starts_with('#'));
    lines
        .flat_map(|line| line.split_ascii_whitespace().map(move |word| (word, line)))
        .collect()
}

static SYNONYMS: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| by_word(include_str!("synonyms.txt")));
static GLOSSARY: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| by_word(include_str!("glossary.txt")));

/// The English words that mean what a folded English or Chinese word does.
pub fn equivalents(word: &str) -> impl Iterator<Item = &'static str> {
    let line = if word.is_ascii() {
        SYNONYMS.get(word)
    } else {
        GLOSSARY.get(word)
    };
    line.into_iter()
        .flat_map(|line| line.split(' '))
        .filter(move |other| other.is_ascii() && *other != word)
}

/// The glossary's words in a run, longest first from the left, each with the characters that it covers.
pub fn words_in(run: &str) -> Vec<(Range<usize>, &str)> {
    let starts: Vec<_> = run
        .char_indices()
        .map(|(at, _)| at)
        .chain([run.len()])
        .collect();
    let mut words = Vec::new();
    let mut first = 0;
    while first + 1 < starts.len() {
        let ends = first + 1..starts.len().min(first + MAX_WORD_CHARS + 1);
        let mut candidates = ends
            .rev()
            .map(|end| (first..end, &run[starts[first]..starts[end]]));
        let word = candidates.find(|(_, word)| GLOSSARY.contains_key(word));
        first += word.as_ref().map_or(1, |(characters, _)| characters.len());
        words.extend(word);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::name_key;

    #[test]
    fn every_entry_is_in_the_form_that_queries_take() {
        for word in SYNONYMS.keys().chain(GLOSSARY.keys()) {
            assert_eq!(name_key(word), *word);
            assert!(
                word.is_ascii() || word.chars().count() <= MAX_WORD_CHARS,
                "{word}"
            );
        }
    }

    #[test]
    fn the_longest_word_wins() {
        assert_eq!(words_in("的数据库备份"), [(1..4, "数据库"), (4..6, "备份")]);
    }
}
