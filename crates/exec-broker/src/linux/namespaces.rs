//! Makes a sandbox's namespaces, and chooses the user that its script runs as.

use std::os::unix::net::UnixStream;
use std::{fs, io};

use nix::sys::prctl;
use nix::unistd::{Gid, Pid, Uid, geteuid, setgroups, sethostname, setresgid, setresuid};
use skillhost_shared::Result;
use skillhost_shared::confine::linux::drop_capabilities;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Blueprint, User};

use super::{mounts, sys};
use crate::Building;
use crate::root::Root;

pub const HOST_NAME: &str = "sandbox";
const NOBODY: u32 = 65534;

/// Runs `life` as the first process of new namespaces.
pub fn spawn(
    own_user: bool,
    life: impl FnOnce(UnixStream, User) -> io::Result<()>,
) -> Result<(Pid, UnixStream)> {
    let (keeper, socket) = crate::sys::spawn(sys::fork_into_namespaces, |socket| {
        let mapped = Channel::<(), User>::new(socket.try_clone()?).recv()?;
        life(socket, mapped.ok_or(io::ErrorKind::UnexpectedEof)?.0)
    })
    .step("make a user namespace")?;
    let user = map_ids(keeper, own_user).step("map the user into its namespace")?;
    let told = socket
        .try_clone()
        .and_then(|socket| Channel::<User, ()>::new(socket).send(&user, &[]));
    told.step("reach the sandbox")?;
    Ok((keeper, socket))
}

/// Root's scripts run as nobody, because the limit on processes does not bind root, and root owns the system's
/// files. Anyone else, and a root that may not change its user, can map only itself.
fn map_ids(keeper: Pid, own_user: bool) -> io::Result<User> {
    let write = |file: &str, text: &str| fs::write(format!("/proc/{keeper}/{file}"), text);
    let own = crate::own_user();
    if own.uid == 0
        && let (Some(uids), Some(gids)) = (every_id("uid_map"), every_id("gid_map"))
        && fs::read_to_string("/proc/self/setgroups").is_ok_and(|setting| setting.trim() == "allow")
        && write("uid_map", &uids).is_ok()
    {
        write("gid_map", &gids)?;
        let nobody = User {
            uid: NOBODY,
            gid: NOBODY,
        };
        return Ok(if own_user { own } else { nobody });
    }
    write("setgroups", "deny")?;
    write("uid_map", &format!("{0} {0} 1", own.uid))?;
    write("gid_map", &format!("{0} {0} 1", own.gid))?;
    Ok(own)
}

/// A map of each of this namespace's ids to itself, if nobody is among them.
fn every_id(file: &str) -> Option<String> {
    let mut map = String::new();
    let mut has_nobody = false;
    for line in fs::read_to_string(format!("/proc/self/{file}"))
        .ok()?
        .lines()
    {
        let mut numbers = line.split_whitespace().map(str::parse::<u64>);
        let first = numbers.next()?.ok()?;
        let count = numbers.nth(1)?.ok()?;
        has_nobody |= (first..first + count).contains(&NOBODY.into());
        map += &format!("{first} {first} {count}\n");
    }
    has_nobody.then_some(map)
}

/// Fills the keeper's namespaces.
pub fn furnish(blueprint: &Blueprint, user: User) -> Result<Root> {
    let root = mounts::build(blueprint, user)?;
    sethostname(HOST_NAME).step("name the sandbox")?;
    sys::raise_loopback().step("bring up the sandbox's loopback")?;
    Ok(root)
}

/// Gives up the rights over the namespaces.
pub fn become_user(user: User) -> Result<()> {
    sys::drop_bounding_set();
    let uid = Uid::from_raw(user.uid);
    let gid = Gid::from_raw(user.gid);
    if uid != geteuid() {
        let changed = setgroups(&[])
            .and_then(|()| setresgid(gid, gid, gid))
            .and_then(|()| setresuid(uid, uid, uid));
        changed.step("become nobody")?;
    }
    drop_capabilities().step("drop the capabilities")?;
    // Closes the keeper's memory and descriptors to the script, which has the same user.
    prctl::set_dumpable(false).step("hide the keeper")
}
