//! A card as text, for a terminal or a client's dialog.
//!
//! Outside text never starts a line: it is escaped, and folded here, behind an indent or a gutter,
//! before a terminal could fold it to the left edge.

use console::Style;
use skillhost_shared::SkillFile;
use skillhost_shared::protocol::unpack::{Finding, Severity};
use skillhost_shared::text::{human_size, multi_line, one_line};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Block, Card, Section, file_totals, finding_totals, is_script};

const LABEL_COLUMNS: usize = 12;
const PLAIN_COLUMNS: usize = 100;
const LEAST_ROOM: usize = 10;

/// Where the text is going.
#[derive(Debug, Clone, Copy, Default)]
pub struct CardStyle {
    /// A terminal's width. Without one, lines are folded at spaces only.
    pub columns: Option<usize>,
    /// Whether colours and styles may be used.
    pub colour: bool,
}

impl CardStyle {
    /// `text` in `style`, if colours may be used.
    pub fn paint(self, style: Style, text: &str) -> String {
        if self.colour {
            style.force_styling(true).apply_to(text).to_string()
        } else {
            text.to_owned()
        }
    }

    /// `lead`, which is ours, then `text`, which may be anybody's, folded to stay right of the lead.
    pub fn hang(self, lead: &str, text: &str, style: &Style) -> String {
        let mut page = CardWriter {
            look: self,
            out: String::new(),
        };
        page.hang(lead, text, style);
        page.out
    }
}

impl Card {
    /// The card as text for a terminal or a dialog.
    pub fn text(&self, look: CardStyle) -> String {
        let title = look.hang("", &self.title, &Style::new().bold());
        title + &render_sections(&self.sections, look)
    }
}

/// Renders sections without a card, as `inspect` and `show` print them.
pub fn render_sections(sections: &[Section], look: CardStyle) -> String {
    let mut page = CardWriter {
        look,
        out: String::new(),
    };
    for (index, section) in sections.iter().enumerate() {
        if index > 0 {
            page.out.push('\n');
        }
        if let Some(heading) = &section.heading {
            page.hang("• ", heading, &Style::new().bold().cyan());
        }
        section.blocks.iter().for_each(|block| page.block(block));
    }
    page.out
}

struct CardWriter {
    look: CardStyle,
    out: String,
}

impl CardWriter {
    fn block(&mut self, block: &Block) {
        match block {
            Block::Fact(label, value) => self.fact(label, value),
            Block::Warning(text) => self.hang("  ! ", text, &Style::new().yellow().bold()),
            Block::Files(files) => self.files(files),
            Block::Findings(findings) => self.findings(findings),
            Block::Code { path, text } => {
                self.fact("Text of", path);
                let digits = text.lines().count().max(1).ilog10() as usize + 1;
                for (index, line) in multi_line(text).lines().enumerate() {
                    self.gutter(&format!("    {:>digits$} ", index + 1), line, &Style::new());
                }
            }
            Block::Diff { path, text } => {
                self.fact("Diff of", path);
                for line in multi_line(text).lines() {
                    let style = match line.as_bytes().first() {
                        Some(b'+') => Style::new().green(),
                        Some(b'-') => Style::new().red(),
                        Some(b'@') => Style::new().dim(),
                        _ => Style::new(),
                    };
                    self.gutter("    ", line, &style);
                }
            }
        }
    }

    fn fact(&mut self, label: &str, value: &str) {
        self.hang(
            &format!("  {:LABEL_COLUMNS$} ", one_line(label)),
            value,
            &Style::new(),
        );
    }

    fn files(&mut self, files: &[SkillFile]) {
        self.fact("Files", &file_totals(files));
        for file in files {
            let (mark, style) = match (is_script(file), file.path.is_hidden()) {
                (true, true) => ("hidden script", Style::new().yellow()),
                (true, false) => ("script", Style::new().yellow()),
                (false, true) => ("hidden", Style::new().yellow()),
                (false, false) => ("", Style::new()),
            };
            self.hang(
                &format!(
                    "  {mark:>13} {:>10}  {:.8}  ",
                    human_size(file.size),
                    file.sha256
                ),
                file.path.as_str(),
                &style,
            );
        }
    }

    fn findings(&mut self, findings: &[Finding]) {
        match findings {
            [] => self.fact("Findings", "none, which does not mean that it is safe"),
            _ => self.fact("Findings", &finding_totals(findings)),
        }
        for finding in findings {
            let style = if finding.severity == Severity::High {
                Style::new().red().bold()
            } else {
                Style::new()
            };
            let lead = format!("  {:>13} ", finding.severity.to_string());
            self.hang(
                &lead,
                &format!("{}:{}: {}", finding.path, finding.line, finding.message),
                &style,
            );
            if !finding.excerpt.is_empty() {
                self.gutter(
                    &" ".repeat(lead.len()),
                    &one_line(&finding.excerpt),
                    &Style::new().dim(),
                );
            }
        }
    }

    fn hang(&mut self, lead: &str, text: &str, style: &Style) {
        self.fold(
            lead,
            &" ".repeat(lead.width().max(4)),
            &one_line(text),
            style,
        );
    }

    fn gutter(&mut self, lead: &str, escaped: &str, style: &Style) {
        self.fold(
            &format!("{lead}│ "),
            &format!("{}┊ ", " ".repeat(lead.len())),
            &escaped.replace('\t', "    "),
            style,
        );
    }

    fn fold(&mut self, first_lead: &str, later_lead: &str, mut rest: &str, style: &Style) {
        let room = self
            .look
            .columns
            .unwrap_or(PLAIN_COLUMNS)
            .saturating_sub(later_lead.width())
            .max(LEAST_ROOM);
        let mut lead = first_lead;
        loop {
            let (line, after) = rest.split_at(line_end(rest, room, self.look.columns.is_some()));
            let dimmed = self.look.paint(Style::new().dim(), lead);
            let line = self.look.paint(style.clone(), line);
            self.out.extend([&dimmed, &line, "\n"]);
            if after.is_empty() {
                return;
            }
            (lead, rest) = (later_lead, after);
        }
    }
}

/// Where the first line of `text` ends: after the last space that fits, else at the edge if words may be cut.
fn line_end(text: &str, room: usize, cut_words: bool) -> usize {
    if text.len() <= room {
        return text.len();
    }
    let mut used = 0;
    let mut after_space = None;
    for (at, c) in text.char_indices() {
        used += c.width().unwrap_or(1) + usize::from(c == '\u{fe0f}');
        if used > room
            && let Some(end) = after_space.or((cut_words || !c.is_ascii()).then_some(at))
        {
            return end;
        }
        if c.is_whitespace() {
            after_space = Some(at + c.len_utf8());
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn outside_text_never_reaches_the_left_or_the_right_edge(
            text in "[a 搜\n\r\t\x1b\u{202e}\u{2028}]{0,300}",
            columns in 40..120_usize,
        ) {
            let blocks = vec![Block::fact("Label", &text), Block::Code { path: "x".into(), text }];
            let rendered = render_sections(&[Section::of(blocks)], CardStyle { columns: Some(columns), colour: false });
            let is_ours = |line: &&str| !line.starts_with(&" ".repeat(15)) && !line.contains(['│', '┊']);
            prop_assert_eq!(rendered.lines().filter(is_ours).count(), 2);
            prop_assert!(rendered.lines().all(|line| line.width() <= columns));
            let acts = rendered.contains(['\r', '\t', '\x1b', '\u{202e}', '\u{2028}']);
            prop_assert!(!acts);
        }
    }
}
