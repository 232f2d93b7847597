//! Reads one row of any of the catalog formats.

use serde::Deserialize;
use serde_json::Value;
use skillhost_shared::HttpsUrl;
use skillhost_shared::protocol::catalog::CatalogRow;

use super::locate::{self, Locators};

/// What Hermes writes for a skills.sh row that has no description.
const PLACEHOLDER: &str = "Indexed by skills.sh from";

/// Hermes copies YAML values unchecked, so any field may hold any type.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: Value,
    description: Value,
    overview: Value,
    source: Value,
    category: Value,
    author: Value,
    version: Value,
    license: Value,
    tags: Value,
    platforms: Value,
    commands: Value,
    #[serde(rename = "envVars")]
    env_vars: Value,
    #[serde(rename = "installIdentifier")]
    install_identifier: Value,
    identifier: Value,
    #[serde(rename = "docsPath")]
    docs_path: Value,
    #[serde(rename = "sourceUrl")]
    source_url: Value,
    id: Value,
    download_url: Value,
    installs: Value,
    extra: Value,
}

/// The row that `json` describes, unless it is malformed.
pub fn parse(json: &[u8]) -> Option<CatalogRow> {
    // serde would also take a list for the fields in order.
    let json = str::from_utf8(json)
        .ok()
        .filter(|json| json.starts_with('{'))?;
    let fields: Fields = serde_json::from_str(json).ok()?;
    let name = text(fields.name)?;
    let source_url = text(fields.source_url);
    let download_url: Option<HttpsUrl> = text(fields.download_url).and_then(|url| url.parse().ok());
    let located = locate::locate(Locators {
        name: &name,
        source: text(fields.source),
        install_identifier: text(fields.install_identifier),
        identifier: text(fields.identifier),
        docs_path: text(fields.docs_path),
        source_url: source_url.as_deref(),
        community_id: text(fields.id),
        has_download: download_url.is_some(),
    })?;
    let description = text(fields.description).filter(|text| !text.starts_with(PLACEHOLDER));
    let row = CatalogRow {
        id: located.id,
        name,
        description: description
            .or_else(|| text(fields.overview))
            .unwrap_or_default(),
        source: located.source,
        category: text(fields.category).unwrap_or_else(|| "other".into()),
        author: text(fields.author),
        version: text(fields.version),
        license: text(fields.license),
        tags: list(fields.tags),
        platforms: list(fields.platforms),
        commands: list(fields.commands),
        env_vars: list(fields.env_vars),
        source_url,
        download_url,
        installs: fields
            .installs
            .as_u64()
            .or_else(|| fields.extra["installs"].as_u64()),
        installable: located.installable,
    };
    row.fitted().ok()
}

fn text(value: Value) -> Option<String> {
    let text = match value {
        Value::String(text) if text.trim().len() == text.len() => text,
        Value::String(text) => text.trim().into(),
        Value::Number(number) => number.to_string(),
        Value::Array(_) => list(value).join(", "),
        Value::Object(mut person) => return text(person.remove("name")?),
        Value::Null | Value::Bool(_) => return None,
    };
    (!text.is_empty()).then_some(text)
}

fn list(value: Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.into_iter().filter_map(text).collect(),
        Value::String(items) => items
            .split(',')
            .filter_map(|item| text(item.into()))
            .collect(),
        single => text(single).into_iter().collect(),
    }
}
