//! Pages of text and lists of files, bounded so that neither floods a model's context.

use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_model::codes::Code;
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::text::shorten;
use skillhost_shared::{
    CommonCode, Digest, EntryPath, Error, IoContext, Result, SkillFile, SkillRoot,
};
use skillhost_sources::package::{ReviewedSkill, SkillReport};

use super::lookup::Installed;
use super::page::PageSize;
use crate::call::Call;
use crate::wording::Hint;

/// What a model gets of one skill at once.
pub(crate) const FILES_A_PAGE: usize = 150;
/// The most characters of a description that a result gives.
pub const DESCRIPTION_CHARS: usize = 1024;
const FILES_TO_A_FINDING: usize = 5;

/// A part of a text file. It is outside text.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TextPage {
    /// The file's path.
    pub path: String,
    /// This page's text.
    pub text: String,
    /// In bytes, like `size` and `next_offset`.
    pub offset: u64,
    /// The whole file's size in bytes.
    pub size: u64,
    /// Where the next page begins, if there is one.
    pub next_offset: Option<u64>,
}

impl TextPage {
    /// The page of `content` that starts at `offset`.
    pub fn cut(
        path: impl ToString,
        content: &[u8],
        offset: u64,
        page_size: PageSize,
    ) -> Result<Self> {
        let rest = usize::try_from(offset)
            .ok()
            .and_then(|offset| content.get(offset..))
            .unwrap_or_default();
        Self::read(path, rest, offset, content.len() as u64, page_size)
    }

    /// The page at the start of `rest`, which lies `offset` bytes into a file of `size`. No character is split.
    pub fn read(
        path: impl ToString,
        rest: impl Read,
        offset: u64,
        size: u64,
        page_size: PageSize,
    ) -> Result<Self> {
        let path = path.to_string();
        if offset > size {
            return Err(Error::invalid(
                format!("offset {offset} is past the end of {path}, which has {size} bytes"),
                "Use next_offset from the page before.",
            ));
        }
        let mut page = Vec::new();
        rest.take(page_size.bytes as u64)
            .read_to_end(&mut page)
            .at("read", &path)?;
        if offset + (page.len() as u64) < size
            && let Some(last) = page.utf8_chunks().last()
        {
            page.truncate(page.len() - last.invalid().len());
        }
        if page.contains(&0) {
            let message =
                format!("{path} is binary, or text in an encoding other than UTF-8 ({size} bytes)");
            return Err(Error::new(
                Code::NotText,
                message,
                "Only UTF-8 text can be shown here.",
            ));
        }
        page.truncate(page_size.text_within(&page));
        let next_offset = Some(offset + page.len() as u64).filter(|next| *next < size);
        Ok(Self {
            path,
            text: String::from_utf8_lossy(&page).into_owned(),
            offset,
            size,
            next_offset,
        })
    }

    /// A page of the list of `files` in `folder`: a size, a tab and a path on each line.
    pub fn listing<'a>(
        folder: &SkillRoot,
        files: impl Iterator<Item = (u64, &'a EntryPath)>,
        offset: u64,
        page_size: PageSize,
    ) -> Result<Self> {
        let lines: String = files
            .map(|(size, path)| format!("{size}\t{path}\n"))
            .collect();
        Self::cut(folder, lines.as_bytes(), offset, page_size)
    }

    pub(crate) fn of_reviewed(
        skill: &ReviewedSkill,
        path: &EntryPath,
        offset: u64,
        page_size: PageSize,
    ) -> Result<Self> {
        Self::cut(
            path,
            &skill.read(&listed(&skill.files, path)?.path)?,
            offset,
            page_size,
        )
    }
}

/// What is known of a skill's files, cut down if it is for a model.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SkillContents {
    /// The review, with the files and findings of this page.
    #[serde(flatten)]
    pub report: SkillReport,
    /// How many files the skill has, listed here or not.
    pub file_count: usize,
    pub(crate) finding_count: usize,
}

impl SkillContents {
    /// The whole of `report`, on one page.
    pub fn whole(report: SkillReport) -> Self {
        Self {
            file_count: report.files.len(),
            finding_count: report.findings.len(),
            report,
        }
    }

    /// With the files in `range` only, and findings and pointers in proportion, the gravest first.
    pub fn part(report: SkillReport, range: std::ops::Range<usize>) -> Self {
        let mut contents = Self::whole(report);
        let report = &mut contents.report;
        report.findings.truncate(range.len() / FILES_TO_A_FINDING);
        let pointers = report.pointers.len();
        report.pointers.truncate(range.len() / FILES_TO_A_FINDING);
        let cut = (pointers - report.pointers.len()) as u64;
        report.unlisted_pointers = report.unlisted_pointers.saturating_add(cut);
        report.signature.truncate_exempt_files(range.len());
        report.files.truncate(range.end);
        report.files.drain(..range.start.min(report.files.len()));
        report.description = shorten(&report.description, DESCRIPTION_CHARS).into_owned();
        contents
    }
}

/// The skill's `SKILL.md`, in whatever case it has.
pub fn manifest_path(files: &[SkillFile]) -> Result<EntryPath> {
    let manifest = files.iter().find(|file| is_manifest(file.path.as_str()));
    manifest
        .map(|file| file.path.clone())
        .ok_or_else(|| Error::internal("a skill has no SKILL.md"))
}

/// The file at `path` in a list that is sorted by path.
pub fn listed<'a>(files: &'a [SkillFile], path: &EntryPath) -> Result<&'a SkillFile> {
    files
        .binary_search_by(|file| file.path.cmp(path))
        .map(|at| &files[at])
        .map_err(|_| {
            let namesake = files
                .iter()
                .find(|file| file.path.file_name().eq_ignore_ascii_case(path.file_name()));
            let hint = namesake.map_or_else(
                || "Give a path from the skill's file list.".to_owned(),
                |file| format!("Did you mean {}?", file.path),
            );
            Error::new(
                CommonCode::NotFound,
                format!("the skill has no file {path}"),
                hint,
            )
        })
}

/// A file of an installed skill, provided that it is still the one that was approved.
pub fn read_installed(
    call: &Call,
    skill: &Installed,
    files: &[SkillFile],
    path: &EntryPath,
) -> Result<Vec<u8>> {
    let file = listed(files, path)?;
    let mut content = Vec::with_capacity(file.size as usize + 1);
    let on_disk = skill.path().join(path);
    let opened = std::fs::File::options()
        .read(true)
        .custom_flags(nix::libc::O_NONBLOCK)
        .open(&on_disk);
    skillhost_model::files::if_found(
        opened.and_then(|opened| opened.take(file.size + 1).read_to_end(&mut content)),
    )
    .at("read", &on_disk)?;
    if Digest::of(&content) != file.sha256 {
        return Err(Error::new(
            Code::SkillModified,
            format!(
                "{path} of {} is not the file that was approved",
                skill.key().name
            ),
            call.hint(Hint::FileModified),
        ));
    }
    Ok(content)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn pages_join_to_the_whole_text(text in "[aé搜😀\n\"\x01]{0,40}", bytes in 6..16_usize, counts_escapes: bool) {
            let mut joined = String::new();
            let mut next = Some(0);
            while let Some(offset) = next {
                let page = TextPage::cut("x", text.as_bytes(), offset, PageSize { bytes, counts_escapes }).unwrap();
                let quoted = crate::ops::page::json_bytes(&page.text);
                let measured = if counts_escapes { quoted - 2 } else { page.text.len() };
                prop_assert!(measured <= bytes);
                joined += &page.text;
                next = page.next_offset;
            }
            prop_assert_eq!(joined, text);
        }
    }
}
