//! A card's blocks as a page: warnings, then facts, then what there is to read.

use maud::{Markup, html};
use skillhost_shared::text::{multi_line, one_line};

use super::files::{Reader, totals};
use super::{Tone, code, diff, notice};
use crate::card::{Block, count};
use crate::console::link::Link;
use crate::console::notices::Notice;
use crate::package::{Finding, Severity};

/// The labels of the facts that pin down which bytes are meant. They stand beside the others, in smaller type.
const FINGERPRINTS: [&str; 9] =
    ["Final URL", "Commit", "Package", "Folder", "Digest", "Skill", "Script", "Interpreter", "Path"];

/// Where the files that the blocks name can be read.
pub enum Files<'a> {
    Nowhere,
    /// On another page.
    At(Link),
    Here(Reader<'a>),
}

impl Files<'_> {
    fn page(&self) -> Option<&Link> {
        match self {
            Self::Nowhere => None,
            Self::At(link) | Self::Here(Reader { here: link, .. }) => Some(link),
        }
    }
}

pub fn blocks(blocks: &[&Block], files: &Files<'_>) -> Markup {
    let (mut warnings, mut facts, mut lists, mut diffs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut scripts, mut trees) = (Vec::new(), Vec::new());
    let mut rest = blocks.iter().peekable();
    while let Some(block) = rest.next() {
        match (block, rest.peek()) {
            // Such a warning says what those findings are.
            (Block::Warning(about), Some(Block::Findings(findings))) => {
                lists.push((Some(about), findings));
                rest.next();
            }
            (Block::Warning(text), _) => warnings.push(text),
            (Block::Fact(label, value), _) => facts.push((label.as_str(), value.as_str())),
            (Block::Findings(findings), _) => lists.push((None, findings)),
            (Block::Diff { path, text }, _) => diffs.push((path.as_str(), text.as_str())),
            (Block::Code { path, text }, _) => scripts.push((path, text)),
            (Block::Files(files), _) => trees.push(files),
        }
    }
    let all_findings: Vec<_> = lists.iter().filter(|(about, _)| about.is_none()).flat_map(|(_, list)| *list).collect();
    facts.sort_by_key(|(label, _)| *label != "Description");
    let (fingerprints, facts): (Vec<_>, Vec<_>) =
        facts.into_iter().partition(|(label, _)| FINGERPRINTS.contains(label));
    html! {
        @for text in warnings { (notice(&Notice::new(Tone::Warn, text))) }
        @if !facts.is_empty() || !fingerprints.is_empty() {
            div.summary { (fact_list("facts", &facts)) (fact_list("facts fingerprints", &fingerprints)) }
        }
        @for (about, list) in lists { (findings(about, list, files.page())) }
        @if !diffs.is_empty() { (diff::changes(&diffs)) }
        @for (path, text) in scripts {
            section.viewer.alone {
                header { span.path { (one_line(path)) } span.size { (count(text.lines().count(), "line")) } }
                (code::listing(path, text, 1, &[]))
            }
        }
        @for tree in trees {
            section {
                header.subheading { h3 { "Files" } span { (totals(tree)) } }
                @match files {
                    Files::Here(reader) => (reader.browser(tree, &all_findings)),
                    Files::At(link) => a.button href=(link.clone().at("files")) { "Read the files" },
                    Files::Nowhere => ul.paths { @for file in tree { li.path { (one_line(file.path.as_str())) } } },
                }
            }
        }
    }
}

fn fact_list(class: &str, facts: &[(&str, &str)]) -> Markup {
    html! {
        @if !facts.is_empty() {
            dl class=(class) {
                @for (label, value) in facts {
                    dt { (one_line(label)) }
                    @match *label {
                        "Description" => dd { (multi_line(value)) },
                        "Command" | "URL" => dd { code.command { (one_line(value)) } },
                        _ => dd { (one_line(value)) },
                    }
                }
            }
        }
    }
}

fn findings(about: Option<&String>, findings: &[Finding], page: Option<&Link>) -> Markup {
    let high = findings.iter().filter(|finding| finding.severity == Severity::High).count();
    html! {
        section {
            header.subheading {
                h3 { @if about.is_some() { "New findings" } @else { "Findings" } }
                span {
                    @if findings.is_empty() { "None, which does not mean that it is safe." }
                    @else { (high) " high, " (count(findings.len() - high, "notice")) ". " (one_line(about.map_or("", String::as_str))) }
                }
            }
            @if !findings.is_empty() {
                ul.findings {
                    @for finding in findings {
                        @let place = format!("{}:{}", one_line(finding.path.as_str()), finding.line);
                        li {
                            (code::severity(finding))
                            div {
                                @match page {
                                    Some(page) => a.path href=(page.with("file", &finding.path).with("line", finding.line).at(format!("L{}", finding.line))) { (place) },
                                    None => span.path { (place) },
                                }
                                " " (one_line(&finding.message))
                                @if !finding.excerpt.is_empty() { code.excerpt { (one_line(&finding.excerpt)) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
