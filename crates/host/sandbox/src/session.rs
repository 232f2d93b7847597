//! Runs the one program of a filled sandbox, and captures its output.

use skillhost_shared::protocol::exec::{BrokerReply, Cause, Ending, Launch};
use skillhost_shared::{Error, Result};

use super::capture::Capture;
use super::command::{Command, Streams};
use super::engine::{PreparedSandbox, TIMEOUT};
use super::pipes::Sink;
use super::relay::Relay;

/// Fails if the program did not start, or if the broker failed. Beside the ending comes the failure
/// of `relay`, if it had one.
pub fn execute(
    prepared: &PreparedSandbox,
    launch: &Launch,
    capture: &mut Capture,
    mut relay: Option<&mut dyn Relay>,
) -> Result<(Ending, Option<Error>)> {
    if !prepared.broker.takes_requests() {
        return Ok((ask_broker(prepared)?, None));
    }
    let stdin = relay.as_ref().is_some_and(|relay| relay.has_input());
    #[allow(clippy::disallowed_methods, reason = "its callers need the permit")]
    let mut command = prepared.start(launch, Streams::Pipes { stdin })?;
    if let Some((relay, stdin)) = relay.as_mut().zip(command.take_stdin()) {
        relay.connect_input(stdin)?;
    }
    let (ending, failure) = match relay.filter(|relay| relay.shows_output()) {
        Some(relay) => command.wait_relaying(capture, relay)?,
        None => {
            let mut keep = |stream, piece: &[u8]| drop(capture.push(stream as usize, piece));
            (command.wait(&mut keep)?, None)
        }
    };
    Ok((settle(prepared, &command, ending)?, failure))
}

/// Like [`execute`], for a program of skillhost's own, whose output goes to `sink`.
pub fn execute_into(
    prepared: &PreparedSandbox,
    launch: &Launch,
    sink: &mut Sink<'_>,
) -> Result<Ending> {
    if !prepared.broker.takes_requests() {
        return ask_broker(prepared);
    }
    #[allow(clippy::disallowed_methods, reason = "its callers need the permit")]
    let mut command = prepared.start(launch, Streams::Pipes { stdin: false })?;
    let ending = command.wait(sink)?;
    settle(prepared, &command, ending)
}

fn settle(prepared: &PreparedSandbox, command: &Command, mut ending: Ending) -> Result<Ending> {
    if matches!(ending.cause, Cause::Cancelled | Cause::Lost) {
        ending = ask_broker(prepared)?;
    }
    // Where orphans cannot be adopted, a pipe that is still open is the only sign of one.
    if cfg!(not(target_os = "linux")) {
        ending.cleanup_confirmed &= !command.has_open_output();
    }
    Ok(ending)
}

/// Only the broker can end a keeper that hangs. And if it is the broker that died, this is the error to give.
fn ask_broker(prepared: &PreparedSandbox) -> Result<Ending> {
    let broker = &prepared.broker;
    broker.interrupter()?.interrupt();
    match broker.recv(TIMEOUT)?.0 {
        BrokerReply::Ended(ending) => Ok(ending),
        BrokerReply::Prepared(_) => Err(broker.misbehaved("a reply out of turn")),
    }
}
