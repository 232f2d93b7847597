//! GET: redirects, the checks of every hop, and many files at once.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, Response, header};
use skillhost_shared::protocol::fetch::{
    Fetch, FetchCode, FetchReply, FetchRules, Get, MAX_STATUS_BODY_BYTES, timed_out,
};
use skillhost_shared::worker::HostChannel;
use skillhost_shared::worker_log;
use skillhost_shared::{Error, HttpsUrl, IoContext, Result};
use tokio::sync::{OnceCell, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::body::Body;
use crate::client::{Client, broken};
use crate::head;
use crate::network::{Destination, HTTPS_PORT};

/// The status is known by then, so a body that stalls is not worth a long wait.
const STATUS_BODY_TIME: Duration = Duration::from_secs(2);

/// What the requests of one [`Get`] share.
struct GetContext {
    client: Arc<Client>,
    rules: FetchRules,
    /// First hops share one lookup for each host name. A redirect always makes its own.
    first_hops: HashMap<String, OnceCell<Result<Destination>>>,
    /// The position of the URL whose answer the host is waiting for.
    turn: watch::Sender<usize>,
}

enum HopResult {
    Answer {
        response: Response,
        redirected_to: Option<HttpsUrl>,
    },
    Detour(HttpsUrl, u8),
}

/// The way to the host: each write is announced on the channel, then made to the attached socket.
pub struct Parts<'a> {
    pub channel: &'a HostChannel<Fetch>,
    pub socket: UnixStream,
}

impl Write for Parts<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.channel.send(
            &FetchReply::Part(bytes.len().try_into().map_err(io::Error::other)?),
            &[],
        )?;
        self.socket.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Fetches everything, giving the reply that ends the request early, if there is one.
pub async fn run(
    client: Arc<Client>,
    Get { urls, rules }: Get,
    parts: Parts<'_>,
) -> Result<Option<FetchReply>> {
    let place = urls.first().map_or("", host);
    let total_time = rules.total_time;
    let first_hops = urls
        .iter()
        .chain(&rules.warm_up)
        .map(|url| (host(url).to_owned(), OnceCell::new()))
        .collect();
    let job = Arc::new(GetContext {
        client,
        rules,
        first_hops,
        turn: watch::Sender::new(0),
    });
    if let Some(url) = &job.rules.warm_up
        && job.rules.allows(url)
    {
        tokio::spawn(job.clone().warm_up(url.clone()));
    }
    timeout(total_time, job.deliver(&urls, parts))
        .await
        .map_err(|_| timed_out(place, "did not finish in", total_time))?
}

fn host(url: &HttpsUrl) -> &str {
    url.expose().host_str().unwrap_or_default()
}

impl GetContext {
    async fn deliver(
        self: Arc<Self>,
        urls: &[HttpsUrl],
        mut parts: Parts<'_>,
    ) -> Result<Option<FetchReply>> {
        let rules = &self.rules;
        let channel = parts.channel;
        let mut start = urls.iter().enumerate().map(|(position, url)| {
            AbortOnDropHandle::new(tokio::spawn(self.clone().open(url.clone(), position)))
        });
        // Until a body is read, only a window of it arrives: in the kernel with HTTP/1.1, and in memory with HTTP/2.
        let mut in_flight = VecDeque::new();
        let at_once = usize::from(rules.at_once.get());
        let mut room = rules.max_bytes;
        for (position, url) in urls.iter().enumerate() {
            self.turn.send_replace(position);
            in_flight.extend(start.by_ref().take(at_once - in_flight.len()));
            let next = in_flight
                .pop_front()
                .expect("one request is started for each URL");
            let (response, redirected_to) = match next.await.map_err(Error::internal)?? {
                HopResult::Answer {
                    response,
                    redirected_to,
                } => (response, redirected_to),
                HopResult::Detour(url, redirects) => {
                    return Ok(Some(FetchReply::Detour(url, redirects)));
                }
            };
            let head = head::of(&response, redirected_to);
            // Nothing asks for a range, so a 206 would pass off a part as the whole.
            if !response.status().is_success() || head.status == 206 {
                return Ok(Some(FetchReply::Whole(head, self.start_of(response).await)));
            }
            let body = Body::new(response, rules.gzip)?;
            if !rules.cut && head.length.is_some_and(|length| length > room) {
                return Err(rules.too_large(url, head.length));
            }
            channel
                .send(&FetchReply::Head(head), &[])
                .doing("answer the host")?;
            let cut = body.copy(&mut parts, &mut room, rules.idle_time).await?;
            if cut && !rules.cut {
                return Err(rules.too_large(url, None));
            }
            channel
                .send(&FetchReply::End { cut }, &[])
                .doing("answer the host")?;
        }
        Ok(None)
    }

    /// Follows redirects up to the head of the last answer.
    async fn open(self: Arc<Self>, mut url: HttpsUrl, position: usize) -> Result<HopResult> {
        let redirects = self.rules.redirects;
        for hop in 0..=redirects {
            if !self.rules.allows(&url) {
                return Ok(HopResult::Detour(url, hop));
            }
            let response = tokio::select! {
                response = self.ask(&url, hop == 0) => response?,
                error = self.answer_timeout(&url, position) => return Err(error),
            };
            worker_log::step(format_args!("{url} answered {}", response.status()));
            if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
                return Ok(HopResult::Answer {
                    response,
                    redirected_to: (hop > 0).then_some(url),
                });
            }
            let location = response
                .headers()
                .get(header::LOCATION)
                .and_then(|to| str::from_utf8(to.as_bytes()).ok());
            let location =
                location.ok_or_else(|| broken(host(&url), &"a redirect names no location"))?;
            url = url.join(location).map_err(|refusal| {
                let hint = "Only redirects to plain HTTPS on port 443 are followed. Find another link to the file.";
                Error::new(FetchCode::UrlRefused, format!("{url} redirects, but {refusal}"), hint)
            })?;
        }
        Err(Error::new(
            FetchCode::TooManyRedirects,
            format!("more than {redirects} redirects, the last to {url}"),
            "Give the URL at which the file really is. A page that needs a login or cookies cannot be fetched.",
        ))
    }

    /// The idle time counts from a request's turn. Until then, earlier bodies may hold all of the server's streams.
    async fn answer_timeout(&self, url: &HttpsUrl, position: usize) -> Error {
        let mut turn = self.turn.subscribe();
        let _ = turn.wait_for(|&turn| turn >= position).await;
        sleep(self.rules.idle_time).await;
        timed_out(host(url), "did not answer in", self.rules.idle_time)
    }

    /// Leaves a connection to the host of `url` in the client's pool, which takes a request and all of its answer.
    async fn warm_up(self: Arc<Self>, url: HttpsUrl) {
        if let Ok(Ok(response)) = timeout(self.rules.idle_time, self.ask(&url, true)).await {
            self.start_of(response).await;
        }
    }

    async fn ask(&self, url: &HttpsUrl, is_first_hop: bool) -> Result<Response> {
        let name = url.host_name();
        let network = self.client.network();
        let locate = || async {
            match name
                .as_ref()
                .filter(|name| self.rules.owners_hosts.contains(name))
            {
                Some(name) => network.locate_owners(name.as_str(), HTTPS_PORT).await,
                None => network.locate(host(url)).await,
            }
        };
        let destination = match self.first_hops.get(host(url)).filter(|_| is_first_hop) {
            Some(shared) => shared.get_or_init(locate).await.clone()?,
            None => locate().await?,
        };
        let FetchRules {
            gzip,
            unless,
            accept,
            token,
            ..
        } = &self.rules;
        let token = token
            .as_ref()
            .filter(|(owner, _)| is_first_hop && Some(owner) == name.as_ref());
        let headers = [
            (
                header::ACCEPT_ENCODING,
                Some(if *gzip { "gzip" } else { "identity" }),
            ),
            (header::ACCEPT, accept.as_deref()),
            (header::IF_NONE_MATCH, unless.etag.as_deref()),
            (header::IF_MODIFIED_SINCE, unless.last_modified.as_deref()),
        ];
        let headers = headers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?.parse().ok()?)))
            .collect();
        self.client
            .send(
                Method::GET,
                url.expose(),
                destination,
                self.rules.http,
                |request| match token {
                    Some((_, token)) => request.headers(headers).bearer_auth(token.expose()),
                    None => request.headers(headers),
                },
            )
            .await
    }

    /// As much of an error's body as comes promptly, up to the limit. The status counts even if none does.
    async fn start_of(&self, response: Response) -> Vec<u8> {
        let mut start = Vec::new();
        let mut room = MAX_STATUS_BODY_BYTES as u64;
        if let Ok(body) = Body::new(response, self.rules.gzip) {
            let _ = timeout(
                STATUS_BODY_TIME,
                body.copy(&mut start, &mut room, STATUS_BODY_TIME),
            )
            .await;
        }
        start
    }
}
