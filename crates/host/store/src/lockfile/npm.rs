//! `skills-lock.json`, the lock file of the npm package `skills`, for importing.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use skillhost_shared::{Digest, Hasher, Result, SkillFile, SkillName, SkillRoot};
use skillhost_sources::package::ReviewedSkill;

use super::{invalid, read_text};
use crate::database::too_new;

/// The name of npm's lock file of skills.
pub const FILE: &str = "skills-lock.json";
const FORMAT_VERSION: u64 = 2;
/// The folders that the installer does not copy, and that version 2 does not hash.
const UNCOPIED_FOLDERS: [&str; 2] = ["__pycache__", "__pypackages__"];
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
    /// The version of the file, on which the hash depends.
    #[serde(skip)]
    version: u64,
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
    let version = written.version;
    written
        .skills
        .into_iter()
        .map(|(name, entry)| {
            Ok((
                name.parse().map_err(|cause| invalid(&path, cause))?,
                NpmLockEntry { version, ..entry },
            ))
        })
        .collect::<Result<_>>()
        .map(Some)
}

impl NpmLockEntry {
    /// The source as `skillhost.lock` would have it, or the type of an entry that names none.
    pub fn source(&self) -> Result<String, &str> {
        let url = self.source_url.as_ref().unwrap_or(&self.source);
        let at_ref = |repository: &str| match &self.reference {
            Some(reference) => format!("{repository}#{reference}"),
            None => repository.to_owned(),
        };
        match self.source_type.as_str() {
            "github" => Ok(at_ref(&self.source)),
            "git" | "gitlab" if url.starts_with("https://") && !url.ends_with(".git") => {
                Ok(at_ref(&format!("git+{url}")))
            }
            // Without its host, `owner/repo` would mean a stranger's repository on GitHub.
            "git" | "gitlab" if url.contains(':') => Ok(at_ref(url)),
            "well-known" | "download" if self.source_url.is_some() => Ok(url.clone()),
            "well-known" => Ok(format!("https://{url}")),
            "local" if self.source.starts_with(['.', '/']) => Ok(self.source.clone()),
            "local" => Ok(format!("./{}", self.source)),
            other => Err(other),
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
        let hash = match self.version {
            ..=1 => first_hash(skill)?,
            _ => second_hash(skill)?,
        };
        Ok(hash == recorded)
    }
}

fn is_in(file: &SkillFile, folders: &[&str]) -> bool {
    file.path
        .names()
        .rev()
        .skip(1)
        .any(|name| folders.contains(&name))
}

fn first_hash(skill: &ReviewedSkill) -> Result<Digest> {
    let mut files = Vec::from_iter(
        skill
            .files
            .iter()
            .filter(|file| !is_in(file, &["node_modules"])),
    );
    files.sort_by_cached_key(|file| collation_key(file.path.as_str()));
    let mut hasher = Hasher::default();
    for file in files {
        hasher.update(file.path.as_str());
        hasher.update(skill.read(&file.path)?);
    }
    Ok(hasher.finish())
}

/// Each file's path, length and content, in the byte order of the paths. Text is hashed with LF line ends.
fn second_hash(skill: &ReviewedSkill) -> Result<Digest> {
    let is_copied = |file: &&SkillFile| {
        file.path.file_name() != "metadata.json" && !is_in(file, &UNCOPIED_FOLDERS)
    };
    let mut files = Vec::from_iter(skill.files.iter().filter(is_copied));
    files.sort_by_key(|file| file.path.as_str());
    let mut hasher = Hasher::default();
    for file in files {
        let mut content = skill.read(&file.path)?;
        if !content.contains(&0) {
            let lines = content.split_inclusive(|byte| *byte == b'\n');
            let with_lf = lines.flat_map(|line| {
                line.strip_suffix(b"\r\n")
                    .map_or([line, b""], |text| [text, b"\n"])
            });
            content = with_lf.flatten().copied().collect();
        }
        hasher.update(format!("{}\0{}\0", file.path, content.len()));
        hasher.update(content);
    }
    Ok(hasher.finish())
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
    fn a_git_entry_keeps_its_host_and_ref() {
        for (kind, url, expected) in [
            (
                "gitlab",
                Some("https://gitlab.com/a/b.git"),
                Ok("https://gitlab.com/a/b.git#v1"),
            ),
            (
                "git",
                Some("https://git.example/a/b"),
                Ok("git+https://git.example/a/b#v1"),
            ),
            (
                "git",
                Some("git@git.example:a/b.git"),
                Ok("git@git.example:a/b.git#v1"),
            ),
            ("git", None, Err("git")),
        ] {
            let entry = serde_json::json!({ "source": "a/b", "sourceType": kind, "sourceUrl": url, "ref": "v1" });
            let entry: NpmLockEntry = serde_json::from_value(entry).unwrap();
            assert_eq!(entry.source(), expected.map(String::from));
        }
    }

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
