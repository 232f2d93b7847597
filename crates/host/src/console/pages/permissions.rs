//! What lasts beyond one request: each host's execution switch, standing approvals and external folders.

use std::fmt::Display;

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_engine::ops::{external, standing};
use skillhost_engine::switch::ExecMode;
use skillhost_model::codes::Code;
use skillhost_model::ids::{HostId, StandingId};
use skillhost_shared::text::one_line;
use skillhost_shared::{Error, Result};
use skillhost_store::registry::StandingApproval;

use crate::console::link::PageLink;
use crate::console::notices::ActionReport;
use crate::console::routes::{NoFields, PageRequest};
use crate::console::view::{
    Area, HtmlPage, Tone, badge, button, field, heading, moment, notice, sentence,
};
use crate::control::{HostStatus, connect_to_hosts};

const NO_HOST: &str =
    "No agent is connected. `skillhost connect --help` shows how to add skillhost to one.";
const NO_FOLDER: &str =
    "None but `.agents/skills` and `.claude/skills`, in your home and in this project.";
const ABOUT_NO_SANDBOX: &str = "Each script that you then approve has all of your rights. It can read and change your \
    files and use the network.";

pub fn page(PageRequest { call, .. }: &PageRequest, _: NoFields) -> Result<HtmlPage> {
    let (hosts, silent) = connect_to_hosts(call.places())?;
    let allowed = standing::list(call)?.standing;
    let folders = external::folders(call)?.folders;
    let body = html! {
        (heading("Permissions", "What holds beyond a single request.", html! {}))
        section {
            (subheading("Running scripts", "Each connected agent has a switch, which lasts until it exits."))
            @for error in silent.values() { (notice(&error.into())) }
            (rows(&hosts, |peer| host(&peer.status), NO_HOST))
        }
        section {
            (subheading("Always allowed", "These run in the sandbox without a card, until the skill changes."))
            (rows(&allowed, allowance, "Nothing. Every run asks first."))
        }
        section {
            (subheading("External folders", "Their skills are listed, disabled at first, and never changed or run."))
            (rows(&folders, |folder| external_folder(&folder.to_string_lossy()), NO_FOLDER))
            form.filters method="post" action="folder" {
                input name="path" required autocomplete="off" spellcheck="false" aria-label="Folder"
                    placeholder="/path/to/skills";
                button { "Add the folder" }
            }
        }
    };
    Ok(HtmlPage::new(Area::Permissions, "Permissions", body))
}

fn subheading(title: &str, about: &str) -> Markup {
    html! { header.subheading { h2 { (title) } span { (about) } } }
}

fn rows<T>(items: &[T], row: impl Fn(&T) -> Markup, if_none: &str) -> Markup {
    html! {
        ul.rows {
            @for item in items { (row(item)) }
            @if items.is_empty() { li.none { p { (sentence(if_none)) } } }
        }
    }
}

fn external_folder(path: &str) -> Markup {
    let forget = button(
        "folder",
        "",
        "Forget",
        &[("path", &path), ("forget", &true)],
    );
    html! { li { span.path { (one_line(path)) } (forget) } }
}

fn host(host: &HostStatus) -> Markup {
    let set = |mode: ExecMode, label| html! { button name="mode" value=(mode) aria-pressed=(host.exec == mode) { (label) } };
    let unsandboxed: [(_, &dyn Display); 2] =
        [("host", &host.id), ("mode", &ExecMode::Unsandboxed)];
    html! {
        li {
            div {
                h3 {
                    (one_line(host.client.as_deref().unwrap_or("An agent that has not called a tool yet")))
                    @if host.exec == ExecMode::Unsandboxed { (badge(Tone::Bad, "no sandbox")) }
                }
                small {
                    "Process " (host.pid) ", since " (moment(host.started_at))
                    @if let Some(project) = &host.project {
                        ", in " span.path { (one_line(&project.to_string_lossy())) }
                    }
                }
                @if host.exec != ExecMode::Unsandboxed {
                    details.caution {
                        summary { "Run without the sandbox…" }
                        p { (ABOUT_NO_SANDBOX) }
                        (button("switch", "danger", "Turn the sandbox off", &unsandboxed))
                    }
                }
            }
            form.segments method="post" action="switch" aria-label="Scripts" {
                (field("host", &host.id)) (set(ExecMode::Off, "Off")) (set(ExecMode::Sandboxed, "Sandboxed"))
            }
        }
    }
}

fn allowance(standing: &StandingApproval) -> Markup {
    if let Some(scope) = &standing.workspace {
        return html! {
            li {
                div {
                    h3 { "Workspaces for " (one_line(&scope.skill_names())) }
                    small { "Since " (moment(standing.granted_at)) ", with " span.path { (one_line(&scope.contents())) } }
                }
                (button("revoke", "", "Revoke", &[("id", &standing.id)]))
            }
        };
    }
    let script = PageLink::to("skill")
        .with("id", &standing.skill_id)
        .with("file", &standing.script)
        .at("files");
    html! {
        li {
            div {
                h3 {
                    a href=(script) {
                        (one_line(standing.script.as_str())) " of " (one_line(standing.skill.as_str()))
                    }
                }
                small {
                    "Since " (moment(standing.granted_at))
                    @for input in &standing.inputs {
                        ", may read " span.path { (one_line(&input.to_string_lossy())) }
                    }
                }
            }
            (button("revoke", "", "Revoke", &[("id", &standing.id)]))
        }
    }
}

fn tell(visit: &PageRequest, ended: Result<String>) -> Result<PageLink> {
    let here = || PageLink::to("permissions");
    Ok(visit
        .console
        .notices
        .post(here(), ended.map(|text| ActionReport::done(here(), text))))
}

#[derive(Deserialize)]
pub struct SwitchForm {
    host: HostId,
    mode: ExecMode,
}

pub fn switch(visit: &PageRequest, SwitchForm { host, mode }: SwitchForm) -> Result<PageLink> {
    let (peers, mut silent) = connect_to_hosts(visit.call.places())?;
    let found = peers.into_iter().find(|peer| peer.status.id == host);
    let stopped = || {
        Error::new(
            Code::NoHost,
            format!("{host} has stopped"),
            "Its switch ended with it.",
        )
    };
    let switched = found
        .ok_or_else(|| silent.remove(&host).unwrap_or_else(stopped))
        .and_then(|peer| peer.switch(mode));
    tell(
        visit,
        switched.map(|()| format!("Scripts are now {mode} for that agent.")),
    )
}

#[derive(Deserialize)]
pub struct Revoking {
    id: StandingId,
}

pub fn revoke(visit: &PageRequest, Revoking { id }: Revoking) -> Result<PageLink> {
    tell(
        visit,
        standing::revoke(&visit.call, id.as_str()).map(|_| "That asks first again.".into()),
    )
}

#[derive(Deserialize)]
pub struct FolderForm {
    path: String,
    #[serde(default)]
    forget: bool,
}

pub fn folder(visit: &PageRequest, FolderForm { path, forget }: FolderForm) -> Result<PageLink> {
    let call = &visit.call;
    let ended = if forget {
        external::forget(call, path.as_ref()).map(|_| "The folder is forgotten. Its files stay.")
    } else {
        let folder = call.places().expand_home(path.trim().as_ref());
        external::add(call, &folder).map(|_| "Its skills are now under Skills.")
    };
    tell(visit, ended.map(String::from))
}
