//! Ends TLS for a remote host that has keys, adds them to its requests, and takes them out of its
//! answers.

mod authority;
mod insert;
mod scrub;
mod scrubbed_body;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use encoding_rs::Encoding;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use skillhost_shared::protocol::fetch::{BoundKey, FetchCode, HttpVersions};
use skillhost_shared::{Error, HostName, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use url::Url;

pub use self::authority::Authority;
use self::insert::insert_key;
use self::scrub::Scrubber;
use self::scrubbed_body::ScrubbedBody;
use super::{REQUEST_TIME, explanation, status_of};
use crate::client::Client;
use crate::network::{Destination, HTTPS_PORT};

/// The headers that describe one connection, and are not passed on to the next (RFC 9110, 7.6.1).
const OF_THE_CONNECTION: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// The headers with which an answer could come in parts or in another alphabet, where a key would
/// not be found.
const SHAPING_THE_ANSWER: [&str; 5] = [
    "a-im",
    "accept-charset",
    "if-range",
    "range",
    "request-range",
];

/// Some front servers would take the site's name from these in place of `Host`, which is set from the URL.
const NAMING_A_HOST: [&str; 4] = ["forwarded", "host", "x-forwarded-host", "x-host"];

/// A host name and the keys that are bound to it.
pub struct KeyedHost {
    name: HostName,
    keys: Vec<BoundKey>,
    scrubber: Arc<Scrubber>,
    acceptor: TlsAcceptor,
    client: Arc<Client>,
}

impl KeyedHost {
    pub fn new(
        name: HostName,
        keys: Vec<BoundKey>,
        authority: &Authority,
        client: Arc<Client>,
    ) -> Result<Self> {
        Ok(Self {
            scrubber: Arc::new(Scrubber::new(&keys)?),
            acceptor: authority.acceptor(&name)?,
            name,
            keys,
            client,
        })
    }

    /// Answers the requests on `connection` from the host at `destination`.
    pub async fn serve(
        &self,
        connection: impl AsyncRead + AsyncWrite + Unpin,
        destination: &Destination,
    ) -> io::Result<()> {
        let secure = timeout(REQUEST_TIME, self.acceptor.accept(connection)).await??;
        let answer = |request| async {
            let answer = self.forward(request, destination).await;
            Ok::<_, Infallible>(answer.unwrap_or_else(|error| self.refusal(&error)))
        };
        hyper::server::conn::http1::Builder::new()
            .title_case_headers(true)
            .serve_connection(TokioIo::new(secure), service_fn(answer))
            .await
            .map_err(io::Error::other)
    }

    async fn forward(
        &self,
        request: Request<Incoming>,
        destination: &Destination,
    ) -> Result<Response<ScrubbedBody>> {
        let mut url = url_of(&request, &self.name)?;
        let (head, body) = request.into_parts();
        let mut headers = head.headers;
        remove_connection_headers(&mut headers);
        for name in SHAPING_THE_ANSWER
            .into_iter()
            .chain(NAMING_A_HOST)
            .chain(["expect"])
        {
            headers.remove(name);
        }
        headers.insert(
            header::ACCEPT_ENCODING,
            HeaderValue::from_static("identity"),
        );
        for key in &self.keys {
            insert_key(key, &mut url, &mut headers);
        }
        let is_head = head.method == Method::HEAD;
        let fill = |request: reqwest::RequestBuilder| match body.is_end_stream() {
            true => request.headers(headers),
            false => request.headers(headers).body(reqwest::Body::wrap(body)),
        };
        let sent = self.client.send(
            head.method,
            &url,
            destination.clone(),
            HttpVersions::Http1,
            fill,
        );
        let (head, body) = Response::from(sent.await?).into_parts();
        check_readable(head.status, &head.headers, &self.name)?;
        let mut answer = Response::new(ScrubbedBody::new(body, self.scrubber.clone()));
        *answer.status_mut() = head.status;
        *answer.headers_mut() = self.scrub_headers(head.headers);
        // A placeholder is not as long as its key.
        if !is_head {
            answer.headers_mut().remove(header::CONTENT_LENGTH);
        }
        Ok(answer)
    }

    fn scrub_headers(&self, mut headers: HeaderMap) -> HeaderMap {
        remove_connection_headers(&mut headers);
        headers.remove(header::ACCEPT_RANGES);
        let clean = headers.iter().filter_map(|(name, value)| {
            let name = HeaderName::from_bytes(&self.scrubber.clean(name.as_ref())).ok()?;
            let value = HeaderValue::from_bytes(&self.scrubber.clean(value.as_bytes())).ok()?;
            Some((name, value))
        });
        clean.collect()
    }

    fn refusal(&self, error: &Error) -> Response<ScrubbedBody> {
        let body = ScrubbedBody::new(explanation(error).into(), self.scrubber.clone());
        let mut refusal = Response::new(body);
        *refusal.status_mut() = status_of(error);
        let plain_text = HeaderValue::from_static("text/plain; charset=utf-8");
        refusal
            .headers_mut()
            .insert(header::CONTENT_TYPE, plain_text);
        refusal
    }
}

fn refused(message: String, hint: &str) -> Error {
    Error::new(FetchCode::UrlRefused, message, hint)
}

/// The URL that `request` asks for, which must be on `host`: one server may hold other people's sites too.
fn url_of<B>(request: &Request<B>, host: &HostName) -> Result<Url> {
    let is_host = |named: &str| {
        let name = named
            .strip_suffix(&format!(":{HTTPS_PORT}"))
            .unwrap_or(named);
        name.parse().as_ref() == Ok(host)
    };
    let named = Vec::from_iter(request.headers().get_all(header::HOST));
    let in_target = request.uri().authority();
    if !matches!(named[..], [only] if only.to_str().is_ok_and(is_host))
        || in_target.is_some_and(|authority| !is_host(authority.as_str()))
    {
        let message = format!("a request on a connection to {host} names another host");
        return Err(refused(message, "Leave the Host header as the URL has it."));
    }
    if [Method::CONNECT, Method::TRACE].contains(request.method())
        || request
            .headers()
            .get(header::UPGRADE)
            .is_some_and(is_websocket)
    {
        let message = format!("{host} has a key, so it takes no WebSocket, CONNECT or TRACE");
        return Err(refused(
            message,
            "Use plain requests. Their answers may be streamed.",
        ));
    }
    let target = request.uri().path_and_query().map(|target| target.as_str());
    let url = target.filter(|target| target.starts_with('/'));
    url.and_then(|target| Url::parse(&format!("https://{host}{target}")).ok())
        .ok_or_else(|| refused(format!("a request to {host} has no path"), "Ask for a URL."))
}

fn is_websocket(protocol: &HeaderValue) -> bool {
    protocol.as_bytes().eq_ignore_ascii_case(b"websocket")
}

fn remove_connection_headers(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter();
    let listed = listed.flat_map(|list| list.to_str().unwrap_or_default().split(','));
    let listed = Vec::from_iter(listed.map(|name| name.trim().to_owned()));
    for name in listed.iter().map(String::as_str).chain(OF_THE_CONNECTION) {
        headers.remove(name);
    }
}

/// Whether text of this media type spells a key in ASCII. A client can ask for any charset through `Accept`, and
/// servers know many names for UTF-16 and EBCDIC, so an unknown name does not pass.
fn keeps_ascii(media_type: &HeaderValue) -> bool {
    let media_type = String::from_utf8_lossy(media_type.as_bytes()).to_ascii_lowercase();
    let parameters = media_type
        .split([';', ','])
        .filter_map(|part| part.split_once('='));
    let mut charsets = parameters.filter(|(name, _)| name.trim() == "charset");
    charsets.all(
        |(_, charset)| match charset.trim_matches([' ', '"', '\'']) {
            "" | "binary" => true,
            label => {
                Encoding::for_label(label.as_bytes()).is_some_and(Encoding::is_ascii_compatible)
            }
        },
    )
}

/// Fails for an answer in which a key could not be found.
fn check_readable(status: StatusCode, headers: &HeaderMap, host: &HostName) -> Result<()> {
    let has_other = |name, plain: &str| {
        let mut codings = headers
            .get_all(name)
            .iter()
            .filter(|value| !value.is_empty());
        codings.any(|coding| !coding.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    let mut types = headers.get_all(header::CONTENT_TYPE).iter();
    if status == StatusCode::PARTIAL_CONTENT
        || status.is_informational()
        || has_other(header::CONTENT_ENCODING, "identity")
        || has_other(header::TRANSFER_ENCODING, "chunked")
        || !types.all(keeps_ascii)
    {
        return Err(Error::new(
            FetchCode::TransferFailed,
            format!("{host} sent a partial or encoded answer, which cannot be checked for its key"),
            "The host was asked for a whole, unencoded one. The request has reached it.",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_charset_that_is_known_to_keep_ascii_passes() {
        let passes =
            |charset: &str| keeps_ascii(&format!("text/plain; Charset={charset}").parse().unwrap());
        for charset in [
            "UTF-8",
            "\"utf8\"; x=y",
            "ISO-8859-1",
            "gbk",
            "binary",
            "utf-8, text/html",
        ] {
            assert!(passes(charset), "{charset}");
        }
        for charset in [
            "UTF-16",
            "utf_16",
            "unicode",
            "UTF-32BE",
            "cp037",
            "utf-7",
            "utf-8;charset=ucs-2",
        ] {
            assert!(!passes(charset), "{charset}");
        }
    }

    #[test]
    fn a_request_must_name_its_connections_host() {
        let url = |target: &str, hosts: &[&str]| {
            let request = hosts.iter().fold(Request::get(target), |request, host| {
                request.header(header::HOST, *host)
            });
            let url = url_of(&request.body(()).unwrap(), &"a.example".parse().unwrap());
            url.ok().map(String::from)
        };
        for (target, host, expected) in [
            ("/x?y", "A.example:443", "https://a.example/x?y"),
            ("https://a.example/x", "a.example", "https://a.example/x"),
            (
                "//b.example/x",
                "a.example",
                "https://a.example//b.example/x",
            ),
        ] {
            assert_eq!(url(target, &[host]).unwrap(), expected);
        }
        for (target, hosts) in [
            ("/", &[][..]),
            ("/", &["b.example"]),
            ("/", &["a.example:8443"]),
            ("/", &["a.example", "b.example"]),
            ("https://b.example/", &["a.example"]),
            ("*", &["a.example"]),
        ] {
            assert_eq!(url(target, hosts), None, "{target} {hosts:?}");
        }
    }
}
