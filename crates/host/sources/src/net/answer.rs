//! What a server can say besides giving what was asked for.

use std::time::Duration;

use skillhost_shared::protocol::fetch::{FetchCode, Head};
use skillhost_shared::text::shorten;
use skillhost_shared::{Error, HttpsUrl, Result};

const MAX_QUOTE_CHARS: usize = 200;

/// The outcome of a request that did not fail.
#[derive(Debug)]
#[must_use]
pub enum HttpAnswer<T> {
    /// The server sent the body.
    Body(T),
    /// The server answered with another status, such as 304 or 404.
    Status(Box<HttpStatus>),
    /// This many redirects led to this URL, whose host name is not allowed. Nothing was sent to it.
    Detour(HttpsUrl, u8),
}

impl<T> HttpAnswer<T> {
    /// The body; anything else is an error.
    pub fn body(self) -> Result<T> {
        match self {
            Self::Body(body) => Ok(body),
            Self::Status(status) => Err(status.error()),
            Self::Detour(url, _) => Err(Error::new(
                FetchCode::HostRefused,
                format!("the request leads to {url}, whose host has not been approved"),
                "Ask for that URL itself, so that a person can approve it.",
            )),
        }
    }

    /// The status, unless the server sent the body or was not asked.
    pub fn status(&self) -> Option<&HttpStatus> {
        match self {
            Self::Status(status) => Some(status),
            _ => None,
        }
    }

    /// This answer with the body converted.
    pub fn try_map<U>(self, convert: impl FnOnce(T) -> Result<U>) -> Result<HttpAnswer<U>> {
        Ok(match self {
            Self::Body(body) => HttpAnswer::Body(convert(body)?),
            Self::Status(status) => HttpAnswer::Status(status),
            Self::Detour(url, redirects) => HttpAnswer::Detour(url, redirects),
        })
    }
}

/// An answer that is not a success.
#[derive(Debug)]
pub struct HttpStatus {
    /// The URL that gave this status, without the query.
    pub url: String,
    /// The HTTP status.
    pub code: u16,
    /// How long the server asks to be left alone.
    pub retry_after: Option<Duration>,
    /// The requests left under its rate limit.
    pub rate_remaining: Option<u64>,
    /// The start of the response's body.
    pub body: Vec<u8>,
    /// Whether the URL had a query, which the body may repeat.
    had_query: bool,
}

impl HttpStatus {
    pub(super) fn new(url: String, had_query: bool, head: &Head, body: Vec<u8>) -> Self {
        Self {
            url,
            code: head.status,
            retry_after: head.retry_after,
            rate_remaining: head.rate_remaining,
            body,
            had_query,
        }
    }

    /// Whether the server turned the request down for coming too often.
    pub fn is_rate_limit(&self) -> bool {
        self.code == 429
            || (matches!(self.code, 403 | 503) && self.retry_after.is_some())
            || (self.code == 403 && self.rate_remaining == Some(0))
    }

    /// The server's own words after a colon; nothing if it sent none, or a web page.
    pub fn quote(&self) -> String {
        let text = String::from_utf8_lossy(&self.body)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        if text.is_empty() || text.starts_with('<') {
            return String::new();
        }
        format!(": {}", shorten(&text, MAX_QUOTE_CHARS))
    }

    /// This answer as a failure.
    pub fn error(&self) -> Error {
        let said = if self.had_query {
            String::new()
        } else {
            self.quote()
        };
        let message = format!("{} answered with status {}{said}", self.url, self.code);
        if self.is_rate_limit() {
            let wait = match self.retry_after.map(|pause| pause.as_secs().max(1)) {
                Some(seconds @ ..120) => format!("{seconds} s"),
                Some(seconds) => format!("{} minutes", seconds.div_ceil(60)),
                None => "a minute".to_owned(),
            };
            return Error::new(
                FetchCode::RateLimited,
                message,
                format!("The server wants a pause. Try again in {wait}."),
            );
        }
        let hint = match self.code {
            401 | 403 => {
                "Only public files are fetched. Download it another way and install the local file."
            }
            404 | 410 => "Check the URL; the file may have moved or be private.",
            500.. => "The fault is with the server. Try again later.",
            _ => "Check the URL.",
        };
        Error::new(FetchCode::HttpStatus, message, hint)
    }
}
