//! What a lock file says, and reading that from its TOML.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use skillhost_model::settings::parse_toml;
use skillhost_shared::{Digest, Result, SkillName, SkillRoot};
use skillhost_sources::package::GivenDescription;

use super::invalid;
use crate::database::too_new;

pub(super) const FORMAT_VERSION: u64 = 1;
/// Parsing takes memory for each token. A file of real entries reaches its size limit first.
const MAX_TOKENS: usize = 2_000_000;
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
    /// The source, as `install` takes it. A local one starts with `./` and is from the project's
    /// root. A skill from a folder outside the project has none.
    pub source: Option<String>,
    /// The skill's folder in the package.
    #[serde(default)]
    pub path: SkillRoot,
    /// The commit that the skill was taken from.
    pub commit: Option<String>,
    /// The version that the skill's registry gave.
    pub version: Option<String>,
    /// Only for a skill that has none of its own.
    pub description: Option<GivenDescription>,
    /// The digest of the skill's files.
    pub digest: Digest,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LockDocument {
    version: Option<u64>,
    #[serde(default)]
    skills: BTreeMap<String, LockEntry>,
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
        if toml_parser::Source::new(text)
            .lex()
            .nth(MAX_TOKENS)
            .is_some()
        {
            return Err(invalid(
                path,
                format_args!("it has over {MAX_TOKENS} TOML tokens"),
            ));
        }
        let parsed = parse_toml::<LockDocument>(text);
        // A newer file may have keys that this version does not know.
        let version = match &parsed {
            Ok(written) => written.version,
            Err(_) => parse_toml::<Versioned>(text)
                .ok()
                .and_then(|top| top.version),
        };
        if let Some(found) = version.filter(|found| *found > FORMAT_VERSION) {
            return Err(too_new(path, found, FORMAT_VERSION));
        }
        let entries = parsed.map_err(|cause| invalid(path, cause))?.skills;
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
    fn a_file_may_fill_its_limit_and_a_fault_has_its_line() {
        let table = format!("[skills.a]\ndigest = '{}'\n", Digest::of(""));
        // The end of the file is a token too.
        assert!(parse(&"\n".repeat(MAX_TOKENS - 1)).is_ok());
        let too_many = parse(&"\n".repeat(MAX_TOKENS)).unwrap_err();
        assert!(too_many.message().contains("TOML tokens"));
        for (text, cause) in [
            (
                format!("version = 1\n{table}\n [skills.b]\ndigest = 1"),
                "line 6",
            ),
            (
                format!("version = 1\n{table}{table}"),
                "line 4: duplicate key",
            ),
            (
                format!("version = 1\n{table}{}", table.replace(".a", ".A")),
                "twice",
            ),
            (table.clone(), "version = 1"),
        ] {
            assert!(
                parse(&text).unwrap_err().message().contains(cause),
                "{text}"
            );
        }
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
            prop_assert_eq!(parse(&lock.edit("").unwrap()), Ok(lock));
        }
    }
}
