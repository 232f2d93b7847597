//! A worker's standard error, which the host forwards to its own log.
//!
//! The stream is a socket that never blocks, and the host reads it after each reply. So it needs no thread, and a
//! worker that floods it only loses its own lines.

use std::fmt::Arguments;
use std::io::{self, BufRead, BufReader, Read, Take, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;

use tracing::Level;

/// The argument that makes a worker log its steps. Without it, a worker writes only when something is wrong.
pub(crate) const VERBOSE_FLAG: &str = "--verbose";
const MAX_LINES: u64 = 40;
const MAX_VERBOSE_LINES: u64 = 10_000;
/// The average that is allowed. One line may be longer.
const BYTES_PER_LINE: u64 = 400;

/// In a worker, logs one step if the host is verbose.
pub fn step(text: Arguments<'_>) {
    static IS_VERBOSE: LazyLock<bool> =
        LazyLock::new(|| std::env::args_os().any(|word| word == VERBOSE_FLAG));
    if *IS_VERBOSE {
        let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
    }
}

/// Whether the host's log shows the workers' steps.
pub(crate) fn is_verbose() -> bool {
    tracing::enabled!(Level::DEBUG)
}

/// The host's end of a worker's standard error.
pub(crate) struct WorkerLog {
    binary: &'static str,
    stream: BufReader<Take<UnixStream>>,
    /// The start of a line. Only whole lines are logged, since half of a secret would not be redacted.
    line: Vec<u8>,
    lines_left: u64,
}

impl WorkerLog {
    /// The log of the program `binary`, and the descriptor for its standard error.
    pub fn new(binary: &'static str) -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        theirs.set_nonblocking(true)?;
        let lines_left = if is_verbose() {
            MAX_VERBOSE_LINES
        } else {
            MAX_LINES
        };
        let log = Self {
            binary,
            stream: BufReader::new(ours.take(lines_left * BYTES_PER_LINE)),
            line: Vec::new(),
            lines_left,
        };
        Ok((log, theirs.into()))
    }

    /// Logs the lines that have arrived.
    pub fn forward(&mut self) {
        while self.lines_left > 0 && self.stream.read_until(b'\n', &mut self.line).is_ok() {
            let line = std::mem::take(&mut self.line);
            let is_cut = !line.ends_with(b"\n") && self.stream.get_ref().limit() == 0;
            if line.is_empty() && !is_cut {
                // The worker has ended.
                return;
            }
            self.lines_left = if is_cut { 0 } else { self.lines_left - 1 };
            match String::from_utf8_lossy(&line).trim_end() {
                _ if self.lines_left == 0 => {
                    tracing::warn!("{} wrote too much, and the rest is left out", self.binary)
                }
                "" => {}
                text if is_verbose() => tracing::debug!("{}: {text}", self.binary),
                text => tracing::warn!("{}: {text}", self.binary),
            }
        }
    }
}
