//! The keeper: it builds one sandbox, watches over its commands, and clears it away.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::unistd::setsid;
use serde::{Deserialize, Serialize};
use skillhost_shared::Result;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{
    Blueprint, BuiltSandbox, Cause, Ending, KeeperRequest, Lifetime, Tier,
};

use crate::commands::{self, Commands, FRAME_TIMEOUT, QueuedCommand, WaitingHost};
use crate::disk::DiskGauge;
use crate::family::{ProcessTree, TICK};
use crate::platform::{Site, Watch};
use crate::root::Root;
use crate::{Building, starter, sys, unavailable};

/// The broker's request to end the sandbox. If its socket closes instead, it has died or moved on.
#[derive(Serialize, Deserialize)]
pub struct Cancel;

/// A keeper's whole life.
pub fn live(broker: UnixStream, blueprint: &Blueprint, site: Site) -> io::Result<()> {
    let broker = Channel::<Result<BuiltSandbox>, ()>::new(broker);
    let (host, hosts_end) = UnixStream::pair()?;
    host.set_read_timeout(Some(FRAME_TIMEOUT))?;
    let mut for_host = vec![hosts_end.into()];
    let (sandbox, built, mut disk) = match Supervised::build(blueprint, site, &mut for_host) {
        Ok(parts) => parts,
        Err(error) => return broker.send(&Err(error), &[]),
    };
    // If the broker is gone, the first turn finds that out.
    let _ = broker.send(
        &Ok(built),
        &for_host.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
    );
    drop(for_host);

    let mut keeper = Keeper {
        sandbox,
        broker: broker.retype(),
        host: Channel::new(host),
        ended: Vec::new(),
        due: Instant::now(),
        is_disk_due: false,
    };
    let Err(cause) = keeper.run(&mut disk);
    keeper.end(cause, blueprint.lifetime)
}

struct Supervised {
    family: ProcessTree,
    commands: Box<dyn Commands>,
    watch: Watch,
    root: Root,
}

impl Supervised {
    /// Adds the descriptors for the host to `for_host`.
    fn build(
        blueprint: &Blueprint,
        site: Site,
        for_host: &mut Vec<OwnedFd>,
    ) -> Result<(Self, BuiltSandbox, Option<DiskGauge>)> {
        // Out of the broker's group, so that it is left to clear up when that group is killed.
        setsid().step("start a session")?;
        let outside = starter::Outside::note()?;
        let root = site.build(blueprint)?;
        // Before the rights go: the host hands a kept root's files to their user only after the build.
        let disk = DiskGauge::new(blueprint, &root)?;
        let user = site.enter()?;
        let listener = blueprint
            .proxy
            .then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let listener = listener.transpose().step("listen for the proxy")?;
        let proxy = listener
            .as_ref()
            .map(TcpListener::local_addr)
            .transpose()
            .step("listen for the proxy")?;

        let root_path = root.path();
        let (leader, socket) = sys::spawn(sys::fork, |socket| {
            starter::live(socket, blueprint, root_path, proxy, outside)
        })
        .step("start a process in the sandbox")?;
        let family = ProcessTree::new(leader).step("watch the sandbox's processes")?;
        let starter = Channel::<(), Result<u32>>::new(socket);
        let answer = starter.recv().step("hear from inside the sandbox")?;
        let (landlock_abi, mut descriptors) =
            answer.ok_or_else(|| unavailable("a process died as it confined itself"))?;
        let built = BuiltSandbox {
            root: root.path().to_owned(),
            tmp: root.tmp(),
            lacks: crate::platform::lacking_features(blueprint.tier),
            landlock_abi: landlock_abi?,
            group: (blueprint.tier != Tier::Namespaces).then_some(leader.as_raw()),
            user,
        };

        if !blueprint.root.is_kept() {
            let folder = root.folder().try_clone_to_owned();
            for_host.push(folder.step("share the sandbox's folder")?);
        }
        for_host.extend(listener.map(OwnedFd::from));
        let sandbox = Self {
            family,
            commands: commands::new(blueprint.lifetime, leader, starter).step("set up a socket")?,
            watch: Watch::new(blueprint, &root, leader, proxy, descriptors.pop())?,
            root,
        };
        Ok((sandbox, built, disk))
    }
}

struct Keeper {
    sandbox: Supervised,
    broker: Channel<Ending, Cancel>,
    host: Channel<Ending, KeeperRequest>,
    /// Commands that have ended. They are answered after a check of the disk usage, so that the one
    /// that filled it is told.
    ended: Vec<(WaitingHost, Ending)>,
    /// When the limits are next measured.
    due: Instant,
    is_disk_due: bool,
}

impl Keeper {
    /// Serves until the first reason to end the sandbox.
    fn run(&mut self, disk: &mut Option<DiskGauge>) -> Result<Infallible, Cause> {
        loop {
            let commands = &self.sandbox.commands;
            let timeout = if commands.is_busy() || commands.has_upkeep() {
                self.due.saturating_duration_since(Instant::now())
            } else {
                Duration::MAX
            };
            self.turn(timeout)?;
            let is_due = std::mem::take(&mut self.is_disk_due) || !self.ended.is_empty();
            if let Some(disk) = disk.as_mut().filter(|_| is_due)
                && disk.needs_walk()
            {
                disk.check(self.sandbox.watch.unnamed_file_bytes(), || {
                    self.turn(Duration::ZERO).map(|()| self.answer())
                })?;
            }
            self.answer();
        }
    }

    /// Waits at most `timeout` for something to happen, and acts on it.
    fn turn(&mut self, timeout: Duration) -> Result<(), Cause> {
        let Supervised {
            family,
            commands,
            watch,
            ..
        } = &mut self.sandbox;
        let mut sources = commands.sources();
        sources.extend([self.broker.socket().as_fd(), self.host.socket().as_fd()]);
        let ready = family.wait(&sources, timeout, watch).or(Err(Cause::Lost))?;
        commands.advance(&ready, family, &mut self.ended)?;
        if ready.has(self.broker.socket()) {
            return Err(match self.broker.recv() {
                Ok(Some(_)) => Cause::Cancelled,
                _ => Cause::Lost,
            });
        }
        if !commands.is_busy() {
            watch.forget_processes();
            // A command that starts now is first measured a tick later.
            self.due = Instant::now() + TICK;
        } else if Instant::now() >= self.due {
            if let Some(resource) = watch.exceeded() {
                return Err(Cause::Exceeded(resource));
            }
            self.due = Instant::now() + TICK;
            self.is_disk_due = true;
        }
        if ready.has(self.host.socket()) {
            match self.host.recv().or(Err(Cause::Lost))? {
                Some((KeeperRequest::Launch(launch), descriptors)) => {
                    commands.accept(QueuedCommand::new(launch, descriptors).ok_or(Cause::Lost)?)?;
                }
                Some((KeeperRequest::Dial(port), mut descriptors)) => {
                    let reply =
                        Channel::<(), ()>::new(descriptors.pop().ok_or(Cause::Lost)?.into());
                    if let Some(connection) = watch.dial(port) {
                        let _ = reply.send(&(), &[connection.as_fd()]);
                    }
                }
                Some((KeeperRequest::End, _)) | None => return Err(Cause::Cancelled),
            }
        }
        Ok(())
    }

    fn answer(&mut self) {
        for (caller, ending) in self.ended.drain(..) {
            caller.answer(&ending);
        }
    }

    /// Ends every process, tells all who wait, and holds the root until the host has let go.
    fn end(self, cause: Cause, lifetime: Lifetime) -> io::Result<()> {
        let Supervised {
            mut family,
            commands,
            mut watch,
            mut root,
        } = self.sandbox;
        let was_busy = commands.is_busy();
        let mut waiting = commands.close();
        waiting.extend(self.ended.into_iter().map(|(caller, own)| {
            (
                caller,
                (!matches!(cause, Cause::Exceeded(_))).then_some(own.cause),
            )
        }));
        let mut ending = family.end(cause, &mut watch);
        ending.left_processes |= was_busy && lifetime == Lifetime::Lasting;
        if ending.cleanup_confirmed {
            root.release();
        }
        let _ = self.host.send(&ending, &[]);
        for (caller, own) in waiting {
            let cause = own.unwrap_or_else(|| ending.cause.clone());
            caller.answer(&Ending { cause, ..ending });
        }
        let _ = self.broker.send(&ending, &[]);

        // The host collects the outputs first, and does not wait for the teardown.
        self.host.socket().set_read_timeout(None)?;
        while let Some((request, descriptors)) = self.host.recv()? {
            if let KeeperRequest::Launch(launch) = request
                && let Some(QueuedCommand { caller, .. }) = QueuedCommand::new(launch, descriptors)
            {
                if was_busy && lifetime == Lifetime::OneCommand {
                    caller.refuse_second();
                } else {
                    caller.answer(&ending);
                }
            }
        }
        Ok(())
    }
}
