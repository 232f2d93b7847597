//! Runs the one program of a filled sandbox, and captures its output.

use skillhost_shared::Result;
use skillhost_shared::protocol::exec::{Cause, Ending, Launch, Reply};

use super::capture::Capture;
use super::command::Streams;
use super::engine::{PATIENCE, Prepared};

/// Fails if the program did not start, or if the broker failed.
pub fn execute(prepared: &Prepared, launch: &Launch, capture: &mut Capture) -> Result<Ending> {
    if !prepared.broker.takes_requests() {
        return ask_broker(prepared);
    }
    #[allow(clippy::disallowed_methods, reason = "its callers need the permit")]
    let mut command = prepared.start(launch, Streams::Pipes { stdin: false })?;
    let mut ending =
        command.wait(&mut |stream, piece| drop(capture.push(stream as usize, piece)))?;
    if matches!(ending.cause, Cause::CalledOff | Cause::Lost) {
        ending = ask_broker(prepared)?;
    }
    // Where orphans cannot be adopted, a pipe that is still open is the only sign of one.
    if cfg!(not(target_os = "linux")) {
        ending.cleanup_confirmed &= !command.has_open_output();
    }
    Ok(ending)
}

/// Only the broker can end a keeper that hangs. And if it is the broker that died, this is the error to give.
fn ask_broker(prepared: &Prepared) -> Result<Ending> {
    let broker = &prepared.broker;
    broker.interrupter()?.interrupt();
    match broker.recv(PATIENCE)?.0 {
        Reply::Ended(ending) => Ok(ending),
        Reply::Prepared(_) => Err(broker.misbehaved("a reply out of turn")),
    }
}
