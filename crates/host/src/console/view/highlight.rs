//! Colours for scripts. They are an aid, made by patterns and not by a parser, so no colour dims or hides text.

use std::sync::LazyLock;

use regex::Regex;
use skillhost_shared::EntryPath;

/// The style class of each group of a language's pattern.
const CLASSES: [&str; 4] = ["comment", "string", "keyword", "number"];
/// Every string matches even unclosed. If one could fail, each later token would scan the same text again.
const QUOTED: &str = r#""(?:[^"\\\r\n]|\\.)*"?|'(?:[^'\\\r\n]|\\.)*'?"#;
const NUMBER: &str = r"(?-u:\b)[0-9][0-9a-fA-Fx_.]*";

fn language(comment: &str, string: &str, keywords: &str) -> Regex {
    let keywords = keywords.split_whitespace().collect::<Vec<_>>().join("|");
    Regex::new(&format!(
        r"({comment})|({string})|((?-u:\b)(?:{keywords})(?-u:\b))|({NUMBER})"
    ))
    .expect("it is valid")
}

// A comment ends at every character that its interpreter takes for a line end.
static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
    language(
        r"#[^\r\n]*",
        &format!(
            r#"(?s:"""(?:\\.|[^\\])*?(?:"""|\\?\z)|'''(?:\\.|[^\\])*?(?:'''|\\?\z))|{QUOTED}"#
        ),
        "False None True and as assert async await break class continue def del elif else except finally for from \
         global if import in is lambda nonlocal not or pass raise return try while with yield",
    )
});
static JAVASCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    language(
        r"(?m:^|[ \t;])//[^\r\n\x{2028}\x{2029}]*|(?m:^|[ \t])/\*(?s:.*?)(?:\*/|\z)",
        &format!(r"`(?s:[^`\\]|\\.)*`?|{QUOTED}"),
        "async await break case catch class const continue default delete do else export extends false finally for \
         from function if import in instanceof interface let new null of return switch this throw true try typeof \
         undefined var while yield",
    )
});
static SHELL: LazyLock<Regex> = LazyLock::new(|| {
    language(
        r"(?m:^|[ \t])#[^\r\n]*",
        QUOTED,
        "case do done elif else esac eval exec exit export fi for function if in local return source then trap \
         until while",
    )
});
static DATA: LazyLock<Regex> = LazyLock::new(|| {
    language(
        r"(?m:^|[ \t])#[^\r\n]*",
        r#""(?:[^"\\\r\n]|\\.)*"?"#,
        "true false null",
    )
});

fn language_of(path: &str, text: &str) -> Option<&'static Regex> {
    let shebang = text
        .lines()
        .next()
        .filter(|line| line.starts_with("#!"))
        .unwrap_or_default();
    Some(
        match EntryPath::new(path)
            .map(|path| path.extension())
            .unwrap_or_default()
            .as_str()
        {
            "py" => &PYTHON,
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => &JAVASCRIPT,
            "sh" | "bash" | "zsh" => &SHELL,
            "json" | "toml" | "yaml" | "yml" => &DATA,
            _ if shebang.contains("python") => &PYTHON,
            _ if shebang.contains("node") => &JAVASCRIPT,
            _ if shebang.contains("sh") => &SHELL,
            _ => return None,
        },
    )
}

/// All of `text` in order, as pieces with their style classes.
pub fn pieces<'a>(path: &str, text: &'a str) -> Vec<(Option<&'static str>, &'a str)> {
    let mut pieces = Vec::new();
    let mut end = 0;
    for found in language_of(path, text)
        .into_iter()
        .flat_map(|language| language.captures_iter(text))
    {
        let class = CLASSES
            .into_iter()
            .zip(found.iter().skip(1))
            .find_map(|(class, group)| group.map(|_| class));
        let token = found.get_match();
        pieces.extend([(None, &text[end..token.start()]), (class, token.as_str())]);
        end = token.end();
    }
    pieces.push((None, &text[end..]));
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn code_is_not_taken_for_a_comment() {
        let comments = |path, text| -> Vec<_> {
            pieces(path, text)
                .into_iter()
                .filter(|(class, _)| *class == Some("comment"))
                .map(|(_, text)| text)
                .collect()
        };
        assert_eq!(comments("a.py", "x = '#'; run() # a\rrun()"), ["# a"]);
        assert_eq!(
            comments("a.js", "get('http://a'); // b\u{2028}run()"),
            [" // b"]
        );
        assert_eq!(
            comments("run", "#!/bin/sh\necho ${#x}; rm x"),
            ["#!/bin/sh"]
        );
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn no_text_is_lost(path in "a\\.(py|js|sh|json|txt)", text in "([#'\"`/*\\\\ \r\n1搜]|if){0,40}") {
            prop_assert_eq!(pieces(&path, &text).into_iter().map(|(_, text)| text).collect::<String>(), text);
        }
    }
}
