//! Packs the Git history of a workspace's folder or of an input.

use std::time::Duration;

use skillhost_sandbox::{
    Allowance, Capture, Cause, KeptOptions, Lifetime, Resource, ShellProgram, Streams,
    limit_reached,
};
use skillhost_shared::protocol::exec::layout;
use skillhost_shared::text::shorten;
use skillhost_shared::{CommonCode, Error, Result};
use skillhost_workspace::{PACK_SCRIPT, PendingHistory};

use crate::call::Call;
use crate::gate::Launcher;

const QUOTED_CHARS: usize = 300;

/// Runs the packer in a sandbox of its own. If the history may not be used, it gives
/// the left-out files that are in it.
pub(crate) fn pack(
    call: &Call,
    launcher: &Launcher,
    history: &PendingHistory,
) -> Result<Option<Vec<String>>> {
    let limits = call.limits();
    let options = KeptOptions {
        root: history.root.clone(),
        extra_readable: history.readable.clone(),
        allowance: Allowance {
            // Git maps its packs, and needs memory in proportion to the number of objects.
            memory_bytes: limits.workspace_memory_bytes,
            disk_bytes: history.room.unwrap_or(limits.workspace_disk_bytes),
            ..call.sandbox().limits().allowance()
        },
        lifetime: Lifetime::OneCommand,
        proxy: false,
        own_user: true,
    };
    let mut capture = Capture::new(&call.secrets().redactor, &limits.run(), None);
    let ending = call.with_sandbox(|prepared| {
        let shell = launcher.shell(prepared, options)?;
        let timeout = Duration::from_secs(limits.command_seconds);
        let streams = Streams::Pipes { stdin: false };
        let program = ShellProgram::Command(PACK_SCRIPT);
        let mut command = shell.start(program, layout::KEPT_WORK.as_ref(), timeout, streams)?;
        let stopper = command.stopper();
        let wait = || command.wait(&mut |stream, piece| drop(capture.push(stream as usize, piece)));
        call.on_cancel(move || stopper.stop(), wait).0
    })?;
    let printed = capture.finish();
    if ending.cause == Cause::Exited(0) {
        return Ok(Some(history.left_out_files()).filter(|files| !files.is_empty()));
    }
    let raise = |setting| format!("the owner can raise `{setting}` under [limits]");
    let (cause, remedy) = match limit_reached(&ending.cause, &printed.stderr) {
        Some(Resource::Disk) => (
            "it does not fit in the limit on disk".to_owned(),
            raise("workspace_disk_bytes"),
        ),
        Some(Resource::Memory) => (
            "packing it reached the limit on memory".to_owned(),
            raise("workspace_memory_bytes"),
        ),
        Some(resource) => (
            format!("packing it reached the limit on {resource}"),
            "run `git` outside".to_owned(),
        ),
        None if ending.cause == Cause::TimedOut => (
            "packing it took too long".to_owned(),
            raise("command_seconds"),
        ),
        None => (
            shorten(printed.stderr.trim(), QUOTED_CHARS).into_owned(),
            "`git` must be installed and able to read the repository".to_owned(),
        ),
    };
    Err(Error::new(
        CommonCode::Io,
        format!("there is no Git history: {cause}"),
        format!("The files are all there. For history, {remedy}."),
    ))
}
