//! A small internet on loopback: a TLS server for any host name, and a DNS server that knows no name.
//!
//! ```ignore
//! let net = TestNet::start();
//! net.serve("https://skills.example/tides.zip", Response::ok(zip));
//! let config = net.toml();
//! ```

mod daemon;
mod dns;
mod gitea;
mod github;
mod gitlab;
mod http;
mod http2;
mod package_index;
mod proxy;
mod registries;
mod server;

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use dns::DnsServer;
pub use gitea::Gitea;
pub use github::GitHub;
pub use gitlab::gitlab;
pub use http::{Request, Response};
pub use http2::Http2Front;
pub use proxy::{FilteringProxy, relay};
pub use registries::{Hub, Release, legacy_well_known, well_known};
pub use server::{Authority, Server};
use skillhost_model::settings::{NetworkSettings, RouteSettings};
use skillhost_shared::{protocol::fetch::Fetch, worker::Worker};
use skillhost_sources::net;
use tempfile::TempDir;

type Handler = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

#[derive(Default)]
struct Sites {
    hosts: BTreeSet<String>,
    /// Lines of the `[network]` table.
    settings: String,
    /// Where another server stands in front of this one.
    front: Option<SocketAddr>,
    pages: HashMap<(String, String), Response>,
    handlers: HashMap<String, Handler>,
}

pub struct TestNet {
    pub dns: DnsServer,
    pub server: Server,
    sites: Arc<Mutex<Sites>>,
    folder: TempDir,
}

impl TestNet {
    pub fn start() -> Self {
        let authority = Authority::generate();
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("ca.pem"), authority.pem()).unwrap();
        let sites = Arc::<Mutex<Sites>>::default();
        let served = sites.clone();
        let server = Server::tls(authority, move |request| {
            let sites = served.lock().unwrap();
            if let Some(page) = sites
                .pages
                .get(&(request.host.clone(), request.path.clone()))
            {
                return page.clone();
            }
            let handler = sites.handlers.get(&request.host).cloned();
            drop(sites);
            handler.map_or_else(Response::not_found, |handler| handler(request))
        });
        Self {
            dns: DnsServer::start(),
            server,
            sites,
            folder,
        }
    }

    /// Answers `url`, whatever its query, with `response` from now on. This comes before any handler.
    pub fn serve(&self, url: &str, response: Response) {
        let (host, path) = url
            .strip_prefix("https://")
            .and_then(|rest| rest.split_once('/'))
            .expect("a whole URL");
        self.route(host);
        self.sites
            .lock()
            .unwrap()
            .pages
            .insert((host.to_owned(), format!("/{path}")), response);
    }

    /// Answers every other request to `host` with `handler`.
    pub fn handle(
        &self,
        host: &str,
        handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) {
        self.route(host);
        self.sites
            .lock()
            .unwrap()
            .handlers
            .insert(host.to_owned(), Arc::new(handler));
    }

    /// Gives `host` a route although it serves nothing yet.
    pub fn route(&self, host: &str) {
        self.sites.lock().unwrap().hosts.insert(host.to_owned());
    }

    /// Takes the route of `host` away, so that it does not resolve.
    pub fn unroute(&self, host: &str) {
        self.sites.lock().unwrap().hosts.remove(host);
    }

    /// Ends the `[network]` table of [`Self::toml`] with `toml`, which may go on to tables of its own.
    pub fn configure(&self, toml: &str) {
        self.sites.lock().unwrap().settings = toml.to_owned();
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.server.requests()
    }

    /// The URL of every request so far, without its query.
    pub fn urls(&self) -> Vec<String> {
        self.requests()
            .iter()
            .map(|request| format!("https://{}{}", request.host, request.path))
            .collect()
    }

    pub fn address(&self) -> SocketAddr {
        let front = self.sites.lock().unwrap().front;
        front.unwrap_or(self.server.address())
    }

    /// The PEM file of the authority behind every host.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// Settings under which the hosts named so far lead here, and no other name resolves.
    pub fn settings(&self) -> NetworkSettings {
        let connect = self.address();
        let route = |host: &String| RouteSettings {
            host: host.parse().unwrap(),
            connect,
            ca: Some(self.ca_file()),
        };
        let route = self.sites.lock().unwrap().hosts.iter().map(route).collect();
        NetworkSettings {
            dns: vec![self.dns.address()],
            route,
            ..NetworkSettings::default()
        }
    }

    /// [`Self::settings`] as the `[network]` tables of a config file.
    pub fn toml(&self) -> String {
        let mut text = format!("[network]\ndns = [\"{}\"]\n", self.dns.address());
        text += &self.sites.lock().unwrap().settings;
        for RouteSettings { host, connect, .. } in self.settings().route {
            let ca = self.ca_file();
            text += &format!(
                "\n[[network.route]]\nhost = \"{host}\"\nconnect = \"{connect}\"\nca = {ca:?}\n"
            );
        }
        text
    }

    /// A real fetch worker with [`Self::settings`].
    pub fn worker(&self) -> Worker<Fetch> {
        worker_with(&self.settings())
    }
}

/// A real fetch worker with `settings`.
pub fn worker_with(settings: &NetworkSettings) -> Worker<Fetch> {
    let worker = Worker::spawn(super::programs()).unwrap();
    net::configure(&worker, settings).unwrap();
    worker
}
