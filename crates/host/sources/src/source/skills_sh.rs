//! skills.sh, which lists skills that live on GitHub and keeps a copy of their text.

use serde::Deserialize;
use skillhost_shared::Result;

use super::github::{self, Named};
use super::locator::{Label, Locator, build_url};
use super::{Fetched, Fetcher, SourceCode, unreadable};
use crate::package::LooseFiles;

pub const API: &str = "https://skills.sh/api";

#[derive(Deserialize)]
struct TextCopy {
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    path: String,
    contents: String,
}

/// GitHub comes first: only it has binary files, executable bits and commits.
pub fn fetch(
    fetcher: &mut Fetcher<'_>,
    named: &Named,
    revision: Option<&Label>,
) -> Result<Fetched> {
    let locator = Locator::SkillsSh(named.clone());
    let failure = match github::fetch_named(fetcher, named, revision) {
        Ok(fetched) => return Ok(fetched.relabel(&locator)),
        Err(failure) => failure,
    };
    let is_out_of_reach =
        failure.is(SourceCode::SourceNotFound) || failure.is(SourceCode::SourceTooLarge);
    if revision.is_some() || !(is_out_of_reach || github::may_try_another_way(&failure)) {
        return Err(failure);
    }
    let url = build_url(
        API,
        &["download", named.repo.as_str(), &slug(named.name.as_str())],
        &[],
    )?;
    let copy: TextCopy = match fetcher.json(&url) {
        Ok(answer) if answer.status().is_none_or(|status| status.code != 404) => answer.body()?,
        Err(error)
            if error.is(SourceCode::RegistryInvalid) || !github::may_try_another_way(&error) =>
        {
            return Err(error);
        }
        _ => return Err(failure),
    };
    if copy.files.is_empty() {
        return Err(unreadable(&url, "it lists no files"));
    }
    fetcher.admit(
        copy.files.len(),
        copy.files
            .iter()
            .map(|file| file.contents.len() as u64)
            .sum(),
    )?;
    let mut loose = LooseFiles::new(fetcher.folder)?;
    for file in &copy.files {
        loose.add_file(&file.path, false, file.contents.as_bytes())?;
    }
    let mut fetched = Fetched::new(loose.finish(named.name.as_str()), &locator);
    fetched.origin.final_url = Some(url.to_string());
    fetched.origin.note = Some(format!(
        "This is skills.sh's copy, which may be old and has no binary files or executable bits ({failure})."
    ));
    Ok(fetched)
}

/// A name as skills.sh writes it in a URL.
fn slug(name: &str) -> String {
    let dashed = name.to_lowercase().replace([' ', '_'], "-");
    dashed
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
        .collect()
}
