//! The one URL that may be posted to.

use std::{fmt, str::FromStr};

use url::{Host, Url};

use super::FetchCode;
use crate::{Error, Result};

/// The owner's model endpoint: HTTPS on any port, or plain HTTP on loopback. It is shown without its query.
#[derive(Clone, PartialEq, Eq)]
pub struct EndpointUrl(Url);

impl EndpointUrl {
    /// The whole URL.
    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// This URL with `path`, such as "chat/completions", after its own path.
    #[must_use]
    pub fn below(&self, path: &str) -> Self {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        Self(url)
    }
}

impl FromStr for EndpointUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |reason: &str| {
            Error::new(
                FetchCode::UrlRefused,
                format!("the model endpoint's URL {reason}"),
                "Use an https:// URL, or http:// on this machine, such as http://127.0.0.1:11434/v1.",
            )
        };
        let url = Url::parse(text).map_err(|cause| refuse(&format!("is not valid: {cause}")))?;
        let on_loopback = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        match url.scheme() {
            _ if !url.username().is_empty() || url.password().is_some() => {
                Err(refuse("has a user name or password"))
            }
            "https" => Ok(Self(url)),
            "http" if on_loopback => Ok(Self(url)),
            "http" => Err(refuse("is plain HTTP to another machine")),
            _ => Err(refuse("does not start with https:// or http://")),
        }
    }
}

impl fmt::Display for EndpointUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0[..url::Position::AfterPath])
    }
}

impl fmt::Debug for EndpointUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

crate::string_form!(EndpointUrl, |url| url.expose());

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fetch::FetchRequest;

    #[test]
    fn an_endpoint_is_plain_only_on_loopback() {
        for text in [
            "http://127.0.0.1:11434/v1",
            "http://localhost/v1",
            "http://[::1]:1/",
            "https://a.example:8443/",
        ] {
            assert!(text.parse::<EndpointUrl>().is_ok(), "{text}");
        }
        for text in [
            "http://a.example/",
            "http://localhost.example/",
            "https://u:p@a.example/",
            "localhost:11434",
        ] {
            assert_eq!(
                text.parse::<EndpointUrl>().unwrap_err().code(),
                "url_refused",
                "{text}"
            );
        }
    }

    #[test]
    fn debug_output_holds_no_key() {
        let url = "https://a.example/v1/?key=hunter2"
            .parse::<EndpointUrl>()
            .unwrap()
            .below("chat/completions");
        assert_eq!(
            url.expose().as_str(),
            "https://a.example/v1/chat/completions?key=hunter2"
        );
        assert!(
            !format!(
                "{:?}",
                FetchRequest::BindModelEndpoint {
                    url,
                    key: Some("hunter2".to_owned().into())
                }
            )
            .contains("hunter2")
        );
    }
}
