//! Launches one program in a filled sandbox, and reads its output until it has ended.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use skillhost_shared::protocol::exec::{Cause, Ending, Launch, Reply, Request};
use skillhost_shared::{IoContext, Result};

use super::capture::Capture;
use super::engine::{PATIENCE, Prepared};

const PIECE_BYTES: usize = 64 << 10;
/// Enough to empty the largest pipes, and no more if something still writes to them.
const LAST_PIECES: usize = 64;

/// Fails if the program did not start, or if the broker failed.
pub fn execute(prepared: &Prepared, launch: Launch, capture: &mut Capture<'_>) -> Result<Ending> {
    let (broker, deadline) = (&prepared.broker, Instant::now() + launch.timeout + PATIENCE);
    match broker.send(&Request::Launch(launch), &[]) {
        // One that was interrupted or has died cannot be written to, and its reply says which.
        Err(error) if !error.is(skillhost_shared::worker::WorkerCode::WorkerCrashed) => return Err(error),
        _ => {}
    }
    let mut pipes = Pipes { open: prepared.sandbox.output.each_ref().map(Some), piece: vec![0; PIECE_BYTES], capture };
    while let Some(left) = deadline.checked_duration_since(Instant::now())
        && !pipes.pump(Some(broker.socket().as_fd()), left).doing("read the script's output")?
    {}
    let (Reply::Ended(mut ending), _) = broker.recv(Duration::from_secs(1))? else {
        return Err(broker.misbehaved("a reply out of turn"));
    };
    for _ in 0..LAST_PIECES {
        if pipes.pump(None, Duration::ZERO).doing("read the script's output")? {
            break;
        }
    }
    // Where orphans cannot be adopted, a pipe that is still open is the only sign of one.
    if cfg!(not(target_os = "linux")) {
        ending.cleanup_confirmed &= pipes.open.iter().all(Option::is_none);
    }
    match ending.cause {
        Cause::NotStarted(error) => Err(error),
        _ => Ok(ending),
    }
}

struct Pipes<'a, 'b> {
    open: [Option<&'a File>; 2],
    piece: Vec<u8>,
    capture: &'a mut Capture<'b>,
}

impl Pipes<'_, '_> {
    /// Reads a piece of each pipe that has one. True if `broker` has spoken, or if nothing came in time.
    fn pump(&mut self, broker: Option<BorrowedFd<'_>>, patience: Duration) -> io::Result<bool> {
        let sources = [self.open[0].map(AsFd::as_fd), self.open[1].map(AsFd::as_fd), broker];
        let mut polled: Vec<_> =
            sources.iter().flatten().map(|source| PollFd::new(*source, PollFlags::POLLIN)).collect();
        match poll(&mut polled, PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX)) {
            Ok(0) => return Ok(true),
            Err(Errno::EINTR) => return Ok(false),
            polled => polled?,
        };
        let mut events = polled.iter().map(|source| source.any() != Some(false));
        let ready = sources.map(|source| source.is_some() && events.next() == Some(true));
        for (stream, slot) in self.open.iter_mut().enumerate().filter(|(stream, _)| ready[*stream]) {
            let Some(mut pipe) = *slot else { continue };
            match pipe.read(&mut self.piece) {
                Ok(0) => *slot = None,
                Ok(length) => self.capture.push(stream, &self.piece[..length]),
                Err(cause) if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(ready[2])
    }
}
