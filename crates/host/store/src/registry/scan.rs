//! What is really in a skill's folder.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_model::files::{hash_file, walk};
use skillhost_shared::protocol::unpack::rules::is_left_out;
use skillhost_shared::{Digest, EntryPath, IoContext, Result, SkillFile, skill_digest};

/// A skill's folder as it was read from the disk, following no link.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct OnDisk {
    files: Vec<SkillFile>,
    /// Links, special files, and files whose names no package can have.
    unexpected: Vec<String>,
}

/// One way in which a folder is not what was installed.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Difference {
    /// The file's path in the skill.
    pub path: String,
    /// `changed`, `mode_changed`, `missing` or `added`; for a dependency folder, `packages_changed`.
    pub change: &'static str,
}

impl OnDisk {
    /// Hashes every file. A folder that is not there is empty.
    pub fn scan(folder: &Path) -> Result<Self> {
        Self::scan_where(folder, &|name| !is_left_out(name))
    }

    /// Like [`Self::scan`], for a folder in which even `.git` and `.DS_Store` count.
    pub fn scan_all(folder: &Path) -> Result<Self> {
        Self::scan_where(folder, &|_| true)
    }

    fn scan_where(folder: &Path, wanted: &dyn Fn(&str) -> bool) -> Result<Self> {
        let mut found = Self::default();
        walk(folder, wanted, &mut |relative, metadata| {
            match relative.to_str().and_then(|text| {
                EntryPath::new(text)
                    .ok()
                    .filter(|path| path.as_str() == text)
            }) {
                Some(path) if metadata.is_file() => {
                    found
                        .files
                        .push(hash(&folder.join(relative), path, metadata)?)
                }
                _ => found
                    .unexpected
                    .push(relative.to_string_lossy().into_owned()),
            }
            Ok(())
        })
        .at("read", folder)?;
        found
            .files
            .sort_by(|left, right| left.path.cmp(&right.path));
        found.unexpected.sort();
        Ok(found)
    }

    /// Whether the folder holds exactly the skill with this digest.
    pub fn is(&self, digest: Digest) -> bool {
        self.unexpected.is_empty() && skill_digest(&self.files) == digest
    }

    /// How the files differ from those `expected`.
    pub fn differences(&self, expected: &[SkillFile]) -> Vec<Difference> {
        let mut changes: BTreeMap<&str, _> = expected
            .iter()
            .map(|file| (file.path.as_str(), Some("missing")))
            .collect();
        for file in &self.files {
            let change = match expected
                .binary_search_by(|other| other.path.cmp(&file.path))
                .map(|at| &expected[at])
            {
                Err(_) => Some("added"),
                Ok(other) if other.sha256 != file.sha256 => Some("changed"),
                Ok(other) => (other.executable != file.executable).then_some("mode_changed"),
            };
            changes.insert(file.path.as_str(), change);
        }
        for path in &self.unexpected {
            changes.insert(
                path,
                Some(if changes.contains_key(path.as_str()) {
                    "changed"
                } else {
                    "added"
                }),
            );
        }
        changes
            .into_iter()
            .filter_map(|(path, change)| {
                Some(Difference {
                    path: path.to_owned(),
                    change: change?,
                })
            })
            .collect()
    }
}

fn hash(file: &Path, path: EntryPath, metadata: &Metadata) -> io::Result<SkillFile> {
    let (sha256, size) = hash_file(file)?;
    Ok(SkillFile {
        path,
        size,
        sha256,
        executable: metadata.permissions().mode() & 0o100 != 0,
    })
}
