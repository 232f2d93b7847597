//! `skills-lock.json`, the lock file of the npm package `skills`, for importing.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use skillhost_shared::{Digest, Hasher, Result, SkillName, SkillRoot};
use skillhost_sources::package::ReviewedSkill;

use super::{invalid, read_text};
use crate::database::too_new;

/// The name of npm's lock file of skills.
pub const FILE: &str = "skills-lock.json";
const FORMAT_VERSION: u64 = 1;
/// ASCII before the digits and letters, in the order of Unicode's root collation.
const PUNCTUATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

#[derive(Deserialize)]
struct NpmLockFile {
    version: u64,
    #[serde(default)]
    skills: BTreeMap<String, NpmLockEntry>,
}

/// One skill in the npm installer's lock file, which pins no commit, only a hash of the files.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NpmLockEntry {
    source: String,
    source_url: Option<String>,
    source_type: String,
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// The path of the skill's `SKILL.md`.
    pub skill_path: Option<SkillRoot>,
    computed_hash: Option<String>,
}

/// The entries of that file in `project`, if it has one.
pub fn read(project: &Path) -> Result<Option<BTreeMap<SkillName, NpmLockEntry>>> {
    let path = project.join(FILE);
    let Some(text) = read_text(&path)? else {
        return Ok(None);
    };
    let written: NpmLockFile = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| invalid(&path, cause))?;
    if written.version > FORMAT_VERSION {
        return Err(too_new(&path, written.version, FORMAT_VERSION));
    }
    written
        .skills
        .into_iter()
        .map(|(name, entry)| Ok((name.parse().map_err(|cause| invalid(&path, cause))?, entry)))
        .collect::<Result<_>>()
        .map(Some)
}

impl NpmLockEntry {
    /// The source as `skillhost.lock` would have it, or the kind of source that has no equal here.
    pub fn source(&self) -> Result<String, &str> {
        match (self.source_type.as_str(), &self.reference) {
            ("github", Some(reference)) => Ok(format!("{}#{reference}", self.source)),
            ("github", None) => Ok(self.source.clone()),
            ("well-known", _) => Ok(self
                .source_url
                .clone()
                .unwrap_or_else(|| format!("https://{}", self.source))),
            ("local", _) if self.source.starts_with(['.', '/']) => Ok(self.source.clone()),
            ("local", _) => Ok(format!("./{}", self.source)),
            (other, _) => Err(other),
        }
    }

    /// Whether `skill` has the files that were hashed, as far as the entry has a hash.
    pub fn matches(&self, skill: &ReviewedSkill) -> Result<bool> {
        let Some(recorded) = self
            .computed_hash
            .as_ref()
            .and_then(|hash| hash.parse::<Digest>().ok())
        else {
            return Ok(true);
        };
        let mut files: Vec<_> = skill
            .files
            .iter()
            .filter(|file| {
                !file
                    .path
                    .names()
                    .rev()
                    .skip(1)
                    .any(|name| name == "node_modules")
            })
            .collect();
        files.sort_by_cached_key(|file| collation_key(file.path.as_str()));
        let mut hasher = Hasher::default();
        for file in files {
            hasher.update(file.path.as_str());
            hasher.update(skill.read(&file.path)?);
        }
        Ok(hasher.finish() == recorded)
    }
}

/// Orders ASCII as JavaScript's `localeCompare` does in English: case counts last, lower case first.
fn collation_key(path: &str) -> (Vec<u32>, Vec<bool>) {
    let weight = |c: char| {
        PUNCTUATION
            .find(c)
            .map_or(c.to_ascii_lowercase() as u32, |rank| rank as u32)
    };
    (
        path.chars().map(weight).collect(),
        path.chars().map(char::is_uppercase).collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_sort_as_locale_compare_sorts_them() {
        let expected = [
            "_x",
            ".x",
            "1",
            "a_b",
            "a-b",
            "a.b",
            "a/b",
            "ab",
            "Ab",
            "scripts/x",
            "SKILL.md",
            "z",
        ];
        let mut paths = expected;
        paths.sort_unstable();
        paths.sort_by_key(|path| collation_key(path));
        assert_eq!(paths, expected);
    }
}
