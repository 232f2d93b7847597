//! One installed skill, and what can be done to it.

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::call::Call;
use skillhost_engine::gate::Tolerance;
use skillhost_engine::ops::lookup::{self, Installed, Skill};
use skillhost_engine::ops::read::read_installed;
use skillhost_engine::ops::{enable, rollback, show, uninstall, update};
use skillhost_model::codes::Code;
use skillhost_model::ids::SkillId;
use skillhost_shared::{Digest, Error, Result};

use super::report;
use crate::console::link::PageLink;
use crate::console::notices::ActionReport;
use crate::console::routes::PageRequest;
use crate::console::view::card::{Files, blocks};
use crate::console::view::files::{OpenFileQuery, Reader};
use crate::console::view::{Area, HtmlPage, Tone, badge, button, heading};
use crate::control::Excerpt;

pub fn marks(skill: &Skill) -> Markup {
    html! {
        @if skill.enabled { (badge(Tone::Good, "enabled")) } @else { (badge(Tone::Plain, "disabled")) }
        (badge(Tone::Plain, skill.scope))
        @if !skill.managed { (badge(Tone::Plain, "external")) }
        @if skill.shadowed { (badge(Tone::Warn, "shadowed")) }
    }
}

/// The button that enables or disables it.
pub fn toggle(skill: &Skill, back: &PageLink) -> Markup {
    let label = if skill.enabled { "Disable" } else { "Enable" };
    button(
        "enable",
        "",
        label,
        &[
            ("id", &skill.id),
            ("digest", &skill.digest),
            ("enabled", &!skill.enabled),
            ("back", back),
        ],
    )
}

#[derive(Deserialize)]
pub struct SkillQuery {
    id: SkillId,
    #[serde(flatten)]
    opened: OpenFileQuery,
}

pub fn page(
    PageRequest { call, .. }: &PageRequest,
    SkillQuery { id, opened }: SkillQuery,
) -> Result<HtmlPage> {
    let installed = lookup::find(call, id.as_str())?;
    let report = installed.manifest(call)?.report;
    let skill = installed.clone().view(call);
    let here = PageLink::to("skill").with("id", &id);
    let about = show::skill_blocks(
        call,
        &skill,
        &report,
        show::dependencies(call, &installed)?.as_ref(),
    );

    let change = |change: &str, class, label| {
        button("change", class, label, &[("id", &id), ("change", &change)])
    };
    let actions = html! {
        (marks(&skill)) (toggle(&skill, &here))
        @if let Installed::Managed(managed) = &installed {
            (change("update", "", "Update…"))
            @if managed.previous.is_some() { (change("rollback", "", "Roll back…")) }
            (change("uninstall", "risky", "Uninstall…"))
        }
    };
    let read = |path: &_, at| {
        read_installed(call, &installed, &report.files, path)
            .map(|content| Excerpt::cut(&content, at))
    };
    let files = Files::Here(Reader {
        here: here.clone(),
        opened: &opened,
        read: &read,
    });
    let body = html! {
        (heading(skill.name.as_str(), "", actions))
        article.card { (blocks(&about, &files)) }
    };
    Ok(HtmlPage::new(Area::Skills, &skill.name, body))
}

#[derive(Deserialize)]
pub struct EnableForm {
    id: SkillId,
    /// The version that was on the screen.
    digest: Digest,
    enabled: bool,
    back: PageLink,
}

pub fn enable(
    PageRequest { console, call }: &PageRequest,
    EnableForm {
        id,
        digest,
        enabled,
        back,
    }: EnableForm,
) -> Result<PageLink> {
    let switch = || {
        let skill = lookup::find(call, id.as_str())?;
        let name = skill.key().name.clone();
        if enabled && skill.digest() != digest {
            let message = format!("{name} changed after the page was shown, so it was not enabled");
            return Err(Error::new(Code::PlanChanged, message, "Look at it again."));
        }
        let warnings = enable::switch(call, &[skill], enabled)?.warnings;
        let state = if enabled { "enabled" } else { "disabled" };
        Ok(ActionReport::done(back.clone(), format!("{name} is {state}.")).warning(&warnings))
    };
    Ok(console.notices.post(back.clone(), switch()))
}

/// A change to a skill. Each shows a card before it does anything.
#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum SkillAction {
    Update,
    Rollback,
    Uninstall,
}

#[derive(Deserialize)]
pub struct ChangeForm {
    change: SkillAction,
    /// The skill to change. An update without an id covers every skill.
    id: Option<SkillId>,
}

pub fn change(visit: &PageRequest, ChangeForm { change, id }: ChangeForm) -> Result<PageLink> {
    let back = id.as_ref().map_or_else(
        || PageLink::to("skills"),
        |id| PageLink::to("skill").with("id", id),
    );
    let (ids, then): (Vec<_>, _) = (id.iter().map(SkillId::to_string).collect(), back.clone());
    let work = move |call: &Call| match (change, &ids[..]) {
        // The card shows new findings and lost edits, and a person is there to read it.
        (SkillAction::Update, _) => update::update(
            call,
            &ids,
            Tolerance {
                accept_findings: true,
                discard_edits: true,
            },
        )
        .map(|outcome| report(&outcome, "Updated", then)),
        (SkillAction::Rollback, [id]) => {
            rollback::rollback(call, id).map(|outcome| report(&outcome, "Rolled back", then))
        }
        (SkillAction::Uninstall, [_]) => uninstall::uninstall(call, &ids).map(|result| {
            let names: String = result
                .removed
                .iter()
                .map(|skill| skill.name.as_str())
                .collect();
            ActionReport::done(PageLink::to("skills"), format!("Uninstalled {names}."))
                .warning(&result.warnings)
        }),
        _ => Err(Error::invalid(
            "no skill was named",
            "Use the button on the skill's page.",
        )),
    };
    let title = match change {
        SkillAction::Update => "Updating",
        SkillAction::Rollback => "Rolling back",
        SkillAction::Uninstall => "Uninstalling",
    };
    visit.console.start(title, back, |_, call| work(call))
}
