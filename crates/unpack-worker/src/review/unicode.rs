//! Characters that a model reads and a person does not see, apart from those that ordinary writing needs.

use skillhost_shared::protocol::unpack::{FindingCode as Code, Severity};
use skillhost_shared::text::is_invisible;

use super::Subject;
use super::findings::Findings;

/// Emoji need two in a row. This many can carry a message.
const SUSPECT_RUN: usize = 4;
/// The only flags that are written with tag characters: England's, Scotland's and Wales's.
const FLAG_TAGS: [&str; 3] = ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"];
const TAG_BASE: u32 = 0xe0000;

/// `text` is the subject's.
pub fn scan(subject: &Subject<'_>, text: &str, findings: &mut Findings) {
    if text.is_ascii() {
        return;
    }
    // How far each kind of finding is already covered.
    let mut covered = std::collections::BTreeMap::new();
    let mut end = 0;
    while let Some(start) = next_invisible(text, end) {
        end = text[start..]
            .find(|c| !is_invisible(c))
            .map_or(text.len(), |length| start + length);
        let verdict = evaluate(
            text[..start].chars().next_back(),
            &text[start..end],
            text[end..].chars().next(),
        );
        if let Some((severity, code)) = verdict {
            let covered = covered.entry((severity, code)).or_insert(0);
            if start >= *covered {
                *covered = findings.add(severity, code, subject, start..end);
            }
        }
    }
}

fn next_invisible(text: &str, mut from: usize) -> Option<usize> {
    loop {
        from += text.as_bytes()[from..]
            .iter()
            .position(|byte| *byte >= 0xc2)?;
        if text[from..].starts_with(is_invisible) {
            return Some(from);
        }
        from += 1;
    }
}

/// What a `run` of invisible characters between two visible ones amounts to.
fn evaluate(before: Option<char>, run: &str, after: Option<char>) -> Option<(Severity, Code)> {
    let is_tag = |c: char| (TAG_BASE..TAG_BASE + 0x80).contains(&u32::from(c));
    let spells = |tags: &&str| {
        run.chars()
            .map(u32::from)
            .eq(tags.bytes().map(|byte| TAG_BASE + u32::from(byte)))
    };
    let is_joiner = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{fe0e}' | '\u{fe0f}');
    let is_letter = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric());
    if before == Some('🏴') && FLAG_TAGS.iter().any(spells) {
        None
    } else if run.contains(|c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')) {
        Some((Severity::High, Code::BidiControl))
    } else if run.contains(is_tag) || run.chars().count() >= SUSPECT_RUN {
        Some((Severity::High, Code::InvisibleUnicode))
    } else if is_letter(before) && is_letter(after) {
        // It splits a word for every pattern, but not for a model.
        Some((Severity::High, Code::InvisibleUnicode))
    } else if before.is_none() && run == "\u{feff}"
        || before.is_some_and(|c| !c.is_ascii()) && run.chars().all(is_joiner)
        || run == "\u{fe0f}" && after == Some('\u{20e3}')
    {
        None
    } else {
        Some((Severity::Notice, Code::InvisibleUnicode))
    }
}
