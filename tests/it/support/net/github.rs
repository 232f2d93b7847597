//! GitHub: its API, raw files and archives, as far as skillhost uses them.

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex};

use serde_json::json;
use skillhost_shared::Digest;

use super::{Request, Response, TestNet};
use crate::support::packages::Tree;

/// A file, or a link whose content is its target.
pub struct Blob {
    pub path: String,
    pub content: Vec<u8>,
    pub mode: u32,
}

/// What `tree` holds besides folders.
pub fn blobs(tree: &Tree) -> Vec<Blob> {
    let mut zip = zip::ZipArchive::new(Cursor::new(tree.stored_zip())).unwrap();
    let mut blob = |place| {
        let mut entry = zip.by_index(place).ok()?;
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        Some(Blob {
            path: String::from_utf8(entry.name_raw().to_vec()).unwrap(),
            content,
            mode: entry.unix_mode().unwrap(),
        })
    };
    (0..)
        .map_while(&mut blob)
        .filter(|blob| !blob.path.ends_with('/'))
        .collect()
}

#[derive(Default)]
struct State {
    /// By repository in lower case, and by ref or commit.
    commits: HashMap<(String, String), Arc<Commit>>,
    api_left: Option<u32>,
    listing_limit: Option<usize>,
}

struct Commit {
    sha: String,
    tree: Tree,
    blobs: Vec<Blob>,
}

#[derive(Clone, Default)]
pub struct GitHub(Arc<Mutex<State>>);

impl GitHub {
    pub fn on(net: &TestNet) -> Self {
        let github = Self::default();
        for host in [
            "github.com",
            "api.github.com",
            "codeload.github.com",
            "raw.githubusercontent.com",
        ] {
            let github = github.clone();
            net.handle(host, move |request| {
                github.answer(request).unwrap_or_else(Response::not_found)
            });
        }
        github
    }

    /// Commits `tree` to `reference` of `repo` and gives the commit. `main` is the default branch.
    pub fn push(&self, repo: &str, reference: &str, tree: &Tree) -> String {
        let commits = &mut self.0.lock().unwrap().commits;
        let sha = format!(
            "{:.40}",
            Digest::of(format!("{repo} {reference} {}", commits.len()))
        );
        let commit = Arc::new(Commit {
            sha: sha.clone(),
            tree: tree.clone(),
            blobs: blobs(tree),
        });
        for name in [
            reference,
            &sha,
            if reference == "main" {
                "HEAD"
            } else {
                reference
            },
        ] {
            commits.insert((repo.to_lowercase(), name.to_owned()), commit.clone());
        }
        sha
    }

    /// Answers only this many more API requests.
    pub fn limit_api(&self, requests: u32) {
        self.0.lock().unwrap().api_left = Some(requests);
    }

    /// Cuts every listing to this many entries.
    pub fn limit_listings(&self, entries: usize) {
        self.0.lock().unwrap().listing_limit = Some(entries);
    }

    fn answer(&self, request: &Request) -> Option<Response> {
        let mut state = self.0.lock().unwrap();
        let path = request
            .path
            .strip_prefix("/repos")
            .filter(|_| request.host == "api.github.com")
            .unwrap_or(&request.path);
        let [_, owner, name, rest] = path.splitn(4, '/').collect::<Vec<_>>()[..] else {
            return None;
        };
        let repo = format!("{owner}/{name}").to_lowercase();
        if let Some(left) = state
            .api_left
            .as_mut()
            .filter(|_| request.host == "api.github.com")
        {
            let Some(fewer) = left.checked_sub(1) else {
                let reset = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 1800;
                let refusal = Response::status(
                    403,
                    json!({ "message": "API rate limit exceeded" }).to_string(),
                );
                return Some(
                    refusal
                        .header("x-ratelimit-remaining", 0)
                        .header("x-ratelimit-reset", reset),
                );
            };
            *left = fewer;
        }
        state.commits.keys().find(|(known, _)| *known == repo)?;
        let commit = |reference: &str| {
            let short = reference
                .trim_start_matches("refs/heads/")
                .trim_start_matches("refs/tags/");
            state.commits.get(&(repo.clone(), short.to_owned()))
        };
        Some(match (request.host.as_str(), rest.split_once('/')?) {
            ("api.github.com", ("commits", reference)) => match commit(reference) {
                Some(commit) => Response::json(&json!({ "sha": commit.sha, "files": [] })),
                None => Response::status(422, json!({ "message": "No commit found" }).to_string()),
            },
            ("api.github.com", ("git", tree)) => {
                let tree = tree.strip_prefix("trees/")?;
                let (reference, folder) = tree
                    .split_once(':')
                    .map_or((tree, String::new()), |(at, path)| (at, format!("{path}/")));
                commit(reference)?.listing(&folder, state.listing_limit.unwrap_or(usize::MAX))?
            }
            ("raw.githubusercontent.com", _) => {
                let (commit, path) = rest
                    .match_indices('/')
                    .find_map(|(at, _)| Some((commit(&rest[..at])?, &rest[at + 1..])))?;
                Response::ok(&commit.blobs.iter().find(|blob| blob.path == path)?.content)
            }
            ("github.com", ("archive", file)) => Response::redirect(&format!(
                "https://codeload.github.com/{owner}/{name}/zip/{}",
                file.strip_suffix(".zip")?
            )),
            ("codeload.github.com", ("zip", reference)) => {
                let commit = commit(reference)?;
                let wrapper = format!("{name}-{}", reference.replace('/', "-"));
                Response::ok(commit.tree.github_zip(&wrapper, &commit.sha)).chunked()
            }
            _ => return None,
        })
    }
}

impl Commit {
    fn listing(&self, folder: &str, limit: usize) -> Option<Response> {
        let entry = |blob: &Blob| {
            let mode = match blob.mode {
                0o120000.. => "120000",
                mode if mode & 0o100 != 0 => "100755",
                _ => "100644",
            };
            Some(
                json!({ "path": blob.path.strip_prefix(folder)?, "mode": mode, "type": "blob", "size": blob.content.len() }),
            )
        };
        let entries: Vec<_> = self.blobs.iter().filter_map(entry).collect();
        let listing = json!({ "tree": entries[..entries.len().min(limit)], "truncated": entries.len() > limit });
        (!entries.is_empty()).then(|| Response::json(&listing))
    }
}
