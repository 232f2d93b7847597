//! Hands the `[network]` table to a fetch worker.

use std::fs::File;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::path::Path;

use skillhost_model::settings::{NetworkSettings, RouteSettings};
use skillhost_shared::frame::MAX_FRAME_BYTES;
use skillhost_shared::protocol::fetch::{Fetch, FetchRequest, Network, Route};
use skillhost_shared::text::human_size;
use skillhost_shared::worker::Worker;
use skillhost_shared::{IoContext, Result};

use super::{prepare, proxy_password};

/// Several times a whole system bundle.
const MAX_CA_BYTES: u64 = 1 << 20;
/// The settings go to the worker in one frame, which holds more than the certificates.
const MAX_ALL_CA_BYTES: usize = MAX_FRAME_BYTES - (1 << 20);

/// Gives a new `worker` its settings. It fetches nothing without them.
pub fn configure(worker: &Worker<Fetch>, settings: &NetworkSettings) -> Result<()> {
    let mut network = Network {
        dns: settings.dns.clone(),
        fake_ip_ranges: settings
            .fake_ip_ranges
            .iter()
            .map(|&range| range.into())
            .collect(),
        ca: read_ca(settings.ca.as_deref(), "network.ca")?,
        ..Network::default()
    };
    let mut ca_bytes = network.ca.as_ref().map_or(0, Vec::len);
    for route in &settings.route {
        if network
            .routes
            .iter()
            .any(|earlier| earlier.host == route.host)
        {
            return Err(NetworkSettings::invalid(format_args!(
                "{} has two routes",
                route.host
            )));
        }
        let route = load(route)?;
        ca_bytes += route.ca.as_ref().map_or(0, Vec::len);
        if ca_bytes > MAX_ALL_CA_BYTES {
            let error = NetworkSettings::invalid(format_args!(
                "the `ca` files, counted once for each route, are over {} together",
                human_size(MAX_ALL_CA_BYTES as u64)
            ));
            return Err(error.with_hint(
                "Give each route a file with only its own authority, or name a shared file once, as network.ca.",
            ));
        }
        network.routes.push(route);
    }
    let Some(proxy) = settings.proxy.clone() else {
        return prepare(worker, &FetchRequest::Configure(network), &[]);
    };
    network.proxy = Some(proxy.into_upstream(proxy_password()?));
    // The worker may not listen by itself.
    let relay = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).doing("listen on loopback")?;
    prepare(worker, &FetchRequest::Configure(network), &[relay.as_fd()])
}

fn load(route: &RouteSettings) -> Result<Route> {
    let setting = format!("the `ca` of the route to {}", route.host);
    Ok(Route {
        host: route.host.clone(),
        connect: route.connect,
        ca: read_ca(route.ca.as_deref(), &setting)?,
    })
}

fn read_ca(path: Option<&Path>, setting: &str) -> Result<Option<Vec<u8>>> {
    let Some(path) = path else {
        return Ok(None);
    };
    let mut pem = Vec::new();
    let problem =
        match File::open(path).and_then(|file| file.take(MAX_CA_BYTES + 1).read_to_end(&mut pem)) {
            Ok(length) if length as u64 <= MAX_CA_BYTES => return Ok(Some(pem)),
            Ok(_) => "it is over 1 MiB".to_owned(),
            Err(cause) => cause.to_string(),
        };
    Err(NetworkSettings::invalid(format_args!(
        "cannot use {}, {setting}: {problem}",
        path.display()
    )))
}
