//! Packages that are put together from a list of files.

use std::fs::File;

use skillhost_shared::protocol::unpack::rules::spell_folder_icon;
use skillhost_shared::protocol::unpack::{PointerKind, Span};
use skillhost_shared::text::human_size;
use skillhost_shared::{Digest, EntryPath, Error, HttpsUrl, Result, SkillRoot};

use super::{Fetcher, SourceCode, mismatch};
use crate::net::{FetchRules, Piece};
use crate::package::{Container, LooseFiles, ReviewedSkill};

/// A file that a registry lists, with whatever it promises about it.
pub struct ListedFile {
    pub path: String,
    pub url: HttpsUrl,
    pub size: Option<u64>,
    pub sha256: Option<Digest>,
}

impl ListedFile {
    pub fn new(path: String, url: HttpsUrl) -> Self {
        Self {
            path,
            url,
            size: None,
            sha256: None,
        }
    }
}

/// A path in a registry's list. It becomes part of a URL before the unpack worker validates it.
pub fn checked_path(from: impl std::fmt::Display, path: &str) -> Result<EntryPath> {
    EntryPath::new(&spell_folder_icon(path))
        .map_err(|fault| super::unreadable(from, format_args!("the path `{path}` {fault}")))
}

pub fn too_large(what: impl std::fmt::Display) -> Error {
    Error::new(
        SourceCode::SourceTooLarge,
        what.to_string(),
        "Name one skill's folder, or raise the limit under [limits].",
    )
}

impl Fetcher<'_> {
    /// Refuses at once a list that is over the limits.
    pub(super) fn admit(&self, files: usize, bytes: u64) -> Result<()> {
        let most_files = self.limits.skill_files;
        let max_bytes = self.limits.download_bytes;
        if files > most_files {
            Err(too_large(format_args!(
                "the source lists {files} files; the limit is {most_files}"
            )))
        } else if bytes > max_bytes {
            Err(too_large(format_args!(
                "the source lists {bytes} bytes; the limit is {}",
                human_size(max_bytes)
            )))
        } else {
            Ok(())
        }
    }

    /// Fetches `files` side by side into `into`.
    pub(super) fn gather(&mut self, files: &[ListedFile], into: &mut LooseFiles) -> Result<()> {
        let (spool, spans) = self.download_listed(files, self.limits.download())?;
        files
            .iter()
            .zip(spans)
            .try_for_each(|(file, span)| into.add_file(&file.path, false, span.reader(&spool)))
    }

    /// Fetches `files` side by side into one file, holding each to its listed size and hash.
    pub(super) fn download_listed(
        &mut self,
        files: &[ListedFile],
        rules: FetchRules,
    ) -> Result<(File, Vec<Span>)> {
        let total = files
            .iter()
            .try_fold(0_u64, |total, file| Some(total.saturating_add(file.size?)));
        self.admit(files.len(), total.unwrap_or_default())?;
        let urls: Vec<_> = files.iter().map(|file| file.url.clone()).collect();
        let (spool, pieces) = self.download_all(&urls, total, rules)?;
        let mut spans = Vec::with_capacity(files.len());
        let mut offset = 0;
        for (file, Piece { size, sha256 }) in files.iter().zip(pieces) {
            if file.size.is_some_and(|listed| listed != size)
                || file.sha256.is_some_and(|listed| listed != sha256)
            {
                return Err(mismatch(format_args!(
                    "{} is not the file that its listing describes",
                    file.url
                )));
            }
            spans.push(Span { offset, size });
            offset += size;
        }
        Ok((spool, spans))
    }

    /// The outermost skill of an archive that holds one, with every file below it.
    pub(super) fn extract(&self, archive: &Container) -> Result<ReviewedSkill> {
        let job = (self.unpack)(archive)?;
        let roots = job.survey().roots();
        let depth = |root: &&SkillRoot| root.path().map(|path| path.names().count());
        let outermost = roots.iter().min_by_key(depth).cloned().unwrap_or_default();
        if let Some(other) = roots.iter().find(|root| outermost.relative(root).is_none()) {
            let cause = format_args!("one skill's archive has both `{outermost}` and `{other}`");
            return Err(super::unreadable("the registry", cause));
        }
        let skill = job.extract(&[outermost])?.remove(0);
        match &skill.problem {
            Some(refusal) if skill.files.is_empty() => Err(refusal.clone()),
            _ => Ok(skill),
        }
    }
}

/// Adds the files of `skill` that `keep` accepts, and its links and submodules that have no content, each with `prefix` before its path.
pub fn repack(
    skill: &ReviewedSkill,
    prefix: &str,
    keep: impl Fn(&str) -> bool,
    into: &mut LooseFiles,
) -> Result<()> {
    for pointer in &skill.pointers {
        let path = format!("{prefix}{}", pointer.path);
        match pointer.kind {
            // With its target, the link could lead into another skill of the new package.
            PointerKind::LinkLeftOut => into.add_link(&path, None),
            PointerKind::Submodule => into.add_submodule(&path),
            _ => {}
        }
    }
    let mut kept = skill.files.iter().filter(|file| keep(file.path.as_str()));
    kept.try_for_each(|file| {
        into.add_file(
            &format!("{prefix}{}", file.path),
            file.executable,
            &skill.read(&file.path)?[..],
        )
    })
}
