//! The lock file's text: TOML, with one table for each skill, sorted, so that merges touch little.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, de::DeserializeOwned};
use skillhost_model::settings::parse_toml_part;
use skillhost_shared::{Digest, Result, SkillName, SkillRoot};
use skillhost_sources::package::GivenDescription;

use super::invalid;
use crate::database::too_new;

const FORMAT_VERSION: u64 = 1;
const MAX_TABLE_BYTES: usize = 64 << 10;
const MERGE_MARKERS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];

/// What a lock file says.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LockFile {
    /// By the name that each is installed under.
    pub skills: BTreeMap<SkillName, LockEntry>,
}

/// There is no field for enabling or for a grant, and an unknown field is refused.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockEntry {
    /// As `install` takes it; a local one starts with `./` and is from the project's root. A skill
    /// from a folder outside the project has none.
    pub source: Option<String>,
    /// The skill's folder in the package.
    #[serde(default)]
    pub path: SkillRoot,
    /// The commit that it was taken from.
    pub commit: Option<String>,
    /// The version that its registry gave.
    pub version: Option<String>,
    /// Only for a skill that has none of its own.
    pub description: Option<GivenDescription>,
    /// The digest of its files.
    pub digest: Digest,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "version")]
    _version: Option<u64>,
    #[serde(default)]
    skills: BTreeMap<String, LockEntry>,
}

/// A `[header]` with the lines below it, or the lines above the first. Each is parsed by itself, because a parsed
/// TOML document can take hundreds of times the memory of its text.
#[derive(Default)]
struct Table<'a> {
    lines_before: usize,
    text: &'a str,
}

impl Table<'_> {
    fn parse<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        if self.text.len() > MAX_TABLE_BYTES {
            let line = self.lines_before + 1;
            return Err(invalid(
                path,
                format_args!("line {line}: the table is over {MAX_TABLE_BYTES} bytes long"),
            ));
        }
        parse_toml_part(self.text, self.lines_before).map_err(|cause| invalid(path, cause))
    }
}

fn tables(mut rest: &str) -> impl Iterator<Item = Table<'_>> {
    let mut lines_before = 0;
    std::iter::from_fn(move || {
        let mut lines = rest.split_inclusive('\n');
        let first = lines.next()?;
        let below = lines.take_while(|line| !line.trim_start().starts_with('['));
        let (count, length) = below.fold((1, first.len()), |(count, length), line| {
            (count + 1, length + line.len())
        });
        let table = Table {
            lines_before,
            text: &rest[..length],
        };
        (lines_before, rest) = (lines_before + count, &rest[length..]);
        Some(table)
    })
}

impl LockFile {
    /// `path` is for messages. An empty file, as `touch` makes to mark a project, has no skills.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        if let Some(index) = text
            .lines()
            .position(|line| MERGE_MARKERS.iter().any(|marker| line.starts_with(marker)))
        {
            let error = invalid(
                path,
                format_args!("line {}: a merge conflict has not been resolved", index + 1),
            );
            return Err(
                error.with_hint("Keep one table for each skill and delete the marker lines. The file was not changed.")
            );
        }
        let mut tables = tables(text);
        let top = tables.next().unwrap_or_default();
        let version = top.parse::<Versioned>(path)?.version;
        if let Some(found) = version.filter(|found| *found > FORMAT_VERSION) {
            return Err(too_new(path, found, FORMAT_VERSION));
        }
        let mut entries = Vec::from_iter(top.parse::<Written>(path)?.skills);
        for table in tables {
            entries.extend(table.parse::<Written>(path)?.skills);
        }
        if version.is_none() && !entries.is_empty() {
            return Err(invalid(
                path,
                format_args!("it does not start with `version = {FORMAT_VERSION}`"),
            ));
        }
        let mut skills = BTreeMap::new();
        for (written, entry) in entries {
            let name: SkillName = written.parse().map_err(|cause| invalid(path, cause))?;
            if name.as_str() != written.to_lowercase() {
                return Err(invalid(
                    path,
                    format_args!("`{written}` is not a skill's name, though `{name}` would be"),
                ));
            }
            if skills.insert(name, entry).is_some() {
                return Err(invalid(
                    path,
                    format_args!("the skill `{written}` is there twice"),
                ));
            }
        }
        Ok(Self { skills })
    }
}

impl fmt::Display for LockFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A JSON string is a TOML one that stays on its line, but for this character.
        let quoted = |text: &str| {
            serde_json::Value::from(text)
                .to_string()
                .replace('\x7f', "\\u007f")
        };
        writeln!(
            f,
            "# The skills of this project. `skillhost sync` installs exactly these.\nversion = {FORMAT_VERSION}"
        )?;
        for (
            name,
            LockEntry {
                source,
                path,
                commit,
                version,
                description,
                digest,
            },
        ) in &self.skills
        {
            writeln!(f, "\n[skills.{}]", quoted(name.as_str()))?;
            for (key, value) in [
                ("source", source),
                ("path", &Some(path.to_string())),
                ("commit", commit),
                ("version", version),
                (
                    "description",
                    &description.as_ref().map(GivenDescription::to_string),
                ),
                ("digest", &Some(digest.to_string())),
            ] {
                value
                    .iter()
                    .try_for_each(|value| writeln!(f, "{key} = {}", quoted(value)))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Result<LockFile> {
        LockFile::parse(text, Path::new("skillhost.lock"))
    }

    #[test]
    fn an_entry_can_grant_nothing_and_climb_nowhere() {
        let lock = |name: &str, extra: &str| {
            format!(
                "version = 1\n[skills.'{name}']\ndigest = '{}'\n{extra}",
                Digest::of("")
            )
        };
        assert_eq!(
            parse(&lock("PDF", ""))
                .unwrap()
                .skills
                .keys()
                .next()
                .unwrap()
                .as_str(),
            "pdf"
        );
        for text in [
            lock("pdf", "enabled = true"),
            lock("pdf", "path = '../x'"),
            lock("../pdf", ""),
        ] {
            assert_eq!(
                parse(&text).unwrap_err().code(),
                "invalid_lock_file",
                "{text}"
            );
        }
        assert_eq!(
            parse("version = 2\nnew = 1").unwrap_err().code(),
            "format_too_new"
        );
        assert_eq!(parse("").unwrap(), LockFile::default());
    }

    #[test]
    fn a_table_may_fill_its_limit_and_a_fault_has_its_line() {
        let table = format!("[skills.a]\ndigest = '{}'\n", Digest::of(""));
        let of_length = |length| {
            parse(&format!(
                "version = 1\n{table}{}",
                "#".repeat(length - table.len())
            ))
        };
        assert_eq!(of_length(MAX_TABLE_BYTES).unwrap().skills.len(), 1);
        assert!(
            of_length(MAX_TABLE_BYTES + 1)
                .unwrap_err()
                .message()
                .contains("line 2: the table is over")
        );
        for (text, cause) in [
            (
                format!("version = 1\n{table}\n [skills.b]\ndigest = 1"),
                "line 6",
            ),
            (format!("version = 1\n{table}{table}"), "twice"),
            (table.clone(), "version = 1"),
        ] {
            assert!(
                parse(&text).unwrap_err().message().contains(cause),
                "{text}"
            );
        }
    }

    #[test]
    fn the_lines_above_a_fault_cost_nothing() {
        let table = Table {
            lines_before: usize::MAX - 2,
            text: "\nversion = ?",
        };
        let error = table
            .parse::<Versioned>(Path::new("skillhost.lock"))
            .err()
            .unwrap();
        assert!(error.message().contains(&format!("line {}", usize::MAX)));
    }

    fn any_entry() -> impl Strategy<Value = (SkillName, LockEntry)> {
        let text = prop::option::of("\\PC{0,9}|[\\[=\r\n\\x00\\x7f'\"\\\\]{0,12}");
        ("[a-c搜]{1,3}(\\.js)?", text, "[a'\" ]{1,4}").prop_map(|(name, text, path)| {
            let entry = LockEntry {
                source: text.clone(),
                path: path.parse().unwrap(),
                commit: text.clone(),
                version: None,
                description: text.and_then(|text| text.parse().ok()),
                digest: Digest::of(&name),
            };
            (name.parse().unwrap(), entry)
        })
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn what_is_written_reads_back(entries in prop::collection::vec(any_entry(), 0..4)) {
            let lock = LockFile { skills: entries.into_iter().collect() };
            prop_assert_eq!(parse(&lock.to_string()), Ok(lock));
        }
    }
}
