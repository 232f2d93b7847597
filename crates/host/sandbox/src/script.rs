//! Decides whether a file of a skill may run, and with which interpreter.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use serde::Serialize;
use skillhost_shared::confine::walk::open_file;
use skillhost_shared::protocol::exec::{ExecCode, Tier};
use skillhost_shared::text::disguising_encoding;
use skillhost_shared::{
    CommonCode, Digest, EntryPath, Error, IoContext, Result, SkillFile, SkillName,
};

use super::engine::SandboxFactory;
use super::interpreter::{Interpreter, Runtime};

/// The first Node that runs TypeScript at all.
const STRIPS_TYPES: (u32, u32) = (22, 6);
/// The ones that have a switch for enums and namespaces too.
const TRANSFORMS_TYPES: std::ops::Range<(u32, u32)> = (22, 7)..(26, 0);

/// An installed skill.
#[derive(Debug, Clone, Copy)]
pub struct StoredSkill<'a> {
    /// The skill's name, which the working directory gets.
    pub name: &'a SkillName,
    /// The skill's folder in the store.
    pub folder: &'a Path,
    /// The skill's files, as the registry recorded them.
    pub files: &'a [SkillFile],
    /// The next step if one of them has changed.
    pub modified_hint: &'a str,
}

impl StoredSkill<'_> {
    pub(super) fn open(&self) -> Result<File> {
        File::open(self.folder).map_err(|cause| self.changed(".", cause))
    }

    /// Gives a function that copies any of its files, and fails if the bytes are not the recorded ones.
    pub fn copier(&self) -> Result<impl Fn(&SkillFile, &File) -> Result<()>> {
        let folder = self.open()?;
        Ok(move |file: &SkillFile, to: &File| self.copy(&folder, file, to))
    }

    /// Copies `file` from the opened `folder`, and fails if its bytes are not the recorded ones.
    pub(super) fn copy(&self, folder: &File, file: &SkillFile, to: impl Write) -> Result<()> {
        let from = open_file(folder, &file.path)
            .map_err(|cause| self.changed(file.path.as_str(), cause))?;
        let copied = Digest::of_copy(from.take(file.size + 1), to).at("copy", &file.path)?;
        if copied != (file.sha256, file.size) {
            return Err(self.changed(file.path.as_str(), "its content differs"));
        }
        Ok(())
    }

    /// The verified text of `file`.
    pub(super) fn read(&self, file: &SkillFile) -> Result<String> {
        let mut bytes = Vec::new();
        self.copy(&self.open()?, file, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn changed(&self, path: &str, cause: impl std::fmt::Display) -> Error {
        Error::new(
            ExecCode::SkillModified,
            format!(
                "`{path}` of {} is not as it was installed: {cause}",
                self.name
            ),
            self.modified_hint,
        )
    }
}

/// A script that may run, as the card shows it. Its serialised form belongs in the plan's digest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Script {
    /// The script's path in the skill.
    pub path: EntryPath,
    /// The hash of the script's content.
    pub sha256: Digest,
    /// The script's content.
    #[serde(skip)]
    pub text: String,
    /// The interpreter that runs the script.
    pub interpreter: Interpreter,
    /// The interpreter's own arguments, which come before the script.
    pub options: Vec<&'static str>,
}

impl SandboxFactory {
    /// Reads and verifies the script at `path` in `skill`, for a run in `tier`.
    pub fn script(&self, skill: StoredSkill<'_>, path: &EntryPath, tier: Tier) -> Result<Script> {
        let file = skill
            .files
            .iter()
            .find(|file| file.path == *path)
            .ok_or_else(|| not_found(skill, path))?;
        self.check_place(path, tier)?;
        let text = skill.read(file)?;
        let runtime = Runtime::of_script(path, &text).ok_or_else(|| {
            let message =
                format!("`{path}` is not a Python, JavaScript, TypeScript or shell script");
            Error::new(
                ExecCode::ScriptRefused,
                message,
                "Name a script by its extension or its #! line.",
            )
        })?;
        if runtime == Runtime::Bash
            && text
                .lines()
                .next()
                .is_some_and(|first| text[first.len()..].starts_with('\r'))
        {
            let message = format!(
                "`{path}` has Windows line ends, which a shell takes for part of each command"
            );
            return Err(Error::new(
                ExecCode::ScriptRefused,
                message,
                "Save it with LF line ends and install the skill again.",
            ));
        }
        if let Some(encoding) = disguising_encoding(&text).filter(|_| runtime == Runtime::Python) {
            let message = format!(
                "`{path}` tells Python to read it as {encoding}, so a card would not show what runs"
            );
            return Err(Error::new(
                ExecCode::ScriptRefused,
                message,
                "Save it as UTF-8, without that line, and install the skill again.",
            ));
        }
        // Python tries a file as a ZIP and as bytecode before it reads it as source, which has no NUL.
        if runtime == Runtime::Python && (text.contains('\0') || text.contains("PK\x05\x06")) {
            return Err(Error::new(
                ExecCode::ScriptRefused,
                format!(
                    "`{path}` holds an archive or other binary data, so a card would not show what runs"
                ),
                "Save it as plain UTF-8 source, and install the skill again.",
            ));
        }
        let interpreter = self.interpreter(runtime)?;
        let options = match runtime {
            Runtime::Python => vec!["-s"],
            Runtime::Node if is_typescript(path) => typescript_options(&interpreter)?,
            Runtime::Node | Runtime::Bash => Vec::new(),
        };
        Ok(Script {
            path: path.clone(),
            sha256: file.sha256,
            text,
            interpreter,
            options,
        })
    }

    /// Without a sandbox, and under the strict limits, only the conventional place will do.
    pub(super) fn check_place(&self, path: &EntryPath, tier: Tier) -> Result<()> {
        let is_conventional = path.parent().as_str() == "scripts"
            && matches!(&*path.extension(), "py" | "js" | "cjs" | "mjs");
        let condition = match tier {
            _ if is_conventional => return Ok(()),
            Tier::None => "without a sandbox",
            _ if self.limits().strict => "under the strict limits",
            _ => return Ok(()),
        };
        Err(Error::new(
            ExecCode::ScriptRefused,
            format!("`{path}` cannot run {condition}"),
            "Only .py, .js, .cjs and .mjs files directly in scripts/ can.",
        ))
    }
}

impl Runtime {
    /// The runtime for a file, by its extension or else its first line.
    pub fn of_script(path: &EntryPath, text: &str) -> Option<Self> {
        match &*path.extension() {
            "py" => return Some(Self::Python),
            "js" | "cjs" | "mjs" | "ts" | "cts" | "mts" => return Some(Self::Node),
            "sh" | "bash" => return Some(Self::Bash),
            _ => {}
        }
        let line = text
            .trim_start_matches('\u{feff}')
            .strip_prefix("#!")?
            .lines()
            .next()?;
        let words = line
            .split_whitespace()
            .filter(|word| !word.starts_with('-') && !word.contains('='));
        let program = words
            .filter_map(|word| word.rsplit('/').next())
            .find(|name| *name != "env")?;
        match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "python" | "uv" => Some(Self::Python),
            "node" | "nodejs" => Some(Self::Node),
            "sh" | "bash" | "dash" => Some(Self::Bash),
            _ => None,
        }
    }
}

pub(super) fn is_typescript(path: &EntryPath) -> bool {
    matches!(&*path.extension(), "ts" | "cts" | "mts")
}

fn typescript_options(node: &Interpreter) -> Result<Vec<&'static str>> {
    let switch = match node.node_version() {
        Some((major, minor)) if (major, minor) < STRIPS_TYPES => {
            return Err(Error::new(
                ExecCode::ScriptRefused,
                format!(
                    "{} is Node {major}.{minor}, which cannot run TypeScript",
                    node.path.display()
                ),
                "Set `node` under [exec] to Node 22.6 or later. `skillhost doctor` suggests the line.",
            ));
        }
        Some(version) if TRANSFORMS_TYPES.contains(&version) => "--experimental-transform-types",
        _ => "--experimental-strip-types",
    };
    Ok(vec![switch, "--disable-warning=ExperimentalWarning"])
}

fn not_found(skill: StoredSkill<'_>, path: &EntryPath) -> Error {
    const LISTED: usize = 20;
    let is_script =
        |file: &&SkillFile| file.executable || Runtime::of_script(&file.path, "").is_some();
    let scripts: Vec<_> = skill
        .files
        .iter()
        .filter(is_script)
        .take(LISTED)
        .map(|file| file.path.as_str())
        .collect();
    let hint = if scripts.is_empty() {
        "It has no scripts.".to_owned()
    } else {
        format!("Its scripts include: {}.", scripts.join(", "))
    };
    Error::new(
        CommonCode::NotFound,
        format!("{} has no file `{path}`", skill.name),
        hint,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extension_decides_and_then_the_first_line() {
        for (path, text, runtime) in [
            ("a.PY", "#!/bin/sh\n", Some(Runtime::Python)),
            ("a.mts", "", Some(Runtime::Node)),
            ("task", "#!/usr/bin/env bash\n", Some(Runtime::Bash)),
            (
                "task",
                "\u{feff}#! /usr/bin/python3.12 -u\r\n",
                Some(Runtime::Python),
            ),
            (
                "task",
                "#!/usr/bin/env -S A=b uv run --script\n",
                Some(Runtime::Python),
            ),
            ("task", "#!/usr/bin/perl\n", None),
            ("notes.md", "# node\n", None),
        ] {
            assert_eq!(
                Runtime::of_script(&path.parse().unwrap(), text),
                runtime,
                "{path} {text}"
            );
        }
    }
}
