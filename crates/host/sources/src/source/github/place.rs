//! Ways to point into a repository.

use std::str::FromStr;

use skillhost_shared::protocol::catalog::CatalogRow;
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::{EntryPath, Error, HttpsUrl, Result, SkillName, SkillRoot};

use crate::source::locator::{Label, build_url};
use crate::source::parse::{invalid, is_prefix};

pub const HERMES: &str = "NousResearch/hermes-agent";
pub const BROWSE_SH: &str = "browserbase/browse.sh";
/// Each reading of a page's URL can cost a request, and branch names seldom have more parts.
const MAX_REF_PARTS: usize = 5;

/// `owner/name`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Repo(String);

impl FromStr for Repo {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_name = |name: &str, more: &str| {
            (1..=100).contains(&name.len())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        let repo = text.trim_end_matches(".git");
        match repo.split_once('/') {
            Some((owner, name))
                if is_name(owner, "-_") && is_name(name, "-_.") && !matches!(name, "." | "..") =>
            {
                Ok(Self(repo.to_owned()))
            }
            _ => Err(invalid(format_args!(
                "`{}` is not a GitHub repository",
                text.split('?').next().unwrap_or(text)
            ))),
        }
    }
}

skillhost_shared::checked_string!(Repo);

impl Repo {
    /// The repository that `text` starts with, and what follows its slash.
    pub fn split(text: &str) -> Result<(Self, &str)> {
        let end = text
            .match_indices('/')
            .nth(1)
            .map_or(text.len(), |(at, _)| at);
        Ok((
            text[..end].parse()?,
            text.get(end + 1..).unwrap_or_default(),
        ))
    }

    /// The repository of which `url` is a source archive.
    pub fn of_archive_url(url: &HttpsUrl) -> Option<Self> {
        let (repo, rest) = Self::split(url.expose().path().strip_prefix('/')?).ok()?;
        let is_archive = match url.expose().host_str()? {
            "github.com" => rest.starts_with("archive/"),
            host => host == "codeload.github.com",
        };
        is_archive.then_some(repo)
    }

    pub fn owner(&self) -> &str {
        self.0.split_once('/').map_or("", |(owner, _)| owner)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }

    /// Whether the repository is known to be too large to download for one folder, so that it is
    /// not even tried.
    pub fn is_huge(&self) -> bool {
        self.0.eq_ignore_ascii_case(HERMES)
    }
}

/// A folder, or a `SKILL.md` that stands for its folder, at a ref or else on the default branch.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GithubFolder {
    pub repo: Repo,
    pub reference: Option<Label>,
    pub path: SkillRoot,
}

impl GithubFolder {
    pub fn new(repo: Repo, reference: Option<&str>, path: &str) -> Result<Self> {
        if let Some(reference) =
            reference.filter(|text| text.contains([' ', ':', '?', '*', '[', '~', '^']))
        {
            return Err(invalid(format_args!(
                "`{reference}` cannot be a branch, tag or commit"
            )));
        }
        let reference = reference
            .filter(|text| *text != "HEAD")
            .map(str::parse)
            .transpose()?;
        let path: SkillRoot = path.parse().map_err(invalid)?;
        if path.as_str().ends_with(' ') {
            return Err(invalid(format_args!("the path `{path}` ends in a space")));
        }
        Ok(Self {
            repo,
            reference,
            path,
        })
    }

    pub fn whole(repo: Repo) -> Self {
        Self {
            repo,
            reference: None,
            path: SkillRoot::TOP,
        }
    }

    /// What to ask GitHub for: `revision`, else its own ref, else the default branch.
    pub fn at<'a>(&'a self, revision: Option<&'a Label>) -> &'a str {
        revision
            .or(self.reference.as_ref())
            .map_or("HEAD", Label::as_str)
    }

    /// The folder's path, unless that is the whole repository.
    pub fn root(&self) -> Option<SkillRoot> {
        self.path.path().cloned().map(SkillRoot::from)
    }

    /// The folder whose files are needed, unless that is the whole repository.
    pub fn directory(&self) -> Option<EntryPath> {
        let path = self.path.path()?;
        if is_manifest(path.file_name()) {
            path.parent().path().cloned()
        } else {
            Some(path.clone())
        }
    }

    pub fn page(&self) -> Result<HttpsUrl> {
        match (self.path.path(), &self.reference) {
            (None, None) => build_url("https://github.com", &[self.repo.as_str()], &[]),
            _ => build_url(
                "https://github.com",
                &[
                    self.repo.as_str(),
                    "tree",
                    self.at(None),
                    self.path.as_str(),
                ],
                &[],
            ),
        }
    }

    /// The catalog's rule. Any other ref may lead to a fork or a pull request.
    pub fn is_unverified(&self) -> bool {
        is_prefix(self.repo.owner())
            || !matches!(self.at(None), "HEAD" | "main" | "master")
            || CatalogRow {
                id: format!("{}/any", self.repo),
                ..CatalogRow::default()
            }
            .is_unverified()
    }
}

/// A tree, blob or raw URL. A ref may have slashes, so only GitHub can tell where it ends and the path begins.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GithubUrl {
    pub repo: Repo,
    pub rest: EntryPath,
}

impl GithubUrl {
    /// The refs and folders that the URL may mean, the shortest ref first.
    pub fn readings(&self) -> Vec<GithubFolder> {
        let names: Vec<_> = self.rest.names().collect();
        let is_whole_ref =
            names[0] == "HEAD" || names[0].parse().is_ok_and(|first: Label| first.is_commit());
        let longest = if is_whole_ref {
            1
        } else {
            names.len() - usize::from(is_manifest(self.rest.file_name()))
        };
        let reading = |end| {
            GithubFolder::new(
                self.repo.clone(),
                Some(&names[..end].join("/")),
                &names[end..].join("/"),
            )
            .ok()
        };
        (1..=longest.min(MAX_REF_PARTS))
            .filter_map(reading)
            .collect()
    }
}

/// A skill that is somewhere in a repository. `name` is its own name or the end of its folder's path.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Named {
    pub repo: Repo,
    pub name: Label,
}

impl Named {
    pub fn is_folder_of(name: &str, root: &SkillRoot) -> bool {
        let mut folders = root.as_str().rsplit('/').map(SkillName::normalise);
        name.rsplit('/')
            .map(SkillName::normalise)
            .all(|part| part.is_some() && Some(part) == folders.next())
    }

    /// Repositories keep copies of a skill for each agent, in hidden or deeper folders. This is the original.
    pub fn best<'a>(roots: impl Iterator<Item = &'a SkillRoot>) -> Option<&'a SkillRoot> {
        roots.min_by_key(|root| {
            (
                root.path()
                    .map(|path| (path.is_hidden(), path.names().count())),
                *root,
            )
        })
    }
}
