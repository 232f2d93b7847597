//! Tests of a real core in a temporary folder. They start no process.

mod gate;
mod restart;
mod tasks;

use std::sync::Arc;

use skillhost_model::ids::SkillId;
use skillhost_store::fixtures::{put, settings};
use skillhost_store::registry::{Change, Enabling};
use tempfile::TempDir;

use crate::actors::RegistryMessage;
use crate::cache::state::CatalogChoice;
use crate::call::{Call, Unattended};
use crate::caller::Caller;
use crate::core::Core;
use crate::gate::{Batch, Commit, MovedIn, requested_by_person};
use crate::tasks::Task;
use crate::wording::{Hint, Wording};

struct DebugWording;

impl Wording for DebugWording {
    fn hint(&self, hint: Hint<'_>, _: Caller) -> String {
        format!("{hint:?}")
    }

    fn refresh_arguments(&self, _: CatalogChoice, _: bool) -> Vec<String> {
        unreachable!("no test refreshes the catalog")
    }
}

/// A core, and a person's call that can ask nobody.
struct Rig {
    core: Arc<Core>,
    call: Call,
    _folder: TempDir,
}

impl Rig {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let core = Core::start(settings(folder.path()), &DebugWording, true).unwrap();
        let task = Task::for_new_client(core.launch());
        Self {
            call: Call::new(core.clone(), task, Caller::Person, Arc::new(Unattended)),
            core,
            _folder: folder,
        }
    }

    /// Declares `change` and moves its folder into the store.
    fn stage(&self, change: Change) -> (Batch<'_>, MovedIn) {
        let batch = Batch::begin(&self.call).unwrap();
        let staging = self.core.places().state.join("staging");
        let folder = staging.read_dir().unwrap().next().unwrap().unwrap().path();
        std::fs::create_dir(folder.join(change.incoming().unwrap())).unwrap();
        batch.stage(vec![change]).unwrap()
    }

    fn commit(&self, staged: (Batch<'_>, MovedIn)) {
        let permit = requested_by_person::<Commit>(&self.call, None).unwrap();
        assert_eq!(
            permit.commit(&self.call, "install", Vec::new(), || Ok(staged)),
            Ok(None)
        );
    }

    /// Installs and enables the skill `name`, whose description is `content`.
    fn install(&self, name: &str, content: &str) -> SkillId {
        let id = SkillId::random();
        self.commit(self.stage(put(&id, name, content, Enabling::Enabled)));
        id
    }

    /// The description of each installed skill.
    fn installed(&self) -> Vec<String> {
        let skills = self.call.registry().call(RegistryMessage::Visible).unwrap();
        skills
            .into_iter()
            .map(|skill| skill.version.description)
            .collect()
    }

    /// The text of an actor's audit log.
    fn audit_log(&self, actor: &str) -> String {
        let path = self
            .core
            .places()
            .state
            .join(format!("audit/{actor}.jsonl"));
        std::fs::read_to_string(path).unwrap()
    }
}
