//! Keeps outside text from acting on a terminal or hiding from a reader.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a character draws nothing or reorders its neighbours: Unicode's default-ignorable
/// code points, with the line separators and the annotation marks.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}'..='\u{1160}' | '\u{17b4}'..='\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
        | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
        | '\u{e0000}'..='\u{e0fff}')
}

/// `text` on one line, with each control or invisible character spelled out, as in `\u{1b}`.
pub fn one_line(text: &str) -> Cow<'_, str> {
    reveal(text, |_, _| false)
}

/// Like [`one_line`], but tabs and line ends stay. A carriage return stays only before a line feed,
/// where it cannot overwrite anything.
pub fn multi_line(text: &str) -> Cow<'_, str> {
    reveal(text, |c, rest| {
        matches!(c, '\n' | '\t') || (c == '\r' && rest.starts_with('\n'))
    })
}

fn reveal(text: &str, keep: impl Fn(char, &str) -> bool) -> Cow<'_, str> {
    if text
        .bytes()
        .fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
    {
        return Cow::Borrowed(text);
    }
    let mut shown = String::new();
    let mut copied = 0;
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        if !(c.is_control() || is_invisible(c))
            || keep(c, &text[end..])
            || styles_a_symbol(&text[..at], c)
        {
            continue;
        }
        shown.push_str(&text[copied..at]);
        let _ = match c {
            '\n' | '\r' | '\t' => write!(shown, "{}", c.escape_default()),
            _ => write!(shown, "{}", c.escape_unicode()),
        };
        copied = end;
    }
    if copied == 0 {
        return Cow::Borrowed(text);
    }
    shown.push_str(&text[copied..]);
    Cow::Owned(shown)
}

/// One emoji selector after a symbol, as in "⚠️", is ordinary writing and hides nothing.
pub fn styles_a_symbol(before: &str, c: char) -> bool {
    c == '\u{fe0f}'
        && before.chars().next_back().is_some_and(|last| {
            !last.is_ascii() && !last.is_alphabetic() && !last.is_control() && !is_invisible(last)
        })
}

/// The encoding that a Python file declares, if ASCII bytes may mean something else in it.
pub fn disguising_encoding(text: &str) -> Option<String> {
    let lines = text
        .trim_start_matches('\u{feff}')
        .split_inclusive('\n')
        .flat_map(|line| line.trim_end().split('\r'));
    let comments = lines
        .take(2)
        .filter(|line| line.trim_start().starts_with('#'));
    let values = comments
        .flat_map(|line| line.split("coding").skip(1))
        .filter_map(|rest| rest.strip_prefix([':', '=']));
    let name = |value: &str| {
        value
            .trim_start()
            .chars()
            .take_while(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c))
            .collect::<String>()
    };
    values.map(name).find(|name| !keeps_ascii(name, text))
}

/// Whether each ASCII byte of `text` stands for itself in Python's `encoding`.
fn keeps_ascii(encoding: &str, text: &str) -> bool {
    const ALWAYS: &str = "utf8 utf8sig utf u8 ascii usascii 646 latin l1 koi8r koi8u macroman maccyrillic \
        maclatin2 macintosh tis620 cp437 cp737 cp775 cp850 cp852 cp855 cp857 cp858 cp862 cp866 cp874";
    const NUMBERED: [&str; 4] = ["iso8859", "latin", "cp125", "windows125"];
    // In these, a byte above ASCII can swallow the quote or backslash that follows it.
    const MULTI_BYTE: &str = "gbk gb2312 gb18030 cp936 ms936 936 euccn big5 big5hkscs cp950 ms950 shiftjis \
        sjis cp932 ms932 mskanji eucjp ujis euckr cp949 ms949 uhc johab";
    let written = encoding.to_lowercase().replace('_', "-");
    let name = written.replace('-', "");
    let is_in = |names: &str| names.split(' ').any(|known| known == name);
    let is_numbered = |family: &&str| {
        name.strip_prefix(family)
            .is_some_and(|number| number.parse::<u8>().is_ok())
    };
    // Python ignores what follows these, as in Emacs's `utf-8-unix`.
    let has_suffix = ["utf-8-", "latin-1-", "iso-8859-1-", "iso-latin-1"]
        .iter()
        .any(|start| written.starts_with(start));
    name.is_empty()
        || has_suffix
        || is_in(ALWAYS)
        || NUMBERED.iter().any(is_numbered)
        || is_in(MULTI_BYTE) && text.is_ascii()
}

/// At most `max_chars` characters of `text`, the last being "…" if some were cut.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    let mut starts = text
        .char_indices()
        .map(|(at, _)| at)
        .skip(max_chars.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(cut), Some(_)) => Cow::Owned(format!("{}…", &text[..cut])),
        _ => Cow::Borrowed(text),
    }
}

/// The length of `c` in a JSON string.
pub fn escaped_bytes(c: char) -> usize {
    match c {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        ..' ' => 6,
        _ => c.len_utf8(),
    }
}

/// A size for people, such as "1.5 MiB".
pub fn human_size(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|(unit, _)| bytes >= *unit) {
        Some((unit, name)) if bytes.is_multiple_of(unit) => format!("{} {name}", bytes / unit),
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn controls_are_spelled_out() {
        assert_eq!(one_line("a\x1b[2J\u{202e}b\nc"), r"a\u{1b}[2J\u{202e}b\nc");
        assert_eq!(multi_line("a\r\n\tb\rc\u{9b}"), "a\r\n\tb\\rc\\u{9b}");
        assert_eq!(one_line("搜索 ⚠\u{fe0f}"), "搜索 ⚠\u{fe0f}");
        assert_eq!(one_line("⚠\u{fe0f}\u{fe0f}"), "⚠\u{fe0f}\\u{fe0f}");
    }

    #[test]
    fn a_suffix_leaves_utf_8_plain_and_nothing_else() {
        assert_eq!(disguising_encoding("# -*- coding: UTF_8-unix -*-"), None);
        assert_eq!(
            disguising_encoding("# -*- coding: utf-7-unix -*-").unwrap(),
            "utf-7-unix"
        );
    }

    #[test]
    fn an_encoding_disguises_only_if_it_can_change_what_ascii_means() {
        let disguises = |name: &str, rest: &str| {
            disguising_encoding(&format!("# coding: {name}\n{rest}")).is_some()
        };
        for name in ["gbk", "GB18030", "big5", "shift_jis", "euc-kr"] {
            assert!(!disguises(name, "print(1)"), "{name}");
            assert!(disguises(name, "print('中\\')"), "{name}");
        }
        for name in ["iso-8859-15", "windows-1251", "koi8_r", "latin-1-unix"] {
            assert!(!disguises(name, "print('é')"), "{name}");
        }
        for name in [
            "utf-7",
            "utf-16",
            "hz",
            "iso2022_jp",
            "cp037",
            "unicode_escape",
            "idna",
        ] {
            assert!(disguises(name, "print(1)"), "{name}");
        }
    }

    #[test]
    fn shorten_counts_characters() {
        assert_eq!(shorten("翻译工具", 4), "翻译工具");
        assert_eq!(shorten("翻译工具", 3), "翻译…");
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn one_line_leaves_nothing_that_acts(text in "[\\x00-\\x{a0}\\x{2000}-\\x{2070}]{0,40}") {
            prop_assert!(!one_line(&text).chars().any(|c| c.is_control() || is_invisible(c)));
        }
    }
}
