//! The messages of the fetch worker.

mod code;
mod endpoint;
mod key;

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU8;
use std::{fmt, time::Duration};

pub use code::FetchCode;
pub use endpoint::EndpointUrl;
pub use key::{BoundKey, KeyPlace};
use serde::{Deserialize, Serialize};

use super::Protocol;
use crate::confine::{Probe, Reach};
use crate::text::human_size;
use crate::{Error, HostName, HttpsUrl};

/// How much is kept of the body of an answer that is not a success.
pub const MAX_STATUS_BODY_BYTES: usize = 16 << 10;
/// A longer header value is treated as absent.
pub const MAX_HEADER_BYTES: usize = 512;
/// The largest request to a model endpoint, and the largest answer.
pub const MAX_MODEL_BYTES: usize = 8 << 20;
/// How many different refusals a proxy reports.
pub const MAX_REFUSALS: usize = 32;
/// The user name that goes with a proxy's password.
pub const PROXY_USER: &str = "skillhost";

/// The protocol of the fetch worker.
pub struct Fetch;

impl Protocol for Fetch {
    const BINARY: &'static str = "skillhost-fetch-worker";
    type Request = FetchRequest;
    type Reply = FetchReply;
}

/// What the host sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum FetchRequest {
    /// Try what the confinement should deny.
    Probe(Probe),
    /// Configure the worker: once, before anything is fetched. With a proxy, a loopback listener is
    /// attached.
    Configure(Network),
    /// Fetch URLs, writing their bodies to the attached socket. For each URL in turn come [`FetchReply::Head`],
    /// any [`FetchReply::Part`]s and [`FetchReply::End`]; any other reply ends the request.
    Get(Get),
    /// Be a CONNECT proxy on the attached TCP listener until [`FetchRequest::StopProxy`].
    Proxy {
        /// The only names that may be reached.
        hosts: Vec<HostName>,
        /// What clients must present, with [`PROXY_USER`].
        password: Option<Secret>,
    },
    /// Allow the given host names from now on, and report what has happened since the last report.
    RenewProxy(Vec<HostName>),
    /// Close the proxy and its tunnels, and report.
    StopProxy,
    /// From now on, do nothing but post to this model endpoint.
    BindModelEndpoint {
        /// Where to post.
        url: EndpointUrl,
        /// The bearer key.
        key: Option<Secret>,
    },
    /// Post JSON to the bound endpoint.
    Post {
        /// The request's body.
        json: String,
        /// The time limit.
        time: Duration,
    },
    /// Have the proxy also pass this server, which the owner's config names and which need not be public.
    AllowIndex(Server),
    /// Have the proxy end TLS for the host names of these keys, on later connections, and add the
    /// keys to requests.
    BindKeys(Vec<BoundKey>),
}

/// A name or an address, spelled as in a URL, with a port.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    /// The name or the address.
    pub host: String,
    /// The port.
    pub port: u16,
}

/// The port is left out if it is 443.
impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            443 => f.write_str(&self.host),
            port => write!(f, "{}:{port}", self.host),
        }
    }
}

/// What the worker sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum FetchReply {
    /// The answer to [`FetchRequest::Probe`].
    Probed(Reach),
    /// The settings, the proxy or the endpoint are in place.
    Ready,
    /// A successful answer begins.
    Head(Head),
    /// This many more bytes of its body are on the attached socket.
    Part(u32),
    /// The response's body has ended.
    End {
        /// Whether more was left unread.
        cut: bool,
    },
    /// A whole response: any response to a post, or the start of one that is not a success.
    Whole(Head, Vec<u8>),
    /// The next hop, after this many redirects, is not among the allowed host names. Nothing was
    /// sent to it.
    Detour(HttpsUrl, u8),
    /// The answer to [`FetchRequest::RenewProxy`] and [`FetchRequest::StopProxy`].
    Traffic(ProxyReport),
    /// The request failed. The worker can take another.
    Failed(Error),
    /// The answer to [`FetchRequest::BindKeys`]: the certificate, as PEM, under which the proxy ends TLS.
    Authority(String),
}

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    /// The secret's text.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// The owner's network settings, with files already read.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Network {
    /// Name servers; the system's if there are none.
    pub dns: Vec<SocketAddr>,
    /// The proxy for every name that has no route.
    pub proxy: Option<Upstream>,
    /// Networks and prefix lengths that DNS may answer from although they are not public.
    pub fake_ip_ranges: Vec<(IpAddr, u8)>,
    /// Names that go to a fixed address.
    pub routes: Vec<Route>,
    /// Authorities to trust beside the system's, as PEM.
    pub ca: Option<Vec<u8>>,
}

/// An HTTP proxy of the owner's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Upstream {
    /// The proxy's host name or address, as in a URL.
    pub host: String,
    /// The proxy's port.
    pub port: u16,
    /// `user:password`, if the proxy needs them.
    pub credentials: Option<Secret>,
    /// Keeps other programs from using the attached listener, through which the worker reaches the proxy.
    pub relay_password: Secret,
}

/// One name that goes to a fixed address.
#[derive(Debug, Serialize, Deserialize)]
pub struct Route {
    /// The name.
    pub host: HostName,
    /// The address to connect to for this host name.
    pub connect: SocketAddr,
    /// The only authorities to trust for it, as PEM; otherwise the system's.
    pub ca: Option<Vec<u8>>,
}

/// What to fetch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Get {
    /// Fetched side by side, and answered in this order.
    pub urls: Vec<HttpsUrl>,
    /// The size, time and redirect limits, and the allowed host names.
    pub rules: FetchRules,
}

/// The bounds of one [`Get`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FetchRules {
    /// The most bytes of all bodies together, after decoding.
    pub max_bytes: u64,
    /// Whether no setting can raise `max_bytes`.
    pub is_limit_fixed: bool,
    /// Whether a longer body is cut, rather than refused.
    pub cut: bool,
    /// Whether gzip is asked for and decoded.
    pub gzip: bool,
    /// The most redirects for each URL.
    pub redirects: u8,
    /// The longest wait without progress.
    pub idle_time: Duration,
    /// The time for everything.
    pub total_time: Duration,
    /// If given, the only host names that any hop may have.
    pub hosts: Option<Vec<HostName>>,
    /// What the caller has already; the server may then answer 304.
    pub unless: Validators,
    /// The media type to ask for.
    pub accept: Option<String>,
    /// The token for requests to one host name. No request that follows a redirect has it.
    pub token: Option<(HostName, Secret)>,
    /// Host names that the owner's config names, and which therefore need not be public.
    pub owners_hosts: Vec<HostName>,
    /// The most requests in flight.
    pub at_once: NonZeroU8,
    /// The HTTP versions to offer the server.
    pub http: HttpVersions,
    /// A URL to request in the background, only so that its connection is open for the next [`Get`].
    pub warm_up: Option<HttpsUrl>,
}

/// The versions of HTTP from which a server may choose.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HttpVersions {
    /// Each request in flight has its own connection, whose window grows to suit a large download.
    Http1,
    /// With HTTP/2, many small requests share one connection, and so one handshake.
    Http1Or2,
}

impl FetchRules {
    /// Whether `url` may be a hop.
    pub fn allows(&self, url: &HttpsUrl) -> bool {
        self.hosts
            .as_ref()
            .is_none_or(|hosts| url.host_name().is_some_and(|host| hosts.contains(&host)))
    }

    /// The refusal of a body over the size limit, whose length may have been `announced`.
    pub fn too_large(&self, url: &HttpsUrl, announced: Option<u64>) -> Error {
        let size = announced
            .map(|bytes| format!(" has {bytes} bytes and"))
            .unwrap_or_default();
        Error::new(
            FetchCode::DownloadTooLarge,
            format!(
                "{url}{size} goes over the download limit of {}",
                human_size(self.max_bytes)
            ),
            match self.is_limit_fixed {
                true => {
                    "That limit is fixed for a site's JSON. Get the skill from its own URL or an archive, or tell the site's owner."
                }
                false => {
                    "Name the folder of one skill rather than a whole repository, or raise the limit under [limits]."
                }
            },
        )
    }
}

/// The failure of a request to `place` that `failed`, such as "made no progress for", a time limit.
pub fn timed_out(place: impl fmt::Display, failed: &str, limit: Duration) -> Error {
    Error::new(
        FetchCode::FetchTimeout,
        format!("{place} {failed} {limit:?}"),
        "Check the connection and try again. Behind a proxy, set network.proxy in the config file.",
    )
}

/// What identifies a version of a resource, for a conditional request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validators {
    /// The response's `ETag`.
    pub etag: Option<String>,
    /// The response's `Last-Modified`.
    pub last_modified: Option<String>,
}

/// The status and the useful headers of an answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    /// Where redirects led. A model endpoint has none.
    pub redirected_to: Option<HttpsUrl>,
    /// The HTTP status.
    pub status: u16,
    /// The body's announced length, unless it is encoded.
    pub length: Option<u64>,
    /// `Content-Type`.
    pub content_type: Option<String>,
    /// For a later conditional request.
    pub validators: Validators,
    /// How long the server asks to be left alone, by `Retry-After` or a rate limit's reset time.
    pub retry_after: Option<Duration>,
    /// The requests left under its rate limit.
    pub rate_remaining: Option<u64>,
}

/// What passed through a proxy and what did not.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyReport {
    /// The names to which a tunnel was opened.
    pub reached: Vec<HostName>,
    /// At most [`MAX_REFUSALS`] targets that were requested and not reached.
    pub refused: Vec<ProxyRefusal>,
}

/// One target that a proxy's client did not reach.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyRefusal {
    /// The name or address, with `:port` unless that is 443. The client chose it.
    pub target: String,
    /// Why. `host_refused` means that a grant would fix it.
    pub reason: Error,
}
