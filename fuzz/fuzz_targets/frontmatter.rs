//! Any bytes as a `SKILL.md`: the result is bounded, usable unless it says why not, and the same as saved on Windows.
#![no_main]

use skillhost_shared::frame;
use skillhost_shared::protocol::unpack::{DiagnosticCode, Level, Metadata, PackageLimits};
use skillhost_unpack_worker::read_frontmatter;

fn read(file: &[u8]) -> Metadata {
    let mut metadata = read_frontmatter(file, "SKILL.md", "demo", &PackageLimits::DEFAULT).unwrap();
    metadata
        .diagnostics
        .retain(|note| note.code != DiagnosticCode::TextForm);
    metadata
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let metadata = read(file);
    let sent = frame::encode(&metadata).unwrap();
    assert!(sent.len() <= 64 * file.len() + 16_384);
    assert_eq!(
        frame::read(&mut &sent[..]).unwrap().as_ref(),
        Some(&metadata)
    );
    if let Some(json) = &metadata.frontmatter_json {
        assert!(
            serde_json::from_str::<serde_json::Value>(json)
                .unwrap()
                .is_object()
        );
    }
    if metadata
        .diagnostics
        .iter()
        .any(|note| note.level == Level::Error)
    {
        return;
    }
    assert!(metadata.name.is_some() && !metadata.description.is_empty());
    if let Some(text) = str::from_utf8(file)
        .ok()
        .filter(|text| !text.contains(['\r', '\u{feff}']))
    {
        assert_eq!(
            read(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()),
            metadata
        );
    }
});
