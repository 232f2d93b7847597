//! The list of installed and external skills.

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_shared::Result;
use skillhost_shared::text::{one_line, shorten};

use super::ROWS_A_PAGE;
use super::skill::{marks, toggle};
use crate::card::count;
use crate::console::link::Link;
use crate::console::routes::Visit;
use crate::console::view::{Area, Page, blurb, button, choice, empty, heading, pager};
use crate::ops::lookup::Skill;
use crate::ops::show;

const KINDS: [&str; 5] = ["enabled", "disabled", "user", "project", "external"];
const SOURCE_CHARS: usize = 120;

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Query {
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

pub fn page(visit: &Visit, Query { q, only, page }: Query) -> Result<Page> {
    let all = show::list(&visit.call, 0)?.skills;
    let words = q.to_lowercase();
    let has_words = |skill: &Skill| {
        let text = format!("{} {} {}", skill.name, skill.description, skill.source).to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    let found: Vec<_> =
        all.iter().filter(|skill| is_kind(skill, &only) && (q.is_empty() || has_words(skill))).collect();
    let (here, start) = (Link::to("skills").with("q", &q).with("only", &only), usize::from(page) * ROWS_A_PAGE);
    let back = here.with_any("page", (page > 0).then_some(page));
    let enabled = all.iter().filter(|skill| skill.enabled).count();
    let actions = html! {
        @if all.iter().any(|skill| skill.managed) { (button("change", "", "Check all for updates", &[("change", &"update")])) }
        a.button.primary href="discover" { "Find skills" }
    };
    let body = html! {
        (heading("Skills", &format!("{}, {enabled} enabled. Agents can use only those that are enabled.", count(all.len(), "skill")), actions))
        @if all.is_empty() {
            (empty("No skill is installed", "Find one under Discover, or ask your agent for one."))
        } @else {
            form.filters role="search" action="skills" {
                input type="search" name="q" value=(q) placeholder="Filter by name, description or source" aria-label="Filter";
                (choice("only", "All skills", &only, KINDS.map(|kind| (kind, kind.to_owned()))))
            }
            div #results {
                @if found.len() <= start { (empty("No skill matches", "Try fewer words, or another kind.")) }
                @else { ul.rows { @for skill in found.iter().skip(start).take(ROWS_A_PAGE) { (row(skill, &back)) } } }
                (pager(&here, page, found.len() > start + ROWS_A_PAGE))
            }
        }
    };
    Ok(Page::new(Area::Skills, "Skills", body))
}

fn row(skill: &Skill, back: &Link) -> Markup {
    let source = if skill.managed { skill.source.clone() } else { skill.path.display().to_string() };
    html! {
        li id=(skill.id) {
            div {
                h2 { a href=(Link::to("skill").with("id", &skill.id)) { (one_line(skill.name.as_str())) } (marks(skill)) }
                (blurb(&skill.description))
                small.path { (one_line(&shorten(&source, SOURCE_CHARS))) }
            }
            div.actions { (toggle(skill, &back.clone().at(&skill.id))) }
        }
    }
}
