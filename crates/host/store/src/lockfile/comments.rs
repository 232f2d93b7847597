//! Carrying a person's comments from a lock file's old text over to its new one.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use skillhost_model::settings::parse_toml_part;

/// The line that a comment belongs to: a skill's table, or none for the top, and a key, or none for the header.
type Anchor = (Option<String>, Option<String>);

#[derive(Default)]
struct Comments<'a> {
    above: Vec<&'a str>,
    beside: Option<&'a str>,
    below: Vec<&'a str>,
}

impl<'a> Comments<'a> {
    fn all(&self) -> impl Iterator<Item = &'a str> {
        let lines = self.above.iter().chain(&self.beside).chain(&self.below);
        lines.copied().filter(|line| !line.is_empty())
    }
}

/// `new`, with the comments and line ends of `old`. A comment whose line has gone stays where that line was.
pub(super) fn carry_over(old: &str, new: &str) -> String {
    let mut comments = collect(old.trim_start_matches('\u{feff}'));
    if comments.is_empty() {
        return new.to_owned();
    }
    let lines = anchored(new);
    let kept: HashSet<_> = lines
        .iter()
        .filter_map(|(anchor, ..)| anchor.as_ref())
        .collect();
    let mut orphans: BTreeMap<Option<String>, Vec<&str>> = BTreeMap::new();
    for (anchor, lost) in comments.extract_if(.., |anchor, _| !kept.contains(anchor)) {
        for line in lost.all() {
            orphans.entry(anchor.0.clone()).or_default().push(line);
        }
    }

    let mut text = Vec::new();
    for (anchor, code, _) in &lines {
        let Some(anchor) = anchor else { continue };
        if anchor.1.is_none() {
            for (_, lost) in orphans.extract_if(..anchor.0.clone(), |_, _| true) {
                text.extend([""].into_iter().chain(lost).map(str::to_owned));
            }
            text.push(String::new());
        }
        let own = comments.remove(anchor).unwrap_or_default();
        text.extend(own.above.into_iter().map(str::to_owned));
        text.push(
            own.beside
                .map_or_else(|| code.to_string(), |comment| format!("{code} {comment}")),
        );
        text.extend(own.below.into_iter().map(str::to_owned));
    }
    for lost in orphans.into_values() {
        text.extend([""].into_iter().chain(lost).map(str::to_owned));
    }
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    text.join(line_end) + line_end
}

fn collect(text: &str) -> BTreeMap<Anchor, Comments<'_>> {
    let mut comments = BTreeMap::<_, Comments<'_>>::new();
    let mut waiting = Vec::new();
    // The last line of TOML, until a blank line follows it.
    let mut adjoining = None;
    for (anchor, _, comment) in anchored(text).into_iter().chain([(None, "", None)]) {
        match (anchor, comment) {
            (Some(anchor), _) => {
                let own = comments.entry(anchor.clone()).or_default();
                own.above.append(&mut waiting);
                own.above
                    .extend(std::mem::replace(&mut own.beside, comment));
                adjoining = Some(anchor);
            }
            (None, Some(comment)) => waiting.push(comment),
            (None, None) => match adjoining.take() {
                Some(anchor) => comments
                    .entry(anchor)
                    .or_default()
                    .below
                    .append(&mut waiting),
                None if waiting.last().is_some_and(|line| !line.is_empty()) => waiting.push(""),
                None => {}
            },
        }
    }
    if !waiting.is_empty() {
        // No skill has this name, and it sorts last.
        let end = (Some(char::MAX.into()), None);
        comments.entry(end).or_default().above = waiting;
    }
    comments
}

/// Each line's anchor if it holds TOML, that TOML, and its comment.
fn anchored(text: &str) -> Vec<(Option<Anchor>, &str, Option<&str>)> {
    let mut open_quote = None;
    let mut skill = None;
    let read = |line| {
        let (code, comment) = split_comment(line, &mut open_quote);
        let anchor = match code {
            "" => None,
            header if header.starts_with('[') => {
                skill = skill_of(header);
                Some((skill.clone(), None))
            }
            pair => {
                let key = pair.split('=').next().unwrap_or_default().trim();
                Some((
                    skill.clone(),
                    Some(key.trim_matches(['"', '\'']).to_owned()),
                ))
            }
        };
        (anchor, code, comment)
    };
    text.lines().map(read).collect()
}

fn skill_of(header: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Header {
        skills: BTreeMap<String, IgnoredAny>,
    }
    let names = parse_toml_part::<Header>(header, 0).ok()?.skills;
    names.into_keys().next().map(|name| name.to_lowercase())
}

/// `open_quote` is that of a string which has yet to end, here or on a later line.
fn split_comment<'a>(
    line: &'a str,
    open_quote: &mut Option<&'static str>,
) -> (&'a str, Option<&'a str>) {
    let mut at = 0;
    while let rest @ [first, ..] = &line.as_bytes()[at.min(line.len())..] {
        at += match *open_quote {
            Some(quote) if rest.starts_with(quote.as_bytes()) => {
                *open_quote = None;
                quote.len()
            }
            Some(quote) if *first == b'\\' && quote.starts_with('"') => 2,
            Some(_) => 1,
            None if *first == b'#' => return (line[..at].trim(), Some(line[at..].trim_end())),
            None => {
                let mut quotes = ["\"\"\"", "'''", "\"", "'"].into_iter();
                *open_quote = quotes.find(|quote| rest.starts_with(quote.as_bytes()));
                open_quote.map_or(1, str::len)
            }
        };
    }
    (line.trim(), None)
}
