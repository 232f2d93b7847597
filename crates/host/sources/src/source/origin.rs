//! What is recorded of where a package came from.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_shared::{Digest, Error, Result};

use super::locator::{Label, Locator};
use super::{Source, SourceCode};
use crate::package::GivenDescription;

/// A registry, or another kind of source.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    /// A file or folder on this machine.
    #[strum(to_string = "local")]
    Local,
    /// A package at a URL.
    #[strum(to_string = "URL")]
    Url,
    /// A GitHub repository.
    #[serde(rename = "github")]
    GitHub,
    /// A Git repository anywhere else.
    Git,
    /// clawhub.ai.
    #[serde(rename = "clawhub")]
    ClawHub,
    /// skills.sh.
    #[strum(to_string = "skills.sh")]
    SkillsSh,
    /// skillhub.cn.
    #[serde(rename = "skillhub")]
    SkillHub,
    /// A site's own index.
    #[strum(to_string = "well-known index")]
    WellKnown,
}

/// What a registry's own scan made of a skill. It is outside text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Moderation {
    /// Such as `clean` or `suspicious`.
    pub verdict: String,
    /// The registry's reasons; may be empty.
    pub summary: String,
}

impl Moderation {
    /// Whether the verdict is anything but `clean`.
    pub fn is_flagged(&self) -> bool {
        self.verdict != "clean"
    }
}

impl fmt::Display for Moderation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.verdict,
            if self.summary.is_empty() { "" } else { ": " },
            self.summary
        )
    }
}

/// Where a package came from. No field holds a URL's query.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The registry or kind of source.
    pub registry: SourceKind,
    /// The canonical source, which can be given again as a source.
    pub locator: String,
    /// Whether the URL had a query, without which the locator is incomplete.
    pub had_query: bool,
    /// Where the bytes came from, after redirects; for loose files, their folder.
    pub final_url: Option<String>,
    /// The hash of the package, if it came as one file.
    pub sha256: Option<Digest>,
    /// The branch, tag or commit that was asked for.
    pub reference: Option<String>,
    /// The commit that the files are from.
    pub commit: Option<String>,
    /// The registry's version of the files.
    pub version: Option<String>,
    /// Whether the source names one commit or version, so that an update leaves it alone.
    pub pinned: bool,
    /// Whether anyone could have published there.
    pub unverified: bool,
    /// The registry's verdict, if it gives one.
    pub moderation: Option<Moderation>,
    /// What a person should know about the way that it was fetched.
    pub note: Option<String>,
    /// The registry's description, for a skill that has none of its own. It is recorded as a given description.
    #[serde(skip)]
    pub summary: Option<GivenDescription>,
}

impl Origin {
    /// What follows from the locator alone.
    pub(super) fn of(locator: &Locator) -> Self {
        let (reference, pinned, unverified) = match locator {
            Locator::Local(_) => (None, false, false),
            Locator::GitHub(folder) => {
                let reference = folder.reference.as_ref();
                (
                    reference.map(Label::to_string),
                    reference.is_some_and(Label::looks_like_commit),
                    folder.is_unverified(),
                )
            }
            Locator::Git(folder) => {
                let reference = folder.reference.as_ref();
                (
                    reference.map(Label::to_string),
                    reference.is_some_and(Label::looks_like_commit),
                    true,
                )
            }
            Locator::ClawHub(listing) => (None, listing.version.is_some(), true),
            _ => (None, false, true),
        };
        Self {
            registry: locator.registry(),
            locator: locator.to_string(),
            had_query: locator
                .url()
                .is_some_and(|url| url.expose().query().is_some()),
            final_url: None,
            sha256: None,
            reference,
            commit: None,
            version: None,
            pinned,
            unverified,
            moderation: None,
            note: None,
            summary: None,
        }
    }

    /// Whether both are from the same repository, registry entry, site, URL or path, in whichever version.
    /// A repository or site can hold many skills, so compare their folders too.
    pub fn same_source(&self, other: &Self) -> bool {
        let publisher = |origin: &Self| {
            origin
                .latest()
                .ok()
                .map(|source| source.locator.publisher())
        };
        // A Git host serves every fork's commits and pull requests under the repository's own name.
        let may_be_a_fork = |origin: &Self| {
            let is_special = |reference: &String| {
                let reference = reference.trim_start_matches("refs/");
                reference.starts_with("pull/") || reference.starts_with("merge-requests/")
            };
            matches!(origin.registry, SourceKind::GitHub | SourceKind::Git)
                && (origin.pinned || origin.reference.as_ref().is_some_and(is_special))
        };
        (self.reference == other.reference || !(may_be_a_fork(self) || may_be_a_fork(other)))
            && publisher(self).is_some_and(|ours| Some(ours) == publisher(other))
    }

    /// The source of the newest version. For a pinned origin, that is the same version.
    pub fn latest(&self) -> Result<Source> {
        match self.registry {
            _ if self.had_query => Err(Error::new(
                SourceCode::SourceNotRepeatable,
                format!(
                    "it came from {} with a query, which may hold a token and was not kept",
                    self.locator
                ),
                "Install it again from the whole URL.",
            )),
            SourceKind::Local => Ok(Locator::Local(PathBuf::from(&self.locator)).into()),
            SourceKind::Url => self.locator.parse().map(|url| Locator::Url(url).into()),
            _ => Source::remote(&self.locator),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.locator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(text: &str) -> Origin {
        Origin::of(&Source::remote(text).unwrap().locator)
    }

    #[test]
    fn a_source_is_the_same_in_another_version_but_not_from_another_owner() {
        for (one, other, same) in [
            ("acme/tools/a#v1", "Acme/Tools", true),
            ("skills-sh/acme/tools/a", "acme/tools/a", true),
            ("git@github.com:Acme/tools.git", "acme/tools", true),
            ("acme/tools", "acme/tools2", false),
            ("acme/tools", "acme/tools#pull/9/head", false),
            ("acme/tools", "acme/tools#0123abc", false),
            ("@mara/tides#1", "@mara/tides", true),
            ("@mara/tides", "@mole/tides", false),
            ("@mara/tides", "skillhub/@mara/tides", false),
            (
                "https://a.example/get?id=1",
                "https://a.example/get?id=2",
                false,
            ),
        ] {
            assert_eq!(
                origin(one).same_source(&origin(other)),
                same,
                "{one} {other}"
            );
        }
    }

    #[test]
    fn a_query_is_never_kept() {
        let origin = origin("https://a.example/x.zip?token=hunter2");
        assert!(!serde_json::to_string(&origin).unwrap().contains("hunter2"));
        assert_eq!(origin.latest().unwrap_err().code(), "source_not_repeatable");
    }

    #[test]
    fn only_a_publishers_main_line_is_verified() {
        for (text, unverified, pinned) in [
            ("anthropics/skills", false, false),
            ("official/sea/tides", false, false),
            ("anthropics/skills/x#main", false, false),
            ("anthropics/skills#pull/1/head", true, false),
            ("anthropics/skills#0123abc", true, true),
            ("github:official/x", true, false),
            ("@mara/tides#1.0.0", true, true),
        ] {
            assert_eq!(
                (origin(text).unverified, origin(text).pinned),
                (unverified, pinned),
                "{text}"
            );
        }
    }
}
