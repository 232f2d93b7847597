//! HTTP clients whose sockets are pinned to checked addresses, while TLS verifies the name.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Method, RequestBuilder, Response};
use rustls::RootCertStore;
use skillhost_shared::protocol::fetch::{self, FetchCode, HttpVersions, PROXY_USER};
use skillhost_shared::worker_log;
use skillhost_shared::{Error, HostName, IoContext, Result};
use tokio::net::TcpListener;
use url::Url;

use crate::network::{DIAL_TIME, Destination, Network, connect_failed};
use crate::proxy::{self, ConnectTarget, Gate, Passage};
use crate::session::System;
use crate::tls::{self, SystemRoots};

const USER_AGENT: &str = concat!("skillhost/", env!("CARGO_PKG_VERSION"));
/// Shorter than servers commonly keep an idle connection, so that one is seldom closed just as it is reused.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// The most of one unread HTTP/2 body that waits in memory.
const STREAM_WINDOW: u32 = 1 << 20;
/// Bodies are read in order, so those that wait must never use up the window that the first one needs.
const CONNECTION_WINDOW: u32 = STREAM_WINDOW * u8::MAX as u32;

/// The latest checked destination of each host name. It is all that reqwest can resolve.
#[derive(Default)]
struct Pins(Mutex<HashMap<String, Pin>>);

struct Pin {
    destination: Destination,
    /// Why the relay could not connect, which reqwest does not pass on.
    failure: Option<Error>,
}

impl Pins {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Pin>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn destination(&self, host: &str) -> Result<Destination> {
        let found = self.lock().get(host).map(|pin| pin.destination.clone());
        found.ok_or_else(|| {
            Error::internal(format_args!("the addresses of {host} were never checked"))
        })
    }
}

impl Resolve for Pins {
    fn resolve(&self, name: Name) -> Resolving {
        let addresses = self
            .destination(name.as_str())
            .map(|destination| destination.addresses().to_vec());
        Box::pin(async move { Ok(Box::new(addresses?.into_iter()) as Addrs) })
    }
}

/// reqwest is given this relay on loopback as its proxy, so that downloads and scripts reach the owner's proxy in
/// one way, with the same errors.
struct ProxyRelay {
    network: Arc<Network>,
    pins: Arc<Pins>,
}

impl Gate for ProxyRelay {
    async fn open(&self, target: &ConnectTarget) -> Result<Passage> {
        let opened = self
            .network
            .dial(&target.host, &self.pins.destination(&target.host)?)
            .await;
        if let Some(pin) = self.pins.lock().get_mut(&target.host) {
            pin.failure = opened.as_ref().err().cloned();
        }
        opened.map(Passage::Tunnel)
    }
}

/// Connections are shared only between requests that trust the same authorities and take the same way.
#[derive(Clone, PartialEq, Eq, Hash)]
enum ClientKey {
    Plain,
    Direct,
    Proxied,
    OwnAuthority(HostName),
}

pub struct Client {
    network: Arc<Network>,
    pins: Arc<Pins>,
    system_roots: SystemRoots,
    owners_roots: RootCertStore,
    route_roots: HashMap<HostName, RootCertStore>,
    relay: Option<reqwest::Proxy>,
    built: Mutex<HashMap<(ClientKey, HttpVersions), reqwest::Client>>,
}

impl Client {
    /// `listener` is for the relay, and is needed if the settings name a proxy.
    pub fn new(
        settings: fetch::Network,
        listener: Option<TcpListener>,
        system: System,
    ) -> Result<Self> {
        let mut route_roots = HashMap::new();
        for route in &settings.routes {
            if let Some(pem) = &route.ca {
                let setting = format!("the `ca` file of the route to {}", route.host);
                route_roots.insert(route.host.clone(), tls::owners_store(&setting, pem)?);
            }
        }
        let owners_roots = match &settings.ca {
            Some(pem) => tls::owners_store("the file of network.ca", pem)?,
            None => RootCertStore::empty(),
        };
        let password = settings
            .proxy
            .as_ref()
            .map(|proxy| proxy.relay_password.clone());
        let network = Arc::new(Network::new(settings, system.dns)?);
        let pins = Arc::new(Pins::default());
        let mut relay = None;
        if let Some((listener, password)) = listener.zip(password) {
            let address = listener.local_addr().doing("find the relay's address")?;
            let proxy =
                reqwest::Proxy::all(format!("http://{address}")).map_err(Error::internal)?;
            relay = Some(proxy.basic_auth(PROXY_USER, password.expose()));
            let gate = Arc::new(ProxyRelay {
                network: network.clone(),
                pins: pins.clone(),
            });
            tokio::spawn(proxy::serve(listener, Some(password), gate));
        }
        Ok(Self {
            network,
            pins,
            system_roots: system.roots,
            owners_roots,
            route_roots,
            relay,
            built: Mutex::default(),
        })
    }

    pub fn network(&self) -> &Arc<Network> {
        &self.network
    }

    /// Sends one request to `destination`, with what `fill` adds to it. No redirect is followed.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        destination: Destination,
        http: HttpVersions,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let host = url.host_str().unwrap_or_default();
        let kind = match host
            .parse()
            .ok()
            .filter(|name| self.route_roots.contains_key(name))
        {
            _ if url.scheme() == "http" => ClientKey::Plain,
            Some(name) => ClientKey::OwnAuthority(name),
            None if destination.is_proxied() => ClientKey::Proxied,
            None => ClientKey::Direct,
        };
        match destination.addresses() {
            [] => worker_log::step(format_args!("asking {host} through the proxy")),
            addresses => worker_log::step(format_args!("asking {host} at {addresses:?}")),
        }
        self.pins.lock().insert(
            host.to_owned(),
            Pin {
                destination,
                failure: None,
            },
        );
        let request = fill(self.client(kind, http)?.request(method, url.clone()));
        let spare = match http {
            HttpVersions::Http1Or2 => request.try_clone(),
            HttpVersions::Http1 => None,
        };
        let sent = match (request.send().await, spare) {
            (Err(cause), Some(spare)) if was_never_sent(&cause) => spare.send().await,
            (sent, _) => sent,
        };
        sent.map_err(|cause| {
            let relayed = self
                .pins
                .lock()
                .get(host)
                .and_then(|pin| pin.failure.clone());
            relayed.unwrap_or_else(|| explain(host, cause))
        })
    }

    fn client(&self, kind: ClientKey, http: HttpVersions) -> Result<reqwest::Client> {
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = built.get(&(kind.clone(), http)) {
            return Ok(client.clone());
        }
        let roots = match &kind {
            ClientKey::Plain => RootCertStore::empty(),
            ClientKey::Direct | ClientKey::Proxied => {
                self.system_roots.store_with(&self.owners_roots)?
            }
            ClientKey::OwnAuthority(host) => self.route_roots[host].clone(),
        };
        // reqwest repeats only a request that an HTTP/2 server says it did not take, as when it retires a connection.
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::config(roots, http)?)
            .dns_resolver(self.pins.clone())
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .referer(false)
            .no_decompression()
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            // Shared out among the addresses, so that one that is dead leaves time for the next.
            .connect_timeout(DIAL_TIME)
            .pool_idle_timeout(KEEP_ALIVE)
            .user_agent(USER_AGENT);
        if kind == ClientKey::Proxied {
            builder = builder.proxy(
                self.relay
                    .clone()
                    .ok_or_else(|| Error::internal("the proxy has no relay"))?,
            );
        }
        let client = builder.build().map_err(Error::internal)?;
        built.insert((kind, http), client.clone());
        Ok(client)
    }
}

/// hyper cancels a request that waits for a free HTTP/2 stream when its connection is retired, and reqwest does not repeat it.
fn was_never_sent(failure: &reqwest::Error) -> bool {
    std::iter::successors(failure.source(), |&cause| cause.source())
        .filter_map(|cause| cause.downcast_ref())
        .any(hyper::Error::is_canceled)
}

/// The code and the innermost cause of a failed exchange with `host`. The URL, which may hold a token, is left out.
pub fn explain(host: &str, failure: reqwest::Error) -> Error {
    let failure = failure.without_url();
    let mut cause = failure.source().unwrap_or(&failure);
    // An I/O error hides the error that it wraps from `source`.
    while let Some(inner) = match cause.downcast_ref::<std::io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => cause.source(),
    } {
        cause = inner;
    }
    if failure.is_connect() && cause.is::<rustls::Error>() {
        Error::new(
            FetchCode::TlsFailed,
            format!("cannot make a secure connection to {host}: {cause}"),
            "Check this machine's clock. If the server or a proxy on the way has an authority of its own, name its \
             PEM file as network.ca in the config file.",
        )
    } else if failure.is_connect() {
        connect_failed(host, cause)
    } else {
        broken(host, cause)
    }
}

/// The failure of an answer that is cut short or garbled.
pub fn broken(host: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::new(
        FetchCode::TransferFailed,
        format!("the answer from {host} is incomplete or damaged: {cause}"),
        "Try again. If it happens again, the fault is with the server or a proxy on the way.",
    )
}
