//! A settings file of somebody else's, in which single values change and all else stays as it was written.

mod json;
mod toml;

use std::borrow::Cow;
use std::path::Path;

use serde_json::{Map, Value};
use skillhost_model::settings::parse_toml;
use toml_edit::DocumentMut;

const BYTE_ORDER_MARK: &str = "\u{feff}";
const BEGIN: &str = "# skillhost setup: begin\n";
const END: &str = "# skillhost setup: end\n";
/// The key of the one value in a file of rules: the lines between our marks.
pub const RULES: &str = "rules";

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// JSON, with comments and trailing commas.
    Json,
    Toml,
    /// Lines in any language whose comments begin with `#`.
    Rules,
}

impl Syntax {
    pub fn of(file: &Path) -> Self {
        if file.extension().is_some_and(|end| end == "json") {
            Self::Json
        } else if file.ends_with("config.toml") {
            Self::Toml
        } else {
            Self::Rules
        }
    }
}

/// An error says what is wrong and where, and never quotes the file, which may hold a key.
type Parsed<T> = Result<T, String>;

pub struct Document {
    syntax: Syntax,
    /// Without a byte order mark or carriage returns.
    text: String,
    /// What is left out of `text`, since it is large and never edited.
    history: Option<String>,
    /// The TOML that replaces `text` from the first change on, so that a large file is parsed once.
    edited: Option<DocumentMut>,
    /// What the file says now.
    value: Value,
    has_byte_order_mark: bool,
    has_crlf: bool,
}

impl Document {
    pub fn parse(syntax: Syntax, written: &str) -> Parsed<Self> {
        let mut text = written
            .trim_start_matches(BYTE_ORDER_MARK)
            .replace("\r\n", "\n");
        Ok(Self {
            syntax,
            history: (syntax == Syntax::Json)
                .then(|| json::take_history(&mut text))
                .flatten(),
            value: read(syntax, &text)?,
            text,
            edited: None,
            has_byte_order_mark: written.starts_with(BYTE_ORDER_MARK),
            has_crlf: written.contains("\r\n"),
        })
    }

    pub fn get(&self, key: &[String]) -> Option<&Value> {
        key.iter()
            .try_fold(&self.value, |table, name| table.get(name))
    }

    /// Sets the value at `key`, making the tables around it, or with `None` removes it.
    pub fn set(&mut self, key: &[String], value: Option<&Value>) -> Parsed<()> {
        let Some((name, tables)) = key.split_last().filter(|_| self.get(key) != value) else {
            return Ok(());
        };
        let mut around = (1..key.len()).map(|depth| &key[..depth]);
        if let Some(other) =
            around.find(|key| self.get(key).is_some_and(|found| !found.is_object()))
        {
            return Err(format!("{} does not hold named settings", other.join(".")));
        }
        match self.syntax {
            Syntax::Json => self.set_text(json::set(&self.text, tables, name, value)?)?,
            Syntax::Toml => self.set_toml(tables, name, value)?,
            Syntax::Rules => self.set_text(set_rules(&self.text, value.and_then(Value::as_str)))?,
        }
        // The editor changes the first of two equal keys, and a reader takes the last.
        match self.get(key) == value {
            true => Ok(()),
            false => Err(format!("{} is set more than once", key.join("."))),
        }
    }

    fn set_text(&mut self, text: String) -> Parsed<()> {
        self.value = read(self.syntax, &text)?;
        self.text = text;
        Ok(())
    }

    fn set_toml(&mut self, tables: &[String], name: &str, value: Option<&Value>) -> Parsed<()> {
        let edited = match &mut self.edited {
            Some(edited) => edited,
            none => none.insert(toml::parse(&self.text)?),
        };
        toml::set(edited, tables, name, value)?;
        let top = tables.first().map_or(name, String::as_str);
        if let Some(settings) = self.value.as_object_mut() {
            match toml::read_part(edited, top)? {
                Some(part) => settings.insert(top.to_owned(), part),
                None => settings.remove(top),
            };
        }
        Ok(())
    }

    fn current_text(&self) -> Cow<'_, str> {
        match &self.edited {
            Some(edited) => edited.to_string().into(),
            None => self.text.as_str().into(),
        }
    }

    /// Whether the file has no setting and no comment.
    pub fn is_blank(&self) -> bool {
        self.current_text()
            .chars()
            .all(|c| c.is_whitespace() || matches!(c, '{' | '}'))
    }

    /// The text, with the byte order mark and the line ends that the file had.
    pub fn written(&self) -> String {
        let mark = if self.has_byte_order_mark {
            BYTE_ORDER_MARK
        } else {
            ""
        };
        let line_end = if self.has_crlf { "\r\n" } else { "\n" };
        let mut text = self.current_text();
        if let Some(history) = &self.history {
            text = text.replacen(json::HISTORY, history, 1).into();
        }
        format!("{mark}{}", text.replace('\n', line_end))
    }
}

fn read(syntax: Syntax, text: &str) -> Parsed<Value> {
    match syntax {
        Syntax::Json => json::read(text),
        Syntax::Toml => parse_toml(text),
        Syntax::Rules => {
            let rules = split_rules(text).map(|(_, rules, _)| (RULES.to_owned(), rules.into()));
            Ok(Map::from_iter(rules).into())
        }
    }
}

/// What is before, between and after our marks.
fn split_rules(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.rsplit_once(BEGIN)?;
    let (rules, after) = rest.split_once(END)?;
    Some((before, rules, after))
}

fn set_rules(text: &str, rules: Option<&str>) -> String {
    let (before, _, after) = split_rules(text).unwrap_or((text, "", ""));
    let line_end = if before.is_empty() || before.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    let marked = rules.map(|rules| format!("{line_end}{BEGIN}{rules}{END}"));
    format!("{before}{}{after}", marked.unwrap_or_default())
}

/// How to make the list `old` into `new` without rewriting the items that stay: the indices to
/// remove, the last first, and the items to append.
fn list_edits<'a>(old: &[Value], new: &'a [Value]) -> (Vec<usize>, &'a [Value]) {
    let mut kept = 0;
    let mut removed = Vec::new();
    for (at, item) in old.iter().enumerate() {
        match new.get(kept) == Some(item) {
            true => kept += 1,
            false => removed.push(at),
        }
    }
    removed.reverse();
    (removed, &new[kept..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const SAMPLES: [(Syntax, &str); 3] = [
        (
            Syntax::Json,
            "// mine\n{\n\t\"a\": { \"b\": [\"x\" /* mine */, \"y\"] },\n\t\"z\": 1.50\n}\n",
        ),
        (
            Syntax::Toml,
            "# mine\nz = 1.50\n\n[a]\nb = [\n  \"x\", # mine\n  \"y\",\n]\n",
        ),
        (
            Syntax::Toml,
            "# mine\na = { b = [\"x\", \"y\"] } # mine\nz = 1.50\n",
        ),
    ];

    proptest! {
        #[test]
        fn a_value_reads_back_and_the_rest_stays(sample in 0..SAMPLES.len(), name in "\\PC{2,8}", item in "(?s).{0,12}") {
            let (syntax, text) = SAMPLES[sample];
            let mut document = Document::parse(syntax, text).unwrap();
            let list = ["a", "b"].map(str::to_owned);
            let new = ["a", &name, &name].map(str::to_owned);
            document.set(&list, Some(&json!(["x", "y", item]))).unwrap();
            document.set(&new, Some(&json!(item))).unwrap();
            prop_assert_eq!(&document.value, &json!({ "a": { "b": ["x", "y", item], &name: { &name: item } }, "z": 1.5 }));
            prop_assert_eq!(&document.value, &read(syntax, &document.written()).unwrap());

            document.set(&new[..2], None).unwrap();
            document.set(&list, Some(&json!(["x", "y"]))).unwrap();
            prop_assert_eq!(&document.value, &read(syntax, text).unwrap());
            prop_assert_eq!(document.written().matches("mine").count(), 2);
            prop_assert!(document.written().contains("1.50"));
        }
    }
}
