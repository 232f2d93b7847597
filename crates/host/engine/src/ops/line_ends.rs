//! Telling whether Git's conversion of line ends is why a skill has another digest.

use skillhost_shared::{Digest, SkillFile, skill_digest};
use skillhost_sources::package::ReviewedSkill;

/// Whether `skill` would have the digest `expected` with LF, or with CRLF, throughout.
pub fn explain(skill: &ReviewedSkill, expected: Digest) -> bool {
    [&b"\n"[..], b"\r\n"].into_iter().any(|line_end| {
        let convert = |file: &SkillFile| SkillFile {
            sha256: text(skill, file).map_or(file.sha256, |text| {
                Digest::of(with_line_end(&text, line_end))
            }),
            ..file.clone()
        };
        skill_digest(&skill.files.iter().map(convert).collect::<Vec<_>>()) == expected
    })
}

/// Whether a text file of `skill` has a CRLF.
pub fn has_crlf(skill: &ReviewedSkill) -> bool {
    let mut texts = skill.files.iter().filter_map(|file| text(skill, file));
    texts.any(|text| text.windows(2).any(|pair| pair == b"\r\n"))
}

/// Git leaves a file with a NUL alone.
fn text(skill: &ReviewedSkill, file: &SkillFile) -> Option<Vec<u8>> {
    skill
        .read(&file.path)
        .ok()
        .filter(|content| !content.contains(&0))
}

fn with_line_end(text: &[u8], line_end: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        match line
            .strip_suffix(b"\r\n")
            .or_else(|| line.strip_suffix(b"\n"))
        {
            Some(content) => converted.extend(content.iter().chain(line_end)),
            None => converted.extend(line),
        }
    }
    converted
}
