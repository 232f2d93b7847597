//! The rules on a skill's files, which the worker applies and the host applies again.

use std::borrow::Cow;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::{PackageCode, PackageLimits};
use crate::text::{human_size, is_invisible};
use crate::{Error, Result};

/// The file that makes a folder a skill.
pub const MANIFEST: &str = "SKILL.md";

/// Whether a file has the manifest's name, in any case.
pub fn is_manifest(file_name: &str) -> bool {
    file_name.eq_ignore_ascii_case(MANIFEST)
}

/// The file in which macOS keeps a folder's icon.
const FOLDER_ICON: &str = "Icon\r";
const SPELLED_FOLDER_ICON: &str = "Icon%0D";

/// `path`, with the carriage return spelled out if it names a folder's icon. Any other control character refuses a package.
pub fn spell_folder_icon(path: &str) -> Cow<'_, str> {
    let is_whole_name = |before: &&str| {
        let before = before.strip_suffix("._").unwrap_or(before);
        before.is_empty() || before.ends_with(['/', '\\'])
    };
    match path.strip_suffix(FOLDER_ICON).filter(is_whole_name) {
        Some(before) => format!("{before}{SPELLED_FOLDER_ICON}").into(),
        None => path.into(),
    }
}

/// Whether a file or folder of this name is never installed. In `._NAME`, macOS keeps the attributes of `NAME`.
pub fn is_left_out(name: &str) -> bool {
    const JUNK: [&str; 5] = [
        ".git",
        "__MACOSX",
        ".DS_Store",
        FOLDER_ICON,
        SPELLED_FOLDER_ICON,
    ];
    let matches = |name: &str| {
        name.starts_with("._") || JUNK.iter().any(|junk| name.eq_ignore_ascii_case(junk))
    };
    if name.is_ascii() {
        matches(name)
    } else {
        matches(&fold(name))
    }
}

/// Fails if `found` is over `limit`. `what` words the amount, as in "the skill has 3 files".
pub fn at_most(
    code: PackageCode,
    (found, limit): (u64, u64),
    what: impl FnOnce(u64) -> String,
    setting: &str,
) -> Result<()> {
    if found <= limit {
        return Ok(());
    }
    let limit = if setting.ends_with("bytes") {
        format!("{limit} ({})", human_size(limit))
    } else {
        limit.to_string()
    };
    Err(Error::new(
        code,
        format!("{}; the limit is {limit}", what(found)),
        format!(
            "Use a smaller package or, if you trust this one, raise `{setting}` under [limits] in config.toml."
        ),
    ))
}

/// Validates a skill's files, each given as its path from the skill's root and its length.
pub fn check_files(files: &[(&str, u64)], limits: &PackageLimits) -> Result<()> {
    let count = (files.len() as u64, limits.skill_files);
    at_most(
        PackageCode::TooManyFiles,
        count,
        |found| format!("the skill has {found} files"),
        "skill_files",
    )?;
    for &(path, size) in files {
        let depth = (path.split('/').count() as u64, limits.skill_depth);
        at_most(
            PackageCode::PathTooDeep,
            depth,
            |found| format!("`{path}` is {found} levels deep"),
            "skill_depth",
        )?;
        let size = (size, limits.file_bytes);
        at_most(
            PackageCode::FileTooLarge,
            size,
            |found| format!("`{path}` has {found} bytes"),
            "file_bytes",
        )?;
    }
    let total = (
        files
            .iter()
            .fold(0_u64, |total, (_, size)| total.saturating_add(*size)),
        limits.skill_bytes,
    );
    at_most(
        PackageCode::SkillTooLarge,
        total,
        |found| format!("the skill has {found} bytes"),
        "skill_bytes",
    )?;
    refuse_collisions(files)
}

/// No two files or folders may be one on a file system that ignores case or normalisation.
fn refuse_collisions(files: &[(&str, u64)]) -> Result<()> {
    let mut seen = HashMap::with_capacity(files.len() * 2);
    for &(path, _) in files {
        let folders = path
            .rmatch_indices('/')
            .map(|(end, _)| (&path[..end], false));
        for (spelling, is_file) in std::iter::once((path, true)).chain(folders) {
            match seen.insert(fold(spelling), (spelling, is_file)) {
                None => {}
                Some((other, false)) if other == spelling && !is_file => break,
                Some((other, _)) => {
                    return Err(Error::new(
                        PackageCode::PathCollision,
                        format!(
                            "`{other}` and `{spelling}` would be the same path on some file systems"
                        ),
                        "Rename or remove one of them in the package.",
                    ));
                }
            }
        }
    }
    Ok(())
}

/// A path stripped of case, normalisation, and the invisible characters that HFS+ ignores.
fn fold(path: &str) -> Cow<'_, str> {
    if !path.is_ascii() {
        // Going through capitals also joins pairs such as `ß` and `ss`.
        let visible = path
            .nfd()
            .filter(|c| !is_invisible(*c))
            .flat_map(char::to_lowercase);
        visible
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .nfd()
            .collect::<String>()
            .into()
    } else if path.bytes().any(|byte| byte.is_ascii_uppercase()) {
        path.to_ascii_lowercase().into()
    } else {
        path.into()
    }
}

const SCRIPT_EXTENSIONS: &[&str] = &[
    "py", "js", "cjs", "mjs", "ts", "cts", "mts", "sh", "bash", "zsh", "ps1", "bat", "cmd", "rb",
    "pl",
];

/// Whether an agent might run the file at `path`, here or elsewhere.
pub fn is_script(path: &crate::EntryPath, is_executable: bool) -> bool {
    match path.file_name().contains('.') {
        _ if is_executable => true,
        true => SCRIPT_EXTENSIONS.contains(&path.extension().as_str()),
        false => path.names().any(|name| matches!(name, "scripts" | "bin")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn evaluate(paths: &[&str]) -> Result<()> {
        check_files(
            &paths.iter().map(|path| (*path, 0)).collect::<Vec<_>>(),
            &PackageLimits::DEFAULT,
        )
    }

    #[test]
    fn paths_that_some_file_system_joins_collide() {
        for pair in [
            ["a", "A"],
            ["d/a", "D/b"],
            ["é", "e\u{301}"],
            ["ß", "SS"],
            ["a", "a/b"],
            ["a/b", "a"],
            ["a", "a"],
        ] {
            assert_eq!(
                evaluate(&pair).unwrap_err().code(),
                "path_collision",
                "{pair:?}"
            );
        }
        assert_eq!(evaluate(&["d/e/a", "d/e/b", "d/a", "搜索", "翻译"]), Ok(()));
    }

    #[test]
    fn git_is_left_out_in_every_spelling() {
        assert!(
            [".git", ".GIT", ".g\u{200c}it"]
                .into_iter()
                .all(is_left_out)
        );
        assert!(
            ![".gitignore", ".github", "git"]
                .into_iter()
                .any(is_left_out)
        );
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn the_verdict_is_that_of_comparing_every_pair(paths in prop::collection::vec("[abA](/[abA]){0,2}", 0..5)) {
            let collide = |left: &str, right: &str| {
                let differing = left.split('/').zip(right.split('/')).find(|(left, right)| left != right);
                differing.is_none_or(|(left, right)| left.eq_ignore_ascii_case(right))
            };
            let expected = (0..paths.len()).any(|i| (0..i).any(|j| collide(&paths[i], &paths[j])));
            prop_assert_eq!(evaluate(&paths.iter().map(String::as_str).collect::<Vec<_>>()).is_err(), expected);
        }
    }
}
