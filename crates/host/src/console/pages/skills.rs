//! The list of installed and external skills.

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::card::count;
use skillhost_engine::ops::lookup::Skill;
use skillhost_engine::ops::show;
use skillhost_shared::Result;
use skillhost_shared::text::{one_line, shorten};

use super::skill::{marks, toggle};
use super::{found_skills, has_words};
use crate::console::link::PageLink;
use crate::console::routes::PageRequest;
use crate::console::view::{Area, HtmlPage, blurb, button, choice, empty, filter_field, heading};

const KINDS: [&str; 5] = ["enabled", "disabled", "user", "project", "external"];
const SOURCE_CHARS: usize = 120;

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct SkillsQuery {
    q: String,
    only: String,
    page: u16,
}

fn is_kind(skill: &Skill, kind: &str) -> bool {
    match kind {
        "" => true,
        "enabled" => skill.enabled,
        "disabled" => !skill.enabled,
        "external" => !skill.managed,
        scope => skill.scope.to_string() == scope,
    }
}

pub fn page(visit: &PageRequest, SkillsQuery { q, only, page }: SkillsQuery) -> Result<HtmlPage> {
    let all = show::list(&visit.call, 0)?.skills;
    let fits = |skill: &&Skill| {
        is_kind(skill, &only)
            && has_words(
                &[skill.name.as_str(), &skill.description, &skill.source],
                &q,
            )
    };
    let found: Vec<_> = all.iter().filter(fits).collect();
    let here = PageLink::to("skills").with("q", &q).with("only", &only);
    let back = here.on_page(page);
    let enabled = all.iter().filter(|skill| skill.enabled).count();
    let about = format!(
        "{}, {enabled} enabled. Agents can use only those that are enabled.",
        count(all.len(), "skill")
    );
    let actions = html! {
        @if all.iter().any(|skill| skill.managed) {
            (button("change", "", "Check all for updates", &[("change", &"update")]))
        }
        a.button.primary href="discover" { "Find skills" }
    };
    let body = html! {
        (heading("Skills", &about, actions))
        @if all.is_empty() {
            (empty("No skill is installed", "Find one under Discover, or ask your agent for one."))
        } @else {
            form.filters role="search" action="skills" {
                (filter_field("Filter by name, description or source", &q))
                (choice("only", "All skills", &only, KINDS.map(|kind| (kind, kind.to_owned()))))
            }
            (found_skills(&found, &here, page, |skill| row(skill, &back)))
        }
    };
    Ok(HtmlPage::new(Area::Skills, "Skills", body))
}

fn row(skill: &Skill, back: &PageLink) -> Markup {
    let page = PageLink::to("skill").with("id", &skill.id);
    let source = if skill.managed {
        skill.source.clone()
    } else {
        skill.path.display().to_string()
    };
    html! {
        li id=(skill.id) {
            div {
                h2 { a href=(page) { (one_line(skill.name.as_str())) } (marks(skill)) }
                (blurb(&skill.description))
                small.path { (one_line(&shorten(&source, SOURCE_CHARS))) }
            }
            div.actions { (toggle(skill, &back.clone().at(&skill.id))) }
        }
    }
}
