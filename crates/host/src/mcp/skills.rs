//! Enabled skills as `skill://` resources, under the MCP Skills extension.

use base64::Engine;
use rmcp::ErrorData;
use rmcp::model::{
    CacheScope, GetSkillResult, ListResourcesResult, ListSkillsResult, ReadResourceResult,
    Resource, ResourceContents, Skill, SkillResource, SkillResources,
};
use skillhost_engine::call::Call;
use skillhost_engine::ops::lookup::{self, Installed};
use skillhost_engine::ops::read::{DESCRIPTION_CHARS, listed, manifest_path};
use skillhost_engine::ops::readable::Readable;
use skillhost_model::codes::Code;
use skillhost_shared::protocol::unpack::rules::{MANIFEST, is_manifest};
use skillhost_shared::text::shorten;
use skillhost_shared::{CommonCode, EntryPath, Error, Result, SkillFile};
use skillhost_store::registry::Manifest;
use url::Url;

const SKILLS_A_PAGE: usize = 50;
/// What the extension lets one skill hold.
const MAX_FILES: usize = 512;
const MAX_BYTES: u64 = 16 << 20;

/// A page of the usable skills that win their names, and the cursor of the next.
fn page(call: &Call, cursor: Option<String>) -> Result<(Vec<Installed>, Option<String>)> {
    let mut skills = lookup::usable(call)?;
    skills.retain(|skill| {
        cursor
            .as_deref()
            .is_none_or(|after| skill.key().name.as_str() > after)
    });
    let more = skills.len() > SKILLS_A_PAGE;
    skills.truncate(SKILLS_A_PAGE);
    let next = skills
        .last()
        .filter(|_| more)
        .map(|last| last.key().name.to_string());
    Ok((skills, next))
}

fn uri(skill: &Installed, path: &str) -> Option<String> {
    let mut uri = Url::parse(&format!("skill://{}", skill.key().name)).ok()?;
    uri.path_segments_mut()
        .ok()?
        .extend(if is_manifest(path) { MANIFEST } else { path }.split('/'));
    Some(uri.into())
}

fn is_too_large(files: &[SkillFile]) -> bool {
    files.len() > MAX_FILES || files.iter().map(|file| file.size).sum::<u64>() > MAX_BYTES
}

/// `None` for a skill that breaks the extension's rules, as one with invalid YAML does. The tools still serve it.
fn entry(skill: &Installed, manifest: &Manifest) -> Option<Skill> {
    if is_too_large(&manifest.report.files) {
        return None;
    }
    let resources = manifest.report.files.iter().map(|file| {
        Some(SkillResource::new(
            uri(skill, file.path.as_str())?,
            format!("sha256:{}", file.sha256),
            file.size,
        ))
    });
    let frontmatter = serde_json::from_str(manifest.frontmatter_json.as_ref()?).ok()?;
    let entry = Skill::new(
        uri(skill, MANIFEST)?,
        frontmatter,
        SkillResources::Files(resources.collect::<Option<_>>()?),
    );
    entry.validate().is_ok().then_some(entry)
}

pub fn list(call: &Call, cursor: Option<String>) -> Result<ListSkillsResult> {
    let (skills, next_cursor) = page(call, cursor)?;
    let entries = skills.iter().filter_map(|skill| {
        Readable::of(call, skill)
            .map(|readable| entry(skill, &readable.manifest))
            .transpose()
    });
    let mut result = ListSkillsResult::with_all_items(entries.collect::<Result<_>>()?)
        .with_ttl_ms(0)
        .with_cache_scope(CacheScope::Private);
    result.next_cursor = next_cursor;
    Ok(result)
}

pub fn resources(call: &Call, cursor: Option<String>) -> Result<ListResourcesResult> {
    let (skills, next_cursor) = page(call, cursor)?;
    let resource = |skill: Installed| {
        let uri = uri(&skill, MANIFEST)?;
        let view = skill.view(call);
        Some(
            Resource::new(uri, view.name.as_str())
                .with_description(shorten(&view.description, DESCRIPTION_CHARS))
                .with_mime_type("text/markdown"),
        )
    };
    let mut result =
        ListResourcesResult::with_all_items(skills.into_iter().filter_map(resource).collect());
    result.next_cursor = next_cursor;
    Ok(result)
}

pub fn get(call: &Call, uri: &str) -> Result<GetSkillResult> {
    let (skill, _) = resolve(call, uri)?;
    let entry = entry(&skill, &Readable::of(call, &skill)?.manifest)
        .filter(|entry| entry.uri == uri)
        .ok_or_else(|| unknown(uri))?;
    Ok(GetSkillResult::new(entry)
        .with_ttl_ms(0)
        .with_cache_scope(CacheScope::Private))
}

pub fn read(call: &Call, uri: &str) -> Result<ReadResourceResult> {
    let (skill, path) = resolve(call, uri)?;
    let readable = Readable::of(call, &skill)?;
    let files = &readable.manifest.report.files;
    let path = if is_manifest(path.as_str()) {
        manifest_path(files)?
    } else {
        path
    };
    if is_too_large(files) && listed(files, &path)?.size > call.limits().text_read_bytes {
        return Err(unknown(uri));
    }
    let contents = match String::from_utf8(readable.read(&path)?) {
        Ok(text) => ResourceContents::text(call.secrets().redact(&text), uri).with_mime_type(
            if path.as_str().ends_with(".md") {
                "text/markdown"
            } else {
                "text/plain"
            },
        ),
        Err(binary) => ResourceContents::blob(
            base64::engine::general_purpose::STANDARD.encode(binary.as_bytes()),
            uri,
        ),
    };
    Ok(ReadResourceResult::new(vec![contents]))
}

fn resolve(call: &Call, uri: &str) -> Result<(Installed, EntryPath)> {
    let (name, path) = uri
        .strip_prefix("skill://")
        .and_then(|rest| rest.split_once('/'))
        .ok_or_else(|| unknown(uri))?;
    let decode = |text| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8()
            .map_err(|_| unknown(uri))
    };
    let skill = lookup::find(call, &decode(name)?)?;
    skill.require_usable(call)?;
    Ok((skill, decode(path)?.parse().map_err(|_| unknown(uri))?))
}

fn unknown(uri: &str) -> Error {
    Error::new(
        CommonCode::NotFound,
        format!("{uri} is not served here"),
        "Use a URI from skills/list, or the skill_describe tool.",
    )
}

/// Whatever a model may not have looks like an unknown resource.
pub fn protocol_error(error: Error) -> ErrorData {
    let message = format!("{error}. {}", error.hint());
    let data = Some(serde_json::json!({ "code": error.code() }));
    let absent = [
        Code::SkillNotFound.into(),
        Code::SkillDisabled.into(),
        Code::KeyWithheld.into(),
        CommonCode::NotFound.into(),
        CommonCode::InvalidArgument.into(),
    ];
    if absent.contains(&error.code()) {
        ErrorData::invalid_params(message, data)
    } else {
        ErrorData::internal_error(message, data)
    }
}
