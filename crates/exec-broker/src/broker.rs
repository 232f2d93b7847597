//! The broker's loop: it starts a keeper for each sandbox, and ends the last one when the host
//! cancels it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use skillhost_shared::Result;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Blueprint, BrokerReply, BuiltSandbox, Cause, Ending, Exec};
use skillhost_shared::worker::HostChannel;

use crate::keeper::Cancel;
use crate::sys::{self, Reaped};
use crate::{Building, family, keeper, platform, unavailable};

/// How long a keeper may take to end a run before it counts as hung.
const WIND_DOWN: Duration = family::LONGEST_END.saturating_add(Duration::from_secs(2));

/// Serves the host until the end of its input.
pub fn serve(host: &HostChannel<Exec>) -> io::Result<()> {
    let mut last: Option<KeeperHandle> = None;
    loop {
        if let Some(sandbox) = &mut last {
            sandbox.watch_until(host.socket().as_fd())?;
        }
        let Some((blueprint, _)) = host.recv()? else {
            break;
        };
        last = None;
        while matches!(sys::reap(), Reaped::Child(..) | Reaped::Stopped(_)) {}
        match KeeperHandle::build(&blueprint) {
            Ok((sandbox, descriptors)) => {
                let descriptors: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
                host.send(
                    &BrokerReply::Prepared(Ok(sandbox.built.clone())),
                    &descriptors,
                )?;
                last = Some(sandbox);
            }
            Err(error) => host.send(&BrokerReply::Prepared(Err(error)), &[])?,
        }
    }
    let ending = last.map_or(Ending::clean(Cause::Cancelled), KeeperHandle::cancel);
    // The host may be gone.
    let _ = host.send(&BrokerReply::Ended(ending), &[]);
    Ok(())
}

/// A keeper whose sandbox is ready. It takes the sandbox down when this is dropped.
struct KeeperHandle {
    keeper: Pid,
    channel: Channel<Cancel, Ending>,
    built: BuiltSandbox,
    ending: Option<Ending>,
}

impl KeeperHandle {
    fn build(blueprint: &Blueprint) -> Result<(Self, Vec<OwnedFd>)> {
        let (keeper, socket) = platform::spawn_keeper(blueprint, |socket, site| {
            keeper::live(socket, blueprint, site)
        })?;
        let channel = Channel::<(), Result<BuiltSandbox>>::new(socket);
        let answer = channel.recv().step("hear from the sandbox")?;
        let (built, descriptors) =
            answer.ok_or_else(|| unavailable("the sandbox died while it was being built"))?;
        Ok((
            Self {
                keeper,
                channel: channel.retype(),
                built: built?,
                ending: None,
            },
            descriptors,
        ))
    }

    /// Waits until `host` is readable or the sandbox has ended, so that a dead keeper's processes end at once.
    fn watch_until(&mut self, host: BorrowedFd<'_>) -> io::Result<()> {
        while self.ending.is_none() {
            let ready = sys::wait(&[host, self.channel.socket().as_fd()], Duration::MAX)?;
            if ready.has(self.channel.socket()) {
                self.ending = Some(self.read_ending());
            } else if ready.has(host) {
                break;
            }
        }
        Ok(())
    }

    /// Gives the ending that the sandbox has had, or now has.
    fn cancel(mut self) -> Ending {
        self.ending.take().unwrap_or_else(|| {
            // Either fails only if the keeper is gone, and then reading cannot block.
            let _ = self.channel.send(&Cancel, &[]);
            let _ = self.channel.socket().set_read_timeout(Some(WIND_DOWN));
            self.read_ending()
        })
    }

    fn read_ending(&self) -> Ending {
        match self.channel.recv() {
            Ok(Some((ending, _))) => ending,
            _ => self.destroy(),
        }
    }

    /// The last resort, for a keeper that died or hung. It is not reaped yet, so its id is still its own.
    fn destroy(&self) -> Ending {
        if let Some(group) = self.built.group {
            let _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
        }
        let _ = kill(self.keeper, Signal::SIGKILL);
        Ending::LOST
    }
}
