//! Files that Python imports instead of its own modules.

use std::collections::HashMap;

use skillhost_shared::protocol::unpack::{FindingCode, Severity, SpooledFile};
use skillhost_shared::python::{Module, is_standard_module};

use super::findings::Findings;

/// `scripts` are the Python files, each with whether it looks made to be started. Its folder then comes first on the path.
pub fn scan(files: &[SpooledFile], scripts: &[(&SpooledFile, bool)], findings: &mut Findings) {
    let mut folders: HashMap<String, ModuleFolder> = HashMap::new();
    for (script, is_program) in scripts {
        let folder = folders
            .entry(
                script
                    .path
                    .parent()
                    .path()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            )
            .or_default();
        folder.is_package |= script.path.file_name() == "__init__.py";
        folder.has_program |= is_program;
    }
    for file in files {
        let Some(module) = Module::at(&file.path).filter(|module| is_standard_module(module.name))
        else {
            continue;
        };
        let Some(folder) = folders.get(module.folder) else {
            continue;
        };
        // Inside a library, `types.py` is imported by its package's name and hides nothing.
        let is_library = folder.is_package
            && !folder.has_program
            && !matches!(module.folder, "" | "scripts" | "bin");
        let severity = if is_library {
            Severity::Notice
        } else {
            Severity::High
        };
        let excerpt = format!("import {}", module.name);
        findings.add_named(
            (severity, FindingCode::ShadowedModule),
            &file.path,
            &excerpt,
        );
    }
}

#[derive(Default)]
struct ModuleFolder {
    is_package: bool,
    has_program: bool,
}
