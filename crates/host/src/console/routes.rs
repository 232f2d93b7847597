//! Which request goes to which function. A GET shows a page and changes nothing; a POST acts, and leads to a page.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use serde::{Deserialize, de::DeserializeOwned};
use skillhost_engine::call::{Call, Unattended};
use skillhost_model::codes::Code;
use skillhost_shared::{CommonCode, Error, Result};
use url::form_urlencoded;

use super::Console;
use super::access::{Access, guard};
use super::link::PageLink;
use super::pages::{
    approvals, audit, discover, job, output, package, permissions, runs, skill, skills,
};
use super::view::{HtmlPage, failure, refusal};

/// One request, as passed to its handler, which runs on a thread where it may block.
pub struct PageRequest {
    pub console: Arc<Console>,
    pub call: Call,
}

/// What a GET gives.
pub enum PageResponse {
    Page(HtmlPage),
    Elsewhere(PageLink),
    Raw(Response),
}

impl From<HtmlPage> for PageResponse {
    fn from(page: HtmlPage) -> Self {
        Self::Page(page)
    }
}

/// The fields of a request that has none.
#[derive(Deserialize)]
pub struct NoFields {}

pub fn all(console: Arc<Console>, access: Arc<Access>) -> Router {
    let pages = Router::new()
        .route("/approvals", show(approvals::page))
        .route("/pending", show(approvals::pending))
        .route("/decide", act(approvals::decide))
        .route("/skills", show(skills::page))
        .route("/skill", show(skill::page))
        .route("/enable", act(skill::enable))
        .route("/change", act(skill::change))
        .route("/permissions", show(permissions::page))
        .route("/switch", act(permissions::switch))
        .route("/revoke", act(permissions::revoke))
        .route("/folder", act(permissions::folder))
        .route("/discover", show(discover::page))
        .route("/refresh", act(discover::refresh))
        .route("/package", show(package::page))
        .route("/fetch", act(package::fetch))
        .route("/install", act(package::install))
        .route("/runs", show(runs::list))
        .route("/run", show(runs::page))
        .route("/image", show(output::image))
        .route("/download", show(output::download))
        .route("/audit", show(audit::page))
        .route("/verify", act(audit::verify))
        .route("/job", show(job::page))
        .route("/cancel", act(job::cancel))
        .with_state(console);
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    let home = get(async || Redirect::to("approvals"));
    Router::new()
        .route(
            "/assets/console.css",
            asset(
                "text/css; charset=utf-8",
                include_str!("assets/console.css"),
            ),
        )
        .route(
            "/assets/console.js",
            asset(
                "text/javascript; charset=utf-8",
                include_str!("assets/console.js"),
            ),
        )
        .route(
            "/assets/icon.svg",
            asset("image/svg+xml", include_str!("assets/icon.svg")),
        )
        .route("/", home.clone())
        .route(&format!("{}/", access.prefix), home)
        .nest(&access.prefix, pages.clone())
        .merge(pages)
        .fallback(async || {
            refusal(
                StatusCode::NOT_FOUND,
                "There is no such page",
                "Check the address, or go back.",
            )
        })
        .layer(from_fn_with_state(access, guard))
}

fn show<Q, S>(page: fn(&PageRequest, Q) -> Result<S>) -> MethodRouter<Arc<Console>>
where
    Q: DeserializeOwned + 'static,
    S: Into<PageResponse> + 'static,
{
    #[derive(Deserialize)]
    struct FlashQuery {
        #[serde(default)]
        told: String,
    }
    get(move |State(console), RawQuery(query)| {
        respond(console, true, move |visit| {
            let query = query.unwrap_or_default().into_bytes();
            Ok(match page(visit, parse(&query)?)?.into() {
                PageResponse::Page(page) => page.render(
                    &visit
                        .console
                        .notices
                        .find(&parse::<FlashQuery>(&query)?.told),
                ),
                PageResponse::Elsewhere(link) => Redirect::to(&link.to_string()).into_response(),
                PageResponse::Raw(response) => response,
            })
        })
    })
}

fn act<F: DeserializeOwned + 'static>(
    action: fn(&PageRequest, F) -> Result<PageLink>,
) -> MethodRouter<Arc<Console>> {
    post(move |State(console), form: Bytes| {
        respond(console, false, move |visit| {
            Ok(Redirect::to(&action(visit, parse(&form)?)?.to_string()).into_response())
        })
    })
}

/// A read is cancelled when the browser gives it up, as it does a search at the next key.
async fn respond(
    console: Arc<Console>,
    is_read: bool,
    work: impl FnOnce(&PageRequest) -> Result<Response> + Send + 'static,
) -> Response {
    let visit = PageRequest {
        call: console.call(Arc::new(Unattended)),
        console,
    };
    let _abandoned = is_read.then(|| visit.call.cancel.clone().drop_guard());
    let ended =
        tokio::task::spawn_blocking(move || visit.call.span("console").in_scope(|| work(&visit)))
            .await
            .map_err(Error::internal);
    ended
        .flatten()
        .unwrap_or_else(|error| (status_of(&error), failure(&error)).into_response())
}

/// A query or a form as its type. A browser sends an empty field for one that was left alone.
fn parse<T: DeserializeOwned>(encoded: &[u8]) -> Result<T> {
    let filled = form_urlencoded::parse(encoded).filter(|(_, value)| !value.trim().is_empty());
    let encoded = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(filled)
        .finish();
    serde_urlencoded::from_str(&encoded).map_err(|cause| {
        Error::invalid(
            format!("the request is wrong: {cause}"),
            "Go back, and check what you entered.",
        )
    })
}

fn status_of(error: &Error) -> StatusCode {
    match error {
        _ if error.is(CommonCode::InvalidArgument) => StatusCode::BAD_REQUEST,
        _ if error.is(CommonCode::NotFound) || error.is(Code::SkillNotFound) => {
            StatusCode::NOT_FOUND
        }
        _ if error.is(CommonCode::Internal) || error.is(CommonCode::Io) => {
            StatusCode::INTERNAL_SERVER_ERROR
        }
        _ => StatusCode::CONFLICT,
    }
}
