//! A card as text, for a terminal or a client's dialog.
//!
//! Outside text never starts a line: it is escaped, and wrapped here, behind an indent or a gutter,
//! before a terminal could wrap it to the left edge.

use std::collections::HashMap;

use console::Style;
use skillhost_shared::SkillFile;
use skillhost_shared::protocol::unpack::{Finding, Severity};
use skillhost_shared::text::{human_size, multi_line, one_line};
use unicode_width::UnicodeWidthStr;

use super::phrase::char_columns;
use super::{Block, Card, Gravity, Section, count, file_totals, finding_totals, is_script};

const LABEL_COLUMNS: usize = 12;
const PLAIN_COLUMNS: usize = 100;
const LEAST_ROOM: usize = 10;
/// What a folded card keeps of a list, of one fact's lines, and of a script's lines.
const LISTED_ITEMS: usize = 10;
const FACT_LINES: usize = 6;
const SCRIPT_LINES: usize = 20;

/// How much of a card's detail is shown. Warnings, grants, high findings and diffs always are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Long lists and scripts are cut, and each cut is marked.
    Folded,
    /// Nothing is left out.
    Whole,
}

/// All of a card that follows its head.
pub struct CardBody {
    /// The lines.
    pub text: String,
    /// Whether anything was left out.
    pub is_folded: bool,
}

/// Where the text is going.
#[derive(Debug, Clone, Copy, Default)]
pub struct CardStyle {
    /// A terminal's width. Without one, lines are wrapped at spaces only.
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

    /// `lead`, which is ours, then `text`, which may be anybody's, wrapped to stay right of the lead.
    pub fn hang(self, lead: &str, text: &str, style: &Style) -> String {
        let mut page = CardWriter::new(self, Extent::Whole);
        page.hang(lead, text, style);
        page.out
    }
}

impl Card {
    /// The card as text. `rest` is the head's third line, which says how to read all of the card.
    pub fn text(&self, look: CardStyle, extent: Extent, rest: &str) -> String {
        format!(
            "{}\n{}",
            self.head(look, rest),
            self.body(look, extent).text
        )
    }

    /// The first three lines.
    pub fn head(&self, look: CardStyle, rest: &str) -> String {
        self.action_line(look) + &self.danger_line(look) + &look.hang("", rest, &Style::new().dim())
    }

    /// The head's first line.
    pub fn action_line(&self, look: CardStyle) -> String {
        look.hang("", &self.action, &Style::new().bold())
    }

    /// The head's second line.
    pub fn danger_line(&self, look: CardStyle) -> String {
        let danger = self.worst_danger();
        let style = match danger.gravity {
            Gravity::Routine => Style::new(),
            Gravity::Caution | Gravity::Exposure => Style::new().yellow().bold(),
            Gravity::Suspect | Gravity::Unconfined => Style::new().red().bold(),
        };
        look.hang("", &danger.line, &style)
    }

    /// What follows the head.
    pub fn body(&self, look: CardStyle, extent: Extent) -> CardBody {
        self.write_body(CardWriter::new(look, extent))
    }

    /// The folded body as plain text, wrapped at spaces to `columns`.
    pub(super) fn narrow_body(&self, columns: usize) -> String {
        let page = CardWriter::new(CardStyle::default(), Extent::Folded);
        self.write_body(CardWriter { columns, ..page }).text
    }

    fn write_body(&self, mut page: CardWriter) -> CardBody {
        // Without a sandbox, reading the script is the person's only protection.
        page.folds_scripts &= self.worst_danger().gravity < Gravity::Unconfined;
        if self.action != one_line(&self.title) {
            page.fact("Request", &self.title);
        }
        page.sections(&self.sections);
        CardBody {
            text: page.out,
            is_folded: page.is_folded,
        }
    }
}

/// Renders sections without a card, as `inspect` and `show` print them.
pub fn render_sections(sections: &[Section], look: CardStyle) -> String {
    let mut page = CardWriter::new(look, Extent::Whole);
    page.sections(sections);
    page.out
}

struct CardWriter {
    look: CardStyle,
    columns: usize,
    folds_lists: bool,
    folds_scripts: bool,
    is_folded: bool,
    out: String,
}

impl CardWriter {
    fn new(look: CardStyle, extent: Extent) -> Self {
        Self {
            look,
            columns: look.columns.unwrap_or(PLAIN_COLUMNS),
            folds_lists: extent == Extent::Folded,
            folds_scripts: extent == Extent::Folded,
            is_folded: false,
            out: String::new(),
        }
    }

    fn sections(&mut self, sections: &[Section]) {
        let sections = sections.iter();
        let shown =
            sections.filter(|section| section.heading.is_some() || !section.blocks.is_empty());
        for (index, section) in shown.enumerate() {
            if index > 0 {
                self.out.push('\n');
            }
            if let Some(heading) = &section.heading {
                self.hang("• ", heading, &Style::new().bold().cyan());
            }
            let detail_from = section.detail_from.filter(|_| self.folds_lists);
            let blocks = section.blocks.as_slice();
            let (granted, detail) = detail_from
                .and_then(|from| blocks.split_at_checked(from))
                .unwrap_or((blocks, &[]));
            // An update lists its new findings and then all of them, which are often the same.
            let repeats = |left: &Block, right: &Block| matches!((left, right), (Block::Findings(new), Block::Findings(all)) if new == all);
            granted
                .chunk_by(repeats)
                .for_each(|same| self.block(&same[0]));
            self.folded_detail(detail);
        }
    }

    /// Facts with the same label are a list.
    fn folded_detail(&mut self, blocks: &[Block]) {
        let mut totals = HashMap::<&str, usize>::new();
        for block in blocks {
            if let Block::Fact(label, _) = block {
                *totals.entry(label).or_default() += 1;
            }
        }
        let mut seen = HashMap::<&str, usize>::new();
        for block in blocks {
            let Block::Fact(label, value) = block else {
                self.block(block);
                continue;
            };
            let total = totals[label.as_str()];
            let kept = kept_of(total, LISTED_ITEMS);
            let number = seen.entry(label).or_default();
            *number += 1;
            if *number <= kept {
                self.folded_fact(label, value);
            }
            if *number == kept {
                self.mark_fold(total - kept, &format!("more “{label}” line"));
            }
        }
    }

    fn folded_fact(&mut self, label: &str, value: &str) {
        let mut whole = Self {
            columns: self.columns,
            ..Self::new(self.look, Extent::Whole)
        };
        whole.fact(label, value);
        let total = whole.out.lines().count();
        let kept = kept_of(total, FACT_LINES);
        self.out.extend(whole.out.split_inclusive('\n').take(kept));
        self.mark_fold(total - kept, "more line");
    }

    /// The mark starts left of where outside text can.
    fn mark_fold(&mut self, left_out: usize, noun: &str) {
        if left_out > 0 {
            self.is_folded = true;
            self.hang("  … ", &count(left_out, noun), &Style::new().dim());
        }
    }

    fn block(&mut self, block: &Block) {
        match block {
            Block::Fact(label, value) => self.fact(label, value),
            Block::Warning(text) => self.hang("  ! ", text, &Style::new().yellow().bold()),
            Block::Files(files) => self.files(files),
            Block::Findings(findings) => self.findings(findings),
            Block::Code { path, text } => {
                self.fact("Text of", path);
                let total = text.lines().count();
                let kept = if self.folds_scripts {
                    kept_of(total, SCRIPT_LINES)
                } else {
                    total
                };
                let digits = kept.max(1).ilog10() as usize + 1;
                for (index, line) in multi_line(text).lines().take(kept).enumerate() {
                    self.gutter(&format!("    {:>digits$} ", index + 1), line, &Style::new());
                }
                self.mark_fold(total - kept, "more line");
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
        let mut listed = Vec::from_iter(files);
        if self.folds_lists && kept_of(files.len(), LISTED_ITEMS) < files.len() {
            listed.sort_by_key(|file| (!is_script(file), !file.path.is_hidden()));
            listed.truncate(LISTED_ITEMS);
        }
        for file in &listed {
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
        self.mark_fold(files.len() - listed.len(), "more file");
    }

    fn findings(&mut self, findings: &[Finding]) {
        match findings {
            [] => self.fact("Findings", "none, which does not mean that it is safe"),
            _ => self.fact("Findings", &finding_totals(findings)),
        }
        let (high, mut notices): (Vec<_>, Vec<_>) = findings
            .iter()
            .partition(|finding| finding.severity == Severity::High);
        if self.folds_lists {
            notices.truncate(kept_of(notices.len(), LISTED_ITEMS / 2));
        }
        for finding in high.iter().chain(&notices) {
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
        self.mark_fold(findings.len() - high.len() - notices.len(), "more notice");
    }

    fn hang(&mut self, lead: &str, text: &str, style: &Style) {
        self.wrap(
            lead,
            &" ".repeat(lead.width().max(4)),
            &one_line(text),
            style,
        );
    }

    fn gutter(&mut self, lead: &str, escaped: &str, style: &Style) {
        self.wrap(
            &format!("{lead}│ "),
            &format!("{}┊ ", " ".repeat(lead.len())),
            &escaped.replace('\t', "    "),
            style,
        );
    }

    fn wrap(&mut self, first_lead: &str, later_lead: &str, mut rest: &str, style: &Style) {
        let room = self
            .columns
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

/// How many of `total` items a folded list keeps. A mark in place of one or two would save nothing.
fn kept_of(total: usize, limit: usize) -> usize {
    if total <= limit + 2 { total } else { limit }
}

/// Where the first line of `text` ends: after the last space that fits, else at the edge if words may be cut.
fn line_end(text: &str, room: usize, cut_words: bool) -> usize {
    if text.len() <= room {
        return text.len();
    }
    let mut used = 0;
    let mut after_space = None;
    for (at, c) in text.char_indices() {
        used += char_columns(c);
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
