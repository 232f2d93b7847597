//! Everything that a run would use, opened and checked before the card is shown.

use std::path::PathBuf;
use std::time::Duration;

use skillhost_model::codes::Code;
use skillhost_model::ids::SkillId;
use skillhost_model::ids::StandingId;
use skillhost_sandbox as sandbox;
use skillhost_sandbox::{PreparedSandbox, RunContents, Runtime, Script, SecretVariable, Tier};
use skillhost_shared::python::is_bytecode_cache;
use skillhost_shared::{Error, Result, SkillFile};
use skillhost_store::registry::{Dependencies, Managed, Runnable, StandingApproval, store_path};
use skillhost_workspace::Input;

use super::RunRequest;
use super::card::card;
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::card::Card;
use crate::gate::{self, Binding, Execute, LeaseRequest, StandingRequest};
use crate::ops::lookup::Installed;
use crate::switch::Position;
use crate::wording::Hint;

/// A card shows every argument, so their length is bounded, well below what a kernel takes.
const ARGUMENT_BYTES: usize = 128 << 10;
const MAX_GRANTS: usize = 64;

pub struct RunPlan<'a> {
    pub request: &'a RunRequest,
    pub skill: Managed,
    files: Vec<SkillFile>,
    modified_hint: String,
    pub dependencies: Option<Dependencies>,
    /// The folder of the skill's dependencies.
    environment: Option<PathBuf>,
    pub script: Script,
    pub inputs: Vec<Input>,
    pub secrets: Vec<SecretVariable>,
    pub timeout: Duration,
    pub tier: Tier,
    pub switch: Position,
    /// What the person has already allowed for this skill.
    pub standing: Vec<StandingApproval>,
    pub may_stand: bool,
    /// What this sandbox does not cover.
    pub gaps: Vec<&'static str>,
}

impl<'a> RunPlan<'a> {
    pub fn new(
        call: &Call,
        request: &'a RunRequest,
        runnable: Runnable,
        switch: Position,
        prepared: &PreparedSandbox,
    ) -> Result<Self> {
        let Runnable {
            skill,
            mut files,
            standing,
            dependencies,
        } = runnable;
        // Python would run these instead of the sources that the person can read.
        files.retain(|file| !is_bytecode_cache(&file.path));
        if request
            .args
            .iter()
            .map(|argument| argument.len() + 1)
            .sum::<usize>()
            > ARGUMENT_BYTES
        {
            return Err(Error::invalid(
                format!("the arguments are over {ARGUMENT_BYTES} bytes long"),
                "Pass long data as an input file.",
            ));
        }
        if request
            .hosts
            .len()
            .max(request.secrets.len())
            .max(request.inputs.len())
            > MAX_GRANTS
        {
            return Err(Error::invalid(
                format!("a run can have at most {MAX_GRANTS} each of inputs, hosts and secrets"),
                "Ask for those that it needs. A folder counts as one input.",
            ));
        }
        let engine = call.sandbox();
        let tier = prepared.tier();
        let timeout = engine.limits().timeout(request.timeout_s)?;
        if !request.hosts.is_empty() {
            prepared.check_host_grant()?;
        }
        let secrets = request
            .secrets
            .iter()
            .map(|name| {
                call.agent_settings()
                    .keep_key_from_script(name)
                    .and_then(|()| SecretVariable::grant(engine.settings(), name, call.asker()))
            })
            .collect::<Result<_>>()?;
        let environment = dependencies
            .as_ref()
            .map(|installed| store_path(call.places(), &skill.key.name, &installed.id));
        let modified_hint = call.hint(Hint::ScriptModified);
        let script = engine.script(
            sandbox::StoredSkill {
                name: &skill.key.name,
                folder: &skill.path,
                files: &files,
                modified_hint: &modified_hint,
            },
            &request.script,
            tier,
        )?;
        if let Some(installed) = dependencies
            .as_ref()
            .filter(|_| script.interpreter.name != Runtime::Node)
        {
            engine
                .check_environment(&installed.environment, &skill.key.name)
                .map_err(|error| {
                    error.with_hint(call.hint(Hint::PythonChanged(&skill.key.name)))
                })?;
        }
        let inputs = super::inputs::survey(call, request)?;
        let may_stand = tier != Tier::None
            && request.hosts.is_empty()
            && request.secrets.is_empty()
            && !engine.limits().strict;
        Ok(Self {
            request,
            skill,
            files,
            modified_hint,
            dependencies,
            environment,
            script,
            inputs,
            secrets,
            timeout,
            tier,
            switch,
            standing,
            may_stand,
            gaps: prepared.gaps(),
        })
    }

    pub fn contents(&self) -> RunContents<'_> {
        RunContents {
            skill: sandbox::StoredSkill {
                name: &self.skill.key.name,
                folder: &self.skill.path,
                files: &self.files,
                modified_hint: &self.modified_hint,
            },
            script: &self.script,
            environment: self.environment.as_deref(),
            has_hosts: !self.request.hosts.is_empty(),
        }
    }

    /// The facts that the card shows. The run itself checks the skill's files, the interpreter and the inputs against them.
    fn binding_with(
        &self,
        skill: &Managed,
        dependencies: Option<&Dependencies>,
        switch: Position,
    ) -> Result<Binding> {
        let request = self.request;
        let script = &self.script;
        Binding::of(&(
            (
                &skill.id,
                skill.version.digest,
                &skill.version.id,
                skill.enabled_at,
            ),
            (script, &request.args),
            dependencies.map(|installed| (&installed.id, installed.environment.digest)),
            &self.inputs,
            (
                &request.hosts,
                &request.secrets,
                self.timeout,
                self.tier,
                switch,
            ),
        ))
    }
}

impl gate::Plan for RunPlan<'_> {
    type Effect = Execute;

    fn claims(&self) -> Vec<gate::Claim<'_>> {
        let mut claims = vec![gate::Claim::Use(self.skill.clone().into())];
        claims.extend(self.request.hosts.iter().map(gate::Claim::Host));
        claims.extend((self.tier == Tier::None).then_some(gate::Claim::Unsandboxed));
        claims
    }

    fn card(&self, call: &Call) -> Result<Card> {
        Ok(card(call, self))
    }

    fn binding(&self) -> Result<Binding> {
        self.binding_with(&self.skill, self.dependencies.as_ref(), self.switch)
    }

    fn recheck(&self, call: &Call) -> Result<Binding> {
        let ids = vec![self.skill.id.clone()];
        let mut found = call
            .registry()
            .call(|reply| RegistryMessage::ByIds(ids, reply))?;
        let (now, dependencies) = found.pop().flatten().ok_or_else(|| {
            Error::new(
                Code::SkillNotFound,
                format!("{} was uninstalled meanwhile", self.skill.key.name),
                "Nothing was run.",
            )
        })?;
        Installed::from(now.clone()).require_usable(call)?;
        self.binding_with(&now, dependencies.as_ref(), call.switch().position())
    }

    fn runs(&self) -> Option<SkillId> {
        Some(self.skill.id.clone())
    }

    fn lease(&self) -> Option<LeaseRequest> {
        Some(LeaseRequest::shared([&self.skill.key]))
    }

    fn standing(&self) -> Option<StandingRequest<'_>> {
        self.may_stand.then(|| StandingRequest {
            wanted: StandingApproval {
                id: StandingId::random(),
                skill_id: self.skill.id.clone(),
                skill: self.skill.key.name.clone(),
                digest: self.skill.version.digest,
                script: self.script.path.clone(),
                inputs: self
                    .inputs
                    .iter()
                    .map(|input| input.shown.path.clone())
                    .collect(),
                fingerprints: self.inputs.iter().map(|input| input.fingerprint).collect(),
                workspace: None,
                granted_at: jiff::Timestamp::now(),
            },
            given: &self.standing,
        })
    }
}
