//! The host names that a person granted to one run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use skillhost_shared::protocol::fetch::{
    BoundKey, FetchCode, MAX_REFUSALS, ProxyRefusal, ProxyReport, Server,
};
use skillhost_shared::{Error, HostName, Result};

use super::keys::{Authority, KeyedHost};
use super::{ConnectTarget, Gate, Passage};
use crate::client::Client;
use crate::network::HTTPS_PORT;

pub struct Grant {
    client: Arc<Client>,
    /// Made with the first key.
    authority: Mutex<Option<Authority>>,
    keyed: Mutex<HashMap<HostName, Arc<KeyedHost>>>,
    hosts: Mutex<Vec<HostName>>,
    index: Mutex<Option<Server>>,
    report: Mutex<ProxyReport>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Grant {
    pub fn new(client: Arc<Client>, hosts: Vec<HostName>) -> Self {
        Self {
            client,
            authority: Mutex::default(),
            keyed: Mutex::default(),
            hosts: Mutex::new(hosts),
            index: Mutex::default(),
            report: Mutex::default(),
        }
    }

    pub fn set_hosts(&self, hosts: Vec<HostName>) {
        *lock(&self.hosts) = hosts;
    }

    pub fn allow_index(&self, index: Server) {
        *lock(&self.index) = Some(index);
    }

    /// Gives the certificate that clients must trust for the host names of `keys`.
    pub fn bind_keys(&self, keys: Vec<BoundKey>) -> Result<String> {
        let mut slot = lock(&self.authority);
        let authority = slot.take().map_or_else(Authority::generate, Ok)?;
        let authority = slot.insert(authority);
        let mut by_host: HashMap<_, Vec<_>> = HashMap::new();
        for key in keys {
            by_host.entry(key.host.clone()).or_default().push(key);
        }
        for (name, keys) in by_host {
            let host = KeyedHost::new(name.clone(), keys, authority, self.client.clone())?;
            lock(&self.keyed).insert(name, Arc::new(host));
        }
        Ok(authority.pem())
    }

    pub fn take_report(&self) -> ProxyReport {
        std::mem::take(&mut lock(&self.report))
    }

    async fn connect(&self, target: &ConnectTarget) -> Result<Passage> {
        let network = self.client.network();
        if target.is_tunnel && *lock(&self.index) == Some(target.server()) {
            let destination = network.locate_owners(&target.host, target.port).await?;
            return Ok(Passage::Tunnel(
                network.dial(&target.host, &destination).await?,
            ));
        }
        // Checked before any lookup, since a DNS query can carry data out too.
        let name = evaluate(target, &lock(&self.hosts))?;
        let destination = network.locate(name.as_str()).await?;
        let keyed = lock(&self.keyed).get(&name).cloned();
        let passage = match keyed {
            Some(host) => Passage::Keyed(host, destination),
            None => Passage::Tunnel(network.dial(name.as_str(), &destination).await?),
        };
        let reached = &mut lock(&self.report).reached;
        if !reached.contains(&name) {
            reached.push(name);
        }
        Ok(passage)
    }
}

impl Gate for Grant {
    async fn open(&self, target: &ConnectTarget) -> Result<Passage> {
        self.connect(target).await.inspect_err(|reason| {
            let target = target.server().to_string();
            let refused = &mut lock(&self.report).refused;
            if refused.len() < MAX_REFUSALS
                && refused.iter().all(|earlier| earlier.target != target)
            {
                refused.push(ProxyRefusal {
                    target,
                    reason: reason.clone(),
                });
            }
        })
    }
}

/// The granted name that `target` asks for.
fn evaluate(
    ConnectTarget {
        host,
        port,
        is_tunnel,
    }: &ConnectTarget,
    granted: &[HostName],
) -> Result<HostName> {
    match host.parse::<HostName>() {
        Ok(name) if *is_tunnel && *port == HTTPS_PORT => {
            if granted.contains(&name) {
                return Ok(name);
            }
            let hint = format!(
                "Run it again with `--allow-host {name}`, or with that name in allow_hosts."
            );
            Err(Error::new(
                FetchCode::HostRefused,
                format!("{name} is not among the hosts allowed for this run"),
                hint,
            ))
        }
        _ => Err(Error::new(
            FetchCode::UrlRefused,
            format!("{host}:{port} is refused, as only HTTPS tunnels to a name on port 443 pass"),
            "Use an https:// URL with a host name and no port.",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tunnel_to_a_granted_name_on_port_443_passes() {
        let granted = ["a.example".parse().unwrap()];
        let code = |host: &str, port, is_tunnel| {
            evaluate(
                &ConnectTarget {
                    host: host.into(),
                    port,
                    is_tunnel,
                },
                &granted,
            )
            .err()
            .map(|error| error.code().to_owned())
        };
        assert_eq!(code("a.example.", 443, true), None);
        for host in ["b.a.example", "a.example.org", "aa.example"] {
            assert_eq!(code(host, 443, true).unwrap(), "host_refused");
        }
        for (host, port, is_tunnel) in [
            ("a.example", 80, true),
            ("a.example", 443, false),
            ("192.0.2.1", 443, true),
        ] {
            assert_eq!(code(host, port, is_tunnel).unwrap(), "url_refused");
        }
    }
}
