//! The `[catalog]` table of the config file.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use skillhost_shared::{Digest, HttpsUrl};

const HERMES: &str = "https://hermes-agent.nousresearch.com/docs/api/skills.json";
const OPENHUMAN: &str =
    "https://raw.githubusercontent.com/tinyhumansai/skill-registry/HEAD/index.json";

/// The `[catalog]` table.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogSettings {
    #[serde(deserialize_with = "url_or_false")]
    url: Option<HttpsUrl>,
    #[serde(deserialize_with = "url_or_false")]
    openhuman: Option<HttpsUrl>,
    extra: Vec<HttpsUrl>,
    /// Whether a serving host refreshes when it starts.
    pub refresh_on_boot: bool,
    live_search: bool,
}

impl Default for CatalogSettings {
    fn default() -> Self {
        let url = HERMES.parse().ok();
        let openhuman = OPENHUMAN.parse().ok();
        Self {
            url,
            openhuman,
            extra: Vec::new(),
            refresh_on_boot: true,
            live_search: true,
        }
    }
}

fn url_or_false<'de, D: Deserializer<'de>>(value: D) -> Result<Option<HttpsUrl>, D::Error> {
    match toml::Value::deserialize(value)? {
        toml::Value::Boolean(false) => Ok(None),
        toml::Value::String(url) => url.parse().map(Some).map_err(D::Error::custom),
        _ => Err(D::Error::custom(
            "a catalog is an https:// URL, or false to turn it off",
        )),
    }
}

/// Which setting names a catalog.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `catalog.extra`.
    Extra,
    /// `catalog.url`.
    Main,
    /// `catalog.openhuman`.
    OpenHuman,
}

/// One catalog to download.
pub struct Configured<'a> {
    /// The catalog's URL.
    pub url: &'a HttpsUrl,
    /// Identifies the catalog without storing its query, which may hold a token.
    pub key: Digest,
    /// The setting that names the catalog.
    pub role: Role,
}

impl CatalogSettings {
    /// Live results stand in for the public catalog, so turning that off keeps queries from the registries too.
    pub fn searches_live(&self) -> bool {
        self.live_search && self.url.is_some()
    }

    /// Each catalog once. The first row of an id wins, so the owner's own come first.
    pub fn catalogs(&self) -> Vec<Configured<'_>> {
        let roles = [
            (Role::Extra, self.extra.as_slice()),
            (Role::Main, self.url.as_slice()),
            (Role::OpenHuman, self.openhuman.as_slice()),
        ];
        let mut catalogs: Vec<Configured<'_>> = Vec::new();
        for (role, url) in roles
            .into_iter()
            .flat_map(|(role, urls)| urls.iter().map(move |url| (role, url)))
        {
            if catalogs.iter().all(|earlier| earlier.url != url) {
                catalogs.push(Configured {
                    url,
                    key: Digest::of(url.expose().as_str()),
                    role,
                });
            }
        }
        catalogs
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::parse_toml;

    fn roles(text: &str) -> Vec<Role> {
        parse_toml::<CatalogSettings>(text)
            .unwrap()
            .catalogs()
            .iter()
            .map(|catalog| catalog.role)
            .collect()
    }

    #[test]
    fn catalogs_are_added_and_turned_off() {
        assert_eq!(roles(""), [Role::Main, Role::OpenHuman]);
        let own = "openhuman = false\nextra = ['https://a.example/c', 'https://a.example/c']";
        assert_eq!(roles(own), [Role::Extra, Role::Main]);
        for wrong in [
            "url = true",
            "url = 'http://a.example/'",
            "extra = 'https://a.example/'",
            "ttl = 1",
        ] {
            assert!(parse_toml::<CatalogSettings>(wrong).is_err(), "{wrong}");
        }
    }
}
