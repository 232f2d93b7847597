//! Connects a sandboxed program to this one's standard streams. It never gets the descriptors
//! themselves, so it cannot reach the person's terminal, or read from it once it has ended.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::JoinHandle;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use rustix::termios::{tcgetwinsize, tcsetwinsize};
use skillhost_sandbox::{Relay, Stream};
use skillhost_shared::text::multi_line;
use skillhost_shared::{Error, IoContext, Result};

const PIECE_BYTES: usize = 32 << 10;
/// How often the size of the person's window is compared with the pseudo-terminal's.
const RESIZE_CHECK_MS: u16 = 200;
/// Ends any unfinished escape sequence, and restores the modes that could hide the next card.
const SOFT_RESET: &[u8] = b"\x18\x1b\\\x1b[!p\x1b[0m\x1b[?7h";

/// How a program's output is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Output is shown as it arrives: escaped for a terminal, and byte for byte otherwise.
    Streamed,
    /// Not at all, as it goes into a JSON result.
    Captured,
    /// Through a pseudo-terminal, for an interactive shell.
    Interactive,
}

/// This program's standard streams, until it is dropped.
pub struct StandardStreams {
    mode: Mode,
    has_input: bool,
    /// The end of each stream that cannot be escaped yet: half a character, or a carriage return.
    held: [Vec<u8>; 2],
    /// Closing this tells the threads to stop.
    running: Option<PipeWriter>,
    stopped: PipeReader,
    threads: Vec<JoinHandle<()>>,
    cooked: Option<Termios>,
}

impl StandardStreams {
    pub fn new(mode: Mode) -> Result<Self> {
        let (stopped, running) = io::pipe().doing("make a pipe")?;
        Ok(Self {
            has_input: true,
            held: Default::default(),
            running: Some(running),
            threads: Vec::new(),
            cooked: None,
            stopped,
            mode,
        })
    }

    /// Passes on input from a pipe or a file only. A script would take a terminal's for piped
    /// data, and wait for its end.
    pub fn without_typed_input(mut self) -> Self {
        self.has_input = !io::stdin().is_terminal();
        self
    }

    /// Copies this program's input to `to` until it ends, doing `on_turn` now and then.
    fn relay_input(
        &mut self,
        mut to: File,
        on_turn: impl Fn(&File) + Send + 'static,
    ) -> io::Result<()> {
        let stopped = self.stopped.try_clone()?;
        let mut from = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let relay = move || {
            let mut piece = vec![0; PIECE_BYTES];
            while let Some(has_input) = wait_for(from.as_fd(), &stopped) {
                on_turn(&to);
                if has_input {
                    match from.read(&mut piece) {
                        Ok(length @ 1..) if to.write_all(&piece[..length]).is_ok() => {}
                        _ => return,
                    }
                }
            }
        };
        self.threads.push(std::thread::Builder::new().spawn(relay)?);
        Ok(())
    }

    fn open_terminal(&mut self) -> io::Result<OwnedFd> {
        let cooked = tcgetattr(io::stdin())?;
        let pty = nix::pty::openpty(None, &cooked)?;
        let follow_window = |master: &File| {
            let _ = tcgetwinsize(io::stdin()).and_then(|size| tcsetwinsize(master, size));
        };
        let mut master = File::from(pty.master);
        follow_window(&master);
        let mut raw = cooked.clone();
        cfmakeraw(&mut raw);
        tcsetattr(io::stdin(), SetArg::TCSANOW, &raw)?;
        self.cooked = Some(cooked);
        self.relay_input(master.try_clone()?, follow_window)?;
        // Reading ends with an error once the sandbox has closed the other side.
        let show = move || {
            let mut piece = vec![0; PIECE_BYTES];
            while let Ok(length @ 1..) = master.read(&mut piece) {
                let _ = write_now(io::stdout(), &piece[..length]);
            }
        };
        self.threads.push(std::thread::Builder::new().spawn(show)?);
        Ok(pty.slave)
    }

    fn write(&mut self, stream: Stream, piece: &[u8], is_last: bool) -> io::Result<()> {
        let held = &mut self.held[stream as usize];
        match stream {
            Stream::Stdout => show(io::stdout(), held, piece, is_last),
            Stream::Stderr => show(io::stderr(), held, piece, is_last),
        }
    }
}

/// Whether `source` can be read, after a short wait. `None` once `stopped` is closed.
fn wait_for(source: BorrowedFd<'_>, stopped: &PipeReader) -> Option<bool> {
    let mut polled = [source, stopped.as_fd()].map(|one| PollFd::new(one, PollFlags::POLLIN));
    match poll(&mut polled, RESIZE_CHECK_MS) {
        Err(Errno::EINTR) => Some(false),
        Ok(_) if polled[1].any() == Some(false) => polled[0].any(),
        _ => None,
    }
}

fn write_now(mut to: impl Write, bytes: &[u8]) -> io::Result<()> {
    to.write_all(bytes).and_then(|()| to.flush())
}

fn show(
    to: impl Write + IsTerminal,
    held: &mut Vec<u8>,
    piece: &[u8],
    is_last: bool,
) -> io::Result<()> {
    if !to.is_terminal() {
        return write_now(to, piece);
    }
    held.extend_from_slice(piece);
    let unfinished = match held.utf8_chunks().last() {
        _ if is_last => 0,
        _ if held.ends_with(b"\r") => 1,
        chunk => chunk.map_or(0, |chunk| chunk.invalid().len()),
    };
    let whole: Vec<_> = held.drain(..held.len() - unfinished).collect();
    write_now(to, multi_line(&String::from_utf8_lossy(&whole)).as_bytes())
}

impl Relay for StandardStreams {
    fn terminal(&mut self) -> Result<Option<(OwnedFd, String)>> {
        if self.mode != Mode::Interactive {
            return Ok(None);
        }
        let kind = std::env::var("TERM").unwrap_or_else(|_| "xterm".to_owned());
        Ok(Some((
            self.open_terminal().doing("make a pseudo-terminal")?,
            kind,
        )))
    }

    fn has_input(&self) -> bool {
        self.has_input
    }

    fn connect_input(&mut self, stdin: PipeWriter) -> Result<()> {
        self.relay_input(OwnedFd::from(stdin).into(), |_| {})
            .doing("pass on the input")
    }

    fn shows_output(&self) -> bool {
        self.mode != Mode::Captured
    }

    fn pass_on(&mut self, stream: Stream, piece: &[u8]) -> Result<()> {
        let written = self.write(stream, piece, false);
        written.map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => Error::cancelled(),
            _ => Error::io("pass on the output", &cause),
        })
    }
}

impl Drop for StandardStreams {
    fn drop(&mut self) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            let _ = self.write(stream, &[], true);
        }
        self.running = None;
        self.threads
            .drain(..)
            .for_each(|thread| drop(thread.join()));
        if let Some(cooked) = &self.cooked {
            let _ = write_now(io::stdout(), SOFT_RESET);
            // This also discards what the terminal has answered to the program's queries.
            let _ = tcsetattr(io::stdin(), SetArg::TCSAFLUSH, cooked);
        }
    }
}
