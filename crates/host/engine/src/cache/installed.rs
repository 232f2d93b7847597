//! Which rows are installed. A row counts by where it leads, never by its name: many skills share one.

use std::collections::HashSet;
use std::sync::Arc;

use skillhost_model::percent::percent_decode;
use skillhost_model::settings::Places;
use skillhost_shared::Result;
use skillhost_shared::Stamp;
use skillhost_shared::protocol::catalog::CatalogRow;
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_sources::source::{Source, SourceKind};
use skillhost_store::registry::{self, Provenance};

use super::Catalog;
use crate::actors::{Handle, RegistryMessage};
use crate::cache::CatalogMessage;

/// Every source that would give one of the installed skills, in lower case and without a version.
pub struct InstalledSources {
    stamp: Option<Stamp>,
    keys: HashSet<String>,
}

impl InstalledSources {
    /// `known` if the registry's file has not changed since, which spares a search the database.
    pub fn current(
        places: &Places,
        registry: &Handle<registry::Registry>,
        catalog: &Handle<Catalog>,
        known: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let stamp = Stamp::at(&places.state.join(registry::DATABASE_FILE))?;
        if let Some(known) = known.filter(|known| known.stamp == stamp) {
            return Ok(known);
        }
        let may_keep = stamp.is_none_or(|stamp| !stamp.is_recent());
        let skills = if stamp.is_some() {
            registry.call(RegistryMessage::Visible)?
        } else {
            Vec::new()
        };
        let keys = skills
            .iter()
            .flat_map(|skill| keys_of(&skill.version.provenance, skill.key.name.as_str()));
        let sources = Arc::new(Self {
            stamp,
            keys: keys.map(|key| key.to_lowercase()).collect(),
        });
        if may_keep {
            catalog.send(CatalogMessage::KeepInstalled(sources.clone()));
        }
        Ok(sources)
    }

    pub(crate) fn include(&self, row: &CatalogRow) -> bool {
        !self.keys.is_empty()
            && Source::from_row(row).is_ok_and(|source| self.keys.contains(&source_key(&source)))
    }
}

/// The parts of the path of a source's page on GitHub.
fn on_github(source: &Source) -> Option<Vec<String>> {
    let url = source
        .url()
        .filter(|url| url.expose().host_str() == Some("github.com"))?;
    Some(
        url.expose()
            .path_segments()?
            .filter(|part| !part.is_empty())
            .map(percent_decode)
            .collect(),
    )
}

/// What the ways to write one source share: lower case, and no branch or version.
pub fn source_key(source: &Source) -> String {
    let text = source.to_string();
    let key = match on_github(source).as_deref() {
        Some([owner, name, kind, _reference, path @ ..]) if kind == "tree" || kind == "blob" => {
            let folder = path
                .split_last()
                .filter(|(file, _)| is_manifest(file))
                .map_or(path, |(_, folder)| folder);
            [owner, name]
                .into_iter()
                .chain(folder)
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join("/")
        }
        _ if text.starts_with("clawhub/") => text.split('#').next().unwrap_or_default().to_owned(),
        _ => text,
    };
    key.to_lowercase()
}

fn keys_of(provenance: &Provenance, name: &str) -> Vec<String> {
    let Provenance { origin, root, .. } = provenance;
    let Ok(source) = origin.latest() else {
        return Vec::new();
    };
    let own = source_key(&source);
    let folder = root.path().map(|path| path.file_name());
    let repository = source
        .repository()
        .and_then(|whole| on_github(&whole))
        .or_else(|| on_github(&source));
    let mut keys = match (origin.registry, repository.as_deref()) {
        (_, Some([owner, repo, ..])) => {
            let inside = root
                .path()
                .map(|path| format!("/{path}"))
                .unwrap_or_default();
            let listed = folder
                .into_iter()
                .chain([name])
                .map(|name| format!("skills-sh/{owner}/{repo}/{name}"));
            listed.chain([format!("{owner}/{repo}{inside}")]).collect()
        }
        // Catalogs list these without their owner.
        (SourceKind::ClawHub | SourceKind::SkillHub, _) => {
            let ends = own.split_once('/').zip(own.rsplit_once('/'));
            ends.map(|((registry, _), (_, slug))| format!("{registry}/{slug}"))
                .into_iter()
                .collect()
        }
        (SourceKind::WellKnown, _) => vec![format!("{own}#{}", folder.unwrap_or(name))],
        _ => Vec::new(),
    };
    keys.push(own);
    keys
}
