//! A file's text with line numbers, and with each finding under its line.

use maud::{Markup, PreEscaped, Render, html};
use skillhost_shared::text::{multi_line, one_line};
use skillhost_sources::package::{Finding, Severity};

use super::{Tone, badge, highlight};

pub fn severity(finding: &Finding) -> Markup {
    badge(
        if finding.severity == Severity::High {
            Tone::Bad
        } else {
            Tone::Warn
        },
        finding.severity,
    )
}

/// Each line of `text` in its colours. Long lines wrap, so that nothing can be pushed out of sight.
pub fn coloured_lines(path: &str, text: &str) -> Vec<Markup> {
    let text = text.replace("\r\n", "\n");
    let mut lines = Vec::new();
    let mut line = String::new();
    for (class, piece) in highlight::pieces(path, &text) {
        for (index, part) in piece.split('\n').enumerate() {
            if index > 0 {
                lines.push(PreEscaped(std::mem::take(&mut line)));
            }
            match class {
                Some(class) if !part.is_empty() => {
                    html! { span class=(class) { (multi_line(part)) } }.render_to(&mut line)
                }
                _ => multi_line(part).render_to(&mut line),
            }
        }
    }
    lines.extend((!line.is_empty()).then_some(PreEscaped(line)));
    lines
}

/// Says why `text` has replacement characters, if it has.
pub fn encoding_note(text: &str) -> Markup {
    html! { @if text.contains(char::REPLACEMENT_CHARACTER) { p.more { "Bytes that are not UTF-8 are shown as �." } } }
}

/// The lines have the anchors `L1`, `L2` and so on.
pub fn listing(path: &str, text: &str, first_line: usize, findings: &[&Finding]) -> Markup {
    html! {
        (encoding_note(text))
        div.code translate="no" {
            @for (number, line) in (first_line..).zip(coloured_lines(path, text)) {
                @let here = || findings.iter().filter(|finding| finding.line == number as u64);
                div.line.flagged[here().next().is_some()] id={ "L" (number) } data-line=(number) { code { (line) } }
                @for finding in here() { p.remark { (severity(finding)) " " (one_line(&finding.message)) } }
            }
        }
    }
}
