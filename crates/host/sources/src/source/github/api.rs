//! GitHub's REST API, which allows 60 requests an hour without a token. A listing takes two, side by side.

use serde::Deserialize;
use serde_json::Value;
use skillhost_shared::protocol::fetch::HttpVersions;
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::{EntryPath, HttpsUrl, Result, SkillRoot};

use super::{RAW, Repo};
use crate::net::FetchRules;
use crate::source::Fetcher;
use crate::source::access::ForgeApi;
use crate::source::fetcher::{json_rules, parse_json};
use crate::source::listed::too_large;
use crate::source::locator::{Label, build_url};

#[derive(Deserialize)]
struct CommitResponse {
    sha: Label,
    #[serde(default)]
    commit: Value,
}

#[derive(Deserialize)]
struct TreeResponse {
    sha: Option<String>,
    tree: Vec<TreeEntry>,
    #[serde(default)]
    truncated: bool,
}

#[derive(Deserialize)]
struct RepositoryResponse {
    private: bool,
}

#[derive(Clone, Deserialize)]
pub struct TreeEntry {
    pub path: String,
    /// `blob`, `tree`, or `commit` for a submodule.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub mode: String,
    pub size: Option<u64>,
    pub sha: Option<Label>,
}

/// A repository's entries at one commit.
pub struct CommitTree {
    pub commit: Option<String>,
    /// The commit if known, else the ref.
    pub at: String,
    pub entries: Vec<TreeEntry>,
    /// The size of all the repository's files, unless the entries are only some of them.
    pub total_bytes: Option<u64>,
    /// Whether the files need the token.
    pub is_private: bool,
}

impl TreeEntry {
    pub fn is_file(&self) -> bool {
        self.kind == "blob" && !self.is_link()
    }

    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    pub fn is_submodule(&self) -> bool {
        self.kind == "commit"
    }

    /// What entries with the same bytes have in common. The size is part of it, so that each is as large as it is listed.
    pub fn content_id(&self) -> (&str, Option<u64>) {
        (
            self.sha.as_ref().map_or(&self.path, Label::as_str),
            self.size,
        )
    }

    /// The skill's folder, if the entry is a `SKILL.md`.
    pub fn skill_root(&self) -> Option<SkillRoot> {
        let name = self
            .path
            .rsplit('/')
            .next()
            .filter(|_| self.kind == "blob")?;
        is_manifest(name).then(|| Some(EntryPath::new(&self.path).ok()?.parent()))?
    }
}

impl CommitTree {
    /// Each folder that has a `SKILL.md`.
    pub fn skill_roots(&self) -> Vec<SkillRoot> {
        self.entries
            .iter()
            .filter_map(TreeEntry::skill_root)
            .collect()
    }

    /// Lists all that is below `folder`, if GitHub cut the listing short.
    pub fn complete(
        &mut self,
        fetcher: &Fetcher<'_>,
        api: &ForgeApi<'_>,
        repo: &Repo,
        folder: &SkillRoot,
    ) -> Result<()> {
        if self.total_bytes.is_some() {
            return Ok(());
        }
        let cut = || too_large(format_args!("`{folder}` has more files than GitHub lists"));
        let folder = folder.path().ok_or_else(cut)?;
        let url = tree_url(api, repo, &format!("{}:{folder}", self.at))?;
        let (bodies, answer) = fetcher.read_all(std::slice::from_ref(&url), rules(fetcher, api))?;
        if api.existing(answer)?.is_none() {
            return Ok(());
        }
        let inner: TreeResponse = parse_json(&url, &bodies[0])?;
        if inner.truncated {
            return Err(cut());
        }
        let prefix = format!("{folder}/");
        self.entries
            .retain(|entry| !entry.path.starts_with(&prefix));
        self.entries
            .extend(inner.tree.into_iter().map(|entry| TreeEntry {
                path: format!("{prefix}{}", entry.path),
                ..entry
            }));
        Ok(())
    }
}

/// The URL of `path` in the API's part for `repo`.
pub fn url(
    api: &ForgeApi<'_>,
    repo: &Repo,
    path: &[&str],
    query: &[(&str, Option<&str>)],
) -> Result<HttpsUrl> {
    build_url(
        &api.base(),
        &[&["repos", repo.as_str()], path].concat(),
        query,
    )
}

fn tree_url(api: &ForgeApi<'_>, repo: &Repo, name: &str) -> Result<HttpsUrl> {
    url(api, repo, &["git/trees", name], &[("recursive", Some("1"))])
}

fn rules(fetcher: &Fetcher<'_>, api: &ForgeApi<'_>) -> FetchRules {
    api.rules(FetchRules {
        gzip: true,
        http: HttpVersions::Http1Or2,
        ..json_rules(fetcher.limits)
    })
}

/// The entries of `repo` at `reference`, if there is such a ref.
pub fn list(
    fetcher: &Fetcher<'_>,
    api: &ForgeApi<'_>,
    repo: &Repo,
    reference: &str,
) -> Result<Option<CommitTree>> {
    let mut commit = reference.parse().ok().filter(Label::is_commit);
    let is_github = api.forge.is_github();
    let tree_url = tree_url(api, repo, reference)?;
    // Files fetched by a commit cannot be from two states of a branch. One changed file keeps the answer short.
    let commit_url = commit
        .is_none()
        .then(|| {
            url(
                api,
                repo,
                &["commits", reference],
                &[("per_page", Some("1"))],
            )
        })
        .transpose()?;
    let repo_url = (is_github && api.token.is_some())
        .then(|| url(api, repo, &[], &[]))
        .transpose()?;
    let urls: Vec<_> = [&tree_url]
        .into_iter()
        .chain(&commit_url)
        .chain(&repo_url)
        .cloned()
        .collect();
    // The files' connection opens while the listing arrives, which saves two of an install's six round trips.
    let warm_up = is_github.then(|| RAW.parse()).transpose()?;
    let (bodies, answer) = fetcher.read_all(
        &urls,
        FetchRules {
            warm_up,
            ..rules(fetcher, api)
        },
    )?;
    api.existing(answer)?;

    let mut bodies = bodies.iter();
    let Some(body) = bodies.next() else {
        return Ok(None);
    };
    let tree: TreeResponse = parse_json(&tree_url, body)?;
    if let Some(url) = &commit_url
        && let Some(body) = bodies.next()
    {
        let found: CommitResponse = parse_json(url, body)?;
        // The listing names the commit or its tree. If it names neither, the branch moved between the two answers.
        let is_other =
            |sha: &String| *sha != found.sha.as_str() && found.commit["tree"]["sha"] != **sha;
        if found.sha.is_commit() && tree.sha.as_ref().is_some_and(is_other) {
            return list(fetcher, api, repo, found.sha.as_str());
        }
        commit = Some(found.sha).filter(Label::is_commit);
    }
    let about: Option<RepositoryResponse> = repo_url
        .zip(bodies.next())
        .map(|(url, body)| parse_json(&url, body))
        .transpose()?;
    let commit = commit.map(|commit| commit.to_string());
    let total_bytes = tree
        .tree
        .iter()
        .filter_map(|entry| entry.size)
        .fold(0, u64::saturating_add);
    Ok(Some(CommitTree {
        at: commit.as_deref().unwrap_or(reference).to_owned(),
        commit,
        entries: tree.tree,
        total_bytes: (!tree.truncated).then_some(total_bytes),
        is_private: !is_github || about.is_some_and(|about| about.private),
    }))
}
