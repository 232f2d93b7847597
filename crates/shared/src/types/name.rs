//! The name under which a skill is installed.

use std::str::FromStr;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{Error, text::is_invisible};

const MAX_CHARS: usize = 64;
/// A name is also a folder name, and file systems count those in bytes.
const MAX_BYTES: usize = 200;

/// Lower-case letters and digits of any script, with `-`, `_` or `.` between them.
///
/// A skill's name, which is safe as a folder name, a command-line argument and a line of a card.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SkillName(String);

impl SkillName {
    /// The name that `text` stands for, as `PDF Tools` stands for `pdf-tools`.
    /// `None` if it has no letter or digit, or is too long.
    pub fn normalise(text: &str) -> Option<Self> {
        let is_plain_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9'))
        };
        // Nearly every name is like this, and needs none of the Unicode tables.
        if text.len() <= MAX_CHARS && text.split('-').all(is_plain_word) {
            return Some(Self(text.to_owned()));
        }
        let visible: String = text.chars().filter(|c| !is_invisible(*c)).collect();
        let mut name = String::new();
        let mut separator = None;
        for c in visible.to_lowercase().nfc() {
            if c.is_alphanumeric()
                || (is_combining_mark(c) && !name.is_empty() && separator.is_none())
            {
                name.extend(separator.take().filter(|_| !name.is_empty()));
                name.push(c);
            } else {
                separator = Some(if separator.is_none() && matches!(c, '_' | '.') {
                    c
                } else {
                    '-'
                });
            }
        }
        (!name.is_empty() && name.len() <= MAX_BYTES && name.chars().count() <= MAX_CHARS)
            .then_some(Self(name))
    }
}

/// Accepts a name as people type it, so `PDF` finds `pdf`.
impl FromStr for SkillName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::normalise(text).ok_or_else(|| {
            Error::invalid(
                format!("`{text}` cannot be a skill's name"),
                format!("Use 1 to {MAX_CHARS} letters, digits and hyphens."),
            )
        })
    }
}

crate::checked_string!(SkillName);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn published_spellings_get_a_usable_name() {
        for (written, name) in [
            ("PDF Tools", "pdf-tools"),
            ("acme/review", "acme-review"),
            ("搜索", "搜索"),
            ("Cafe\u{301}", "café"),
            ("../../x", "x"),
            ("-next.js_v2-", "next.js_v2"),
            ("p\u{200b}df", "pdf"),
        ] {
            assert_eq!(SkillName::normalise(written).unwrap().as_str(), name);
        }
        assert_eq!(SkillName::normalise(".."), None);
        assert!(SkillName::normalise(&"a".repeat(64)).is_some());
        assert_eq!(SkillName::normalise(&"a".repeat(65)), None);
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn a_name_is_its_own_normal_form(text in "\\PC{0,20}") {
            if let Some(name) = SkillName::normalise(&text) {
                prop_assert!(name.as_str().parse::<crate::EntryPath>().is_ok());
                prop_assert_eq!(SkillName::normalise(name.as_str()), Some(name));
            }
        }
    }
}
