//! Lists a local folder and opens its files, following no link.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, readlinkat};
use nix::sys::stat::{FileStat, Mode, SFlag, fstat};
use nix::unistd::{AccessFlags, faccessat};
use skillhost_model::parallel::{map_in_parallel, usable_cores};
use skillhost_shared::confine::walk::{
    MAX_DEPTH, WalkEntry, WalkStep, kind, open_folder, walk, walk_one,
};
use skillhost_shared::protocol::unpack::{EntryKind, ListedEntry, PackageCode, rules::is_left_out};
use skillhost_shared::text::shorten;
use skillhost_shared::{EntryPath, Error, FileId, IoContext, Result};

use super::ignore::Ignores;

/// Fewer folders are listed before another thread would have started.
const BRANCHES_FOR_A_THREAD: usize = 8;
const READ: OFlag = OFlag::O_RDONLY
    .union(OFlag::O_NOFOLLOW)
    .union(OFlag::O_NONBLOCK)
    .union(OFlag::O_CLOEXEC);

/// Which of a folder's entries count.
#[derive(Debug, Clone, Default)]
pub struct FolderSelection {
    /// The only names at the top that do, if not all.
    pub only: Option<Arc<HashSet<Vec<u8>>>>,
    /// What is listed as ignored, and not entered.
    pub ignores: Option<Ignores>,
}

type Entries = Vec<(ListedEntry, FileId)>;

/// The selected entries below `top`, each folder right before its own. The list stops just past
/// `max_entries`, which is enough to refuse it.
///
/// The folders of the second level, such as `skills/pdf`, are listed side by side, which saves a tenth of installing
/// 1,000 skills.
pub fn list(top: BorrowedFd<'_>, selection: &FolderSelection, max_entries: u64) -> Result<Entries> {
    let found = AtomicU64::new(0);
    let has_room = || found.fetch_add(1, Ordering::Relaxed) < max_entries;
    let mut upper = Lister::new(Path::new(""), selection.ignores.clone(), &has_room);
    let mut branches = Vec::new();
    let walked = walk(top, |entry| {
        let parent = entry.path.parent().filter(|parent| *parent != "");
        let only = selection.only.as_ref();
        Ok(match parent {
            None if only.is_some_and(|only| !only.contains(entry.name.as_bytes())) => {
                WalkStep::Skip
            }
            Some(parent) if entry.is_folder() && (branches.len() as u64) < max_entries => {
                branches.push(Branch {
                    position: upper.entries.len(),
                    parent: parent.to_owned(),
                    name: entry.name.to_owned(),
                    ignores: upper.ignores.get(1).cloned(),
                });
                WalkStep::Skip
            }
            _ => upper.visit(entry),
        })
    });
    let upper = upper.finish(walked)?;
    let threads = usable_cores().min(branches.len() / BRANCHES_FOR_A_THREAD);
    let listed = map_in_parallel(&branches, threads, |branch| branch.list(top, &has_room))?;

    let mut branches = branches.iter().zip(listed).peekable();
    let mut entries = Entries::new();
    for (position, entry) in upper.into_iter().enumerate() {
        entries.push(entry);
        while let Some((_, below)) = branches.next_if(|(branch, _)| branch.position == position + 1)
        {
            entries.extend(below);
        }
    }
    Ok(entries)
}

/// A folder of the second level, which is yet to be listed.
struct Branch {
    /// How many entries of the upper two levels come before the folder.
    position: usize,
    parent: PathBuf,
    name: OsString,
    /// The rules in `parent`.
    ignores: Option<Ignores>,
}

impl Branch {
    fn list(&self, top: BorrowedFd<'_>, has_room: &dyn Fn() -> bool) -> Result<Entries> {
        let parent = open_folder(top, &self.parent)
            .map_err(|_| changed(self.parent.as_os_str().as_bytes()))?;
        let mut lister = Lister::new(&self.parent, self.ignores.clone(), has_room);
        let walked = walk_one(parent, &self.name, |entry| Ok(lister.visit(entry)));
        lister.finish(walked)
    }
}

/// Collects the entries of one walk.
struct Lister<'a> {
    /// Where the walk starts, from the package's top.
    start: &'a Path,
    /// The rules of each folder from `start` down to the current entry.
    ignores: Vec<Ignores>,
    /// Counts an entry, and tells whether the whole list is still within its limit.
    has_room: &'a dyn Fn() -> bool,
    entries: Entries,
    too_deep_at: Option<PathBuf>,
}

impl<'a> Lister<'a> {
    fn new(start: &'a Path, ignores: Option<Ignores>, has_room: &'a dyn Fn() -> bool) -> Self {
        Self {
            start,
            ignores: Vec::from_iter(ignores),
            has_room,
            entries: Entries::new(),
            too_deep_at: None,
        }
    }

    fn visit(&mut self, entry: &WalkEntry<'_>) -> WalkStep {
        let path = self.start.join(entry.path);
        self.ignores.truncate(entry.path.iter().count());
        let ignores = self.ignores.last();
        let may_enter = entry.is_folder() && may_enter(&path);
        let kind = if ignores
            .is_some_and(|ignores| ignores.leaves_out(entry.name.as_ref(), entry.is_folder()))
        {
            EntryKind::Ignored
        } else if may_enter && is_closed(entry) {
            EntryKind::Unreadable
        } else {
            kind_of(&entry.stat)
        };
        let enters = may_enter && kind == EntryKind::Folder;
        if enters && path.iter().count() > MAX_DEPTH {
            self.too_deep_at = Some(path);
            return WalkStep::Stop;
        }
        let target = (kind == EntryKind::Link)
            .then(|| readlinkat(entry.parent(), entry.name).ok())
            .flatten()
            .map(OsString::into_vec);
        let name = path.into_os_string().into_vec();
        self.entries.push((
            ListedEntry { name, kind, target },
            FileId::from(&entry.stat),
        ));
        if !(self.has_room)() {
            return WalkStep::Stop;
        }
        if !enters {
            return WalkStep::Skip;
        }
        let inner = ignores.map(|outer| outer.inside(entry.name.as_ref()));
        self.ignores.extend(inner);
        WalkStep::Enter
    }

    fn finish(self, walked: io::Result<()>) -> Result<Entries> {
        walked.doing("list the folder")?;
        self.too_deep_at
            .map_or(Ok(self.entries), |path| Err(too_deep(&path)))
    }
}

fn is_closed(folder: &WalkEntry<'_>) -> bool {
    let rights = AccessFlags::R_OK | AccessFlags::X_OK;
    faccessat(folder.parent(), folder.name, rights, AtFlags::empty()) == Err(Errno::EACCES)
}

/// A folder that every package loses, or whose path the worker will refuse, is not entered.
fn may_enter(folder: &Path) -> bool {
    !is_left_out(&folder.file_name().unwrap_or_default().to_string_lossy())
        && EntryPath::new(&folder.to_string_lossy()).is_ok()
}

fn kind_of(status: &FileStat) -> EntryKind {
    match kind(status) {
        SFlag::S_IFREG => EntryKind::File {
            size: status.st_size as u64,
            executable: Mode::from_bits_truncate(status.st_mode).contains(Mode::S_IXUSR),
        },
        SFlag::S_IFDIR => EntryKind::Folder,
        SFlag::S_IFLNK => EntryKind::Link,
        _ => EntryKind::Special,
    }
}

/// Opens the very file that was listed, so that a link put in its place or its folder's gains nothing.
pub fn open(top: BorrowedFd<'_>, entry: &ListedEntry, listed: FileId) -> Result<File> {
    let opened = openat(top, &entry.name[..], READ, Mode::empty())
        .and_then(|file| Ok((fstat(&file)?, file)));
    match opened {
        Ok((status, file)) if FileId::from(&status) == listed && kind_of(&status) == entry.kind => {
            Ok(file.into())
        }
        Ok(_) | Err(Errno::ENOENT | Errno::ELOOP | Errno::ENOTDIR) => Err(changed(&entry.name)),
        Err(cause) => Err(unreadable(entry, &cause.into())),
    }
}

fn too_deep(path: &Path) -> Error {
    let message = format!(
        "`{}` is over {MAX_DEPTH} levels deep",
        shorten(&path.to_string_lossy(), 80)
    );
    Error::new(
        PackageCode::PathTooDeep,
        message,
        "Remove that folder, or give the folder of one skill.",
    )
}

fn changed(name: &[u8]) -> Error {
    let message = format!(
        "`{}` changed while the folder was being read",
        String::from_utf8_lossy(name)
    );
    Error::new(
        PackageCode::SourceChanged,
        message,
        "Try again when nothing is writing to the folder.",
    )
}

/// The error for a listed file that could not be read to its listed length.
pub fn unreadable(entry: &ListedEntry, cause: &io::Error) -> Error {
    if cause.kind() == io::ErrorKind::UnexpectedEof {
        return changed(&entry.name);
    }
    Error::io(
        format_args!("read `{}`", String::from_utf8_lossy(&entry.name)),
        cause,
    )
}
