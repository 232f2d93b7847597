//! Opens the other end of a script's own pseudo-terminals. /dev/pts, which has the person's too, stays closed to it.

use std::fs;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::call::{CallOutcome, SystemCall};

/// The number of the pseudo-terminal whose master is the call's first argument. No other descriptor has one.
fn number(call: &SystemCall) -> nix::Result<u32> {
    let info = fs::read_to_string(call.descriptor_info(0)).or(Err(Errno::EBADF))?;
    info.lines()
        .find_map(|line| line.strip_prefix("tty-index:")?.trim().parse().ok())
        .ok_or(Errno::ENOTTY)
}

/// ioctl(2) with TIOCGPTPEER.
pub fn open_peer(call: &SystemCall) -> nix::Result<CallOutcome> {
    let asked = OFlag::from_bits_truncate(call.int(2));
    let flags = asked & (OFlag::O_ACCMODE | OFlag::O_NONBLOCK) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let held = number(call)?;
    let descriptor = open(format!("/dev/pts/{held}").as_str(), flags, Mode::empty())?;
    // The script may have closed its master, and someone else got the number. While this end is open, nobody can.
    if number(call)? != held {
        return Err(Errno::EIO);
    }
    Ok(CallOutcome::Lend {
        descriptor,
        close_on_exec: asked.contains(OFlag::O_CLOEXEC),
    })
}
