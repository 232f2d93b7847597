//! What in a `SKILL.md` an agent that loads it carries out by itself.

use memchr::memmem;
use skillhost_shared::protocol::unpack::{FindingCode as Code, Severity};

use super::Subject;
use super::findings::Findings;
use crate::frontmatter;

pub fn scan(manifest: &Subject<'_>, findings: &mut Findings) {
    if let Some(hooks) = frontmatter::value_of(manifest.text, "hooks") {
        let shown = format!("hooks: {hooks}");
        findings.add_file(Code::AgentHooks, manifest.path, &shown, hooks.as_bytes());
    }
    for (opening, closing) in [("!`", "`"), ("```!", "```")] {
        let text = manifest.text;
        let mut covered = 0;
        let mut spans = CodeSpans::new(text);
        for start in memmem::find_iter(text, opening) {
            if start < covered || opening == "!`" && !spans.opens_command(start) {
                continue;
            }
            let command = start + opening.len();
            match memmem::find(&text[command..], closing.as_bytes()) {
                None => break,
                Some(0) => {}
                Some(length) => {
                    let end = command + length + closing.len();
                    let line_end =
                        findings.add(Severity::High, Code::InlineCommand, manifest, start..end);
                    // A later command on the last line is part of this finding, unless it goes on to another.
                    let last = memmem::rfind(&text[end..line_end], opening.as_bytes());
                    covered = last.map_or(line_end, |last| end + last);
                }
            }
        }
    }
}

/// Follows the code spans of each line, forwards only.
struct CodeSpans<'a> {
    text: &'a [u8],
    position: usize,
    is_inside: bool,
}

impl<'a> CodeSpans<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            position: 0,
            is_inside: false,
        }
    }

    /// Whether the `!` at `at` begins something. In "`#REF!`" it ends a word, and the backtick closes a span.
    fn opens_command(&mut self, at: usize) -> bool {
        let passed = &self.text[self.position..at];
        for mark in memchr::memchr2_iter(b'`', b'\n', passed) {
            self.is_inside = passed[mark] == b'`' && !self.is_inside;
        }
        self.position = at;
        let near = String::from_utf8_lossy(&self.text[at.saturating_sub(4)..at]);
        near.chars().next_back().is_none_or(|c| {
            c.is_whitespace() || c == '\u{feff}' || !self.is_inside && !c.is_alphanumeric()
        })
    }
}
