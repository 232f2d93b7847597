//! One `[exec.keys.NAME]` table of the config file.

use serde::Deserialize;
use skillhost_shared::HostName;
use skillhost_shared::protocol::fetch::KeyPlace;

/// The headers that cannot carry a key: they route or frame a request, or shape its answer.
const NOT_FOR_KEYS: [&str; 6] = [
    "accept-encoding",
    "connection",
    "content-length",
    "host",
    "proxy-authorization",
    "transfer-encoding",
];

/// The only place that a key is sent to.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
pub struct KeySettings {
    /// The host.
    pub host: HostName,
    /// The part of a request.
    pub place: KeyPlace,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    host: HostName,
    header: Option<String>,
    query: Option<String>,
}

impl TryFrom<Written> for KeySettings {
    type Error = &'static str;

    fn try_from(
        Written {
            host,
            header,
            query,
        }: Written,
    ) -> Result<Self, Self::Error> {
        let is_name = |name: &str, others: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || others.contains(c);
            !name.is_empty() && name.chars().all(is_plain)
        };
        let place = match (header, query) {
            (Some(_), Some(_)) => return Err("a key goes in `header` or in `query`, not in both"),
            (None, None) => KeyPlace::Header("Authorization".into()),
            (Some(name), _) if NOT_FOR_KEYS.contains(&&*name.to_ascii_lowercase()) => {
                return Err("that header cannot carry a key");
            }
            (Some(name), _) if is_name(&name, "-_.") => KeyPlace::Header(name),
            (_, Some(name)) if is_name(&name, "-_.$[]") => KeyPlace::Query(name),
            _ => return Err("`header` or `query` must be only a name, such as X-Api-Key"),
        };
        Ok(Self { host, place })
    }
}
