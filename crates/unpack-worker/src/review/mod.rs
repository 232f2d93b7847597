//! Looks through a skill's files for what a person should see before approving it. Time is linear in their length.

mod binary;
mod findings;
mod imports;
mod needs;
mod rules;
mod saved;
mod scan;
#[cfg(test)]
mod tests;
mod triggers;
mod unicode;
mod words;

use std::borrow::Cow;

use skillhost_shared::protocol::unpack::{FindingCode, Review, SpooledFile};
use skillhost_shared::text::{disguising_encoding, shorten};
use skillhost_shared::{EntryPath, Result};

pub use self::binary::archive_format;
use self::findings::Findings;
use self::needs::NeedsFinder;
use self::scan::Scanner;
use crate::frontmatter::is_utf16;

/// What a file is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    Python,
    JavaScript,
    Shell,
    Prose,
    Data,
    Binary,
}

impl Role {
    /// A NUL byte does not make a script or a document binary, so it cannot switch a check off.
    fn of(path: &EntryPath, content: &[u8]) -> Self {
        let start = &content[..content.len().min(4096)];
        let shebang = start
            .strip_prefix(b"#!")
            .and_then(|rest| rest.split(|byte| *byte == b'\n').next());
        match (&*path.extension(), shebang.map(String::from_utf8_lossy)) {
            ("py", _) => Self::Python,
            ("js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx", _) => Self::JavaScript,
            ("md" | "mdx" | "markdown" | "txt" | "rst", _) => Self::Prose,
            (_, Some(line)) if line.contains("python") => Self::Python,
            (_, Some(line))
                if ["node", "deno", "bun"]
                    .iter()
                    .any(|name| line.contains(name)) =>
            {
                Self::JavaScript
            }
            ("sh" | "bash" | "zsh" | "ps1" | "bat" | "cmd", _) | (_, Some(_)) => Self::Shell,
            _ if start.contains(&0) || start.starts_with(b"%PDF-") => {
                if str::from_utf8(content).is_ok() {
                    Self::Data
                } else {
                    Self::Binary
                }
            }
            _ => Self::Data,
        }
    }

    fn is_script(self) -> bool {
        matches!(self, Self::Python | Self::JavaScript | Self::Shell)
    }
}

/// One file under review.
struct Subject<'a> {
    path: &'a EntryPath,
    role: Role,
    text: &'a [u8],
}

/// Reviews one skill after another, keeping the patterns that it has compiled.
pub struct Reviewer(Scanner);

impl Reviewer {
    /// It has compiled no pattern yet.
    pub fn new() -> Self {
        Self(Scanner::new())
    }

    /// The findings and needs of the skill with these `files`.
    pub fn review(
        &self,
        files: &[SpooledFile],
        read: impl Fn(&SpooledFile) -> Result<Vec<u8>>,
    ) -> Result<Review> {
        let mut findings = Findings::default();
        let mut needs = NeedsFinder::new(files);
        for file in files {
            let (path, content) = (&file.path, read(file)?);
            if let Some(format) = binary::code_format(&content) {
                findings.add_file(FindingCode::NativeBinary, path, format, &content);
            } else if let Some(format) =
                archive_format(&content).filter(|_| !binary::is_document(path, &content))
            {
                findings.add_file(FindingCode::NestedArchive, path, format, &content);
            }
            findings.add_name(path);
            for text in readings(&content) {
                let subject = Subject {
                    path,
                    role: Role::of(path, &text),
                    text: &text,
                };
                self.0.scan(&subject, &mut findings);
                if subject.role != Role::Binary {
                    let text = str::from_utf8(&text)
                        .map_or_else(|_| String::from_utf8_lossy(&text), Cow::Borrowed);
                    unicode::scan(
                        &Subject {
                            text: text.as_bytes(),
                            ..subject
                        },
                        &text,
                        &mut findings,
                    );
                    if let Some(encoding) = (subject.role == Role::Python)
                        .then(|| disguising_encoding(&text))
                        .flatten()
                    {
                        let format =
                            format!("Python source in the encoding {}", shorten(&encoding, 40));
                        findings.add_file(FindingCode::DecodeAndExecute, path, &format, &content);
                    }
                    needs.look(path, subject.role, &text);
                }
            }
        }
        Ok(Review {
            left_out: Vec::new(),
            findings: findings.finish(),
            needs: needs.finish(),
        })
    }
}

/// The bytes as they are and, after a UTF-16 byte order mark, also as PowerShell would read them.
fn readings(content: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
    let decoded = is_utf16(content).then(|| {
        let unit = if content[0] == 0xff {
            u16::from_le_bytes
        } else {
            u16::from_be_bytes
        };
        let units: Vec<_> = content[2..]
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(unit)
            .collect();
        Cow::Owned(String::from_utf16_lossy(&units).into_bytes())
    });
    std::iter::once(Cow::Borrowed(content)).chain(decoded)
}

fn line_start(text: &[u8], at: usize) -> usize {
    memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1)
}

/// Where the line that holds `at` ends, after its line feed.
fn line_end(text: &[u8], at: usize) -> usize {
    memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |newline| at + newline + 1)
}
