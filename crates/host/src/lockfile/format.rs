//! The lock file's text: TOML, with one table for each skill, sorted, so that merges touch little.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Deserialize;
use skillhost_shared::{Digest, Result, SkillName, SkillRoot};

use super::invalid;
use crate::database::too_new;
use crate::settings::parse_toml;

const FORMAT_VERSION: u64 = 1;
const MERGE_MARKERS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct LockFile {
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
    pub commit: Option<String>,
    pub version: Option<String>,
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
    _version: u64,
    #[serde(default)]
    skills: BTreeMap<String, LockEntry>,
}

impl LockFile {
    /// `path` is for messages. An empty file, as `touch` makes to mark a project, has no skills.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        if let Some(index) = text.lines().position(|line| MERGE_MARKERS.iter().any(|marker| line.starts_with(marker))) {
            let error = invalid(path, format_args!("line {}: a merge conflict has not been resolved", index + 1));
            return Err(
                error.with_hint("Keep one table for each skill and delete the marker lines. The file was not changed.")
            );
        }
        match parse_toml::<Versioned>(text).map_err(|cause| invalid(path, cause))?.version {
            Some(found) if found > FORMAT_VERSION => return Err(too_new(path, found, FORMAT_VERSION)),
            None if parse_toml::<toml::Table>(text).is_ok_and(|table| table.is_empty()) => return Ok(Self::default()),
            _ => {}
        }
        let mut skills = BTreeMap::new();
        for (written, entry) in parse_toml::<Written>(text).map_err(|cause| invalid(path, cause))?.skills {
            let name: SkillName = written.parse().map_err(|cause| invalid(path, cause))?;
            if name.as_str() != written.to_lowercase() {
                return Err(invalid(path, format_args!("`{written}` is not a skill's name, though `{name}` would be")));
            }
            if skills.insert(name, entry).is_some() {
                return Err(invalid(path, format_args!("the skill `{written}` is there twice")));
            }
        }
        Ok(Self { skills })
    }
}

impl fmt::Display for LockFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| toml::Value::from(text);
        writeln!(
            f,
            "# The skills of this project. `skillhost sync` installs exactly these.\nversion = {FORMAT_VERSION}"
        )?;
        for (name, LockEntry { source, path, commit, version, digest }) in &self.skills {
            writeln!(f, "\n[skills.{}]", quoted(name.as_str()))?;
            let (path, digest) = (Some(path.to_string()), Some(digest.to_string()));
            for (key, value) in
                [("source", source), ("path", &path), ("commit", commit), ("version", version), ("digest", &digest)]
            {
                value.iter().try_for_each(|value| writeln!(f, "{key} = {}", quoted(value)))?;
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
        let lock =
            |name: &str, extra: &str| format!("version = 1\n[skills.'{name}']\ndigest = '{}'\n{extra}", Digest::of(""));
        assert_eq!(parse(&lock("PDF", "")).unwrap().skills.keys().next().unwrap().as_str(), "pdf");
        for text in [lock("pdf", "enabled = true"), lock("pdf", "path = '../x'"), lock("../pdf", "")] {
            assert_eq!(parse(&text).unwrap_err().code(), "invalid_lock_file", "{text}");
        }
        assert_eq!(parse("version = 2\nnew = 1").unwrap_err().code(), "format_too_new");
        assert_eq!(parse("").unwrap(), LockFile::default());
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn what_is_written_reads_back(entries in prop::collection::vec(("[a-c搜]{1,3}(\\.js)?", any::<Option<String>>(), "[a'\" ]{1,4}"), 0..4)) {
            let entry = |(name, source, path): (String, Option<String>, String)| {
                let entry = LockEntry { commit: source.clone(), version: None, path: path.parse().unwrap(), digest: Digest::of(&name), source };
                (name.parse().unwrap(), entry)
            };
            let lock = LockFile { skills: entries.into_iter().map(entry).collect() };
            prop_assert_eq!(parse(&lock.to_string()), Ok(lock));
        }
    }
}
