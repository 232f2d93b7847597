//! Unix sockets between a sandbox's processes. The keeper connects through a descriptor of the file that it has bound
//! itself, so no link or rename can lead it to another.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::socket::{self, UnixAddr};
use nix::sys::stat::{Mode, fstat};
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};

use super::address::Address;
use super::listeners::{Binding, Endpoint, Name};
use crate::linux::mediator::attributes::{OwnFile, OwnFolders, handle};
use crate::linux::mediator::call::SystemCall;

/// A socket's name in the private folder, for as long as one call takes.
const DRAFT: &str = ".socket";

pub fn bind(
    socket: &OwnedFd,
    asked: Address,
    private_folder: &OwnedFd,
    own: &OwnFolders,
    call: &SystemCall,
) -> nix::Result<Binding> {
    let remove_draft = || unlinkat(private_folder, DRAFT, UnlinkatFlags::NoRemoveDir);
    let _ = remove_draft();
    let name = asked.name_without_a_file();
    // The place is checked first, since a socket can be bound only once.
    let place = match &asked {
        Address::Path(path) if name.is_none() => Some(free_place(own, call, path)?),
        _ => None,
    };
    socket::bind(
        socket.as_raw_fd(),
        &UnixAddr::new(&handle(private_folder).join(DRAFT))?,
    )?;
    let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let file = openat(private_folder, DRAFT, flags, Mode::empty())?;
    let linked = place.map_or(Ok(()), |(folder, name)| {
        linkat(private_folder, DRAFT, &folder.0, name, AtFlags::empty())
    });
    remove_draft().and(linked)?;
    Ok(Binding {
        name: name.unwrap_or(Name::of_file(fstat(&file)?)),
        endpoint: Endpoint::File(file),
        asked,
    })
}

/// The folder and the name at which the caller may make the file `path`.
fn free_place<'a>(
    own: &OwnFolders,
    call: &SystemCall,
    path: &'a Path,
) -> nix::Result<(OwnFile, &'a Path)> {
    let (parent, name) = path
        .parent()
        .zip(path.file_name())
        .ok_or(Errno::EADDRINUSE)?;
    let folder = OwnFile::open(
        own,
        &call.resolve(libc::AT_FDCWD, parent),
        OFlag::O_DIRECTORY,
    )?;
    match handle(&folder.0).join(name).symlink_metadata() {
        Ok(_) => Err(Errno::EADDRINUSE),
        Err(_) => Ok((folder, Path::new(name))),
    }
}

pub fn connect(socket: &OwnedFd, file: &OwnedFd) -> nix::Result<()> {
    socket::connect(socket.as_raw_fd(), &UnixAddr::new(&handle(file))?)
}
