use std::io::Seek;

use skillhost_sources::package::{PageText, html_to_text, normalise_catalog};

use super::*;

fn text_of(html: &str, max_bytes: u64) -> Result<PageText> {
    html_to_text(
        worker(),
        &file(html),
        &"https://docs.example/guide/start?token=x".parse().unwrap(),
        max_bytes,
    )
}

#[test]
fn a_page_becomes_text_with_whole_links() {
    let page = "<style>p{}</style><script>hidden()</script><h1>Caf&eacute;</h1><p><a href='../pdf.zip'>Get it</a> \
                <a href='#top'>Top</a> <a href='javascript:x()'>Run</a></p><pre>a\n  b</pre>";
    let text = "# Café\n\n[Get it](https://docs.example/pdf.zip) Top Run\n\na\n  b\n".to_owned();
    assert_eq!(
        text_of(page, 1000),
        Ok(PageText {
            text,
            truncated: false
        })
    );
}

#[test]
fn a_long_page_is_cut_between_characters() {
    assert_eq!(
        text_of("<p>搜索工具", 7),
        Ok(PageText {
            text: "搜索".into(),
            truncated: true
        })
    );
}

#[test]
fn a_deeply_nested_page_does_not_crash_the_worker() {
    assert!(
        text_of(&format!("{}deep", "<span><b>".repeat(5000)), 1000)
            .unwrap()
            .text
            .contains("deep")
    );
}

#[test]
fn a_catalog_is_normalised_into_the_second_file() {
    let normalise = |catalog: &str| {
        let mut input = file(catalog);
        let output = file("");
        input.rewind().unwrap();
        normalise_catalog(worker(), &input, &output)
            .map(|summary| (summary.rows, output.metadata().unwrap().len() > 0))
    };
    let row = r#"{"name": "pdf", "description": "d", "source": "github", "installIdentifier": "acme/skills/pdf"}"#;
    assert_eq!(normalise(&format!("[{row}]")), Ok((1, true)));
    assert!(
        !normalise("<html>")
            .unwrap_err()
            .code()
            .starts_with("worker_")
    );
}
