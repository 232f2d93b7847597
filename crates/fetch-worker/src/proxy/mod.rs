//! A CONNECT proxy. It carries bytes both ways, and looks inside TLS only for a remote host that
//! has keys.

pub mod grant;
mod keys;
mod request;
pub mod upstream;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::StatusCode;
use keys::KeyedHost;
pub use request::ConnectTarget;
use request::Parsed;
use skillhost_shared::protocol::fetch::{FetchCode, PROXY_USER, Secret};
use skillhost_shared::text::one_line;
use skillhost_shared::{Digest, Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::{task::JoinSet, time::timeout};

use crate::network::Destination;

/// Further clients wait in the listener's queue. Two descriptors each stay under macOS's default limit of 256.
const MAX_CONNECTIONS: usize = 100;
const REQUEST_TIME: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(1);
const TUNNEL_BUFFER_BYTES: usize = 64 << 10;

/// Decides what a proxy's clients reach.
pub trait Gate: Send + Sync + 'static {
    fn open(&self, target: &ConnectTarget) -> impl Future<Output = Result<Passage>> + Send;
}

/// How a client reaches its target.
pub enum Passage {
    /// Through this connection, unread.
    Tunnel(TcpStream),
    /// FetchRequest by request, with the host's keys added.
    Keyed(Arc<KeyedHost>, Destination),
}

/// Serves the proxy until the future is dropped, which closes every tunnel.
pub async fn serve(listener: TcpListener, password: Option<Secret>, gate: Arc<impl Gate>) {
    // Comparing digests keeps the time taken from telling how much of a guess was right.
    let expected = password.map(|password| {
        Digest::of(BASE64_STANDARD.encode(format!("{PROXY_USER}:{}", password.expose())))
    });
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => drop(connections.spawn(attend(client, expected, gate.clone()))),
                // Out of descriptors, or the client is gone already.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
}

async fn attend(
    mut client: TcpStream,
    expected: Option<Digest>,
    gate: Arc<impl Gate>,
) -> io::Result<()> {
    let mut received = Vec::new();
    let request = timeout(REQUEST_TIME, async {
        loop {
            match request::parse(&received) {
                Parsed::Incomplete if client.read_buf(&mut received).await? > 0 => {}
                parsed => return io::Result::Ok(parsed),
            }
        }
    });
    let Parsed::Complete(request) = request.await?? else {
        let error = Error::invalid(
            "this is not a proxy request, or it is too long",
            "Send CONNECT name:443.",
        );
        return refuse(client, StatusCode::BAD_REQUEST, &error).await;
    };
    if expected.is_some() && request.basic_token.as_ref().map(Digest::of) != expected {
        let error = Error::invalid(
            "the proxy's password is missing or wrong",
            "Use the whole URL in HTTPS_PROXY.",
        );
        return refuse(client, StatusCode::PROXY_AUTHENTICATION_REQUIRED, &error).await;
    }
    let passage = match gate.open(&request.target).await {
        Ok(passage) => passage,
        Err(error) => return refuse(client, status_of(&error), &error).await,
    };
    client.set_nodelay(true)?;
    client
        .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
        .await?;
    let sent_early = &received[request.length..];
    let mut server = match passage {
        Passage::Tunnel(server) => server,
        Passage::Keyed(host, destination) => {
            let (reader, writer) = client.split();
            let connection = tokio::io::join(sent_early.chain(reader), writer);
            return host.serve(connection, &destination).await;
        }
    };
    server.write_all(sent_early).await?;
    tokio::io::copy_bidirectional_with_sizes(
        &mut client,
        &mut server,
        TUNNEL_BUFFER_BYTES,
        TUNNEL_BUFFER_BYTES,
    )
    .await?;
    Ok(())
}

fn status_of(error: &Error) -> StatusCode {
    let by_rule = [
        FetchCode::HostRefused,
        FetchCode::AddressRefused,
        FetchCode::UrlRefused,
    ];
    match by_rule.into_iter().any(|code| error.is(code)) {
        true => StatusCode::FORBIDDEN,
        false => StatusCode::BAD_GATEWAY,
    }
}

/// The body of a refusal.
fn explanation(error: &Error) -> String {
    format!(
        "skillhost: {}\n{}\n",
        one_line(error.message()),
        error.hint()
    )
}

/// The cause is also the reason phrase, which is all that most clients show.
async fn refuse(mut client: TcpStream, status: StatusCode, error: &Error) -> io::Result<()> {
    let reason = one_line(error.message());
    let body = explanation(error);
    let status = status.as_u16();
    let challenge = if status == 407 {
        "Proxy-Authenticate: Basic realm=\"skillhost\"\r\n"
    } else {
        ""
    };
    let answer = format!(
        "HTTP/1.1 {status} skillhost: {reason}\r\n{challenge}Content-Type: text/plain; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    client.write_all(answer.as_bytes()).await?;
    client.shutdown().await?;
    // Closing with input unread would reset the connection, and the client might never see why.
    timeout(LINGER, tokio::io::copy(&mut client, &mut tokio::io::sink()))
        .await?
        .map(drop)
}
