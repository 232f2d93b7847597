//! The broker's loop: it starts a keeper for each sandbox, and ends the last one when the host calls it off.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use skillhost_shared::Result;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Blueprint, Built, Cause, Ending, Exec, Reply};
use skillhost_shared::worker::HostChannel;

use crate::sys::{self, Reaped};
use crate::{Building, family, keeper, platform, unavailable};

/// How long a keeper may take to end a run before it counts as hung.
const WIND_DOWN: Duration = family::LONGEST_END.saturating_add(Duration::from_secs(2));

/// Serves the host until the end of its input.
pub fn serve(host: &HostChannel<Exec>) -> io::Result<()> {
    let mut last = None;
    while let Some((blueprint, _)) = host.recv()? {
        last = None;
        while matches!(sys::reap(), Reaped::Child(..)) {}
        match Sandbox::build(&blueprint) {
            Ok((sandbox, descriptors)) => {
                let descriptors: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
                host.send(&Reply::Prepared(Ok(sandbox.built.clone())), &descriptors)?;
                last = Some(sandbox);
            }
            Err(error) => host.send(&Reply::Prepared(Err(error)), &[])?,
        }
    }
    let ending = match last {
        Some(sandbox) => sandbox.call_off().unwrap_or_else(|_| sandbox.destroy()),
        None => Ending {
            cause: Cause::CalledOff,
            cleanup_confirmed: true,
        },
    };
    // The host may be gone.
    let _ = host.send(&Reply::Ended(ending), &[]);
    Ok(())
}

/// A keeper whose sandbox is ready. It takes the sandbox down when this is dropped.
struct Sandbox {
    keeper: Pid,
    channel: Channel<(), Ending>,
    built: Built,
}

impl Sandbox {
    fn build(blueprint: &Blueprint) -> Result<(Self, Vec<OwnedFd>)> {
        let (keeper, socket) = platform::spawn_keeper(blueprint.tier, |socket, site| {
            keeper::live(socket, blueprint, site)
        })?;
        let channel = Channel::<(), Result<Built>>::new(socket);
        let answer = channel.recv().step("hear from the sandbox")?;
        let (built, descriptors) =
            answer.ok_or_else(|| unavailable("the sandbox died while it was being built"))?;
        Ok((
            Self {
                keeper,
                channel: channel.retype(),
                built: built?,
            },
            descriptors,
        ))
    }

    /// Gives the ending that the run has had, or now has.
    fn call_off(&self) -> io::Result<Ending> {
        // Either fails only if the keeper is gone, and then reading cannot block.
        let _ = self.channel.socket().shutdown(Shutdown::Write);
        let _ = self.channel.socket().set_read_timeout(Some(WIND_DOWN));
        Ok(self.channel.recv()?.ok_or(io::ErrorKind::UnexpectedEof)?.0)
    }

    /// The last resort, for a keeper that died or hung. It is not reaped yet, so its id is still its own.
    fn destroy(&self) -> Ending {
        if let Some(group) = self.built.group {
            let _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
        }
        let _ = kill(self.keeper, Signal::SIGKILL);
        Ending {
            cause: Cause::Lost,
            cleanup_confirmed: false,
        }
    }
}
