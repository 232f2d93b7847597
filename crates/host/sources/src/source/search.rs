//! The registries' own search APIs, for when the catalog has none of their rows.

use serde_json::Value;
use skillhost_model::settings::FetchLimits;
use skillhost_shared::protocol::catalog::CatalogRow;
use skillhost_shared::protocol::fetch::Fetch;
use skillhost_shared::worker::Worker;
use skillhost_shared::{Error, Result};

use super::fetcher::{json_rules, parse_json};
use super::locator::{HostedSkill, Locator, build_url};
use super::{SourceKind, clawhub, parse, skillhub, skills_sh, unreadable};
use crate::net::{self, FetchRules};

/// The registries that [`search`] can ask.
pub const SEARCHABLE: [SourceKind; 3] = [
    SourceKind::ClawHub,
    SourceKind::SkillsSh,
    SourceKind::SkillHub,
];
const MAX_RESULTS: usize = 100;
const MAX_QUERY_CHARS: usize = 200;
const MAX_ANSWER_BYTES: u64 = 2 << 20;

/// At most `limit` rows, in the registry's order, each with an id that is a source. Malformed rows are left out.
/// It takes at most the time of a text read, and a rate limit is an error at once.
pub fn search(
    worker: &Worker<Fetch>,
    limits: &FetchLimits,
    registry: SourceKind,
    query: &str,
    limit: usize,
) -> Result<Vec<CatalogRow>> {
    let query = query
        .trim()
        .chars()
        .take(MAX_QUERY_CHARS)
        .collect::<String>();
    let limit = limit.min(MAX_RESULTS);
    if query.is_empty() || limit == 0 {
        return Ok(Vec::new());
    }
    let (api, path, [query_key, limit_key], list, row): (
        _,
        _,
        _,
        _,
        fn(&Value) -> Option<CatalogRow>,
    ) = match registry {
        SourceKind::ClawHub => (
            clawhub::API,
            "search",
            ["q", "limit"],
            "/results",
            clawhub_row,
        ),
        SourceKind::SkillsSh => (
            skills_sh::API,
            "search",
            ["q", "limit"],
            "/skills",
            skills_sh_row,
        ),
        SourceKind::SkillHub => (
            skillhub::API,
            "skills",
            ["keyword", "pageSize"],
            "/data/skills",
            skillhub_row,
        ),
        _ => return Err(Error::internal(format_args!("{registry} has no search"))),
    };
    let page = (registry == SourceKind::SkillHub).then_some("1");
    let url = build_url(
        api,
        &[path],
        &[
            (query_key, Some(&query)),
            (limit_key, Some(&limit.to_string())),
            ("page", page),
        ],
    )?;
    let read = net::read(
        worker,
        &url,
        &FetchRules {
            max_bytes: MAX_ANSWER_BYTES,
            ..json_rules(limits)
        },
    )?
    .body()?;
    let answer: Value = parse_json(&url, &read.bytes)?;
    let rows = answer
        .pointer(list)
        .and_then(Value::as_array)
        .ok_or_else(|| unreadable(&url, "it has no list of skills"))?;
    Ok(rows
        .iter()
        .filter_map(row)
        .filter_map(|row| row.fitted().ok())
        .take(limit)
        .collect())
}

fn text<'a>(row: &'a Value, pointer: &str) -> Option<&'a str> {
    row.pointer(pointer)?
        .as_str()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

fn row_of(
    locator: &Locator,
    name: &str,
    description: Option<&str>,
    author: Option<&str>,
) -> CatalogRow {
    CatalogRow {
        id: locator.to_string(),
        name: name.to_owned(),
        description: description.unwrap_or_default().to_owned(),
        source: locator.registry().to_string(),
        category: "other".to_owned(),
        author: author.map(str::to_owned),
        source_url: locator.url().map(|url| url.to_string()),
        installable: true,
        ..CatalogRow::default()
    }
}

/// Converts one of ClawHub's search results, which include rows of skills.sh.
fn clawhub_row(row: &Value) -> Option<CatalogRow> {
    let slug = text(row, "/slug")?;
    let owner = text(row, "/ownerHandle");
    let locator = match text(row, "/source") {
        Some("skills-sh") => parse::remote(
            text(row, "/install/reference").filter(|id| id.starts_with("skills-sh:"))?,
        ),
        _ => HostedSkill::new(owner, slug, None).map(Locator::ClawHub),
    };
    let found = row_of(
        &locator.ok()?,
        text(row, "/displayName").unwrap_or(slug),
        text(row, "/summary"),
        owner,
    );
    Some(CatalogRow {
        version: text(row, "/version").map(str::to_owned),
        installs: row["downloads"].as_u64(),
        ..found
    })
}

fn skills_sh_row(row: &Value) -> Option<CatalogRow> {
    let name = text(row, "/name")?;
    let source = text(row, "/source")?;
    let in_id = text(row, "/id").and_then(|id| id.strip_prefix(source)?.strip_prefix('/'));
    let locator = parse::remote(&format!(
        "skills-sh/{source}/{}",
        text(row, "/skillId").or(in_id).unwrap_or(name)
    ))
    .ok()?;
    Some(CatalogRow {
        installs: row["installs"].as_u64(),
        ..row_of(&locator, name, None, source.split('/').next())
    })
}

fn skillhub_row(row: &Value) -> Option<CatalogRow> {
    let slug = text(row, "/slug")?;
    let owner = text(row, "/namespace/handle");
    let locator = Locator::SkillHub(HostedSkill::new(owner, slug, None).ok()?);
    let description = text(row, "/description").or(text(row, "/description_zh"));
    let found = row_of(
        &locator,
        text(row, "/name").unwrap_or(slug),
        description,
        owner,
    );
    Some(CatalogRow {
        version: text(row, "/version").map(str::to_owned),
        installs: row["downloads"].as_u64(),
        ..found
    })
}
