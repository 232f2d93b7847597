//! The `[network]` table of the config file.

use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::{fmt, fs::File};

use serde::{Deserialize, Deserializer, de::Error as _};
use skillhost_shared::protocol::fetch::{Fetch, FetchCode, Network, Request, Route, Upstream};
use skillhost_shared::worker::Worker;
use skillhost_shared::{Error, HostName, IoContext, Result};
use url::Url;

use super::{Secret, prepare, proxy_password};

/// Several times a whole system bundle.
const MAX_CA_BYTES: u64 = 1 << 20;
const DNS_PORT: u16 = 53;

/// How the owner's network is reached.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkSettings {
    /// Name servers; the system's if there are none.
    #[serde(deserialize_with = "name_servers")]
    pub dns: Vec<SocketAddr>,
    /// The proxy for every name that has no route.
    pub proxy: Option<ProxyUrl>,
    /// Ranges that DNS may answer from although they are not public.
    pub fake_ip_ranges: Vec<IpRange>,
    /// Names that go to a fixed address.
    pub route: Vec<RouteSettings>,
}

/// One `[[network.route]]`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteSettings {
    /// The name.
    pub host: HostName,
    /// Where it goes.
    pub connect: SocketAddr,
    /// A PEM file of the only authorities to trust for it; otherwise the system's.
    pub ca: Option<PathBuf>,
}

fn invalid(message: impl fmt::Display) -> Error {
    Error::new(
        FetchCode::NetworkSettingInvalid,
        message.to_string(),
        "Mend the [network] table of the config file.",
    )
}

fn name_servers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SocketAddr>, D::Error> {
    let parse = |text: String| {
        let address = text.parse().or_else(|_| {
            text.parse()
                .map(|address| SocketAddr::new(address, DNS_PORT))
        });
        address.map_err(|_| {
            D::Error::custom(format_args!(
                "`{text}` is not an IP address, with or without a port"
            ))
        })
    };
    Vec::<String>::deserialize(deserializer)?
        .into_iter()
        .map(parse)
        .collect()
}

/// A network such as 198.18.0.0/15.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct IpRange(IpAddr, u8);

impl TryFrom<String> for IpRange {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let range = text
            .split_once('/')
            .and_then(|(address, length)| Some(Self(address.parse().ok()?, length.parse().ok()?)));
        range
            .filter(|Self(address, length)| {
                (1..=if address.is_ipv4() { 32 } else { 128 }).contains(length)
            })
            .ok_or_else(|| {
                invalid(format_args!(
                    "`{text}` is not a range such as 198.18.0.0/15"
                ))
            })
    }
}

/// An HTTP proxy, written `http://[user:password@]host[:port]`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct ProxyUrl {
    host: String,
    port: u16,
    credentials: Option<Secret>,
}

impl TryFrom<String> for ProxyUrl {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let url = Url::parse(&text)
            .ok()
            .filter(|url| url.scheme() == "http" && url.path() == "/");
        let url = url.ok_or_else(|| {
            invalid("the proxy must be an HTTP proxy, written like http://127.0.0.1:7890")
        })?;
        let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        Ok(Self {
            host: url.host_str().unwrap_or_default().to_owned(),
            port: url.port_or_known_default().unwrap_or_default(),
            credentials: (credentials != ":").then(|| super::percent_decode(&credentials).into()),
        })
    }
}

impl fmt::Display for ProxyUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}:{}", self.host, self.port)
    }
}

impl RouteSettings {
    fn load(&self) -> Result<Route> {
        let read = |path: &PathBuf| {
            let mut pem = Vec::new();
            let problem = match File::open(path)
                .and_then(|file| file.take(MAX_CA_BYTES + 1).read_to_end(&mut pem))
            {
                Ok(length) if length as u64 <= MAX_CA_BYTES => return Ok(pem),
                Ok(_) => "it is over 1 MiB".to_owned(),
                Err(cause) => cause.to_string(),
            };
            Err(invalid(format_args!(
                "cannot use {}, the `ca` of the route to {}: {problem}",
                path.display(),
                self.host
            )))
        };
        Ok(Route {
            host: self.host.clone(),
            connect: self.connect,
            ca: self.ca.as_ref().map(read).transpose()?,
        })
    }
}

/// Gives a new `worker` its settings. It fetches nothing without them.
pub fn configure(worker: &Worker<Fetch>, settings: &NetworkSettings) -> Result<()> {
    let mut network = Network {
        dns: settings.dns.clone(),
        fake_ip_ranges: settings
            .fake_ip_ranges
            .iter()
            .map(|&IpRange(address, length)| (address, length))
            .collect(),
        ..Network::default()
    };
    for route in &settings.route {
        if network
            .routes
            .iter()
            .any(|earlier| earlier.host == route.host)
        {
            return Err(invalid(format_args!("{} has two routes", route.host)));
        }
        network.routes.push(route.load()?);
    }
    let Some(ProxyUrl {
        host,
        port,
        credentials,
    }) = settings.proxy.clone()
    else {
        return prepare(worker, &Request::Configure(network), &[]);
    };
    network.proxy = Some(Upstream {
        host,
        port,
        credentials,
        relay_password: proxy_password()?,
    });
    // The worker may not listen by itself.
    let relay = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).doing("listen on loopback")?;
    prepare(worker, &Request::Configure(network), &[relay.as_fd()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_read_as_people_write_them() {
        let text = "dns = ['192.0.2.1', '[::1]:5353']\nproxy = 'http://me:p%40ss+@Proxy.example:3128'\n\
                    fake_ip_ranges = ['198.18.0.0/15']\n[[route]]\nhost = 'A.example'\nconnect = '127.0.0.1:1'";
        let settings: NetworkSettings = toml::from_str(text).unwrap();
        assert_eq!(
            settings.dns,
            [
                "192.0.2.1:53".parse().unwrap(),
                "[::1]:5353".parse().unwrap()
            ]
        );
        assert!(!format!("{settings:?}").contains("p@ss"));
        let proxy = settings.proxy.unwrap();
        assert_eq!(proxy.to_string(), "http://proxy.example:3128");
        assert_eq!(proxy.credentials.unwrap().expose(), "me:p@ss+");
    }

    #[test]
    fn a_wrong_setting_is_named() {
        for (text, cause) in [
            ("proxy = 'socks5://127.0.0.1:1'", "must be an HTTP proxy"),
            ("dns = ['dns.example']", "not an IP address"),
            ("fake_ip_ranges = ['198.18.0.0/33']", "not a range"),
            ("fake_ip_ranges = ['0.0.0.0/0']", "not a range"),
            ("routes = []", "unknown field"),
        ] {
            assert!(
                toml::from_str::<NetworkSettings>(text)
                    .unwrap_err()
                    .message()
                    .contains(cause),
                "{text}"
            );
        }
    }
}
