//! A source as a policy names it: the same however it was typed.

use std::fmt;

use skillhost_model::percent::percent_decode;
use skillhost_model::settings::{GITHUB, LOCAL_SOURCE};
use skillhost_shared::{HttpsUrl, SkillRoot};

use super::github::{GithubUrl, Named};
use super::locator::{HostedSkill, Locator};
use super::{Origin, Source, SourceKind};

/// Where a package is published.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// `local`, or a host and a path, such as `github.com/acme/tools`.
    pub place: String,
    /// Whether it is a pull request or an attachment, which anyone can put under a repository's name.
    pub is_from_anyone: bool,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.place)
    }
}

impl Address {
    /// The address of every file and folder on this machine.
    pub fn local() -> Self {
        Self::at(LOCAL_SOURCE.to_owned())
    }

    /// The address of what is served at `url`.
    pub fn of_url(url: &HttpsUrl) -> Self {
        let host = match url.expose().host_str().unwrap_or_default() {
            "www.github.com" | "codeload.github.com" | "raw.githubusercontent.com" => GITHUB,
            host => host,
        };
        let path = percent_decode(url.expose().path());
        let is_attachment = host == GITHUB && path.split('/').nth(3) == Some("files");
        Self {
            is_from_anyone: is_attachment || names_a_proposal(&path),
            place: format!("{host}{path}"),
        }
    }

    fn at(place: String) -> Self {
        Self {
            place,
            is_from_anyone: false,
        }
    }

    fn of_repository(host: &str, repository: &str, reference: &str) -> Self {
        Self {
            place: format!("{host}/{repository}"),
            is_from_anyone: names_a_proposal(reference),
        }
    }

    fn of(locator: &Locator) -> Self {
        let hosted = |host: &str, skill: &HostedSkill| match &skill.owner {
            Some(owner) => Self::at(format!("{host}/{owner}/{}", skill.slug)),
            // A slug alone must not pass for an owner of that name.
            None => Self::at(host.to_owned()),
        };
        match locator {
            Locator::Local(_) => Self::local(),
            Locator::Url(url) | Locator::WellKnown { url, .. } => Self::of_url(url),
            Locator::GitHub(folder) | Locator::GitHubSkill(folder, _) => {
                Self::of_repository(GITHUB, folder.repo.as_str(), folder.at(None))
            }
            Locator::Git(folder) => {
                Self::of_repository(&folder.repo.host, &folder.repo.path, folder.at(None))
            }
            Locator::GitPage(page) => Self::of_repository(&page.repo.host, &page.repo.path, ""),
            Locator::GitHubPage(GithubUrl { repo, .. })
            | Locator::SkillsSh(Named { repo, .. })
            | Locator::BrowseSh(Named { repo, .. }) => {
                Self::of_repository(GITHUB, repo.as_str(), "")
            }
            Locator::ClawHub(skill) => hosted("clawhub.ai", skill),
            Locator::SkillHub(skill) => hosted("skillhub.cn", skill),
        }
    }
}

/// Whether `path` has the ref of a pull request or a merge request in it.
fn names_a_proposal(path: &str) -> bool {
    let names: Vec<_> = path.split('/').collect();
    names
        .windows(2)
        .any(|pair| matches!(pair[0], "pull" | "merge-requests") && pair[1].parse::<u64>().is_ok())
}

impl Source {
    /// Where the source is, as far as is known before it is fetched.
    pub fn address(&self) -> Address {
        Address::of(&self.locator)
    }
}

impl Origin {
    /// Each address that had a say in the skill at `root` of this package. None if the record cannot be read.
    pub fn addresses(&self, root: &SkillRoot) -> Vec<Address> {
        let without_query = Self {
            had_query: false,
            ..self.clone()
        };
        let Ok(mut address) = without_query.latest().map(|source| source.address()) else {
            return Vec::new();
        };
        let mut final_url = None;
        match self.registry {
            SourceKind::GitHub | SourceKind::Git | SourceKind::SkillsSh => {
                address
                    .place
                    .extend(root.path().map(|path| format!("/{path}")));
            }
            // A site may redirect wherever a query says. GitHub redirects only to its own storage.
            SourceKind::Url if !address.place.starts_with("github.com/") => {
                final_url = self.final_url.as_ref()
            }
            // With a hash, the final URL is of a file that the index lists. Otherwise it is the index's own.
            SourceKind::WellKnown if self.sha256.is_none() => final_url = self.final_url.as_ref(),
            _ => {}
        }
        let final_url = final_url.and_then(|url| url.parse().ok());
        let mut redirected = final_url.as_ref().map(Address::of_url);
        redirected.take_if(|redirected| *redirected == address);
        [address].into_iter().chain(redirected).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_source_has_its_address() {
        for (text, place, is_from_anyone) in [
            ("acme/tools/skills/pdf#v1", "github.com/acme/tools", false),
            (
                "https://github.com/acme/tools/tree/main/a",
                "github.com/acme/tools",
                false,
            ),
            ("skills-sh/acme/tools/pdf", "github.com/acme/tools", false),
            ("acme/tools#refs/pull/9/head", "github.com/acme/tools", true),
            ("acme/tools@pdf", "github.com/acme/tools", false),
            (
                "git@A.example:acme/tools.git//pdf",
                "a.example/acme/tools",
                false,
            ),
            (
                "https://a.example/g/sub/tools.git#merge-requests/9/head",
                "a.example/g/sub/tools",
                true,
            ),
            ("@mara/tides", "clawhub.ai/mara/tides", false),
            ("clawhub/mara", "clawhub.ai", false),
            (
                "https://a.example/b/%2e%2e/c.zip?d",
                "a.example/c.zip",
                false,
            ),
        ] {
            let address = Source::remote(text).unwrap().address();
            assert_eq!(
                (&*address.place, address.is_from_anyone),
                (place, is_from_anyone),
                "{text}"
            );
        }
        for url in [
            "https://codeload.github.com/acme/tools/zip/refs/pull/9/head",
            "https://github.com/acme/tools/files/1/a.zip",
        ] {
            let address = Address::of_url(&url.parse().unwrap());
            assert!(address.is_from_anyone && address.place.starts_with("github.com/acme/tools/"));
        }
    }
}
