//! Puts the verified skill into a sandbox, with all that its script needs to start but no input and no grant.

use std::path::Path;

use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::{Error, IoContext, Result};

use super::engine::PreparedSandbox;
use super::fill::{self, WorkingDirectory};
use super::launch::Startup;
use super::script::{Script, StoredSkill};
use super::{imports, readable};

/// What a sandbox holds for a run.
#[derive(Clone, Copy)]
pub struct RunContents<'a> {
    /// The skill.
    pub skill: StoredSkill<'a>,
    /// The script to run.
    pub script: &'a Script,
    /// The folder of the skill's dependency environment, if it has one.
    pub environment: Option<&'a Path>,
    /// Whether the run needs a listener for a proxy.
    pub has_hosts: bool,
}

/// The host's side of a sandbox that holds its [`RunContents`].
pub(super) struct FilledSandbox<'a> {
    pub workspace: WorkingDirectory<'a>,
    pub startup: Startup,
}

pub(super) fn stage<'a>(
    prepared: &mut PreparedSandbox,
    contents: RunContents<'a>,
) -> Result<FilledSandbox<'a>> {
    check(prepared, contents)?;
    let interpreter = &contents.script.interpreter.path;
    let environment = contents
        .environment
        .map(|folder| folder.canonicalize().at("open", folder))
        .transpose()?;
    let mut blueprint = prepared.blueprint.clone();
    blueprint.proxy = contents.has_hosts;
    blueprint.trust_service = contents.has_hosts;
    if let Some(folder) = environment
        .as_ref()
        .filter(|folder| !blueprint.readable.contains(folder))
    {
        blueprint.readable.push(folder.clone());
    }
    if !readable::covers(&blueprint.readable, interpreter) {
        readable::add_installation(&mut blueprint.readable, interpreter, prepared.engine.home());
    }
    if blueprint != prepared.blueprint {
        prepared.rebuild(blueprint)?;
    }

    let workspace = fill::copy_skill(&prepared.sandbox.root, contents.skill)?;
    let mut startup = Startup::new(prepared)?;
    let work = prepared.sandbox.built.root.join(&workspace.path);
    imports::set_up(
        prepared,
        &mut startup,
        RunContents {
            environment: environment.as_deref(),
            ..contents
        },
        &work,
    )?;
    Ok(FilledSandbox { workspace, startup })
}

fn check(
    prepared: &PreparedSandbox,
    RunContents {
        skill,
        script,
        has_hosts,
        ..
    }: RunContents<'_>,
) -> Result<()> {
    prepared.engine.check_place(&script.path, prepared.tier())?;
    if !skill
        .files
        .iter()
        .any(|file| file.path == script.path && file.sha256 == script.sha256)
    {
        let message = format!("`{}` is not the script that was approved", script.path);
        return Err(Error::new(
            ExecCode::SkillModified,
            message,
            "Ask again, to approve it as it is now.",
        ));
    }
    if has_hosts {
        prepared.check_host_grant()
    } else {
        Ok(())
    }
}
