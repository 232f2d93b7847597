//! What setting clients up, or undoing that, would change. Nothing here writes.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillhost_model::settings::Relocations;
use skillhost_shared::Result;
use skillhost_store::registry::{Link, Scope, Setup};

use super::clients::{Client, Launch, Need, Requirement, SERVER};
use super::draft::{Draft, unusable};
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::ops::link::{base_of, locate_now};

/// What changes for one client, or for skillhost's own settings.
#[derive(Serialize)]
pub struct SetupStep {
    /// The record as it is to be, or for an undo as it is.
    pub setup: Setup,
    /// Whether the record is written or removed.
    pub changes_record: bool,
    /// Only the files that change.
    pub drafts: Vec<Draft>,
    /// The link for entries that is made or removed.
    pub link: Option<Link>,
    /// Whether the link takes the place of one for copies.
    pub replaces_copies: bool,
    /// What an undo leaves, because it has been changed since.
    pub kept: Vec<String>,
}

/// What the registry has for one scope.
pub struct Recorded {
    pub project: Option<PathBuf>,
    pub setups: Vec<Setup>,
    pub links: Vec<Link>,
}

impl Recorded {
    pub fn read(call: &Call, scope: Scope) -> Result<Self> {
        let project = scope.project(call.places())?;
        let mut setups = call.registry().call(RegistryMessage::Setups)?;
        let mut links = call.registry().call(RegistryMessage::Links)?;
        setups.retain(|setup| setup.project == project);
        links.retain(|link| link.project == project);
        Ok(Self {
            project,
            setups,
            links,
        })
    }

    pub fn scope(&self) -> Scope {
        Scope::project_if(self.project.is_some())
    }

    pub fn link_of(&self, client: Client) -> Option<&Link> {
        let agent = client.agent()?.to_string();
        self.links.iter().find(|link| link.agent == agent)
    }

    /// The step that sets `client` up.
    pub fn set_up(&self, call: &Call, client: Client, launch: &Launch) -> Result<SetupStep> {
        let drafts = self.drafts_for(call, client, launch, &call.places().relocations)?;
        let link = client
            .agent()
            .map(|agent| locate_now(call, agent, self.scope()))
            .transpose()?;
        let link = link.map(|link| Link {
            entries: true,
            ..link
        });
        let old = self.link_of(client);
        Ok(SetupStep {
            link: link.filter(|link| Some(link) != old),
            replaces_copies: old.is_some_and(|old| !old.entries),
            ..self.step(call, client.into(), drafts)
        })
    }

    /// The changes that the files of `client` need, at the places that `relocations` gives.
    pub fn drafts_for(
        &self,
        call: &Call,
        client: Client,
        launch: &Launch,
        relocations: &Relocations,
    ) -> Result<Vec<Draft>> {
        let scope = self.scope();
        let (_, servers) = client.servers(scope);
        let needs = client
            .server(launch, scope)
            .into_iter()
            .chain(client.rules(&launch.command, self.project.as_deref()));
        let mut drafts = Vec::new();
        for requirement in needs {
            let usual = Path::new(&requirement.file);
            let moved = relocations.resolve(&requirement.file);
            let file = match scope {
                Scope::User => moved.unwrap_or_else(|| usual.to_owned()),
                Scope::Project if requirement.is_users => {
                    moved.unwrap_or(base_of(call, None)?.join(usual))
                }
                Scope::Project => usual.to_owned(),
            };
            let draft = self.draft(call, &mut drafts, &file)?;
            if ["url", "httpUrl"].iter().any(|name| {
                draft
                    .get(&[servers, SERVER, name].map(str::to_owned))
                    .is_some()
            }) {
                return Err(unusable(
                    &draft.path,
                    format!("it has a server called {SERVER} with a URL, which would stop working"),
                )
                .with_hint("Rename or remove that server, or name only the other agents."));
            }
            draft.meet(&requirement)?;
        }
        drafts.retain(|draft| !draft.changes.is_empty());
        drafts.iter().try_for_each(Draft::check_size)?;
        Ok(drafts)
    }

    /// The step that gives skillhost the proxy and the authority that other programs' variables name.
    pub fn adopt_network(&self, call: &Call) -> Result<Option<SetupStep>> {
        let suggestions = call.network().suggestions();
        let config_file = &call.places().config_file;
        let mut drafts = Vec::new();
        for suggestion in suggestions.iter().filter(|_| self.project.is_none()) {
            if let Some(value) = &suggestion.value {
                let need = Need::Default(json!(value.expose()));
                self.draft(call, &mut drafts, config_file)?
                    .meet(&Requirement::new("", &["network", suggestion.key], need))?;
            }
        }
        Ok((!drafts.is_empty()).then(|| self.step(call, SERVER, drafts)))
    }

    /// The step that takes `setup` back.
    pub fn undo(&self, call: &Call, setup: &Setup) -> Result<SetupStep> {
        let mut drafts = Vec::new();
        let mut changed_since = Vec::new();
        for change in setup.changes.iter().rev() {
            let draft = self.draft(call, &mut drafts, &change.file)?;
            if !draft.take_back(change)? {
                changed_since.push(change);
            }
        }
        let mut kept = Vec::new();
        for change in changed_since {
            let draft = self.draft(call, &mut drafts, &change.file)?;
            let place = format!("{} in {}", change.key.join("."), draft.path.display());
            kept.extend(
                (draft.get(&change.key).is_some() && !kept.contains(&place)).then_some(place),
            );
        }
        drafts.retain(|draft| !draft.changes.is_empty());
        let link = setup
            .client
            .parse()
            .ok()
            .and_then(|client| self.link_of(client));
        Ok(SetupStep {
            setup: setup.clone(),
            changes_record: true,
            drafts,
            link: link.filter(|link| link.entries).cloned(),
            replaces_copies: false,
            kept,
        })
    }

    fn step(&self, call: &Call, client: &str, drafts: Vec<Draft>) -> SetupStep {
        let old = self.setups.iter().find(|setup| setup.client == client);
        let earlier = old.iter().flat_map(|old| &old.changes);
        let changes = earlier.chain(drafts.iter().flat_map(|draft| &draft.changes));
        SetupStep {
            changes_record: old.is_none() || !drafts.is_empty(),
            setup: Setup {
                client: client.to_owned(),
                project: self.project.clone(),
                relocations: call.places().relocations.clone(),
                changes: changes.cloned().collect(),
            },
            drafts,
            link: None,
            replaces_copies: false,
            kept: Vec::new(),
        }
    }

    /// The draft of `file` among `drafts`, which gets one if it has none.
    fn draft<'a>(
        &self,
        call: &Call,
        drafts: &'a mut Vec<Draft>,
        file: &Path,
    ) -> Result<&'a mut Draft> {
        let project = self.project.as_deref().filter(|_| file.is_relative());
        Ok(match drafts.iter().position(|draft| draft.file == file) {
            Some(at) => &mut drafts[at],
            None => drafts.push_mut(Draft::read(base_of(call, project)?, file, project)?),
        })
    }
}

impl SetupStep {
    pub fn changes_something(&self) -> bool {
        self.changes_record || self.link.is_some()
    }
}
