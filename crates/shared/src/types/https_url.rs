//! A URL that may be fetched.

use std::{fmt, str::FromStr};

use url::Url;

use crate::protocol::fetch::FetchCode;
use crate::{Error, HostName};

const MAX_BYTES: usize = 8192;

/// An HTTPS URL on port 443 with no user name, password or fragment.
///
/// `Display` and `Debug` leave out the query, which may hold a token. Serialising keeps it, so
/// results and logs take `to_string()`, never the value itself.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HttpsUrl(Url);

impl HttpsUrl {
    /// The whole URL, query included.
    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// The server's name, unless it is an IP address.
    pub fn host_name(&self) -> Option<HostName> {
        self.0.domain()?.parse().ok()
    }

    /// Resolves a link or a `Location` header against this URL. Its fragment, which is never sent, is dropped.
    pub fn join(&self, reference: &str) -> Result<Self, Error> {
        let mut url = self
            .0
            .join(reference)
            .map_err(|cause| refuse(format_args!("is not valid: {cause}")))?;
        url.set_fragment(None);
        url.try_into()
    }

    /// The query's keys and length, as a card shows them.
    pub fn query_summary(&self) -> Option<String> {
        let length = self.0.query()?.len();
        let keys: Vec<_> = self
            .0
            .query_pairs()
            .map(|(key, value)| if value.is_empty() { "…".into() } else { key })
            .collect();
        Some(format!("{length} bytes, with the keys {}", keys.join(", ")))
    }
}

/// The message never quotes the URL, which at this point may still hold a password.
fn refuse(reason: impl fmt::Display) -> Error {
    Error::new(
        FetchCode::UrlRefused,
        format!("the URL {reason}"),
        "Use a public https:// URL on port 443, with no user name, password or #fragment.",
    )
}

impl TryFrom<Url> for HttpsUrl {
    type Error = Error;

    fn try_from(url: Url) -> Result<Self, Error> {
        if url.scheme() != "https" {
            Err(refuse(format_args!("uses {}, not https", url.scheme())))
        } else if let Some(port) = url.port() {
            Err(refuse(format_args!("names port {port}")))
        } else if !url.username().is_empty() || url.password().is_some() {
            Err(refuse("has a user name or password"))
        } else if url.fragment().is_some() {
            Err(refuse("has a fragment"))
        } else if url.as_str().len() > MAX_BYTES {
            Err(refuse(format_args!("is over {MAX_BYTES} bytes long")))
        } else {
            Ok(Self(url))
        }
    }
}

impl FromStr for HttpsUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Url::parse(text)
            .map_err(|cause| refuse(format_args!("is not valid: {cause}")))?
            .try_into()
    }
}

impl fmt::Display for HttpsUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0[..url::Position::AfterPath])
    }
}

impl fmt::Debug for HttpsUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

crate::string_form!(HttpsUrl, |url| url.expose());

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_https_passes() {
        assert!("https://a.example:443/x".parse::<HttpsUrl>().is_ok());
        for text in [
            "http://a.example/",
            "https://a.example:8443/",
            "https://u:hunter2@a.example/",
            "https://a.example/#x",
            "x",
        ] {
            let error = text.parse::<HttpsUrl>().unwrap_err();
            assert_eq!(error.code(), "url_refused");
            assert!(!error.message().contains("hunter2"));
        }
    }

    #[test]
    fn the_query_is_never_shown() {
        let url: HttpsUrl = "https://a.example/x?token=hunter2&hunter2".parse().unwrap();
        assert_eq!(
            format!("{url} {url:?}"),
            "https://a.example/x https://a.example/x"
        );
        assert_eq!(
            url.query_summary().unwrap(),
            "21 bytes, with the keys token, …"
        );
    }
}
