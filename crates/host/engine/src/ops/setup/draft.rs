//! The changes to one settings file, worked out in memory.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use serde::Serialize;
use serde_json::Value;
use skillhost_model::codes::Code;
use skillhost_model::durable::flush;
use skillhost_model::files::{if_found, real_path};
use skillhost_shared::confine::walk::open_file;
use skillhost_shared::text::human_size;
use skillhost_shared::{Error, IoContext, Result};
use skillhost_store::registry::SettingChange;

use super::clients::{Requirement, SERVER};
use super::document::{Document, Syntax};
use crate::gate::WriteAccess;

/// Claude Code's file grows with its history, to tens of megabytes.
const LARGEST_FILE_BYTES: u64 = 64 << 20;

/// A settings file, and the changes that it is to get.
#[derive(Serialize)]
pub struct Draft {
    /// The file's name in a [`SettingChange`].
    pub file: PathBuf,
    /// The real path. A link, such as one into a repository of dotfiles, stays a link.
    pub path: PathBuf,
    pub changes: Vec<SettingChange>,
    /// Whether the file goes if nothing is left in it.
    is_ours: bool,
    /// Whether the file is a project's, which others may read.
    is_shared: bool,
    #[serde(skip)]
    existed: bool,
    #[serde(skip)]
    document: Document,
}

impl Draft {
    /// Reads `file`, which is relative to `base` or absolute, and need not exist. A cloned repository
    /// may make a file a link to anywhere, so a `project`'s must really lie inside it.
    pub fn read(base: &Path, file: &Path, project: Option<&Path>) -> Result<Self> {
        let named = base.join(file);
        let path = real_path(&named)?;
        if project.is_some_and(|project| {
            !path.starts_with(project) || path.starts_with(project.join(".git"))
        }) {
            return Err(Error::invalid(
                format!(
                    "{} leads to {}, where a project's settings do not belong",
                    named.display(),
                    path.display()
                ),
                "Replace the symbolic link with a real file or folder.",
            ));
        }
        let text = read_text(&path)?;
        let document = Document::parse(Syntax::of(file), text.as_deref().unwrap_or_default());
        Ok(Self {
            file: file.to_owned(),
            changes: Vec::new(),
            is_ours: false,
            is_shared: project.is_some(),
            existed: text.is_some(),
            document: document.map_err(|cause| unusable(&path, cause))?,
            path,
        })
    }

    pub fn get(&self, key: &[String]) -> Option<&Value> {
        self.document.get(key)
    }

    /// Makes the least change that meets `requirement`.
    pub fn meet(&mut self, Requirement { key, need, .. }: &Requirement) -> Result<()> {
        self.set(key, need.met_from(self.get(key)))
    }

    /// Takes back `change`, and the tables that it made. A value that has changed since stays, and
    /// then the answer is `false`.
    pub fn take_back(&mut self, change: &SettingChange) -> Result<bool> {
        let SettingChange {
            key,
            before,
            after,
            created,
            ..
        } = change;
        let current = self.get(key).cloned();
        let restored = match (&current, after) {
            _ if current == *after => Some(before.clone()),
            (Some(Value::Array(items)), Some(Value::Array(ours))) => {
                let theirs = before.as_ref().and_then(Value::as_array);
                let stays = |item: &&Value| {
                    !ours.contains(item) || theirs.is_some_and(|theirs| theirs.contains(item))
                };
                Some(Some(items.iter().filter(stays).cloned().collect()))
            }
            _ => None,
        };
        if let Some(value) = restored.clone() {
            self.set(key, value)?;
        }
        for table in (1..key.len())
            .rev()
            .take(*created)
            .map(|depth| &key[..depth])
        {
            // What was added to the server's table goes too: a client refuses a server without a command.
            let is_server = table.last().is_some_and(|name| name == SERVER);
            if is_server
                || self
                    .get(table)
                    .and_then(Value::as_object)
                    .is_some_and(|table| table.is_empty())
            {
                self.set(table, None)?;
            }
        }
        self.is_ours |= *created == key.len();
        Ok(restored.is_some() || self.get(key).is_none() || current == *before)
    }

    fn set(&mut self, key: &[String], after: Option<Value>) -> Result<()> {
        let before = self.get(key).cloned();
        if before == after {
            return Ok(());
        }
        let absent_tables = (1..key.len())
            .filter(|depth| self.get(&key[..*depth]).is_none())
            .count();
        let makes_file = !self.existed && self.changes.is_empty();
        self.document
            .set(key, after.as_ref())
            .map_err(|cause| unusable(&self.path, cause))?;
        self.changes.push(SettingChange {
            file: self.file.clone(),
            key: key.to_vec(),
            before,
            after,
            created: absent_tables + usize::from(makes_file),
        });
        Ok(())
    }

    /// Fails if the changes would make the file too large to read again, and so to undo them.
    pub fn check_size(&self) -> Result<()> {
        readable_text(&self.path, &self.document).map(drop)
    }

    /// A diff of the changed settings alone, since the file's other lines may hold keys.
    pub fn diff(&self) -> Result<String> {
        let syntax = Syntax::of(&self.file);
        let before = excerpt(
            syntax,
            self.changes
                .iter()
                .rev()
                .map(|change| (&change.key[..], change.before.clone())),
        )?;
        let after = excerpt(
            syntax,
            self.changes
                .iter()
                .map(|change| (&change.key[..], change.after.clone())),
        )?;
        let heading = match self.existed {
            false => "@@ a new file @@\n",
            true => "@@ only the settings that change; the rest of the file stays @@\n",
        };
        let diff = similar::TextDiff::from_lines(&before, &after)
            .unified_diff()
            .to_string();
        // The line numbers are those of the excerpt, and would mislead.
        let lines = diff.split_inclusive('\n').map(|line| {
            if line.starts_with("@@") {
                heading
            } else {
                line
            }
        });
        Ok(lines.collect())
    }

    /// Makes the changes to the file as it is now, which its client may have written to meanwhile,
    /// and replaces the file in one step.
    pub fn write(&self, writing: &WriteAccess) -> Result<()> {
        let path = &self.path;
        let text = read_text(path)?.unwrap_or_default();
        let edit = || {
            let mut document = Document::parse(Syntax::of(&self.file), &text)?;
            for change in &self.changes {
                document.set(&change.key, change.after.as_ref())?;
            }
            Ok(document)
        };
        let document = edit().map_err(|cause: String| unusable(path, cause))?;
        let text = readable_text(path, &document)?;
        let folder = path.parent().unwrap_or(path);
        writing.create_folder(folder)?;
        let replace = || {
            if self.is_ours && document.is_blank() {
                return std::fs::remove_file(path);
            }
            let mode = Permissions::from_mode(if self.is_shared { 0o666 } else { 0o600 });
            let mut new = tempfile::Builder::new()
                .permissions(mode)
                .tempfile_in(folder)?;
            if let Some(old) = if_found(path.metadata())? {
                new.as_file().set_permissions(old.permissions())?;
            }
            new.write_all(text.as_bytes())?;
            new.as_file().sync_all()?;
            new.persist(path).map(drop).map_err(Into::into)
        };
        replace().at("write", path)?;
        flush(folder)
    }
}

/// The text of a file that has only `settings`. Of two values for one key, the later counts.
pub fn excerpt<'a>(
    syntax: Syntax,
    settings: impl Iterator<Item = (&'a [String], Option<Value>)>,
) -> Result<String> {
    let mut document = Document::parse(syntax, "").map_err(Error::internal)?;
    for (key, value) in settings {
        set_leaves(&mut document, key, value.as_ref())?;
    }
    Ok(if document.is_blank() {
        String::new()
    } else {
        document.written()
    })
}

/// Sets a table one value at a time, which gives each its own line.
fn set_leaves(document: &mut Document, key: &[String], value: Option<&Value>) -> Result<()> {
    let Some(Value::Object(table)) = value else {
        return document.set(key, value).map_err(Error::internal);
    };
    table.iter().try_for_each(|(name, value)| {
        set_leaves(
            document,
            &[key, std::slice::from_ref(name)].concat(),
            Some(value),
        )
    })
}

fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(file) = if_found(open_file(AT_FDCWD, path)).at("read", path)? else {
        return Ok(None);
    };
    if file.metadata().at("read", path)?.len() > LARGEST_FILE_BYTES {
        return Err(too_large(path, "is"));
    }
    let mut text = String::new();
    file.take(LARGEST_FILE_BYTES)
        .read_to_string(&mut text)
        .map_err(|cause| unusable(path, cause.to_string()))?;
    Ok(Some(text))
}

/// The text of `document`, unless that is too large for [`read_text`].
fn readable_text(path: &Path, document: &Document) -> Result<String> {
    let text = document.written();
    match text.len() as u64 > LARGEST_FILE_BYTES {
        true => Err(too_large(path, "would be")),
        false => Ok(text),
    }
}

fn too_large(path: &Path, verb: &str) -> Error {
    let cause = format!("it {verb} over {}", human_size(LARGEST_FILE_BYTES));
    unusable(path, cause).with_hint(
        "Make the file smaller, edit it by hand (`skillhost connect` prints the settings), or name only the other agents.",
    )
}

pub fn unusable(path: &Path, cause: String) -> Error {
    Error::new(
        Code::InvalidConfig,
        format!("{} cannot be edited: {cause}", path.display()),
        "Fix the file and save it as UTF-8, or name only the other agents.",
    )
}
