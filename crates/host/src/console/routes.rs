//! Which request goes to which function. A GET shows a page and changes nothing; a POST acts, and leads to a page.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use serde::{Deserialize, de::DeserializeOwned};
use skillhost_engine::call::{Call, Unattended};
use skillhost_model::codes::Code;
use skillhost_shared::{CommonCode, Error, Result};
use skillhost_workspace::WorkspaceCode;
use url::form_urlencoded;

use super::Console;
use super::access::{Access, guard};
use super::link::PageLink;
use super::pages::{
    approvals, audit, compare, discover, job, package, permissions, run, runs, skill, skills,
    workspace, workspaces,
};
use super::ticks::TICK;
use super::view::{HtmlPage, failure, refusal};

/// One request, as passed to its handler, which runs on a thread where it may block.
pub struct PageRequest {
    pub console: Arc<Console>,
    pub call: Call,
    /// The query of a GET, or the form of a POST.
    encoded: Bytes,
}

impl PageRequest {
    /// The request's fields as `T`, which need not have all of them. A browser sends an empty field for one that was
    /// left alone, and a field for each box that is ticked.
    pub fn fields<T: DeserializeOwned>(&self) -> Result<T> {
        let all = form_urlencoded::parse(&self.encoded);
        let filled = all.filter(|(_, value)| !value.trim().is_empty());
        let (ticks, others): (Vec<_>, Vec<_>) = filled.partition(|(name, _)| name == TICK);
        let ticks = Vec::from_iter(ticks.into_iter().map(|(_, value)| value)).join(",");
        let encoded = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(others)
            .append_pair(TICK, &ticks)
            .finish();
        serde_urlencoded::from_str(&encoded).map_err(|cause| {
            Error::invalid(
                format!("the request is wrong: {cause}"),
                "Go back, and check what you entered.",
            )
        })
    }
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
        .route("/turn", act(approvals::turn_page))
        .route("/workspaces", show(workspaces::page))
        .route("/workspace", show(workspace::page))
        .route("/manage", act(workspace::manage))
        .route("/compare", show(compare::page))
        .route("/version", show(compare::raw))
        .route("/skills", show(skills::page))
        .route("/skill", show(skill::page))
        .route("/change", act(skills::change))
        .route("/permissions", show(permissions::page))
        .route("/switch", act(permissions::switch))
        .route("/revoke", act(permissions::revoke))
        .route("/folder", act(permissions::folder))
        .route("/discover", show(discover::page))
        .route("/refresh", act(discover::refresh))
        .route("/package", show(package::page))
        .route("/fetch", act(package::fetch))
        .route("/install", act(package::install))
        .route("/runs", show(runs::page))
        .route("/run", show(run::page))
        .route("/output", show(run::raw))
        .route("/audit", show(audit::page))
        .route("/faults", show(audit::faults))
        .route("/verify", act(audit::verify))
        .route("/job", show(job::page))
        .route("/decided", show(job::decided))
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
        .route(&format!("{}/", access.prefix), home)
        .nest(&access.prefix, pages)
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
        respond(
            console,
            true,
            query.unwrap_or_default().into(),
            move |visit| {
                Ok(match page(visit, visit.fields()?)?.into() {
                    PageResponse::Page(page) => {
                        let FlashQuery { told } = visit.fields()?;
                        page.render(&visit.console.notices.take(&told))
                    }
                    PageResponse::Elsewhere(link) => {
                        Redirect::to(&link.to_string()).into_response()
                    }
                    PageResponse::Raw(response) => response,
                })
            },
        )
    })
}

fn act<F: DeserializeOwned + 'static>(
    action: fn(&PageRequest, F) -> Result<PageLink>,
) -> MethodRouter<Arc<Console>> {
    post(
        move |State(console), form: Result<Bytes, BytesRejection>| async move {
            let form = match form {
                Ok(form) => form,
                Err(cause) => {
                    let error = Error::invalid(
                        "the form is too large or incomplete, so nothing was done",
                        "Go back, and enter less or tick fewer rows.",
                    );
                    return (cause.status(), failure(&error)).into_response();
                }
            };
            respond(console, false, form, move |visit| {
                Ok(Redirect::to(&action(visit, visit.fields()?)?.to_string()).into_response())
            })
            .await
        },
    )
}

/// A read is cancelled when the browser gives it up, as it does a search at the next key.
async fn respond(
    console: Arc<Console>,
    is_read: bool,
    encoded: Bytes,
    work: impl FnOnce(&PageRequest) -> Result<Response> + Send + 'static,
) -> Response {
    let visit = PageRequest {
        call: console.call(Arc::new(Unattended)),
        console,
        encoded,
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

fn status_of(error: &Error) -> StatusCode {
    match error {
        _ if error.is(CommonCode::InvalidArgument) => StatusCode::BAD_REQUEST,
        _ if error.is(CommonCode::NotFound)
            || error.is(Code::SkillNotFound)
            || error.is(WorkspaceCode::WorkspaceUnknown) =>
        {
            StatusCode::NOT_FOUND
        }
        _ if error.is(CommonCode::Internal) || error.is(CommonCode::Io) => {
            StatusCode::INTERNAL_SERVER_ERROR
        }
        _ => StatusCode::CONFLICT,
    }
}
