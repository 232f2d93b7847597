//! A waiting system call's arguments, and the answers to it.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::{ffi::OsStrExt, fs::FileExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::Pid;

use crate::linux::{processes, sys};

/// What becomes of a call that does not fail.
pub enum CallOutcome {
    /// The kernel carries out the call.
    Proceed,
    /// The call returns this value.
    Return(i32),
    /// The call returns a copy of this descriptor.
    Lend {
        descriptor: OwnedFd,
        close_on_exec: bool,
    },
}

pub struct SystemCall<'a> {
    listener: BorrowedFd<'a>,
    id: u64,
    pub thread: Pid,
    arguments: [u64; 6],
}

impl<'a> SystemCall<'a> {
    pub fn new(listener: BorrowedFd<'a>, received: &libc::seccomp_notif) -> Self {
        Self {
            listener,
            id: received.id,
            thread: Pid::from_raw(received.pid as i32),
            arguments: received.data.args,
        }
    }

    pub fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    pub fn process(&self, index: usize) -> Pid {
        Pid::from_raw(self.int(index))
    }

    pub fn is_null(&self, index: usize) -> bool {
        self.arguments[index] == 0
    }

    /// The bytes that an argument points to.
    pub fn bytes<const N: usize>(&self, index: usize) -> nix::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(index, &mut bytes).map(|()| bytes)
    }

    /// Fills `into` from where an argument points.
    pub fn read_exact(&self, index: usize, into: &mut [u8]) -> nix::Result<()> {
        match self.read(index, into)? == into.len() {
            true => Ok(()),
            false => Err(Errno::EFAULT),
        }
    }

    /// Puts `bytes` where an argument points.
    pub fn write(&self, index: usize, bytes: &[u8]) -> nix::Result<()> {
        let memory = File::options().write(true).open(self.in_proc().join("mem"));
        let memory = self.if_still_waiting(memory.or(Err(Errno::EPERM))?)?;
        memory
            .write_all_at(bytes, self.arguments[index])
            .or(Err(Errno::EFAULT))
    }

    /// A copy of a descriptor among the arguments.
    pub fn copy_descriptor(&self, index: usize) -> nix::Result<OwnedFd> {
        let process = processes::process_of(self.thread).ok_or(Errno::ESRCH)?;
        self.if_still_waiting(sys::copy_descriptor(process, self.int(index))?)
    }

    /// What was opened by the thread's id is the caller's only if the caller is still there afterwards.
    fn if_still_waiting<T>(&self, opened: T) -> nix::Result<T> {
        sys::is_waiting(self.listener, self.id)
            .then_some(opened)
            .ok_or(Errno::ESRCH)
    }

    /// The path that an argument points to, as it is written.
    pub fn path(&self, index: usize) -> nix::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let filled = self.read(index, &mut bytes)?;
        let end = bytes[..filled]
            .iter()
            .position(|byte| *byte == 0)
            .ok_or(Errno::ENAMETOOLONG)?;
        Ok(OsStr::from_bytes(&bytes[..end]).into())
    }

    /// A path by which the keeper reaches what the caller means by a path relative to `folder`.
    pub fn path_from(&self, folder: i32, index: usize) -> nix::Result<PathBuf> {
        let path = self.path(index)?;
        if path.as_os_str().is_empty() {
            return Err(Errno::ENOENT);
        }
        Ok(self.resolve(folder, &path))
    }

    /// Resolves a `path` that has been read from the caller, relative to its descriptor `folder`.
    pub fn resolve(&self, folder: i32, path: &Path) -> PathBuf {
        match path.strip_prefix("/proc/self") {
            Ok(own) => self.in_proc().join(own),
            Err(_) if folder == libc::AT_FDCWD => self.in_proc().join("cwd").join(path),
            Err(_) => self.in_proc().join(format!("fd/{folder}")).join(path),
        }
    }

    /// A path by which the keeper reaches a descriptor among the arguments.
    pub fn descriptor(&self, index: usize) -> PathBuf {
        self.in_proc().join(format!("fd/{}", self.int(index)))
    }

    /// The file in which the kernel describes a descriptor among the arguments.
    pub fn descriptor_info(&self, index: usize) -> PathBuf {
        self.in_proc().join(format!("fdinfo/{}", self.int(index)))
    }

    fn in_proc(&self) -> PathBuf {
        format!("/proc/{}", self.thread).into()
    }

    fn read(&self, index: usize, into: &mut [u8]) -> nix::Result<usize> {
        let memory = File::open(self.in_proc().join("mem")).or(Err(Errno::EPERM))?;
        memory
            .read_at(into, self.arguments[index])
            .or(Err(Errno::EFAULT))
    }
}
