//! Narrows a folder to some paths or globs.

use std::ffi::OsStr;
use std::path::{Component, Path};

use gix_ignore::glob::wildmatch;
use gix_ignore::glob::wildmatch::Mode;
use serde::{Deserialize, Serialize};
use skillhost_shared::{Error, Result};

/// A path from the top of a folder. `*`, `?` and `[…]` match within a name, and `**` any folders.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern(String);

/// How a path stands to a pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Outside,
    /// Something below the path could match.
    OnTheWay,
    /// The path matches, or a folder above it does.
    Within,
}

impl Pattern {
    /// Reads `text`, which is relative to `folder` or an absolute path in it.
    pub fn new(text: &str, folder: &Path) -> Result<Self> {
        let path = Path::new(text);
        let mut names = Vec::new();
        for part in path.strip_prefix(folder).unwrap_or(path).components() {
            match part {
                Component::CurDir => {}
                Component::Normal(name) => names.push(name.to_string_lossy()),
                _ => {
                    return Err(Error::invalid(
                        format!("`{text}` is not inside {}", folder.display()),
                        "Give a path or a glob from the top of the folder, such as docs/*.md.",
                    ));
                }
            }
        }
        Ok(Self(names.join("/")))
    }

    pub(crate) fn fit(&self, path: &Path) -> Fit {
        let globs: Vec<_> = self.0.split_terminator('/').collect();
        // The places in the pattern that the names so far can have reached.
        let mut reached = vec![false; globs.len() + 1];
        reached[0] = true;
        let mut names = path.iter();
        loop {
            for (at, glob) in globs.iter().enumerate() {
                reached[at + 1] |= reached[at] && *glob == "**";
            }
            if reached[globs.len()] {
                return Fit::Within;
            }
            let Some(name) = names.next() else {
                let can_go_on = reached.contains(&true);
                return if can_go_on {
                    Fit::OnTheWay
                } else {
                    Fit::Outside
                };
            };
            for (at, glob) in globs.iter().enumerate().rev() {
                if *glob != "**" {
                    reached[at + 1] |= reached[at] && matches(glob, name);
                    reached[at] = false;
                }
            }
        }
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(if self.0.is_empty() { "." } else { &self.0 })
    }
}

fn matches(glob: &str, name: &OsStr) -> bool {
    name == glob || wildmatch(glob.into(), name.as_encoded_bytes().into(), Mode::empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fit(pattern: &str, path: &str) -> Fit {
        let pattern = Pattern::new(pattern, Path::new("/top")).unwrap();
        pattern.fit(Path::new(path))
    }

    #[test]
    fn patterns_start_at_the_top() {
        assert_eq!(fit("*.csv", "a.csv"), Fit::Within);
        assert_eq!(fit("*.csv", "d/a.csv"), Fit::Outside);
        assert_eq!(fit("**/*.csv", "a.csv"), Fit::Within);
        assert_eq!(fit("**/*.csv", "d/e/a.csv"), Fit::Within);
        assert_eq!(fit("**/*.csv", "d/e"), Fit::OnTheWay);
        assert_eq!(fit("./docs/", "docs/a/b.md"), Fit::Within);
        assert_eq!(fit("/top/a[1].txt", "a[1].txt"), Fit::Within);
        assert!(Pattern::new("../x", Path::new("/top")).is_err());
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn a_walk_can_reach_every_match(
            pattern in r"(a|b|\*|\*\*)(/(a|b|\*|\*\*)){0,3}",
            path in "[ab](/[ab]){0,4}",
        ) {
            if fit(&pattern, &path) == Fit::Within {
                for above in Path::new(&path).ancestors() {
                    prop_assert_ne!(fit(&pattern, above.to_str().unwrap()), Fit::Outside);
                }
                prop_assert_eq!(fit(&pattern, &format!("{path}/c")), Fit::Within);
            }
        }
    }
}
