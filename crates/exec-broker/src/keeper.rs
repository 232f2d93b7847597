//! The keeper: it builds one sandbox, watches over its run, and clears it away.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::unistd::setsid;
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Blueprint, Built, Cause, Ending, Launch, Tier};
use skillhost_shared::{Error, Result};

use crate::family::Family;
use crate::platform::{Site, Watch};
use crate::root::Root;
use crate::{Building, starter, sys, unavailable};

/// A keeper's whole life. The end of input on `broker` calls the run off, and also tells of the broker's death.
pub fn live(broker: UnixStream, blueprint: &Blueprint, site: Site) -> io::Result<()> {
    let broker = Channel::<Result<Built>, ()>::new(broker);
    let (host, hosts_end) = UnixStream::pair()?;
    let (mut keeper, built, mut for_host) = match Keeper::build(blueprint, site) {
        Ok(parts) => parts,
        Err(error) => return broker.send(&Err(error), &[]),
    };
    for_host.insert(3, hosts_end.into());
    let sent = broker.send(
        &Ok(built),
        &for_host.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
    );
    drop(for_host);

    let (broker, host) = (
        broker.retype::<Ending, ()>(),
        Channel::<Ending, Launch>::new(host),
    );
    let cause = sent
        .and_then(|()| keeper.run(&host, broker.socket().as_fd()))
        .unwrap_or(Cause::Lost);
    let ending = Ending {
        cleanup_confirmed: keeper.family.end(&cause, &mut keeper.watch),
        cause,
    };
    // The broker reads its copy only if the run is called off.
    let _ = (host.send(&ending, &[]), broker.send(&ending, &[]));
    // The host collects the outputs first, and does not wait for the teardown.
    let _ = io::copy(&mut host.socket(), &mut io::sink());
    Ok(())
}

struct Keeper {
    family: Family,
    starter: Channel<Launch, Error>,
    watch: Watch,
    root: Root,
}

impl Keeper {
    /// Also gives the descriptors for the host, its socket aside.
    fn build(blueprint: &Blueprint, site: Site) -> Result<(Self, Built, Vec<OwnedFd>)> {
        // Out of the broker's group, so that it is left to clear up when that group is killed.
        setsid().step("start a session")?;
        let outside = starter::Outside::note()?;
        let root = site.build(blueprint)?;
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
        let family = Family::new(leader).step("watch the sandbox's processes")?;
        let starter = Channel::<(), Result<u32>>::new(socket);
        let answer = starter.recv().step("hear from inside the sandbox")?;
        let (landlock_abi, descriptors) =
            answer.ok_or_else(|| unavailable("a process died as it confined itself"))?;
        let landlock_abi = landlock_abi?;

        let mut descriptors = descriptors.into_iter();
        let mut for_host = vec![
            root.folder()
                .try_clone_to_owned()
                .step("share the sandbox's folder")?,
        ];
        for_host.extend(
            descriptors
                .by_ref()
                .take(2)
                .chain(listener.map(OwnedFd::from)),
        );
        let watch = Watch::new(blueprint, &root, leader, proxy, descriptors.next())?;
        let group = (blueprint.tier != Tier::Namespaces).then_some(leader.as_raw());
        let built = Built {
            root: root.path().to_owned(),
            landlock_abi,
            group,
        };
        Ok((
            Self {
                family,
                starter: starter.retype(),
                watch,
                root,
            },
            built,
            for_host,
        ))
    }

    /// Waits for the launch, then for the first reason to end the run.
    fn run(&mut self, host: &Channel<Ending, Launch>, broker: BorrowedFd<'_>) -> io::Result<Cause> {
        loop {
            let [from_broker, from_host] =
                sys::wait([Some(broker), Some(host.socket().as_fd())], Duration::MAX)?;
            if !from_broker.is_empty() {
                return Ok(Cause::CalledOff);
            }
            if !from_host.is_empty() {
                break;
            }
        }
        let Some((launch, _)) = host.recv()? else {
            return Ok(Cause::CalledOff);
        };
        self.starter.send(&launch, &[])?;
        let deadline = Instant::now() + launch.timeout;
        self.watch.begin();
        loop {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(Cause::TimedOut);
            };
            let called_off = self.family.wait(Some(broker), left, &mut self.watch)?;
            if let Some(cause) = self.family.leader_ended() {
                // Its socket closes when the program starts, so a message can only be a failure to start it.
                return Ok(self
                    .starter
                    .recv()?
                    .map_or(cause, |(error, _)| Cause::NotStarted(error)));
            }
            if called_off {
                return Ok(Cause::CalledOff);
            }
            if let Some(resource) = self.watch.exceeded(&self.root) {
                return Ok(Cause::Exceeded(resource));
            }
        }
    }
}
