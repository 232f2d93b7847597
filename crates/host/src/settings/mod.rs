//! The environment and the config file, read once into one value.

mod home;
mod limits;

use serde::Deserialize;
use skillhost_shared::text::is_invisible;
use skillhost_shared::{Error, Result};

pub use self::home::{LOCK_FILE, Places, create_private_folder};
pub use self::limits::Limits;
use crate::agent::AgentSettings;
use crate::catalog::CatalogSettings;
use crate::codes::Code;
use crate::files::if_found;
use crate::net::NetworkSettings;
use crate::sandbox::{Engine, ExecSettings};
use crate::secrets::Secrets;

/// Nothing here comes from a project's files, so a cloned repository can loosen nothing.
pub struct Settings {
    pub places: Places,
    pub network: NetworkSettings,
    pub catalog: CatalogSettings,
    pub agent: AgentSettings,
    /// The `[exec]` table, with the limits of a run.
    pub exec: Engine,
    pub limits: Limits,
    pub secrets: Secrets,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigFile {
    network: NetworkSettings,
    exec: ExecSettings,
    limits: toml::Table,
    catalog: CatalogSettings,
    agent: AgentSettings,
}

impl Settings {
    pub fn load() -> Result<Self> {
        let places = Places::from_environment()?;
        let invalid = |cause: String| {
            let message = format!("{}: {cause}", places.config_file.display());
            Error::new(
                Code::InvalidConfig,
                message,
                "Mend the file, and save it as UTF-8. docs/configuration.md lists every setting.",
            )
        };
        let text = if_found(std::fs::read_to_string(&places.config_file))
            .map_err(|cause| invalid(cause.to_string()))?;
        let file: ConfigFile = text
            .as_deref()
            .map_or_else(|| Ok(ConfigFile::default()), parse_toml)
            .map_err(invalid)?;
        let limits = Limits::from_table(file.limits).map_err(invalid)?;
        file.agent.check(&file.exec.secrets).map_err(invalid)?;
        let secrets =
            Secrets::from_environment(file.exec.secrets.iter().chain(file.agent.secret_variable()));
        let mut network = file.network;
        for ca in network
            .route
            .iter_mut()
            .filter_map(|route| route.ca.as_mut())
        {
            *ca = places.config_file.with_file_name(places.expand_home(ca));
        }
        let mut exec = file.exec;
        for program in [
            &mut exec.python,
            &mut exec.node,
            &mut exec.bash,
            &mut exec.uv,
        ]
        .into_iter()
        .flatten()
        {
            *program = places.expand_home(program);
        }
        let exec = Engine::new(
            exec,
            limits.run(),
            &places.state,
            places.user_home.as_deref(),
        );
        Ok(Self {
            places,
            network,
            catalog: file.catalog,
            agent: file.agent,
            exec,
            limits,
            secrets,
        })
    }
}

/// The error gives the line's number but not its text, which may hold a password.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    parse_toml_part(text, 0)
}

/// Like [`parse_toml`], for a part of a file that has `lines_before` it.
pub fn parse_toml_part<T: serde::de::DeserializeOwned>(
    text: &str,
    lines_before: usize,
) -> Result<T, String> {
    toml::from_str(text).map_err(|cause: toml::de::Error| match cause.span() {
        Some(span) => {
            let line = text
                .bytes()
                .take(span.start)
                .filter(|byte| *byte == b'\n')
                .count();
            let is_unseen = |c: &char| !c.is_ascii() && (c.is_whitespace() || is_invisible(*c));
            let unseen = text
                .trim_start_matches('\u{feff}')
                .lines()
                .nth(line)
                .and_then(|line| line.chars().find(is_unseen));
            let note = unseen
                .map(|c| format!("; the line has the unseen character {}", c.escape_unicode()));
            format!(
                "line {}: {}{}",
                lines_before + line + 1,
                cause.message(),
                note.unwrap_or_default()
            )
        }
        None => cause.message().to_owned(),
    })
}
