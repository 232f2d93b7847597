//! Reads and writes one file of a workspace, as a model asks.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_shared::Stamp;
use skillhost_shared::confine::walk::{WalkStep, walk};
use skillhost_shared::text::human_size;
use skillhost_shared::{CommonCode, Error, IoContext, Result};

use crate::code::WorkspaceCode;
use crate::refresh::INCOMING;
use crate::tree::Tree;

/// An edit holds the whole file in memory.
const MAX_EDITED_BYTES: u64 = 64 << 20;

/// What a path leads to.
#[derive(Debug)]
pub enum OpenedPath {
    /// A regular file.
    File(File),
    /// A folder's entries, sorted by name.
    Folder(Vec<FolderEntry>),
}

/// One name in a folder.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FolderEntry {
    /// The name.
    pub name: String,
    /// `file`, `folder`, `link` or `special`.
    pub kind: &'static str,
    /// A file's length in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
}

fn kind_of(stamp: &Stamp) -> &'static str {
    match stamp {
        _ if stamp.is_file() => "file",
        _ if stamp.is_folder() => "folder",
        _ if stamp.is_link() => "link",
        _ => "special",
    }
}

fn not_a_file(text: &str) -> Error {
    let message = format!("`{text}` is not a regular file");
    Error::new(WorkspaceCode::PathRefused, message, "Name a file.")
}

impl Tree {
    /// The path that `text` leads to, and what is there.
    pub(crate) fn find(&self, text: &str) -> Result<(PathBuf, Option<Stamp>)> {
        let path = self.resolve(text)?;
        let stamp = self.root.stamp(&path).at("open", text)?;
        Ok((path, stamp))
    }

    pub(crate) fn not_found(&self, text: &str) -> Error {
        Error::new(
            CommonCode::NotFound,
            format!("the workspace has no `{text}`"),
            "List its folder to see what is there. A relative path starts at the workspace's \
             folder, whatever a command's `cd` was, and is no glob.",
        )
    }

    /// Opens the file or lists the folder at `text`.
    pub fn read(&self, text: &str) -> Result<OpenedPath> {
        match self.find(text)? {
            (_, None) => Err(self.not_found(text)),
            (path, Some(found)) if found.is_file() => {
                self.root.open(&path).map(OpenedPath::File).at("open", text)
            }
            (path, Some(found)) if found.is_folder() => {
                let mut entries = Vec::new();
                let listed = walk(self.root.folder(&path).at("open", text)?, |entry| {
                    let stamp = Stamp::from(&entry.stat);
                    entries.push(FolderEntry {
                        name: entry.name.to_string_lossy().into_owned(),
                        kind: kind_of(&stamp),
                        size: stamp.is_file().then_some(stamp.size),
                    });
                    Ok(WalkStep::Skip)
                });
                listed
                    .at("list", text)
                    .map(|()| OpenedPath::Folder(entries))
            }
            _ => Err(not_a_file(text)),
        }
    }

    /// Gives the file at `text` this content, whole or not at all, making the folders above it.
    pub fn write(&mut self, text: &str, content: &[u8]) -> Result<()> {
        let (path, found) = self.find(text)?;
        if found.is_some_and(|found| !found.is_file()) || text.ends_with('/') {
            return Err(not_a_file(text));
        }
        let incoming = Path::new(INCOMING);
        let written = || {
            self.root.remove_file(incoming)?;
            let mode = found.map_or(0o644, |found| found.permissions() | 0o600);
            self.root.create(incoming, mode)?.write_all(content)?;
            self.root.make_folder(path.parent().unwrap_or(&path))?;
            self.root.rename(incoming, &path)
        };
        let written = written().inspect_err(|_| drop(self.root.remove_file(incoming)));
        written.at("write", text)?;
        self.note_own_changes(&[path]);
        Ok(())
    }

    /// Replaces the one occurrence of `old` with `new` in the file at `text`. Returns the new size.
    pub fn edit(&mut self, text: &str, old: &str, new: &str) -> Result<u64> {
        let OpenedPath::File(file) = self.read(text)? else {
            return Err(not_a_file(text));
        };
        let mut content = Vec::new();
        let read = file.take(MAX_EDITED_BYTES + 1).read_to_end(&mut content);
        if read.at("read", text)? as u64 > MAX_EDITED_BYTES {
            let message = format!("`{text}` is over {}", human_size(MAX_EDITED_BYTES));
            return Err(Error::invalid(message, "Edit it with a command instead."));
        }
        let edited = replace_once(&content, old, new).map_err(|count| {
            let hint = match count {
                0 => "Read the file, and copy the text exactly, with its spaces.",
                _ => "Give more of the text around it, so that it is there once.",
            };
            let message = format!("`old` is in `{text}` {count} times, and must be there once");
            Error::new(WorkspaceCode::EditMismatch, message, hint)
        })?;
        self.write(text, &edited).map(|()| edited.len() as u64)
    }
}

/// Fails with the number of places, unless that is one. A file with Windows line ends keeps them.
fn replace_once(content: &[u8], old: &str, new: &str) -> Result<Vec<u8>, usize> {
    let first_end = memchr::memchr(b'\n', content);
    let has_crlf = first_end.is_some_and(|end| content[..end].ends_with(b"\r"));
    let as_in_file = |text: &str| match has_crlf {
        true => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        false => text.to_owned(),
    };
    let is_there_as_given = memchr::memmem::find(content, old.as_bytes()).is_some();
    let old = if is_there_as_given {
        old.to_owned()
    } else {
        as_in_file(old)
    };
    let places: Vec<_> = memchr::memmem::find_iter(content, &old).collect();
    match places[..] {
        [at] => Ok([
            &content[..at],
            as_in_file(new).as_bytes(),
            &content[at + old.len()..],
        ]
        .concat()),
        _ => Err(places.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::replace_once;

    #[test]
    fn an_edit_needs_one_place_and_keeps_the_line_ends() {
        assert_eq!(replace_once(b"a b a", "a", "c"), Err(2));
        assert_eq!(replace_once(b"a b a", "d", "c"), Err(0));
        assert_eq!(replace_once(b"\xffa b", "b", "c").unwrap(), b"\xffa c");
        assert_eq!(
            replace_once(b"a\r\nb\r\n", "a\nb", "c\nd").unwrap(),
            b"c\r\nd\r\n"
        );
    }
}
