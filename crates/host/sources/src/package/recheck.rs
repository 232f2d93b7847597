//! The worker may have been taken over by what it read, so the host checks again all that it will act on.
//! Each check gives what was wrong. Paths and names were checked when they were decoded.

use std::collections::HashSet;

use skillhost_shared::protocol::unpack::rules::{check_files, is_left_out, is_manifest};
use skillhost_shared::protocol::unpack::{
    ExtractedSkill, PackageLimits, SURVEYED_DESCRIPTION_CHARS, SurveyedSkill,
};

use super::PackageSurvey;

type Check = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Check {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// The next `batch` of a survey that so far has `earlier`.
pub fn surveyed(
    earlier: &[SurveyedSkill],
    batch: &[SurveyedSkill],
    limits: &PackageLimits,
) -> Check {
    let count = (earlier.len() + batch.len()) as u64;
    require(
        !batch.is_empty() && count <= limits.archive_entries,
        "a wrong number of skills",
    )?;
    let roots = earlier
        .last()
        .into_iter()
        .chain(batch)
        .map(|skill| &skill.root);
    require(
        roots.is_sorted_by(|left, right| left < right),
        "skills out of order",
    )?;
    let is_brief =
        |skill: &SurveyedSkill| skill.description.chars().count() <= SURVEYED_DESCRIPTION_CHARS;
    require(batch.iter().all(is_brief), "an overlong description")
}

pub fn survey(survey: &PackageSurvey) -> Check {
    require(!survey.skills.is_empty(), "a survey of nothing")?;
    let is_commit = |text: &String| {
        matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    require(survey.commit.iter().all(is_commit), "a malformed commit")?;
    require(
        survey
            .wrapper
            .iter()
            .all(|wrapper| wrapper.names().count() == 1),
        "a malformed wrapper",
    )
}

pub fn extracted(skill: &ExtractedSkill, limits: &PackageLimits) -> Check {
    let files: Vec<_> = skill
        .files
        .iter()
        .map(|file| (file.path.as_str(), file.span.size))
        .collect();
    require(
        files.is_sorted_by_key(|(path, _)| *path),
        "files out of order",
    )?;
    require(
        check_files(&files, limits).is_ok(),
        "files that break the rules",
    )?;
    let paths = || skill.files.iter().map(|file| &file.path);
    require(
        !paths().any(|path| path.names().any(is_left_out)),
        "a path that is never installed",
    )?;
    require(
        !(limits.plain_paths_only && paths().any(|path| path.is_hidden())),
        "a hidden path",
    )?;

    let metadata = &skill.metadata;
    let has_manifest = files.iter().any(|(path, _)| is_manifest(path));
    require(has_manifest || files.is_empty(), "files without a SKILL.md")?;
    let is_complete = has_manifest && metadata.name.is_some() && !metadata.description.is_empty();
    require(
        is_complete || skill.problem.is_some(),
        "an incomplete skill",
    )?;
    require(
        metadata.description.len() as u64 <= limits.head_bytes().saturating_mul(4),
        "an overlong description",
    )?;
    let is_listed = |path| {
        skill
            .files
            .binary_search_by(|file| file.path.cmp(path))
            .is_ok()
    };
    require(
        skill
            .review
            .findings
            .iter()
            .all(|finding| is_listed(&finding.path)),
        "a finding in no file",
    )
}

/// Every content lies in the spool, and together they are no more to hash than the spool is long.
pub fn spans(skills: &[ExtractedSkill], spool_bytes: u64, limits: &PackageLimits) -> Check {
    let spans: HashSet<_> = skills
        .iter()
        .flat_map(|skill| &skill.files)
        .map(|file| file.span)
        .collect();
    let inside = spans.iter().all(|span| {
        span.offset
            .checked_add(span.size)
            .is_some_and(|end| end <= spool_bytes)
    });
    let total = spans
        .iter()
        .fold(0_u64, |total, span| total.saturating_add(span.size));
    require(
        inside && total <= spool_bytes.min(limits.archive_bytes),
        "a wrong size",
    )
}
