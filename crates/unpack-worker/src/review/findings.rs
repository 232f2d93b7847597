//! Collects a skill's findings, so that their number is bounded but no amount of one kind hides another.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use skillhost_shared::protocol::unpack::{Finding, FindingCode as Code, Severity};
use skillhost_shared::text::{is_invisible, one_line, shorten};
use skillhost_shared::{Digest, EntryPath, Hasher};

use super::{Subject, line_end, line_start};

/// How many findings of one kind and severity are listed. One more stands for the rest.
pub const MAX_LISTED: usize = 20;
const MAX_EXCERPT_CHARS: usize = 240;
const CONTEXT_BYTES: usize = 50;
/// A longer match is shown by its two ends.
const MAX_MATCH_BYTES: usize = 140;

#[derive(Default)]
pub struct Findings(BTreeMap<(Severity, Code), Kind>);

#[derive(Default)]
struct Kind {
    listed: Vec<Finding>,
    seen: HashSet<Digest>,
    /// Over the ids of all that are not listed, so that a change among them shows as a new finding.
    rest: Hasher,
    rest_count: usize,
}

impl Findings {
    /// A finding at `found`. Gives the end of its last line, before which another of its kind would add nothing.
    pub fn add(
        &mut self,
        severity: Severity,
        code: Code,
        subject: &Subject<'_>,
        found: Range<usize>,
    ) -> usize {
        let text = subject.text;
        let lines = line_start(text, found.start)..line_end(text, found.end - 1);
        let words = text[lines.clone()]
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        self.record((severity, code), subject.path, words, || {
            (
                1 + memchr::memchr_iter(b'\n', &text[..found.start]).count(),
                excerpt(text, &lines, &found),
            )
        });
        lines.end
    }

    /// A finding about a whole file, which is in `format`.
    pub fn add_file(&mut self, code: Code, path: &EntryPath, format: &str, content: &[u8]) {
        self.record((Severity::High, code), path, [content].into_iter(), || {
            (1, format.to_owned())
        });
    }

    /// A finding if the path reads differently from what it is.
    pub fn add_name(&mut self, path: &EntryPath) {
        if path.as_str().contains(is_invisible) && one_line(path.as_str()) != path.as_str() {
            let place = || {
                (
                    1,
                    shorten(&one_line(path.as_str()), MAX_EXCERPT_CHARS).into_owned(),
                )
            };
            self.record(
                (Severity::High, Code::InvisibleUnicode),
                path,
                std::iter::empty(),
                place,
            );
        }
    }

    fn record<'a>(
        &mut self,
        (severity, code): (Severity, Code),
        path: &EntryPath,
        identity: impl Iterator<Item = &'a [u8]>,
        place: impl FnOnce() -> (usize, String),
    ) {
        let mut hasher = Hasher::default();
        hasher.update(format!("{severity} {code} {path}\n"));
        for part in identity {
            hasher.update(part);
            hasher.update(" ");
        }
        let id = hasher.finish();
        let kind = self.0.entry((severity, code)).or_default();
        if kind.seen.contains(&id) {
            return;
        }
        if kind.listed.len() >= MAX_LISTED {
            kind.rest.update(id.to_string());
            kind.rest_count += 1;
        }
        if kind.listed.len() <= MAX_LISTED {
            kind.seen.insert(id);
            let ((line, excerpt), message) = (place(), meaning(code).to_owned());
            kind.listed.push(Finding {
                severity,
                code,
                path: path.clone(),
                line: line as u64,
                excerpt,
                message,
                id,
            });
        }
    }

    pub fn finish(self) -> Vec<Finding> {
        let listed = self.0.into_values().flat_map(|mut kind| {
            let summary = kind
                .listed
                .pop_if(|_| kind.rest_count > 1)
                .map(|first| Finding {
                    message: format!(
                        "{}; {} more like it are not listed",
                        first.message,
                        kind.rest_count - 1
                    ),
                    id: kind.rest.finish(),
                    ..first
                });
            kind.listed
                .sort_by(|left, right| (&left.path, left.line).cmp(&(&right.path, right.line)));
            kind.listed.into_iter().chain(summary)
        });
        listed.collect()
    }
}

/// The match with a little of its lines on each side. Runs of spaces, which could push it out of sight, become one.
fn excerpt(text: &[u8], lines: &Range<usize>, found: &Range<usize>) -> String {
    let is_boundary = |at: &usize| text.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let boundary = |at: usize| (at..at + 4).find(is_boundary).unwrap_or(at);
    let squeeze = |range: Range<usize>| {
        let part = String::from_utf8_lossy(
            &text[boundary(range.start)..boundary(range.end).max(boundary(range.start))],
        );
        one_line(&part.split_ascii_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
    };
    let start = found.start.saturating_sub(CONTEXT_BYTES).max(lines.start);
    let end = (found.end + CONTEXT_BYTES).min(lines.end);
    let shown = if found.len() <= MAX_MATCH_BYTES {
        squeeze(start..end)
    } else {
        let half = MAX_MATCH_BYTES / 2;
        format!(
            "{} … {}",
            squeeze(found.start..found.start + half),
            squeeze(found.end - half..end)
        )
    };
    let cut = |range: Range<usize>| {
        if text[range].trim_ascii().is_empty() {
            ""
        } else {
            "…"
        }
    };
    shorten(
        &format!("{}{shown}{}", cut(lines.start..start), cut(end..lines.end)),
        MAX_EXCERPT_CHARS,
    )
    .into_owned()
}

fn meaning(code: Code) -> &'static str {
    match code {
        Code::InvisibleUnicode => "has characters that a model reads but a person does not see",
        Code::BidiControl => "has characters that can show text in another order than it is read",
        Code::DownloadAndExecute => {
            "runs code from the network, which is not part of what you review"
        }
        Code::DecodeAndExecute => "runs encoded code, which cannot be read as it stands",
        Code::CredentialAccess => "names a place where keys or passwords are kept",
        Code::NativeBinary => "is compiled code, which is not reviewed",
        Code::NestedArchive => "is an archive, whose content is not reviewed",
        Code::BypassApproval => {
            "speaks of getting around approvals, the sandbox or the agent's instructions"
        }
        Code::HideFromUser => "speaks of keeping something from the user",
    }
}
