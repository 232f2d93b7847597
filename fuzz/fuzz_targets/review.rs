//! Any bytes as a file under review: findings are bounded, on a line of the file, fit to print,
//! and keep their ids when moved.
#![no_main]

use std::collections::HashSet;

use skillhost_shared::protocol::unpack::{Review, Span, SpooledFile};
use skillhost_shared::text::one_line;
use skillhost_shared::{Digest, frame};
use skillhost_unpack_worker::Reviewer;

const NAMES: [&str; 7] = [
    "SKILL.md",
    "a.py",
    "a.js",
    "a.sh",
    "requirements.txt",
    "package.json",
    "data",
];

thread_local!(static REVIEWER: Reviewer = Reviewer::new());

fn review(name: &str, content: &[u8]) -> Review {
    let file = SpooledFile {
        path: name.parse().unwrap(),
        executable: false,
        span: Span { offset: 0, size: 0 },
    };
    REVIEWER
        .with(|reviewer| reviewer.review(&[file], &Default::default(), |_| Ok(content.to_vec())))
        .unwrap()
}

fn ids(review: &Review) -> HashSet<Digest> {
    review.findings.iter().map(|finding| finding.id).collect()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [kind, content @ ..] = data else { return };
    let name = NAMES[usize::from(*kind) % NAMES.len()];
    let found = review(name, content);
    assert_eq!(
        frame::read(&mut &frame::encode(&found).unwrap()[..])
            .unwrap()
            .as_ref(),
        Some(&found)
    );
    assert!(found.findings.is_sorted_by_key(|finding| finding.severity));
    assert_eq!(ids(&found).len(), found.findings.len());
    let lines = content.split(|byte| *byte == b'\n').count() as u64;
    for finding in &found.findings {
        assert!((1..=lines).contains(&finding.line));
        assert!((1..=240).contains(&finding.excerpt.chars().count()));
        assert_eq!(one_line(&finding.excerpt), finding.excerpt);
    }
    // A file's first bytes also tell its format, so only one that starts as prose does can be moved down.
    if content.starts_with(b"# ") && name == NAMES[0] && !content.contains(&0) {
        assert_eq!(
            ids(&review(name, &[b"# Title\n\n", content].concat())),
            ids(&found)
        );
    }
});
