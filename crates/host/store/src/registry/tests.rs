//! The registry's rules, on a real database in a temporary folder.

use std::panic::{AssertUnwindSafe, catch_unwind};

use skillhost_model::files::names_in;
use skillhost_shared::Digest;
use tempfile::TempDir;

use super::*;
use crate::fixtures::{key, put, settings};

struct Store {
    registry: Registry,
    id: SkillId,
    folder: TempDir,
}

impl Store {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            registry: Registry::new(Arc::new(settings(folder.path())), Leases::default()),
            id: SkillId::random(),
            folder,
        }
    }

    /// Takes `changes` through every step, and gives the result of the commit.
    fn apply(&mut self, changes: &[Change]) -> Result<()> {
        let batch = TempDir::new_in(&self.folder).unwrap();
        let ids: Vec<_> = changes
            .iter()
            .map(|change| change.skill().clone())
            .collect();
        let incoming: Vec<_> = changes.iter().filter_map(Change::incoming).collect();
        for folder in &incoming {
            std::fs::create_dir(batch.path().join(folder)).unwrap();
        }
        self.registry.declare(batch.path(), &ids, incoming).unwrap();
        self.registry.move_in(batch.path(), changes).unwrap();
        #[expect(
            clippy::disallowed_methods,
            reason = "the store's own test has no gate"
        )]
        let committed = self.registry.commit(changes);
        self.registry.settle(batch.path()).unwrap();
        committed
    }

    fn install(&mut self, content: &str, enabling: Enabling) {
        self.apply(&[put(&self.id, "pdf", content, enabling)])
            .unwrap();
    }

    fn skill(&mut self) -> Managed {
        self.registry.by_id(&self.id).unwrap().unwrap()
    }

    fn folders(&self) -> usize {
        names_in(&self.registry.settings.places.state.join(STORE))
            .unwrap()
            .len()
    }
}

#[test]
fn reading_an_empty_registry_makes_no_file() {
    let mut store = Store::new();
    assert!(store.registry.visible().unwrap().is_empty());
    assert!(store.registry.resume().unwrap().is_empty);
    assert!(names_in(store.folder.path()).unwrap().is_empty());
}

#[test]
fn one_earlier_version_is_kept_for_a_rollback() {
    let mut store = Store::new();
    // The third version is installed twice, which must not displace the second.
    for content in ["one", "two", "three", "three"] {
        store.install(content, Enabling::Disabled);
    }
    assert_eq!(store.folders(), 2);
    let id = store.id.clone();
    store
        .apply(&[Change::RollBack {
            id,
            enabling: Enabling::AsBefore,
        }])
        .unwrap();
    assert_eq!(store.skill().version.description, "two");

    store.apply(&[Change::Remove(store.id.clone())]).unwrap();
    assert!(store.registry.visible().unwrap().is_empty());
    assert_eq!(store.folders(), 0);
}

#[test]
fn a_commit_that_fails_applies_none_of_its_changes() {
    let mut store = Store::new();
    store.install("one", Enabling::Enabled);
    let taken_name =
        ["docx", "pdf"].map(|name| put(&SkillId::random(), name, "new", Enabling::Enabled));
    assert!(store.apply(&taken_name).is_err());
    assert_eq!(store.registry.visible().unwrap().len(), 1);
    assert_eq!(store.skill().version.description, "one");
    assert_eq!(store.folders(), 1);
}

#[test]
fn a_panic_in_a_transaction_rolls_it_back_and_frees_the_write_lock() {
    let mut store = Store::new();
    store.install("one", Enabling::Enabled);
    let half_done = |db: &Connection| -> rusqlite::Result<()> {
        assert_eq!(execute(db, "DELETE FROM skills", [])?, 1);
        panic!("on purpose");
    };
    let panic = catch_unwind(AssertUnwindSafe(|| store.registry.write(half_done))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"on purpose"));
    assert_eq!(store.skill().version.description, "one");
    store.install("two", Enabling::Enabled);
}

#[test]
#[expect(
    clippy::disallowed_methods,
    reason = "the store's own test has no gate"
)]
fn enabling_holds_for_one_digest_and_an_update_never_undoes_a_disable() {
    let mut store = Store::new();
    store.install("one", Enabling::Disabled);
    store.install("two", Enabling::AsBefore);
    for (seen, is_enabled) in [("one", false), ("two", true)] {
        store
            .registry
            .set_enabled(&[(store.id.clone(), Digest::of(seen))], true)
            .unwrap();
        assert_eq!(store.skill().enabled_at.is_some(), is_enabled);
    }
    let before = store.skill().enabled_at;
    store.install("three", Enabling::AsBefore);
    assert!(store.skill().enabled_at > before);
}

#[test]
fn a_skill_is_found_by_its_name_or_its_id() {
    let mut store = Store::new();
    store.install("one", Enabling::Enabled);
    for (typed, count) in [("pdf", 1), (store.id.as_str(), 1), ("docx", 0)] {
        assert_eq!(
            store.registry.find(&typed.parse().unwrap()).unwrap().len(),
            count,
            "{typed}"
        );
    }
}

#[test]
fn runs_share_a_lease_and_a_change_takes_all_of_its_leases_or_none() {
    let store = Store::new();
    let lease = |names: &[&str], purpose| {
        let keys: Vec<_> = names.iter().map(|name| key(name)).collect();
        store.registry.lease(&keys, purpose)
    };
    let runs = [(); 2].map(|()| lease(&["pdf"], Purpose::Run).unwrap());
    assert!(lease(&["docx", "pdf"], Purpose::Change).is_err_and(|error| error.is(Code::Busy)));
    assert!(lease(&["docx"], Purpose::Change).is_ok());
    drop(runs);
    assert!(lease(&["pdf"], Purpose::Change).is_ok());
}
