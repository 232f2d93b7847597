//! Opening a workspace, adding to an open one, and resuming one that has ended.

use std::num::NonZeroU16;
use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_model::ids::WorkspaceId;
use skillhost_sandbox::{Lifetime, Runtime, Tier};
use skillhost_shared::{Error, HostName, Result, SkillName};
use skillhost_workspace::{LeftOut, Surveyed, WorkspaceCode, WorkspaceRecord};

use super::plan::{ExistingWorkspace, OpenPlan};
use crate::call::Call;
use crate::caller::Caller;
use crate::gate::{self, Launcher};
use crate::workspaces::{
    ForwardedPort, InUse, Installing, Notice, Opening, Workspace, clean_up, lock,
};

const LEFT_OUT_FOR_A_MODEL: usize = 100;

/// What a workspace is to have, beside what it has.
#[derive(Debug, Default)]
pub struct OpenRequest {
    /// A workspace to add to, or to resume.
    pub workspace_id: Option<WorkspaceId>,
    /// Names or ids of skills.
    pub skills: Vec<String>,
    /// The folder that commands run in a copy of.
    pub folder: Option<PathBuf>,
    /// Paths or globs that it is narrowed to.
    pub only: Vec<String>,
    /// Whether Git history is wanted even where it holds more than the copy.
    pub history: bool,
    /// Other files and folders.
    pub inputs: Vec<PathBuf>,
    /// Python packages.
    pub python: Vec<String>,
    /// Node packages.
    pub node: Vec<String>,
    /// Whether a new workspace gets the packages that its skills ask for, because the request is silent on packages.
    pub takes_offer: bool,
    /// The host names that commands may reach.
    pub hosts: Vec<HostName>,
    /// The ports that the person's browser may reach.
    pub ports: Vec<NonZeroU16>,
    /// Keys of the config file, by name. Each grants its host name too.
    pub keys: Vec<String>,
    /// Whether the workspace is for one command or one interactive shell, and ends its processes
    /// with that.
    pub is_for_one_command: bool,
}

/// An open workspace.
#[derive(Debug, Serialize, JsonSchema)]
pub struct OpenedWorkspace {
    /// The workspace's id.
    pub workspace_id: WorkspaceId,
    /// How commands are confined.
    pub sandbox: Tier,
    /// The skills under `$SKILLS`.
    pub skills: Vec<SkillName>,
    /// The folder that commands run in a copy of.
    pub folder: Option<Surveyed>,
    /// The inputs.
    pub inputs: Vec<Surveyed>,
    /// The first entries that were not copied, keys first.
    pub left_out: Vec<LeftOut>,
    /// How many entries were left out in all.
    pub left_out_count: usize,
    /// The Python packages that were asked for.
    pub python: Vec<String>,
    /// The Node packages that were asked for.
    pub node: Vec<String>,
    /// The host names that commands may reach.
    pub allow_hosts: Vec<HostName>,
    /// The ports that the person's browser can reach.
    pub ports: Vec<ForwardedPort>,
    /// The variables that hold a placeholder for a key.
    pub keys: Vec<String>,
    /// What to do next.
    pub next_steps: Vec<String>,
}

/// Opens a workspace, after its card or under a standing approval.
pub fn open(call: &Call, request: &OpenRequest) -> Result<OpenedWorkspace> {
    if call.sandbox().limits().strict {
        return Err(Error::new(
            WorkspaceCode::WorkspaceRefused,
            "the strict limits allow no workspace",
            "Run one of the skill's scripts instead. Only the owner can change the preset.",
        ));
    }
    let switch = gate::exec_switch(call)?;
    let before = ExistingWorkspace::find(call, request.workspace_id.as_ref())?;
    if !matches!(before, ExistingWorkspace::Open(_)) {
        call.workspaces().check_room(call.limits())?;
        clean_up(call)?;
    }
    let plan = OpenPlan::new(call, request, &before, switch)?;
    let is_offer = plan.is_offer;
    let keys = plan
        .grants
        .keys
        .iter()
        .filter(|key| request.keys.contains(&key.name));
    let keys = Vec::from_iter(keys.map(|key| Notice::KeyGranted(key.to_string())));
    let other_packages = plan.other_packages.clone();
    let limitations = plan.limitations.clone();
    let (workspace, mut opened, installing) = approve_and_open(call, plan)?;
    let mut notices = Vec::from_iter((call.caller == Caller::Model).then_some(Notice::Opened));
    let is_limited = call.caller == Caller::Model && !limitations.is_empty();
    notices.extend(is_limited.then_some(Notice::Limitations(limitations)));
    opened.ports = workspace.forwarded_ports();
    notices.extend(opened.ports.iter().cloned().map(Notice::Forwarded));
    notices.extend(keys.into_iter().filter(|_| call.caller == Caller::Model));
    if let Some(installing) = installing {
        match (wait_for(call, installing), &before) {
            (Ok(true), _) => {}
            (Ok(false), _) => {
                workspace.conclude_opening_later(call)?;
                notices.push(Notice::Installing);
            }
            // Nobody named these packages, so the job may not need them.
            (Err(error), _) if is_offer && error != Error::cancelled() => {
                workspace.conclude_opening(call);
                opened.python.clear();
                opened.node.clear();
                notices.push(Notice::OfferFailed(error));
            }
            (Err(error), ExistingWorkspace::Nothing) => {
                drop(workspace.end("its packages could not be installed"));
                return Err(error);
            }
            (Err(error), _) => {
                let id = workspace.id();
                let hint = format!("{id} is open, without these packages. {}", error.hint());
                return Err(error.with_hint(hint));
            }
        }
    }
    let is_new = matches!(before, ExistingWorkspace::Nothing);
    if is_new && call.caller == Caller::Model && !other_packages.is_empty() {
        notices.push(Notice::MayNeed(other_packages));
    }
    notices.extend(workspace.state().take_notices());
    opened.next_steps = workspace.render_notices(call, &notices);
    workspace.watch_files_in_background()?;
    Ok(opened)
}

fn approve_and_open(
    call: &Call,
    plan: OpenPlan<'_>,
) -> Result<(InUse, OpenedWorkspace, Option<Installing>)> {
    let mut _adding = None;
    let mut claim = None;
    let before = plan.before;
    let permit = gate::ask_with(call, &plan, || {
        match before {
            ExistingWorkspace::Open(workspace) => {
                _adding = Some(lock(&workspace.adding));
                workspace.wait_for_packages(call)?;
            }
            ExistingWorkspace::Ended(slot, _) => claim = Some(slot.claim()?),
            ExistingWorkspace::Nothing => {}
        }
        Ok(())
    })?;
    let _lease = permit.keep_lease();
    let claim = match before {
        ExistingWorkspace::Nothing => Some(call.workspace_store().create()?),
        _ => claim,
    };
    let id = claim
        .as_ref()
        .map(|claim| &claim.slot.id)
        .or(plan.request.workspace_id.as_ref());
    let opened = describe(
        call,
        &plan,
        id.ok_or_else(|| Error::internal("a workspace has no id"))?,
    );
    let intent = json!({
        "workspace": opened.workspace_id, "sandbox": plan.tier, "hosts": plan.grants.hosts,
        "ports": plan.grants.ports,
        "skills": Vec::from_iter(plan.grants.skills.iter().map(|one| (&one.skill.key.name, one.skill.version.digest))),
        "folder": opened.folder.as_ref().map(|folder| &folder.path),
        "inputs": Vec::from_iter(opened.inputs.iter().map(|input| &input.path)),
        "keys": opened.keys, "left_out": opened.left_out_count,
    });
    let lifetime = match plan.request.is_for_one_command {
        true => Lifetime::OneCommand,
        false => Lifetime::Lasting,
    };
    let opening = Opening {
        grants: plan.grants,
        survey: plan.survey,
    };
    let fill = |launcher: Launcher| match (before, claim) {
        (ExistingWorkspace::Open(workspace), _) => workspace
            .add(opening)
            .and_then(|()| call.workspace(workspace.id())),
        (_, None) => Err(Error::internal("a workspace was not claimed")),
        (_, Some(claim)) => {
            let mut record = before
                .record()
                .unwrap_or_else(|| new_record(call, &opening));
            record.missing_packages = None;
            Workspace::open(
                call,
                launcher,
                (plan.tier, lifetime),
                (claim, record),
                opening,
            )
        }
    };
    let effect = || fill(permit.into_launcher());
    let workspace = call.audited(
        ActorName::Exec,
        "workspace_open",
        vec![intent],
        effect,
        |_| json!({}),
    )?;
    let packages = plan.packages.filter(|_| plan.installs);
    let installing = packages
        .map(|packages| workspace.install_in_background(call, packages))
        .transpose()?;
    Ok((workspace, opened, installing))
}

fn new_record(call: &Call, opening: &Opening) -> WorkspaceRecord {
    WorkspaceRecord {
        project: call.places().project_or_here(),
        skills: Vec::new(),
        first_digest: opening.grants.skills[0].skill.version.digest,
        sources: Vec::new(),
        python: Vec::new(),
        node: Vec::new(),
        missing_packages: None,
        granted: Default::default(),
        opened_at: Timestamp::now(),
        ended: None,
    }
}

fn describe(call: &Call, plan: &OpenPlan<'_>, id: &WorkspaceId) -> OpenedWorkspace {
    let packages = |runtime| {
        plan.packages
            .iter()
            .flat_map(move |packages| packages.packages(runtime))
    };
    let listed = match call.caller {
        Caller::Model => LEFT_OUT_FOR_A_MODEL,
        Caller::Person => usize::MAX,
    };
    let survey = &plan.survey;
    OpenedWorkspace {
        workspace_id: id.clone(),
        sandbox: plan.tier,
        skills: plan.grants.skill_names(),
        folder: survey.folder.clone(),
        inputs: survey.inputs.clone(),
        left_out: call.first_that_fit(2, survey.left_out.iter().take(listed).cloned()),
        left_out_count: survey.left_out.len(),
        python: packages(Runtime::Python).collect(),
        node: packages(Runtime::Node).collect(),
        allow_hosts: plan.grants.hosts.clone(),
        ports: Vec::new(),
        keys: plan.grants.key_names(),
        next_steps: Vec::new(),
    }
}

/// Waits until the packages are installed. False if that goes on, because a client would not wait any longer.
fn wait_for(
    call: &Call,
    Installing {
        mut progress,
        answer,
    }: Installing,
) -> Result<bool> {
    let timeout = match call.caller {
        Caller::Model => super::longest_wait(call),
        Caller::Person => super::FOREVER,
    };
    let show_progress = async {
        while progress.changed().await.is_ok() {
            let step = progress.borrow_and_update().clone();
            call.frontend.step(&step);
        }
        std::future::pending().await
    };
    let answered = call.wait(async {
        tokio::select! {
            answered = tokio::time::timeout(timeout, answer) => answered,
            never = show_progress => never,
        }
    });
    call.frontend.progress_done();
    match answered? {
        Ok(installed) => installed.map_err(Error::internal)?.map(|()| true),
        Err(_) => Ok(false),
    }
}
