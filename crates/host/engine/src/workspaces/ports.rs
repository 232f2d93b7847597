//! Forwards ports of a workspace to the person's browser.
//!
//! A browser sends a host name's cookies to every port of it. So each forward has a random name
//! under `localhost`, and serves no other: its page shares no cookie, storage or service worker
//! with the person's own, and no other site or local user can guess its address.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_model::ids::random_hex;
use skillhost_sandbox::Dialer;
use skillhost_shared::{Digest, IoContext, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use super::lock;
use crate::call::Call;

const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
/// Browsers open connections ahead of need, and open another if one has been closed.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failure to accept, such as a lack of descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const BIND_ATTEMPTS: usize = 16;

/// A port of a workspace, and where the person's browser finds it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ForwardedPort {
    /// The port that a server in the workspace listens on.
    pub port: NonZeroU16,
    /// What the person opens in place of `http://localhost:PORT/`.
    pub url: String,
}

/// The forwards of one workspace.
#[derive(Default)]
pub(super) struct Ports {
    forwarded: Mutex<Vec<ForwardedPort>>,
    dialer: Arc<Mutex<Dialer>>,
}

impl Ports {
    pub fn forwarded(&self) -> Vec<ForwardedPort> {
        lock(&self.forwarded).clone()
    }

    /// Sends later connections to another sandbox.
    pub fn lead_to(&self, dialer: Dialer) {
        *lock(&self.dialer) = dialer;
    }

    /// Forwards each of `ports` that is not forwarded yet, until `call` is cancelled.
    pub fn forward(&self, call: &Call, ports: &[NonZeroU16]) -> Result<()> {
        let mut forwarded = lock(&self.forwarded);
        for &port in ports {
            if forwarded.iter().any(|known| known.port == port) {
                continue;
            }
            let _runtime = call.runtime().enter();
            let (outer_port, listeners) = listen().doing("listen on a port for the browser")?;
            let forward = Arc::new(Forward {
                host: format!("{}.localhost:{outer_port}", random_hex(12)),
                dialer: self.dialer.clone(),
                room: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
                port,
            });
            for listener in listeners {
                let serve = forward.clone().serve(listener);
                tokio::spawn(call.cancel.clone().run_until_cancelled_owned(serve));
            }
            let url = format!("http://{}/", forward.host);
            forwarded.push(ForwardedPort { port, url });
        }
        Ok(())
    }
}

/// Listens on one free port of both loopbacks. A browser tries either, and must find nobody else there.
fn listen() -> io::Result<(u16, Vec<TcpListener>)> {
    for _ in 0..BIND_ATTEMPTS {
        let v4 = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = v4.local_addr()?.port();
        let v6 = match std::net::TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
            Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => continue,
            // The machine may have no IPv6.
            bound => bound.ok(),
        };
        let listeners = std::iter::once(v4).chain(v6).map(|listener| {
            listener.set_nonblocking(true)?;
            TcpListener::from_std(listener)
        });
        return Ok((port, listeners.collect::<io::Result<_>>()?));
    }
    Err(io::ErrorKind::AddrInUse.into())
}

struct Forward {
    /// The `Host` header of the requests that are passed on.
    host: String,
    port: NonZeroU16,
    dialer: Arc<Mutex<Dialer>>,
    room: Arc<Semaphore>,
}

impl Forward {
    /// Dropping this future closes the listener and every connection.
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut connections = tokio::task::JoinSet::new();
        loop {
            let Ok((browser, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            while connections.try_join_next().is_some() {}
            let Ok(place) = self.room.clone().acquire_owned().await else {
                return;
            };
            let forward = self.clone();
            connections.spawn(async move {
                // Either end may hang up at any time.
                let _ = forward.relay(browser).await;
                drop(place);
            });
        }
    }

    /// A browser keeps a connection to one name, so after the first request's head the bytes pass unread. That
    /// carries WebSockets and streamed answers too.
    async fn relay(&self, mut browser: TcpStream) -> io::Result<()> {
        let mut head = Vec::new();
        let read =
            tokio::time::timeout(HEAD_TIMEOUT, read_head(&mut browser, &mut head, &self.host));
        match read.await?? {
            Verdict::Pass => {}
            Verdict::Misdirected => {
                let text = "Open the whole address that skillhost gave for this port, with its name under localhost.";
                return refuse(browser, "421 Misdirected Request", text).await;
            }
            Verdict::TooLarge => {
                let text = format!(
                    "A request can have {MAX_HEADERS} headers, and {MAX_HEAD_BYTES} bytes before its body."
                );
                return refuse(browser, "431 Request Header Fields Too Large", &text).await;
            }
        }
        let dialer = lock(&self.dialer).clone();
        let port = self.port;
        let Some(server) = tokio::task::spawn_blocking(move || dialer.dial(port.get())).await?
        else {
            let text = format!(
                "Nothing in the workspace listens on port {port}. Start its server, then reload."
            );
            return refuse(browser, "502 Bad Gateway", &text).await;
        };
        server.set_nonblocking(true)?;
        let mut server = TcpStream::from_std(server)?;
        server.set_nodelay(true)?;
        browser.set_nodelay(true)?;
        server.write_all(&head).await?;
        copy_bidirectional(&mut browser, &mut server)
            .await
            .map(drop)
    }
}

/// What becomes of a request, by its head.
#[derive(Debug, PartialEq)]
enum Verdict {
    Pass,
    Misdirected,
    TooLarge,
}

/// Reads into `head` until that holds a request's head, and tells whether the request is for `host`.
async fn read_head(browser: &mut TcpStream, head: &mut Vec<u8>, host: &str) -> io::Result<Verdict> {
    loop {
        head.reserve(4096);
        if browser.read_buf(head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some(verdict) = is_for(host, head) {
            return Ok(verdict);
        }
    }
}

/// Whether `bytes` begin a request for `host`. `None` if more are needed.
fn is_for(host: &str, bytes: &[u8]) -> Option<Verdict> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(bytes) {
        Ok(httparse::Status::Complete(_)) => {}
        Ok(httparse::Status::Partial) if bytes.len() < MAX_HEAD_BYTES => return None,
        Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
            return Some(Verdict::TooLarge);
        }
        Err(_) => return Some(Verdict::Misdirected),
    }
    let named = request
        .headers
        .iter()
        .filter(|header| header.name.eq_ignore_ascii_case("host"));
    // Hashes are compared, so that the time it takes tells nothing of the name.
    let named = named.map(|header| Digest::of(header.value.to_ascii_lowercase()));
    Some(match named.eq([Digest::of(host)]) {
        true => Verdict::Pass,
        false => Verdict::Misdirected,
    })
}

async fn refuse(mut browser: TcpStream, status: &str, text: &str) -> io::Result<()> {
    let answer = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n{text}",
        text.len()
    );
    browser.write_all(answer.as_bytes()).await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const HOST: &str = "ab12.localhost:5000";

    #[test]
    fn a_request_must_name_the_host_once() {
        for (headers, expected) in [
            ("Host: ab12.localhost:5000\r\n", Verdict::Pass),
            ("hOsT: AB12.localhost:5000\r\n", Verdict::Pass),
            ("Host: localhost:5000\r\n", Verdict::Misdirected),
            (
                "Host: ab12.localhost:5000\r\nHost: other\r\n",
                Verdict::Misdirected,
            ),
            ("Referer: ab12.localhost:5000\r\n", Verdict::Misdirected),
        ] {
            let request = format!("GET / HTTP/1.1\r\n{headers}\r\n");
            assert_eq!(
                is_for(HOST, request.as_bytes()),
                Some(expected),
                "{headers}"
            );
        }
        let endless = format!("GET /{}", "a".repeat(MAX_HEAD_BYTES));
        assert_eq!(is_for(HOST, endless.as_bytes()), Some(Verdict::TooLarge));
        for (others, expected) in [
            (MAX_HEADERS - 1, Verdict::Pass),
            (MAX_HEADERS, Verdict::TooLarge),
        ] {
            let request = format!(
                "GET / HTTP/1.1\r\nHost: {HOST}\r\n{}\r\n",
                "A: b\r\n".repeat(others)
            );
            assert_eq!(is_for(HOST, request.as_bytes()), Some(expected));
        }
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn a_head_is_judged_only_once_it_is_whole(path in "/[a-z]{0,20}", cut in any::<prop::sample::Index>()) {
            let request = format!("GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n");
            prop_assert_eq!(is_for(HOST, &request.as_bytes()[..cut.index(request.len())]), None);
        }
    }
}
