//! The name of a server.

use std::str::FromStr;

use crate::Error;

/// A DNS name in lower-case ASCII with no final dot. Never an IP address or a pattern.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostName(String);

impl FromStr for HostName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        match url::Host::parse(text.strip_suffix('.').unwrap_or(text)) {
            Ok(url::Host::Domain(name)) if name.len() <= 253 && name.split('.').all(is_label) => {
                Ok(Self(name))
            }
            _ => Err(Error::invalid(
                format!("`{text}` is not a host name"),
                "Give a name such as api.example.com, with no scheme, port, wildcard or IP address.",
            )),
        }
    }
}

crate::checked_string!(HostName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_pass() {
        assert_eq!(
            "API.Example.com.".parse::<HostName>().unwrap().as_str(),
            "api.example.com"
        );
        for text in [
            "",
            "*.example.com",
            "example.com:443",
            "https://example.com",
            "0x7f.1",
            "[::1]",
            "a..b",
        ] {
            assert!(text.parse::<HostName>().is_err(), "{text}");
        }
    }
}
