//! A web page as readable text.

use std::fs::File;
use std::io::Read;

use html2text::render::TextDecorator;
use skillhost_shared::protocol::unpack::{PackageCode, PageText};
use skillhost_shared::{Error, HttpsUrl, IoContext, Result};

use crate::source::Cursor;

/// The rest of a longer page is not parsed.
const MAX_PAGE_BYTES: u64 = 4 << 20;
/// Wide enough that a command or a link stays on one line.
const WIDTH: usize = 10_000;

pub fn to_text(page: File, url: &HttpsUrl, max_bytes: usize) -> Result<PageText> {
    let mut page = Cursor::new(page)?;
    let mut html = Vec::new();
    page.by_ref()
        .take(MAX_PAGE_BYTES)
        .read_to_end(&mut html)
        .doing("read the page")?;
    let mut text = html2text::config::with_decorator(Markdown {
        page: url,
        target: None,
    })
    .raw_mode(true)
    .allow_width_overflow()
    .string_from_read(&html[..], WIDTH)
    .map_err(|cause| {
        let message = format!("{url} cannot be turned into text: {cause}");
        Error::new(
            PackageCode::PageUnreadable,
            message,
            "Open it in a browser.",
        )
    })?;
    let truncated = text.len() > max_bytes || page.size() > MAX_PAGE_BYTES;
    text.truncate(text.floor_char_boundary(max_bytes));
    Ok(PageText { text, truncated })
}

/// Writes each link beside its words, so that cutting the text loses no target.
#[derive(Clone)]
struct Markdown<'a> {
    page: &'a HttpsUrl,
    target: Option<String>,
}

impl TextDecorator for Markdown<'_> {
    type Annotation = ();

    fn decorate_link_start(&mut self, href: &str) -> (String, ()) {
        // A link within the page would resolve to its own URL, whose query is never shown.
        let elsewhere = !href.trim_start().starts_with('#') && !href.trim().is_empty();
        let target = self.page.expose().join(href).ok();
        self.target = target
            .filter(|url| elsewhere && matches!(url.scheme(), "http" | "https"))
            .map(String::from);
        (if self.target.is_some() { "[" } else { "" }.to_owned(), ())
    }

    fn decorate_link_end(&mut self) -> String {
        self.target
            .take()
            .map(|url| format!("]({url})"))
            .unwrap_or_default()
    }

    fn decorate_em_start(&self) -> (String, ()) {
        Default::default()
    }

    fn decorate_em_end(&self) -> String {
        String::new()
    }

    fn decorate_strong_start(&self) -> (String, ()) {
        Default::default()
    }

    fn decorate_strong_end(&self) -> String {
        String::new()
    }

    fn decorate_strikeout_start(&self) -> (String, ()) {
        ("~~".to_owned(), ())
    }

    fn decorate_strikeout_end(&self) -> String {
        "~~".to_owned()
    }

    fn decorate_code_start(&self) -> (String, ()) {
        ("`".to_owned(), ())
    }

    fn decorate_code_end(&self) -> String {
        "`".to_owned()
    }

    fn decorate_preformat_first(&self) {}

    fn decorate_preformat_cont(&self) {}

    fn decorate_image(&mut self, _source: &str, title: &str) -> (String, ()) {
        (title.to_owned(), ())
    }

    fn header_prefix(&self, level: usize) -> String {
        "#".repeat(level) + " "
    }

    fn quote_prefix(&self) -> String {
        "> ".to_owned()
    }

    fn unordered_item_prefix(&self) -> String {
        "- ".to_owned()
    }

    fn ordered_item_prefix(&self, number: i64) -> String {
        format!("{number}. ")
    }

    fn make_subblock_decorator(&self) -> Self {
        self.clone()
    }
}
