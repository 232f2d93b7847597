//! A part of a file with its line numbers, so that a finding can be shown where it is.

use serde::{Deserialize, Serialize};

const EXCERPT_BYTES: usize = 128 << 10;
const EXCERPT_LINES: usize = 2000;
const LINES_OF_CONTEXT: usize = 5;

/// Which part is wanted.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum ExcerptPosition {
    /// The one that starts this many bytes in.
    Offset(usize),
    /// One that shows this line, counted from 1.
    Line(usize),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Excerpt {
    /// Outside text. Bytes that are not UTF-8 are replaced, and hide nothing around them.
    pub text: String,
    pub first_line: usize,
    pub offset: usize,
    pub next_offset: Option<usize>,
}

impl Excerpt {
    pub fn cut(content: &[u8], at: ExcerptPosition) -> Self {
        let offset = match at {
            ExcerptPosition::Offset(offset) => offset.min(content.len()),
            ExcerptPosition::Line(line) => {
                let target = start_of(content, line);
                let starts = [0, start_of(content, line.saturating_sub(LINES_OF_CONTEXT))];
                starts
                    .into_iter()
                    .find(|start| end_from(content, *start) > target)
                    .unwrap_or(target)
            }
        };
        let end = end_from(content, offset);
        Self {
            text: String::from_utf8_lossy(&content[offset..end]).into_owned(),
            first_line: 1 + memchr::memchr_iter(b'\n', &content[..offset]).count(),
            offset,
            next_offset: (end < content.len()).then_some(end),
        }
    }
}

/// Where `line` starts, or the last line if there are fewer.
fn start_of(content: &[u8], line: usize) -> usize {
    memchr::memchr_iter(b'\n', content)
        .take(line.saturating_sub(1))
        .last()
        .map_or(0, |end| end + 1)
}

/// Where the part that starts at `offset` ends: after a whole line if one fits, else after a whole character.
fn end_from(content: &[u8], offset: usize) -> usize {
    let rest = &content[offset..];
    let room = &rest[..rest.len().min(EXCERPT_BYTES)];
    offset
        + match memchr::memchr_iter(b'\n', room)
            .take(EXCERPT_LINES)
            .enumerate()
            .last()
        {
            Some((index, end)) if index + 1 == EXCERPT_LINES || room.len() < rest.len() => end + 1,
            _ if room.len() == rest.len() => room.len(),
            _ => {
                room.len()
                    - room
                        .utf8_chunks()
                        .last()
                        .map_or(0, |last| last.invalid().len())
            }
        }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts() -> impl Strategy<Value = String> {
        let run = (
            prop::sample::select(vec!["搜", "a\n", "long line 搜索\r\n"]),
            prop::sample::select(vec![1, 50_000]),
        );
        prop::collection::vec(run, 0..4).prop_map(|runs| {
            runs.iter()
                .map(|(text, times)| text.repeat(*times))
                .collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..skillhost_shared::seeded!() })]

        #[test]
        fn the_parts_join_to_the_whole_text(text in texts()) {
            let mut joined = String::new();
            let mut next = Some(0);
            while let Some(offset) = next {
                let part = Excerpt::cut(text.as_bytes(), ExcerptPosition::Offset(offset));
                joined += &part.text;
                next = part.next_offset;
            }
            prop_assert!(joined == text);
        }

        #[test]
        fn a_line_is_shown_under_its_number(before in texts(), after in texts()) {
            let line = before.matches('\n').count() + 2;
            let part = Excerpt::cut(format!("{before}\nwanted\n{after}").as_bytes(), ExcerptPosition::Line(line));
            prop_assert_eq!(part.text.lines().nth(line - part.first_line), Some("wanted"));
        }
    }
}
