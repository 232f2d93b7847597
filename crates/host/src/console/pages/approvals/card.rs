//! A pending request's card.

use maud::{Markup, html};
use skillhost_engine::call::Call;
use skillhost_engine::card::{Block, Card, Gravity, file_totals, finding_totals};
use skillhost_engine::ops::lookup;
use skillhost_model::ids::SkillId;
use skillhost_shared::Result;
use skillhost_shared::text::one_line;

use super::files::FilePage;
use super::skills::SkillSections;
use super::{ApprovalsQuery, decision};
use crate::console::link::PageLink;
use crate::console::pages::workspace;
use crate::console::routes::PageRequest;
use crate::console::view::card::{Files, blocks};
use crate::console::view::{Tone, badge, findings};
use crate::control::{Peer, Summary};

pub fn card(
    visit: &PageRequest,
    peer: &Peer,
    asked: &Summary,
    asker: Markup,
    query: &ApprovalsQuery,
) -> Result<Markup> {
    let question = peer.question(&asked.id)?;
    let card = &question.card;
    let attached = peer.attached(&asked.id, FilePage::positions(query.page))?;
    let files = FilePage {
        id: &asked.id,
        attached: &attached,
        query,
    };
    let content = match attached.file_count {
        0 => SkillSections {
            peer,
            id: &asked.id,
            open: query.skill,
            opened: &visit.fields()?,
        }
        .show(card),
        _ => {
            let all = card.sections.iter().flat_map(|section| &section.blocks);
            let others = all.filter(|block| !FilePage::replaces(block));
            let others = Vec::from_iter(others.map(workspace::for_a_page));
            html! { (blocks(&others, &Files::Nowhere)) (files.list()?) }
        }
    };
    Ok(html! {
        article.card {
            header.heading { div { h1 { (one_line(&card.title)) } p { "Asked by " (asker) } } }
            (danger(card))
            @if let Some(id) = &attached.runs { (installed_skill(&visit.call, id)) }
            (content)
            (decision::form(&question, files.fields()))
        }
    })
}

/// The head's line of a card that has no warning. A warning says the same in full.
fn danger(card: &Card) -> Markup {
    let danger = card.worst_danger();
    let mut all = card.sections.iter().flat_map(|section| &section.blocks);
    let tone = match danger.gravity {
        _ if all.any(|block| matches!(block, Block::Warning(_))) => return html! {},
        Gravity::Routine | Gravity::Caution => return html! {},
        Gravity::Exposure => Tone::Warn,
        Gravity::Suspect | Gravity::Unconfined => Tone::Bad,
    };
    html! { p.worst.(tone) { (danger.line.trim_start_matches("! ")) } }
}

/// The way to the rest of the skill whose script would run. A skill that has gone meanwhile has none.
fn installed_skill(call: &Call, id: &SkillId) -> Markup {
    let Ok(manifest) = lookup::find(call, id.as_str()).and_then(|skill| skill.manifest(call))
    else {
        return html! {};
    };
    let report = manifest.report;
    let page = PageLink::to("skill").with("id", id);
    html! {
        p.related {
            a href=(page.clone().at("files")) { "The skill's files" } " (" (file_totals(&report.files)) ") and "
            a href=(page.at("findings")) { "its findings" } " (" (finding_totals(&report.findings)) ") "
            @if report.findings.iter().any(findings::is_high) { (badge(Tone::Bad, "high finding")) }
        }
    }
}
