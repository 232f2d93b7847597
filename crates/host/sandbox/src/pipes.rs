//! Reads a command's standard output and error.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::io::ioctl_fionread;

const PIECE_BYTES: usize = 32 << 10;
/// Between two reads of output that nobody wants, so that a flood costs next to nothing.
const DISCARD_PAUSE: Duration = Duration::from_millis(10);

/// One of a command's outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Takes each piece of output.
pub type Sink<'a> = dyn FnMut(Stream, &[u8]) + 'a;

/// The pipes that have not reached their end. They must not block: a command can reopen its own and empty it
/// between a poll and a read.
pub struct Pipes {
    open: Vec<(Stream, PipeReader)>,
    piece: Vec<u8>,
}

impl Pipes {
    pub fn new(open: Vec<(Stream, PipeReader)>) -> Self {
        Self {
            open,
            piece: vec![0; PIECE_BYTES],
        }
    }

    pub fn are_closed(&self) -> bool {
        self.open.is_empty()
    }

    /// Waits at most `timeout`, and reads a piece of each pipe that has one. True if `control` is readable.
    pub fn pump(
        &mut self,
        control: Option<BorrowedFd<'_>>,
        timeout: Duration,
        sink: &mut Sink<'_>,
    ) -> io::Result<bool> {
        let sources = self
            .open
            .iter()
            .map(|(_, pipe)| pipe.as_fd())
            .chain(control);
        let mut polled: Vec<_> = sources
            .map(|source| PollFd::new(source, PollFlags::POLLIN))
            .collect();
        match poll(
            &mut polled,
            PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX),
        ) {
            Ok(0) | Err(Errno::EINTR) => return Ok(false),
            polled => polled?,
        };
        let ready: Vec<_> = polled
            .iter()
            .map(|source| source.any() != Some(false))
            .collect();
        let is_control_ready = ready.get(self.open.len()) == Some(&true);
        let mut closed = Vec::new();
        for index in (0..self.open.len()).filter(|index| ready[*index]) {
            if self.read(index, sink)? == Some(0) {
                closed.push(self.open[index].0);
            }
        }
        self.open.retain(|(stream, _)| !closed.contains(stream));
        Ok(is_control_ready)
    }

    /// Reads what the pipes hold now, and stops there even if something still writes to them.
    pub fn flush(&mut self, sink: &mut Sink<'_>) -> io::Result<()> {
        for index in 0..self.open.len() {
            let mut left = ioctl_fionread(&self.open[index].1)?;
            while left > 0
                && let Some(length @ 1..) = self.read(index, sink)?
            {
                left = left.saturating_sub(length as u64);
            }
        }
        // Finds those that have ended.
        self.pump(None, Duration::ZERO, sink).map(drop)
    }

    /// Reads slowly, and keeps nothing, until every writer is gone.
    pub fn discard(mut self) {
        while !self.are_closed() && self.pump(None, Duration::MAX, &mut |_, _| {}).is_ok() {
            std::thread::sleep(DISCARD_PAUSE);
        }
    }

    /// The length of the piece, or None if there was none yet.
    fn read(&mut self, index: usize, sink: &mut Sink<'_>) -> io::Result<Option<usize>> {
        let (stream, pipe) = &mut self.open[index];
        match pipe.read(&mut self.piece) {
            Ok(0) => Ok(Some(0)),
            Ok(length) => {
                sink(*stream, &self.piece[..length]);
                Ok(Some(length))
            }
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(cause) => Err(cause),
        }
    }
}
