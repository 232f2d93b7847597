//! Passes a person's input to a command, and its output back as it comes.

use std::io::PipeWriter;
use std::os::fd::OwnedFd;

use skillhost_shared::protocol::exec::Ending;
use skillhost_shared::{Error, Result};

use super::capture::Capture;
use super::command::Command;
use super::pipes::Stream;

/// How a person's command gets its input and shows its output.
pub trait Relay: Send {
    /// The slave of a new pseudo-terminal and its kind, if the command is to have one.
    fn terminal(&mut self) -> Result<Option<(OwnedFd, String)>>;

    /// False if the command's standard input is to be empty.
    fn has_input(&self) -> bool;

    /// Takes the pipe to the command's standard input.
    fn connect_input(&mut self, stdin: PipeWriter) -> Result<()>;

    /// False if the output is to be in the result instead.
    fn shows_output(&self) -> bool;

    /// Passes on a piece of output, which has no known secret in it. A failure stops the command.
    fn pass_on(&mut self, stream: Stream, piece: &[u8]) -> Result<()>;
}

impl Command {
    /// Like [`Self::wait`], into `capture` and on to `relay`. It also gives the failure that stopped
    /// the command, if the relay had one.
    pub fn wait_relaying(
        &mut self,
        capture: &mut Capture,
        relay: &mut dyn Relay,
    ) -> Result<(Ending, Option<Error>)> {
        let stopper = self.stopper();
        let mut failure = None;
        let mut pass_on = |stream, clean: &[u8]| {
            if failure.is_none() && !clean.is_empty() {
                failure = relay
                    .pass_on(stream, clean)
                    .inspect_err(|_| stopper.stop())
                    .err();
            }
        };
        let ending =
            self.wait(&mut |stream, piece| pass_on(stream, &capture.push(stream as usize, piece)))?;
        let [stdout, stderr] = capture.flush();
        pass_on(Stream::Stdout, &stdout);
        pass_on(Stream::Stderr, &stderr);
        Ok((ending, failure))
    }
}
