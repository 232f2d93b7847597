//! The modules that a package ships, in any of its folders.

use std::collections::HashSet;

use skillhost_shared::EntryPath;
use skillhost_shared::protocol::unpack::Ecosystem;
use skillhost_shared::protocol::unpack::rules::is_manifest;

/// The names that an import may mean without meaning an index, where anyone could own them.
#[derive(Default)]
pub struct Shipped<'a>(HashSet<(Ecosystem, &'a str)>);

impl<'a> Shipped<'a> {
    /// The modules among the files at `paths`.
    pub fn among(paths: impl Iterator<Item = &'a EntryPath> + Clone) -> Self {
        let folder_of = |path: &'a EntryPath| path.as_str().rsplit_once('/').map(|(top, _)| top);
        let manifests = paths.clone().filter(|path| is_manifest(path.file_name()));
        // A skill is often named after the library that it teaches.
        let skills: HashSet<_> = manifests.filter_map(folder_of).collect();
        let name_of = |path: &'a str| path.rsplit('/').next().unwrap_or(path);
        let mut modules = HashSet::new();
        for path in paths {
            if let Some(module) = path.as_str().strip_suffix(".py") {
                let folders = module.match_indices('/').map(|(end, _)| &module[..end]);
                let folders = folders.filter(|folder| !skills.contains(folder));
                let own = module.strip_suffix("/__init__").unwrap_or(module);
                let names = folders.chain([own]).map(name_of);
                modules.extend(names.map(|name| (Ecosystem::Python, name)));
            } else if path.file_name() == "package.json" {
                let folder = folder_of(path).filter(|folder| !skills.contains(folder));
                modules.extend(folder.map(|folder| (Ecosystem::Node, name_of(folder))));
            }
        }
        Self(modules)
    }

    pub(super) fn has(&self, ecosystem: Ecosystem, module: &str) -> bool {
        self.0.contains(&(ecosystem, module))
    }
}
