//! The URL of a Git repository.

use std::fmt;

use skillhost_model::percent::percent_decode;
use skillhost_shared::{HttpsUrl, Result};
use url::Url;

use crate::source::locator::{Locator, build_url};
use crate::source::parse::{self, invalid};
use crate::source::repo_folder::RepoFolder;

pub type GitFolder = RepoFolder<GitRemote>;

/// A repository's URL, which holds no password and nothing that `git` or `ssh` could read as an option.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GitRemote {
    /// As `git` is given it.
    pub url: String,
    /// `https`, `ssh`, `http` or `git`.
    pub scheme: String,
    /// In lower case.
    pub host: String,
    pub port: Option<u16>,
    /// Without slashes at its ends, and without `.git`.
    pub path: String,
}

fn is_web(scheme: &str) -> bool {
    matches!(scheme, "https" | "http")
}

fn has_git_ending(url: &str) -> bool {
    (url.ends_with(".git") || url.contains("/_git/")) && !url.contains('?')
}

/// `REMOTE[//path][#ref]`, if `text` has the form of a Git remote.
pub fn parse(text: &str) -> Option<Result<GitFolder>> {
    let (text, reference) = text
        .split_once('#')
        .map_or((text, None), |(text, reference)| (text, Some(reference)));
    let forced = text.strip_prefix("git+");
    let text = forced.unwrap_or(text);
    let start = text.find("://").map_or(0, |at| at + 3);
    let (url, path) = text[start..].find("//").map_or((text, ""), |at| {
        (&text[..start + at], &text[start + at + 2..])
    });
    let url = url.trim_end_matches('/');
    let as_url = match url.split_once("://") {
        Some((scheme, _)) if is_web(scheme) => {
            (forced.is_some() || has_git_ending(url)).then(|| url.to_owned())?
        }
        Some(("ssh" | "git", _)) => url.to_owned(),
        Some(_) => return None,
        None => {
            let (server, path) = url.split_once(':')?;
            let is_scp = !server.contains('/')
                && !path.contains(['@', ':'])
                && (server.contains('@') || has_git_ending(path));
            is_scp.then(|| format!("ssh://{server}/{path}"))?
        }
    };
    Some(
        GitRemote::new(url, &as_url)
            .and_then(|remote| GitFolder::new(remote, reference, &percent_decode(path))),
    )
}

impl GitRemote {
    /// The repository at `path` on a Git host's own site.
    pub fn on_site(host: &str, path: &str) -> Result<Self> {
        let url = format!("https://{host}/{}.git", path.trim_end_matches(".git"));
        Self::new(&url, &url)
    }

    /// `as_url` is `url` with a scheme. Neither is quoted, since they may hold a password.
    fn new(url: &str, as_url: &str) -> Result<Self> {
        let refused = |why: &str| {
            invalid(format_args!("the Git URL {why}")).with_hint(
                "Give it as `git clone` takes it, such as git@host:owner/repo.git, and keep a login in git's credential helper.",
            )
        };
        let parsed = Url::parse(as_url).map_err(|_| refused("is not valid"))?;
        if parsed.password().is_some()
            || (parsed.scheme() != "ssh" && !parsed.username().is_empty())
        {
            return Err(refused("has a user name or password"));
        }
        let is_plain = |text: &str, more: &str| {
            !text.starts_with('-')
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c) || more.contains(c))
        };
        let host = parsed.host_str().unwrap_or_default().to_lowercase();
        let path = parsed.path().trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        // The URL's parser resolves dots and escapes, which `git` does not, so the two must be given none to differ on.
        let is_literal = is_plain(url, "@:/[]~+%")
            && !url.replace("%20", "").contains('%')
            && url
                .split(['/', ':'])
                .all(|name| !matches!(name, "." | ".."));
        let has_parts = url::Host::parse(&host).is_ok()
            && !path.is_empty()
            && url.matches('@').count() == usize::from(!parsed.username().is_empty());
        if !(is_literal
            && has_parts
            && is_plain(parsed.username(), "")
            && is_plain(&host, "[:]")
            && is_plain(path, "/~+%"))
        {
            return Err(refused(
                "lacks a host or a path, or has a character that it may not have",
            ));
        }
        Ok(Self {
            url: url.to_owned(),
            scheme: parsed.scheme().to_owned(),
            host,
            port: parsed.port(),
            path: path.to_owned(),
        })
    }

    /// The last name of the path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Where the repository's page would be.
    pub fn page(&self) -> Result<HttpsUrl> {
        build_url(
            &format!("https://{}", self.host),
            &[&percent_decode(&self.path)],
            &[],
        )
    }
}

/// The text parses back to the same remote.
impl fmt::Display for GitRemote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_prefix = match is_web(&self.scheme) {
            true => !has_git_ending(&self.url),
            // An SSH host that is called `github` or `file` would be read as another kind of source.
            false => !matches!(parse::remote(&self.url), Ok(Locator::Git(_))),
        };
        write!(f, "{}{}", if needs_prefix { "git+" } else { "" }, self.url)
    }
}
