//! Applies the rules to a file. One pass finds their trigger words, and a rule looks only at the lines around one.
//! Its pattern is compiled when it is first needed, which for most skills is never.

use std::cell::OnceCell;
use std::ops::Range;

use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use skillhost_shared::protocol::unpack::Severity;

use super::findings::Findings;
use super::rules::{Check, Hit, RULES};
use super::triggers::Triggers;
use super::{Subject, line_end, line_start};

/// Each search may read to the end of a command, so after this many finds one more covers all the rest of it.
const MAX_HIGHS_AT_ONCE: usize = 8;

pub struct Scanner {
    triggers: Triggers,
    /// The index of each trigger's rule.
    owners: Vec<usize>,
    /// For each rule, the words of which it needs one more.
    also: Vec<Vec<Finder<'static>>>,
    patterns: Vec<OnceCell<Regex>>,
}

/// How far one rule has got in a file. No line is taken up twice, which keeps the time linear.
#[derive(Clone, Default)]
struct RuleProgress {
    triggered: usize,
    searched: usize,
    noticed: usize,
}

impl Scanner {
    pub fn new() -> Self {
        let owned = RULES
            .iter()
            .enumerate()
            .flat_map(|(owner, rule)| rule.triggers.iter().map(move |word| (word, owner)));
        let (words, owners): (Vec<&&str>, Vec<_>) = owned.unzip();
        let also = RULES
            .iter()
            .map(|rule| rule.also.iter().map(Finder::new).collect())
            .collect();
        Self {
            triggers: Triggers::new(words),
            owners,
            also,
            patterns: vec![OnceCell::new(); RULES.len()],
        }
    }

    pub fn scan(&self, subject: &Subject<'_>, findings: &mut Findings) {
        let lower = subject.text.to_ascii_lowercase();
        let mut progress = vec![RuleProgress::default(); RULES.len()];
        for trigger in self.triggers.find_in(&lower) {
            let owner = self.owners[trigger.word];
            let rule = &RULES[owner];
            let progress = &mut progress[owner];
            if trigger.start < progress.triggered {
                continue;
            }
            progress.triggered = command_end(&lower, trigger.start);
            let (before, after) = rule.lines_around;
            let start = (0..before).fold(line_start(&lower, trigger.start), |at, _| {
                line_start(&lower, at.saturating_sub(1))
            });
            let end = (0..after).fold(progress.triggered, |at, _| line_end(&lower, at));
            let mut from = start.max(progress.searched).min(end);
            let has = |word: &Finder<'_>| word.find(&lower[from..end]).is_some();
            if !rule.also.is_empty() && !self.also[owner].iter().any(has) {
                continue;
            }
            let mut highs = 0;
            while let Some(found) = self.find(owner, &lower[..end], from) {
                let hit = Hit {
                    text: &lower,
                    found: found.clone(),
                    in_script: subject.role.is_script(),
                };
                from = match (rule.evaluate)(&hit) {
                    Some(Severity::High) => {
                        highs += 1;
                        let found = if highs > MAX_HIGHS_AT_ONCE {
                            found.start..end
                        } else {
                            found
                        };
                        findings.add(Severity::High, rule.code, subject, found)
                    }
                    Some(Severity::Notice) if found.end > progress.noticed => {
                        progress.noticed =
                            findings.add(Severity::Notice, rule.code, subject, found);
                        hit.found.end
                    }
                    _ => found.end,
                };
                progress.searched = from;
            }
        }
    }

    fn find(&self, owner: usize, text: &[u8], from: usize) -> Option<Range<usize>> {
        match RULES[owner].check {
            Check::Pattern(parts) => {
                let compile = || {
                    RegexBuilder::new(&parts.concat())
                        .unicode(false)
                        .multi_line(true)
                        .build()
                };
                let pattern = self.patterns[owner]
                    .get_or_init(|| compile().expect("every pattern is tested"));
                pattern.find_at(text, from).map(|found| found.range())
            }
            Check::Function(find) => {
                find(&text[from..]).map(|found| from + found.start..from + found.end)
            }
        }
    }
}

/// The end of the line that holds `at`, or of the last line that a shell would join to it.
fn command_end(text: &[u8], at: usize) -> usize {
    let mut end = line_end(text, at);
    let goes_on = |end: usize| match text[at..end].trim_ascii_end() {
        [.., b'\\'] | [.., b' ', b'`'] => true,
        // A row of a Markdown table also ends in a bar.
        [.., b'|'] => !text[end..].starts_with(b"|"),
        _ => false,
    };
    while end < text.len() && goes_on(end) {
        let next = line_end(text, end);
        let is_blank = text[end..next].trim_ascii().is_empty();
        end = next;
        if is_blank {
            break;
        }
    }
    end
}
