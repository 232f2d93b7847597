//! The broker's loop: it starts a keeper for each sandbox, and relays between it and the host.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Blueprint, Built, Cause, Ending, Exec, Launch, Reply, Request};
use skillhost_shared::worker::HostChannel;
use skillhost_shared::{Error, Result};

use crate::sys::{self, Reaped};
use crate::{Building, family, keeper, platform, unavailable};

/// How long a keeper may take to end a run before it counts as hung.
const WIND_DOWN: Duration = family::LONGEST_END.saturating_add(Duration::from_secs(2));

/// Serves the host until the end of its input.
pub fn serve(host: &HostChannel<Exec>) -> io::Result<()> {
    let mut waiting = None;
    while let Some((request, _)) = host.recv()? {
        match request {
            Request::Prepare(blueprint) => {
                waiting = None;
                while matches!(sys::reap(), Reaped::Child(..)) {}
                match Sandbox::build(&blueprint) {
                    Ok((sandbox, descriptors)) => {
                        let descriptors: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
                        host.send(&Reply::Prepared(Ok(sandbox.built.clone())), &descriptors)?;
                        waiting = Some(sandbox);
                    }
                    Err(error) => host.send(&Reply::Prepared(Err(error)), &[])?,
                }
            }
            Request::Launch(launch) => {
                let ending = match waiting.take() {
                    Some(sandbox) => sandbox.run(&launch, host).unwrap_or_else(|_| sandbox.destroy()),
                    None => idle(Cause::NotStarted(Error::internal("no sandbox was prepared"))),
                };
                host.send(&Reply::Ended(ending), &[])?;
            }
        }
    }
    // The host may have called off a run that it had not launched yet.
    let _ = host.send(&Reply::Ended(idle(Cause::CalledOff)), &[]);
    Ok(())
}

fn idle(cause: Cause) -> Ending {
    Ending { cause, cleanup_confirmed: true }
}

/// A keeper whose sandbox is ready. It takes the sandbox down when this is dropped.
struct Sandbox {
    keeper: Pid,
    channel: Channel<Launch, Ending>,
    built: Built,
}

impl Sandbox {
    fn build(blueprint: &Blueprint) -> Result<(Self, Vec<OwnedFd>)> {
        let (keeper, socket) =
            platform::spawn_keeper(blueprint.tier, |socket, site| keeper::live(socket, blueprint, site))?;
        let channel = Channel::<(), Result<Built>>::new(socket);
        let answer = channel.recv().step("hear from the sandbox")?;
        let (built, descriptors) = answer.ok_or_else(|| unavailable("the sandbox died while it was being built"))?;
        Ok((Self { keeper, channel: channel.retype(), built: built? }, descriptors))
    }

    fn run(&self, launch: &Launch, host: &HostChannel<Exec>) -> io::Result<Ending> {
        self.channel.send(launch, &[])?;
        let mut deadline = Instant::now() + launch.timeout + WIND_DOWN;
        let mut host = Some(host.socket().as_fd());
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let [from_keeper, from_host] = sys::wait([Some(self.channel.socket().as_fd()), host], left)?;
            if !from_keeper.is_empty() {
                return Ok(self.channel.recv()?.ok_or(io::ErrorKind::UnexpectedEof)?.0);
            }
            if !from_host.is_empty() {
                self.channel.socket().shutdown(Shutdown::Write)?;
                (host, deadline) = (None, Instant::now() + WIND_DOWN);
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    /// The last resort, for a keeper that died or hung. It is not reaped yet, so its id is still its own.
    fn destroy(&self) -> Ending {
        if let Some(group) = self.built.group {
            let _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
        }
        let _ = kill(self.keeper, Signal::SIGKILL);
        Ending { cause: Cause::Lost, cleanup_confirmed: false }
    }
}
