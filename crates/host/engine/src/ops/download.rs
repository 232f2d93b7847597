//! From a source to a package that waits, unopened, to be inspected or installed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::ArtifactId;
use skillhost_shared::protocol::catalog::CatalogRow;
use skillhost_shared::protocol::fetch::Fetch;
use skillhost_shared::worker::Worker;
use skillhost_shared::{Digest, Error, HttpsUrl, Result};
use skillhost_sources::net::{self, FetchCode, Progress};
use skillhost_sources::package::LeaveOut;
use skillhost_sources::package::{Container, UnpackJob};
use skillhost_sources::source::{
    self, Access, AllowedHostNames, Fetched, Fetcher, Programs, Source, SourceCode, Token,
};

use super::catalog;
use crate::call::Call;
use crate::caller::Caller;
use crate::card::{Block, Card, CardKind, Danger, Gravity, Phrase, Section};
use crate::gate::{self, Binding, Connect};
use crate::tasks::{Artifact, PackageSlot, TasksMessage};
use crate::wording::Hint;
use crate::workers::PoolMessage;

/// A package that has been downloaded and staged.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Downloaded {
    pub(crate) artifact_id: ArtifactId,
    /// After redirects, and without its query.
    pub final_url: String,
    pub(crate) sha256: Digest,
    pub(crate) size: u64,
    pub(crate) expires_in_s: u64,
}

/// What the caller means by `text`. Only a person can mean a local path.
pub fn resolve(call: &Call, text: &str) -> Result<Source> {
    let typed = match call.caller {
        Caller::Person => Source::parse(text),
        Caller::Model => remote(call, text),
    };
    let is_local = typed
        .as_ref()
        .is_ok_and(|source| source.local_path().is_some());
    if !is_local && let Some(on_forge) = Source::on_forge(text, call.forges()) {
        return on_forge;
    }
    let is_explicit = ["https://", "github:"]
        .iter()
        .any(|start| text.trim().to_lowercase().starts_with(start));
    if is_explicit || is_local {
        return typed;
    }
    let Some(row) = row_for(call, text, &typed)? else {
        return typed;
    };
    match (typed, Source::from_row(&row)?, &row.download_url) {
        // A row must not take over a repository's name, nor a stranger's repository a row's id.
        (Ok(typed), listed, Some(url)) if typed != listed => Err(Error::new(
            SourceCode::SourceAmbiguous,
            format!(
                "`{}` is a source of its own, but the catalog's row of that id leads to {url}",
                row.id
            ),
            format!(
                "Give the one that you mean: {url}{}.",
                typed
                    .url()
                    .map(|page| format!(" or {page}"))
                    .unwrap_or_default()
            ),
        )),
        (_, listed, _) => Ok(listed),
    }
}

/// Where the files of a search result are. A live result has no row, but its id is a source.
pub fn resolve_entry(call: &Call, id: &str) -> Result<Source> {
    let typed = remote(call, id);
    row_for(call, id, &typed)?.map_or(typed, |row| Source::from_row(&row))
}

/// A model that gives a bare name is sent to its own search.
fn remote(call: &Call, text: &str) -> Result<Source> {
    let is_models_name = call.caller == Caller::Model && !text.contains(['/', ':']);
    Source::remote(text).map_err(|error| {
        match is_models_name && error.is(SourceCode::SourceInvalid) {
            true => error.with_hint(call.hint(Hint::SearchFirst)),
            false => error,
        }
    })
}

/// The catalog is downloaded for this only if the id means nothing without it.
fn row_for(call: &Call, id: &str, typed: &Result<Source>) -> Result<Option<CatalogRow>> {
    catalog::row(
        call,
        id.trim(),
        typed
            .as_ref()
            .is_err_and(|error| error.is(SourceCode::CatalogRowNeeded)),
    )
}

/// Downloads exactly `url`, after its card, and stages it for the call's task.
pub fn download(call: &Call, url: &str) -> Result<Downloaded> {
    let url: HttpsUrl = url.parse()?;
    gate::admit(call, [gate::Claim::Fetch(source::Address::of_url(&url))])?;
    approve(call, &url, None, None)?;
    let place = reserve(call)?;
    let scratch = call.places().scratch()?;
    let progress = &mut |received, total| call.frontend.progress(received, total);
    let fetch = || {
        call.fetching(|worker| {
            net::download(
                worker,
                &url,
                &call.limits().fetch().download(),
                &scratch,
                progress,
            )?
            .body()
        })
    };
    let ended = |body: &net::Download| json!({ "final_url": body.url.to_string(), "sha256": body.sha256, "size": body.size });
    let body = call.audited(
        ActorName::Fetch,
        "download",
        vec![json!({ "source": url.to_string() })],
        fetch,
        ended,
    )?;
    let final_url = body.url.to_string();
    let sha256 = body.sha256;
    let size = body.size;
    let artifact = stage(
        call,
        Artifact::new(Fetched::from_download(&url, body), place),
    )?;
    Ok(Downloaded {
        artifact_id: artifact.id.clone(),
        final_url,
        sha256,
        size,
        expires_in_s: call.limits().staged_seconds,
    })
}

/// How a source is asked for.
#[derive(Default)]
pub struct DownloadRequest<'a> {
    /// The skills that will be chosen from it, if that is known.
    pub wanted: &'a [String],
    /// Whether a person typed the source, rather than picking it from a list or leaving it to a model.
    pub typed: bool,
    /// Is told of the download in place of the call's frontend.
    pub progress: Option<Progress<'a>>,
}

/// Fetches a source. One that was typed needs no card, and neither does one that stays on the fixed
/// list of host names and needs no token.
pub fn obtain(
    call: &Call,
    source: &Source,
    DownloadRequest {
        wanted,
        typed,
        progress,
    }: DownloadRequest<'_>,
) -> Result<Arc<Artifact>> {
    let mut tell_frontend = |received, total| call.frontend.progress(received, total);
    let progress: Progress<'_> = match progress {
        Some(progress) => progress,
        None => &mut tell_frontend,
    };
    if source.local_path().is_none() {
        gate::admit(call, [gate::Claim::Fetch(source.address())])?;
    }
    // It starts while the package is downloaded or hashed.
    call.unpack_workers().send(PoolMessage::WarmUp);
    let mut fetch = |hosts, access| fetch(call, source, wanted, hosts, access, progress);
    match (source.local_path(), source.download_card()) {
        (Some(path), _) if typed => Ok(Artifact::new(
            open_local(path, source.leave_out())?,
            reserve(call)?,
        )),
        (Some(_), _) => Err(Error::new(
            SourceCode::LocalSourceRefused,
            "that source is a local path, which tools do not read",
            "A person can do it on the command line.",
        )),
        (None, _) if typed => fetch(AllowedHostNames::Any, Access::Person),
        (None, card) => match source.needs_git(call.forges()) {
            Some((_, refusal)) => Err(refusal),
            None => fetch_with_cards(call, source, card, &mut fetch),
        },
    }
}

/// Fetches what nobody typed, asking before it leaves the fixed list of host names or uses a token. `card` is the
/// URL of a source that is off the list from the start.
fn fetch_with_cards(
    call: &Call,
    source: &Source,
    card: Option<HttpsUrl>,
    fetch: &mut dyn FnMut(AllowedHostNames, Access) -> Result<Arc<Artifact>>,
) -> Result<Arc<Artifact>> {
    let (url, detour) = match card {
        Some(url) => (url, None),
        None => match (
            fetch(AllowedHostNames::Trusted, Access::Public),
            source.url(),
        ) {
            (Err(detour), Some(url)) if detour.is(FetchCode::HostRefused) => (url, Some(detour)),
            (Err(unseen), Some(url)) if unseen.is(SourceCode::TokenNeeded) => (url, None),
            (fetched, _) => return fetched,
        },
    };
    let token = token_for(call, source)?;
    approve(call, &url, detour.as_ref(), token.as_deref())?;
    fetch(
        AllowedHostNames::Any,
        if token.is_some() {
            Access::Token
        } else {
            Access::Public
        },
    )
}

fn open_local(path: &Path, leave_out: LeaveOut) -> Result<Fetched> {
    let mut package = source::open_local(path, leave_out)?;
    let is_lone_manifest =
        package.origin.sha256.is_some() && path.extension().is_some_and(|end| end == "md");
    if is_lone_manifest && path.with_file_name("scripts").is_dir() {
        package.origin.note =
            Some("Only this file is taken. For the scripts beside it, give its folder.".into());
    }
    Ok(package)
}

/// Keeps a package for later calls of the same task.
pub fn stage(call: &Call, artifact: Arc<Artifact>) -> Result<Arc<Artifact>> {
    call.tasks()
        .send(TasksMessage::Stage(call.task.clone(), artifact.clone()));
    Ok(artifact)
}

/// A package that the call's task, or one above it, has staged.
pub fn staged(call: &Call, id: ArtifactId) -> Result<Arc<Artifact>> {
    call.tasks()
        .call(|reply| TasksMessage::Artifact(call.task.id.clone(), id, reply))
}

/// A URL as cards show it: of a query, only its keys and length.
pub(crate) fn url_blocks(url: &HttpsUrl) -> Vec<Block> {
    std::iter::once(Block::fact("URL", url))
        .chain(Block::list("Query", url.query_summary()))
        .collect()
}

/// The token that could reach `source`, as a card names it.
fn token_for(call: &Call, source: &Source) -> Result<Option<String>> {
    let Some(forge) = source.forge(call.forges()) else {
        return Ok(None);
    };
    let programs = Programs {
        search_path: &call.places().search_path,
        is_cancelled: &|| call.cancel.is_cancelled(),
    };
    let token = Token::find(forge, programs, &call.places().scratch()?);
    Ok(token.map(|token| format!("{}, which goes to {} alone", token.name, forge.host)))
}

/// Asks before the person's own `git` is run on the remotes of `sources`, which nobody typed.
pub(super) fn approve_git<'a>(
    call: &Call,
    sources: impl Iterator<Item = &'a Source>,
) -> Result<()> {
    // What the policy refuses is never fetched, so it needs no card.
    let is_allowed = |source: &&Source| {
        gate::violations(call, &gate::Claim::Fetch(source.address()))
            .map_or(true, |found| found.is_empty())
    };
    let remotes: BTreeSet<_> = sources
        .filter(is_allowed)
        .filter_map(|source| Some(source.needs_git(call.forges())?.0))
        .collect();
    if remotes.is_empty() || call.caller != Caller::Person {
        return Ok(());
    }
    let effect = "Your git connects there with your keys and logins, also on a private network. Nothing is installed or run.";
    let blocks = remotes
        .iter()
        .map(|url| Block::fact("Remote", url))
        .chain([Block::fact("Effect", effect)]);
    let card = Card::new(
        CardKind::Download,
        Phrase::new("Fetch ")
            .hosts(&remotes)
            .words(" with your git?"),
        vec![Section::arranged(blocks.collect(), Vec::new())],
    );
    let limit = Danger::routine("The lock file names them. Your keys and logins are used.");
    ask_to_fetch(call, &remotes, card.with_dangers([limit]))
}

fn approve(call: &Call, url: &HttpsUrl, detour: Option<&Error>, token: Option<&str>) -> Result<()> {
    let mut blocks = url_blocks(url);
    blocks.extend(token.map(|token| {
        Block::Warning(format!("The repository may be private. It is fetched with {token}, and the agent can then read its skills."))
    }));
    blocks.extend(
        detour.map(|detour| Block::Warning(format!("It leaves the known registries: {detour}."))),
    );
    let effect = "It is downloaded for review, with whatever it redirects to or lists, on any public host. \
                  Nothing is installed or run.";
    blocks.push(Block::fact("Effect", effect));
    let host = url.expose().host_str().unwrap_or_default();
    let title = match token {
        Some(_) => Phrase::new("Use your token for ")
            .hosts([host])
            .path(url.expose().path())
            .words("?"),
        None => Phrase::new("Download from ").hosts([host]).words("?"),
    };
    let card = Card::new(
        CardKind::Download,
        title,
        vec![Section::arranged(blocks, Vec::new())],
    );
    let limit = match token {
        Some(_) => Danger::new(
            Gravity::Exposure,
            Phrase::new("The agent can then read its skills, even if it is private."),
        ),
        None => Danger::routine("That host sees the URL. Nothing is installed or run."),
    };
    ask_to_fetch(call, url, card.with_dangers([limit]))
}

/// Fails unless the person agrees to `card`, which is about fetching `url`.
pub(super) fn ask_to_fetch(call: &Call, url: &impl Serialize, card: Card) -> Result<()> {
    gate::ask(call, &FetchPlan { url, card }).map(drop)
}

struct FetchPlan<'a, Url> {
    url: &'a Url,
    card: Card,
}

impl<Url: Serialize> gate::Plan for FetchPlan<'_, Url> {
    type Effect = Connect;

    fn card(&self, _: &Call) -> Result<Card> {
        Ok(self.card.clone())
    }

    fn binding(&self) -> Result<Binding> {
        Binding::of(self.url)
    }

    /// A URL is all that the card shows, and it cannot change.
    fn recheck(&self, _: &Call) -> Result<Binding> {
        self.binding()
    }
}

fn reserve(call: &Call) -> Result<PackageSlot> {
    call.tasks()
        .call(|reply| TasksMessage::Reserve(call.task.id.clone(), reply))
}

fn fetch(
    call: &Call,
    source: &Source,
    wanted: &[String],
    hosts: AllowedHostNames,
    access: Access,
    progress: Progress<'_>,
) -> Result<Arc<Artifact>> {
    let place = reserve(call)?;
    let limits = &call.limits().fetch();
    let folder = &call.places().scratch()?;
    let unpack = &|container: &Container| {
        call.unpacking(|worker| UnpackJob::open(worker, container, &call.limits().package, folder))
    };
    // Without a second worker, the first does all the work.
    let second_worker = &|work: &mut dyn FnMut(&Worker<Fetch>)| {
        let _ = call.with_fetch_worker(|worker| {
            Ok(call.interruptible(worker.interrupter()?, || work(&worker)))
        });
    };
    let programs = Programs {
        search_path: &call.places().search_path,
        is_cancelled: &|| call.cancel.is_cancelled(),
    };
    let fetch = || {
        call.fetching(|worker| {
            source::fetch(
                source,
                Fetcher {
                    worker,
                    second_worker,
                    forges: call.forges(),
                    access,
                    programs,
                    limits,
                    folder,
                    hosts,
                    wanted,
                    unpack,
                    progress,
                },
            )
        })
    };
    let ended = |fetched: &Fetched| json!({ "final_url": fetched.origin.final_url, "sha256": fetched.origin.sha256 });
    let fetched = call.audited(
        ActorName::Fetch,
        "download",
        vec![json!({ "source": source.to_string() })],
        fetch,
        ended,
    )?;
    Ok(Artifact::new(fetched, place))
}
