//! Bringing a lock file's text up to date, with its comments and line ends kept.

use std::collections::{BTreeMap, BTreeSet};

use toml_edit::{Decor, DocumentMut, Item, Key, RawString, Table, TableLike, TomlError, Value};
use toml_writer::{ToTomlValue, TomlStringBuilder};

use super::format::{FORMAT_VERSION, LockEntry, LockFile};

const HEADING: &str = "# The skills of this project. `skillhost sync` installs exactly these.";

impl LockFile {
    /// The file's text after `old`: one table for each skill, sorted, so that merges touch little.
    /// The comments of a line that has gone move to the next table, or to the end.
    pub fn edit(&self, old: &str) -> Result<String, TomlError> {
        let mut document: DocumentMut = old.parse()?;
        if !document.contains_key("version") {
            document = format!("{HEADING}\nversion = {FORMAT_VERSION}\n{document}").parse()?;
        }
        let mut orphans = String::new();
        let mut written = BTreeMap::new();
        if let Some((key, mut skills)) = document.remove_entry("skills") {
            if let Some(table) = skills.as_table_like_mut() {
                let owned =
                    |(key, item): (&Key, &Item)| (key.to_lowercase(), (key.clone(), item.clone()));
                written.extend(entries(table).map(owned));
                table.clear();
            }
            orphans += &comments(&key, &skills);
        }

        let wanted: BTreeMap<_, _> = self
            .skills
            .iter()
            .map(|(name, entry)| (name.to_string(), entry))
            .collect();
        let names: BTreeSet<_> = wanted.keys().chain(written.keys()).cloned().collect();
        let mut skills = Table::new();
        skills.set_implicit(true);
        for (position, name) in (1..).zip(names) {
            let mut table = Table::new();
            match written.remove(&name) {
                Some((_, Item::Table(old))) if wanted.contains_key(&name) && !old.is_dotted() => {
                    table = old
                }
                Some((key, item)) => orphans += &comments(&key, &item),
                None => {}
            }
            let Some(entry) = wanted.get(&name) else {
                continue;
            };
            orphans += &fill(&mut table, entry)?;
            let above = text(table.decor().prefix()).unwrap_or("\n");
            let above = paragraph(std::mem::take(&mut orphans)) + above;
            table.decor_mut().set_prefix(above);
            table.set_position(Some(position));
            skills.insert_formatted(&quoted(&name).parse()?, table.into());
        }
        document.insert("skills", skills.into());
        let trailing = paragraph(orphans) + text(Some(document.trailing())).unwrap_or_default();
        document.set_trailing(trailing);

        let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
        Ok(document
            .to_string()
            .lines()
            .flat_map(|line| [line, line_end])
            .collect())
    }
}

/// Sets the keys of `table` to `entry`'s, and gives the comments of the keys that it removes.
fn fill(table: &mut Table, entry: &LockEntry) -> Result<String, TomlError> {
    let fields = [
        ("source", entry.source.clone()),
        ("path", Some(entry.path.to_string())),
        ("commit", entry.commit.clone()),
        ("version", entry.version.clone()),
        (
            "description",
            entry.description.as_ref().map(ToString::to_string),
        ),
        ("digest", Some(entry.digest.to_string())),
    ];
    let mut orphans = String::new();
    for (name, value) in fields {
        let (key, old) = table
            .remove_entry(name)
            .unwrap_or_else(|| (Key::new(name), Item::None));
        let Some(value) = value else {
            orphans += &comments(&key, &old);
            continue;
        };
        let mut value: Value = quoted(&value).parse()?;
        *value.decor_mut() = old
            .as_value()
            .map(Value::decor)
            .cloned()
            .unwrap_or_default();
        table.insert_formatted(&key, value.into());
    }
    Ok(orphans)
}

/// The comment lines of `item`, its key and all that is in it.
fn comments(key: &Key, item: &Item) -> String {
    let own = item
        .as_table()
        .map(Table::decor)
        .or(item.as_value().map(Value::decor));
    let around = |decor: &Decor| {
        [text(decor.prefix()), text(decor.suffix())]
            .map(Option::unwrap_or_default)
            .join("\n")
    };
    let margins = [Some(key.leaf_decor()), own]
        .into_iter()
        .flatten()
        .map(around)
        .collect::<Vec<_>>()
        .join("\n");
    let closing = item
        .as_inline_table()
        .and_then(|table| table.trailing().as_str());
    let lines = margins
        .lines()
        .chain(closing.unwrap_or_default().lines())
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let mut found: String = lines.flat_map(|line| [line, "\n"]).collect();
    let inner = item.as_table_like().into_iter().flat_map(entries);
    found.extend(inner.map(|(key, item)| comments(key, item)));
    found
}

fn entries(table: &dyn TableLike) -> impl Iterator<Item = (&Key, &Item)> {
    table
        .iter()
        .filter_map(|(name, _)| table.get_key_value(name))
}

fn paragraph(lines: String) -> String {
    if lines.is_empty() {
        lines
    } else {
        format!("\n{lines}")
    }
}

fn text(raw: Option<&RawString>) -> Option<&str> {
    raw?.as_str()
}

/// A TOML string that stays on its line.
fn quoted(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use skillhost_shared::Digest;

    use super::*;

    #[test]
    fn every_way_to_write_a_skill_keeps_its_comments() {
        let digest = Digest::of("");
        for skills in [
            format!("# one\n[skills.A] # two\n# three\ndigest = '{digest}' # four"),
            format!("# one\n[skills] # two\n# three\na = {{ digest = '{digest}' }} # four"),
            format!("# one\n# two\nskills.a.digest = '{digest}' # three\n# four"),
            format!("# one\nskills = {{ # two\na = {{ digest = '{digest}' }},\n# three\n}} # four"),
        ] {
            let old = format!("\u{feff}version = 1\n{skills}");
            let parse = |text: &str| LockFile::parse(text, Path::new("skillhost.lock")).unwrap();
            for lock in [parse(&old), LockFile::default()] {
                let new = lock.edit(&old).unwrap();
                assert_eq!(parse(&new), lock, "{new}");
                assert_eq!(new.matches('#').count(), 4, "{new}");
            }
        }
    }
}
