//! Everything that a workspace would have, surveyed and checked before its card is shown.

use std::path::PathBuf;

use serde_json::json;
use skillhost_model::codes::Code;
use skillhost_model::ids::{StandingId, WorkspaceId};
use skillhost_sandbox::{DependencyPlan, ExecCode, Key, Runtime, Tier};
use skillhost_shared::protocol::unpack::NeededPackage;
use skillhost_shared::python::is_bytecode_cache;
use skillhost_shared::{CommonCode, Error, IoContext, Result};
use skillhost_store::registry::{Managed, Runnable, StandingApproval, WorkspaceScope, store_path};
use skillhost_workspace::{FileSurvey, Present, WantedFiles, WorkspaceFolder, WorkspaceRecord};

use super::{OpenRequest, offer};
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::caller::Caller;
use crate::card::Card;
use crate::gate::{self, Binding, Execute, LeaseRequest, StandingRequest};
use crate::ops::lookup::{self, Installed};
use crate::ops::paths::{real_path, refuse_a_home};
use crate::ops::readable::Readable;
use crate::switch::Position;
use crate::workers::PoolMessage;
use crate::workspaces::{GrantedSkill, Grants, InUse, unknown};

const MAX_GRANTS: usize = 64;

/// What there is of the workspace before this request.
pub(super) enum ExistingWorkspace {
    Nothing,
    Open(InUse),
    Ended(WorkspaceFolder, Box<WorkspaceRecord>),
}

impl ExistingWorkspace {
    pub fn find(call: &Call, id: Option<&WorkspaceId>) -> Result<Self> {
        let Some(id) = id else {
            return Ok(Self::Nothing);
        };
        if let Some(workspace) = call.open_workspace(id)? {
            // The packages so far are a part of the next plan.
            workspace.wait_for_packages(call)?;
            workspace.refresh(&mut *workspace.open_state()?)?;
            return Ok(Self::Open(workspace));
        }
        let slot = call.workspace_store().slot(id);
        slot.record()?.ok_or_else(|| unknown(call, id))?;
        drop(slot.claim()?);
        crate::workspaces::recount(call, &slot)?;
        let record = slot.record()?.ok_or_else(|| unknown(call, id))?;
        Ok(Self::Ended(slot, Box::new(record)))
    }

    /// The workspace's record when it was found.
    pub fn record(&self) -> Option<WorkspaceRecord> {
        match self {
            Self::Nothing => None,
            Self::Open(workspace) => Some(workspace.state().record.clone()),
            Self::Ended(_, record) => Some(WorkspaceRecord::clone(record)),
        }
    }

    /// The workspace's grants. An ended workspace has none.
    pub fn grants(&self) -> Option<Grants> {
        match self {
            Self::Open(workspace) => Some(workspace.grants()),
            _ => None,
        }
    }

    /// The current facts that the workspace's card rests on.
    fn facts(&self) -> Result<serde_json::Value> {
        let record = match self {
            Self::Ended(slot, _) => slot.record()?,
            _ => self.record(),
        };
        let record =
            record.map(|record| (record.skills, record.sources, record.python, record.node));
        Ok(json!([
            record,
            self.grants()
                .map(|grants| (grants.key_names(), grants.hosts, grants.ports))
        ]))
    }
}

pub(super) struct OpenPlan<'a> {
    pub request: &'a OpenRequest,
    pub before: &'a ExistingWorkspace,
    /// All the grants that the workspace will have, including its present ones.
    pub grants: Grants,
    pub survey: FileSurvey,
    pub packages: Option<DependencyPlan>,
    /// Whether the packages are yet to be installed.
    pub installs: bool,
    /// Whether the packages are the ones that the skills ask for, as the request named none.
    pub is_offer: bool,
    /// What else the skills seem to need.
    pub other_packages: Vec<NeededPackage>,
    pub tier: Tier,
    pub gaps: Vec<&'static str>,
    pub limitations: Vec<&'static str>,
    /// The owner's further folders that every sandbox can read.
    pub tool_folders: Vec<PathBuf>,
    before_facts: serde_json::Value,
    /// What the person has allowed for good.
    standing: Vec<StandingApproval>,
}

impl<'a> OpenPlan<'a> {
    pub fn new(
        call: &Call,
        request: &'a OpenRequest,
        before: &'a ExistingWorkspace,
        switch: Position,
    ) -> Result<Self> {
        let before_facts = before.facts()?;
        let record = before.record();
        let mut grants = before.grants().unwrap_or_else(|| Grants {
            skills: Vec::new(),
            hosts: Vec::new(),
            ports: Vec::new(),
            keys: Vec::new(),
            switch: (call.caller == Caller::Model).then_some(switch),
        });
        for name in &request.keys {
            if grants.keys.iter().all(|had| had.name != *name) {
                grants
                    .keys
                    .push(Key::grant(call.sandbox().settings(), name)?);
            }
        }
        let of_keys = grants.keys.iter().map(|key| &key.bound.host);
        for host in request.hosts.iter().chain(of_keys) {
            if !grants.hosts.contains(host) {
                grants.hosts.push(host.clone());
            }
        }
        grants.ports.extend(&request.ports);
        grants.ports.sort_unstable();
        grants.ports.dedup();
        let sources = record.as_ref().map_or(0, |record| record.sources.len());
        let counts = [
            grants.hosts.len(),
            grants.ports.len(),
            sources + request.inputs.len(),
            request.skills.len(),
            request.only.len(),
        ];
        if counts.into_iter().any(|count| count > MAX_GRANTS) {
            return Err(Error::invalid(
                format!(
                    "a workspace can have at most {MAX_GRANTS} each of skills, inputs, hosts, ports and patterns"
                ),
                "Ask for those that the job needs. A folder counts as one input.",
            ));
        }
        add_skills(call, &mut grants, request, before)?;

        let had = record
            .as_ref()
            .map_or([&[][..]; 2], |record| [&record.python, &record.node]);
        let may_offer = request.takes_offer && matches!(before, ExistingWorkspace::Nothing);
        let offered = may_offer
            .then(|| offer::plan(call, &grants.skills))
            .flatten();
        let is_offer = offered.is_some();
        let named = || {
            call.sandbox()
                .plan_packages(&request.python, &request.node, had)
        };
        let packages = offered.map_or_else(named, Ok)?;
        let has_them =
            [Runtime::Python, Runtime::Node].map(|runtime| packages.packages(runtime)) == had;
        let mut survey = survey(call, request, before, &grants)?;
        for one in &grants.skills {
            survey.leave_out_keys_of(&one.skill.key.name, &one.withheld);
        }
        // No sandbox is kept for this request while the person decides.
        let (tier, gaps, limitations, allows_servers) = call.with_sandbox(|prepared| {
            let found = (
                prepared.tier(),
                prepared.gaps(),
                prepared.limitations(),
                prepared.allows_servers(),
            );
            call.sandboxes().send(PoolMessage::Keep(prepared));
            Ok(found)
        })?;
        if !allows_servers && !grants.ports.is_empty() {
            return Err(Error::new(
                ExecCode::GrantRefused,
                format!("no server can listen on a port in the {tier} tier on this machine"),
                "Leave the ports out, and save the page as a file for the browser.",
            ));
        }
        Ok(Self {
            limitations,
            tool_folders: call.sandbox().settings().tools().cloned().collect(),
            installs: !(has_them && matches!(before, ExistingWorkspace::Open(_))),
            other_packages: offer::others(&grants.skills, &packages),
            is_offer,
            packages: Some(packages).filter(|packages| !packages.installers.is_empty()),
            standing: call.registry().call(RegistryMessage::Standing)?,
            tier,
            gaps,
            request,
            before,
            grants,
            survey,
            before_facts,
        })
    }

    fn facts(
        &self,
        skills: &[Option<Managed>],
        before: &serde_json::Value,
        switch: Option<Position>,
    ) -> Result<Binding> {
        let skills = skills.iter().map(|skill| {
            skill.as_ref().map(|skill| {
                (
                    &skill.id,
                    skill.version.digest,
                    &skill.version.id,
                    skill.enabled_at,
                )
            })
        });
        Binding::of(&json!([
            Vec::from_iter(skills),
            (&self.request.workspace_id, before),
            (
                self.survey.recorded_sources(),
                &self.survey.folder,
                &self.survey.inputs
            ),
            (
                &self.packages,
                &self.grants.hosts,
                &self.grants.ports,
                self.tier,
                switch
            ),
            self.grants.key_names(),
        ]))
    }
}

impl gate::Plan for OpenPlan<'_> {
    type Effect = Execute;

    fn claims(&self) -> Vec<gate::Claim<'_>> {
        let skills = self.grants.skills.iter();
        let skills = skills.map(|one| gate::Claim::Use(one.skill.clone().into()));
        skills
            .chain(self.grants.hosts.iter().map(gate::Claim::Host))
            .collect()
    }

    fn card(&self, _: &Call) -> Result<Card> {
        Ok(super::card::card(self))
    }

    fn binding(&self) -> Result<Binding> {
        let skills: Vec<_> = self
            .grants
            .skills
            .iter()
            .map(|one| Some(one.skill.clone()))
            .collect();
        self.facts(&skills, &self.before_facts, self.grants.switch)
    }

    fn recheck(&self, call: &Call) -> Result<Binding> {
        let skills = self
            .grants
            .skills
            .iter()
            .map(|one| lookup::reload(call, &one.skill.id));
        let switch = self.grants.switch.map(|_| call.switch().position());
        self.facts(
            &skills.collect::<Result<Vec<_>>>()?,
            &self.before.facts()?,
            switch,
        )
    }

    fn lease(&self) -> Option<LeaseRequest> {
        Some(LeaseRequest::shared(
            self.grants.skills.iter().map(|one| &one.skill.key),
        ))
    }

    /// Inputs are other files each time, and resuming shows earlier work to a new reader.
    fn standing(&self) -> Option<StandingRequest<'_>> {
        let is_resumed = matches!(self.before, ExistingWorkspace::Ended(..));
        if is_resumed || self.grants.has_way_out() || !self.survey.inputs.is_empty() {
            return None;
        }
        let first = &self.grants.skills.first()?.skill;
        let skills = self.grants.skills.iter().map(|one| &one.skill);
        let folder = self.survey.recorded_sources().pop();
        let narrowed = folder.iter().filter(|folder| !folder.is_whole());
        let packages = |runtime| {
            self.packages
                .iter()
                .flat_map(|plan| plan.packages(runtime))
                .collect()
        };
        let scope = WorkspaceScope {
            skills: skills
                .map(|skill| {
                    (
                        skill.id.clone(),
                        skill.key.name.clone(),
                        skill.version.digest,
                    )
                })
                .collect(),
            only: narrowed
                .flat_map(|folder| folder.only.iter().map(ToString::to_string))
                .collect(),
            history: folder.as_ref().is_some_and(|folder| folder.history),
            folder: folder.map(|folder| folder.path),
            python: packages(Runtime::Python),
            node: packages(Runtime::Node),
        };
        let wanted = StandingApproval {
            id: StandingId::random(),
            skill_id: first.id.clone(),
            skill: first.key.name.clone(),
            digest: first.version.digest,
            script: "bash".parse().ok()?,
            inputs: Vec::new(),
            fingerprints: Vec::new(),
            workspace: Some(scope),
            granted_at: jiff::Timestamp::now(),
        };
        Some(StandingRequest {
            given: &self.standing,
            wanted,
        })
    }
}

/// A resumed workspace that names no skills gets those that it had.
fn add_skills(
    call: &Call,
    grants: &mut Grants,
    request: &OpenRequest,
    before: &ExistingWorkspace,
) -> Result<()> {
    let names = match before {
        ExistingWorkspace::Ended(_, record) if request.skills.is_empty() => {
            record.skills.iter().map(ToString::to_string).collect()
        }
        _ => request.skills.clone(),
    };
    for name in names {
        let Runnable {
            skill,
            dependencies,
            ..
        } = lookup::runnable(call, &name)?;
        let installed = Installed::from(skill.clone());
        installed.require_usable(call)?;
        match grants
            .skills
            .iter()
            .find(|had| had.skill.key.name == skill.key.name)
        {
            Some(had) if had.skill.id == skill.id => continue,
            Some(_) => {
                let message = format!("two skills would both be $SKILLS/{}", skill.key.name);
                return Err(Error::new(Code::NameTaken, message, "Name one of them."));
            }
            None => {}
        }
        // Compiled packages for another version of Python would not load, and would hide its own.
        let usable = dependencies.filter(|installed| {
            call.sandbox()
                .python_change(&installed.environment)
                .is_none()
        });
        let environment = usable.map(|installed| {
            let folder = store_path(call.places(), &skill.key.name, &installed.id);
            folder.canonicalize().at("open", &folder)
        });
        let readable = Readable::of(call, &installed)?.without_keys()?;
        let files = readable.manifest.report.files.into_iter();
        grants.skills.push(GrantedSkill {
            environment: environment.transpose()?,
            files: files
                .filter(|file| !is_bytecode_cache(&file.path))
                .collect(),
            withheld: readable.withheld,
            needs: readable.manifest.report.needs.into(),
            skill,
        });
    }
    if grants.skills.is_empty() {
        return Err(Error::invalid(
            "no skill is named",
            "Name the skills whose instructions the job follows.",
        ));
    }
    Ok(())
}

fn survey(
    call: &Call,
    request: &OpenRequest,
    before: &ExistingWorkspace,
    grants: &Grants,
) -> Result<FileSurvey> {
    let around = call.protected_places()?;
    let existing = |named: &PathBuf| {
        let path = real_path(call, named, &around, ExecCode::InputRefused)?;
        match path.symlink_metadata() {
            Ok(_) => Ok(path),
            Err(_) => Err(Error::new(
                CommonCode::NotFound,
                format!("{} does not exist", path.display()),
                "Check the path. A folder that is to be made needs no opening: name it when you save.",
            )),
        }
    };
    let wanted = WantedFiles {
        folder: request.folder.as_ref().map(existing).transpose()?,
        inputs: request.inputs.iter().map(existing).collect::<Result<_>>()?,
        only: request.only.clone(),
        history: request.history,
    };
    let whole = wanted.folder.iter().filter(|_| wanted.only.is_empty());
    for path in whole.chain(&wanted.inputs) {
        refuse_a_home(path, &around)?;
    }
    let present = match before {
        ExistingWorkspace::Nothing => Present::default(),
        ExistingWorkspace::Open(workspace) => Present::open(&workspace.open_state()?.tree),
        ExistingWorkspace::Ended(_, record) => {
            // A person's workspace may hold what a model cannot name.
            for source in &record.sources {
                real_path(call, &source.path, &around, ExecCode::InputRefused)?;
            }
            Present::ended(&record.sources)
        }
    };
    let skills = grants.skills.iter();
    let room = skills.fold(call.capacity().for_copies(), |room, one| {
        room.beside_skill(&one.files)
    });
    FileSurvey::take(present, &wanted, &around, room, !request.is_for_one_command)
}
