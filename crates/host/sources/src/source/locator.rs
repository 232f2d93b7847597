//! Each kind of source, and the text that names it.

use std::{fmt, path::PathBuf, str::FromStr};

use skillhost_model::settings::GITHUB;
use skillhost_shared::text::is_invisible;
use skillhost_shared::{Error, HttpsUrl, Result};
use url::Url;

use super::SourceKind;
use super::git::{GitFolder, GitRemote};
use super::github::{GithubFolder, GithubUrl, Named};
use super::parse::{invalid, is_prefix};
use super::repo_folder::{RepoFolder, RepoPage};

const MAX_LABEL_BYTES: usize = 255;

/// A name, version or ref. It has no empty or dot part between slashes, so it cannot lead a URL elsewhere.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Label(String);

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_part = |part: &str| !matches!(part, "" | "." | "..") && part.trim() == part;
        let is_odd = |c: char| c.is_control() || is_invisible(c) || c == '\\';
        if text.len() <= MAX_LABEL_BYTES && text.split('/').all(is_part) && !text.contains(is_odd) {
            Ok(Self(text.to_owned()))
        } else {
            Err(invalid(format_args!(
                "`{text}` cannot be a name, ref or version"
            )))
        }
    }
}

skillhost_shared::checked_string!(Label);

impl Label {
    /// Whether the label is a whole commit hash.
    pub fn is_commit(&self) -> bool {
        matches!(self.0.len(), 40 | 64) && self.looks_like_commit()
    }

    /// Whether the label is a commit hash or the start of one.
    pub fn looks_like_commit(&self) -> bool {
        self.0.len() >= 7 && self.0.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

/// A skill in a registry that keeps the files itself.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HostedSkill {
    pub owner: Option<Label>,
    pub slug: Label,
    pub version: Option<Label>,
}

impl HostedSkill {
    pub fn new(owner: Option<&str>, slug: &str, version: Option<&str>) -> Result<Self> {
        let word = |text: &str| match text
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.+".contains(c))
        {
            true => text.parse(),
            false => Err(invalid(format_args!(
                "`{text}` cannot be a registry's owner, slug or version"
            ))),
        };
        Ok(Self {
            owner: owner
                .map(|owner| word(owner.trim_start_matches('@')))
                .transpose()?,
            slug: word(slug)?,
            version: version
                .filter(|version| *version != "latest")
                .map(word)
                .transpose()?,
        })
    }
}

impl fmt::Display for HostedSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.owner
            .iter()
            .try_for_each(|owner| write!(f, "@{owner}/"))?;
        write!(f, "{}", self.slug)?;
        self.version
            .iter()
            .try_for_each(|version| write!(f, "#{version}"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Locator {
    Local(PathBuf),
    /// A package, or a site that may have a well-known index.
    Url(HttpsUrl),
    GitHub(GithubFolder),
    GitHubPage(GithubUrl),
    /// One skill of a repository, written `owner/repo@name`.
    GitHubSkill(GithubFolder, Label),
    Git(GitFolder),
    GitPage(RepoPage<GitRemote>),
    SkillsSh(Named),
    BrowseSh(Named),
    ClawHub(HostedSkill),
    SkillHub(HostedSkill),
    /// An index, or a site that must have one.
    WellKnown {
        url: HttpsUrl,
        skill: Option<Label>,
    },
}

/// `base` with `path` after it and the parameters that have a value. Slashes in `path` separate; all else is escaped.
pub fn build_url(base: &str, path: &[&str], query: &[(&str, Option<&str>)]) -> Result<HttpsUrl> {
    let mut url = Url::parse(base).map_err(Error::internal)?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments
            .pop_if_empty()
            .extend(path.iter().flat_map(|part| part.split('/')));
    }
    for (key, value) in query
        .iter()
        .filter_map(|(key, value)| Some((key, (*value)?)))
    {
        url.query_pairs_mut().append_pair(key, value);
    }
    url.try_into()
}

impl Locator {
    pub fn registry(&self) -> SourceKind {
        match self {
            Self::Local(_) => SourceKind::Local,
            Self::Url(_) => SourceKind::Url,
            Self::GitHub(_) | Self::GitHubPage(_) | Self::GitHubSkill(..) | Self::BrowseSh(_) => {
                SourceKind::GitHub
            }
            Self::Git(_) | Self::GitPage(_) => SourceKind::Git,
            Self::SkillsSh(_) => SourceKind::SkillsSh,
            Self::ClawHub(_) => SourceKind::ClawHub,
            Self::SkillHub(_) => SourceKind::SkillHub,
            Self::WellKnown { .. } => SourceKind::WellKnown,
        }
    }

    /// The source's own URL, or that of its web page.
    pub fn url(&self) -> Option<HttpsUrl> {
        let page = |base, path: &[&str]| build_url(base, path, &[]).ok();
        match self {
            Self::Local(_) => None,
            Self::Url(url) | Self::WellKnown { url, .. } => Some(url.clone()),
            Self::GitHub(folder) | Self::GitHubSkill(folder, _) => folder.page().ok(),
            Self::Git(GitFolder { repo, .. }) | Self::GitPage(RepoPage { repo, .. }) => {
                repo.page().ok()
            }
            Self::GitHubPage(GithubUrl { repo, rest }) => page(
                "https://github.com",
                &[repo.as_str(), "tree", rest.as_str()],
            ),
            Self::BrowseSh(Named { repo, .. }) => page("https://github.com", &[repo.as_str()]),
            Self::SkillsSh(Named { repo, name }) => {
                page("https://skills.sh", &[repo.as_str(), name.as_str()])
            }
            Self::ClawHub(HostedSkill { owner, slug, .. }) => {
                let path: Vec<_> = owner
                    .iter()
                    .map(Label::as_str)
                    .chain(["skills", slug.as_str()])
                    .collect();
                page("https://clawhub.ai", &path)
            }
            Self::SkillHub(HostedSkill { owner, slug, .. }) => {
                let path: Vec<_> = owner.iter().chain([slug]).map(Label::as_str).collect();
                page("https://skillhub.cn/skills", &path)
            }
        }
    }

    /// The repository's URL, if the source was given as one.
    pub fn remote(&self) -> Option<&GitRemote> {
        match self {
            Self::Git(GitFolder { repo, .. }) | Self::GitPage(RepoPage { repo, .. }) => Some(repo),
            _ => None,
        }
    }

    /// Who publishes there, whichever version or skill of theirs is meant.
    pub fn publisher(&self) -> String {
        match self {
            Self::GitHub(GithubFolder { repo, .. })
            | Self::GitHubPage(GithubUrl { repo, .. })
            | Self::GitHubSkill(GithubFolder { repo, .. }, _)
            | Self::SkillsSh(Named { repo, .. })
            | Self::BrowseSh(Named { repo, .. }) => {
                format!("github:{}", repo.as_str().to_lowercase())
            }
            Self::Git(GitFolder { repo, .. }) if repo.host == GITHUB && repo.port.is_none() => {
                format!("github:{}", repo.path.to_lowercase())
            }
            Self::Git(GitFolder { repo, .. }) | Self::GitPage(RepoPage { repo, .. }) => {
                repo.to_string()
            }
            Self::ClawHub(listing) => Self::ClawHub(HostedSkill {
                version: None,
                ..listing.clone()
            })
            .to_string(),
            Self::WellKnown { url, .. } => Self::WellKnown {
                url: url.clone(),
                skill: None,
            }
            .to_string(),
            Self::Local(_) | Self::Url(_) | Self::SkillHub(_) => self.to_string(),
        }
    }
}

/// Keeps a `#` in a name, as in `c#`, from being read as the start of a ref.
fn escaped(text: &str) -> String {
    text.replace('%', "%25").replace('#', "%23")
}

/// Writes the folder's path after `separator`, and then its ref.
fn write_place<R>(
    f: &mut fmt::Formatter<'_>,
    separator: &str,
    folder: &RepoFolder<R>,
) -> fmt::Result {
    folder
        .path
        .path()
        .iter()
        .try_for_each(|path| write!(f, "{separator}{}", escaped(path.as_str())))?;
    folder
        .reference
        .iter()
        .try_for_each(|reference| write!(f, "#{reference}"))
}

/// The text parses back to the same locator, unless a URL had a query.
impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => write!(f, "{}", path.display()),
            Self::Url(url) => write!(f, "{url}"),
            Self::GitHub(folder) | Self::GitHubSkill(folder, _) => {
                let prefix = if is_prefix(folder.repo.owner()) {
                    "github:"
                } else {
                    ""
                };
                write!(f, "{prefix}{}", folder.repo)?;
                if let Self::GitHubSkill(_, name) = self {
                    write!(f, "@{}", escaped(name.as_str()))?;
                }
                write_place(f, "/", folder)
            }
            Self::Git(folder) => {
                write!(f, "{}", folder.repo)?;
                write_place(f, "//", folder)
            }
            Self::GitPage(page) => page
                .readings()
                .into_iter()
                .take(1)
                .try_for_each(|folder| Self::Git(folder).fmt(f)),
            Self::GitHubPage(_) => self.url().iter().try_for_each(|url| write!(f, "{url}")),
            Self::SkillsSh(Named { repo, name }) => {
                write!(f, "skills-sh/{repo}/{}", escaped(name.as_str()))
            }
            Self::BrowseSh(Named { name, .. }) => write!(f, "browse-sh/{}", escaped(name.as_str())),
            Self::ClawHub(listing) => write!(f, "clawhub/{listing}"),
            Self::SkillHub(listing) => write!(f, "skillhub/{listing}"),
            Self::WellKnown { url, skill } => {
                write!(f, "well-known:{url}")?;
                skill.iter().try_for_each(|skill| write!(f, "#{skill}"))
            }
        }
    }
}
