//! A tree of files beside the one that is open.

use std::collections::HashSet;

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::card::{count, is_script};
use skillhost_engine::ops::read::{listed, manifest_path};
use skillhost_shared::text::{human_size, one_line};
use skillhost_shared::{EntryPath, Result, SkillFile};
use skillhost_sources::package::Finding;

use super::{Tone, badge, code, notice};
use crate::console::link::PageLink;
use crate::control::{Excerpt, ExcerptPosition};

/// A folder with more files starts closed, unless it holds the open file or a marked one.
const SMALL_FOLDER: usize = 12;

/// The part of a query that says which file is open, and where. Numbers come as text in a flattened query.
#[derive(Default, Deserialize)]
pub struct OpenFileQuery {
    pub file: Option<EntryPath>,
    line: Option<String>,
    offset: Option<String>,
}

impl OpenFileQuery {
    fn position(&self) -> ExcerptPosition {
        let number = |text: &Option<String>| text.as_ref()?.parse().ok();
        number(&self.line).map_or_else(
            || ExcerptPosition::Offset(number(&self.offset).unwrap_or(0)),
            ExcerptPosition::Line,
        )
    }
}

/// The link to the rest of a file of `size`, which starts at `next`.
pub fn read_on(here: &PageLink, next: u64, size: u64) -> Markup {
    let left = human_size(size.saturating_sub(next));
    html! { p.more { (left) " more follow. " a href=(here.with("offset", next)) { "Read on" } } }
}

/// One file in a tree.
pub struct Leaf<'a> {
    pub path: &'a EntryPath,
    pub size: u64,
    pub marks: Markup,
}

pub struct FileTree<'a> {
    /// The page, to which a leaf's link adds its `file`.
    pub here: &'a PageLink,
    pub open: &'a EntryPath,
    /// In the order of their paths.
    pub leaves: Vec<Leaf<'a>>,
}

impl FileTree<'_> {
    /// The tree, and beside it the open file: what there is to say `about` it, and its `content`.
    pub fn beside(&self, about: Markup, content: Markup) -> Markup {
        html! {
            div #files .browser {
                nav.tree aria-label="Files" { (self.branch(&self.leaves, 0)) }
                div.viewer {
                    header { span.path { (one_line(self.open.as_str())) } (about) }
                    (content)
                }
            }
        }
    }

    /// `leaves` share the first `depth` bytes of their paths.
    fn branch(&self, leaves: &[Leaf<'_>], depth: usize) -> Markup {
        let folder_end = |leaf: &Leaf<'_>| {
            leaf.path.as_str()[depth..]
                .find('/')
                .map(|at| depth + at + 1)
        };
        let together = |first: &Leaf<'_>, next: &Leaf<'_>| {
            folder_end(first)
                .is_some_and(|end| next.path.as_str().starts_with(&first.path.as_str()[..end]))
        };
        html! {
            ul {
                @for leaf in leaves.iter().filter(|leaf| folder_end(leaf).is_none()) { li { (self.leaf(leaf)) } }
                @for group in leaves.chunk_by(together) {
                    @if let Some(end) = folder_end(&group[0]) { li { (self.folder(group, depth, end)) } }
                }
            }
        }
    }

    fn leaf(&self, leaf: &Leaf<'_>) -> Markup {
        let link = self.here.with("file", leaf.path).at("files");
        html! {
            a href=(link) aria-current=[(leaf.path == self.open).then_some("true")] {
                span.name { (one_line(leaf.path.file_name())) } (leaf.marks) span.size { (human_size(leaf.size)) }
            }
        }
    }

    /// The folder of `leaves` whose name lies between `start` and `end` in their paths.
    fn folder(&self, leaves: &[Leaf<'_>], start: usize, end: usize) -> Markup {
        let path = &leaves[0].path.as_str()[..end];
        let is_marked = leaves.iter().any(|leaf| !leaf.marks.0.is_empty());
        html! {
            details open[leaves.len() <= SMALL_FOLDER || is_marked || self.open.as_str().starts_with(path)] {
                summary { span.name { (one_line(&path[start..])) } span.size { (count(leaves.len(), "file")) } }
                (self.branch(leaves, end))
            }
        }
    }
}

/// The way to a skill's files.
pub struct Reader<'a> {
    /// The page that shows the files.
    pub here: PageLink,
    pub opened: &'a OpenFileQuery,
    pub read: &'a dyn Fn(&EntryPath, ExcerptPosition) -> Result<Excerpt>,
}

impl Reader<'_> {
    /// A skill's files, with `SKILL.md` open unless another was asked for.
    pub fn browser(&self, files: &[SkillFile], findings: &[&Finding]) -> Markup {
        let wanted = self
            .opened
            .file
            .clone()
            .map_or_else(|| manifest_path(files), Ok);
        let open = match wanted.and_then(|path| listed(files, &path)) {
            Ok(open) => open,
            Err(error) => return notice(&(&error).into()),
        };
        let flagged: HashSet<_> = findings.iter().map(|finding| &finding.path).collect();
        let leaves = files.iter().map(|file| {
            let marks = html! {
                @if flagged.contains(&file.path) { (badge(Tone::Bad, "finding")) }
                @if is_script(file) { (badge(Tone::Warn, "script")) }
                @if file.path.is_hidden() { (badge(Tone::Warn, "hidden")) }
            };
            Leaf {
                path: &file.path,
                size: file.size,
                marks,
            }
        });
        let about = html! {
            span.size title={ "SHA-256 " (open.sha256) } { (human_size(open.size)) " · " (open.sha256.short()) }
        };
        let content = match (self.read)(&open.path, self.opened.position()) {
            Ok(excerpt) => self.text(open, &excerpt, findings),
            Err(error) => notice(&(&error).into()),
        };
        FileTree {
            here: &self.here,
            open: &open.path,
            leaves: leaves.collect(),
        }
        .beside(about, content)
    }

    fn text(&self, file: &SkillFile, excerpt: &Excerpt, findings: &[&Finding]) -> Markup {
        let own: Vec<_> = findings
            .iter()
            .copied()
            .filter(|finding| finding.path == file.path)
            .collect();
        let listing = code::listing(file.path.as_str(), &excerpt.text, excerpt.first_line, &own);
        let here = self.here.with("file", &file.path).at("files");
        let text = html! {
            @if excerpt.offset > 0 {
                p.more { "This part starts at line " (excerpt.first_line) ". " a href=(here) { "Go to the start" } }
            }
            (listing)
            @if let Some(next) = excerpt.next_offset {
                (read_on(&here, next as u64, file.size))
            }
        };
        html! {
            @if file.size == 0 { p.more { "This file is empty." } }
            // A shell runs a script that has binary parts, so such a file can still be read.
            @else if excerpt.text.contains('\0') {
                details.binary { summary { "This file is binary. Show its bytes as text" } (text) }
            } @else { (text) }
        }
    }
}
