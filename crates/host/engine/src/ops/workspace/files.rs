//! Reading and writing single files of a workspace.

use std::fs::File;
use std::io::{Read as _, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_model::ids::WorkspaceId;
use skillhost_shared::{Error, IoContext, Result};
use skillhost_workspace::{FolderEntry, OpenedPath};

use crate::call::Call;
use crate::ops::read::TextPage;

/// The longest path that Linux takes.
const MAX_PATH_BYTES: usize = 4096;
const ENTRIES_A_PAGE: usize = 300;
/// In Base64 this is 5 MiB, the most that the common models take.
const MAX_IMAGE_BYTES: u64 = 15 << 18;

/// What a path of a workspace holds.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Read {
    /// A page of a text file.
    Text(TextPage),
    /// A page of a folder's entries.
    Folder {
        /// The folder.
        path: String,
        /// The folder's entries, by name.
        entries: Vec<FolderEntry>,
        /// Where the next page starts.
        next_offset: Option<u64>,
    },
    /// A picture.
    Image {
        /// The file.
        path: String,
        /// The picture in the file.
        image: Image,
    },
}

/// A picture that a model can view.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Image {
    /// The picture's media type.
    pub media_type: &'static str,
    /// The picture's length in bytes.
    pub size: u64,
    /// The picture's bytes, which each interface sends in its own way.
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// How a file is to change.
#[derive(Debug)]
pub enum Edit {
    /// The file gets this content.
    Whole(String),
    /// The one occurrence of `old` is replaced with `new`.
    Replace {
        /// The text that is there.
        old: String,
        /// The replacement text.
        new: String,
    },
}

/// A file that was written in a workspace.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Written {
    /// The file.
    pub path: String,
    /// The file's length in bytes.
    pub size: u64,
}

fn check_path(path: &str) -> Result<()> {
    if path.len() <= MAX_PATH_BYTES {
        return Ok(());
    }
    Err(Error::invalid(
        format!(
            "`path` has {} bytes, and can have at most {MAX_PATH_BYTES}",
            path.len()
        ),
        "Give the path of one file or folder.",
    ))
}

/// Reads the file or folder at `path`, from `offset` on.
pub fn read(call: &Call, id: &WorkspaceId, path: String, offset: u64) -> Result<Read> {
    check_path(&path)?;
    let workspace = call.workspace(id)?;
    let opened = {
        let mut state = workspace.open_state()?;
        workspace.refresh(&mut state)?;
        state.tree.read(&path)?
    };
    match opened {
        OpenedPath::File(file) => read_file(call, path, file, offset),
        OpenedPath::Folder(entries) => {
            let total = entries.len() as u64;
            let rest = entries.into_iter().skip(offset as usize);
            let entries = call.page_size().take(rest.take(ENTRIES_A_PAGE));
            Ok(Read::Folder {
                next_offset: Some(offset.saturating_add(entries.len() as u64))
                    .filter(|next| *next < total),
                entries,
                path,
            })
        }
    }
}

fn read_file(call: &Call, path: String, mut file: File, offset: u64) -> Result<Read> {
    let size = file.metadata().at("read", &path)?.len();
    let mut start = [0; 12];
    let length = file.read_at(&mut start, 0).at("read", &path)?;
    let Some(media_type) = image_type(&start[..length]) else {
        file.seek(SeekFrom::Start(offset.min(size)))
            .at("read", &path)?;
        let page = TextPage::read(&path, file, offset, size, call.page_size());
        return page
            .map(Read::Text)
            .map_err(|error| match error.is(Code::NotText) {
                true => error.with_hint(
                    "Convert it with a command, to UTF-8 text or to a PNG image, and read that.",
                ),
                false => error,
            });
    };
    if size > MAX_IMAGE_BYTES {
        return Err(Error::invalid(
            format!("{path} has {size} bytes, and an image can have at most {MAX_IMAGE_BYTES}"),
            "Make a smaller copy or a JPEG of it with a command, and read that.",
        ));
    }
    let mut bytes = Vec::new();
    file.take(size).read_to_end(&mut bytes).at("read", &path)?;
    let image = Image {
        size: bytes.len() as u64,
        media_type,
        bytes,
    };
    Ok(Read::Image { path, image })
}

/// The kinds that models take, known by their first bytes.
fn image_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P'] => Some("image/webp"),
        _ => None,
    }
}

/// Writes or edits the file at `path`. Only the workspace's copy changes.
pub fn write(call: &Call, id: &WorkspaceId, path: String, edit: Edit) -> Result<Written> {
    check_path(&path)?;
    if matches!(&edit, Edit::Replace { old, .. } if old.is_empty()) {
        return Err(Error::invalid(
            "`old` is empty",
            "Give the text to replace, or the whole `content`.",
        ));
    }
    let workspace = call.workspace(id)?;
    let mut state = workspace.open_state()?;
    workspace.refresh(&mut state)?;
    call.audit(
        ActorName::Exec,
        "workspace_write",
        json!({ "workspace": id, "path": path }),
    )?;
    let size = match edit {
        Edit::Whole(content) => state
            .tree
            .write(&path, content.as_bytes())
            .map(|()| content.len() as u64),
        Edit::Replace { old, new } => state.tree.edit(&path, &old, &new),
    };
    Ok(Written { size: size?, path })
}
