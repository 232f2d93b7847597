//! The enabled skills that a client's model would not hear of otherwise.

use std::time::Duration;

use skillhost_shared::{Result, SkillName};
use skillhost_store::registry::Scope;

use super::link::locate_now;
use super::lookup;
use super::setup::Client;
use crate::actors::RegistryMessage;
use crate::call::Call;
use crate::core::Core;

const WATCH_EVERY: Duration = Duration::from_secs(1);

/// The name and description of each skill that a model may choose, but for those that `client` finds
/// in its own folders.
pub fn unannounced(call: &Call, client: Option<Client>) -> Result<Vec<(SkillName, String)>> {
    let mut skills = lookup::usable(call)?;
    if skills.is_empty() {
        return Ok(Vec::new());
    }
    let only_when_asked = call.registry().call(RegistryMessage::OnlyWhenAsked)?;
    let copies = call.registry().call(RegistryMessage::CopyState)?.copies;
    let agent = client.and_then(Client::agent);
    let own = |scope| locate_now(call, agent?, scope).ok();
    let shared = || {
        own(Scope::User).filter(|own| own.relocated.is_none())?;
        locate_now(call, agent?.also_reads()?, Scope::User).ok()
    };
    let own_folders = Vec::from_iter(
        [own(Scope::User), own(Scope::Project), shared()]
            .into_iter()
            .flatten(),
    );
    skills.retain(|skill| {
        let key = skill.key();
        let is_announced = own_folders.iter().any(|own| {
            own.project == key.project
                && copies
                    .get(&own.folder.join(key.name.as_str()))
                    .is_some_and(Option::is_some)
        });
        !is_announced && !only_when_asked.contains(&skill.digest())
    });
    let views = skills.into_iter().map(|skill| skill.view(call));
    Ok(views.map(|skill| (skill.name, skill.description)).collect())
}

/// Calls `notify` each time that any host has enabled, updated or disabled a skill. It never returns.
pub async fn watch<F: Future<Output = ()>>(core: &Core, notify: impl Fn() -> F) {
    let stamp = async || {
        let (reply, stamp) = core.registry.reply_channel();
        core.registry.send(RegistryMessage::EnabledStamp(reply));
        stamp.recv().await.ok()
    };
    let mut last = stamp().await;
    loop {
        tokio::time::sleep(WATCH_EVERY).await;
        let now = stamp().await.or(last);
        if std::mem::replace(&mut last, now) != now {
            notify().await;
        }
    }
}
