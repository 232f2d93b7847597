//! The files that a run kept. Only a raster image reaches the browser as what it is; SVG and HTML stay text.

use std::fs::File;
use std::io::{self, Read};

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use skillhost_engine::call::Call;
use skillhost_engine::ops::runs;
use skillhost_model::codes::Code;
use skillhost_model::ids::RunId;
use skillhost_shared::text::{multi_line, one_line};
use skillhost_shared::{EntryPath, Error, IoContext, Result};

use crate::console::link::PageLink;
use crate::console::routes::{PageRequest, PageResponse};
use crate::console::view::files::read_on;
use crate::console::view::{code, documents, notice};

const CHUNK_BYTES: u64 = 256 << 10;
/// Whatever a browser makes of the bytes, it has no origin, runs nothing and loads nothing.
const POLICY: &str = "sandbox; default-src 'none'; frame-ancestors 'none'";

fn image_type(path: &EntryPath) -> Option<&'static str> {
    match path.extension().as_str() {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}

/// The buttons for a kept file, and its preview. With `source`, Markdown and tables are shown as text.
pub fn preview(
    call: &Call,
    id: &RunId,
    path: &EntryPath,
    offset: u64,
    source: bool,
) -> (Markup, Markup) {
    let to = |page| PageLink::to(page).with("id", id).with("file", path);
    let kind = path.extension();
    let as_text = to("run").with("source", true).at("files");
    let is_plain = source || offset > 0;
    let tools = html! {
        div.actions {
            @if matches!(kind.as_str(), "md" | "markdown" | "csv" | "tsv") {
                @if is_plain { a.button href=(to("run").at("files")) { "Preview" } }
                @else { a.button href=(as_text) { "Source" } }
            }
            a.button href=(to("download")) { "Download" }
        }
    };
    if image_type(path).is_some() {
        return (
            tools,
            html! { div.picture { img src=(to("image")) alt={ "The image " (one_line(path.as_str())) }; } },
        );
    }
    let page = match runs::read_output(call, id, Some(path), offset) {
        Ok(page) => page,
        Err(error) if error.is(Code::NotText) => {
            return (
                tools,
                html! { p.more { "This kind of file has no preview. Download it to open it." } },
            );
        }
        Err(error) => return (tools, notice(&(&error).into())),
    };
    let text = page.text.trim_start_matches('\u{feff}');
    let is_whole = page.next_offset.is_none();
    let content = html! {
        (code::encoding_note(text))
        @match kind.as_str() {
            _ if page.size == 0 => p.more { "This file is empty." },
            "md" | "markdown" if !is_plain => (documents::markdown(text)),
            "csv" if !is_plain => (documents::table(text, b',', is_whole)),
            "tsv" if !is_plain => (documents::table(text, b'\t', is_whole)),
            _ => pre.text { (multi_line(text)) },
        }
        @if let Some(next) = page.next_offset { (read_on(&as_text, next, page.size)) }
    };
    (tools, content)
}

#[derive(Deserialize)]
pub struct OutputQuery {
    id: RunId,
    file: EntryPath,
}

pub fn image(visit: &PageRequest, which: OutputQuery) -> Result<PageResponse> {
    let not_one = || {
        Error::invalid(
            format!("{} is not a PNG, JPEG, GIF or WebP image", which.file),
            "Download it.",
        )
    };
    send(
        visit,
        &which,
        image_type(&which.file).ok_or_else(not_one)?,
        "inline",
    )
}

pub fn download(visit: &PageRequest, which: OutputQuery) -> Result<PageResponse> {
    send(visit, &which, "application/octet-stream", "attachment")
}

fn send(
    visit: &PageRequest,
    OutputQuery { id, file: path }: &OutputQuery,
    kind: &str,
    disposition: &str,
) -> Result<PageResponse> {
    let file = runs::find(&visit.call, id)?.open(path)?;
    let size = file
        .as_ref()
        .map_or(Ok(0), |file| file.metadata().map(|about| about.len()))
        .at("read", path)?;
    let name = utf8_percent_encode(&one_line(path.file_name()), NON_ALPHANUMERIC).to_string();
    let headers = [
        (header::CONTENT_TYPE, kind.to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
        (
            header::CONTENT_DISPOSITION,
            format!("{disposition}; filename*=UTF-8''{name}"),
        ),
        (header::CONTENT_SECURITY_POLICY, POLICY.to_owned()),
    ];
    Ok(PageResponse::Raw(
        (
            headers,
            file.map_or_else(Body::empty, |file| stream(file.take(size))),
        )
            .into_response(),
    ))
}

/// A chunk at a time, since a kept file may have hundreds of megabytes.
fn stream(file: io::Take<File>) -> Body {
    let next = |mut file: io::Take<File>| {
        let mut chunk = Vec::new();
        file.by_ref()
            .take(CHUNK_BYTES)
            .read_to_end(&mut chunk)
            .map(|length| (length > 0).then_some((chunk, file)))
    };
    Body::from_stream(futures_util::stream::try_unfold(
        file,
        move |file| async move { tokio::task::spawn_blocking(move || next(file)).await? },
    ))
}
