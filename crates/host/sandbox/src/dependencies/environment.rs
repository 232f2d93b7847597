//! The folder of one skill's packages, and its record.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_model::durable::{flush, flush_file_system};
use skillhost_model::files::create_private;
use skillhost_shared::confine::walk::{WalkStep, walk};
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::{
    Digest, EntryPath, Error, IoContext, Result, SkillFile, SkillName, skill_digest,
};
use tempfile::TempDir;

use super::plan::DependencyPlan;
use super::store::SharedEnvironment;
use crate::engine::SandboxFactory;
use crate::interpreter::{Runtime, python_minor};

/// The record of a dependency environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    /// A digest over the environment's files, made like a skill's.
    pub digest: Digest,
    /// The total size of the files.
    pub size: u64,
    /// The Python packages that were asked for.
    pub python: Vec<String>,
    /// The minor version of Python 3 that the packages were chosen for, if that is known.
    pub python_minor: Option<u32>,
    /// The Node packages that were asked for.
    pub node: Vec<String>,
    /// Every package that is in it.
    pub packages: Vec<Package>,
}

impl SandboxFactory {
    /// Fails if `environment` has packages for another version of Python than runs now get. Compiled ones would
    /// not load, and would hide that Python's own.
    pub fn check_environment(&self, environment: &Environment, skill: &SkillName) -> Result<()> {
        let Some((then, now)) = self.python_change(environment) else {
            return Ok(());
        };
        let message = format!(
            "the packages of {skill} are for Python 3.{then}, and scripts now get Python 3.{now}"
        );
        Err(Error::new(
            ExecCode::InterpreterChanged,
            message,
            "Install them again.",
        ))
    }

    /// The minor versions then and now, if they differ.
    pub fn python_change(&self, environment: &Environment) -> Option<(u32, u32)> {
        let then = environment.python_minor?;
        let now = python_minor(&self.locate(Runtime::Python).ok()?)?;
        (then != now).then_some((then, now))
    }
}

/// An installed package.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Package {
    /// The package's runtime.
    pub runtime: Runtime,
    /// The package's name.
    pub name: String,
    /// The version that was resolved.
    pub version: String,
}

impl Environment {
    /// Links the files of `environments` into the new folder `into`, which appears whole or not at all.
    pub(super) fn create(
        plan: &DependencyPlan,
        environments: &[SharedEnvironment],
        into: &Path,
    ) -> Result<Self> {
        let parent = into.parent().unwrap_or(into);
        let draft =
            create_private(parent).and_then(|()| TempDir::with_prefix_in(".draft-", parent));
        let draft = draft.at("create a folder in", parent)?;
        let folder = draft.path().join("packages");
        for environment in environments {
            environment.link_into(&folder)?;
        }
        let top = File::open(&folder).at("open", &folder)?;
        let files = hash_files(&top).at("read", &folder)?;
        flush_file_system(&top).at("sync", into)?;
        fs::rename(&folder, into).at("create", into)?;
        flush(parent)?;
        let mut interpreters = plan.installers.iter().map(|one| &one.interpreter);
        let python = interpreters.find(|one| one.name == Runtime::Python);
        let packages = environments
            .iter()
            .flat_map(|one| one.record.packages.clone());
        Ok(Self {
            digest: skill_digest(&files),
            size: files.iter().map(|file| file.size).sum(),
            python: plan.packages(Runtime::Python),
            python_minor: python.and_then(|python| python_minor(&python.path)),
            node: plan.packages(Runtime::Node),
            packages: packages.collect(),
        })
    }
}

fn hash_files(top: &File) -> io::Result<Vec<SkillFile>> {
    let mut files = Vec::new();
    walk(top, |entry| {
        if entry.is_file() {
            let path = entry
                .path
                .to_str()
                .and_then(|path| EntryPath::new(path).ok());
            let (sha256, size) = Digest::of_copy(entry.open()?, io::sink())?;
            files.push(SkillFile {
                path: path.ok_or(io::ErrorKind::InvalidFilename)?,
                executable: entry.stat.st_mode & 0o100 != 0,
                size,
                sha256,
            });
        }
        Ok(WalkStep::Enter)
    })?;
    Ok(files)
}
