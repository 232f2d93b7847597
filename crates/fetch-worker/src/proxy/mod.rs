//! A CONNECT proxy. It carries bytes both ways and never looks inside TLS.

pub mod grant;
mod request;
pub mod upstream;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
pub use request::ConnectTarget;
use request::Parsed;
use skillhost_shared::protocol::fetch::{FetchCode, PROXY_USER, Secret};
use skillhost_shared::text::one_line;
use skillhost_shared::{Digest, Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::{task::JoinSet, time::timeout};

/// Further clients wait in the listener's queue. Two descriptors each stay under macOS's default limit of 256.
const MAX_CONNECTIONS: usize = 100;
const REQUEST_TIME: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(1);
const TUNNEL_BUFFER_BYTES: usize = 64 << 10;

/// Decides what a proxy's clients reach.
pub trait Gate: Send + Sync + 'static {
    fn open(&self, target: &ConnectTarget) -> impl Future<Output = Result<TcpStream>> + Send;
}

/// Serves until it is dropped, which closes every tunnel.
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
        return refuse(client, 400, &error).await;
    };
    if expected.is_some() && request.basic_token.as_ref().map(Digest::of) != expected {
        let error = Error::invalid(
            "the proxy's password is missing or wrong",
            "Use the whole URL in HTTPS_PROXY.",
        );
        return refuse(client, 407, &error).await;
    }
    let mut server = match gate.open(&request.target).await {
        Ok(server) => server,
        Err(error) => {
            let by_rule = [
                FetchCode::HostRefused,
                FetchCode::AddressRefused,
                FetchCode::UrlRefused,
            ];
            return refuse(
                client,
                if by_rule.into_iter().any(|code| error.is(code)) {
                    403
                } else {
                    502
                },
                &error,
            )
            .await;
        }
    };
    client.set_nodelay(true)?;
    client
        .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
        .await?;
    server.write_all(&received[request.length..]).await?;
    tokio::io::copy_bidirectional_with_sizes(
        &mut client,
        &mut server,
        TUNNEL_BUFFER_BYTES,
        TUNNEL_BUFFER_BYTES,
    )
    .await?;
    Ok(())
}

/// The cause is also the reason phrase, which is all that most clients show.
async fn refuse(mut client: TcpStream, status: u16, error: &Error) -> io::Result<()> {
    let reason = one_line(error.message());
    let body = format!("skillhost: {reason}\n{}\n", error.hint());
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
