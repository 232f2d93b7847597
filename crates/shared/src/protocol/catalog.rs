//! Catalog rows, as the unpack worker normalises them for the host's index.

use std::borrow::Cow;
use std::io::{BufReader, Read};

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::text::{is_invisible, shorten};
use crate::{Error, HttpsUrl, Result, frame};

/// The most rows that one catalog, or one index, may have.
pub const MAX_ROWS: u64 = 4_000_000;
const MAX_ID_BYTES: usize = 512;
const MAX_URL_BYTES: usize = 2048;
const MAX_NAME_CHARS: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_LABEL_CHARS: usize = 100;
const MAX_LIST_ITEMS: usize = 32;
/// More than the frame of any row that keeps the limits above.
const MAX_ROW_FRAME_BYTES: u64 = 128 << 10;

/// Where Hermes and the model vendors publish their own skills. `official/` is a folder of Hermes' repository.
const PUBLISHERS: [&str; 6] = [
    "NousResearch/hermes-agent/",
    "official/",
    "anthropics/skills/",
    "openai/skills/",
    "huggingface/skills/",
    "NVIDIA/skills/",
];

/// Why a catalog cannot be read.
#[derive(Debug, Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CatalogCode {
    /// The file is not a catalog in a known format.
    CatalogInvalid,
    /// The catalog ends in the middle of a row.
    CatalogTruncated,
    /// The catalog has over [`MAX_ROWS`] rows.
    CatalogTooLarge,
    /// A row breaks the rules of [`CatalogRow::check`].
    CatalogRowInvalid,
}

/// What normalising one catalog came to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogSummary {
    /// Rows written.
    pub rows: u64,
    /// Malformed rows that were left out.
    pub skipped: u64,
}

/// One skill in a catalog. All of it is outside text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogRow {
    /// What to install, such as `clawhub/tides` or `owner/repo/path`.
    pub id: String,
    /// Not unique, and not always a valid skill name.
    pub name: String,
    /// Empty where the catalog has none, or only a placeholder.
    pub description: String,
    /// The registry's label, such as `ClawHub`.
    pub source: String,
    /// The catalog's category, or `other`.
    pub category: String,
    /// Who the catalog says wrote it.
    pub author: Option<String>,
    /// The skill's version, in any form.
    pub version: Option<String>,
    /// The skill's licence, in any form.
    pub license: Option<String>,
    /// The skill's keywords.
    pub tags: Vec<String>,
    /// The operating systems that the skill is for.
    pub platforms: Vec<String>,
    /// The programs that the skill needs.
    pub commands: Vec<String>,
    /// The environment variables that the skill reads.
    pub env_vars: Vec<String>,
    /// The URL of the skill's page. It starts with `https://`; parse it as an [`HttpsUrl`] before
    /// fetching it.
    pub source_url: Option<String>,
    /// The URL of the skill's files, if the catalog gives one.
    pub download_url: Option<HttpsUrl>,
    /// The skill's install count, according to its registry.
    pub installs: Option<u64>,
    /// Whether there is a skill behind the row, and a way to find its files.
    pub installable: bool,
}

impl CatalogRow {
    /// Whether anyone could have published it. This follows from where `id` leads, never from a label, so
    /// neither a catalog nor a worker can vouch for a stranger's files.
    pub fn is_unverified(&self) -> bool {
        let plain = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        };
        let publishes = |prefix: &&str| {
            self.id
                .get(..prefix.len())
                .is_some_and(|id| id.eq_ignore_ascii_case(prefix))
        };
        !(self.download_url.is_none()
            && PUBLISHERS.iter().any(publishes)
            && self.id.split('/').all(plain))
    }

    /// Cuts text and lists to their limits and drops a page that is not HTTPS. An id is never changed,
    /// so a row whose id is unusable, or that has no name, source or category, is an error.
    pub fn fitted(mut self) -> Result<Self> {
        cut(&mut self.name, MAX_NAME_CHARS);
        cut(&mut self.description, MAX_DESCRIPTION_CHARS);
        let optional = [&mut self.author, &mut self.version, &mut self.license]
            .into_iter()
            .flatten();
        let lists = [
            &mut self.tags,
            &mut self.platforms,
            &mut self.commands,
            &mut self.env_vars,
        ];
        let items = lists.into_iter().flat_map(|list| {
            list.truncate(MAX_LIST_ITEMS);
            list
        });
        for label in [&mut self.source, &mut self.category]
            .into_iter()
            .chain(optional)
            .chain(items)
        {
            cut(label, MAX_LABEL_CHARS);
        }
        self.source_url = self.source_url.filter(|url| is_page(url));
        self.check().map(|()| self)
    }

    /// Whether every field keeps its limit. The host runs this on whatever a worker sends.
    pub fn check(&self) -> Result<()> {
        let label = |text: &String| fits(text, MAX_LABEL_CHARS);
        let list = |items: &Vec<String>| items.len() <= MAX_LIST_ITEMS && items.iter().all(label);
        let fields = [
            (
                "id",
                !self.id.is_empty() && self.id.len() <= MAX_ID_BYTES && is_visible(&self.id),
            ),
            (
                "name",
                !self.name.is_empty() && fits(&self.name, MAX_NAME_CHARS),
            ),
            (
                "description",
                fits(&self.description, MAX_DESCRIPTION_CHARS),
            ),
            ("source", !self.source.is_empty() && label(&self.source)),
            (
                "category",
                !self.category.is_empty() && label(&self.category),
            ),
            ("author", self.author.iter().all(label)),
            ("version", self.version.iter().all(label)),
            ("license", self.license.iter().all(label)),
            ("tags", list(&self.tags)),
            ("platforms", list(&self.platforms)),
            ("commands", list(&self.commands)),
            ("env_vars", list(&self.env_vars)),
            ("source_url", self.source_url.as_deref().is_none_or(is_page)),
        ];
        match fields.into_iter().find(|(_, good)| !good) {
            Some((field, _)) => Err(bad_row(format_args!(
                "its {field} is missing, malformed or too long"
            ))),
            None => Ok(()),
        }
    }
}

/// The rows in a file that the unpack worker wrote, each one checked. Stop at the first error.
pub fn read_rows(file: impl Read) -> impl Iterator<Item = Result<CatalogRow>> {
    let mut file = BufReader::with_capacity(64 << 10, file);
    std::iter::from_fn(move || {
        let row =
            frame::read::<CatalogRow>(&mut (&mut file).take(MAX_ROW_FRAME_BYTES)).transpose()?;
        Some(
            row.map_err(bad_row)
                .and_then(|row| row.check().map(|()| row)),
        )
    })
}

/// The refusal of a catalog with over [`MAX_ROWS`] rows.
pub fn too_many_rows() -> Error {
    Error::new(
        CatalogCode::CatalogTooLarge,
        format!("the catalog has over {MAX_ROWS} rows"),
        "Use a smaller catalog, or fewer of them.",
    )
}

fn bad_row(cause: impl std::fmt::Display) -> Error {
    Error::new(
        CatalogCode::CatalogRowInvalid,
        format!("a catalog row cannot be used: {cause}"),
        "Run `skillhost refresh`. If it happens again, report it as a bug.",
    )
}

fn fits(text: &str, max_chars: usize) -> bool {
    text.len() <= max_chars || text.chars().count() <= max_chars
}

fn cut(text: &mut String, max_chars: usize) {
    if text.len() > max_chars
        && let Cow::Owned(short) = shorten(text, max_chars)
    {
        *text = short;
    }
}

fn is_visible(text: &str) -> bool {
    text.bytes().all(|b| matches!(b, b' '..=b'~'))
        || !text.chars().any(|c| c.is_control() || is_invisible(c))
}

fn is_page(url: &str) -> bool {
    url.starts_with("https://") && url.len() <= MAX_URL_BYTES && is_visible(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(id: &str) -> CatalogRow {
        let name = "tides".into();
        let source = "Anthropic".into();
        let category = "other".into();
        CatalogRow {
            id: id.into(),
            name,
            source,
            category,
            ..CatalogRow::default()
        }
    }

    fn reread(row: &CatalogRow) -> Result<CatalogRow> {
        read_rows(&frame::encode(row).unwrap()[..]).next().unwrap()
    }

    #[test]
    fn only_a_publishers_own_folder_is_verified() {
        for id in [
            "anthropics/skills/skills/pdf",
            "OpenAI/skills/skills/.curated/x",
            "official/sea/tides",
        ] {
            assert!(!row(id).is_unverified(), "{id}");
        }
        for id in [
            "clawhub/pdf",
            "anthropics/skills-2/pdf",
            "anthropics/skills/../../a/b",
            "openai/skills/x#pull/1",
        ] {
            assert!(row(id).is_unverified(), "{id}");
        }
        let download_url = "https://a.example/SKILL.md".parse().ok();
        assert!(
            CatalogRow {
                download_url,
                ..row("anthropics/skills/skills/pdf")
            }
            .is_unverified()
        );
    }

    #[test]
    fn the_largest_row_is_refused_until_it_is_fitted() {
        let text = "𠀀".repeat(MAX_DESCRIPTION_CHARS + 1);
        let some = Some(text.clone());
        let list = vec![text.clone(); MAX_LIST_ITEMS + 1];
        let huge = CatalogRow {
            id: "i".repeat(MAX_ID_BYTES),
            name: text.clone(),
            description: text.clone(),
            source: text.clone(),
            category: text,
            author: some.clone(),
            version: some.clone(),
            license: some,
            tags: list.clone(),
            platforms: list.clone(),
            commands: list.clone(),
            env_vars: list,
            source_url: Some("javascript:alert(1)".into()),
            ..CatalogRow::default()
        };
        assert!(
            reread(&huge)
                .unwrap_err()
                .is(CatalogCode::CatalogRowInvalid)
        );
        let fitted = huge.fitted().unwrap();
        assert_eq!(
            (fitted.tags.len(), &fitted.source_url),
            (MAX_LIST_ITEMS, &None)
        );
        assert_eq!(reread(&fitted).unwrap(), fitted);
    }

    #[test]
    fn an_unusable_id_is_never_repaired() {
        for id in ["", "a\nb", "a\u{202e}b", &"i".repeat(MAX_ID_BYTES + 1)] {
            assert!(
                row(id).fitted().is_err() && reread(&row(id)).is_err(),
                "{id}"
            );
        }
    }
}
