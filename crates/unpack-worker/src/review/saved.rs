//! Commands that first save something to a file and then run that file.

use std::collections::HashSet;
use std::ops::Range;

use super::words::Words;

const SAVES_TO: [&[u8]; 5] = [
    b"--output",
    b"--output-document",
    b"-outfile",
    b"-out",
    b"tee",
];
static RUNNERS: Words = Words::new(
    "sh bash zsh dash source . python python3 node perl ruby +x u+x a+x 755 -file start-process",
);

pub fn downloaded_then_run(text: &[u8]) -> Option<Range<usize>> {
    saved_then_run(text, &[b"curl", b"wget", b"iwr", b"invoke-webrequest"])
}

pub fn decoded_then_run(text: &[u8]) -> Option<Range<usize>> {
    saved_then_run(text, &[b"base64", b"base32", b"xxd"])
}

/// From one of `producers` in the first command of `text` to where a file that it wrote is run.
fn saved_then_run(text: &[u8], producers: &[&[u8]]) -> Option<Range<usize>> {
    let mut in_first = true;
    let mut start = None;
    let mut saved = HashSet::new();
    let mut keeps_name = false;
    let (mut previous, mut previous_end): (&[u8], _) = (b"", 0);
    for (at, word) in words(text) {
        let gap = &text[previous_end..at];
        in_first &= previous.is_empty() || !gap.contains(&b'\n') || previous.ends_with(b"\\");
        if !in_first && saved.is_empty() {
            return None;
        }
        let starts_command =
            gap.iter().any(|byte| b";&\n".contains(byte)) && !previous.ends_with(b"\\");
        let is_run = RUNNERS.has(base_name(previous))
            || (starts_command || previous == b"sudo") && word.contains(&b'/') && !is_url(word);
        if is_run && saved.contains(base_name(word)) {
            return Some(start?..at + word.len());
        }
        if in_first {
            if producers.contains(&base_name(word)) {
                start.get_or_insert(at);
                keeps_name = word.ends_with(b"wget");
            } else if start.is_some() {
                keeps_name |= is_output_flag(word) || word == b"--remote-name";
                let is_target =
                    gap.contains(&b'>') || is_output_flag(previous) || SAVES_TO.contains(&previous);
                if (is_target || keeps_name && is_url(word))
                    && !matches!(base_name(word), b"" | b"-" | b"null")
                {
                    saved.insert(base_name(word));
                }
            }
        }
        (previous, previous_end) = (word, at + word.len());
    }
    None
}

/// `-o` or `-O`, alone or ending a group such as `-fsSLo`. The text is in lower case.
fn is_output_flag(word: &[u8]) -> bool {
    matches!(word, [b'-', flags @ ..] if flags.contains(&b'o') && flags.iter().all(u8::is_ascii_alphabetic))
}

fn is_url(word: &[u8]) -> bool {
    word.starts_with(b"http://") || word.starts_with(b"https://")
}

fn base_name(word: &[u8]) -> &[u8] {
    word.rsplit(|byte| matches!(byte, b'/' | b'\\'))
        .next()
        .unwrap_or(word)
}

fn words(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = 0;
    let parts = text.split(|byte| {
        byte.is_ascii_whitespace()
            || matches!(
                byte,
                b';' | b'&' | b'|' | b'>' | b'=' | b'"' | b'\'' | b'`' | b'(' | b')'
            )
    });
    let placed = parts.map(move |word| {
        next += word.len() + 1;
        (next - word.len() - 1, word)
    });
    placed.filter(|(_, word)| !word.is_empty())
}
