//! Git repositories by their URL: through the API of a known host, or else through the person's own `git`.

mod command;
pub mod page;
pub mod remote;

pub use remote::{GitFolder, GitRemote};
use skillhost_model::settings::{Forge, ForgeKind, Forges};
use skillhost_shared::{Error, HttpsUrl, Result};

use super::access::{ForgeApi, Visibility};
use super::fetcher::{json_rules, parse_json};
use super::github::{self, Repo, Wanted};
use super::locator::{Label, Locator, build_url};
use super::{Access, Fetched, Fetcher, SourceCode, not_found};
use crate::package::Container;

#[derive(serde::Deserialize)]
struct GiteaRepository {
    default_branch: Label,
}

impl GitRemote {
    /// The host whose API serves this remote. An SSH URL asks for the person's keys, except that a public repository
    /// on GitHub is quicker without them.
    pub fn forge<'a>(&self, forges: &'a Forges) -> Option<&'a Forge> {
        let forge = forges.at(&self.host).filter(|_| self.port.is_none())?;
        let has_usual_path = forge.kind == ForgeKind::GitLab || self.path.parse::<Repo>().is_ok();
        (has_usual_path && (self.scheme == "https" || forge.is_github())).then_some(forge)
    }

    /// The error for a remote that only the person's own `git` can fetch.
    pub fn needs_a_person(&self) -> Error {
        Error::new(
            SourceCode::GitRefused,
            format!("{self} is fetched with the person's own git, which tools do not run"),
            "A person can install it on the command line, or name its host under [sources] in the config file for its https:// URL.",
        )
    }
}

/// The first of `readings`, which are of one repository, whose ref exists.
pub fn fetch(
    fetcher: &mut Fetcher<'_>,
    readings: &[GitFolder],
    revision: Option<&Label>,
) -> Result<Fetched> {
    let remote = &readings[0].repo;
    let Some(forge) = remote.forge(fetcher.forges) else {
        return with_git(fetcher, readings, revision);
    };
    let failure = match with_api(fetcher, forge, readings, revision) {
        Ok(fetched) => return Ok(fetched),
        Err(failure) => failure,
    };
    // The person's git may have a key or a login where skillhost has no token.
    let could_help = match remote.scheme.as_str() {
        "ssh" => {
            failure.is(SourceCode::SourceNotFound)
                || failure.is(SourceCode::TokenRefused)
                || github::may_try_another_way(&failure)
        }
        _ => failure.is(SourceCode::SourceNotFound) && fetcher.token(forge).is_none(),
    };
    if !(could_help && fetcher.access == Access::Person && command::is_installed(fetcher)) {
        return Err(failure);
    }
    with_git(fetcher, readings, revision).map_err(|error| {
        match error.is(SourceCode::GitFailed) && failure.is(SourceCode::SourceNotFound) {
            true => not_found(format_args!("{failure}, and {error}"), failure.hint()),
            false => error,
        }
    })
}

fn with_api(
    fetcher: &mut Fetcher<'_>,
    forge: &Forge,
    readings: &[GitFolder],
    revision: Option<&Label>,
) -> Result<Fetched> {
    let remote = &readings[0].repo;
    if forge.kind == ForgeKind::GitHub {
        let repo: Repo = remote.path.parse()?;
        let on_github: Vec<_> = readings
            .iter()
            .map(|folder| folder.within(repo.clone()))
            .collect();
        let fetched = github::fetch(
            fetcher,
            (forge, Visibility::Unknown),
            &on_github,
            revision,
            Wanted::typed(fetcher.wanted),
        )?;
        // An SSH URL stays as it is, for a teammate who has a key but no token.
        let read = readings
            .iter()
            .find(|folder| folder.root() == fetched.root)
            .filter(|_| !forge.is_github() || remote.scheme == "ssh");
        return Ok(match read {
            Some(folder) => fetched.relabel(&Locator::Git(folder.clone())),
            None => fetched,
        });
    }
    let missing = (remote.path.as_str(), readings[0].at(revision));
    fetcher.with_access(forge, Visibility::Unknown, missing, |fetcher, api| {
        for folder in readings {
            let Some(url) = archive_url(fetcher, api, remote, folder.at(revision))? else {
                break;
            };
            if let Some(download) =
                api.existing(fetcher.download_with(&url, api.rules(fetcher.limits.download()))?)?
            {
                let fetched =
                    Fetched::downloaded(download, remote.name(), &Locator::Git(folder.clone()));
                return Ok(Some(Fetched {
                    root: folder.root(),
                    ..fetched
                }));
            }
        }
        Ok(None)
    })
}

/// Where GitLab or Gitea has the archive, unless the repository is not to be seen.
fn archive_url(
    fetcher: &Fetcher<'_>,
    api: &ForgeApi<'_>,
    remote: &GitRemote,
    reference: &str,
) -> Result<Option<HttpsUrl>> {
    let named = Some(reference).filter(|reference| *reference != "HEAD");
    if api.forge.kind == ForgeKind::GitLab {
        let project = format!(
            "{}/projects/{}",
            api.base(),
            remote.path.replace('/', "%2F")
        );
        return build_url(&project, &["repository/archive.zip"], &[("sha", named)]).map(Some);
    }
    let url = build_url(&api.base(), &["repos", &remote.path], &[])?;
    let reference = match named {
        Some(reference) => reference.to_owned(),
        None => {
            let (bodies, answer) = fetcher.read_all(
                std::slice::from_ref(&url),
                api.rules(json_rules(fetcher.limits)),
            )?;
            if api.existing(answer)?.is_none() {
                return Ok(None);
            }
            parse_json::<GiteaRepository>(&url, &bodies[0])?
                .default_branch
                .to_string()
        }
    };
    build_url(
        &url.to_string(),
        &["archive", &format!("{reference}.zip")],
        &[],
    )
    .map(Some)
}

fn with_git(
    fetcher: &mut Fetcher<'_>,
    readings: &[GitFolder],
    revision: Option<&Label>,
) -> Result<Fetched> {
    let remote = &readings[0].repo;
    if fetcher.access != Access::Person {
        return Err(remote.needs_a_person());
    }
    for folder in readings {
        if let Some(archive) = command::archive(fetcher, remote, folder.at(revision))? {
            let mut fetched = Fetched::new(
                Container::file(archive, remote.name()),
                &Locator::Git(folder.clone()),
            );
            if matches!(remote.scheme.as_str(), "http" | "git") {
                fetched.origin.note = Some("The connection was not encrypted, so anyone on the way could have changed the files.".to_owned());
            }
            return Ok(Fetched {
                root: folder.root(),
                ..fetched
            });
        }
    }
    Err(not_found(
        format_args!(
            "{remote} has no branch, tag or commit `{}`",
            readings[0].at(revision)
        ),
        "Check the ref and its case. A commit needs its whole hash.",
    ))
}
