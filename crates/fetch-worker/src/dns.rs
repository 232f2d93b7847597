//! Names to addresses, with no cache.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use hickory_resolver::config::{
    LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig, ResolverOpts,
};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::{Hosts, TokioResolver, system_conf};
use skillhost_shared::protocol::fetch::FetchCode;
use skillhost_shared::{Error, Result};

const CHECK_DNS: &str =
    "Check the connection, or name a DNS server with network.dns in the config file.";

/// The system's resolver settings, read while files can still be opened.
pub struct SystemDns {
    settings: Result<(ResolverConfig, ResolverOpts), String>,
    hosts: Vec<u8>,
}

impl SystemDns {
    pub fn load() -> Self {
        Self {
            settings: system_conf::read_system_conf().map_err(|cause| cause.to_string()),
            hosts: std::fs::read("/etc/hosts").unwrap_or_default(),
        }
    }
}

/// A machine without name servers can still use routes, so that failure waits for the first lookup.
pub struct Dns(Result<TokioResolver, String>);

impl Dns {
    /// Asks `servers` alone, or does as the system does if there are none.
    pub fn new(servers: &[SocketAddr], system: SystemDns) -> Self {
        let mut hosts = Hosts::default();
        let settings = if servers.is_empty() {
            // Bad lines are skipped; only a file that is not text fails, and then DNS answers.
            let _ = hosts.read_hosts_conf(&system.hosts[..]);
            system.settings
        } else {
            Ok((
                ResolverConfig::from_name_servers(servers.iter().map(name_server).collect()),
                ResolverOpts::default(),
            ))
        };
        Self(settings.and_then(|(config, mut options)| {
            options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
            options.cache_size = 0;
            options.use_hosts_file = ResolveHosts::Never;
            let builder =
                TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
            let mut resolver = builder
                .with_options(options)
                .build()
                .map_err(|cause| cause.to_string())?;
            resolver.set_hosts(Arc::new(hosts));
            Ok(resolver)
        }))
    }

    /// Every A and AAAA record of `name`: at least one.
    pub async fn resolve(&self, name: &str) -> Result<Vec<IpAddr>> {
        let failed = |cause: &str, hint| {
            Error::new(
                FetchCode::DnsFailed,
                format!("cannot find {name}: {cause}"),
                hint,
            )
        };
        let resolver = self
            .0
            .as_ref()
            .map_err(|cause| failed(&format!("no name server is known ({cause})"), CHECK_DNS))?;
        // The final dot keeps search domains from turning it into another name.
        match resolver
            .lookup_ip(format!("{}.", name.trim_end_matches('.')))
            .await
        {
            Ok(found) if found.iter().next().is_some() => Ok(found.iter().collect()),
            Err(cause) if !cause.is_no_records_found() => {
                Err(failed(&cause.to_string(), CHECK_DNS))
            }
            _ => Err(failed(
                "the name has no address",
                "Check the spelling, and that this machine is online.",
            )),
        }
    }
}

fn name_server(address: &SocketAddr) -> NameServerConfig {
    let mut server = NameServerConfig::udp_and_tcp(address.ip());
    for connection in &mut server.connections {
        connection.port = address.port();
    }
    server
}
