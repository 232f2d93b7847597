//! The host's end of the socket to a sandbox's keeper. Any thread can use it.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use skillhost_shared::frame::Channel;
use skillhost_shared::protocol::exec::{Ending, KeeperRequest};

use super::engine::TIMEOUT;

pub struct KeeperChannel {
    channel: Channel<KeeperRequest, Ending>,
    /// A long frame takes several writes.
    sending: Mutex<()>,
    ending: Mutex<Option<Ending>>,
}

impl KeeperChannel {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_write_timeout(Some(TIMEOUT))?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        Ok(Self {
            channel: Channel::new(socket),
            sending: Mutex::default(),
            ending: Mutex::default(),
        })
    }

    /// Readable once the sandbox has ended.
    pub fn socket(&self) -> BorrowedFd<'_> {
        self.channel.socket().as_fd()
    }

    pub fn send(&self, request: &KeeperRequest, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let _turn = self.sending.lock().unwrap_or_else(PoisonError::into_inner);
        self.channel.send(request, descriptors)
    }

    /// The sandbox's ending, if it has had one or has one within `timeout`.
    pub fn ending(&self, timeout: Duration) -> Option<Ending> {
        if !timeout.is_zero() {
            self.is_readable_within(timeout);
        }
        let mut ending = self.ending.lock().unwrap_or_else(PoisonError::into_inner);
        if ending.is_none() && self.is_readable_within(Duration::ZERO) {
            let received = self.channel.recv().ok().flatten();
            *ending = Some(received.map_or(Ending::LOST, |(ending, _)| ending));
            // It stays readable, for other threads that wait.
            let _ = self.channel.socket().shutdown(Shutdown::Read);
        }
        ending.clone()
    }

    fn is_readable_within(&self, timeout: Duration) -> bool {
        let started = Instant::now();
        loop {
            let left = timeout.saturating_sub(started.elapsed());
            let mut source = [PollFd::new(self.socket(), PollFlags::POLLIN)];
            match poll(
                &mut source,
                PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX),
            ) {
                Err(Errno::EINTR) => {}
                polled => return polled.is_ok_and(|ready| ready > 0),
            }
        }
    }
}

/// Connects to the TCP ports of one sandbox, for as long as that exists.
#[derive(Clone, Default)]
pub struct Dialer(pub(super) Weak<KeeperChannel>);

impl Dialer {
    /// A connection to what listens on `port`, if anything does.
    pub fn dial(&self, port: u16) -> Option<TcpStream> {
        let (reply, keepers_end) = UnixStream::pair().ok()?;
        reply.set_read_timeout(Some(TIMEOUT)).ok()?;
        self.0
            .upgrade()?
            .send(&KeeperRequest::Dial(port), &[keepers_end.as_fd()])
            .ok()?;
        drop(keepers_end);
        let ((), mut descriptors) = Channel::<(), ()>::new(reply).recv().ok()??;
        descriptors.pop().map(TcpStream::from)
    }
}
