//! A checksum for each page of an index's files, compared when that page is first read.
//!
//! Tantivy reads a zeroed page as an empty list, and hashing the whole index would take longer than a search.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    DirectoryLock, FileHandle, Lock, MmapDirectory, OwnedBytes, WatchCallback, WatchHandle,
    WritePtr,
};
use tantivy::{Directory, HasLen};

const PAGE_BYTES: usize = 4096;
const CHECKSUM_BYTES: usize = 4;
const EXTENSION: &str = "crc";

/// Writes, durably, a file of checksums beside each file in `folder`.
pub fn write(folder: &Path) -> io::Result<()> {
    for path in data_files(folder)? {
        let mut checksums = Vec::new();
        read_checksums(&path, &mut checksums)?;
        let mut file = std::fs::File::create(path.with_added_extension(EXTENSION))?;
        file.write_all(&checksums)?;
        file.sync_all()?;
    }
    std::fs::File::open(folder)?.sync_all()
}

/// Compares every page of every file in `folder`.
pub fn check_all(folder: &Path) -> io::Result<()> {
    for path in data_files(folder)? {
        let mut checksums = Vec::new();
        read_checksums(&path, &mut checksums)?;
        if checksums != std::fs::read(path.with_added_extension(EXTENSION))? {
            return Err(damaged());
        }
    }
    Ok(())
}

fn data_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = folder
        .read_dir()?
        .map(|entry| entry.map(|entry| entry.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_none_or(|end| end != EXTENSION));
    Ok(paths)
}

fn read_checksums(path: &Path, checksums: &mut Vec<u8>) -> io::Result<()> {
    let mut file = std::fs::File::open(path)?;
    let mut pages = Vec::new();
    while (&mut file)
        .take(256 * PAGE_BYTES as u64)
        .read_to_end(&mut pages)?
        > 0
    {
        checksums.extend(pages.chunks(PAGE_BYTES).flat_map(checksum));
        pages.clear();
    }
    Ok(())
}

fn checksum(page: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32fast::hash(page).to_le_bytes()
}

fn damaged() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "a page does not have its checksum",
    )
}

/// A folder whose files give no byte that is not as it was written.
#[derive(Debug, Clone)]
pub struct CheckedDirectory(pub MmapDirectory);

#[derive(Debug)]
struct CheckedFile {
    bytes: OwnedBytes,
    checksums: OwnedBytes,
    /// For each page, whether it has been compared.
    checked: Vec<AtomicBool>,
}

impl HasLen for CheckedFile {
    fn len(&self) -> usize {
        self.bytes.len()
    }
}

impl FileHandle for CheckedFile {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        for page in range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES) {
            if self.checked[page].load(Ordering::Relaxed) {
                continue;
            }
            let bytes = &self.bytes[page * PAGE_BYTES..self.len().min((page + 1) * PAGE_BYTES)];
            if checksum(bytes) != self.checksums[page * CHECKSUM_BYTES..][..CHECKSUM_BYTES] {
                return Err(damaged());
            }
            self.checked[page].store(true, Ordering::Relaxed);
        }
        Ok(self.bytes.slice(range))
    }
}

impl CheckedDirectory {
    fn open(&self, path: &Path) -> io::Result<CheckedFile> {
        let map = |path: &Path| {
            self.0
                .open_read(path)
                .map_err(io::Error::other)?
                .read_bytes()
        };
        let bytes = map(path)?;
        let checksums = map(&path.with_added_extension(EXTENSION))?;
        let pages = bytes.len().div_ceil(PAGE_BYTES);
        if checksums.len() != pages * CHECKSUM_BYTES {
            return Err(damaged());
        }
        let checked = (0..pages).map(|_| AtomicBool::new(false)).collect();
        Ok(CheckedFile {
            bytes,
            checksums,
            checked,
        })
    }
}

impl Directory for CheckedDirectory {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        // Tantivy asks for some files that an index need not have.
        if !self.exists(path)? && !self.exists(&path.with_added_extension(EXTENSION))? {
            return Err(OpenReadError::FileDoesNotExist(path.to_owned()));
        }
        let file = self
            .open(path)
            .map_err(|cause| OpenReadError::wrap_io_error(cause, path.to_owned()))?;
        Ok(Arc::new(file))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let bytes = self.open_read(path)?.read_bytes();
        bytes
            .map(|bytes| bytes.to_vec())
            .map_err(|cause| OpenReadError::wrap_io_error(cause, path.to_owned()))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        self.0.exists(path)
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        self.0.delete(path)
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        self.0.open_write(path)
    }

    fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
        self.0.atomic_write(path, data)
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.0.sync_directory()
    }

    fn acquire_lock(&self, lock: &Lock) -> Result<DirectoryLock, LockError> {
        self.0.acquire_lock(lock)
    }

    fn watch(&self, callback: WatchCallback) -> tantivy::Result<WatchHandle> {
        self.0.watch(callback)
    }
}
