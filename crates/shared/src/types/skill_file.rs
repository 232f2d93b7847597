//! A skill's file list and the digest over it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, EntryPath, Hasher};

/// One file of a skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SkillFile {
    /// The file's path from the skill's root.
    pub path: EntryPath,
    /// The file's length in bytes.
    pub size: u64,
    /// The hash of the file's content.
    pub sha256: Digest,
    /// Whether the file has the executable bit.
    pub executable: bool,
}

/// SHA-256 over one line for each file, `<content hash> <x or -> <path>\n`, in the byte order of the paths.
/// A path has no line break, so no two lists give the same text.
pub fn skill_digest(files: &[SkillFile]) -> Digest {
    let mut sorted: Vec<_> = files.iter().collect();
    sorted.sort_unstable_by_key(|file| &file.path);
    let mut hasher = Hasher::default();
    for file in sorted {
        let mode = if file.executable { 'x' } else { '-' };
        hasher.update(format!("{} {mode} {}\n", file.sha256, file.path));
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_the_documented_text_in_byte_order() {
        let file = |path: &str, executable| SkillFile {
            path: path.parse().unwrap(),
            size: 0,
            sha256: Digest::of(""),
            executable,
        };
        let empty = Digest::of("");
        assert_eq!(
            skill_digest(&[file("a.py", true), file("SKILL.md", false)]),
            Digest::of(format!("{empty} - SKILL.md\n{empty} x a.py\n"))
        );
    }
}
