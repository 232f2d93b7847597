//! ClawHub: a skill's record and verdict, its list of files, then a ZIP or a pointer to GitHub.

use std::collections::HashMap;

use serde::Deserialize;
use skillhost_shared::protocol::unpack::Span;
use skillhost_shared::protocol::unpack::rules::{MANIFEST, is_left_out, is_manifest};
use skillhost_shared::text::shorten;
use skillhost_shared::{Digest, EntryPath, Error, IoContext, Result};

use super::fetcher::parse_json;
use super::github::{self, GithubFolder, Repo};
use super::listed::{ListedFile, repack};
use super::locator::{HostedSkill, Label, Locator, build_url};
use super::{Fetched, Fetcher, Moderation, SourceCode, mismatch, not_found, unreadable};
use crate::net::{Download, HttpAnswer};
use crate::package::LooseFiles;

pub const API: &str = "https://clawhub.ai/api/v1";
/// What the registry adds to an archive. It is not the author's, and it changes with every version.
pub const META_FILE: &str = "_meta.json";
const CARD_FILE: &str = "skill-card.md";
const LEGACY_MANIFEST: &str = "skills.md";
const MAX_HAND_OFF_BYTES: u64 = 64 << 10;
const MAX_CHOICES: usize = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detail {
    skill: SkillResponse,
    latest_version: Option<LatestResponse>,
    owner: Option<OwnerResponse>,
    moderation: Option<Scan>,
}

#[derive(Deserialize)]
struct SkillResponse {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct LatestResponse {
    version: Label,
}

#[derive(Deserialize)]
struct OwnerResponse {
    handle: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scan {
    is_suspicious: Option<bool>,
    is_malware_blocked: Option<bool>,
    verdict: Option<String>,
    summary: Option<String>,
    reason_codes: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Versioned {
    version: VersionResponse,
}

#[derive(Deserialize)]
struct VersionResponse {
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    path: EntryPath,
    size: Option<u64>,
    sha256: Digest,
}

#[derive(Deserialize)]
struct HandOff {
    repo: Repo,
    commit: Label,
    path: String,
}

#[derive(Deserialize)]
struct Ambiguity {
    matches: Vec<Match>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Match {
    owner_handle: String,
}

pub fn fetch(
    fetcher: &mut Fetcher<'_>,
    asked: &HostedSkill,
    revision: Option<&Label>,
) -> Result<Fetched> {
    let url = build_url(API, &["skills", asked.slug.as_str()], &[owner_of(asked)])?;
    let detail: Detail = explained(fetcher.json(&url)?, asked)?;
    // The owner is recorded, so that an update can never come from someone else who takes the same slug.
    let owner = owner_of(asked).1.or(detail
        .owner
        .as_ref()
        .and_then(|owner| owner.handle.as_deref()));
    let slug = detail.skill.slug.as_deref().unwrap_or(asked.slug.as_str());
    let listing = HostedSkill::new(owner, slug, None).map_err(|cause| unreadable(&url, cause))?;
    let listing = HostedSkill {
        version: asked.version.clone(),
        ..listing
    };
    let moderation = detail.moderation.and_then(Scan::moderation);
    if let Some(moderation) = moderation
        .as_ref()
        .filter(|moderation| moderation.verdict == "malicious")
    {
        return Err(blocked(format_args!(
            "ClawHub has blocked {listing} as {moderation}"
        )));
    }

    let commit = revision.filter(|revision| revision.is_commit());
    let chosen = revision
        .filter(|revision| !revision.is_commit())
        .or(asked.version.as_ref());
    let mut version = chosen.or(detail
        .latest_version
        .as_ref()
        .map(|latest| &latest.version)
        .filter(|_| commit.is_none()));
    let mut files = None;
    if let Some(number) = version {
        let path = ["skills", listing.slug.as_str(), "versions", number.as_str()];
        let answer = fetcher.json::<Versioned>(&build_url(API, &path, &[owner_of(&listing)])?)?;
        // A skill that is kept on GitHub has no stored version, and is served only when none is asked for.
        if chosen.is_none() && answer.status().is_some_and(|status| status.code == 404) {
            version = None;
        } else {
            files = Some(
                explained(
                    answer,
                    &HostedSkill {
                        version: Some(number.clone()),
                        ..listing.clone()
                    },
                )?
                .version
                .files,
            );
        }
    }
    let mut fetched = match (&files, version) {
        (Some(files), Some(version))
            if !files.iter().any(|file| is_manifest(file.path.as_str())) =>
        {
            legacy(fetcher, &listing, version, files)?
        }
        _ => download(fetcher, &listing, version, files.as_deref(), commit)?,
    };
    fetched.origin.version = version
        .filter(|_| fetched.origin.commit.is_none())
        .map(Label::to_string);
    // The verdict is about the latest version, so it vouches for no other.
    let is_latest = chosen.is_none_or(|chosen| {
        detail
            .latest_version
            .as_ref()
            .is_some_and(|latest| latest.version == *chosen)
    });
    fetched.origin.moderation =
        moderation.filter(|moderation| is_latest || moderation.is_flagged());
    Ok(fetched)
}

fn owner_of(listing: &HostedSkill) -> (&'static str, Option<&str>) {
    ("ownerHandle", listing.owner.as_ref().map(Label::as_str))
}

fn download(
    fetcher: &mut Fetcher<'_>,
    listing: &HostedSkill,
    version: Option<&Label>,
    files: Option<&[File]>,
    commit: Option<&Label>,
) -> Result<Fetched> {
    let query = [
        ("slug", Some(listing.slug.as_str())),
        owner_of(listing),
        ("version", version.map(Label::as_str)),
    ];
    let download = explained(
        fetcher.download(&build_url(API, &["download"], &query)?, u64::MAX)?,
        listing,
    )?;
    let locator = Locator::ClawHub(listing.clone());
    if let Some(hand_off) = hand_off(&download)? {
        // Its `archiveUrl` is the whole repository, and could be anywhere.
        let path = format!("./{}/{MANIFEST}", hand_off.path.trim_end_matches(MANIFEST));
        let folder = GithubFolder::new(hand_off.repo, Some(hand_off.commit.as_str()), &path);
        let folder = folder.map_err(|cause| unreadable(&download.url, cause))?;
        let mut fetched =
            github::fetch(fetcher, std::slice::from_ref(&folder), commit)?.relabel(&locator);
        fetched
            .origin
            .commit
            .get_or_insert_with(|| folder.at(commit).to_owned());
        return Ok(fetched);
    }

    let mut fetched = Fetched::downloaded(download, listing.slug.as_str(), &locator);
    let skill = fetcher.extract(&fetched.container)?;
    let listed: HashMap<_, _> = files
        .into_iter()
        .flatten()
        .map(|file| (file.path.as_str(), file.sha256))
        .collect();
    let is_authors =
        |path: &str| listed.contains_key(path) || ![META_FILE, CARD_FILE].contains(&path);
    if let Some(files) = files {
        let mut authors = skill
            .files
            .iter()
            .filter(|file| is_authors(file.path.as_str()));
        if let Some(file) =
            authors.find(|file| listed.get(file.path.as_str()) != Some(&file.sha256))
        {
            return Err(mismatch(format_args!(
                "`{}` in {listing} is not a file that ClawHub lists",
                file.path
            )));
        }
        let is_there = |path| {
            skill
                .files
                .binary_search_by(|file| file.path.cmp(path))
                .is_ok()
        };
        if let Some(file) = files
            .iter()
            .find(|file| !is_there(&file.path) && !file.path.names().any(is_left_out))
        {
            return Err(mismatch(format_args!(
                "ClawHub lists `{}` in {listing}, but did not send it",
                file.path
            )));
        }
    } else {
        fetched.origin.note =
            Some("ClawHub listed no hashes to check these files against.".to_owned());
    }
    let mut loose = LooseFiles::new(fetcher.folder)?;
    repack(&skill, "", is_authors, &mut loose)?;
    Ok(Fetched {
        container: loose.finish(listing.slug.as_str()),
        ..fetched
    })
}

/// The pointer to GitHub that comes in place of a ZIP.
fn hand_off(download: &Download) -> Result<Option<HandOff>> {
    let span = Span {
        offset: 0,
        size: download.size.min(MAX_HAND_OFF_BYTES),
    };
    let start = span.read(&download.file).doing("read a download")?;
    if start.starts_with(b"PK") {
        Ok(None)
    } else {
        parse_json(&download.url, &start).map(Some)
    }
}

/// An old skill's manifest is `skills.md`, which no agent reads, so its files are fetched singly and that one renamed.
fn legacy(
    fetcher: &mut Fetcher<'_>,
    listing: &HostedSkill,
    version: &Label,
    files: &[File],
) -> Result<Fetched> {
    let path = ["skills", listing.slug.as_str(), "file"];
    let listed = files.iter().map(|file| {
        let query = [
            ("path", Some(file.path.as_str())),
            ("version", Some(version.as_str())),
            owner_of(listing),
        ];
        let name = if file.path.as_str().eq_ignore_ascii_case(LEGACY_MANIFEST) {
            MANIFEST
        } else {
            file.path.as_str()
        };
        let listed = ListedFile::new(name.to_owned(), build_url(API, &path, &query)?);
        Ok(ListedFile {
            size: file.size,
            sha256: Some(file.sha256),
            ..listed
        })
    });
    let mut loose = LooseFiles::new(fetcher.folder)?;
    fetcher.gather(&listed.collect::<Result<Vec<_>>>()?, &mut loose)?;
    let mut fetched = Fetched::new(
        loose.finish(listing.slug.as_str()),
        &Locator::ClawHub(listing.clone()),
    );
    fetched.origin.final_url = Some(build_url(API, &path, &[])?.to_string());
    Ok(fetched)
}

impl Scan {
    /// The flags count for more than the word.
    fn moderation(self) -> Option<Moderation> {
        let verdict = match self.verdict.map(|verdict| verdict.to_lowercase()) {
            _ if self.is_malware_blocked == Some(true) => "malicious".to_owned(),
            Some(verdict) if verdict == "malicious" => verdict,
            _ if self.is_suspicious == Some(true) => "suspicious".to_owned(),
            verdict => shorten(&verdict?, 32).into_owned(),
        };
        let summary = self
            .summary
            .unwrap_or_else(|| self.reason_codes.unwrap_or_default().join(", "));
        Some(Moderation {
            verdict,
            summary: shorten(&summary, 300).into_owned(),
        })
    }
}

fn blocked(what: impl std::fmt::Display) -> Error {
    Error::new(
        SourceCode::SkillBlocked,
        what.to_string(),
        "Search for another skill that does the same.",
    )
}

/// The body, or what ClawHub means by its status.
fn explained<T>(answer: HttpAnswer<T>, listing: &HostedSkill) -> Result<T> {
    let Some(status) = answer.status().filter(|status| !status.is_rate_limit()) else {
        return answer.body();
    };
    let said = status.quote();
    Err(match status.code {
        403 => blocked(format_args!("ClawHub withholds {listing}{said}")),
        410 => blocked(format_args!(
            "{listing} has been removed from ClawHub{said}"
        )),
        423 => blocked(format_args!("ClawHub has not finished scanning {listing}"))
            .with_hint("Try again in a few minutes."),
        404 => not_found(
            format_args!("ClawHub has no skill {listing}"),
            "Check the name and version, or search again.",
        ),
        409 if listing.owner.is_none() => {
            let matches = serde_json::from_slice(&status.body)
                .map_or(Vec::new(), |found: Ambiguity| found.matches);
            let mut owners: Vec<_> = matches
                .iter()
                .take(MAX_CHOICES)
                .map(|found| &*found.owner_handle)
                .collect();
            if owners.is_empty() {
                owners.push("OWNER");
            }
            let ids: Vec<_> = owners
                .iter()
                .map(|owner| format!("clawhub/@{}/{listing}", shorten(owner, 64)))
                .collect();
            let message = format!(
                "several owners on ClawHub have a skill called {}",
                listing.slug
            );
            Error::new(
                SourceCode::SourceAmbiguous,
                message,
                format!("Name the owner: {}", ids.join(" or ")),
            )
        }
        _ => status.error(),
    })
}
