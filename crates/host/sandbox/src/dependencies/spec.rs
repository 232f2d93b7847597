//! The forms in which a package can be asked for: a name with versions, and never a URL, a path or an option.

use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::text::shorten;
use skillhost_shared::{Error, Result};

const MAX_BYTES: usize = 300;
/// Installers take a word that ends like this for a file.
const ARCHIVES: [&str; 10] = [
    ".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".egg",
];

fn is_made_of(text: &str, others: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_made_of(text, "._-")
}

fn is_archive(text: &str) -> bool {
    ARCHIVES
        .iter()
        .any(|end| text.trim_end().to_ascii_lowercase().ends_with(end))
}

fn refused(text: &str, origin: &str, example: &str) -> Error {
    // A URL may have a password or a token in it.
    let shown = text
        .split_once("://")
        .map_or(text.into(), |(start, _)| format!("{start}://…"));
    Error::new(
        ExecCode::DependencyRefused,
        format!(
            "`{}` ({origin}) is not a package of the index with its versions",
            shorten(&shown, 80)
        ),
        format!(
            "URLs, paths and options are never installed. Name the packages that are needed, like {example}."
        ),
    )
}

/// Checks a Python requirement, such as `pandas[excel]>=2; python_version > "3.9"`.
pub fn python(text: &str, origin: &str) -> Result<String> {
    let text = text.trim();
    let (wanted, marker) = text.split_once(';').unwrap_or((text, ""));
    let (name, rest) = split_python(wanted);
    let is_sound = text.len() <= MAX_BYTES
        && is_name(name)
        && rest
            .trim_start()
            .chars()
            .next()
            .is_none_or(|c| "[<>=!~(".contains(c))
        && is_made_of(rest, "[]()<>=!~*,._+- ")
        && is_made_of(marker, "()<>=!~'\"*,._- ")
        && !text.contains(" -")
        && !is_archive(name)
        && !is_archive(wanted.split('[').next().unwrap_or(wanted));
    if is_sound {
        Ok(text.to_owned())
    } else {
        Err(refused(text, origin, "numpy>=2"))
    }
}

/// The name of a Python requirement, and the rest of it.
pub fn split_python(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| "[<>=!~(; ".contains(c)).unwrap_or(text.len()))
}

/// The package that `requirement` names, in the one spelling of PEP 503.
pub fn python_name(requirement: &str) -> String {
    let words = split_python(requirement)
        .0
        .split(['-', '_', '.'])
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// Checks a Node package and its range, and gives `name@range`.
pub fn node(name: &str, range: &str, origin: &str) -> Result<String> {
    let range = if range.trim().is_empty() {
        "*"
    } else {
        range.trim()
    };
    let text = format!("{name}@{range}");
    let is_named = match name.strip_prefix('@') {
        Some(scoped) => scoped
            .split_once('/')
            .is_some_and(|(scope, name)| is_name(scope) && is_name(name)),
        None => is_name(name),
    };
    let is_range =
        is_made_of(range, "^~<>=|*.+- ") && !range.starts_with(['.', '-']) && !is_archive(range);
    if is_named && is_range && text.len() <= MAX_BYTES {
        Ok(text)
    } else {
        Err(refused(&text, origin, "sharp@^0.34"))
    }
}

/// The name and the range of `name` or `name@range`.
pub fn split_node(text: &str) -> (&str, &str) {
    let at = text.char_indices().skip(1).find(|(_, c)| *c == '@');
    at.map_or((text, ""), |(at, _)| (&text[..at], &text[at + 1..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn named_node(text: &str) -> Result<String> {
        let (name, range) = split_node(text);
        node(name, range, "named")
    }

    #[test]
    fn names_with_versions_pass() {
        for text in [
            "numpy",
            "ruamel.yaml >= 0.18, <1",
            "a[b,c]~=1.0",
            "pywin32; sys_platform == 'win32'",
        ] {
            assert_eq!(python(text, "named").unwrap(), text);
        }
        assert_eq!(named_node("@scope/name").unwrap(), "@scope/name@*");
        assert_eq!(named_node("a@>=1 <2 || 3.x").unwrap(), "a@>=1 <2 || 3.x");
    }

    #[test]
    fn urls_paths_and_options_do_not() {
        for text in [
            "",
            ".",
            "-e .",
            "--pre",
            "a.whl",
            "a.tar.gz[b]",
            "a b",
            "a @ file:x",
            "a==1 --pre",
            "git+https://u:pw@h",
        ] {
            assert!(
                !python(text, "named").unwrap_err().message().contains("pw"),
                "{text}"
            );
        }
        for text in [
            "",
            "-g",
            "user/repo",
            "a@user/repo",
            "a@..",
            "a@b.tgz",
            "a@npm:b",
            "a@file:b",
            "@a/../b",
        ] {
            assert!(named_node(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn what_passes_names_no_place(text in "[a1@/:\\\\.= ;\n-]{0,6}") {
            for passed in [python(&text, ""), named_node(&text)].into_iter().flatten() {
                prop_assert!(!passed.starts_with(['-', '.', '/']) && !passed.contains([':', '\\', '\n']));
            }
        }
    }
}
