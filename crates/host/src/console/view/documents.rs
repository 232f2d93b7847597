//! Markdown and tables that a script wrote. They get their shape, but no link, image or markup of their own.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use skillhost_shared::text::multi_line;

const TABLE_ROWS: usize = 200;
const TABLE_COLUMNS: usize = 60;

pub fn markdown(source: &str) -> Markup {
    let text = |text: &str| Event::Text(multi_line(text).into_owned().into());
    let mut targets = Vec::new();
    let inert = |event| match event {
        Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => text(&words),
        Event::Code(code) => Event::Code(multi_line(&code).into_owned().into()),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
        }
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            targets.push(dest_url);
            text("")
        }
        Event::End(TagEnd::Link | TagEnd::Image) => text(&format!(
            " ({})",
            targets.pop().as_deref().unwrap_or_default()
        )),
        // An alignment would be an inline style, which the content security policy refuses.
        Event::Start(Tag::Table(columns)) => {
            Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
        }
        other => other,
    };
    let events = Parser::new_ext(
        source,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
    )
    .map(inert);
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events);
    html! { div.prose { (PreEscaped(rendered)) } }
}

/// The first rows and columns. Unless `text` is the whole file, its last row may be cut, and is left out.
pub fn table(text: &str, delimiter: u8, is_whole: bool) -> Markup {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows: Vec<_> = reader
        .into_records()
        .map_while(Result::ok)
        .take(TABLE_ROWS + 2)
        .collect();
    let is_cut = !is_whole
        || rows.len() > TABLE_ROWS + 1
        || rows.iter().any(|row| row.len() > TABLE_COLUMNS);
    rows.truncate((rows.len() - usize::from(!is_whole && rows.len() > 1)).min(TABLE_ROWS + 1));
    html! {
        div.sheet tabindex="0" {
            table {
                @for (index, row) in rows.iter().enumerate() {
                    tr {
                        @for cell in row.iter().take(TABLE_COLUMNS).map(multi_line) {
                            @if index == 0 { th { (cell) } } @else { td { (cell) } }
                        }
                    }
                }
            }
        }
        @if is_cut { p.more { "This is the start of the table. The source and the download have all of it." } }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_link_or_an_image_shows_where_it_leads() {
        let page = markdown("[a](https://a.example) ![b](https://b.example/x.png) &#x202e;").0;
        assert_eq!(
            page,
            "<div class=\"prose\"><p>a (https://a.example) b (https://b.example/x.png) \\u{202e}</p>\n</div>"
        );
    }

    #[test]
    fn a_table_from_a_spreadsheet_keeps_its_cells() {
        let page = table(
            "\u{feff}城市,note\r\n上海,\"a, \"\"b\"\"\"\r\ncut,of",
            b',',
            false,
        )
        .0;
        assert!(
            page.contains("<th>城市</th>")
                && page.contains("<td>a, &quot;b&quot;</td>")
                && !page.contains("cut"),
            "{page}"
        );
    }

    const MARKUP: &str = concat!(
        r#"(<img src=x>|<a href="x">|<https://x>|!\[a\]\(x\)|\[a\]\(x "t"\)|<div>"#,
        r"|```x y|\|a\|\n\|:-:\|\n|[\n\n #*>`-]){0,12}",
    );
    const PLAIN_TAG: &str =
        r"</?(p|h[1-6]|em|strong|ul|li|pre|code|blockquote|t(able|head|body|r|h|d)|[bh]r /)>";

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn markdown_makes_only_plain_elements(source in MARKUP) {
            let plain = regex::Regex::new(PLAIN_TAG).unwrap();
            let page = markdown(&source).0;
            prop_assert_eq!(plain.replace_all(&page, "").matches('<').count(), 2, "{}", page);
        }
    }
}
