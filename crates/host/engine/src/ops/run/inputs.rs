//! A run's inputs: surveying them before the card, and packing their Git histories after it.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_sandbox::ExecCode;
use skillhost_shared::text::human_size;
use skillhost_shared::{CommonCode, Error, IoContext, Result};
use skillhost_workspace::{
    Capacity, Input, LeftOut, PendingHistory, ProtectedPlaces, Scratch, WantedInput, WorkspaceCode,
};

use super::RunRequest;
use crate::call::Call;
use crate::caller::Caller;
use crate::gate::Launcher;
use crate::ops::paths::{real_path, refuse_a_home};
use crate::ops::workspace::card::some_of;
use crate::workspaces::pack;

/// The files and folders in one input.
const MAX_ENTRIES: u64 = 100_000;
const NAMED_FOR_A_MODEL: usize = 200;

/// An input of a run.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CopiedInput {
    /// The input's real path.
    pub path: String,
    /// The input's path in the working directory.
    pub seen_as: String,
    /// Whether the script got the input's Git history.
    pub history: bool,
    /// How many entries of a folder the script did not get.
    pub left_out: usize,
    /// The first entries that were left out, each with its reason.
    pub left_out_entries: Vec<LeftOut>,
}

/// The inputs of `request`, which must have different names and fit in a run together.
pub(super) fn survey(call: &Call, request: &RunRequest) -> Result<Vec<Input>> {
    let mut inputs: Vec<Input> = Vec::new();
    if request.inputs.is_empty() {
        return Ok(inputs);
    }
    let around = call.protected_places()?;
    let mut bytes = call.limits().run_disk_bytes;
    for named in &request.inputs {
        let input = survey_one(call, named, request.history, &around, bytes)?;
        let seen_as = &input.shown.seen_as;
        if inputs.iter().any(|other| other.shown.seen_as == *seen_as) {
            let message = format!("two inputs would both be {seen_as}");
            let hint = "Rename one, or give a folder that holds both.";
            return Err(Error::new(ExecCode::InputRefused, message, hint));
        }
        bytes = bytes.saturating_sub(input.shown.size);
        inputs.push(input);
    }
    Ok(inputs)
}

fn survey_one(
    call: &Call,
    named: &Path,
    history: bool,
    around: &ProtectedPlaces,
    bytes: u64,
) -> Result<Input> {
    let path = real_path(call, named, around, ExecCode::InputRefused)?;
    path.symlink_metadata()
        .at("open", named)
        .map_err(say_where_inputs_are)?;
    refuse_a_home(&path, around)?;
    // A person who names a link expects the script to find it by that name.
    let name = named
        .file_name()
        .or(path.file_name())
        .and_then(|name| name.to_str());
    let wanted = WantedInput {
        path: &path,
        name: name.ok_or_else(|| {
            let message = format!("{} has no name in UTF-8", named.display());
            Error::new(
                ExecCode::InputRefused,
                message,
                "Name a file or folder that has.",
            )
        })?,
        may_be_a_key: call.caller == Caller::Person,
        history,
    };
    let room = Capacity {
        files: MAX_ENTRIES,
        bytes,
    };
    Input::survey(&wanted, around, room).map_err(|error| {
        if !error.is(WorkspaceCode::WorkspaceTooLarge) {
            return error;
        }
        Error::new(
            ExecCode::InputRefused,
            format!(
                "{} has over {MAX_ENTRIES} entries, or would not fit in the {} that a run has for files",
                path.display(),
                human_size(call.limits().run_disk_bytes)
            ),
            "Give less, or have the owner raise `run_disk_bytes` under [limits] in the config file.",
        )
    })
}

fn say_where_inputs_are(error: Error) -> Error {
    match std::env::current_dir() {
        Ok(here) if error.is(CommonCode::NotFound) => error.with_hint(format!(
            "An input is a path on this machine, absolute or from {}. The skill's own files are there already.",
            here.display()
        )),
        _ => error,
    }
}

/// The inputs as a run gets them.
#[derive(Default)]
pub(super) struct Packed {
    pub mounted: Vec<CopiedInput>,
    pub histories: Vec<PendingHistory>,
    scratch: Option<Scratch>,
}

impl Packed {
    /// Packs each input's Git history. One that cannot be given is named among what is left out.
    pub fn new(call: &Call, launcher: &Launcher, inputs: &[Input]) -> Result<Self> {
        let mut packed = Self::default();
        if inputs.iter().any(|input| input.shown.history) {
            packed.scratch = Some(Scratch::new(&call.workspace_store())?);
        }
        for input in inputs {
            let withheld = packed.add_history(call, launcher, input)?;
            let history = input.shown.history && withheld.is_none();
            let mut left_out =
                Vec::from_iter(withheld.into_iter().chain(input.left_out.iter().cloned()));
            let left_out_count = left_out.len();
            if call.caller == Caller::Model {
                left_out.truncate(NAMED_FOR_A_MODEL);
            }
            packed.mounted.push(CopiedInput {
                path: input.shown.path.to_string_lossy().into_owned(),
                seen_as: input.shown.seen_as.clone(),
                left_out: left_out_count,
                left_out_entries: left_out,
                history,
            });
        }
        Ok(packed)
    }

    fn add_history(
        &mut self,
        call: &Call,
        launcher: &Launcher,
        input: &Input,
    ) -> Result<Option<LeftOut>> {
        let begun = self
            .scratch
            .as_ref()
            .map(|scratch| input.begin_history(scratch));
        let Some((history, place)) = begun.transpose()?.flatten().zip(input.history_place()) else {
            return Ok(None);
        };
        let packed = pack(call, launcher, &history);
        call.check_cancelled()?;
        let reason = match packed {
            Ok(None) => {
                self.histories.push(history);
                return Ok(None);
            }
            Ok(Some(paths)) => format!(
                "Git history holds {}, which is left out; ask for `history` to get it",
                some_of(paths.iter().map(String::as_str)).unwrap_or_default()
            ),
            Err(failure) => failure.to_string(),
        };
        let path = place.to_string_lossy().into_owned();
        Ok(Some(LeftOut { path, reason }))
    }
}
