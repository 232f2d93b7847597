//! GitHub's REST API, which allows 60 requests an hour without a token. A folder takes two.

use serde::Deserialize;
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::{EntryPath, Result, SkillRoot};

use super::Repo;
use crate::net::HttpAnswer;
use crate::source::Fetcher;
use crate::source::listed::too_large;
use crate::source::locator::{Label, build_url};

const REPOS: &str = "https://api.github.com/repos";

#[derive(Deserialize)]
struct CommitResponse {
    sha: Label,
}

#[derive(Deserialize)]
struct TreeResponse {
    tree: Vec<TreeEntry>,
    #[serde(default)]
    truncated: bool,
}

#[derive(Deserialize)]
pub struct TreeEntry {
    pub path: String,
    /// `blob`, `tree`, or `commit` for a submodule.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub mode: String,
    pub size: Option<u64>,
}

/// A repository's entries at one commit.
pub struct CommitTree {
    pub commit: Option<String>,
    /// The commit if known, else the ref.
    pub at: String,
    pub entries: Vec<TreeEntry>,
    /// The size of all the repository's files, unless the entries are only some of them.
    pub total_bytes: Option<u64>,
}

impl TreeEntry {
    pub fn is_file(&self) -> bool {
        self.kind == "blob" && self.mode != "120000"
    }
}

impl CommitTree {
    /// Each folder that has a `SKILL.md`.
    pub fn skill_roots(&self) -> Vec<SkillRoot> {
        let paths = self
            .entries
            .iter()
            .filter(|entry| entry.is_file())
            .filter_map(|entry| EntryPath::new(&entry.path).ok());
        paths
            .filter(|path| is_manifest(path.file_name()))
            .map(|path| path.parent())
            .collect()
    }
}

/// `None` for what GitHub says does not exist.
fn existing<T>(answer: HttpAnswer<T>) -> Result<Option<T>> {
    match answer.status().map(|status| status.code) {
        Some(404 | 409 | 422) => Ok(None),
        _ => answer.body().map(Some),
    }
}

fn tree(fetcher: &Fetcher<'_>, repo: &Repo, name: &str) -> Result<Option<TreeResponse>> {
    existing(fetcher.json(&build_url(
        REPOS,
        &[repo.as_str(), "git/trees", name],
        &[("recursive", Some("1"))],
    )?)?)
}

/// The entries of `repo` at `reference`, if there is such a ref. They include all below `needed`.
pub fn list(
    fetcher: &Fetcher<'_>,
    repo: &Repo,
    reference: &str,
    needed: Option<&EntryPath>,
) -> Result<Option<CommitTree>> {
    let mut commit = reference.parse().ok().filter(Label::is_commit);
    if commit.is_none() {
        // Files fetched by a commit cannot be from two states of a branch. One changed file keeps the answer short.
        let answer = fetcher.json(&build_url(
            REPOS,
            &[repo.as_str(), "commits", reference],
            &[("per_page", Some("1"))],
        )?)?;
        if answer.status().is_some_and(|status| status.code == 422) {
            return Ok(None);
        }
        commit = existing(answer)?
            .map(|CommitResponse { sha }| sha)
            .filter(Label::is_commit);
    }
    let commit = commit.map(|commit| commit.to_string());
    let at = commit.as_deref().unwrap_or(reference).to_owned();
    let Some(TreeResponse {
        tree: mut entries,
        truncated,
    }) = tree(fetcher, repo, &at)?
    else {
        return Ok(None);
    };
    let total_bytes = entries
        .iter()
        .filter_map(|entry| entry.size)
        .fold(0, u64::saturating_add);
    if let Some(folder) = needed.filter(|_| truncated) {
        entries = match tree(fetcher, repo, &format!("{at}:{folder}"))? {
            Some(TreeResponse {
                truncated: true, ..
            }) => {
                return Err(too_large(format_args!(
                    "`{folder}` has more files than GitHub lists"
                )));
            }
            inner => inner.into_iter().flat_map(|inner| inner.tree).collect(),
        };
        for entry in &mut entries {
            entry.path = format!("{folder}/{}", entry.path);
        }
    }
    Ok(Some(CommitTree {
        commit,
        at,
        entries,
        total_bytes: (!truncated).then_some(total_bytes),
    }))
}
