//! A worker as the CONNECT proxy of one sandboxed script or package installer.

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

use skillhost_shared::protocol::fetch::{
    BoundKey, Fetch, FetchReply, FetchRequest, MAX_REFUSALS, PROXY_USER, Server,
};
use skillhost_shared::worker::Worker;
use skillhost_shared::{Digest, Error, HostName, Result};

use super::{GRACE, ProxyReport, Secret, ask, out_of_turn, prepare};

/// A name of 254 bytes, a colon and a port.
const MAX_TARGET_BYTES: usize = 260;

/// A new random password, for a listener that other programs on this machine can reach.
pub fn proxy_password() -> Result<Secret> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(Error::internal)?;
    Ok(Digest::of(random).to_string().into())
}

/// The value of `HTTPS_PROXY` for a proxy at `address`.
pub fn proxy_url(address: SocketAddr, password: Option<&Secret>) -> String {
    match password {
        Some(password) => format!("http://{PROXY_USER}:{}@{address}", password.expose()),
        None => format!("http://{address}"),
    }
}

/// Has a configured `worker` serve `listener`, a listening TCP socket, passing only `CONNECT name:443` for `hosts`.
/// It returns at once. The worker does nothing else from now on, so it must not go back to a pool.
pub fn start_proxy(
    worker: &Worker<Fetch>,
    listener: BorrowedFd<'_>,
    hosts: &[HostName],
    password: Option<&Secret>,
) -> Result<()> {
    prepare(
        worker,
        &FetchRequest::Proxy {
            hosts: hosts.to_vec(),
            password: password.cloned(),
        },
        &[listener],
    )
}

/// Has the proxy also pass the package index that the owner's config names, on its own port and network.
pub fn allow_index(worker: &Worker<Fetch>, index: Server) -> Result<()> {
    prepare(worker, &FetchRequest::AllowIndex(index), &[])
}

/// Has the proxy add `keys` to requests. Gives the certificate, as PEM, that its clients must trust
/// for the keys' host names.
pub fn bind_keys(worker: &Worker<Fetch>, keys: Vec<BoundKey>) -> Result<String> {
    match ask(worker, &FetchRequest::BindKeys(keys), &[], GRACE)? {
        FetchReply::Authority(pem) => Ok(pem),
        _ => Err(out_of_turn(worker)),
    }
}

/// Closes the proxy that was started with `hosts`, and says what was reached and refused.
pub fn stop_proxy(worker: &Worker<Fetch>, hosts: &[HostName]) -> Result<ProxyReport> {
    report(worker, &FetchRequest::StopProxy, hosts)
}

/// Has the proxy pass `hosts`, which include those that it had, and says what was reached and
/// refused since the last report.
pub fn renew_proxy(worker: &Worker<Fetch>, hosts: &[HostName]) -> Result<ProxyReport> {
    report(worker, &FetchRequest::RenewProxy(hosts.to_vec()), hosts)
}

fn report(
    worker: &Worker<Fetch>,
    request: &FetchRequest,
    hosts: &[HostName],
) -> Result<ProxyReport> {
    let FetchReply::Traffic(report) = ask(worker, request, &[], GRACE)? else {
        return Err(out_of_turn(worker));
    };
    let is_target = |text: &str| {
        text.len() <= MAX_TARGET_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic())
    };
    let is_sound = report.reached.len() <= hosts.len()
        && report.reached.iter().all(|host| hosts.contains(host))
        && report.refused.len() <= MAX_REFUSALS
        && report
            .refused
            .iter()
            .all(|refusal| is_target(&refusal.target));
    if is_sound {
        Ok(report)
    } else {
        Err(worker.misbehaved("an impossible report"))
    }
}
