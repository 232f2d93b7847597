//! The address of a package index.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, Serializer};
use skillhost_shared::protocol::fetch::Server;
use skillhost_shared::{Error, HostName, Result};
use url::Url;

use crate::percent::percent_decode;
use crate::redact::Redactor;

/// An HTTPS URL, which may have a login and a port. Only [`Self::with_login`] gives the login or the query.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct IndexUrl(Url);

impl IndexUrl {
    /// The whole URL, for an installer.
    pub fn with_login(&self) -> &Url {
        &self.0
    }

    /// The server's name, unless it is an IP address.
    pub fn host_name(&self) -> Option<HostName> {
        self.0.domain()?.parse().ok()
    }

    /// The index's host name and port.
    pub fn server(&self) -> Server {
        Server {
            host: self.0.host_str().unwrap_or_default().to_owned(),
            port: self.0.port_or_known_default().unwrap_or_default(),
        }
    }

    /// Makes the password a known secret, or else the user name, which is then a token.
    pub fn hide_login(&self, redactor: &mut Redactor) {
        let secret = self.0.password().unwrap_or(self.0.username());
        redactor.add(secret);
        redactor.add(&percent_decode(secret));
    }
}

impl FromStr for IndexUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "https");
        url.map(Self).ok_or_else(|| {
            Error::invalid(
                "a package index must be an https:// URL",
                "Write it like https://user:password@mirror.example:8443/simple/, with %40 for an @ in the login.",
            )
        })
    }
}

impl TryFrom<String> for IndexUrl {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for IndexUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[url::Position::BeforeHost..url::Position::AfterPath];
        write!(f, "https://{shown}")
    }
}

impl fmt::Debug for IndexUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for IndexUrl {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
