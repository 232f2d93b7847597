//! Folders of read-only files, which the store shares out as hard links.
//!
//! Every stored file has the same date. A write through any of its links changes that date, so damage
//! shows without hashing.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::sys::stat::{Mode, fchmod};
use nix::unistd::{UnlinkatFlags, getegid, geteuid, unlinkat};
use skillhost_shared::EntryPath;
use skillhost_shared::confine::walk::{WalkEntry, WalkStep, open_folder, walk};

/// A script that root starts has another user, so every user may read these. The folder above them is private.
const FOLDER_MODE: u32 = 0o755;
/// The start of 2020, in Unix time.
const STORED_DATE: i64 = 1_577_836_800;
pub const BYTECODE_FOLDER: &str = "__pycache__";

/// Makes `folder` and what is missing above it, readable by a sandbox's user whatever the umask is.
pub fn create_readable(folder: &Path) -> io::Result<()> {
    match fs::create_dir(folder) {
        Ok(()) => fs::set_permissions(folder, Permissions::from_mode(FOLDER_MODE)),
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            create_readable(folder.parent().ok_or(cause)?)?;
            create_readable(folder)
        }
        Err(cause) => Err(cause),
    }
}

/// Gives `file` the mode and the date of a stored file.
pub fn seal_file(file: &File, is_executable: bool) -> io::Result<()> {
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(STORED_DATE as u64))?;
    let mode = if is_executable { 0o555 } else { 0o444 };
    file.set_permissions(Permissions::from_mode(mode))
}

/// Takes over what an installer left in `top`: only folders and regular files stay. Gives the number of files.
pub fn seal(top: &File) -> io::Result<u64> {
    let uid = geteuid().as_raw();
    let gid = getegid().as_raw();
    let take_folder = |folder: File| {
        fchown(&folder, Some(uid), Some(gid))?;
        io::Result::Ok(fchmod(&folder, Mode::from_bits_truncate(FOLDER_MODE as _))?)
    };
    take_folder(top.try_clone()?)?;
    let mut count = 0;
    walk(top, |entry| {
        let is_named = |path| EntryPath::new(path).is_ok_and(|checked| checked.as_str() == path);
        if entry.is_too_deep() || !entry.path.to_str().is_some_and(is_named) {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        if entry.is_folder() {
            entry.unlock(Mode::S_IRWXU);
            take_folder(open_folder(entry.parent(), entry.name)?.into())?;
        } else if entry.is_file() {
            entry.unlock(Mode::S_IRUSR);
            let file = entry.open()?;
            if entry.stat.st_uid != uid {
                fchown(&file, Some(uid), Some(gid))?;
            }
            seal_file(&file, entry.stat.st_mode & 0o100 != 0)?;
            count += u64::from(!is_bytecode(entry));
        } else {
            unlinkat(entry.parent(), entry.name, UnlinkatFlags::NoRemoveDir)?;
        }
        Ok(WalkStep::Enter)
    })?;
    Ok(count)
}

/// Bytecode arrives after a folder has been recorded, so no count includes it.
fn is_bytecode(entry: &WalkEntry<'_>) -> bool {
    entry.path.iter().any(|name| name == BYTECODE_FOLDER)
}

/// Whether `top` still has its `count` files, and none has been written to.
pub fn is_intact(top: &Path, count: u64) -> bool {
    let mut found = 0;
    let check = |entry: &WalkEntry<'_>| {
        if !entry.is_folder() {
            if !entry.is_file() || entry.stat.st_mtime != STORED_DATE {
                return Err(io::ErrorKind::InvalidData.into());
            }
            found += u64::from(!is_bytecode(entry));
        }
        Ok(WalkStep::Enter)
    };
    File::open(top).and_then(|top| walk(top, check)).is_ok() && found == count
}

/// Links the files of `from` into `into`, where a file that is there already stays. Gives the number of new files.
pub fn link_tree(from: &Path, into: &Path) -> io::Result<u64> {
    create_readable(into)?;
    let mut count = 0;
    walk(File::open(from)?, |entry| {
        let target = into.join(entry.path);
        if entry.is_folder() {
            create_readable(&target)?;
        } else if is_bytecode(entry) {
            if has_same_source(from, into, entry.path) {
                link(&from.join(entry.path), &target)?;
            }
        } else {
            count += u64::from(link(&from.join(entry.path), &target)?);
        }
        Ok(WalkStep::Enter)
    })?;
    Ok(count)
}

/// Two packages can have a module of one path, and Python would take the bytecode of either.
fn has_same_source(from: &Path, into: &Path, bytecode: &Path) -> bool {
    let name = bytecode.file_name().unwrap_or_default().to_string_lossy();
    let module = name.split('.').next().unwrap_or_default();
    let folder = bytecode.ancestors().nth(2).unwrap_or(bytecode);
    let source = folder.join(format!("{module}.py"));
    let inode = |top: &Path| top.join(&source).metadata().map(|found| found.ino()).ok();
    // A source that is not there yet comes later in the same walk.
    inode(into).is_none_or(|present| Some(present) == inode(from))
}

/// False if `target` exists. Where the file system allows no link, the file is copied.
fn link(source: &Path, target: &Path) -> io::Result<bool> {
    match fs::hard_link(source, target) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(_) => {
            let mut original = File::open(source)?;
            let mut copy = File::create_new(target)?;
            io::copy(&mut original, &mut copy)?;
            seal_file(&copy, original.metadata()?.mode() & 0o100 != 0).map(|()| true)
        }
    }
}

/// Whether any file below `top` has a link elsewhere.
pub fn is_linked(top: &Path) -> io::Result<bool> {
    let mut is_linked = false;
    walk(File::open(top)?, |entry| {
        is_linked = entry.is_file() && entry.stat.st_nlink > 1;
        Ok(if is_linked {
            WalkStep::Stop
        } else {
            WalkStep::Enter
        })
    })?;
    Ok(is_linked)
}

/// The disk space of what is below `top`.
pub fn disk_bytes(top: &Path) -> io::Result<u64> {
    let mut bytes = 0;
    walk(File::open(top)?, |entry| {
        bytes += entry.stat.st_blocks as u64 * 512;
        Ok(WalkStep::Enter)
    })?;
    Ok(bytes)
}
