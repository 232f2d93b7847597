//! Removing managed skills.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_shared::{Result, SkillName};
use skillhost_store::registry::{Change, Managed, OnDisk, Purpose, Scope};
use skillhost_store::reserve;

use super::{follow, lookup};
use crate::batch::Batch;
use crate::call::Call;
use crate::card::{Block, Card, Kind, Section, count};
use crate::gate::Approval;

/// What an uninstall did.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Uninstalled {
    /// The skills that are gone.
    pub removed: Vec<Removed>,
    /// What went wrong without undoing the change.
    pub warnings: Vec<String>,
}

/// A skill that was uninstalled.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Removed {
    /// Its name.
    pub name: SkillName,
    /// The scope that it was in.
    pub scope: Scope,
    pub(crate) removed_path: PathBuf,
}

/// Removes managed skills, all under one card.
pub fn uninstall(call: &Call, names: &[String]) -> Result<Uninstalled> {
    let skills = lookup::find_each(call, names)?
        .into_iter()
        .map(|skill| skill.into_managed("uninstall"))
        .collect::<Result<Vec<_>>>()?;
    follow::check(skills.iter().map(|skill| &skill.key))?;
    let shown = plan(&skills)?;
    let _space = reserve::release(call.places());
    let approval = Approval::ask(call, &shown, card(&skills, &shown), Vec::new())?;
    // Another change may have taken it back while the person decided.
    let _space_again = reserve::release(call.places());

    let keys: Vec<_> = skills.iter().map(|skill| skill.key.clone()).collect();
    let _lease = call
        .registry()
        .call(move |registry| registry.lease(&keys, Purpose::Change))?;
    let now = skills
        .iter()
        .filter_map(|skill| lookup::reload(call, &skill.id).transpose())
        .collect::<Result<Vec<_>>>()?;
    approval.consume(&plan(&now)?)?;

    let intents = skills
        .iter()
        .map(|skill| json!({ "skill": skill.key.name, "id": skill.id, "digest": skill.version.digest }))
        .collect();
    let changes = skills
        .iter()
        .map(|skill| Change::Remove(skill.id.clone()))
        .collect();
    let leftover = call.audited(
        ActorName::Registry,
        "uninstall",
        intents,
        || Batch::begin(call.registry(), call.places())?.commit(changes),
        |_| json!({}),
    )?;
    let warnings = leftover
        .into_iter()
        .chain(follow::changed(call, skills.iter().map(|skill| &skill.key)))
        .collect();
    let removed = skills.into_iter().map(|skill| Removed {
        scope: skill.key.scope(),
        name: skill.key.name,
        removed_path: skill.path,
    });
    Ok(Uninstalled {
        removed: removed.collect(),
        warnings,
    })
}

/// Each folder that would go, and what is in it.
fn plan(skills: &[Managed]) -> Result<Vec<(PathBuf, OnDisk)>> {
    skills
        .iter()
        .map(|skill| Ok((skill.path.clone(), OnDisk::scan(&skill.path)?)))
        .collect()
}

fn card(skills: &[Managed], plan: &[(PathBuf, OnDisk)]) -> Card {
    let section = |(skill, (path, on_disk)): (&Managed, &(PathBuf, OnDisk))| {
        let mut blocks = vec![
            Block::fact("Scope", skill.key.scope()),
            Block::fact("Source", &skill.version.provenance.origin),
            Block::fact("Deletes", path.display()),
            Block::fact(
                "Effect",
                "Its earlier version, dependencies and standing approvals go too. Past runs stay.",
            ),
        ];
        if !on_disk.is(skill.version.digest) {
            blocks.push(Block::Warning(
                "Its files were edited after it was installed. Those edits will be lost.".into(),
            ));
        }
        Section::headed(&skill.key.name, blocks)
    };
    let title = match skills {
        [skill] => format!("Uninstall {}?", skill.key.name),
        _ => format!("Uninstall {}?", count(skills.len(), "skill")),
    };
    Card::new(
        Kind::Uninstall,
        title,
        skills.iter().zip(plan).map(section).collect(),
    )
}
