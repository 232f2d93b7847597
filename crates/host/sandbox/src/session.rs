//! Launches one program in a filled sandbox, and reads its output until it has ended.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use skillhost_shared::protocol::exec::{Cause, Ending, Launch, Reply};
use skillhost_shared::{IoContext, Result};

use super::capture::Capture;
use super::engine::{PATIENCE, Prepared};

const READING: &str = "read the script's output";
const PIECE_BYTES: usize = 32 << 10;
/// Enough to empty the largest pipes, and no more if something still writes to them.
const LAST_PIECES: usize = 128;

/// Fails if the program did not start, or if the broker failed.
pub fn execute(prepared: &Prepared, launch: &Launch, capture: &mut Capture<'_>) -> Result<Ending> {
    let (broker, keeper) = (&prepared.broker, &prepared.sandbox.keeper);
    let is_launched = broker.takes_requests() && keeper.send(launch, &[]).is_ok();
    let mut pipes = Pipes {
        open: prepared.sandbox.output.each_ref().map(Some),
        piece: vec![0; PIECE_BYTES],
        capture,
    };
    let has_spoken =
        is_launched && pipes.pump_until(keeper.socket().as_fd(), launch.timeout + PATIENCE)?;
    let mut ending = match has_spoken.then(|| keeper.recv()) {
        Some(Ok(Some((ending, _)))) if ending.cause != Cause::CalledOff => ending,
        // Only the broker can end what a lost keeper leaves. And to a keeper the broker's death looks like a call-off.
        _ => {
            broker.interrupter()?.interrupt();
            pipes.pump_until(broker.socket().as_fd(), PATIENCE)?;
            match broker.recv(Duration::ZERO)?.0 {
                Reply::Ended(ending) => ending,
                Reply::Prepared(_) => return Err(broker.misbehaved("a reply out of turn")),
            }
        }
    };
    for _ in 0..LAST_PIECES {
        if pipes.pump(None, Duration::ZERO).doing(READING)? == Heard::Nothing {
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

#[derive(PartialEq)]
enum Heard {
    Nothing,
    Output,
    Speaker,
}

struct Pipes<'a, 'b> {
    open: [Option<&'a File>; 2],
    piece: Vec<u8>,
    capture: &'a mut Capture<'b>,
}

impl Pipes<'_, '_> {
    /// Reads until `speaker` has something to say. False if `patience` runs out first.
    fn pump_until(&mut self, speaker: BorrowedFd<'_>, patience: Duration) -> Result<bool> {
        let deadline = Instant::now() + patience;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if self.pump(Some(speaker), left).doing(READING)? == Heard::Speaker {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads a piece of each pipe that has one.
    fn pump(&mut self, speaker: Option<BorrowedFd<'_>>, patience: Duration) -> io::Result<Heard> {
        let sources = [
            self.open[0].map(AsFd::as_fd),
            self.open[1].map(AsFd::as_fd),
            speaker,
        ];
        let mut polled: Vec<_> = sources
            .iter()
            .flatten()
            .map(|source| PollFd::new(*source, PollFlags::POLLIN))
            .collect();
        match poll(
            &mut polled,
            PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX),
        ) {
            Ok(0) => return Ok(Heard::Nothing),
            Err(Errno::EINTR) => return Ok(Heard::Output),
            polled => polled?,
        };
        let mut events = polled.iter().map(|source| source.any() != Some(false));
        let ready = sources.map(|source| source.is_some() && events.next() == Some(true));
        for (stream, slot) in self
            .open
            .iter_mut()
            .enumerate()
            .filter(|(stream, _)| ready[*stream])
        {
            let Some(mut pipe) = *slot else { continue };
            match pipe.read(&mut self.piece) {
                Ok(0) => *slot = None,
                Ok(length) => self.capture.push(stream, &self.piece[..length]),
                Err(cause)
                    if matches!(
                        cause.kind(),
                        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                    ) => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(if ready[2] {
            Heard::Speaker
        } else {
            Heard::Output
        })
    }
}
