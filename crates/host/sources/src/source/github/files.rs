//! Folders of a repository, fetched file by file while that is quicker than its archive.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::num::NonZeroU8;

use skillhost_shared::protocol::fetch::HttpVersions;
use skillhost_shared::protocol::unpack::Span;
use skillhost_shared::protocol::unpack::rules::is_left_out;
use skillhost_shared::{HttpsUrl, IoContext, Result, SkillRoot};

use super::api::{self, CommitTree, TreeEntry};
use super::{RAW, Repo, attributes, may_try_another_way};
use crate::net::FetchRules;
use crate::package::{Container, LooseFiles};
use crate::source::Fetcher;
use crate::source::access::ForgeApi;
use crate::source::listed::{ListedFile, checked_path};
use crate::source::locator::build_url;

/// GitHub allows 100.
const REQUESTS_AT_ONCE: NonZeroU8 = NonZeroU8::new(96).unwrap();
/// A request for a file costs as much time as this many bytes, at 50 ms and 100 Mbit/s.
const BYTES_FOR_A_REQUEST: u64 = 16 << 10;
/// Of namesakes, this file may say which is meant.
pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
const MAX_LINK_BYTES: usize = 4096;
const MAX_TEXT_BYTES: u64 = 64 << 10;

/// Entries by path.
pub type Entries = BTreeMap<String, TreeEntry>;

/// A listed repository, and the files that have been fetched from it.
pub struct RepoFiles<'a> {
    pub api: &'a ForgeApi<'a>,
    pub repo: &'a Repo,
    pub tree: CommitTree,
    /// What the archive would cost, in bytes, if it can be had.
    archive_cost: Option<u64>,
    /// Whether folders come with the repository's marketplace, as they must where namesakes may be among them.
    pub needs_marketplace: bool,
    spools: Vec<File>,
    /// Each fetched file's spool, and its place there.
    fetched: HashMap<String, (usize, Span)>,
}

/// Whether `path` is `folder` or is below it. The top of the repository is empty.
fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path
            .strip_prefix(folder)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn path_of(root: &SkillRoot) -> &str {
    root.path().map_or("", |path| path.as_str())
}

fn listed_bytes(entries: &[&TreeEntry]) -> u64 {
    let sizes = entries.iter().filter_map(|entry| entry.size);
    sizes.fold(0, u64::saturating_add)
}

/// Where the link at `path` leads, unless that is outside the repository.
fn link_target(path: &str, target: &str) -> Option<String> {
    let mut names: Vec<_> = parent(path)
        .split('/')
        .filter(|name| !name.is_empty())
        .collect();
    for name in target.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            name => names.push(name),
        }
    }
    (!target.starts_with('/')).then(|| names.join("/"))
}

impl<'a> RepoFiles<'a> {
    pub fn new(
        api: &'a ForgeApi<'a>,
        repo: &'a Repo,
        tree: CommitTree,
        archive_cost: Option<u64>,
    ) -> Self {
        Self {
            api,
            repo,
            tree,
            archive_cost,
            needs_marketplace: false,
            spools: Vec::new(),
            fetched: HashMap::new(),
        }
    }

    /// The files, links and submodules that `is_wanted` accepts.
    pub fn entries(&self, is_wanted: impl Fn(&TreeEntry) -> bool) -> Entries {
        let entries = self
            .tree
            .entries
            .iter()
            .filter(|entry| entry.kind != "tree" && is_wanted(entry));
        entries
            .map(|entry| (entry.path.clone(), entry.clone()))
            .collect()
    }

    /// Fetches all that is in the folders `roots` and what their links lead to. Gives `None` if the archive is
    /// quicker or, where the files must be `as_archived`, if it would hold other bytes.
    pub fn download_folders(
        &mut self,
        fetcher: &mut Fetcher<'_>,
        roots: &[SkillRoot],
        as_archived: bool,
    ) -> Result<Option<Entries>> {
        for root in roots {
            self.tree.complete(fetcher, self.api, self.repo, root)?;
        }
        let folders: HashSet<_> = roots.iter().map(path_of).collect();
        let mut entries = self.entries(|entry| {
            let above = entry
                .path
                .match_indices('/')
                .map(|(end, _)| &entry.path[..end]);
            above.chain([""]).any(|folder| folders.contains(folder))
                || (self.needs_marketplace && entry.path == MARKETPLACE)
        });
        loop {
            let rules = self.entries(|entry| {
                as_archived
                    && entry.path.rsplit('/').next() == Some(attributes::FILE)
                    && entries
                        .keys()
                        .any(|path| is_within(path, parent(&entry.path)))
            });
            if !self.download(fetcher, entries.values().chain(rules.values()))?
                || self.has_attributes(&rules, &entries)?
            {
                return Ok(None);
            }
            let count = entries.len();
            entries.extend(self.linked(&entries)?);
            if entries.len() == count {
                return Ok(Some(entries));
            }
        }
    }

    fn has_attributes(&self, rules: &Entries, entries: &Entries) -> Result<bool> {
        for file in rules.keys() {
            let folder = &file[..file.len() - attributes::FILE.len()];
            let paths: Vec<_> = entries
                .keys()
                .filter_map(|path| path.strip_prefix(folder))
                .collect();
            if attributes::affect(&self.text(file)?, &paths) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The text of `link`, unless that is too long to be a path.
    fn target_of(&self, link: &TreeEntry) -> Result<Option<String>> {
        Ok(Some(self.text(&link.path)?).filter(|text| (1..=MAX_LINK_BYTES).contains(&text.len())))
    }

    /// What the links among `entries` lead to, with the links on the way there.
    fn linked(&self, entries: &Entries) -> Result<Entries> {
        let mut targets = Vec::new();
        for link in entries.values().filter(|entry| entry.is_link()) {
            targets.extend(
                self.target_of(link)?
                    .and_then(|text| link_target(&link.path, &text)),
            );
        }
        Ok(self.entries(|entry| {
            let is_needed = |target: &String| {
                is_within(&entry.path, target)
                    || (entry.is_link() && is_within(target, &entry.path))
            };
            targets.iter().any(is_needed)
        }))
    }

    /// Fetches those of `entries` that are still missing, and says so, unless the archive is quicker.
    pub fn download<'e>(
        &mut self,
        fetcher: &mut Fetcher<'_>,
        entries: impl Iterator<Item = &'e TreeEntry>,
    ) -> Result<bool> {
        let mut missing = BTreeMap::new();
        for entry in
            entries.filter(|entry| entry.kind == "blob" && !self.fetched.contains_key(&entry.path))
        {
            if !entry.path.split('/').any(is_left_out) {
                checked_path("GitHub", &entry.path)?;
                missing.insert(&entry.path, entry);
            }
        }
        let missing: Vec<_> = missing.into_values().collect();
        if missing.is_empty() {
            return Ok(true);
        }
        // Skills often share files, such as a licence or a library, and one request serves them all.
        let mut seen = HashSet::new();
        let distinct = missing
            .iter()
            .filter(|entry| seen.insert(entry.content_id()));
        let distinct: Vec<_> = distinct.copied().collect();
        let cost =
            listed_bytes(&distinct).saturating_add(distinct.len() as u64 * BYTES_FOR_A_REQUEST);
        if self.archive_cost.is_some_and(|archive| archive < cost) {
            return Ok(false);
        }
        let earlier_bytes: u64 = self.fetched.values().map(|(_, span)| span.size).sum();
        fetcher.admit(
            self.fetched.len() + missing.len(),
            listed_bytes(&missing).saturating_add(earlier_bytes),
        )?;
        let (spool, spans) = match self.request(fetcher, &distinct) {
            // Raw files have a limit of their own, which no token lifts.
            Err(error)
                if may_try_another_way(&error)
                    && self.api.token.is_some()
                    && !self.tree.is_private =>
            {
                self.tree.is_private = true;
                self.request(fetcher, &distinct)
            }
            outcome => outcome,
        }?;
        let spans: HashMap<_, _> = distinct
            .iter()
            .map(|entry| entry.content_id())
            .zip(spans)
            .collect();
        for entry in missing {
            let place = (self.spools.len(), spans[&entry.content_id()]);
            self.fetched.insert(entry.path.clone(), place);
        }
        self.spools.push(spool);
        Ok(true)
    }

    fn request(
        &self,
        fetcher: &mut Fetcher<'_>,
        entries: &[&TreeEntry],
    ) -> Result<(File, Vec<Span>)> {
        let listed = |entry: &&TreeEntry| {
            let url = match &entry.sha {
                Some(sha) if self.tree.is_private => {
                    api::url(self.api, self.repo, &["git/blobs", sha.as_str()], &[])
                }
                _ => self.url_of(&entry.path),
            };
            Ok(ListedFile {
                size: entry.size,
                ..ListedFile::new(entry.path.clone(), url?)
            })
        };
        let rules = FetchRules {
            at_once: REQUESTS_AT_ONCE,
            http: HttpVersions::Http1Or2,
            accept: self
                .tree
                .is_private
                .then(|| "application/vnd.github.raw+json".to_owned()),
            ..self.api.rules(fetcher.limits.download())
        };
        fetcher.download_listed(
            &entries.iter().map(listed).collect::<Result<Vec<_>>>()?,
            rules,
        )
    }

    /// The URL of the file or folder at `path`.
    pub fn url_of(&self, path: &str) -> Result<HttpsUrl> {
        match self.tree.is_private {
            true => api::url(
                self.api,
                self.repo,
                &["contents", path],
                &[("ref", Some(&self.tree.at))],
            ),
            false => build_url(RAW, &[self.repo.as_str(), &self.tree.at, path], &[]),
        }
    }

    /// The start of a file; nothing if it has not been fetched.
    pub fn text(&self, path: &str) -> Result<String> {
        let Some((spool, span)) = self.fetched.get(path) else {
            return Ok(String::new());
        };
        let start = Span {
            size: span.size.min(MAX_TEXT_BYTES),
            ..*span
        };
        let bytes = start.read(&self.spools[*spool]).doing("read a download")?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A package of `entries`, which have been fetched, at their paths in the repository.
    pub fn package(&self, fetcher: &Fetcher<'_>, entries: &Entries) -> Result<Container> {
        let mut loose = LooseFiles::new(fetcher.folder)?;
        for (path, entry) in entries {
            match self.fetched.get(path) {
                _ if entry.is_submodule() => loose.add_submodule(path),
                _ if entry.is_link() => {
                    loose.add_link(path, self.target_of(entry)?.as_deref().map(str::as_bytes))
                }
                Some((spool, span)) => loose.add_file(
                    path,
                    entry.mode == "100755",
                    span.reader(&self.spools[*spool]),
                )?,
                // The review reports such a file as left out.
                None => loose.add_file(path, false, std::io::empty())?,
            }
        }
        Ok(loose.finish(self.repo.name()))
    }
}
