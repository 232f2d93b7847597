//! A package that was fetched to be read, and installing from it. What is installed is the bytes that were read.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::call::Call;
use skillhost_engine::card::{Block, count, file_totals, origin_blocks, review_blocks};
use skillhost_engine::ops::download;
use skillhost_engine::ops::install::{self, InstallRequest, Replace};
use skillhost_engine::ops::read::listed;
use skillhost_engine::ops::review::{PackageReview, review_all};
use skillhost_engine::tasks::Artifact;
use skillhost_model::codes::Code;
use skillhost_model::ids::ArtifactId;
use skillhost_shared::text::one_line;
use skillhost_shared::{Error, Result};
use skillhost_sources::package::{Level, ReviewedSkill, Severity};
use skillhost_store::registry::Scope;

use super::{found_skills, has_words, report};
use crate::console::link::PageLink;
use crate::console::notices::ActionReport;
use crate::console::routes::PageRequest;
use crate::console::view::card::{Files, blocks};
use crate::console::view::files::{OpenFileQuery, Reader};
use crate::console::view::{
    Area, HtmlPage, Tone, badge, blurb, field, filter_field, heading, notice,
};
use crate::console::{Console, locked};
use crate::control::Excerpt;

/// How many previews are kept. Each holds its expanded files on the disk.
const PREVIEWS_KEPT: usize = 4;
const ONLY_A_PREVIEW: &str = "This is a preview, which installs nothing.";
const FETCH_AGAIN: &str = "Preview it again under Discover.";

/// The latest previews, newest first.
#[derive(Default)]
pub struct Previews(Mutex<VecDeque<(ArtifactId, Arc<PackageReview>)>>);

impl Previews {
    fn add(&self, id: ArtifactId, review: PackageReview) {
        let mut previews = locked(&self.0);
        previews.truncate(PREVIEWS_KEPT - 1);
        previews.push_front((id, Arc::new(review)));
    }

    fn find(&self, id: &ArtifactId) -> Result<Arc<PackageReview>> {
        let found = locked(&self.0)
            .iter()
            .find(|(other, _)| other == id)
            .map(|(_, review)| review.clone());
        found.ok_or_else(|| {
            Error::new(
                Code::ArtifactUnknown,
                "this preview is no longer kept",
                FETCH_AGAIN,
            )
        })
    }
}

#[derive(Deserialize)]
pub struct FetchForm {
    source: String,
    /// Whether `source` is a search result's id, and not something that the person typed.
    #[serde(default)]
    listed: bool,
    /// Go straight to the install card, unless there are several skills to choose from.
    #[serde(default)]
    install: bool,
    back: PageLink,
}

pub fn fetch(
    visit: &PageRequest,
    FetchForm {
        source,
        listed,
        install,
        back,
    }: FetchForm,
) -> Result<PageLink> {
    visit.console.start(
        "Fetching the package",
        back.clone(),
        move |console, call| {
            let source = match listed {
                true => download::resolve_entry(call, &source),
                false => download::resolve(call, source.trim()),
            };
            let request = download::DownloadRequest {
                typed: !listed,
                ..Default::default()
            };
            let artifact = download::stage(call, download::obtain(call, &source?, request)?)?;
            match install.then(|| install::install(call, &artifact, &InstallRequest::default())) {
                Some(Err(error)) if !error.is(Code::ChoiceRequired) => Err(error),
                Some(Ok(outcome)) => Ok(report(&outcome, "Installed", back)),
                _ => preview(console, call, &artifact),
            }
        },
    )
}

fn preview(console: &Console, call: &Call, artifact: &Artifact) -> Result<ActionReport> {
    console
        .previews
        .add(artifact.id.clone(), review_all(call, artifact)?);
    Ok(ActionReport::silent(
        PageLink::to("package").with("id", &artifact.id),
    ))
}

#[derive(Deserialize)]
pub struct PackageQuery {
    id: ArtifactId,
    skill: Option<usize>,
    /// The words that a listed skill must have.
    #[serde(default)]
    q: String,
    #[serde(default)]
    page: u16,
    #[serde(flatten)]
    opened: OpenFileQuery,
}

pub fn page(visit: &PageRequest, query: PackageQuery) -> Result<HtmlPage> {
    let review = visit.console.previews.find(&query.id)?;
    let chosen = query.skill.or((review.skills.len() == 1).then_some(0));
    Ok(match chosen.filter(|index| *index < review.skills.len()) {
        Some(index) => skill_page(visit, &review, index, &query),
        None => list_page(visit, &review, &query),
    })
}

fn list_page(
    visit: &PageRequest,
    review: &PackageReview,
    PackageQuery { id, q, page, .. }: &PackageQuery,
) -> HtmlPage {
    let all = PageLink::to("package").with("id", id);
    let title = format!("{} in this package", count(review.skills.len(), "skill"));
    let fits =
        |(_, skill): &(usize, &ReviewedSkill)| has_words(&[label(skill), &skill.description], q);
    let found: Vec<_> = review.skills.iter().enumerate().filter(fits).collect();
    let body = html! {
        (heading(&title, ONLY_A_PREVIEW, install_form(visit, id, None)))
        article.card { (blocks(&origin_blocks(&review.origin), &Files::Nowhere)) }
        form.filters role="search" action="package" {
            (field("id", id)) (filter_field("Filter by name or description", q))
        }
        (found_skills(&found, &all.with("q", q), *page, |(index, skill)| row(skill, &all.with("skill", index))))
    };
    HtmlPage::new(Area::Discover, title, body)
}

fn skill_page(
    visit: &PageRequest,
    review: &PackageReview,
    index: usize,
    PackageQuery { id, opened, .. }: &PackageQuery,
) -> HtmlPage {
    let skill = &review.skills[index];
    let all = PageLink::to("package").with("id", id);
    let mut about = origin_blocks(&review.origin);
    about.extend([
        Block::fact("Description", skill.description.trim()),
        Block::fact("Folder", &skill.root),
    ]);
    about.extend(
        Block::list("Digest", skill.digest)
            .into_iter()
            .chain(review_blocks(skill, Level::Notice)),
    );
    let read = |path: &_, at| {
        Ok(Excerpt::cut(
            &skill.read(&listed(&skill.files, path)?.path)?,
            at,
        ))
    };
    let files = Files::Here(Reader {
        here: all.with("skill", index),
        opened,
        read: &read,
    });
    let actions = html! {
        @if review.skills.len() > 1 { a.button href=(all) { "All in this package" } }
        @if skill.installable { (install_form(visit, id, Some(index))) }
    };
    let body = html! {
        (heading(label(skill), ONLY_A_PREVIEW, actions))
        @if let Some(problem) = &skill.problem { (notice(&problem.into())) }
        article.card { (blocks(&about, &files)) }
    };
    HtmlPage::new(Area::Discover, label(skill), body)
}

fn label(skill: &ReviewedSkill) -> &str {
    skill
        .name
        .as_ref()
        .map_or(skill.root.as_str(), |name| name.as_str())
}

fn row(skill: &ReviewedSkill, link: &PageLink) -> Markup {
    let has_high_finding = skill
        .findings
        .iter()
        .any(|finding| finding.severity == Severity::High);
    html! {
        li {
            div {
                h2 {
                    a href=(link) { (one_line(label(skill))) }
                    @if has_high_finding { (badge(Tone::Bad, "high finding")) }
                    @if !skill.installable { (badge(Tone::Warn, "cannot be installed")) }
                }
                (blurb(&skill.description))
                small { (file_totals(&skill.files)) }
            }
        }
    }
}

fn install_form(visit: &PageRequest, id: &ArtifactId, skill: Option<usize>) -> Markup {
    let tick = |name, label, about| html! { label title=(about) { input type="checkbox" name=(name) value="true"; (label) } };
    html! {
        form.actions method="post" action="install" {
            (field("id", id)) @if let Some(index) = skill { (field("skill", index)) }
            (tick("replace", "Replace", "Take over the name if another skill has it"))
            @if visit.call.places().project.is_some() {
                (tick("project", "For this project", "Install it for the project that the console was started in"))
            }
            button.primary { @if skill.is_some() { "Install…" } @else { "Install all…" } }
        }
    }
}

#[derive(Deserialize)]
pub struct Installing {
    id: ArtifactId,
    /// The index of the skill to install. Default: all of the package's skills.
    skill: Option<usize>,
    #[serde(default)]
    replace: bool,
    #[serde(default)]
    project: bool,
}

pub fn install(
    visit: &PageRequest,
    Installing {
        id,
        skill,
        replace,
        project,
    }: Installing,
) -> Result<PageLink> {
    let review = visit.console.previews.find(&id)?;
    let chosen = skill.map(|index| {
        review
            .skills
            .get(index)
            .ok_or_else(|| Error::invalid("there is no such skill", FETCH_AGAIN))
    });
    let request = InstallRequest {
        skills: chosen
            .transpose()?
            .iter()
            .map(|skill| skill.root.to_string())
            .collect(),
        all: skill.is_none(),
        replace: if replace {
            Replace::Any
        } else {
            Replace::Nothing
        },
        accept_findings: true,
        scope: Scope::project_if(project),
        ..InstallRequest::default()
    };
    let back = PageLink::to("package")
        .with("id", &id)
        .with_any("skill", skill);
    visit
        .console
        .start("Installing", back.clone(), move |_, call| {
            let artifact =
                download::staged(call, id).map_err(|error| error.with_hint(FETCH_AGAIN))?;
            install::install(call, &artifact, &request)
                .map(|outcome| report(&outcome, "Installed", back))
        })
}
