//! A site's own index of skills, in version 0.2.0 (one artifact each, with its digest) or 0.1.0 (lists of files).

use serde::Deserialize;
use serde_json::Value;
use skillhost_shared::protocol::unpack::rules::MANIFEST;
use skillhost_shared::{Digest, Error, HttpsUrl, Result, SkillName};

use super::fetcher::{content, parse_json};
use super::listed::{ListedFile, checked_path, repack, too_large};
use super::locator::{Label, Locator, build_url};
use super::parse::names_a_package;
use super::{Fetched, Fetcher, mismatch, not_found, unreadable};
use crate::net::{Download, HttpAnswer};
use crate::package::{Container, LooseFiles};

/// The folders under `/.well-known/`, the newer first.
pub const FOLDERS: [&str; 2] = ["agent-skills", "skills"];
const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
/// Skills fetched from one index at once.
const MAX_SKILLS: usize = 200;

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "$schema")]
    schema: Option<String>,
    /// An entry is read only if it is wanted, so that a faulty one spoils no other.
    skills: Vec<Value>,
}

#[derive(Deserialize)]
struct WellKnownArtifact {
    url: String,
    digest: String,
}

#[derive(Deserialize)]
struct FileList {
    files: Vec<String>,
}

struct WellKnownIndex {
    /// The URL at which the index was requested.
    url: HttpsUrl,
    /// The URL at which the index was found, against which its links resolve.
    base: HttpsUrl,
    document: Document,
}

/// The package at `url` or, if that is a page or nothing, the skills in its site's index.
pub fn package_or_site(fetcher: &mut Fetcher<'_>, url: &HttpsUrl) -> Result<Fetched> {
    let path = url.expose().path();
    let has_query = url.expose().query().is_some();
    let is_root = path == "/" && !has_query;
    if is_root && let Some(index) = discover(fetcher, url)? {
        return index.fetch(fetcher, None);
    }
    let answer = fetcher.download(url, u64::MAX)?;
    let is_page = match &answer {
        HttpAnswer::Body(download) => download
            .content_type
            .as_ref()
            .is_some_and(|kind| kind.starts_with("text/html")),
        _ => false,
    };
    let is_missing = answer
        .status()
        .is_some_and(|status| matches!(status.code, 403 | 404));
    if (is_page || is_missing)
        && !(is_root || has_query || names_a_package(path))
        && let Some(index) = discover(fetcher, url)?
    {
        let last = path
            .rsplit('/')
            .find(|name| !name.is_empty())
            .and_then(SkillName::normalise);
        let named = index
            .entries()
            .map(|(name, _)| name)
            .find(|name| Some(name) == last.as_ref());
        // A mistyped link must not stand for everything that the site has.
        if is_page || named.is_some() || index.url.expose().path().starts_with(path) {
            return index.fetch(
                fetcher,
                named
                    .map(|name| name.as_str().parse())
                    .transpose()?
                    .as_ref(),
            );
        }
    }
    Ok(Fetched::from_download(url, answer.body()?))
}

/// `skill`, or all skills, of the index at `url` or of the site at `url`.
pub fn fetch(fetcher: &mut Fetcher<'_>, url: &HttpsUrl, skill: Option<&Label>) -> Result<Fetched> {
    let index = if url.expose().path().ends_with("/index.json") {
        let read = fetcher.read(url)?.body()?;
        WellKnownIndex {
            url: url.clone(),
            document: parse_json(url, &read.bytes)?,
            base: read.url,
        }
    } else {
        let hint = "Give the URL of the skill's archive or SKILL.md instead.";
        discover(fetcher, url)?.ok_or_else(|| {
            not_found(
                format_args!("{url} has no well-known index of skills"),
                hint,
            )
        })?
    };
    index.fetch(fetcher, skill)
}

/// Looks under the URL's own path, then at the top of its site.
fn discover(fetcher: &Fetcher<'_>, site: &HttpsUrl) -> Result<Option<WellKnownIndex>> {
    let mut bases = vec![site.to_string(), site.join("/")?.to_string()];
    bases.dedup();
    for (base, folder) in bases
        .iter()
        .flat_map(|base| FOLDERS.map(|folder| (base, folder)))
    {
        let url = build_url(base, &[".well-known", folder, "index.json"], &[])?;
        let answer = fetcher.read(&url)?;
        if answer
            .status()
            .is_some_and(|status| status.code < 500 && !status.is_rate_limit())
        {
            continue;
        }
        let read = answer.body()?;
        // Many sites answer any path with their front page.
        if matches!(content(&read.bytes), [b'{' | b'[', ..]) {
            return Ok(Some(WellKnownIndex {
                document: parse_json(&url, &read.bytes)?,
                url,
                base: read.url,
            }));
        }
    }
    Ok(None)
}

impl WellKnownIndex {
    /// The entries that have a name and are of a known type.
    fn entries(&self) -> impl Iterator<Item = (SkillName, &Value)> {
        let is_known = |entry: &&Value| {
            self.document.schema.is_none()
                || matches!(entry["type"].as_str(), Some("skill-md" | "archive"))
        };
        let entries = self.document.skills.iter().filter(is_known);
        entries.filter_map(|entry| Some((SkillName::normalise(entry["name"].as_str()?)?, entry)))
    }

    fn choose(&self, skill: Option<&Label>, wanted: &[String]) -> Result<Vec<(SkillName, &Value)>> {
        let mut entries: Vec<_> = self.entries().collect();
        entries.sort_by(|(one, _), (other, _)| one.cmp(other));
        entries.dedup_by(|(one, _), (other, _)| one == other);
        let listed = |text: &str| {
            SkillName::normalise(text).filter(|name| entries.iter().any(|(other, _)| other == name))
        };
        let chosen: Option<Vec<_>> = match skill {
            Some(skill) => Some(listed(skill.as_str()).into_iter().collect()),
            None => wanted
                .iter()
                .map(|text| listed(text))
                .collect::<Option<_>>()
                .filter(|_| !wanted.is_empty()),
        };
        entries.retain(|(name, _)| chosen.as_ref().is_none_or(|chosen| chosen.contains(name)));
        let url = &self.url;
        let count = entries.len();
        match skill {
            Some(skill) if count == 0 => Err(not_found(
                format_args!("{url} lists no skill `{skill}`"),
                "Inspect the site to see its skills.",
            )),
            _ if count == 0 => Err(not_found(
                format_args!("{url} lists no skills"),
                "Ask the site's owner.",
            )),
            _ if count > MAX_SKILLS => Err(too_large(format_args!(
                "{url} lists {count} skills; the limit is {MAX_SKILLS}"
            ))
            .with_hint(format!("Name one of them: well-known:{url}#NAME"))),
            _ => Ok(entries),
        }
    }

    /// Each skill goes in a folder of its name, however many are fetched.
    fn fetch(&self, fetcher: &mut Fetcher<'_>, skill: Option<&Label>) -> Result<Fetched> {
        if let Some(schema) = self
            .document
            .schema
            .as_ref()
            .filter(|schema| *schema != SCHEMA)
        {
            return Err(unreadable(
                &self.url,
                format_args!("its $schema `{schema}` is not a known version"),
            ));
        }
        let mut loose = LooseFiles::new(fetcher.folder)?;
        let mut files = Vec::new();
        let mut room = fetcher.limits.download_bytes;
        let chosen = self.choose(skill, fetcher.wanted)?;
        let mut only_artifact = None;
        for (name, entry) in &chosen {
            if self.document.schema.is_none() {
                self.list_files(fetcher, name, entry, &mut files)?;
                continue;
            }
            let (mut url, digest) = self.artifact(name, entry)?;
            if entry["type"] == "skill-md" {
                let file = ListedFile::new(format!("{name}/{MANIFEST}"), url.clone());
                files.push(ListedFile {
                    sha256: Some(digest),
                    ..file
                });
            } else {
                let Download {
                    file,
                    url: final_url,
                    size,
                    sha256,
                    ..
                } = fetcher.download(&url, room)?.body()?;
                if sha256 != digest {
                    return Err(mismatch(format_args!(
                        "{url} has the hash {sha256}, but its index says {digest}"
                    )));
                }
                let unpacked = fetcher.extract(&Container::file(file, name.as_str()))?;
                room = room
                    .saturating_sub(size.max(unpacked.files.iter().map(|file| file.size).sum()));
                repack(&unpacked, &format!("{name}/"), |_| true, &mut loose)?;
                url = final_url;
            }
            // A policy must see where a redirected index is, since that vouches for the files.
            only_artifact = (chosen.len() == 1 && self.base == self.url).then_some((url, digest));
        }
        fetcher.gather(&files, &mut loose)?;

        let mut fetched = Fetched::new(
            loose.finish(""),
            &Locator::WellKnown {
                url: self.url.clone(),
                skill: skill.cloned(),
            },
        );
        fetched.origin.final_url = Some(
            only_artifact
                .as_ref()
                .map_or(&self.base, |(url, _)| url)
                .to_string(),
        );
        fetched.origin.sha256 = only_artifact.map(|(_, digest)| digest);
        if self.document.schema.is_none() {
            fetched.origin.note =
                Some("The site's index lists no hashes to check these files against.".to_owned());
        }
        Ok(fetched)
    }

    /// Adds the files of an entry of version 0.1.0.
    fn list_files(
        &self,
        fetcher: &Fetcher<'_>,
        name: &SkillName,
        entry: &Value,
        to: &mut Vec<ListedFile>,
    ) -> Result<()> {
        let folder = checked_path(&self.url, entry["name"].as_str().unwrap_or_default())?;
        let paths = FileList::deserialize(entry)
            .map_err(|cause| self.faulty(name, cause))?
            .files;
        fetcher.admit(to.len() + paths.len(), 0)?;
        let base = self.base.join(".")?.to_string();
        for path in paths {
            let path = checked_path(&self.url, &path)?;
            let url = build_url(&base, &[folder.as_str(), path.as_str()], &[])?;
            to.push(ListedFile::new(format!("{name}/{path}"), url));
        }
        Ok(())
    }

    /// Where the one file of an entry of version 0.2.0 is, and its hash.
    fn artifact(&self, name: &SkillName, entry: &Value) -> Result<(HttpsUrl, Digest)> {
        let WellKnownArtifact { url, digest } =
            WellKnownArtifact::deserialize(entry).map_err(|cause| self.faulty(name, cause))?;
        let digest = digest
            .strip_prefix("sha256:")
            .and_then(|hex| hex.parse().ok());
        let digest = digest.ok_or_else(|| {
            self.faulty(
                name,
                "the digest is not `sha256:` and 64 hexadecimal digits",
            )
        })?;
        Ok((self.base.join(&url)?, digest))
    }

    fn faulty(&self, name: &SkillName, cause: impl std::fmt::Display) -> Error {
        unreadable(&self.url, format_args!("in `{name}`, {cause}"))
    }
}
